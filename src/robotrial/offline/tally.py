"""One episode's chunks beside the recorded ones, and the sums that are kept of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robotrial.core.dataset import Episode
from robotrial.core.offline import Figure
from robotrial.core.records import Finding, Severity
from robotrial.core.spec import Array
from robotrial.rollout.open_loop import usable_rows
from robotrial.stats.resampling import ratio_interval


@dataclass(frozen=True)
class Scored:
    """The frames at which a policy answered. Chunks are (frames, horizon, dimensions)."""

    episode: Episode
    rows: Array
    predicted: Array

    @cached_property
    def targets(self) -> Array:
        """The row that each step predicts; past the end, the last one."""
        return np.asarray(np.minimum(self._reach, self.episode.length - 1))

    @cached_property
    def valid(self) -> Array:
        """False where a step lies past the episode's end, or on padding."""
        usable = np.zeros(self.episode.length + self.predicted.shape[1], dtype=bool)
        usable[usable_rows(self.episode)] = True
        return np.asarray(usable[self._reach])

    @cached_property
    def recorded(self) -> Array:
        assert self.episode.action is not None
        return np.where(self.valid[..., None], self.episode.action[self.targets], 0.0)

    @cached_property
    def error(self) -> Array:
        return self.error_of(self.predicted)

    @property
    def entries(self) -> Array:
        """How many numbers are scored at each frame."""
        return np.asarray(self.valid.sum(axis=1) * self.predicted.shape[2])

    def error_of(self, chunks: Array) -> Array:
        """Signed, and 0 wherever there is nothing to score."""
        return np.asarray((chunks - self.recorded) * self.valid[..., None])

    def at(self, rows: Array) -> Scored:
        kept = np.isin(self.rows, rows)
        return Scored(self.episode, self.rows[kept], self.predicted[kept])

    @property
    def _reach(self) -> Array:
        return np.asarray(self.rows[:, None] + np.arange(self.predicted.shape[1]))


class Sum(NamedTuple):
    """One episode's part in a figure, which is all totals over all counts."""

    name: str
    total: ArrayLike
    over: ArrayLike


class Tally:
    """Sums by name and episode. They are small, so memory does not follow the frames."""

    def __init__(self) -> None:
        self._sums: dict[str, dict[str, Sum]] = defaultdict(dict)

    def add(self, episode: Episode, sums: Iterable[Sum]) -> None:
        for each in sums:
            self._sums[each.name][episode.id] = each

    def drop(self, name: str) -> None:
        self._sums.pop(name, None)

    def among(self, episodes: Collection[str]) -> Tally:
        part = Tally()
        for name, sums in self._sums.items():
            part._sums[name] = {key: each for key, each in sums.items() if key in episodes}
        return part

    def columns(self, name: str) -> tuple[Array, Array]:
        """The totals and the counts, with a row for each episode."""
        sums = self._sums[name].values()
        totals, counts = [each.total for each in sums], [each.over for each in sums]
        return np.array(totals, dtype=np.float64), np.array(counts, dtype=np.float64)

    def by_episode(self, name: str) -> dict[str, float | None]:
        return {key: _ratio(each.total, each.over) for key, each in self._sums[name].items()}

    def count(self, name: str) -> float:
        return float(self.columns(name)[1].sum())

    def value(self, name: str) -> float | None:
        totals, counts = self.columns(name)
        return _ratio(totals.sum(), counts.sum())

    def values(self, name: str) -> Array:
        """For sums that are arrays. NaN where nothing was counted."""
        totals, counts = (each.sum(axis=0) for each in self.columns(name))
        return np.asarray(totals / np.where(counts > 0, counts, np.nan))

    def figure(
        self,
        name: str,
        label: str,
        better: Literal["lower", "higher"] = "lower",
        bounds: tuple[float, float] = (0.0, np.inf),
    ) -> Figure | None:
        if (value := self.value(name)) is None:
            return None
        interval = ratio_interval(*self.columns(name))
        if interval is not None:
            low, high = max(interval[0], bounds[0]), min(interval[1], bounds[1])
            interval = (low, high) if low < high else None  # equal episodes are no certainty
        return Figure(label=label, value=value, interval=interval, better=better)


@dataclass
class Sheet:
    """Collects the figures and findings of one policy."""

    policy: str
    tally: Tally
    figures: dict[str, Figure] = field(default_factory=dict)
    references: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def enter(
        self,
        name: str,
        label: str,
        better: Literal["lower", "higher"] = "lower",
        bounds: tuple[float, float] = (0.0, np.inf),
    ) -> Figure | None:
        """The figure of that name, with any sum called `name/reference` beside it."""
        if figure := self.tally.figure(name, label, better, bounds):
            self.figures[name] = figure
            if (reference := self.tally.value(f"{name}/reference")) is not None:
                self.references[name] = reference
        return figure

    def found(self, code: str) -> bool:
        return any(each.code == code for each in self.findings)

    def say(self, code: str, predicate: str, severity: Severity = "warning") -> None:
        """A finding whose sentence begins with the policy's name."""
        message = f"{self.policy!r} {predicate}"
        self.findings.append(Finding(code=code, severity=severity, message=message))


def squares(values: Array) -> Array:
    """Summed over the last axis."""
    return np.asarray(np.einsum("...d,...d->...", values, values))


def _ratio(total: ArrayLike, count: ArrayLike) -> float | None:
    return float(np.divide(total, count)) if count else None
