"""Which action of which chunk is executed, and when the policy is asked again."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from robotrial.core.spec import Array
from robotrial.rollout.session import Call

_RECENT_CALLS = 16


class Planned(NamedTuple):
    """An action in the policy's terms, and the newest call behind it."""

    action: Array
    call: Call


class _Chunk(NamedTuple):
    begin: int
    actions: Array
    call: Call


class ActionQueue:
    """Lays chunks along a timeline.

    When inference blocks, the timeline pauses while the robot waits, and a chunk starts from its
    first action. When it overlaps, the timeline runs on, and actions that came too late are lost.
    """

    def __init__(self, action_steps: int | None, ensemble: float | None, overlapped: bool) -> None:
        self._action_steps = action_steps
        self._ensemble = ensemble
        self._overlapped = overlapped
        self._chunks: list[_Chunk] = []
        self._now = 0
        self.steps_until_due = 0
        """Until the policy should be asked again."""

    def add(self, call: Call, waited: int) -> None:
        actions = call.actions()
        late = waited if self._overlapped else 0
        # Ask early enough that an equally slow answer arrives before this chunk runs out.
        period = min(self._action_steps or len(actions), len(actions) - late)
        self._lay(call, actions, late, period)

    def _lay(self, call: Call, actions: Array, late: int, period: int) -> None:
        self.steps_until_due = period - late
        if self._ensemble is None:
            self._chunks.clear()
        self._chunks.append(_Chunk(self._now - late, actions, call))

    def pop(self, waiting: bool) -> Planned | None:
        """The action for this step, or None to hold still."""
        if waiting and not self._overlapped:
            return None
        now = self._now
        self._now += 1
        self.steps_until_due -= 1
        self._chunks = [chunk for chunk in self._chunks if now - chunk.begin < len(chunk.actions)]
        if not self._chunks:
            return None
        actions = [chunk.actions[now - chunk.begin] for chunk in self._chunks]
        if self._ensemble is None:
            return Planned(actions[0], self._chunks[0].call)
        # As in ACT: the oldest prediction weighs most.
        weights = np.exp(-self._ensemble * np.arange(len(actions)))
        return Planned(weights @ np.array(actions) / weights.sum(), self._chunks[-1].call)


class HardwareQueue(ActionQueue):
    """Overlaps inference with motion, and pauses the timeline whenever the robot has to hold.

    A robot that stood still is where the next chunk expects it, so it never jumps into the middle
    of one. Chunks too short to cover a call are played whole, with a hold after each.
    """

    def __init__(self, action_steps: int | None, ensemble: float | None) -> None:
        super().__init__(action_steps, ensemble, overlapped=True)
        self._held = 0
        self._waits: deque[int] = deque(maxlen=_RECENT_CALLS)

    @property
    def dry(self) -> bool:
        """Whether there is no action for this step."""
        return all(self._now - chunk.begin >= len(chunk.actions) for chunk in self._chunks)

    def add(self, call: Call, waited: int) -> None:
        actions = call.actions()
        self._waits.append(waited)
        spare = len(actions) - max(self._waits) - 1  # the buffer goes by the slowest recent call
        period = min(self._action_steps or len(actions), spare if spare > 0 else len(actions))
        self._lay(call, actions, waited - self._held, period)
        self._held = 0

    def pop(self, waiting: bool) -> Planned | None:
        if self.dry:
            self._held += waiting
            return None
        return super().pop(waiting)
