"""Axes that change the physics of any MuJoCo model, without compiling it again."""

from __future__ import annotations

from math import cos, pi, sin

import numpy as np

from robotrial.axes.bodies import free_joints, object_bodies
from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.spec import Array

_KNOCK_SECONDS = 0.25


def _weigh_down(setup: Setup, factor: float) -> None:
    model = setup.model
    bodies = object_bodies(model)
    for array in (model.body_mass, model.body_inertia, model.body_subtreemass):
        setup.edit(array)[bodies] *= factor
    # What the compiler derives from mass. mj_setConst would also redo what a reset has edited.
    trees = model.body_treeid[bodies]
    dofs = np.flatnonzero((model.dof_treeid[:, None] == trees).any(axis=1))
    before, armature = model.dof_M0[dofs], model.dof_armature[dofs]
    setup.edit(model.dof_M0)[dofs] = armature + factor * (before - armature)
    lighter = np.ones(model.nv)
    lighter[dofs] = before / model.dof_M0[dofs]
    setup.edit(model.dof_invweight0)[:] *= lighter
    first = model.body_dofadr[model.body_weldid[bodies]]
    setup.edit(model.body_invweight0)[bodies] *= lighter[first, None]


def _make_slippery(setup: Setup, factor: float) -> None:
    """Of every geom, since a contact takes the higher friction of its two."""
    setup.edit(setup.model.geom_friction)[:] *= factor
    setup.edit(setup.model.pair_friction)[:] *= factor


def _knock(setup: Setup, speed: float) -> None:
    model, data = setup.model, setup.data
    joints = free_joints(model, np.array(setup.simulation.targets, dtype=int))
    joints = joints if len(joints) else free_joints(model, object_bodies(model))
    if not len(joints):
        raise NotApplicable("no object lies loose")
    waiting = list(zip(model.jnt_dofadr[joints], setup.rng.random(len(joints)), strict=True))
    due = data.time + _KNOCK_SECONDS

    def knock(action: Array) -> Array:
        while waiting and data.time >= due - 1e-9:
            dof, turns = waiting.pop()
            data.qvel[dof : dof + 2] += (speed * cos(2 * pi * turns), speed * sin(2 * pi * turns))
        return action

    setup.filter_actions(knock)


PHYSICS_AXES = (
    Axis(
        "mass",
        _weigh_down,
        levels=(3, 10, 20),
        alters="physics",
        nominal=1,
        unit="×",
        family="object",
        about="of every object that can move",
        limits=(0.01, 1000),
    ),
    Axis(
        "friction",
        _make_slippery,
        levels=(0.5, 0.2, 0.05),
        alters="physics",
        nominal=1,
        unit="×",
        family="object",
        about="of every contact",
        limits=(0.001, 100),
    ),
    Axis(
        "disturbance",
        _knock,
        levels=(0.3, 0.6, 1),
        alters="physics",
        nominal=0,
        unit="m/s",
        family="task",
        about=f"loose objects are knocked sideways {_KNOCK_SECONDS:g} s into the trial",
        limits=(0, 10),
    ),
)
