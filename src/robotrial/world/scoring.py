"""One imagined moment against the real one, and against a copy of an earlier real one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robotrial.core.pictures import resized
from robotrial.core.policy import Future, Observation
from robotrial.core.spec import Array, Image
from robotrial.stats.pictures import moving_region, psnr, ssim
from robotrial.world.finder import Finder, Masks
from robotrial.world.objects import StateThings, in_pictures
from robotrial.world.tally import Sample


class Glimpse(NamedTuple):
    """One moment of a future."""

    images: Mapping[str, Image]
    state: Array | None
    latent: Array | None

    @classmethod
    def of(cls, future: Future, offset: int) -> Glimpse:
        at = future.offsets.index(offset)
        state, latent = (None if a is None else a[at] for a in (future.states, future.latent))
        return cls({camera: frames[at] for camera, frames in future.images.items()}, state, latent)


def rms(difference: Array) -> float:
    return float(np.sqrt(np.mean(np.square(difference))))


def latent_sample(imagined: Glimpse, real: Glimpse, still: Glimpse) -> Iterator[Sample]:
    """`real` and `still` come from `encode`: of what happened, and of nothing happening."""
    if imagined.latent is not None and real.latent is not None and still.latent is not None:
        truth = real.latent.astype(np.float64)
        yield Sample("latent_error", rms(imagined.latent - truth), rms(still.latent - truth))


@dataclass
class Scorer:
    """Pictures are compared at the imagined size, and objects are found at the camera's."""

    things: StateThings
    finder: Finder | None
    camera: str | None
    """In which objects are looked for."""

    def __post_init__(self) -> None:
        self._found: dict[int, Masks] = {}

    def next_trial(self) -> None:
        self._found.clear()

    def found_in(self, real: Observation) -> Masks:
        assert self.finder is not None
        assert self.camera is not None
        if real.step not in self._found:
            self._found[real.step] = self.finder(real.images[self.camera])
        return self._found[real.step]

    def compare(
        self, now: Observation, real: Observation, imagined: Glimpse, *, with_ssim: bool = True
    ) -> Iterator[Sample]:
        for camera, frame in imagined.images.items():
            yield from _pictures(now.images[camera], real.images[camera], frame, with_ssim)
        if self.finder and self.camera is not None and self.camera in imagined.images:
            frame = resized(imagined.images[self.camera], real.images[self.camera].shape)
            yield from in_pictures(self.found_in(now), self.found_in(real), self.finder(frame))
        if imagined.state is not None:
            yield Sample(
                "state_error", rms(imagined.state - real.state), rms(now.state - real.state)
            )
            yield from self.things.compare(now.state, real.state, imagined.state)


def _pictures(now: Image, real: Image, imagined: Image, with_ssim: bool) -> Iterator[Sample]:
    shape = min(imagined.shape, real.shape)
    now, real, imagined = (resized(each, shape) for each in (now, real, imagined))
    moving = moving_region(now, real)
    for name, measure in (("psnr", psnr), ("ssim", ssim))[: 1 + with_ssim]:
        yield Sample(name, measure(imagined, real), measure(now, real))
        if moving.any():
            yield Sample(
                f"moving_{name}", measure(imagined, real, moving), measure(now, real, moving)
            )
