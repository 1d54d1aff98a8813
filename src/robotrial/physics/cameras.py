"""Colour, depth and calibration from the cameras of any MuJoCo model."""

from __future__ import annotations

import atexit
import functools
import importlib
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrial.core.environment import Simulation
from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Calibration
from robotrial.core.spec import Array, Image
from robotrial.physics.culling import cull
from robotrial.physics.opengl import choose_backend, current_renderer, require_backend
from robotrial.physics.simulator import mujoco

_MOST_PIXELS_A_SIDE = 8192
_SPARE_GEOMS = 2000

# Buffers can be freed only while their own OpenGL context is current. The garbage collector may
# run in the middle of another library's drawing, so it leaves them here for our next frame.
_abandoned: list[Any] = []


class Cameras:
    """Draws a model as `data` last placed it. Nothing here writes to the model or the state.

    OpenGL is first touched by the first frame. Draw all of a process's frames from one thread.
    """

    def __init__(self, model: Any, data: Any) -> None:
        self._model = model
        self._data = data
        self._options = mujoco.MjvOption()
        self._buffers: Any = None
        self._abandon: Any = None

    def render(self, camera: str, height: int, width: int) -> Image:
        """The named camera's colour frame."""
        viewport = self._draw(camera, height, width)
        image = np.empty((height, width, 3), dtype=np.uint8)
        mujoco.mjr_readPixels(image, None, viewport, self._buffers)
        return image[::-1].copy()

    def depth(self, camera: str, height: int, width: int) -> Array:
        """Metres along the optical axis, as float32. Empty space reads as the far plane."""
        viewport = self._draw(camera, height, width)
        lens = self._perspective_lens(camera)
        nearness = np.empty((height, width), dtype=np.float32)
        mujoco.mjr_readPixels(None, nearness, viewport, self._buffers)
        near, far = lens.frustum_near, lens.frustum_far
        metres = near * far / (near + nearness[::-1].astype(np.float64) * (far - near))
        return np.asarray(metres, dtype=np.float32)

    def calibration(self, camera: str, height: int, width: int) -> Calibration:
        """The pinhole model of a frame of this size, with pixel centres at whole numbers."""
        index = self._aim(camera, height, width)
        lens = self._perspective_lens(camera)
        tall = lens.frustum_top - lens.frustum_bottom
        wide = 2 * lens.frustum_width or tall * width / height
        across, down = width / wide, height / tall
        intrinsics = np.array(
            [
                [lens.frustum_near * across, 0, (wide / 2 - lens.frustum_center) * across - 0.5],
                [0, lens.frustum_near * down, lens.frustum_top * down - 0.5],
                [0, 0, 1],
            ]
        )
        pose = np.eye(4)
        pose[:3, :3] = self._data.cam_xmat[index].reshape(3, 3) * (1, -1, -1)
        pose[:3, 3] = self._data.cam_xpos[index]
        return Calibration(intrinsics, pose)

    def simulation(self, names: Mapping[str, str]) -> Simulation:
        """For axes. `names` goes from an environment's cameras to the model's."""
        model, data = self._model, self._data
        find = functools.partial(mujoco.mj_name2id, model, mujoco.mjtObj.mjOBJ_CAMERA)

        def cameras() -> dict[str, int]:
            return {name: index for name, own in names.items() if (index := find(own)) >= 0}

        return Simulation(model, data, cameras, functools.partial(mujoco.mj_camlight, model, data))

    def close(self) -> None:
        """Free the buffers. A later frame allocates them again."""
        if self._buffers is not None:
            self._abandon()
            self._buffers = None
            _enter_context()

    @functools.cached_property
    def _scene(self) -> Any:
        model = self._model
        # These are drawn as any number of geoms. Room for them costs 2 MB in each scene of a sweep.
        uncounted = model.ntendon or model.nskin or model.nflex or model.nsensor or model.nplugin
        return mujoco.MjvScene(
            model, model.ngeom + model.nsite + 1 + _SPARE_GEOMS * bool(uncounted)
        )

    def _aim(self, camera: str, height: int, width: int) -> int:
        """Bring the scene up to date as this camera sees it, and return the camera's index."""
        model = self._model
        if not (0 < height <= _MOST_PIXELS_A_SIDE and 0 < width <= _MOST_PIXELS_A_SIDE):
            raise InputError(
                f"A frame's sides are 1 to {_MOST_PIXELS_A_SIDE} pixels, not {height} × {width}."
            )
        index: int = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, camera)
        if index < 0:
            raise unknown("camera", camera, (model.camera(i).name for i in range(model.ncam)))
        view = mujoco.MjvCamera()
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = index
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, self._data, self._options, None, view, everything, self._scene
        )
        return index

    def _perspective_lens(self, camera: str) -> Any:
        lens = self._scene.camera[0]
        if lens.orthographic:
            raise InputError(f"Depth and calibration need a perspective camera; {camera!r} is not.")
        return lens

    def _draw(self, camera: str, height: int, width: int) -> Any:
        self._aim(camera, height, width)
        _enter_context()
        if self._buffers is None:
            self._buffers = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_50)
            self._buffers.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
            self._abandon = weakref.finalize(self, _abandoned.append, self._buffers)
        buffers = self._buffers
        if _draws_in_software():
            cull(self._scene, self._model, self._data, height, width)
        if width > buffers.offWidth or height > buffers.offHeight:
            size = max(width, buffers.offWidth), max(height, buffers.offHeight)
            mujoco.mjr_resizeOffscreen(*size, buffers)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, buffers)
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, self._scene, buffers)
        return viewport


def _enter_context() -> None:
    _context().make_current()
    while _abandoned:
        _abandoned.pop().free()


@functools.cache
def _draws_in_software() -> bool:
    """A GPU draws a hidden mesh faster than Python can rule it out."""
    return "llvmpipe" in (current_renderer() or "")


@functools.cache
def _context() -> Any:
    """The process's one OpenGL context. Frames go to each model's own off-screen buffers."""
    require_backend()
    # Not mujoco.GLContext, which is GLFW's if the user imported MuJoCo before we chose.
    backend = choose_backend() if choose_backend() in ("cgl", "egl", "osmesa") else "glfw"
    context = importlib.import_module(f"mujoco.{backend}").GLContext(1, 1)
    # Registered after MuJoCo's own exit hook, so it runs while the display is still open.
    atexit.register(context.free)
    return context
