"""Whether the things in an imagined moment are where the real ones went."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from scipy import ndimage

from robotrial.core.spec import Array, Layout
from robotrial.world.finder import Masks, centre
from robotrial.world.tally import Sample

_LEAST_MOVE_OF_WIDTH, _LEAST_NEW_AREA = 0.015, 0.25
_LEAST_MOVE_M, _LOST_M, _CONTACT_M = 0.005, 0.10, 0.04
_ROBOT = {"agent", "ee", "eef", "effector", "gripper", "hand", "robot", "tcp"}


def in_pictures(now: Masks, real: Masks, imagined: Masks) -> Iterator[Sample]:
    """Objects that the finder sees in both real frames. A hidden one is nobody's error."""
    names = [name for name in now if name in real]
    for name in names:
        before, after, mask = now[name], real[name], imagined.get(name)
        was, went = centre(before), centre(after)
        put = None if mask is None else centre(mask)
        moved = _moved(before, after, _distance(was, went))
        yield from _placement("", was, went, put, lost=put is None, moved=moved)
        overlaps = 0.0 if mask is None else _overlap(mask, after), _overlap(before, after)
        yield Sample("object_overlap", *overlaps)
        if moved:
            yield Sample("moved_overlap", *overlaps)
    first, second, third = (_touching(masks, names) for masks in (now, real, imagined))
    yield from _contacts("contacts", first, second, third)


def _moved(before: Array, after: Array, distance: float) -> bool:
    """An arm that passes in front shifts the centre too, but only takes pixels, or gives them."""
    exchanged = min((before & ~after).sum(), (after & ~before).sum())
    far = distance >= _LEAST_MOVE_OF_WIDTH * before.shape[1]
    return far and bool(exchanged >= _LEAST_NEW_AREA * min(before.sum(), after.sum()))


def _overlap(one: Array, other: Array) -> float:
    return float((one & other).sum() / (one | other).sum())


def _touching(masks: Masks, names: list[str]) -> dict[tuple[str, str], bool]:
    """Outlines within two pixels, since the pixel between two colours belongs to neither."""
    found = [name for name in names if name in masks]
    grown = {name: ndimage.maximum_filter(masks[name], 5) for name in found[:-1]}
    return {(a, b): bool((grown[a] & masks[b]).any()) for a, b in combinations(found, 2)}


class StateThings:
    """The parts of a state that are places in metres: the robot's, and those of objects."""

    def __init__(self, layout: Layout | None) -> None:
        parts = layout.slices() if layout else ()
        self._places = {p.name: at for p, at in parts if p.unit == "m" and p.size in (2, 3)}
        self.objects = [name for name in self._places if not _is_robot(name)]

    def compare(self, now: Array, real: Array, imagined: Array) -> Iterator[Sample]:
        for name in self.objects:
            was, went, put = (state[self._places[name]] for state in (now, real, imagined))
            lost = min(_distance(put, was), _distance(put, went)) > _distance(was, went) + _LOST_M
            moved = _distance(was, went) >= _LEAST_MOVE_M
            yield from _placement("state_", was, went, put, lost=lost, moved=moved)
        first, second, third = gaps = [self._gaps(state) for state in (now, real, imagined)]
        for pair, gap in second.items():
            yield Sample("state_gaps", abs(third[pair] - gap), abs(first[pair] - gap))
        touching = ({pair: gap <= _CONTACT_M for pair, gap in each.items()} for each in gaps)
        yield from _contacts("state_contacts", *touching)

    def _gaps(self, state: Array) -> dict[tuple[str, str], float]:
        places = {name: state[at] for name, at in self._places.items()}
        return {
            (a, b): _distance(places[a], places[b])
            for a, b in combinations(places, 2)
            if len(places[a]) == len(places[b]) and (a in self.objects or b in self.objects)
        }


def _is_robot(name: str) -> bool:
    return name == "position" or not _ROBOT.isdisjoint(re.findall("[a-z]+", name.lower()))


def _placement(
    prefix: str, was: Array, went: Array, put: Array | None, *, lost: bool, moved: bool
) -> Iterator[Sample]:
    travel = _distance(was, went)
    error = None if put is None else _distance(put, went)
    yield Sample(f"{prefix}object_lost", lost, 0)
    if error is not None:
        yield Sample(f"{prefix}object_error", error, travel)
    if not moved:
        return
    yield Sample(f"{prefix}moved_right", error is not None and error < travel / 2, 0)
    yield Sample(f"{prefix}moved_lost", lost, 0)
    yield Sample(f"{prefix}moved_frozen", put is not None and _distance(put, was) < travel / 4, 1)
    if error is not None:
        yield Sample(f"{prefix}moved_error", error, travel)


_Pairs = Mapping[tuple[str, str], bool]


def _contacts(measure: str, now: _Pairs, real: _Pairs, imagined: _Pairs) -> Iterator[Sample]:
    """Each contact that begins or ends, really or in imagination. 1 if it does in both."""
    for pair, before in now.items():
        if real[pair] != before:
            yield Sample(measure, imagined.get(pair) == real[pair], 0)
        elif imagined.get(pair, before) != before:
            yield Sample(measure, 0)


def _distance(one: Array, other: Array) -> float:
    return float(np.linalg.norm(one - other))
