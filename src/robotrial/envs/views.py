"""The camera methods of every adapter whose simulator is MuJoCo."""

from __future__ import annotations

from robotrial.core.environment import Simulation
from robotrial.core.policy import Calibration
from robotrial.core.spec import Array, Image, Spec
from robotrial.physics.cameras import Cameras

_MOST_SCENES_DRAWN = 4
_recently_drawn: list[Cameras] = []
"""A scene's textures and shadow map are large, and a worker may hold ninety tasks."""


class Views:
    """A subclass sets `spec` and `_cameras`."""

    spec: Spec
    _cameras: Cameras

    def render(self, camera: str) -> Image:
        return self._drawing().render(*self._view(camera))

    def depth(self, camera: str) -> Array:
        return self._drawing().depth(*self._view(camera))

    def calibration(self, camera: str) -> Calibration:
        return self._cameras.calibration(*self._view(camera))

    def simulation(self) -> Simulation:
        return self._cameras.simulation({name: self._view(name)[0] for name in self.spec.cameras})

    def close(self) -> None:
        self._free_buffers()

    def _view(self, camera: str) -> tuple[str, int, int]:
        """The camera's name in the model, and its height and width."""
        return camera, *self.spec.cameras[camera]

    def _drawing(self) -> Cameras:
        if self._cameras not in _recently_drawn:
            _recently_drawn.append(self._cameras)
            if len(_recently_drawn) > _MOST_SCENES_DRAWN:
                _recently_drawn.pop(0).close()
        return self._cameras

    def _free_buffers(self) -> None:
        if self._cameras in _recently_drawn:
            _recently_drawn.remove(self._cameras)
        self._cameras.close()
