"""One pass of a policy through one episode."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from robotrial.core.dataset import Episode
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.policy import Observation
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array
from robotrial.core.user_code import explain
from robotrial.core.words import counted
from robotrial.offline.tally import Scored, Sum
from robotrial.rollout.open_loop import OpenLoop, usable_rows


class Unreadable(InputError):
    """An episode's frames could not be read, which is no fault of the policy."""


@dataclass
class Likelihood:
    """Asks `log_prob(observation, actions)` for the recorded chunk, without its padding."""

    log_prob: Callable[[Observation, Array], object]
    problem: str | None = None
    """Once set, there is no NLL: one over the frames that happened to work would flatter."""
    _total: float = 0.0
    _entries: int = 0

    def add(self, observation: Observation, actions: Array) -> None:
        if self.problem:
            return
        try:
            given = self.log_prob(observation, actions.copy())
            total = float(given.sum() if hasattr(given, "sum") else np.sum(np.asarray(given)))
        except Exception as error:
            self.problem = explain(error)
            return
        if not np.isfinite(total):
            self.problem = f"It gave {total} at step {observation.step}."
        self._total, self._entries = self._total - total, self._entries + actions.size

    def take(self) -> Sum:
        """What was added since the last call."""
        taken, self._total, self._entries = Sum("nll", self._total, self._entries), 0.0, 0
        return taken


@dataclass(frozen=True)
class Answers:
    """Puts chunks of one length beside the recorded ones."""

    loop: OpenLoop
    horizon: int
    seed: int
    faults: list[str] = field(default_factory=list)
    """Of the latest pass: what went wrong at each frame that has no chunk."""

    def to(
        self,
        episode: Episode,
        observations: Iterable[Observation] | None = None,
        draw: int = 0,
        likelihood: Likelihood | None = None,
    ) -> Scored:
        """By default at every usable row. Each `draw` has its own seed, the same for any policy."""
        assert episode.action is not None
        usable, action = usable_rows(episode), episode.action
        given = self.loop.observations(episode, usable) if observations is None else observations
        kept: deque[Observation] = deque()
        shown = _reading(given, kept if likelihood else None)
        rows: list[int] = []
        chunks = np.zeros((len(usable), self.horizon, action.shape[1]))
        self.faults.clear()
        for row, chunk in self.loop.follow(episode, shown, self.seed_of(episode, draw)):
            seen = kept.popleft() if likelihood else None
            if isinstance(chunk, PolicyFault) or len(chunk) < min(
                self.horizon, usable[-1] - row + 1
            ):
                self.faults.append(f"episode {episode.id}, step {row}: {self._why(chunk)}")
                continue
            chunks[len(rows), : len(chunk)] = chunk[: self.horizon]
            rows.append(row)
            if likelihood and seen:
                likelihood.add(seen, action[row : row + _unbroken(usable, row, self.horizon)])
        return Scored(episode, np.array(rows, dtype=int), chunks[: len(rows)])

    def seed_of(self, episode: Episode, draw: int) -> int:
        return derive_seed("offline", self.seed, episode.id, draw)

    def _why(self, chunk: Array | PolicyFault) -> str:
        if isinstance(chunk, PolicyFault):
            return str(chunk)
        return f"It gave {counted(len(chunk), 'action')}, and the horizon is {self.horizon}."


def _reading(
    observations: Iterable[Observation], copies: deque[Observation] | None
) -> Iterator[Observation]:
    try:
        for observation in observations:
            if copies is not None:
                copies.append(copy.deepcopy(observation))  # `act` may change its own
            yield observation
    except InputError as error:
        raise Unreadable(str(error)) from None


def _unbroken(usable: Array, row: int, most: int) -> int:
    """How many usable rows follow each other from this one."""
    following = usable[np.searchsorted(usable, row) :][:most]
    return int(np.count_nonzero(following - row == np.arange(len(following))))
