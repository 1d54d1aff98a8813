"""What a difference can be credited to: one factor, and only if nothing else changed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from robotrial.analysis.merge import Entrant
from robotrial.analysis.protocols import VIEW_ARGS
from robotrial.analysis.wording import listing
from robotrial.core.records import REPLICATE_FACTOR, STANDARD_FACTORS

_UNSET = "unset"
_SPOKEN = {
    "environment_args": "environment arguments",
    "environment_hash": "environment code",
    "layer": "setting (simulation or real)",
    "control_hz": "environment control rate",
}


@dataclass(frozen=True)
class Attribution:
    """The factors of two policies, side by side."""

    differs_in: tuple[str, ...]
    unknown: tuple[str, ...]

    @property
    def changed(self) -> tuple[str, ...]:
        """Without the training seed, which is noise and not a technique."""
        return tuple(name for name in self.differs_in if name != REPLICATE_FACTOR)


def factors(entrant: Entrant) -> dict[str, object]:
    """What is known of a policy: its declared factors, how it was run and what it was shown."""
    record = entrant.record
    known: dict[str, object] = {}
    for name, value in (("action_steps", record.action_steps), ("ensemble", record.ensemble)):
        # A run records these settings, so there None means "not used" and not "unknown".
        if value is not None or record.identity is not None:
            known[name] = _UNSET if value is None else value
    if scripted(entrant):
        known |= dict.fromkeys(STANDARD_FACTORS, _UNSET)
    arguments = entrant.sources[0].protocol.environment_args
    if arguments is not None:
        known |= {name: arguments.get(name, _UNSET) for name in VIEW_ARGS}
    return known | entrant.record.factors


def scripted(entrant: Entrant) -> bool:
    """An environment's own expert has no model, data or checkpoint to be unknown."""
    record = entrant.record
    expert = bool(record.privileged) and (record.source or "").partition(":")[0] == "expert"
    # One that is given other factors stands in for a trained policy.
    return expert and record.factors.keys() <= {"noise"}


def attribute(baseline: Entrant, candidate: Entrant) -> Attribution:
    one, other = factors(baseline), factors(candidate)
    declared = [*STANDARD_FACTORS, *baseline.record.factors, *candidate.record.factors]
    names = dict.fromkeys([*declared, "action_steps", "ensemble", *VIEW_ARGS])
    known = [name for name in names if name in one and name in other]
    return Attribution(
        differs_in=tuple(name for name in known if one[name] != other[name]),
        unknown=tuple(name for name in names if name not in known and name not in VIEW_ARGS),
    )


def credit(found: Attribution) -> str:
    """In plain words, what a difference between the two can be put down to."""
    changed, unknown = in_words(found.changed), in_words(found.unknown)
    if len(found.changed) > 1:
        text = f"They differ in {changed}, so a difference cannot be credited to any one of these."
        return f"{text} Unknown: {unknown}." if unknown else text
    if found.changed and unknown:
        return f"They differ in {changed}, but the cause may lie in what is unknown: {unknown}."
    if found.changed:
        return f"They differ only in {changed}."
    if set(STANDARD_FACTORS) <= set(found.unknown):
        return "What went into the two is not declared, so no factor can be credited."
    if unknown:
        return f"No factor is known to differ, so none can be credited. Unknown: {unknown}."
    if found.differs_in:
        return "They differ only in the training seed, so a difference is training noise."
    return "No declared factor differs, so none can be credited."


def in_words(names: Iterable[str]) -> str:
    spoken = [_SPOKEN.get(name, name.replace("_", " ")) for name in names]
    return listing(spoken, most=len(spoken))
