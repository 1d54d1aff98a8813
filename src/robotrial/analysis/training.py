"""Offline error and success over the checkpoints of one training run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from robotrial.analysis.agreement import told_apart
from robotrial.analysis.settings import Setting
from robotrial.analysis.wording import percent
from robotrial.core.agreement import Checkpoint, Training
from robotrial.core.offline import OfflineResult
from robotrial.core.records import PolicyRecord
from robotrial.core.summary import Result

_STEPS = "training_steps"
_FEWEST_CHECKPOINTS = 3


@dataclass(frozen=True)
class _Measured:
    record: PolicyRecord
    result: Result | None
    offline: OfflineResult | None

    @property
    def steps(self) -> float:
        return float(self.record.factors[_STEPS])


def trainings(offline: Sequence[OfflineResult], found: Sequence[Setting]) -> tuple[Training, ...]:
    """Success is taken from the setting that tried the most policies."""
    setting = max(found, key=lambda each: len(each.tried), default=None)
    measured = [
        _Measured(each.record, setting.find(each.policy, each.record) if setting else None, each)
        for each in offline
        if each.terms == offline[0].terms
    ]
    covered = {each.result.policy for each in measured if each.result}
    tried = setting.tried if setting else ()
    measured += [_Measured(t.record, t.result, None) for t in tried if t.record.name not in covered]
    runs: dict[str, list[_Measured]] = {}
    for each in measured:
        factors = each.record.factors
        if type(factors.get(_STEPS)) in (int, float):
            rest = (f"{name} {factors[name]}" for name in sorted(factors) if name != _STEPS)
            runs.setdefault(", ".join(rest), []).append(each)
    return tuple(
        _training(name, sorted(run, key=lambda each: each.steps))
        for name, run in runs.items()
        if len({each.steps for each in run}) == len(run) >= _FEWEST_CHECKPOINTS
    )


def _training(name: str, run: list[_Measured]) -> Training:
    checkpoints = [_checkpoint(each) for each in run]
    unstable = (*_worst_fall(run), *_worst_rise(checkpoints))
    return Training(name=name, checkpoints=tuple(checkpoints), unstable=unstable)


def _checkpoint(measured: _Measured) -> Checkpoint:
    result, offline = measured.result, measured.offline
    return Checkpoint(
        policy=measured.record.name,
        training_steps=measured.steps,
        rate=result.rate if result else None,
        interval=result.interval if result else None,
        mse=offline.mse if offline else None,
        mse_interval=offline.figures["mse"].interval if offline else None,
    )


def _worst_fall(run: Sequence[_Measured]) -> Iterator[str]:
    falls = [
        (early.result.rate or 0.0, late.result.rate or 0.0, early.steps, late.steps)
        for early, late in combinations(run, 2)
        if early.result and late.result and told_apart(early.result, late.result)
    ]
    before, after, begin, end = max(falls, key=lambda f: f[0] - f[1], default=(0, 0, 0, 0))
    if after < before:
        yield (
            f"success fell from {percent(before)} at step {begin:,.0f} to {percent(after)} at "
            f"step {end:,.0f}"
        )


def _worst_rise(checkpoints: Sequence[Checkpoint]) -> Iterator[str]:
    rises = [
        (early.mse or 0.0, late.mse or 0.0, early.training_steps, late.training_steps)
        for early, late in combinations(checkpoints, 2)
        if early.mse_interval and late.mse_interval and late.mse_interval[0] > early.mse_interval[1]
    ]
    if rises:
        before, after, begin, end = max(rises, key=lambda rise: rise[1] - rise[0])
        yield f"MSE rose from {before:.3g} at step {begin:,.0f} to {after:.3g} at step {end:,.0f}"
