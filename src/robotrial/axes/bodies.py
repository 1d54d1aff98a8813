"""Tells the robot, the objects and the scenery of any MuJoCo model apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from robotrial.core.perturbation import NotApplicable
from robotrial.core.spec import Array

# MuJoCo's own numbers, for mjtTrn, mjtEq, mjtObj, mjtJoint and mjtGeom.
_JOINTS, _TENDON, _SITE = (0, 1), 3, 4
_WELD, _BODY, _FREE, _PLANE = 1, 1, 0, 0
_WRAPS_JOINT = 1
_SCENERY_RADIUS = 0.3


def object_bodies(model: Any) -> Array:
    """Those that can move, in trees that no motor drives and no mocap body drags along."""
    trees = model.body_treeid
    loose = np.ones(model.ntree + 1, dtype=bool)
    loose[trees[_driven_bodies(model)]] = loose[-1] = False  # a fixed body's tree is -1
    bodies = np.flatnonzero(loose[trees])
    if not len(bodies):
        raise NotApplicable("there is no object that can move")
    return bodies


def free_joints(model: Any, bodies: Array) -> Array:
    among = np.zeros(model.nbody, dtype=bool)
    among[bodies] = True
    return np.flatnonzero((model.jnt_type == _FREE) & among[model.jnt_bodyid])


def visible_geoms(model: Any, bodies: Array) -> Array:
    among = np.zeros(model.nbody, dtype=bool)
    among[bodies] = True
    return np.flatnonzero(among[model.geom_bodyid] & (colours(model)[:, 3] > 0))


def scenery_geoms(model: Any) -> Array:
    """Tables, floors and walls: fixed and large. Fixtures that a task may name are smaller."""
    geoms = visible_geoms(model, np.flatnonzero(model.body_weldid == 0))
    large = (model.geom_type[geoms] == _PLANE) | (model.geom_rbound[geoms] > _SCENERY_RADIUS)
    if not large.any():
        raise NotApplicable("there is no table, floor or wall")
    return np.asarray(geoms[large])


def colours(model: Any) -> Array:
    """Each geom's as it is drawn: its material's, unless it has one of its own."""
    rgba: Array = model.geom_rgba.copy()
    inherits = (model.geom_matid >= 0) & (rgba == (0.5, 0.5, 0.5, 1)).all(axis=1)
    rgba[inherits] = model.mat_rgba[model.geom_matid[inherits]]
    return rgba


def _driven_bodies(model: Any) -> list[int]:
    bodies = []
    for kind, target in zip(
        model.actuator_trntype.tolist(), model.actuator_trnid[:, 0].tolist(), strict=True
    ):
        if kind in _JOINTS:
            bodies.append(model.jnt_bodyid[target])
        elif kind == _SITE:
            bodies.append(model.site_bodyid[target])
        elif kind == _TENDON:
            wrap = model.tendon_adr[target]
            owners = (
                model.jnt_bodyid if model.wrap_type[wrap] == _WRAPS_JOINT else model.site_bodyid
            )
            bodies.append(owners[model.wrap_objid[wrap]])
    for weld in np.flatnonzero((model.eq_type == _WELD) & (model.eq_objtype == _BODY)):
        pair = [model.eq_obj1id[weld], model.eq_obj2id[weld]]
        if (model.body_mocapid[pair] >= 0).any():
            bodies += pair
    return bodies
