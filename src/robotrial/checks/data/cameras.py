"""Questions about the frames: can they be decoded, do they show anything, and when?"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from robotrial.checks.data.answers import Answer
from robotrial.checks.data.rows import speed
from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Image
from robotrial.core.words import counted
from robotrial.datasets.faults import Fault, Faults

_PIXELS, _FRAMES = 1_000_000_000, 6000
"""Episodes are decoded whole until either is spent. Of the others, three frames are."""
_QUICK_EPISODES = 2
_SIDE = 96
_FLAT = 3
"""Of 255: a codec's noise on a picture that shows nothing, or nothing new."""
_REACH = 10
_RELATED, _CLEARLY = 0.2, 0.05
"""The least correlation that counts, and the least by which a lag must beat none."""
_LATENCY_S = 0.095
"""A real camera may be this far behind the joints."""

_WRONG_SIZE = Fault(
    "wrong_picture_size",
    "error",
    "The frames are not of the declared size for {}",
    "camera",
    "A policy that is built from the metadata will not fit them. Correct it.",
)
_BLANK = Fault(
    "blank_camera",
    "warning",
    "The picture is blank for {}",
    "camera",
    "Leave the camera out, or mask it, in those episodes.",
)
_FROZEN = Fault(
    "frozen_camera",
    "warning",
    "The picture stands still while the robot moves for {}",
    "camera",
    "Unless the robot is out of view, the camera hung. Remove those episodes.",
)
_OUT_OF_STEP = Fault(
    "frames_out_of_step",
    "warning",
    "The pictures are out of step with the state for {}",
    "camera",
    "A policy learns from a view that it will not get when it runs. Shift the frames.",
)


class Cameras:
    def __init__(self, dataset: Dataset, sample: list[Episode], quick: bool) -> None:
        self._spec = dataset.spec
        filmed = [episode for episode in sample if episode.cameras]
        self._only = (
            {e.id for e in [*filmed[: _QUICK_EPISODES - 1], *filmed[-1:]]} if quick else None
        )
        self._pixels, self._frames = (0, 0) if quick else (_PIXELS, _FRAMES)
        self._faults = Faults()
        self._decoded = self._total = 0
        self._episodes: Counter[str] = Counter()
        self._dull: defaultdict[tuple[Fault, str], list[str]] = defaultdict(list)
        self._agreement: dict[str, Array] = {}
        self._compared: Counter[str] = Counter()

    def add(self, episode: Episode) -> None:
        sizes = [self._spec.cameras[camera] for camera in episode.cameras]
        self._total += episode.length * len(sizes)
        if self._only is not None and episode.id not in self._only:
            return
        rows = episode.unpadded(np.arange(episode.length))
        if whole := self._pixels > 0 and self._frames > 0:
            self._pixels -= len(rows) * sum(height * width for height, width in sizes)
            self._frames -= len(rows) * len(sizes)
        elif len(rows):
            rows = np.unique(rows[[0, len(rows) // 2, -1]])
        for camera in episode.cameras if len(rows) else ():
            with suppress(InputError):  # the dataset keeps the finding
                self._watch(episode, camera, rows, whole)

    def answers(self) -> list[Answer]:
        names = "Video against table", "Frames against state"
        if not self._decoded:
            return [Answer.skipped(name, "a camera that can be read") for name in names]
        for (fault, camera), ids in self._dull.items():
            among = f"{len(ids):,} of {counted(self._episodes[camera], 'episode')}"
            self._faults.add(fault, camera, f"in {among}, first {ids[0]}")
        decoded = f"Decoded {self._decoded:,} of {counted(self._total, 'frame')}."
        return [Answer(names[0], decoded, self._faults.findings), self._timing(names[1])]

    def _watch(self, episode: Episode, camera: str, rows: Array, whole: bool) -> None:
        frames = episode.frames(camera, rows.tolist())
        changes, contrast, drift = self._measure(camera, frames)
        self._episodes[camera] += 1
        state = None if episode.state is None else episode.state[rows]
        if contrast <= _FLAT:
            self._dull[_BLANK, camera].append(episode.id)
        elif state is not None and np.isfinite(state).all() and np.ptp(state, axis=0).any():
            if drift <= _FLAT:
                self._dull[_FROZEN, camera].append(episode.id)
            elif whole and len(rows) > 4 * _REACH:
                curve, count = _agreement(changes, speed(state))
                self._agreement[camera] = self._agreement.get(camera, 0) + count * curve
                self._compared[camera] += count

    def _measure(self, camera: str, frames: Iterable[Image]) -> tuple[Array, int, int]:
        """The change from each frame to the next, the best contrast, and the furthest drift."""
        changes, contrast, drift = [], 0, 0
        first = last = None
        for frame in frames:
            self._decoded += 1
            if frame.shape[:2] != (declared := self._spec.cameras[camera]):
                sizes = "{} × {}, not {} × {}".format(*frame.shape[:2], *declared)
                self._faults.add(_WRONG_SIZE, camera, sizes)
            stride = max(1, min(frame.shape[:2]) // _SIDE)
            small = frame[::stride, ::stride].astype(np.int16)
            if first is None or last is None or last.shape != small.shape:
                first = last = small
            changes.append(np.maximum(np.abs(small - last) - 4 * _FLAT, 0).mean())
            if contrast <= _FLAT:
                contrast = int(np.ptp(frame, axis=(0, 1)).max())
            if drift <= _FLAT:
                drift = int(np.abs(small - first).max())
            last = small
        return np.array(changes[1:]), contrast, drift

    def _timing(self, name: str) -> Answer:
        faults, measured, hz = Faults(), [], self._spec.control_hz
        for camera, count in self._compared.items():
            curve, error = self._agreement[camera] / count, count**-0.5
            if curve.max() < max(_RELATED, 6 * error):
                continue
            clear = curve.max() - curve[_REACH] > max(_CLEARLY, 4 * error)
            lag = int(curve.argmax()) - _REACH if clear else 0
            told = f"{counted(abs(lag), 'row')} {'behind' if lag > 0 else 'ahead'}"
            measured.append(f"{camera} is {told if lag else 'in step'} (r = {curve.max():.2f})")
            if lag < 0 or lag > (_LATENCY_S * hz if hz else 0):
                faults.add(_OUT_OF_STEP, camera, told)
        if not measured:
            return Answer.skipped(name, "whole episodes whose pictures move with the state")
        return Answer(name, f"By their motion, {', '.join(measured)}.", faults.findings)


def _agreement(changes: Array, speeds: Array) -> tuple[Array, int]:
    """How alike the two speed up and slow down at each lag, and over how many rows.

    Ranks keep an angle's wrap-around from counting, and a span of two rows cancels the flicker of
    a keyframe every other frame.
    """
    spans = (each[2:] - each[:-2] for each in (changes, speeds))
    pictures, states = (np.sort(each).searchsorted(each) for each in spans)
    rows = len(states) - 2 * _REACH
    shifted = np.lib.stride_tricks.sliding_window_view(pictures, rows)
    return np.nan_to_num(np.corrcoef(states[_REACH:-_REACH], shifted)[0, 1:]), rows
