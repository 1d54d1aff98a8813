"""Episodes that occur twice: within a split, or on both sides of one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from robotrial.checks.data.answers import Answer
from robotrial.core.dataset import Episode
from robotrial.core.words import counted
from robotrial.datasets.faults import Fault
from robotrial.datasets.leakage import find_leaks
from robotrial.datasets.leakage.motions import Motions

_DUPLICATE = Fault(
    "duplicate_episode",
    "warning",
    "An earlier episode of the same split is repeated by {}",
    "episode",
    "Copies count twice in training and make intervals too narrow. Remove them.",
)


class Duplicates:
    def __init__(self) -> None:
        self._motions = Motions()
        self._episodes: list[tuple[str, str | None]] = []

    def add(self, episode: Episode) -> None:
        self._motions.add(episode)
        self._episodes.append((episode.id, episode.split))

    def answer(self, again: Iterable[Episode]) -> Answer:
        """`again` gives the episodes once more, in the same order."""
        name = "Duplicate episodes"
        if len(self._episodes) < 2:
            return Answer.skipped(name, "two episodes")
        numbers = {each: number for number, (each, _) in enumerate(self._episodes)}
        copies = []
        for episode in again:
            earlier = [
                number
                for number in self._motions.copies_of(episode)
                if number < numbers[episode.id] and self._episodes[number][1] == episode.split
            ]
            copies += [f"{episode.id} (as {self._episodes[min(earlier)][0]})"] if earlier else []
        evidence = f"Compared {counted(len(self._episodes), 'episode')} within their splits."
        return Answer(name, evidence, [_DUPLICATE.finding(copies)] if copies else ())


def check_leakage(
    splits: Mapping[str | None, list[int]],
    read: Callable[[Iterable[int]], Iterable[Episode]],
    quick: bool,
    test: Iterable[Episode] | None = None,
) -> Answer:
    """Against `test`, or else every other split against the training split."""
    named = [name for name in splits if name is not None]
    if not named or (test is None and len(named) < 2):
        return Answer.skipped("Leakage", "a test set, or a dataset with two splits")
    training = next((name for name in named if name.startswith("train")), named[0])
    if test is None:
        test = read(index for name in named if name != training for index in splits[name])
    train = read(splits[training])
    if quick:
        train, test = ((replace(each, cameras=()) for each in side) for side in (train, test))
    leaks = find_leaks(train, test)
    if not leaks.tested or not splits[training]:
        return Answer.skipped("Leakage", "a readable episode on each side")
    evidence = (
        f"Compared {counted(leaks.tested, 'test episode')} with "
        f"{counted(len(splits[training]), 'training episode')}{', without pictures' * quick}."
    )
    return Answer("Leakage", evidence, leaks.findings())
