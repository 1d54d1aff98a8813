"""Turns an episode's snapshots into success, progress and the onsets of incidents."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial.core.environment import Incident, Step
from robotrial.core.spec import Array
from robotrial.envs.tabletop.goals import LIFTED, Goal
from robotrial.envs.tabletop.snapshot import HAND, Snapshot

_SUCCESS_SECONDS = 0.15  # a block at the top of a bounce is still for an instant
_FLICKER_SECONDS = 0.1  # a grip that is lost for less was not lost
_ONE_COLLISION_SECONDS = 0.5  # a scrape makes and breaks contact many times
_SHUT = 0.008
_BESIDE = 0.10


class Referee:
    """Judges one episode."""

    def __init__(self, goal: Goal, hz: float) -> None:
        self._goal = goal
        self._hz = hz
        self._step = 0
        self._steps_done = 0
        self._reached = False
        self._last_held: int | None = None
        self._carried = False
        self._shut_is_explained = False
        self._wrong: set[str] = set()
        self._last_contact: dict[tuple[str, str], int] = {}

    def judge(self, now: Snapshot, executed: Array) -> Step:
        """Call once after every step."""
        self._step += 1
        *milestones, done = self._goal.milestones(now)
        wrong = self._goal.wrong_objects(now)
        self._steps_done = self._steps_done + 1 if done and not wrong else 0
        success = self._steps_done / self._hz >= _SUCCESS_SECONDS
        held = [*milestones, success]
        stage = len(held) - held[::-1].index(True) if True in held else 0

        incidents: list[Incident] = []
        if milestones[0] and not self._reached:
            self._reached = True
            incidents.append(Incident("reached", now.things[now.target].name))
        if "grasped" in self._goal.incidents:
            incidents += self._grip(now)
            incidents += self._missed_grasp(now)
        incidents += [Incident("wrong_object", name) for name in wrong if name not in self._wrong]
        self._wrong.update(wrong)
        incidents += self._collisions(now)
        return Step(executed, success, stage / len(held), tuple(incidents))

    def _grip(self, now: Snapshot) -> Iterator[Incident]:
        target = now.things[now.target]
        if now.held == now.target:
            if self._last_held is None:
                yield Incident("grasped", target.name)
            self._last_held = self._step
            self._carried |= target.travel > LIFTED
        elif self._last_held is not None and self._since(self._last_held) > _FLICKER_SECONDS:
            if not self._goal.arrived(target, now):
                yield Incident("dropped" if self._carried else "missed_grasp", target.name)
            self._last_held, self._carried = None, False

    def _missed_grasp(self, now: Snapshot) -> Iterator[Incident]:
        if now.held is not None:
            self._shut_is_explained = True
        elif now.opening < _SHUT and not self._shut_is_explained:
            self._shut_is_explained = True
            target = now.things[now.target]
            beside = now.hand.across(target.pose) < _BESIDE and now.hand.z < target.pose.z + _BESIDE
            if beside and not self._goal.arrived(target, now):
                yield Incident("missed_grasp", target.name)
        elif now.opening > 4 * _SHUT and self._last_held is None:
            self._shut_is_explained = False

    def _collisions(self, now: Snapshot) -> list[Incident]:
        """The hand may touch the target, and the target the table and its destination."""
        target, destination = now.things[now.target].name, now.things[now.destination].name
        onsets = []
        for pair in now.touched:
            for mover, other in (pair, pair[::-1]):
                if mover in HAND and other != target:
                    mover = "hand"
                elif mover != target or other in (*HAND, "table", destination):
                    continue
                last = self._last_contact.get((mover, other))
                if last is None or self._since(last) > _ONE_COLLISION_SECONDS:
                    onsets.append(f"{mover} with {other}")
                self._last_contact[mover, other] = self._step
        # Sorted, since a set of strings has another order in every process.
        return [Incident("collision", detail) for detail in sorted(onsets)]

    def _since(self, step: int) -> float:
        return (self._step - step) / self._hz
