"""Efficiency: what a call costs under each setting, timed by us while no trial is running."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real

from robotrial import stats
from robotrial.core.policy import Prediction
from robotrial.core.probes import Efficiency, Setting, Success, amount
from robotrial.core.world import STEP_COUNTS
from robotrial.policies.imagining import Given
from robotrial.world.following import Moment
from robotrial.world.outcomes import Outcomes
from robotrial.world.subject import Subject

_Key = tuple[str | None, int | None]
_DEFAULT: _Key = (None, None)
_SKIPPING: _Key = ("future", None)
_WARM_UP = 1
_ALPHA = 0.05
_UNSTEADY = 3
_TOLD = {"video_steps": "video steps", "action_steps": "action steps", "tokens": "tokens"}


class EfficiencyProbe:
    """Every setting is timed on the same observations, in turn, so that a busy spell hits all."""

    def __init__(self, subject: Subject, outcomes: Outcomes) -> None:
        self._imaginer = subject.imaginer
        self._successes: dict[_Key, Success | None] = {_DEFAULT: outcomes.nominal}
        if self._imaginer.can("skip"):
            self._successes[_SKIPPING] = outcomes.along("future").get("action-only")
        for axis in STEP_COUNTS:
            levels = {int(level or 0): each for level, each in outcomes.along(axis).items()}
            self._successes |= {(axis, level): levels[level] for level in sorted(levels)}
        self._sampling = subject.traits.sampling
        self._latencies: dict[_Key, list[float]] = defaultdict(list)
        self._costs: dict[_Key, dict[str, list[float]]] = defaultdict(dict)

    def add(self, moment: Moment) -> None:
        for key in self._successes:
            axis, level = key
            sampling = {axis: level} if axis and level else {}
            future: Given = "skip" if key == _SKIPPING else "own"
            self._note(key, self._imaginer.predict(moment.now, moment.seed, future, sampling))

    def result(self) -> Efficiency:
        settings = [self._setting(key) for key in self._latencies]
        faster = [
            each for key, each in zip(self._latencies, settings, strict=True) if self._faster(key)
        ]
        sentence = _sentence(settings, faster, self._sampling)
        return Efficiency(sentence=sentence, settings=tuple(settings))

    def _faster(self, key: _Key) -> bool:
        """Than the default, by a sign test on calls made in turn; some median is always lowest."""
        pairs = list(zip(self._latencies[key], self._latencies[_DEFAULT], strict=False))[_WARM_UP:]
        won, lost = sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)
        return won > lost and stats.mcnemar(won, lost) * (len(self._latencies) - 1) < _ALPHA

    def _note(self, key: _Key, prediction: Prediction) -> None:
        self._latencies[key].append(self._imaginer.latency_ms)
        for name, value in prediction.cost.items():
            if isinstance(value, Real) and name != "transit_ms":
                sums = self._costs[key].setdefault(str(name), [0.0, 0])
                sums[:] = sums[0] + float(value), sums[1] + 1

    def _setting(self, key: _Key) -> Setting:
        axis, level = key
        warm = self._latencies[key][_WARM_UP:] or self._latencies[key]
        name = {_DEFAULT: "default", _SKIPPING: "action-only"}.get(key)
        return Setting(
            name=name or f"{_TOLD[axis or '']} {level}",
            axis=axis,
            level=level,
            p50_ms=stats.quantile(warm, 0.5),
            p95_ms=stats.quantile(warm, 0.95),
            calls=len(warm),
            cost={name: total / count for name, (total, count) in self._costs[key].items()},
            success=self._successes[key],
        )


def _sentence(
    settings: Sequence[Setting], faster: Sequence[Setting], sampling: Mapping[str, int]
) -> str:
    if not settings:
        return "no call could be timed."
    usual, *others = settings
    costs = {**sampling, **usual.cost}
    spent = ", ".join(f"{costs[key]:,g} {words}" for key, words in _TOLD.items() if key in costs)
    told = f"a call takes {amount(usual.p50_ms, 'ms')} (P95 {amount(usual.p95_ms, 'ms')})"
    told += f", with {spent}." if spent else "."
    if any(each.p95_ms > _UNSTEADY * each.p50_ms for each in settings):
        told += " These times vary widely, as they do on a busy machine."
    if not others:
        return f"{told} It has no step counts to sweep."
    fastest = min(faster, key=lambda each: each.p50_ms, default=usual)
    if fastest.p50_ms >= usual.p50_ms:
        return f"{told} No other setting is shown to be faster."
    told += f" The fastest setting ({fastest.name}) takes {amount(fastest.p50_ms, 'ms')}"
    if not (fastest.success and usual.success):
        return f"{told}."
    return (
        f"{told}, and succeeds in {fastest.success.successes} of {fastest.success.trials} trials, "
        f"against {usual.success.successes}."
    )
