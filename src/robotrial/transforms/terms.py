"""A mapping is written for the environment. Which part of it applies to the dataset?

A recording of that environment needs all of it. Data that was converted for training is already
as the policy wants it, and needs at most the steps that name and size the pictures.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from pydantic import JsonValue

from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError
from robotrial.core.spec import Layout, Spec
from robotrial.transforms.mapping import build_mapping, expand, parse_step

_FRAMING = {"rename", "cameras", "resize", "pad", "crop"}
_OF_ACTIONS = {"action", "action_rotation", "gripper", "delta", "absolute"}


def _name(step: JsonValue) -> str:
    return next(iter(step)) if isinstance(step, dict) else ""


def expanded(declared: Sequence[JsonValue]) -> tuple[JsonValue, ...]:
    """With presets written out. Raises `InputError` for a step that would fit no spec."""
    steps = tuple(step for entry in declared for step in expand(entry).steps)
    for step in steps:
        parse_step(step)
    return steps


def changes_actions(steps: Sequence[JsonValue]) -> bool:
    return any(_name(step) in _OF_ACTIONS for step in steps)


def framing(steps: Sequence[JsonValue], spec: Spec) -> tuple[JsonValue, ...]:
    """The steps that only name or size pictures, as far as they fit `spec`."""
    kept: list[JsonValue] = []
    for step in steps:
        if _name(step) in _FRAMING and not _swaps(step):
            with suppress(InputError):
                build_mapping([*kept, step], spec)
                kept.append(step)
    return tuple(kept)


def _swaps(step: JsonValue) -> bool:
    names = step.get("rename") if isinstance(step, dict) else None
    return isinstance(names, dict) and any(new in names for new in names.values())


class _Described:
    def __init__(self, dataset: Dataset, spec: Spec) -> None:
        self._dataset, self.spec = dataset, spec

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)

    def __iter__(self) -> Iterator[Episode]:
        return iter(self._dataset)


def as_recording_of(dataset: Dataset, env: Spec) -> Dataset:
    """For `OpenLoop`: with the environment's parts and bounds wherever the sizes agree."""

    def layout(ours: Layout | None, theirs: Layout | None) -> Layout | None:
        return theirs if ours and theirs and theirs.parts and ours.size == theirs.size else ours

    own = dataset.spec
    spec = replace(own, action=layout(own.action, env.action), state=layout(own.state, env.state))
    return cast(Dataset, _Described(dataset, spec))
