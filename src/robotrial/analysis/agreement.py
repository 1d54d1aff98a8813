"""Across policies: does offline error predict success, and does simulation predict the robot?"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from robotrial import stats
from robotrial.analysis.settings import Setting, Target, comparable_errors
from robotrial.analysis.wording import points
from robotrial.core.agreement import Agreement, Point
from robotrial.core.offline import OfflineResult
from robotrial.core.summary import Result

_TARGETS: dict[Target, str] = {"simulation": "success in simulation", "real": "real success"}


def agreements(offline: Sequence[OfflineResult], found: Sequence[Setting]) -> tuple[Agreement, ...]:
    return (*_simulation_against_real(found), *_offline_against_trials(offline, found))


def _simulation_against_real(found: Sequence[Setting]) -> Iterator[Agreement]:
    pairs = [(s, r) for s in found if s.layer == "simulation" for r in found if r.layer == "real"]
    for simulated, real in pairs:
        matched = [
            (each.name, each.result.rate or 0.0, result)
            for each in simulated.tried
            if (result := real.find(each.name, each.record))
        ]
        scope = simulated.environment if len(pairs) > 1 else None
        if len(matched) > 1:
            yield _of_results("simulation", "Success in simulation", "real", scope, matched, 1)


def _offline_against_trials(
    offline: Sequence[OfflineResult], found: Sequence[Setting]
) -> Iterator[Agreement]:
    alike = comparable_errors(offline)
    for setting in found:
        for group in alike:
            tried = [(e, result) for e in group if (result := setting.find(e.policy, e.record))]
            if len(tried) < 2:
                continue
            scope = [group[0].dataset.name] if len(alike) > 1 else []
            if sum(other.layer == setting.layer for other in found) > 1:
                scope.append(setting.environment or setting.layer)
            for name, figure in tried[0][0].figures.items():
                if all(name in each.figures for each, _ in tried):
                    matched = [(e.policy, e.figures[name].value, result) for e, result in tried]
                    sign = 1 if figure.better == "higher" else -1
                    where = ", ".join(scope) or None
                    yield _of_results(name, figure.label, setting.layer, where, matched, sign)


def _of_results(
    predictor: str,
    label: str,
    target: Target,
    scope: str | None,
    matched: Sequence[tuple[str, float, Result]],
    sign: int,
) -> Agreement:
    measured = [
        Point(policy=name, predicted=value, actual=result.rate, actual_interval=result.interval)
        for name, value, result in matched
        if result.rate is not None
    ]
    results = {name: result for name, _, result in matched}
    return agreement(predictor, label, target, scope, measured, sign, results)


def agreement(
    predictor: str,
    label: str,
    target: Target,
    scope: str | None,
    measured: Sequence[Point],
    sign: int = 1,
    results: dict[str, Result] | None = None,
) -> Agreement:
    """`sign` is -1 where a lower value of the predictor is the better one."""
    actual, predicted = [p.actual for p in measured], [sign * p.predicted for p in measured]
    linear, ranked = stats.pearson(actual, predicted), stats.spearman(actual, predicted)
    # Among equals the predictor cannot choose, so it gets no credit for a lucky order.
    picked = max(measured, key=lambda point: (sign * point.predicted, -point.actual))
    best = max((picked, *measured), key=lambda point: point.actual)
    verdict = "too_few" if len(measured) < stats.FEWEST_FOR_INTERVAL else "unclear"
    if ranked and ranked.interval and not ranked.interval[0] <= 0 <= ranked.interval[1]:
        verdict = "predicts" if ranked.value > 0 else "misleads"
    shown = results and told_apart(results[best.policy], results[picked.policy])
    found = Agreement.model_validate(
        {"predictor": predictor, "label": label, "target": target, "scope": scope}
        | {"points": measured, "verdict": verdict, "mmrv": stats.mmrv(actual, predicted)}
        | {"pearson": linear and linear.value, "pearson_interval": linear and linear.interval}
        | {"spearman": ranked and ranked.value, "spearman_interval": ranked and ranked.interval}
        | {"picked": picked.policy, "best": best.policy, "given_up": best.actual - picked.actual}
        | {"given_up_shown": shown, "sentence": ""}
    )
    return found.model_copy(update={"sentence": f"{_finding(found)} {_cost(found)}"})


def told_apart(one: Result, other: Result) -> bool:
    """By the test over all pairs or, where there was none, by intervals that do not meet."""
    if one.group and other.group:
        return not set(re.findall(r"\D\d*", one.group)) & set(re.findall(r"\D\d*", other.group))
    if one.interval is None or other.interval is None:
        return False
    return one.interval[0] > other.interval[1] or other.interval[0] > one.interval[1]


def _finding(found: Agreement) -> str:
    label = found.label + (f" ({found.scope})" if found.scope else "")
    target, count = _TARGETS[found.target], len(found.points)
    if found.verdict == "too_few":
        return (
            f"{label} against {target}: {count} policies are too few to tell whether it predicts; "
            f"that takes {stats.FEWEST_FOR_INTERVAL} or more."
        )
    if found.spearman is None or found.spearman_interval is None:
        return f"{label} against {target}: one of them is the same for all {count} policies."
    verb = {"predicts": "predicts", "misleads": "points the wrong way for"}
    low, high = found.spearman_interval
    return (
        f"{label} {verb.get(found.verdict, 'is not shown to predict')} {target} across {count} "
        f"policies (rank correlation {found.spearman:.2f}, 95% interval {low:.2f} to {high:.2f})."
    )


def _cost(found: Agreement) -> str:
    if not found.given_up:
        return f"It picks {found.picked}, and none succeeded more often."
    doubt = ", which may be chance" if found.given_up_shown is False else ""
    return f"It picks {found.picked}, {points(found.given_up)} behind {found.best}{doubt}."
