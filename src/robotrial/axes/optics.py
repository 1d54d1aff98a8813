"""Axes that move the cameras and lights of any MuJoCo model."""

from __future__ import annotations

from functools import partial
from math import cos, inf, pi, radians, sin
from typing import Any

import numpy as np

from robotrial.axes.images import require_camera
from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.spec import Array

_FIXED, _TRACKING = 0, (1, 2)  # of mjtCamLight; the other modes face a target


def _shift(setup: Setup, centimetres: float, on_robot: bool = False) -> None:
    model, data = setup.model, setup.data
    for camera in _cameras(setup, on_robot):
        step = centimetres / 100 * _across(setup)
        if not isinstance(camera, int):
            setup.edit(camera.lookat)[:] += _free_frame(camera) @ step
            continue
        step = data.cam_xmat[camera].reshape(3, 3) @ step
        body = _hold_orientation(setup, camera)
        setup.edit(model.cam_pos)[camera] += body.T @ step
        setup.edit(model.cam_pos0)[camera] += step
        setup.edit(model.cam_poscom0)[camera] += step


def _turn(setup: Setup, degrees: float) -> None:
    model = setup.model
    for camera in _cameras(setup, on_robot=False):
        turn = _rotation(_across(setup), degrees)
        if not isinstance(camera, int):
            _turn_free(setup, camera, turn)
            continue
        turned = setup.data.cam_xmat[camera].reshape(3, 3) @ turn
        body = _hold_orientation(setup, camera)
        setup.edit(model.cam_quat)[camera] = _quaternion(body.T @ turned)
        setup.edit(model.cam_mat0)[camera] = turned.ravel()


def _turn_free(setup: Setup, camera: Any, turn: Array) -> None:
    """About the eye. A free camera is placed by the point that it looks at."""
    frame = _free_frame(camera)
    x, y, z = forward = -(frame @ turn)[:, 2]
    setup.edit(camera.lookat)[:] += camera.distance * (frame[:, 2] + forward)
    setup.set(camera, "azimuth", np.degrees(np.arctan2(y, x)))
    setup.set(camera, "elevation", np.degrees(np.arcsin(z)))


def _zoom(setup: Setup, degrees: float) -> None:
    model = setup.model
    change = degrees * setup.rng.choice((-1, 1))
    for camera in _all_cameras(setup):
        fovy = model.cam_fovy[camera] if isinstance(camera, int) else model.vis.global_.fovy
        if not degrees < fovy < 180 - degrees:
            raise NotApplicable(f"a camera's field of view is only {fovy:g}°")
        if isinstance(camera, int):
            setup.edit(model.cam_fovy)[camera] += change
        else:
            setup.set(model.vis.global_, "fovy", fovy + change)


def _dim(setup: Setup, factor: float) -> None:
    require_camera(setup)
    model = setup.model
    for kind in ("ambient", "diffuse", "specular"):
        setup.edit(getattr(model, f"light_{kind}"))[:] *= factor
        setup.edit(getattr(model.vis.headlight, kind))[:] *= factor


def _swing_lights(setup: Setup, degrees: float) -> None:
    """About the middle of the scene, so that a spotlight still falls on it."""
    require_camera(setup)
    model = setup.model
    lights = np.flatnonzero((model.light_bodyid == 0) & (model.light_mode == _FIXED))
    if not len(lights):
        raise NotApplicable("no light is fixed to the room")
    # Robots mostly face along x, with a wall behind them that would hide a light swung that way.
    turn = _rotation(np.array((setup.rng.choice((-1.0, 1.0)), 0, 0)), degrees)
    centre = model.stat.center
    setup.edit(model.light_dir)[lights] = model.light_dir[lights] @ turn.T
    setup.edit(model.light_pos)[lights] = (model.light_pos[lights] - centre) @ turn.T + centre


def _all_cameras(setup: Setup) -> list[Any]:
    require_camera(setup)
    if not (cameras := setup.simulation.cameras()):
        raise NotApplicable("its frames come from no camera of the model")
    return list(cameras.values())


def _cameras(setup: Setup, on_robot: bool) -> list[Any]:
    model = setup.model

    def is_on_robot(camera: Any) -> bool:
        if not isinstance(camera, int) or model.cam_mode[camera] in _TRACKING:
            return False
        return bool(model.body_weldid[model.cam_bodyid[camera]])

    cameras = [camera for camera in _all_cameras(setup) if is_on_robot(camera) == on_robot]
    if not cameras:
        raise NotApplicable(f"{'no' if on_robot else 'every'} camera is on the robot")
    return cameras


def _hold_orientation(setup: Setup, camera: int) -> Array:
    """Keep a camera from turning back to face its target. Returns its body's orientation."""
    model, data = setup.model, setup.data
    body: Array = data.xmat[model.cam_bodyid[camera]].reshape(3, 3)
    if model.cam_mode[camera] not in (_FIXED, *_TRACKING):
        setup.edit(model.cam_mode)[camera] = _FIXED
        facing = body.T @ data.cam_xmat[camera].reshape(3, 3)
        setup.edit(model.cam_quat)[camera] = _quaternion(facing)
    return body


def _across(setup: Setup) -> Array:
    """A direction in a frame's own xy plane, drawn for the start."""
    angle = setup.rng.uniform(0, 2 * pi)
    return np.array((cos(angle), sin(angle), 0.0))


def _rotation(axis: Array, degrees: float) -> Array:
    cross, angle = np.cross(np.eye(3), axis), radians(degrees)
    return np.asarray(np.eye(3) + sin(angle) * cross + (1 - cos(angle)) * cross @ cross)


def _quaternion(matrix: Array) -> Array:
    from robotrial.physics.simulator import mujoco

    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, matrix.ravel())
    return quaternion


def _free_frame(camera: Any) -> Array:
    """Columns: right, up and backward, as for the model's cameras."""
    azimuth, elevation = radians(camera.azimuth), radians(camera.elevation)
    forward = np.array(
        (cos(elevation) * cos(azimuth), cos(elevation) * sin(azimuth), sin(elevation))
    )
    right = np.array((sin(azimuth), -cos(azimuth), 0.0))
    return np.column_stack((right, np.cross(right, forward), -forward))


_seen = partial(Axis, alters="images", nominal=0, limits=(0, inf))
CAMERA_AXES = (
    _seen(
        "camera_position",
        _shift,
        levels=(2, 5, 10),
        unit="cm",
        family="camera",
        about="each fixed camera is moved across its line of sight",
    ),
    _seen(
        "camera_angle",
        _turn,
        levels=(2, 5, 10),
        unit="°",
        family="camera",
        about="each fixed camera is panned or tilted",
    ),
    _seen(
        "wrist_camera",
        partial(_shift, on_robot=True),
        levels=(0.5, 1, 2),
        unit="cm",
        family="camera",
        about="each camera on the robot is moved on its mount",
    ),
    _seen(
        "field_of_view",
        _zoom,
        levels=(4, 8, 16),
        unit="°",
        family="camera",
        about="every camera sees this much more, or this much less",
    ),
)
LIGHT_AXES = (
    _seen(
        "lighting",
        _dim,
        levels=(0.7, 0.4, 0.15),
        nominal=1,
        unit="×",
        family="scene",
        about="the strength of every light",
    ),
    _seen(
        "light_direction",
        _swing_lights,
        levels=(20, 40, 60),
        unit="°",
        family="scene",
        about="the lights are swung to one side, and the shadows with them",
    ),
)
