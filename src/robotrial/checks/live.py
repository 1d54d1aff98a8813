"""Compares what the environment shows with what the dataset shows, each through its mapping."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from robotrial.checks.images import check_camera
from robotrial.checks.notes import Notes
from robotrial.checks.reactions import STATE, camera_input
from robotrial.checks.sample import Demonstrations, table
from robotrial.checks.stage import Live
from robotrial.checks.states import LIVE_STATE, States, check_states
from robotrial.checks.variants import Change
from robotrial.core.errors import InputError
from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Image
from robotrial.rollout.open_loop import usable_rows
from robotrial.transforms import Mapping

_MOST_FRAMES = 16
_MOST_ROWS = 2000


def thinned(rows: Array) -> Array:
    return rows[:: -(-len(rows) // _MOST_ROWS)]


def mapped_states(mapping: Mapping, rows: Array) -> Array:
    if not mapping.chain:
        return rows
    return np.array([mapping.observation(Observation(row)).state for row in rows])


def state_names(data: Demonstrations, mapping: Mapping) -> Sequence[str]:
    layout = mapping.spec.state
    if layout is None or layout == data.dataset.spec.state:
        return data.dataset.state_names
    return layout.labels()


@dataclass(frozen=True)
class Sides:
    """The two ways to a policy: from the environment, and from the dataset."""

    live: Live
    live_mapping: Mapping
    data: Demonstrations
    data_mapping: Mapping

    @cached_property
    def seen(self) -> list[Observation]:
        return [self.live_mapping.observation(each) for each in self.live.observations]

    @property
    def live_states(self) -> Array | None:
        """None unless they have the size of the dataset's."""
        layout = self.data_mapping.spec.state
        if layout is None or any(len(each.state) != layout.size for each in self.seen):
            return None
        return np.array([each.state for each in self.seen])


def check_live(
    notes: Notes,
    sides: Sides,
    cameras: Sequence[str],
    used: Collection[str] = (),
    prefers: Callable[[str, Change], bool] = lambda *_: False,
) -> None:
    """`cameras` are the dataset's, as mapped. Only inputs in `used` can give an error."""
    _check_rate(notes, sides)
    frames = {name: [each.images[name] for each in sides.seen] for name in sides.seen[0].images}
    for camera in cameras:
        only = len(frames) == len(sides.data_mapping.spec.cameras) == 1
        twin = next(iter(frames)) if only else camera
        if twin not in frames:
            needs = "a live camera that can be drawn here"
            if frames:
                needs = f"its live name, one of {', '.join(frames)}, in the dataset's `cameras`"
            notes.skipped(f"live camera {camera}", f"Needs {needs}.")
        elif recorded := _first_frames(sides, camera):
            harmful = camera_input(camera) in used
            preference = partial(prefers, camera)
            check_camera(notes, twin, frames, recorded, harmful, preference, sides.live.paired)
        else:
            notes.skipped(f"live camera {camera}", "Needs readable frames in the dataset.")
    if (live := sides.live_states) is None:
        layout = sides.data_mapping.spec.state
        sizes = (
            f"the dataset's has {layout.size if layout else 0} numbers, and the live one "
            f"{len(sides.seen[0].state)}."
        )
        fix = "Choose with --env-arg, or with the dataset's `state` in a study."
        if STATE in used:
            evidence = f"It uses the state, but {sizes}"
            notes.found(LIVE_STATE, "state_size", "warning", evidence, fix)
        else:
            notes.skipped(LIVE_STATE, f"Needs states of one size: {sizes} {fix}")
        return
    data, mapping = sides.data, sides.data_mapping
    starts = np.array([table(e.state, e)[usable_rows(e)[0]] for e in sides.live.episodes])
    starts, rows = (mapped_states(mapping, each) for each in (starts, thinned(data.states)))
    everywhere = np.vstack([starts, rows])
    states = States(live, starts, everywhere, state_names(data, mapping), sides.live.paired)
    check_states(notes, states, STATE in used)


def _check_rate(notes: Notes, sides: Sides) -> None:
    name = "control rate"
    ours, theirs = sides.live_mapping.spec.control_hz, sides.data_mapping.spec.control_hz
    if ours is None or theirs is None:
        notes.skipped(name, f"Needs the {'dataset' if ours else 'environment'}'s `control_hz`.")
    elif abs(ours / theirs - 1) < 0.02:
        notes.passed(name, f"Both run at {ours:g} Hz.")
    else:
        evidence = f"The environment runs at {ours:g} Hz, and the dataset says {theirs:g} Hz."
        fix = "Match the two or, if the dataset's rate is only a label, set its `control_hz`."
        notes.found(name, "control_rate_differs", "warning", evidence, fix)


def _first_frames(sides: Sides, camera: str) -> list[Image]:
    [source] = sides.data_mapping.source_cameras([camera])
    frames: list[Image] = []
    for episode in sides.live.episodes:
        if source in episode.cameras and len(frames) < _MOST_FRAMES:
            row = int(usable_rows(episode)[0])
            with suppress(InputError):  # the dataset's own checks name the file
                images = {source: next(episode.frames(source, [row]))}
                shown = Observation(table(episode.state, episode)[row], images)
                frames.append(sides.data_mapping.observation(shown).images[camera])
    return frames
