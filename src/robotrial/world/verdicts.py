"""From the interventions to a verdict on causal use. A declaration can name one, never make it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from robotrial.core.inference import Traits
from robotrial.core.probes import CausalUse, CausalVerdict, Intervention, Success
from robotrial.core.records import Finding
from robotrial.world.causal import NEGLIGIBLE, CausalProbe
from robotrial.world.outcomes import told_against
from robotrial.world.tally import FEWEST_TRIALS

_FOREIGN = ("donor", "masked", "shuffled", "true")


def causal_use(probe: CausalProbe, traits: Traits, successes: Mapping[str, Success]) -> CausalUse:
    """`successes` has each treatment that ran, and "nominal"."""
    tried = {each.treatment: each for each in probe.interventions(successes)}
    toward, real = probe.toward_donor, "encode" in traits.abilities
    follows = bool(toward and toward.interval and toward.interval[0] > 0)
    verdict: CausalVerdict
    if not any(each.change for each in tried.values()):
        verdict = "not_supported"
    elif tried["donor"].status == "changes" and follows:
        verdict = "uses_future"
    elif _changed(tried):
        verdict = "sensitive"
    else:
        verdict = "no_path" if traits.coupling == "none" else "no_effect"
    use = CausalUse(
        sentence="",
        verdict=verdict,
        declared=traits.coupling,
        seed_spread=probe.seed_spread,
        toward_donor=toward,
        donors=("real" if real else "imagined") if tried["donor"].change else None,
        interventions=tuple(tried.values()),
    )
    return use.model_copy(update={"sentence": _sentence(use, tried, successes["nominal"])})


def _changed(tried: Mapping[str, Intervention]) -> list[str]:
    return [name for name in ("action-only", *_FOREIGN) if tried[name].status == "changes"]


def _sentence(use: CausalUse, tried: Mapping[str, Intervention], nominal: Success) -> str:
    if use.verdict == "not_supported":
        claim = f" Its declared coupling, {use.declared}, is untested." if use.declared else ""
        return f"not supported, as it can neither skip its future nor take another.{claim}"
    if use.verdict in ("no_path", "no_effect"):
        tests = [
            *(["joint and action-only actions are equal"] * bool(tried["action-only"].change)),
            *(["no injected future changes the actions"] * bool(tried["masked"].change)),
        ]
        opening = (
            "no path by design, confirmed" if use.verdict == "no_path" else "measured, no effect"
        )
        return f"{opening}: {', and '.join(tests)} (to {NEGLIGIBLE:.0%} of their spread)."
    if use.verdict == "sensitive":
        untestable = tried["donor"].status == "not_supported"
        if not (untestable or (use.toward_donor and use.toward_donor.interval)):
            return (
                f"its actions change with its future ({', '.join(_changed(tried))}). Whether they "
                f"follow a donor's takes {FEWEST_TRIALS} trials or more to tell."
            )
        return (
            f"its actions change with its future ({', '.join(_changed(tried))}), but were not "
            "shown to follow a donor's, so this is sensitivity and may not be use."
        )
    donor, toward = tried["donor"], use.toward_donor
    assert toward is not None
    assert toward.interval is not None
    times = donor.against_seeds
    size = (
        f", {times:,.{1 if times < 10 else 0}f} times as far as another seed does" if times else ""
    )
    effect = f" With it, {told_against(donor.success, nominal)}." if donor.success else ""
    return (
        f"it acts from its future. One from another episode moves its actions {toward.value:.0%} "
        f"({toward.interval[0]:.0%} to {toward.interval[1]:.0%}) of the way to that episode's"
        f"{size}.{effect}"
    )


def causal_findings(name: str, use: CausalUse) -> Iterator[Finding]:
    tried = {each.treatment: each for each in use.interventions}
    changed = _changed(tried)
    false = None
    if use.declared == "none" and changed:
        false = f"its actions change under: {', '.join(changed)}"
    elif use.declared in ("sequential", "joint") and use.verdict == "no_effect":
        false = "nothing done to its future changes its actions"
    elif use.declared == "sequential" and tried["own"].status == "changes":
        false = "its own future, injected, does not give its usual actions"
    if false:
        message = f"{name!r} declares the coupling {use.declared!r}, but {false}."
        yield Finding(code="coupling_not_as_declared", severity="warning", message=message)
    if changed == ["action-only"] and tried["masked"].change:
        message = (
            f"Skipping the future changes the actions of {name!r}, yet no injected future does. "
            "Either `predict` drops what is injected, or its action noise depends on whether a "
            "future was sampled."
        )
        yield Finding(code="injected_future_ignored", severity="warning", message=message)
