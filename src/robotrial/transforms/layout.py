"""The order of the numbers in a state or an action."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field, JsonValue

from robotrial.core.errors import InputError, unknown
from robotrial.core.spec import Array, Layout, Part, Spec
from robotrial.transforms.base import Side, Transform, with_state

MOST_PADDING = 4096
_PADDING = -1
"""In place of a dimension's index. It picks the value that `_gather` appends."""


def _gather(values: Array, indices: list[int], padding: float) -> Array:
    padded = np.append(values, np.array(padding, dtype=values.dtype))
    return padded[indices]


def _pick(entry: JsonValue, layout: Layout, side: Side) -> tuple[Part, list[int]]:
    """The part that one entry of the list stands for, and its dimensions in `layout`."""
    match entry:
        case {"padding": int(size), **others} if not others and 0 < size <= MOST_PADDING:
            return Part("padding", size), [_PADDING] * size
        case int() if not isinstance(entry, bool) and 0 <= entry < layout.size:
            return _dimension(layout, entry), [entry]
        case str():
            for part, place in layout.slices():
                if part.name == entry:
                    return part, list(range(place.start, place.stop))
            labels = layout.labels()
            if entry in labels:
                return _pick(labels.index(entry), layout, side)
            raise unknown(f"{side} part", entry, [part.name for part in layout.parts] or labels)
    raise InputError(
        f"{entry!r} is not a part's name, a dimension from 0 to {layout.size - 1}, "
        f"or {{padding: N}} with N from 1 to {MOST_PADDING}."
    )


def _dimension(layout: Layout, index: int) -> Part:
    owner = layout.owners()[index] if layout.parts else Part("")
    if owner.size > 1:
        owner = replace(owner, size=1, rotation=None, measured_by=None)
    return replace(owner, name=layout.labels()[index])


class _Arrange(Transform):
    shorthand = "parts"
    side: ClassVar[Side]

    parts: list[JsonValue] = Field(min_length=1)

    def source(self, spec: Spec) -> Layout:
        layout = spec.state if self.side == "state" else spec.action
        if layout is None:
            raise InputError(f"The environment's Spec does not declare its {self.side}.")
        return layout

    def indices(self, spec: Spec) -> list[int]:
        source = self.source(spec)
        return [index for entry in self.parts for index in _pick(entry, source, self.side)[1]]

    def layout(self, spec: Spec) -> Layout:
        source, indices = self.source(spec), self.indices(spec)
        low, high = (
            None if bound is None else tuple(_gather(np.array(bound), indices, 0).tolist())
            for bound in (source.low, source.high)
        )
        parts = tuple(_pick(entry, source, self.side)[0] for entry in self.parts)
        return Layout(len(indices), parts, low, high)


class StateLayout(_Arrange):
    """Shows the policy these parts of the state, in this order. Padding is zeros."""

    side = "state"

    def spec(self, spec: Spec) -> Spec:
        return with_state(spec, self.layout(spec))

    def state(self, state: Array, spec: Spec) -> Array:
        return _gather(state, self.indices(spec), 0)


class ActionLayout(_Arrange):
    """The order in which the policy gives the action. Padding is dropped."""

    side = "action"

    def spec(self, spec: Spec) -> Spec:
        indices = self.indices(spec)
        labels = self.source(spec).labels()
        wrong = [label for index, label in enumerate(labels) if indices.count(index) != 1]
        if wrong:
            raise InputError(f"List each dimension once. Missing or repeated: {', '.join(wrong)}.")
        return replace(spec, action=self.layout(spec), hold=None)

    def action(self, action: Array, spec: Spec, state: Array, state_at_call: Array) -> Array:
        indices = self.indices(spec)
        return action[np.argsort(indices)[indices.count(_PADDING) :]]
