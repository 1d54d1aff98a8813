"""Whether a demonstration's actions reproduce its recorded states, and what repairs it if not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from time import process_time

import numpy as np

from robotrial.checks.attempts import Attempt, attempts
from robotrial.checks.notes import Notes, Picture, figure
from robotrial.checks.pictures import chart
from robotrial.checks.sample import Demonstrations, Effort, table
from robotrial.checks.stage import Stage
from robotrial.core.checks import Track
from robotrial.core.dataset import ENVIRONMENT_STATE, Episode
from robotrial.core.environment import Environment
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.policy import Observation
from robotrial.core.spec import Array
from robotrial.core.user_code import explain
from robotrial.core.words import counted
from robotrial.rollout.open_loop import usable_rows
from robotrial.transforms import Mapping

REPLAY = "replay"

_ENOUGH = 0.5
"""Contacts amplify rounding, so some replays of healthy data always part from the recording."""
_SHARE_OF_SPREAD = 0.02
_FEWEST, _TRIED_STEPS = 3, 60


@dataclass(frozen=True)
class _Replay:
    track: Track
    replayed: Array

    @property
    def gaps(self) -> Array:
        """At each step, the largest in units of the tolerance."""
        gaps = np.abs(self.replayed - self.track.recorded[: len(self.replayed)]).max(axis=1)
        return np.asarray(np.nan_to_num(gaps / self.track.tolerance, nan=np.inf))

    @property
    def reproduced(self) -> bool:
        """The way counts too, since late actions still end at the same place."""
        return bool(self.gaps[-1] <= 1 and np.median(self.gaps) <= 1)


@dataclass(frozen=True)
class _Player:
    stage: Stage
    data: Demonstrations
    mapping: Mapping
    """From the environment's terms to the dataset's."""

    def play(self, episode: Episode, attempt: Attempt, most: int | None = None) -> _Replay:
        env, own = self.stage.restore(episode)
        track, length = own or self._state_track(env, episode), _unbroken(episode)
        actions = attempt.actions(
            *(table(x, episode)[:length] for x in (episode.action, episode.state))
        )
        steps = min(len(track.recorded), length, most or length) - 1 + attempt.lag
        rows = [track.read()]
        for action in actions[:steps]:
            state = np.asarray(env.state(), dtype=np.float64)
            try:
                env.step(self.mapping.action(action.copy(), state, state))
            except PolicyFault:
                rows.append(np.full_like(rows[0], np.inf))
                break
            rows.append(track.read())
        return _Replay(track, np.array(rows[min(attempt.lag, len(rows) - 1) :]))

    def _state_track(self, env: Environment, episode: Episode) -> Track:
        def state() -> Array:
            return self.mapping.observation(Observation(np.array(env.state(), dtype=float))).state

        recorded, rows = table(episode.state, episode), self.data.states
        names = self.data.dataset.state_names
        if (world := table(episode.world, episode)).shape[1] == len(state()) > len(names):
            objects = range(len(state()) - len(names))
            recorded, names = world, (*names, *(f"{ENVIRONMENT_STATE}[{n}]" for n in objects))
            rows = np.vstack([table(e.world, e)[usable_rows(e)] for e in self.data.episodes])
        if not recorded.shape[1] or len(state()) != recorded.shape[1]:
            raise InputError(
                f"Needs states of one size: the dataset's has {recorded.shape[1]} numbers, and the "
                f"environment's {len(state())}. Choose with --env-arg, or the dataset's `state`."
            )
        spread = rows.std(axis=0)
        scale = np.maximum(spread, max(0.01 * spread.max(), 1e-6))
        return Track(recorded / scale, lambda: state() / scale, names, _SHARE_OF_SPREAD, "std")


def _unbroken(episode: Episode) -> int:
    """How many rows come before the first padding or NaN."""
    rows = usable_rows(episode)
    return int(np.sum(rows == np.arange(len(rows))))


def reproduces(stage: Stage, data: Demonstrations, mapping: Mapping, effort: Effort) -> bool:
    """Whether a few replays show that the environment takes the dataset's actions."""
    notes = Notes("")
    check_replay(notes, stage, data, mapping, replace(effort, replays=_FEWEST, attempts=0), False)
    return notes.checked.checks[0].outcome == "pass"


def check_replay(
    notes: Notes,
    stage: Stage,
    data: Demonstrations,
    mapping: Mapping,
    effort: Effort,
    harmful: bool,
) -> None:
    """A convention that differs is an error only if it is `harmful`."""
    ours, theirs = mapping.spec.action, data.dataset.spec.action
    if ours is None or theirs is None or ours.size != theirs.size:
        sizes = f"the dataset's have {theirs.size if theirs else 0} numbers"
        notes.skipped(REPLAY, f"Needs actions of the environment's size; {sizes}.")
        return
    player, begin = _Player(stage, data, mapping), process_time()
    episodes = [each for each in data.episodes if _unbroken(each) > 1]
    episodes = [each for each in episodes if stage.task_of(each)] or episodes
    replays: list[_Replay] = []
    try:
        for episode in episodes[: effort.replays]:
            if len(replays) >= _FEWEST and process_time() - begin > effort.seconds:
                break
            replays.append(player.play(episode, Attempt()))
    except Exception as error:  # a simulator that fails is for the trials to account for
        needs = isinstance(error, InputError)
        notes.skipped(REPLAY, str(error) if needs else f"The environment failed: {explain(error)}")
        return
    if not replays:
        notes.skipped(REPLAY, "Needs an episode that begins with two readable steps.")
        return
    track, good = replays[0].track, sum(each.reproduced for each in replays)
    evidence = (
        f"{good} of {counted(len(replays), 'replayed demonstration')} end within "
        f"{figure(track.tolerance)} {track.unit} of the recording"
    )
    if good >= _ENOUGH * len(replays):
        notes.passed(REPLAY, f"{evidence}.")
        return
    typical = float(np.median([np.median(each.gaps) for each in replays])) * track.tolerance
    evidence = f"{evidence} and stay near it; the typical gap is {figure(typical)} {track.unit}."
    failed = [(e, each) for e, each in zip(episodes, replays, strict=False) if not each.reproduced]
    _diagnose(notes, player, failed[:_FEWEST], evidence, effort, harmful)


def _diagnose(
    notes: Notes,
    player: _Player,
    failed: Sequence[tuple[Episode, _Replay]],
    evidence: str,
    effort: Effort,
    harmful: bool,
) -> None:
    first, as_recorded = failed[0]
    before = float(np.median([each.gaps[:_TRIED_STEPS].mean() for _, each in failed]))
    best, drift = Attempt(), as_recorded.gaps[:_TRIED_STEPS].mean()
    assert player.mapping.spec.action is not None
    options = attempts(player.data, player.mapping.spec.action)
    for attempt in islice(options, effort.attempts if before > 1 else 0):
        if drift < 0.1:
            break
        if (found := player.play(first, attempt, _TRIED_STEPS).gaps.mean()) < drift:
            best, drift = attempt, found
    repaired = [player.play(episode, best, _TRIED_STEPS) for episode, _ in failed if best.code]
    after = float(np.median([each.gaps.mean() for each in repaired] or np.inf))
    if not repaired or after > before / 5:
        fix = "None of the shifts and conventions that were tried explains it. Compare the "
        fix += "simulator's version, control rate and controller with those of the recording."
        notes.found(REPLAY, "replay_diverges", "warning", evidence, fix, _plot(as_recorded))
        return
    gap = f"{figure(after * as_recorded.track.tolerance)} {as_recorded.track.unit}"
    certain = harmful and best.code == "replay_convention" and after < 1 and len(failed) == _FEWEST
    evidence = f"{evidence} It falls to {gap} {best.when}."
    picture = _plot(as_recorded, repaired[0])
    notes.found(REPLAY, best.code, "error" if certain else "warning", evidence, best.fix, picture)


def _plot(replay: _Replay, repaired: _Replay | None = None) -> Picture:
    track, count = replay.track, len(replay.replayed)
    gaps = np.nan_to_num(np.abs(replay.replayed - track.recorded[:count]), posinf=0)
    worst, most = int(gaps.mean(axis=0).argmax()), _TRIED_STEPS if repaired else count
    curves = {"recorded": track.recorded[:count], "replayed": replay.replayed}
    curves |= {"replayed with the repair": repaired.replayed} if repaired else {}
    series = {name: (np.arange(len(y[:most])), y[:most, worst]) for name, y in curves.items()}
    png = chart(series, "step", f"{track.names[worst]} ({track.unit})", "-")
    return Picture(png, f"One demonstration's {track.names[worst]}, recorded and replayed.")
