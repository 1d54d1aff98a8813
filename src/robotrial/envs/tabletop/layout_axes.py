"""Axes that move the target, before the trial or during it."""

from __future__ import annotations

from dataclasses import replace
from math import dist, pi, radians

import numpy as np

from robotrial.core.environment import Incident, Step
from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.spec import Array
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.moves import OPEN
from robotrial.envs.tabletop.space import centre, gaps, radius

_ROOM_FOR_FINGERS = 0.035
_NEARLY_THERE = 0.08
_HIGH_ENOUGH = 0.04
_SLIP_SECONDS = 0.3
_WITHIN_REACH = ((0.35, 0.68), (-0.3, 0.3))


def _put_outside(setup: Setup, centimetres: float) -> None:
    """To the side drawn for the start, and as far along as before, wherever there is room."""
    env: Tabletop = setup.env
    now, beyond = env.raw(), centimetres / 100
    target, region = now.things[now.target], env.design.things[now.target].region
    sides = setup.rng.permutation((region.y[0] - beyond, region.y[1] + beyond))
    along = np.append(centre(target).real, np.linspace(*region.x, 9))
    along = along[abs(along - along[0]).argsort(kind="stable")]
    places = (along + 1j * sides[:, None]).ravel()
    room = gaps(now, places, [now.target]) - radius(target)
    place = places[np.minimum(room, _ROOM_FOR_FINGERS).argmax()]
    _move_target(setup, place, target.pose.yaw)


def _turn(setup: Setup, degrees: float) -> None:
    now = setup.env.raw()
    target = now.things[now.target]
    turn = radians(degrees) * setup.rng.choice((-1, 1))
    if target.kind == "drawer":  # away from the other one, which it would open into
        other = now.things[now.rivals(now.target)[0]]
        turn = np.copysign(turn, target.pose.y - other.pose.y)
    _move_target(setup, centre(target), target.pose.yaw + turn)


def _move_target(setup: Setup, place: complex, yaw: float) -> None:
    env: Tabletop = setup.env
    env.move(env.raw().target, place.real, place.imag, yaw)
    setup.scene = replace(setup.scene, world=env.scene().world)


def _shove(setup: Setup, centimetres: float) -> None:
    env: Tabletop = setup.env
    if env.raw().skill == "open":
        raise NotApplicable("a drawer cannot be moved")
    ways = np.exp(2j * pi * (setup.rng.random() + np.arange(12) / 12))
    events: list[Incident] = []
    waiting = True

    def shove(action: Array) -> Array:
        nonlocal waiting
        now = env.raw()
        target = now.things[now.target]
        if waiting and dist(now.hand[:3], target.pose[:3]) < _NEARLY_THERE:
            waiting = False
            places = centre(target) + ways * centimetres / 100
            (near, far), (right, left) = _WITHIN_REACH
            inside = (places.real > near) & (places.real < far)
            inside &= (places.imag > right) & (places.imag < left)
            room = np.minimum(gaps(now, places, [now.target]) - radius(target), _ROOM_FOR_FINGERS)
            place = places[np.where(inside | (room < 0), room, 0).argmax()]
            env.slide(now.target, place.real, place.imag)
            events.append(Incident("disturbed", f"{target.name} moved {centimetres:g} cm"))
        return action

    setup.filter_actions(shove)
    _report(setup, events)


def _let_slip(setup: Setup, times: int) -> None:
    env: Tabletop = setup.env
    if env.raw().skill == "push":
        raise NotApplicable("nothing is held")
    steps = round(_SLIP_SECONDS * env.design.controller.hz)
    events: list[Incident] = []
    open_until = 0

    def slip(action: Array) -> Array:
        nonlocal times, open_until
        now = env.raw()
        target = now.things[now.target]
        carried = now.held == now.target and target.travel > _HIGH_ENOUGH
        if times and carried and setup.step >= open_until:
            times, open_until = times - 1, setup.step + steps
            events.append(Incident("disturbed", f"the fingers let go of {target.name}"))
        return np.append(action[:4], OPEN) if setup.step < open_until else action

    setup.filter_actions(slip)
    _report(setup, events)


def _report(setup: Setup, events: list[Incident]) -> None:
    """The trial's steps then show whether it got far enough to be disturbed."""

    def add(step: Step) -> Step:
        if events:
            step.incidents = (events.pop(), *step.incidents)
        return step

    setup.filter_results(add)


LAYOUT_AXES = (
    Axis(
        "position",
        _put_outside,
        levels=(2, 5, 10),
        alters="start",
        nominal=0,
        unit="cm",
        family="layout",
        about="the target starts this far to one side of the region that it is usually in",
        limits=(0, 13),
    ),
    Axis(
        "orientation",
        _turn,
        levels=(15, 30, 45),
        alters="start",
        nominal=0,
        unit="°",
        family="layout",
        about="the target is turned this far from where its start has it",
        limits=(0, 90),
    ),
    Axis(
        "disturbance",
        _shove,
        levels=(3, 6, 10),
        alters="physics",
        nominal=0,
        unit="cm",
        family="task",
        about="the target is pushed this far just before the hand gets to it",
        limits=(0, 20),
    ),
    Axis(
        "drop",
        _let_slip,
        levels=(1, 2),
        alters="actions",
        nominal=0,
        unit="×",
        family="task",
        about="the fingers let go this many times, once the target is 4 cm up or out",
        limits=(0, 10),
        whole=True,
    ),
)
