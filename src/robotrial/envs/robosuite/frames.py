"""Draws, only on demand, the frame that robosuite would have drawn during the step."""

from __future__ import annotations

from typing import Any

from robotrial.core.spec import Image
from robotrial.physics.cameras import Cameras
from robotrial.physics.simulator import mujoco

_PLACED = (
    *("xpos", "xquat", "xmat", "geom_xpos", "geom_xmat", "site_xpos", "site_xmat"),
    *("cam_xpos", "cam_xmat", "light_xpos", "light_xdir", "subtree_com"),
)


class HeldFrame(Cameras):
    """Shows the scene as it was at the last `hold`, without the collision shapes.

    robosuite samples its cameras on a timer of their own, which can fire before a step's last
    physics step. Under LIBERO it always does.
    """

    def __init__(self, sim: Any) -> None:
        self.sim = sim
        model = sim.model._model
        super().__init__(model, mujoco.MjData(model))
        self._options.geomgroup[0] = 0

    def hold(self) -> None:
        for name in _PLACED:
            getattr(self._data, name)[:] = getattr(self.sim.data._data, name)
        # LIBERO lights its stove by colouring a site, after the cameras have been sampled.
        self._site_colours = self._model.site_rgba.copy()

    def render(self, camera: str, height: int, width: int) -> Image:
        live = self._model.site_rgba.copy()
        self._model.site_rgba = self._site_colours
        try:
            return super().render(camera, height, width)
        finally:
            self._model.site_rgba = live
