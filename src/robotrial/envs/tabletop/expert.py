"""The scripted policy for every tabletop task, and the ways in which noise makes it worse."""

from __future__ import annotations

from math import dist, inf

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation
from robotrial.core.spec import Array
from robotrial.envs.tabletop.moves import OPEN, SKILLS, Move
from robotrial.envs.tabletop.snapshot import Pose, Snapshot

_GAIN = 0.4  # low enough to stay stable when actions arrive a few steps late
_PATIENCE = 30  # steps on one move, after which it counts as made

# Each flaw at a noise level of 1.
_TREMOR = 0.17  # standard deviation of each action
_MISREADS = 0.2  # chance of going for the wrong thing
_FUMBLES = 0.02  # chance on each step of carrying that the fingers open
# Standard deviations, in metres, of where it believes the target and the destination to be.
_MISJUDGES = {
    "place": (0.029, 0.060),
    "stack": (0.024, 0.018),
    "push": (0.022, 0.038),
    "open": (0.026, 0.0),
}


class Expert:
    """Plans from the true state. With noise, it misjudges, misreads, fumbles and trembles.

    A misjudgement lasts the whole trial, so trying again does not cure it. One seed draws the same
    flaws at every level, and the level scales them.
    """

    privileged = True
    cameras = ()

    def __init__(self, noise: float = 0.0) -> None:
        if not 0 <= noise < inf:
            raise InputError(f"The expert's noise must be 0 or more, not {noise}.")
        self._noise = noise
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        # Small errors do no harm, so a linear scale would leave low levels nearly perfect.
        self._errors = (self._noise**0.75 * self._rng.normal(size=(2, 2))).tolist()
        self._misreads = self._rng.random() < self._noise * _MISREADS
        self._plan: list[Move] = []
        self._steps_on_move = 0

    def act(self, observation: Observation) -> Array:
        now: Snapshot = observation.raw
        move = self._next_move(now)
        goal, aim = move.pose, now.aim
        gain = _GAIN / now.stride
        x, y, z = gain * (goal.x - aim.x), gain * (goal.y - aim.y), gain * (goal.z - aim.z)
        slow = max(1.0, max(abs(x), abs(y), abs(z)) / move.speed)
        turn = min(max(_GAIN * (goal.yaw - aim.yaw) / now.turn, -1.0), 1.0)
        action = np.array((x / slow, y / slow, z / slow, turn, move.grip))
        if self._noise:
            action[:4] += self._rng.normal(0, self._noise * _TREMOR, 4)
            if self._rng.random() < self._noise * _FUMBLES and move.carrying:
                action[4] = OPEN
        return action.clip(-1, 1) if self._noise else action

    def _next_move(self, now: Snapshot) -> Move:
        if self._plan:
            move, steps = self._plan[0], self._steps_on_move
            there = dist(now.hand[:3], move.pose[:3]) < move.slack
            if move.carrying and now.held is None:
                self._plan = []
            elif steps >= _PATIENCE or (there and steps >= move.steps):
                del self._plan[0]
                self._steps_on_move = 0
        if not self._plan:
            self._plan = SKILLS[now.skill](self._belief(now) if self._noise else now)
            self._steps_on_move = 0
        self._steps_on_move += 1
        return self._plan[0]

    def _belief(self, now: Snapshot) -> Snapshot:
        things, target = list(now.things), now.target
        if self._misreads:
            target = next(iter(now.rivals(target)), target)
        roles = (target, now.destination)
        for index, (dx, dy), scale in zip(roles, self._errors, _MISJUDGES[now.skill], strict=True):
            x, y, z, yaw = things[index].pose
            if index != now.held:
                pose = Pose(x + scale * dx, y + scale * dy, z, yaw)
                things[index] = things[index]._replace(pose=pose)
        return now._replace(things=tuple(things), target=target)
