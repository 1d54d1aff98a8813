"""What LeRobot's world action models share: frames by camera, and a look into their samplers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from robotrial.core.policy import Future, Observation
from robotrial.core.spec import Array
from robotrial.policies.lerobot.adapters import Checkpoint

FRAMES_PER_LATENT = 4
"""The Wan VAE gives the first frame of a clip a latent of its own, and then one to every four."""


class VideoCheckpoint(Checkpoint):
    """A checkpoint built on the Wan video model."""

    def _batch(self, observation: Observation) -> dict[str, Any]:
        batch: dict[str, Any] = self._network.before(self._inputs.batch([observation]))
        return batch

    def _future(self, offsets: tuple[int, ...], latents: Any, frames: Any = None) -> Future:
        """`latents` is (1, channels, time, h, w) and `frames` (time, H, W, 3), less the present.

        A latent is repeated for each of its frames, so that both have one entry for each offset.
        """
        by_frame = latents[0].transpose(0, 1).repeat_interleave(FRAMES_PER_LATENT, dim=0)
        images = {} if frames is None else self._by_camera(frames)
        return Future(offsets, by_frame.float().cpu().numpy(), images)

    def _by_camera(self, frames: Any) -> dict[str, Array]:
        views = self._network.model._split_cameras(frames.permute(0, 3, 1, 2))
        return {
            picture.camera: views[picture.model_key].permute(0, 2, 3, 1).contiguous().numpy()
            for picture in self._inputs.pictures
            if picture.model_key in views
        }


@contextmanager
def watching(owner: Any, name: str, see: Callable[..., object]) -> Iterator[None]:
    """While it lasts, `see` gets the result and the arguments of each call of a method."""
    method = getattr(owner, name)

    def watched(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        see(result, *args, **kwargs)
        return result

    setattr(owner, name, watched)
    try:
        yield
    finally:
        delattr(owner, name)
