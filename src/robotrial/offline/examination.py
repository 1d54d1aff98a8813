"""One policy through all the episodes, and then through a sample of them again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from robotrial.core.dataset import Episode
from robotrial.core.errors import InputError
from robotrial.core.policy import Observation
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.spacing import midpoints
from robotrial.core.spec import Array
from robotrial.core.user_code import explain
from robotrial.core.words import counted
from robotrial.offline import bias, cameras, fit, gripper, modes, rotations, skill
from robotrial.offline.answers import Answers, Likelihood, Unreadable
from robotrial.offline.futures import Futures
from robotrial.offline.neighbours import Forks, Neighbours
from robotrial.offline.opening import Opening
from robotrial.offline.read_ahead import read_ahead
from robotrial.offline.tally import Scored, Tally
from robotrial.offline.yardstick import Yardstick
from robotrial.policies.members import method
from robotrial.rollout.open_loop import OpenLoop, usable_rows
from robotrial.transforms.terms import changes_actions

_SAMPLED_EPISODES = (5, 20)
_SAMPLED_FRAMES = 4000
_ROWS_AN_EPISODE = 150
_DUBBED_EPISODES = 5
_REPEATS = 10
"""A policy that tosses a coin once an episode gives the same so many times once in 512."""
_SAME = 1e-3


@dataclass(frozen=True)
class Sampled:
    """The frames of one episode at which chunks are drawn again."""

    rows: Array
    forks: Forks | None


@dataclass(frozen=True)
class Paper:
    """What every policy is asked."""

    episodes: Sequence[Episode]
    yardstick: Yardstick
    opening: Opening
    horizon: int
    samples: int
    seed: int
    sample: Mapping[str, Sampled]
    """By episode, in the order in which they were drawn."""


@dataclass
class Script:
    """What one policy answered."""

    record: PolicyRecord
    findings: list[Finding]
    tally: Tally = field(default_factory=Tally)
    frames: dict[str, int] = field(default_factory=dict)
    faults: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By episode: how many, and the first."""
    unreadable: dict[str, str] = field(default_factory=dict)
    switches: list[gripper.Switch] = field(default_factory=list)
    sampled: dict[str, Scored] = field(default_factory=dict)
    offsets: tuple[int, ...] = ()

    def lacks(self, code: str, what: str, why: str) -> None:
        message = f"{self.record.name!r} has no {what}. {why}"
        self.findings.append(Finding(code=code, severity="warning", message=message))


def draw_sample(episodes: Sequence[Episode], neighbours: Neighbours) -> dict[str, Sampled]:
    fewest, most = _SAMPLED_EPISODES
    sample: dict[str, Sampled] = {}
    frames = 0
    for index in np.random.default_rng(1).permutation(len(episodes))[:most]:
        episode = episodes[index]
        frames += len(usable := usable_rows(episode))
        if frames > _SAMPLED_FRAMES and len(sample) >= fewest:
            break
        rows = midpoints(usable, _ROWS_AN_EPISODE)
        sample[episode.id] = Sampled(rows, neighbours.forks(episode, rows))
    return sample


class Examination:
    def __init__(self, loop: OpenLoop, paper: Paper) -> None:
        self._loop, self._paper = loop, paper
        self._answers = Answers(loop, paper.horizon, paper.seed)
        self._script = Script(loop.record, list(loop.findings))

    def sit(self, advance: Callable[[int], None]) -> Script:
        """`advance` is told how many frames have been done since its last call."""
        script, likelihood = self._script, self._likelihood()
        with closing(read_ahead(self._loop, self._paper.episodes)) as streams:
            for episode, observations in zip(self._paper.episodes, streams, strict=False):
                self._score(episode, observations, likelihood)
                advance(len(usable_rows(episode)))
        if likelihood and likelihood.problem:
            script.tally.drop("nll")
            script.lacks("no_nll", "NLL", f"Its `log_prob` failed: {likelihood.problem}")
        if self._loop.mapping.spec.cameras and not self._loop.cameras:
            message = (
                f"{script.record.name!r} takes no camera, so its fit rests on the state alone."
            )
            script.findings.append(Finding(code="no_camera", severity="note", message=message))
        if sampled := [script.sampled[key] for key in self._paper.sample if key in script.sampled]:
            self._second_pass(sampled)
        return script

    def _likelihood(self) -> Likelihood | None:
        if (log_prob := method(self._loop.model.policy, "log_prob")) is None:
            return None
        if changes_actions(self._loop.mapping.steps):
            why = "Its mapping changes actions, so the recorded ones are not in its terms."
            self._script.lacks("no_nll", "NLL", why)
            return None
        return Likelihood(log_prob)

    def _score(
        self, episode: Episode, observations: Iterable[Observation], likelihood: Likelihood | None
    ) -> None:
        script, yardstick, faults = self._script, self._paper.yardstick, self._answers.faults
        try:
            scored = self._answers.to(episode, observations, likelihood=likelihood)
        except Unreadable as error:
            script.unreadable[episode.id] = str(error)
            return
        finally:
            script.tally.add(episode, [likelihood.take()] if likelihood else [])
        script.frames[episode.id] = len(scored.rows)
        if faults:
            script.faults[episode.id] = len(faults), faults[0]
        if not len(scored.rows):
            return
        switches = list(gripper.switches(scored, yardstick))
        script.switches += switches
        script.tally.add(episode, gripper.sums(scored, yardstick, switches))
        script.tally.add(episode, self._paper.opening.sums(scored))
        for measure in (fit, rotations, skill, bias):
            script.tally.add(episode, measure.sums(scored, yardstick))
        if episode.id in self._paper.sample:
            script.sampled[episode.id] = scored.at(scored.rows)  # without its cached arrays

    def _second_pass(self, sampled: Sequence[Scored]) -> None:
        tally, yardstick = self._script.tally, self._paper.yardstick
        probed = max(sampled, key=self._forks_in).episode
        reel = cameras.Reel(probed, self._loop.cameras)
        others = [each for each in sampled if each.episode is not probed and self._loop.cameras]
        for own in others[:_DUBBED_EPISODES]:
            dubbed = self._answers.to(reel.dub(own.episode))
            tally.add(own.episode, cameras.sums(own, dubbed, yardstick))
        draws = self._paper.samples
        draws = draws if draws > 1 and self._is_random(reel.dub(probed)) else 1
        if lost := sum(self._draw_again(first, draws) for first in sampled):
            what = f"best-of-K or energy score at {counted(lost, 'sampled frame')}"
            self._script.lacks("draws_failed", what, "Some of its chunks there were unusable.")
        if "predict" in self._loop.model.traits.abilities:
            self._imagine([each.episode for each in sampled])

    def _forks_in(self, scored: Scored) -> int:
        forks = self._paper.sample[scored.episode.id].forks
        return 0 if forks is None else int(forks.multimodal.sum())

    def _is_random(self, episode: Episode) -> bool:
        """Drawing again from a policy that always gives the same would only cost time."""
        first, weight = self._drawn(episode, 0), self._paper.yardstick.action.weight
        for draw in range(1, _REPEATS):
            other = self._drawn(episode, draw)
            if not np.array_equal(first.rows, other.rows):
                return True
            if (np.abs(first.error - other.error) * weight > _SAME).any():
                return True
        return False

    def _drawn(self, episode: Episode, draw: int) -> Scored:
        rows = self._paper.sample[episode.id].rows
        shown = (
            self._loop.observations(episode, rows) if self._loop.model.traits.stateless else None
        )
        return self._answers.to(episode, shown, draw).at(rows)

    def _draw_again(self, first: Scored, count: int) -> int:
        """Returns how many frames had to be left out."""
        episode, sampled = first.episode, self._paper.sample[first.episode.id]
        draws = [first, *(self._drawn(episode, draw) for draw in range(1, count))]
        rows = reduce(np.intersect1d, (each.rows for each in draws), sampled.rows)
        if len(rows):
            forks = sampled.forks and sampled.forks.at(np.isin(sampled.rows, rows))
            found = modes.sums([each.at(rows) for each in draws], forks, self._paper.yardstick)
            self._script.tally.add(episode, found)
        return len(first.at(sampled.rows).rows) - len(rows)

    def _imagine(self, episodes: Sequence[Episode]) -> None:
        futures = Futures(self._answers)
        try:
            found = [list(futures.sums(episode)) for episode in episodes]
        except Exception as error:  # the model's own, which must not cost its other figures
            why = str(error) if isinstance(error, InputError) else explain(error)
            self._script.lacks("no_video_error", "video or latent error", why)
            return
        self._script.offsets = futures.offsets
        for episode, sums in zip(episodes, found, strict=True):
            self._script.tally.add(episode, sums)
