"""The part of a dataset that the checks look at, and what a policy answers to it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.policy import Observation
from robotrial.core.spacing import spread
from robotrial.core.spec import Array
from robotrial.rollout.open_loop import OpenLoop, usable_rows

FEWEST_MOMENTS = 24
_FOLLOWS = 0.5
"""A state reads an action's quantity if it stays within this share of the action's spread."""


@dataclass(frozen=True)
class Effort:
    """Upper limits."""

    episodes: int
    moments: int
    probes: int
    starts: int
    replays: int
    attempts: int
    """Repairs that are tried on a replay that fails."""
    seconds: float = math.inf
    """Of processor time for replays. A quick check has none, so that it always gives one result."""


FULL = Effort(
    episodes=256, moments=128, probes=12, starts=12, replays=256, attempts=64, seconds=15.0
)
QUICK = Effort(episodes=24, moments=48, probes=6, starts=6, replays=4, attempts=32)


class Demonstrations:
    """Episodes spread over the dataset, shuffled so that any first few are spread too."""

    def __init__(self, dataset: Dataset, count: int) -> None:
        self.dataset = dataset
        read = []
        for index in spread(range(len(dataset)), count):
            with suppress(InputError):  # the dataset's own checks name the file
                read.append(dataset[index])
        usable = [episode for episode in read if len(usable_rows(episode))]
        self.episodes = [usable[i] for i in np.random.default_rng(0).permutation(len(usable))]

    @cached_property
    def actions(self) -> Array:
        return np.vstack([table(each.action, each)[usable_rows(each)] for each in self.episodes])

    @cached_property
    def states(self) -> Array:
        return np.vstack([table(each.state, each)[usable_rows(each)] for each in self.episodes])

    @cached_property
    def readings(self) -> Array:
        """For each dimension of the action, that of the state which follows it, or -1."""
        stride = max(len(self.actions) // 2000, 1)
        return nearest_columns(self.actions[::stride], self.states[::stride])


def table(values: Array | None, episode: Episode) -> Array:
    return np.empty((episode.length, 0)) if values is None else values


def nearest_columns(values: Array, states: Array) -> Array:
    """For each column, the state's that stays close to it, or -1 if none does."""
    found = np.full(values.shape[1], -1)
    for index, column in enumerate(values.T if states.shape[1] else ()):
        gaps = np.sqrt(np.mean((states - column[:, None]) ** 2, axis=0))
        if gaps.min() < _FOLLOWS * column.std():
            found[index] = gaps.argmin()
    return found


@dataclass(frozen=True)
class Moment:
    """One row of a demonstration, and the first action that the policy gave there."""

    episode: Episode
    row: int
    predicted: Array

    @property
    def state(self) -> Array:
        return np.array(table(self.episode.state, self.episode)[self.row])

    def recorded(self, shift: int = 0) -> Array:
        """The action so many steps later, or NaN where the episode has none."""
        actions, row = table(self.episode.action, self.episode), self.row + shift
        padding = self.episode.padding
        inside = 0 <= row < len(actions) and (padding is None or not padding[row])
        return np.array(actions[row]) if inside else np.full(actions.shape[1], np.nan)


@dataclass
class Answers:
    moments: list[Moment] = field(default_factory=list)
    probes: list[tuple[Observation, Moment]] = field(default_factory=list)
    """A few of the observations, each with its moment."""
    faults: list[PolicyFault] = field(default_factory=list)


def ask(loop: OpenLoop, demonstrations: Demonstrations, effort: Effort) -> Answers:
    """Show the policy a few rows of each episode, each as a trial of its own."""
    answers, draw = Answers(), np.random.default_rng(0)
    episodes = [each for each in demonstrations.episodes if set(loop.cameras) <= set(each.cameras)]
    each_gives = max(4, -(-effort.moments // max(len(episodes), 1)))
    each_keeps = -(-effort.probes // max(len(episodes), 1))
    for episode in episodes:
        if len(answers.moments) + len(answers.faults) >= effort.moments:
            break
        rows = usable_rows(episode)
        rows = np.array(
            [draw.choice(part) for part in np.array_split(rows, each_gives) if len(part)]
        )
        kept = draw.permutation(rows)[:each_keeps]
        with suppress(InputError):  # an unreadable video, which the dataset's own checks name
            for observation in loop.observations(episode, rows):
                keep = observation.step in kept and len(answers.probes) < effort.probes
                _answer(loop, episode, observation, answers, keep)
    return answers


def _answer(
    loop: OpenLoop, episode: Episode, observation: Observation, answers: Answers, keep: bool
) -> None:
    state = table(episode.state, episode)[observation.step]
    try:
        chunk = loop.predict(observation, len(answers.moments), state)
    except PolicyFault as fault:
        answers.faults.append(fault)
        return
    answers.moments.append(Moment(episode, observation.step, chunk[0]))
    if keep:
        answers.probes.append((observation, answers.moments[-1]))
