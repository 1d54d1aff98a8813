"""Leaves out the meshes that cannot reach a frame. A software renderer pays for every triangle."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from robotrial.core.spec import Array
from robotrial.physics.simulator import mujoco

_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_SLACK_METRES = 1e-3
_SLACK_PIXELS = 2
_Window = tuple[float, float, float, float]
"""Left, right, bottom and top, as slopes from the optical axis."""


def cull(scene: Any, model: Any, data: Any, height: int, width: int) -> None:
    """Every pixel stays as it was, so it does nothing where a mesh may cast a shadow into view."""
    lens = scene.camera[0]
    if lens.orthographic or any(light.castshadow for light in scene.lights[: scene.nlight]):
        return
    geoms = scene.geoms[: scene.ngeom]
    meshes = [
        geom
        for geom in geoms
        if geom.type == mujoco.mjtGeom.mjGEOM_MESH and geom.objtype == mujoco.mjtObj.mjOBJ_GEOM
    ]
    if not meshes:
        return
    view = _View(scene, height, width)
    corners = _boxes(model, data, [geom.objid for geom in meshes])
    seen = view.may_show(corners, view.window)
    for mirror in filter(_reflects, geoms):
        seen |= view.may_show(_reflected(corners, mirror), view.window_of(mirror))
    for geom, shown in zip(meshes, seen, strict=True):
        if not shown:
            geom.type = mujoco.mjtGeom.mjGEOM_NONE


class _View:
    def __init__(self, scene: Any, height: int, width: int) -> None:
        lens = mujoco.mjv_averageCamera(*scene.camera)
        self._origin = lens.pos
        self._axes = np.array([np.cross(lens.forward, lens.up), lens.up, lens.forward]).T
        tall = lens.frustum_top - lens.frustum_bottom
        half = lens.frustum_width or tall * width / height / 2
        sides = (lens.frustum_center - half, lens.frustum_center + half)
        left, right, bottom, top = (
            side / lens.frustum_near for side in (*sides, lens.frustum_bottom, lens.frustum_top)
        )
        self.window: _Window = left, right, bottom, top
        self._slack = _SLACK_PIXELS * max((right - left) / width, (top - bottom) / height)

    def may_show(self, corners: Array, window: _Window) -> Array:
        """False for each box that lies wholly beyond one side of the window's pyramid."""
        x, y, z = np.moveaxis((corners - self._origin) @ self._axes, -1, 0)
        left, right, bottom, top = window
        slack = self._slack
        beyond = [x < (left - slack) * z, x > (right + slack) * z]
        beyond += [y < (bottom - slack) * z, y > (top + slack) * z, z < 0]
        return np.asarray(~np.array(beyond).all(axis=2).any(axis=0))

    def window_of(self, mirror: Any) -> _Window:
        """The part of the frame that a mirror covers, or else all of it."""
        if mirror.type != mujoco.mjtGeom.mjGEOM_BOX:
            return self.window
        corners = mirror.pos + (_CORNERS * mirror.size) @ mirror.mat.reshape(3, 3).T
        x, y, z = ((corners - self._origin) @ self._axes).T
        if z.min() < _SLACK_METRES:
            return self.window
        left, right, bottom, top = self.window
        return (
            max(left, (x / z).min()),
            min(right, (x / z).max()),
            max(bottom, (y / z).min()),
            min(top, (y / z).max()),
        )


def _boxes(model: Any, data: Any, geoms: list[int]) -> Array:
    """The eight corners of each geom's bounding box, in the world."""
    centres, halves = np.split(model.geom_aabb[geoms][:, None], 2, axis=2)
    local = centres + _CORNERS * (halves + _SLACK_METRES)
    turns = data.geom_xmat[geoms].reshape(-1, 3, 3)
    return np.asarray(data.geom_xpos[geoms][:, None] + local @ turns.transpose(0, 2, 1))


def _reflects(geom: Any) -> bool:
    flat = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_BOX)
    return bool(geom.reflectance > 0 and geom.type in flat)


def _reflected(points: Array, mirror: Any) -> Array:
    """A box reflects in its upper face."""
    normal = mirror.mat.reshape(3, 3)[:, 2]
    lift = mirror.size[2] if mirror.type == mujoco.mjtGeom.mjGEOM_BOX else 0.0
    return np.asarray(points - 2 * ((points - mirror.pos) @ normal - lift)[..., None] * normal)
