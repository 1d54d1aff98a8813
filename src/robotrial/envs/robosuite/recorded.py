"""Puts robosuite or LIBERO at a demonstration's first simulator state."""

from __future__ import annotations

from typing import Any

import numpy as np

from robotrial.core.checks import Track
from robotrial.core.dataset import Episode
from robotrial.core.errors import InputError

_STEPS = 40
_TOLERANCE = 0.05


def restore(adapter: Any, episode: Episode) -> Track:
    """After a reset. The track is the arms' joints over the first two seconds.

    A state holds neither the objects' sizes nor the fixtures' places, so contacts would differ.
    """
    env, states = adapter._env, episode.columns.get("states")
    size = len(env.sim.get_state().flatten())
    if states is None or states.shape[1:] != (size,):
        raise InputError(f"Needs the simulator's states: a column `states` of {size} numbers.")
    env.sim.set_state_from_flattened(np.array(states[0], dtype=np.float64))
    env.sim.forward()
    for robot in env.robots:
        for controller in getattr(robot, "part_controllers", {0: None}).values():
            _recentre(controller or robot.controller)
    adapter._observation = env._get_observations(force_update=True)
    joints = np.concatenate([robot._ref_joint_pos_indexes for robot in env.robots])
    names = tuple(f"joint {index + 1}" for index in range(len(joints)))
    recorded = states[:_STEPS, joints + 1]  # after the time
    return Track(recorded, lambda: np.array(env.sim.data.qpos[joints]), names, _TOLERANCE, "rad")


def _recentre(controller: Any) -> None:
    """It would otherwise pull the arm toward the pose of the reset."""
    if hasattr(controller, "initial_joint"):
        controller.update(force=True)
        controller.update_initial_joints(controller.joint_pos)
