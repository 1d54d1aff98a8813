"""One LIBERO task behind the environment protocol."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.environment import Simulation, Start
from robotrial.core.errors import InputError
from robotrial.core.spec import Array
from robotrial.envs.quiet import quietly
from robotrial.envs.robosuite.environment import UNWATCHED, Robosuite

_WHERE_ASSETS_ARE = "Name the folder that holds `scenes` with --env-arg assets=FOLDER."
_MOST_MODELS_KEPT = 4
_recently_reset: list[Libero] = []
"""A compiled model takes hundreds of megabytes, and a worker may hold ninety tasks."""


def find_assets(given: object) -> Path:
    """The given folder, or else the one that hf-libero has or downloads."""
    if given is None:
        with quietly():
            libero = import_module("libero.libero")
        with redirect_stdout(sys.stderr):
            given = libero.get_assets_path()
    folder = Path(str(given)).expanduser().resolve()
    if not (folder / "scenes").is_dir():
        raise InputError(f"LIBERO's assets are not in {folder}. {_WHERE_ASSETS_ARE}")
    return folder


def make_simulator(bddl: Path, assets: Path) -> Any:
    with quietly():
        # hf-libero has no setting for this, and ignores the `assets` of its configuration file.
        vars(import_module("libero.libero"))["_assets_path_cache"] = str(assets)
        wrapper = import_module("libero.libero.envs.env_wrapper")
        try:
            return wrapper.ControlEnv(str(bddl), **UNWATCHED)
        except (FileNotFoundError, ValueError) as error:
            raise InputError(
                f"Cannot build {bddl.stem} from {assets}: {error}. {_WHERE_ASSETS_ARE}"
            ) from error


class Libero(Robosuite):
    """A start is a stored state, then the settling steps. The seed places only the fixtures."""

    def __init__(
        self,
        wrapper: Any,
        instruction: str,
        objects: bool,
        camera: object,
        size: tuple[int, int],
        states: Array,
        settling: Sequence[Sequence[float]],
    ) -> None:
        # The wrapper's own reset is passed over: it swallows every error and tries for ever.
        super().__init__(wrapper.env, instruction, objects, camera, size)
        self._wrapper = wrapper
        self._states = states
        self._settling = settling
        self._samplers = len(self._env.object_property_initializers)

    def simulation(self) -> Simulation:
        bodies, names = self._env.obj_body_id, self._env.obj_of_interest
        targets = [bodies[name] for name in names if name in self._env.objects_dict]
        return replace(super().simulation(), targets=tuple(targets[:1]))

    def close(self) -> None:
        if self in _recently_reset:
            _recently_reset.remove(self)
        super().close()

    def _make_room(self) -> None:
        """Close the task that has rested longest. Its next reset compiles a model anyway."""
        _recently_reset[:] = [*(task for task in _recently_reset if task is not self), self]
        if len(_recently_reset) > _MOST_MODELS_KEPT:
            _recently_reset[0].close()

    def _place(self, start: Start) -> None:
        if not 0 <= start.index < len(self._states):
            raise InputError(
                f"This LIBERO task has {len(self._states)} stored starts, so start {start.index} "
                "would repeat one. Run fewer trials."
            )
        self._make_room()
        # Each reset adds to this list, and each item draws a number before the fixtures do, so
        # their places would depend on how many episodes came before.
        del self._env.object_property_initializers[self._samplers :]
        super()._place(start)
        self._observation = self._wrapper.set_init_state(self._states[start.index].copy())
        for action in self._settling:
            self._observation = self._env.step(np.array(action))[0]
