"""A world action model's future against the recorded one, beside one in which nothing moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from robotrial.core.dataset import Episode
from robotrial.core.errors import InputError
from robotrial.core.offline import Imagined
from robotrial.core.pictures import resized
from robotrial.core.policy import Future, Observation
from robotrial.core.spacing import midpoints
from robotrial.offline.answers import Answers
from robotrial.offline.tally import Sheet, Sum
from robotrial.policies.imagining import Imaginer, call_seed
from robotrial.rollout.open_loop import usable_rows
from robotrial.stats.pictures import moving_region, psnr, ssim

_MOMENTS = 6
"""In each sampled episode."""
_MEASURES: dict[str, tuple[str, Literal["lower", "higher"]]] = {
    "video_mse": ("Video MSE", "lower"),
    "moving_video_mse": ("Moving-region video MSE", "lower"),
    "psnr": ("Video PSNR (dB)", "higher"),
    "ssim": ("Video SSIM", "higher"),
    "latent_mse": ("Latent MSE", "lower"),
    "state_mse": ("Future state MSE", "lower"),
}

_Score = tuple[str, int, float | None]
"""A measure, the place of its offset, and its value."""


class Futures:
    """Scores `predict` at a few moments of an episode."""

    def __init__(self, answers: Answers) -> None:
        self._answers, self._loop = answers, answers.loop
        self.offsets: tuple[int, ...] = ()

    def sums(self, episode: Episode) -> Iterator[Sum]:
        values: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for name, place, value in self._scores(episode):
            values[name] += [] if value is None else [(place, value)]
        for name, found in values.items():
            places, scores = np.reshape(found, (-1, 2)).T
            totals, counts = (
                np.bincount(places.astype(int), each, len(self.offsets)) for each in (scores, None)
            )
            yield Sum(name, totals.sum(), counts.sum())
            yield Sum(f"{name}/offset", totals, counts)

    def _scores(self, episode: Episode) -> Iterator[_Score]:
        loop, usable, seed = self._loop, usable_rows(episode), self._answers.seed_of(episode, 0)
        moments = midpoints(usable, _MOMENTS)
        rows = moments if loop.model.traits.stateless else usable[usable <= moments[-1]]
        for row, _ in loop.follow(episode, loop.observations(episode, rows), seed):
            if row not in moments:
                continue
            imaginer = Imaginer(loop.model.policy, loop.model.traits)
            [now] = loop.observations(episode, [row])
            future = imaginer.predict(now, call_seed(seed, row)).future
            assert future is not None
            if future.offsets != (self.offsets or future.offsets):
                raise InputError(f"Its offsets changed from {self.offsets} to {future.offsets}.")
            self.offsets = future.offsets
            if np.isin(later := row + np.array(future.offsets), usable).all():
                yield from _compare(imaginer, future, now, list(loop.observations(episode, later)))


def enter(sheet: Sheet, offsets: tuple[int, ...]) -> dict[str, Imagined]:
    found = {}
    for name, (label, better) in _MEASURES.items():
        bounds = (-1.0, 1.0) if name == "ssim" else (0.0, np.inf)
        if sheet.enter(name, label, better, bounds):
            ours, theirs = (
                tuple(None if np.isnan(each) else each for each in sheet.tally.values(key))
                for key in (f"{name}/offset", f"{name}/reference/offset")
            )
            found[name] = Imagined(label=label, offsets=offsets, predicted=ours, copied=theirs)
    judged = next((each for each in ("moving_video_mse", "latent_mse") if each in found), None)
    if judged and (figure := sheet.figures[judged]).value >= sheet.references[judged]:
        sheet.say(
            "future_no_better_than_copying",
            f"imagines no better than a copy of the last frame. {figure.label}: "
            f"{figure.value:.3g} against {sheet.references[judged]:.3g}.",
        )
    return found


def _compare(
    imaginer: Imaginer, future: Future, now: Observation, later: Sequence[Observation]
) -> Iterator[_Score]:
    if future.latent is not None and imaginer.can("encode"):
        real = imaginer.encode(now, later, future).latent
        frozen = imaginer.encode(now, [now] * len(later), future).latent
        yield from _squared("latent_mse", future.latent, frozen, real)
    shown = imaginer.visible(future, now)
    if shown.states is not None:
        states = [each.state for each in later]
        yield from _squared("state_mse", shown.states, [now.state] * len(later), states)
    for camera, imagined in shown.images.items():
        if camera not in now.images:
            raise InputError(f"It imagines the camera {camera!r}, which it does not ask to see.")
        shape = min(imagined[0].shape, now.images[camera].shape)
        present = resized(now.images[camera], shape)
        for place, (frame, then) in enumerate(zip(imagined, later, strict=True)):
            real = resized(then.images[camera], shape)
            moves = moving_region(present, real)
            for suffix, guess in (("", resized(frame, shape)), ("/reference", present)):
                errors = ((guess.astype(np.float64) - real) / 255) ** 2
                yield "video_mse" + suffix, place, errors.mean()
                yield (
                    "moving_video_mse" + suffix,
                    place,
                    errors[moves].mean() if moves.any() else None,
                )
                yield "psnr" + suffix, place, psnr(guess, real)
                yield "ssim" + suffix, place, ssim(guess, real)


def _squared(name: str, imagined: object, frozen: object, real: object) -> Iterator[_Score]:
    for suffix, guess in (("", imagined), ("/reference", frozen)):
        errors = (np.asarray(guess, dtype=np.float64) - np.asarray(real)) ** 2
        for place, each in enumerate(errors):
            yield name + suffix, place, each.mean()
