"""Test episodes, or their scenes, that are also in the training set."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from robotrial.core.dataset import Episode
from robotrial.core.records import Finding
from robotrial.datasets.faults import Fault
from robotrial.datasets.leakage.motions import Motions
from robotrial.datasets.leakage.scenes import Scenes


@dataclass(frozen=True)
class Leaks:
    """Each map takes a test episode's id to a training episode's. None is in both maps."""

    duplicates: Mapping[str, str]
    same_scene: Mapping[str, str]
    tested: int
    """How many test episodes there were."""

    def findings(self) -> list[Finding]:
        among = f"(out of {self.tested:,})"
        copied = Fault(
            "leaked_episode",
            "error",
            f"The training set holds a copy of {{}} {among}",
            "test episode",
            "Offline error on them measures memory, not skill. Take them out of one set.",
        )
        same_scene = Fault(
            "leaked_scene",
            "warning",
            f"The training set holds the starting scene of {{}} {among}",
            "test episode",
            "Error on them says nothing about new scenes. Split by scene, not by episode.",
        )
        return [
            fault.finding(f"{test} (as {train})" for test, train in pairs.items())
            for fault, pairs in ((copied, self.duplicates), (same_scene, self.same_scene))
            if pairs
        ]


def find_leaks(train: Iterable[Episode], test: Iterable[Episode]) -> Leaks:
    """Reads each set once, `test` first. Memory grows only with a sketch of each test episode."""
    motions, scenes, ids = Motions(), Scenes(), []
    for episode in test:
        motions.add(episode)
        scenes.add(episode)
        ids.append(episode.id)
    copies: dict[int, str] = {}
    for episode in train:
        for number in motions.copies_of(episode):
            copies.setdefault(number, episode.id)
        scenes.compare(episode)
    shared = {number: id for number, id in scenes.shared().items() if number not in copies}
    duplicates, same_scene = (
        {ids[number]: found[number] for number in sorted(found)} for found in (copies, shared)
    )
    return Leaks(duplicates, same_scene, len(ids))
