"""A goal other than the task's own, for one thing or for several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from robotrial.core.environment import Step
from robotrial.core.spec import Array
from robotrial.envs.tabletop.goals import Goal
from robotrial.envs.tabletop.referee import Referee
from robotrial.envs.tabletop.snapshot import Snapshot

_Roles = tuple[int, int]


class Errands:
    """Judges one at a time, in any order that the robot takes them. All must hold at the end."""

    def __init__(
        self, goal: type[Goal], roles: Sequence[_Roles], start: Snapshot, hz: float
    ) -> None:
        self._skill = goal.skill
        self._pending = list(roles)
        self._done: list[_Roles] = []
        targets = [target for target, _ in roles]
        self._goals = {each: goal(self._seen_as(start, each), targets) for each in roles}
        self._referees = {each: Referee(self._goals[each], hz) for each in roles}

    def view(self, now: Snapshot) -> Snapshot:
        """With the errand in hand as its target and destination."""
        return self._seen_as(now, self._pending[0])

    def judge(self, now: Snapshot, executed: Array) -> tuple[Snapshot, Step]:
        self._pending.sort(key=lambda roles: roles[0] != now.held)
        step = self._referees[self._pending[0]].judge(self.view(now), executed)
        progress = (len(self._done) + (step.progress or 0)) / len(self._goals)
        success = step.success and len(self._pending) == 1 and self._still_done(now)
        if step.success and len(self._pending) > 1:
            self._done.append(self._pending.pop(0))
        elif step.success and not success:
            progress -= 1 / len(self._goals)
        return self.view(now), replace(step, success=success, progress=progress)

    def _still_done(self, now: Snapshot) -> bool:
        return all(
            now.held != roles[0]
            and self._goals[roles].arrived(now.things[roles[0]], self._seen_as(now, roles))
            for roles in self._done
        )

    def _seen_as(self, now: Snapshot, roles: _Roles) -> Snapshot:
        settled = tuple(target for target, _ in self._done)
        return now._replace(
            target=roles[0], destination=roles[1], skill=self._skill, settled=settled
        )
