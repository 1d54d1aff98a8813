"""The shifts and conventions under which a replay that fails is tried again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from robotrial.checks.notes import figure
from robotrial.checks.repairs import UNITS
from robotrial.checks.sample import Demonstrations
from robotrial.core.spec import Array, Layout
from robotrial.core.words import counted

_LONGEST_SHIFT = 3
_SAME_FAULT = "A policy trained on this data will make the same mistake"


@dataclass(frozen=True)
class Attempt:
    code: str = ""
    when: str = ""
    """Completes "The gap falls …"."""
    fix: str = ""
    actions: Callable[[Array, Array], Array] = lambda actions, _: actions
    """From the recorded actions and states."""
    lag: int = 0
    """Steps that are taken before the first recorded state."""


def attempts(data: Demonstrations, layout: Layout) -> Iterator[Attempt]:
    fix = "Pair each state with the action that followed it, where the data is written or loaded."
    for shift in range(1, _LONGEST_SHIFT + 1):
        steps = counted(shift, "step")
        when = f"when each action is taken {steps} earlier"
        yield Attempt("replay_shifted", when, fix, partial(_earlier, shift))
        when = f"when each action is taken {steps} later"
        yield Attempt("replay_shifted", when, fix, partial(_later, shift))
        if data.episodes[0].seed is not None:
            when = f"when each state is taken to come {steps} after its row's action"
            yield Attempt("replay_shifted", when, fix, lag=shift)
    for when, step, change in _conventions(data, layout):
        cure = f"give it the mapping step `{step}`" if step else "convert its actions likewise"
        yield Attempt("replay_convention", when, f"{_SAME_FAULT}: {cure}.", change)


def _earlier(shift: int, actions: Array, _: Array) -> Array:
    return actions[shift:]


def _later(shift: int, actions: Array, _: Array) -> Array:
    return np.vstack([actions[:1]] * shift + [actions])


def _conventions(
    data: Demonstrations, layout: Layout
) -> Iterator[tuple[str, str, Callable[[Array, Array], Array]]]:
    size, labels = layout.size, layout.labels()

    def linear(gain: Array | float, offset: Array | float = 0) -> Callable[[Array, Array], Array]:
        return lambda actions, _: actions * gain + offset

    low, high = np.array(layout.low or [-1.0] * size), np.array(layout.high or [1.0] * size)
    for part, place in layout.slices():
        if part.gripper and np.isfinite(high - low).all():
            least, most = data.actions[:, place].min(), data.actions[:, place].max()
            for ends in ((most, least), (least, most)) if most > least else ():
                gain, offset = np.ones(size), np.zeros(size)
                gain[place] = (high - low)[place] / (ends[1] - ends[0])
                offset[place] = low[place] - ends[0] * gain[place]
                a, b = map(figure, ends if part.gripper == "high_closes" else ends[::-1])
                when = f"when {a} opens {part.name} and {b} closes it"
                yield when, f"gripper: {{open: {a}, closed: {b}}}", linear(gain, offset)
    if data.states.shape[1] >= size:
        parts = ", ".join(part.name for part in layout.parts if part.mode == "absolute") or "PART"
        step = f"delta: {{parts: [{parts}], since: step}}"
        yield "when the actions are added to the state", step, lambda a, s: a + s[:, :size]
        step = "absolute: {part: PART, measured_by: STATE_PART}"
        yield "when the state is taken from the actions", step, lambda a, s: a - s[:, :size]
    if np.isfinite(high - low).all():
        yield (
            "when -1 to 1 is spread over the action's bounds",
            "",
            linear((high - low) / 2, (high + low) / 2),
        )
    for index, label in enumerate(labels):
        yield f"when {label} is negated", "", linear(np.where(np.arange(size) == index, -1, 1))
    for one, other in (*pairwise(range(size)), *[(0, 2)] * (size > 2)):
        order = list(range(size))
        order[one], order[other] = other, one
        when = f"when {labels[one]} and {labels[other]} are swapped"
        yield when, f"action: {order}", partial(lambda order, a, _: a[:, order], order)
    for factor, _ in UNITS:
        yield f"when the actions are multiplied by {figure(factor)}", "", linear(factor)
