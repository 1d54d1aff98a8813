"""What a process is doing, in shared memory, so that a hang or a crash is blamed correctly."""

from __future__ import annotations

import mmap
from enum import IntEnum

SIZE = 24
_BEATS, _PHASE, _FINGERPRINT = range(3)


class Phase(IntEnum):
    WAITING = 0
    LOADING = 1
    SETTING_UP = 2
    SIMULATING = 3
    WARMING_UP = 4
    ACTING = 5

    @property
    def in_policy(self) -> bool:
        return self in (Phase.WARMING_UP, Phase.ACTING)

    def patience(self, timeout: float) -> float:
        """Seconds without a beat that make a hang, given the study's limit for one policy call."""
        return {
            Phase.WAITING: float("inf"),
            Phase.LOADING: max(timeout, 3600),  # may include a download
            Phase.SETTING_UP: max(10 * timeout, 30),
            Phase.SIMULATING: max(timeout, 5),
            Phase.WARMING_UP: 10 * timeout,
            Phase.ACTING: timeout,
        }[self]


class Pulse:
    """Written by the process, read by its supervisor. A beat costs no system call."""

    def __init__(self, descriptor: int = -1) -> None:
        """Without a descriptor, nobody is watching."""
        self._cells = memoryview(mmap.mmap(descriptor, SIZE)).cast("Q")

    def beat(self, phase: Phase) -> None:
        self._cells[_BEATS] += 1
        self._cells[_PHASE] = phase

    @property
    def beats(self) -> int:
        return self._cells[_BEATS]

    @property
    def phase(self) -> Phase:
        return Phase(self._cells[_PHASE])

    @property
    def fingerprint(self) -> str:
        """Of the running trial's start, so that a trial whose process dies can still be paired."""
        return f"{self._cells[_FINGERPRINT]:016x}"

    @fingerprint.setter
    def fingerprint(self, value: str) -> None:
        self._cells[_FINGERPRINT] = int(value, 16)
