"""Axes that change actions on their way to the robot, and so work on any environment."""

from __future__ import annotations

from functools import partial
from math import floor, inf

import numpy as np

from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.spec import Array, Spec


def action_axes(spec: Spec) -> list[Axis]:
    gain = partial(Axis, apply=_scale, alters="actions", nominal=1, unit="×", family="embodiment")
    rate = spec.control_hz or 1.0
    # A target scaled about the measured position is a feedback loop, which diverges from 2×.
    parts = spec.action.parts if spec.action else ()
    feeds_back = any(part.mode == "absolute" and not part.gripper for part in parts)
    return [
        gain(
            "gain",
            levels=(0.75, 0.5, 0.35),
            about="the robot moves less far than it is told to",
            limits=(0, 1),
        ),
        gain(
            "high_gain",
            levels=(1.2, 1.35, 1.5) if feeds_back else (1.5, 2, 3),
            about="the robot moves further than it is told to, within its limits",
            limits=(1, inf),
        ),
        Axis(
            "control_rate",
            partial(_slow_down, rate),
            levels=[rate * share for share in (0.75, 0.5, 0.25)],
            alters="actions",
            nominal=rate,
            unit="Hz" if spec.control_hz else "×",
            family="embodiment",
            about="the robot takes a new action only this often, and repeats it in between",
            limits=(0, rate),
        ),
    ]


def _scale(setup: Setup, gain: float) -> None:
    """A delta is scaled, and an absolute target about where the robot is. A gripper is left."""
    spec: Spec = setup.env.spec
    assert spec.action is not None
    parts = [(part, place) for part, place in spec.action.slices() if not part.gripper]
    deltas = [place for part, place in parts if part.mode != "absolute"]
    targets = [
        (place, spec.state.slice_of(part.measured_by))
        for part, place in parts
        if part.mode == "absolute" and part.measured_by and spec.state and not part.rotation
    ]
    if spec.action.parts and not (deltas or targets):
        raise NotApplicable("its actions are absolute, and nothing in the state measures them")
    factors = np.full(spec.action.size, 1.0 if spec.action.parts else gain)
    for place in deltas:
        factors[place] = gain

    def scaled(action: Array) -> Array:
        result: Array = action * factors
        state = setup.env.state() if targets else action
        for place, measured in targets:
            result[place] = state[measured] + gain * (action[place] - state[measured])
        return result

    setup.filter_actions(scaled)


def _slow_down(nominal: float, setup: Setup, rate: float) -> None:
    """Steps keep their length, so the time limit, delays and chunks mean what they did."""
    held: dict[int, Array] = {}

    def sampled(action: Array) -> Array:
        tick = floor(setup.step * rate / nominal + 1e-9)
        if tick not in held:
            held.clear()
            held[tick] = action.copy()
        return held[tick].copy()

    setup.filter_actions(sampled)
