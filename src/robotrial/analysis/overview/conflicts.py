"""Where one kind of evidence contradicts another. Each side must stand on its own test."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from statistics import NormalDist

from robotrial.analysis.estimates import ALPHA
from robotrial.analysis.overview.dossier import Dossier
from robotrial.analysis.settings import Setting, comparable_errors
from robotrial.analysis.wording import change, count, percent, score, three_digits
from robotrial.core.offline import OfflineResult
from robotrial.core.overview import Conflict
from robotrial.core.summary import Interval, Result
from robotrial.core.trial import NOMINAL
from robotrial.core.words import counted

_PLACES = {"simulation": (3, "in simulation"), "real": (4, "on the robot")}
_z = NormalDist().inv_cdf
_FEWEST_TRIALS = 10
"""For a claim that rests on intervals alone, which are too narrow for a handful of trials."""
_GOOD_SKILL = 0.5
_FAILING, _WORKING = 0.2, 0.5


def conflicts(dossier: Dossier) -> Iterator[Conflict]:
    """The gravest first, and of each kind only the largest in each place."""
    simulated = [each for each in dossier.settings if each.layer == "simulation"]
    real = [each for each in dossier.settings if each.layer == "real"]
    for one, other in product(simulated, real):
        yield from _simulation_against_robot(dossier, one, other)
    for setting, scored in product(dossier.settings, comparable_errors(dossier.summary.offline)):
        both = [(e, result) for e in scored if (result := setting.find(e.policy, e.record))]
        ranked = list(_errors_against_success(dossier, setting, both))
        yield from ranked or _fit_against_success(setting, both)
    yield from _reversed_under_condition(dossier)


def _above(high: Interval | None, low: Interval | None, looks: int = 1) -> bool:
    """Whether one 95% interval lies above another, by a gap that also allows for many looks."""
    if high is None or low is None or high[0] <= low[1]:
        return False
    spread = math.hypot(high[1] - high[0], low[1] - low[0]) / _z(1 - ALPHA / 2)
    return sum(high) - sum(low) > _z(1 - ALPHA / 2 / looks) * spread


def _others(found: Sequence[object], noun: str) -> str:
    return f" The same holds for {counted(len(found) - 1, noun)}." * (len(found) > 1)


def _errors_against_success(
    dossier: Dossier, setting: Setting, both: Sequence[tuple[OfflineResult, Result]]
) -> Iterator[Conflict]:
    looks = math.comb(len(both), 2)
    suspects = [
        (close, fails, far, works)
        for (close, fails), (far, works) in permutations(both, 2)
        if (works.rate or 0) > (fails.rate or 0)
        and _above(far.figures["mse"].interval, close.figures["mse"].interval, looks)
    ]
    tests = dossier.pair_tests([result.policy for _, result in both]) if suspects else {}
    found = [
        (test, close, fails, far, works)
        for close, fails, far, works in suspects
        if (test := tests.get((works.policy, fails.policy))) and test.verdict == "worse"
    ]
    if not found:
        return
    test, close, fails, far, works = min(found, key=lambda each: each[0].difference or 0)
    layer, place = _PLACES[setting.layer]
    yield Conflict(
        kind="lower_error_lower_success",
        layers=(2, layer),
        policies=(close.policy, far.policy),
        sentence=f"{close.policy} has a lower offline error than {far.policy} (MSE "
        f"{three_digits(close.mse)} against {three_digits(far.mse)}), yet succeeds less {place}: "
        f"{count(fails)} against {count(works)}, "
        f"{change(test.difference or 0, test.difference_interval)}.{_others(found, 'more pair')} "
        "Choose by success, not by error.",
    )


def _fit_against_success(
    setting: Setting, both: Sequence[tuple[OfflineResult, Result]]
) -> Iterator[Conflict]:
    """For each policy alone, where both its fit and its rate are plainly good or bad."""
    layer, place = _PLACES[setting.layer]
    fails, works = [], []
    for offline, result in both:
        skill = offline.figures.get("skill")
        if not (skill and skill.interval and result.interval) or result.trials < _FEWEST_TRIALS:
            continue
        if skill.interval[0] > _GOOD_SKILL and result.interval[1] < _FAILING:
            fails.append((offline.policy, skill.value, result))
        elif skill.interval[1] < 0 and result.interval[0] > _WORKING:
            works.append((offline.policy, result))
    for name, value, result in fails[:1]:
        yield Conflict(
            kind="fits_but_fails",
            layers=(2, layer),
            policies=tuple(each[0] for each in fails),
            sentence=f"{name} fits the demonstrations, with {percent(value)} less error than a "
            f"trivial baseline, yet fails {place}: {score(result)}.{_others(fails, 'other')} "
            "Its errors add up, or it is not run as it was trained.",
        )
    for name, result in works[:1]:
        yield Conflict(
            kind="misfits_but_succeeds",
            layers=(2, layer),
            policies=tuple(each[0] for each in works),
            sentence=f"{name} does worse offline than a trivial baseline, yet succeeds {place}: "
            f"{score(result)}.{_others(works, 'other')} It takes another path than the "
            "demonstrations, or the dataset is not read in its terms.",
        )


def _simulation_against_robot(
    dossier: Dossier, simulated: Setting, real: Setting
) -> Iterator[Conflict]:
    both = [
        (each.name, each.result, result)
        for each in simulated.tried
        if (result := real.find(each.name, each.record))
    ]
    ranked = list(_rankings(dossier, both))
    yield from ranked or _rates(both)


def _rankings(dossier: Dossier, both: Sequence[tuple[str, Result, Result]]) -> Iterator[Conflict]:
    """Each place is tested alone, and only the two conclusions are set side by side."""
    in_simulation = dossier.pair_tests([result.policy for _, result, _ in both])
    on_robot = dossier.pair_tests([result.policy for _, _, result in both])
    looks = math.comb(len(both), 2)
    reversals, shrunk = [], []
    for (second, sim_0, real_0), (first, sim_1, real_1) in permutations(both, 2):
        lead = in_simulation.get((sim_0.policy, sim_1.policy))
        kept = on_robot.get((real_0.policy, real_1.policy))
        if not (lead and kept and lead.verdict == "better"):
            continue
        if kept.verdict == "worse":
            reversals.append((first, second, lead, kept))
        elif min(real_0.trials, real_1.trials) >= _FEWEST_TRIALS and _above(
            lead.difference_interval, kept.difference_interval, looks
        ):
            shrunk.append((first, second, lead, kept))
    if not (found := reversals or shrunk):
        return
    first, second, lead, kept = min(found, key=lambda each: each[3].difference or 0)
    there, here = (change(each.difference or 0, each.difference_interval) for each in (lead, kept))
    if reversals:
        text = (
            f"Simulation and the robot rank {first} and {second} differently. {first} is better "
            f"in simulation, {there}, and worse on the robot, {here}.{_others(found, 'more pair')} "
            "Choose by the robot."
        )
    else:
        order = "leads there too" if kept.verdict == "better" else "is not shown to lead there"
        text = (
            f"Simulation overstates the lead of {first} over {second}: {there}, against {here} "
            f"on the robot. {first} {order}.{_others(found, 'more pair')}"
        )
    kind = "ranking_reverses_on_robot" if reversals else "lead_shrinks_on_robot"
    yield Conflict.model_validate(
        {"kind": kind, "layers": (3, 4), "policies": (first, second), "sentence": text}
    )


def _rates(both: Sequence[tuple[str, Result, Result]]) -> Iterator[Conflict]:
    found = [
        (name, simulated, real)
        for name, simulated, real in both
        if min(simulated.trials, real.trials) >= _FEWEST_TRIALS
        if _above(simulated.interval, real.interval, len(both))
        or _above(real.interval, simulated.interval, len(both))
    ]
    if found:
        name, simulated, real = max(found, key=lambda f: abs((f[1].rate or 0) - (f[2].rate or 0)))
        yield Conflict(
            kind="rate_differs_on_robot",
            layers=(3, 4),
            policies=tuple(each[0] for each in found),
            sentence=f"The simulated rate is no guide to the real one: {name} scores "
            f"{score(simulated)} in simulation and {score(real)} on the robot."
            f"{_others(found, 'other')}",
        )


def _reversed_under_condition(dossier: Dossier) -> Iterator[Conflict]:
    for group in dossier.groups:
        decided = {
            (each.baseline, each.candidate): each
            for each in group.comparisons
            if each.verdict in ("better", "worse") and each.condition == NOMINAL.name
        }
        found = [
            (usual, each)
            for each in dossier.summary.comparisons
            if (usual := decided.get((each.baseline, each.candidate)))
            and {usual.verdict, each.verdict} == {"better", "worse"}
        ]
        if not found:
            continue
        usual, varied = max(found, key=lambda pair: abs(pair[1].difference or 0))
        candidate, baseline = (group.entry(p).name for p in (usual.candidate, usual.baseline))
        yield Conflict(
            kind="ranking_reverses_under_condition",
            layers=(_PLACES[group.topic][0],) if group.topic in _PLACES else (),
            policies=(candidate, baseline),
            sentence=f"{candidate} is {usual.verdict} than {baseline} as things are, but "
            f"{varied.verdict} under {varied.condition}: "
            f"{change(varied.difference or 0, varied.difference_interval)}."
            f"{_others(found, 'more comparison')}",
        )
