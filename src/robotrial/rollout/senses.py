"""Looking at an environment. A frame is rendered once, and only if someone will see it."""

from __future__ import annotations

import copy
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.core.environment import Environment
from robotrial.core.errors import InputError, RigFault
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Image
from robotrial.transforms import Mapping
from robotrial.video import Video


def checked_frame(frame: Any, what: str) -> Image:
    """A copy, since an environment may draw the next frame into the same buffer."""
    image = np.array(frame)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(
            f"{what} gave a {image.dtype} array of shape {image.shape}. "
            "A frame must be height × width × 3, uint8."
        )
    return image


def video_frame(env: Environment, drawn: dict[str, Image] | None = None) -> Image:
    """What a video shows of this moment. If that is a camera's frame, it is added to `drawn`."""
    if hasattr(env, "film"):
        return checked_frame(env.film(), "film()")
    if not env.spec.cameras:
        raise InputError("This environment has no camera to film with.")
    camera = next(iter(env.spec.cameras))
    frame = checked_frame(env.render(camera), "render()")
    if drawn is not None:
        drawn[camera] = frame
    return frame[::-1, ::-1].copy() if camera in getattr(env, "upside_down", ()) else frame


class WithViews:
    """Films an environment's cameras beside its own shot, which hides what is done to them."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def film(self) -> Image:
        import PIL.Image

        shot, cameras = video_frame(self._env), self._env.spec.cameras
        height = len(shot) // len(cameras)
        widths = [max(round(height * wide / tall), 1) for tall, wide in cameras.values()]
        column = np.zeros((len(shot), max(widths), 3), dtype=np.uint8)
        for row, (camera, width) in enumerate(zip(cameras, widths, strict=True)):
            view = PIL.Image.fromarray(checked_frame(self._env.render(camera), "render()"))
            column[row * height : (row + 1) * height, :width] = view.resize((width, height))
        return np.hstack([shot, column])


class Senses:
    """One trial's observations, history and video."""

    def __init__(
        self,
        env: Environment,
        traits: Traits,
        mapping: Mapping,
        task: str,
        instruction: str,
        video: Video | None = None,
    ) -> None:
        self.history = traits.history
        self.first_images: dict[str, Image] = {}
        """The first step's, exactly as the policy saw them."""
        self._env: Any = env
        self._traits = traits
        self._mapping = mapping
        self._task = task
        self._instruction = instruction
        self._video = video
        wanted = tuple(mapping.spec.cameras) if traits.cameras is None else traits.cameras
        self._wanted = wanted
        self._cameras = mapping.source_cameras(wanted)
        self._depth_cameras = mapping.source_cameras(traits.depth)
        self._past: deque[Observation] = deque(maxlen=traits.history)
        self._seen: list[tuple[Observation, Array | None]] = []
        self._frames: dict[str, Image] = {}
        self._step = 0
        self._state: Array = np.empty(0)

    def look(self, step: int, executed: Array | None) -> Array:
        """Begin a step, and return the environment's state."""
        self._step = step
        self._state = np.array(self._env.state(), dtype=np.float64)
        self._frames = {}
        if self._video is not None and step % self._video.stride == 0:
            self._video.add(video_frame(self._env, self._frames))
        if self._traits.observes:
            last = None if executed is None else executed.copy()
            self._seen.append((copy.deepcopy(self._current()), last))
        return self._state

    def remember(self) -> None:
        """Keep this step, which may be part of the next call's history."""
        if self.history > 1:
            self._current()

    def observe(self) -> tuple[Observation, tuple[tuple[Observation, Array | None], ...]]:
        """What to show the policy now, and the steps that it has not been shown yet."""
        observation = self._current()
        if self.history > 1:
            padding = [self._past[0]] * (self.history - len(self._past))
            # Copies, or a policy that edits an image in place would alter its later history.
            past = tuple(copy.deepcopy(each) for each in (*padding, *self._past))
            observation = replace(past[-1], history=past)
        seen, self._seen = tuple(self._seen), []
        return observation, seen

    def _current(self) -> Observation:
        if not self._past or self._past[-1].step != self._step:
            self._past.append(self._capture())
        return self._past[-1]

    def _capture(self) -> Observation:
        env = self._env
        if not np.isfinite(self._state).all():
            raise RigFault(f"The environment's state is not finite at step {self._step}.")
        images = {name: self._frame(name) for name in self._cameras}
        observation = Observation(
            self._state.copy(), images, self._instruction, self._step, self._task
        )
        if self._traits.privileged:
            observation.raw = env.raw()
        if self._depth_cameras:
            observation.depth = {name: env.depth(name) for name in self._depth_cameras}
            observation.calibration = {name: env.calibration(name) for name in self._depth_cameras}
        observation = self._mapping.observation(observation)
        if images:
            observation.images = {name: observation.images[name] for name in self._wanted}
            if self._step == 0:
                self.first_images = {name: each.copy() for name, each in observation.images.items()}
        return observation

    def _frame(self, camera: str) -> Image:
        if camera in self._frames:
            return self._frames[camera]
        return checked_frame(self._env.render(camera), f"render({camera!r})")
