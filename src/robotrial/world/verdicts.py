"""From the interventions to a verdict on causal use. A declaration can name one, never make it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from robotrial.core.inference import Traits
from robotrial.core.probes import CausalUse, CausalVerdict, Intervention, Success
from robotrial.core.records import Finding
from robotrial.core.words import counted
from robotrial.world.causal import CausalProbe
from robotrial.world.outcomes import told_against
from robotrial.world.tally import FEWEST_TRIALS

_FOREIGN = ("donor", "masked", "shuffled", "true")


def causal_use(probe: CausalProbe, traits: Traits, successes: Mapping[str, Success]) -> CausalUse:
    """`successes` has each treatment that ran, and "nominal"."""
    tried = {each.treatment: each for each in probe.interventions(successes)}
    toward, real = probe.toward_donor, "encode" in traits.abilities
    follows = bool(toward and toward.interval and toward.interval[0] > 0)
    verdict: CausalVerdict
    if (reach := probe.reach) is None:
        able = any(each.status != "not_supported" for each in tried.values())
        verdict = "undecided" if able else "not_supported"
    elif tried["donor"].status == "changes" and follows:
        verdict = "uses_future"
    elif _changed(tried):
        verdict = "sensitive"
    elif traits.coupling == "none":
        verdict = "no_path"
    else:
        verdict = "no_effect" if reach.trials >= FEWEST_TRIALS else "undecided"
    use = CausalUse(
        sentence="",
        verdict=verdict,
        declared=traits.coupling,
        seed_spread=probe.seed_spread,
        toward_donor=toward,
        donors=("real" if real else "imagined") if tried["donor"].change else None,
        interventions=tuple(tried.values()),
        reach=reach,
    )
    return use.model_copy(update={"sentence": _sentence(use, tried, successes["nominal"])})


def _changed(tried: Mapping[str, Intervention]) -> list[str]:
    """The closed loop treats every call, so its success can show what the sampled calls missed."""

    def shows(each: Intervention) -> bool:
        # Where injecting its own future already changes the actions, nominal is no control.
        fair = each.treatment == "action-only" or tried["own"].status == "no_effect"
        differs = each.success is not None and each.success.verdict in ("better", "worse")
        return each.status == "changes" or (fair and differs)

    return [name for name in ("action-only", *_FOREIGN) if shows(tried[name])]


def _nothing_seen(use: CausalUse, tried: Mapping[str, Intervention]) -> str:
    if (reach := use.reach) is None:
        return "undecided, as the model failed at every call that was tried."
    tests = [
        *(["joint and action-only actions are equal"] * bool(tried["action-only"].change)),
        *(["no injected future changes the actions"] * bool(tried["masked"].change)),
    ]
    seen = f"at {counted(reach.calls, 'call')} of {counted(reach.trials, 'trial')}, "
    seen += ", and ".join(tests)
    if reach.trials < FEWEST_TRIALS:
        opening = "no path by design, as declared" if use.verdict == "no_path" else "undecided"
        return f"{opening}: {seen}. It takes {FEWEST_TRIALS} trials or more to confirm that."
    opening = "no path by design, confirmed" if use.verdict == "no_path" else "measured, no effect"
    return (
        f"{opening}: {seen}. A change of under {reach.least_change:.0%} of their spread, or at "
        f"under {reach.least_share:.0%} of calls, could have been missed."
    )


def _sentence(use: CausalUse, tried: Mapping[str, Intervention], nominal: Success) -> str:
    if use.verdict == "not_supported":
        claim = f" Its declared coupling, {use.declared}, is untested." if use.declared else ""
        return f"not supported, as it can neither skip its future nor take another.{claim}"
    if use.verdict in ("no_path", "no_effect", "undecided"):
        return _nothing_seen(use, tried)
    if use.verdict == "sensitive":
        few = use.reach is not None and use.reach.trials < FEWEST_TRIALS
        if few and tried["donor"].status != "not_supported":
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
