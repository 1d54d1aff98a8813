"""Which episodes are scored, and which stand for the training set."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from robotrial.core.dataset import Dataset, DatasetEntry, Episode
from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.core.words import counted
from robotrial.datasets import open_dataset
from robotrial.rollout.open_loop import require_cameras, usable_rows

MOST_FRAMES = 100_000

_HELD_OUT = ("test", "validation", "valid", "val", "eval")
_EPISODES_KEPT_OPEN = 6


@dataclass(frozen=True)
class Material:
    """The episodes to score. Frames are decoded later, and tables are held."""

    episodes: tuple[Episode, ...]
    frames: int
    findings: tuple[Finding, ...]


class Sides(NamedTuple):
    scored: Dataset
    training: Dataset | None
    """None where nothing was held out."""
    source: Dataset
    """All that `scored` is a split of. Its splits share their terms, so it decides the reading."""


def open_sides(dataset: DatasetEntry, test: DatasetEntry | None) -> Sides:
    whole = open_dataset(dataset)
    held_out = next((name for name in _HELD_OUT if name in whole.splits), None)
    divided = held_out is not None and "train" in whole.splits
    training = open_dataset(dataset, split="train") if divided else whole
    if test is not None:
        scored = open_dataset(test)
        _check_alike(scored, training)
        return Sides(scored, training, scored)
    if divided:
        return Sides(open_dataset(dataset, split=held_out), training, whole)
    return Sides(whole, None, whole)


def gather(dataset: Dataset, most_frames: int, cameras: Sequence[str] = ()) -> Material:
    """Every episode, or a random sample of about `most_frames`.

    Episodes stay whole, since a policy with memory and a gripper's timing need every frame.
    """
    waiting = iter(np.random.default_rng(0).permutation(len(dataset)).tolist())
    read = lru_cache(_EPISODES_KEPT_OPEN)(dataset.__getitem__)
    taken: dict[int, Episode] = {}
    problems: list[str] = []
    frames = 0
    while batch := sorted(islice(waiting, _wanted(len(taken), frames, most_frames))):
        for index in batch:
            try:
                taken[index] = _scorable(partial(read, index), cameras)
                frames += len(usable_rows(taken[index]))
            except InputError as error:
                problems.append(str(error))
    if not taken:
        raise InputError(
            f"No episode of {dataset.record.name} can be used. {''.join(problems[:1])}"
        )
    episodes = tuple(taken[index] for index in sorted(taken))
    return Material(episodes, frames, tuple(_findings(dataset, episodes, frames, problems)))


def left_out(name: str, problems: Sequence[str]) -> Finding:
    count = counted(len(problems), "episode")
    message = f"No policy was scored on {count} of {name}. The first: {problems[0]}"
    return Finding(code="episodes_not_scored", severity="warning", message=message)


def _wanted(episodes: int, frames: int, most_frames: int) -> int:
    """How many to draw next. They are read in the files' order, which is much the fastest."""
    if not episodes:
        return 1
    return int(np.clip(np.ceil((most_frames - frames) * episodes / frames), 0, 8 * episodes))


def _scorable(read: Callable[[], Episode], cameras: Sequence[str]) -> Episode:
    """It holds only its state and action: a reader may keep encoded frames with its episode."""
    episode = read()
    if episode.action is None or not len(usable_rows(episode)):
        raise InputError(f"Episode {episode.id} has no frame with a finite state and action.")
    require_cameras(episode, cameras)
    return replace(episode, columns={}, frames=lambda camera, rows: read().frames(camera, rows))


def _findings(
    dataset: Dataset, episodes: Sequence[Episode], frames: int, problems: Sequence[str]
) -> Iterator[Finding]:
    name = dataset.record.name
    padded = sum(np.count_nonzero(each.padding) for each in episodes if each.padding is not None)
    broken = sum(each.length for each in episodes) - int(padded) - frames
    if problems:
        yield left_out(name, problems)
    if flaws := dataset.findings:
        message = (
            f"Reading {name} turned up {counted(len(flaws), 'problem')}, which `robotrial check` "
            f"lists. The first: {flaws[0].message}"
        )
        yield Finding(code="dataset_has_findings", severity="note", message=message)
    if broken:
        message = f"Left out, for NaN or infinite values: {counted(broken, 'frame')} of {name}."
        yield Finding(code="frames_not_scored", severity="warning", message=message)
    if len(episodes) + len(problems) < len(dataset):
        message = (
            f"{len(episodes):,} of the {len(dataset):,} episodes of {name} were drawn at random "
            f"and scored: {frames:,} frames. Raise --frames for more."
        )
        yield Finding(code="dataset_sampled", severity="note", message=message)


def _check_alike(scored: Dataset, training: Dataset) -> None:
    for side in ("action", "state"):
        layouts = (getattr(each.spec, side) for each in (scored, training))
        ours, theirs = (layout.size if layout else 0 for layout in layouts)
        if ours != theirs:
            raise InputError(
                f"The {side} has {counted(ours, 'dimension')} in {scored.record.name}, and "
                f"{theirs} in {training.record.name}. Give a test dataset from the same robot."
            )
