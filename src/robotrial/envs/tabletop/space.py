"""Where there is room on the table. A place is a complex number, x + iy."""

from __future__ import annotations

from cmath import rect
from collections.abc import Collection

import numpy as np

from robotrial.core.spec import Array
from robotrial.envs.tabletop.scenery import DRAWER_TRAVEL
from robotrial.envs.tabletop.snapshot import Snapshot, ThingState

ROOM_FOR_CLUTTER = 0.04
_KNOB = 0.04


def centre(thing: ThingState) -> complex:
    """For a drawer, of its cabinet."""
    place = complex(thing.pose.x, thing.pose.y)
    if thing.kind == "drawer":
        return place - rect(thing.size + _KNOB + thing.travel, thing.pose.yaw)
    return place


def radius(thing: ThingState) -> float:
    return thing.size + 0.015 if thing.kind in ("bowl", "mat") else 1.5 * thing.size


def gaps(now: Snapshot, places: Array, ignored: Collection[int] = ()) -> Array:
    """From each place to the edge of the nearest thing."""
    others = [thing for index, thing in enumerate(now.things) if index not in ignored]
    centres, radii = np.array([*map(centre, others)]), np.array([*map(radius, others)])
    return np.asarray((abs(places[..., None] - centres) - radii).min(axis=-1))


def free_space(now: Snapshot, places: Array) -> Array:
    """The same, counting as taken the ground that the target will pass over."""
    target = now.things[now.target]
    begin, end = centre(target), centre(now.things[now.destination])
    if target.kind == "drawer":
        end += rect(DRAWER_TRAVEL + _KNOB, target.pose.yaw)
    along = ((places - begin) / (end - begin)).real.clip(0, 1)
    from_path = abs(places - begin - along * (end - begin)) - radius(target)
    return np.asarray(np.minimum(gaps(now, places), from_path))
