"""Questions about each episode's rows: missing numbers, padding, time, words and rest."""

from __future__ import annotations

from collections import Counter

import numpy as np

from robotrial.checks.data.answers import Answer
from robotrial.core.dataset import Dataset, Episode
from robotrial.core.records import Finding
from robotrial.core.spec import Array
from robotrial.core.words import counted
from robotrial.datasets.faults import Fault, Faults

_STILL = 0.02
"""Of the speed that the episode exceeds a twentieth of the time."""
_MOSTLY_IDLE = 0.5
_SHORTEST_FILL = 3

_NOT_FINITE = Fault(
    "not_finite",
    "error",
    "There is NaN or infinity in {}",
    "episode",
    "One such number spoils a loss and the statistics. Repair or remove those rows.",
)
_BROKEN_MASK = Fault(
    "broken_mask",
    "error",
    "The padding mask marks more than a tail in {}",
    "episode",
    "It should be true only after the last real row. Check that it is not inverted.",
)
_REPEATED_TAIL = Fault(
    "unmarked_padding",
    "warning",
    "The last row is repeated, up to a common length, in {}",
    "episode",
    "If that is padding, it flatters every score: cut it off, or add an `action_is_pad` column.",
)
_DISORDER = Fault(
    "time_disorder",
    "error",
    "Time does not move forward in {}",
    "episode",
    "Rows are repeated or out of order. Sort them, or convert the dataset again.",
)
_GAP = Fault(
    "time_gap",
    "warning",
    "Steps are missing from {}",
    "episode",
    "A chunk of actions that spans a gap is not what the robot did. Split or resample them.",
)
_RATE = Fault(
    "wrong_rate",
    "error",
    "The timestamps do not run at the declared rate in {}",
    "episode",
    "Correct the rate, or the timestamps' unit.",
)
_NO_WORDS = Fault(
    "no_instruction",
    "warning",
    "The instruction has no words in {}",
    "episode",
    "A policy that reads language learns nothing from them. Write the task's text.",
)


def speed(vector: Array) -> Array:
    """From each row to the next. A dimension counts by its range, unless that is mere noise."""
    ranges = np.ptp(vector, axis=0)
    scale = np.maximum(ranges, 0.05 * ranges.max()) + 1e-300
    return np.asarray(np.linalg.norm(np.diff(vector, axis=0) / scale, axis=1))


class Rows:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.count = 0
        self._numbers, self._masks, self._times = Faults(), Faults(), Faults()
        self._padded = self._timed = self._idle = self._watched = self._idle_starts = 0
        self._lengths: Counter[int] = Counter()
        self._tails: list[tuple[int, str]] = []
        self._wordless: list[str] = []
        self._instructions: set[int] = set()

    def add(self, episode: Episode) -> None:
        self.count += episode.length
        self._lengths[episode.length] += 1
        self._look_for_nan(episode)
        self._look_at_padding(episode)
        self._look_at_time(episode)
        self._look_at_rest(episode)
        self._instructions.add(hash(episode.instruction))
        if not any(letter.isalpha() for letter in episode.instruction):
            self._wordless.append(f"{episode.id} ({episode.instruction[:20]!r})")

    def answers(self) -> list[Answer]:
        return [self._finite(), self._padding(), self._timestamps(), self._words(), self._rest()]

    def _look_for_nan(self, episode: Episode) -> None:
        names = {"action": self._dataset.action_names, "state": self._dataset.state_names}
        for role, vector in (("action", episode.action), ("state", episode.state)):
            if vector is None:
                continue
            bad = ~np.isfinite(vector)
            if episode.padding is not None:
                bad[episode.padding] = False
            for row, dim in np.argwhere(bad)[:1]:
                self._numbers.add(_NOT_FINITE, episode.id, f"{role} {names[role][dim]}, row {row}")

    def _look_at_padding(self, episode: Episode) -> None:
        if (mask := episode.padding) is not None and mask.any():
            self._padded += int(mask.sum())
            if mask[0] or (mask[:-1] & ~mask[1:]).any():
                self._masks.add(_BROKEN_MASK, episode.id)
        elif episode.action is not None and episode.state is not None:
            both = np.hstack([episode.action, episode.state])
            differs = np.flatnonzero((both != both[-1]).any(axis=1))
            if len(differs) and (copies := episode.length - differs[-1] - 2) >= _SHORTEST_FILL:
                self._tails.append((episode.length, f"{episode.id} ({copies} times)"))

    def _look_at_time(self, episode: Episode) -> None:
        if episode.timestamps is None:
            return
        self._timed += 1
        steps = np.diff(episode.unpadded(episode.timestamps))
        if not len(steps):
            return
        usual, hz = np.median(steps), self._dataset.spec.control_hz
        if not (steps > 0).all():
            self._times.add(_DISORDER, episode.id, f"at row {np.argmin(steps > 0) + 1}")
        elif hz and abs(usual * hz - 1) > 0.1:
            self._times.add(_RATE, episode.id, f"{1 / usual:.3g} Hz, not {hz:g}")
        elif steps.max() > 1.75 * usual:
            self._times.add(_GAP, episode.id, f"{steps.max():.3g} s at row {steps.argmax() + 1}")

    def _look_at_rest(self, episode: Episode) -> None:
        if episode.state is None:
            return
        state = episode.unpadded(episode.state)
        if len(state) > 1 and np.isfinite(state).all():
            speeds = speed(state)
            idle = speeds <= _STILL * np.quantile(speeds, 0.95)
            self._idle += int(idle.sum())
            self._idle_starts += int(idle[0])
            self._watched += len(idle)

    def _finite(self) -> Answer:
        name = "NaN and infinity"
        if not self.count:
            return Answer.skipped(name, "a readable episode")
        return Answer(name, f"Looked at {counted(self.count, 'row')}.", self._numbers.findings)

    def _padding(self) -> Answer:
        if not self.count:
            return Answer.skipped("Padding", "a readable episode")
        # A simulator can come to perfect rest. Only filling makes such episodes equally long.
        longest = max(self._lengths)
        filled = [place for length, place in self._tails if length == longest]
        if 2 * self._lengths[longest] > self._lengths.total():
            self._masks.add_all(_REPEATED_TAIL, filled)
        evidence = f"Padding fills {counted(self._padded, 'row')}, which no score counts."
        return Answer(
            "Padding", evidence if self._padded else "No row is marked.", self._masks.findings
        )

    def _timestamps(self) -> Answer:
        if not self._timed:
            return Answer.skipped("Timestamps", "timestamps")
        hz = self._dataset.spec.control_hz
        evidence = f"Looked at {counted(self._timed, 'episode')}{f', at {hz:g} Hz' if hz else ''}."
        return Answer("Timestamps", evidence, self._times.findings)

    def _words(self) -> Answer:
        if not (distinct := len(self._instructions - {hash("")})):
            return Answer.skipped("Instructions", "instructions")
        findings = [_NO_WORDS.finding(self._wordless)] if self._wordless else []
        return Answer("Instructions", f"{counted(distinct, 'distinct text')}.", findings)

    def _rest(self) -> Answer:
        if not self._watched:
            return Answer.skipped("Idle share", "a state")
        share = self._idle / self._watched
        message = (
            f"The robot is mostly idle: its state is still in {share:.0%} of steps. A policy that "
            "never moves will score well, and may learn to stall. Trim the pauses."
        )
        idle = Finding(code="mostly_idle", severity="warning", message=message)
        evidence = (
            f"The state is still in {share:.0%} of steps, and in the first step of "
            f"{counted(self._idle_starts, 'episode')}."
        )
        return Answer("Idle share", evidence, [idle] if share > _MOSTLY_IDLE else [])
