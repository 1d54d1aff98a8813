"""Why a trial failed, read from its steps. The first class that fits is the one."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from robotrial.core.environment import Task
from robotrial.core.errors import InputError
from robotrial.core.steps import Steps
from robotrial.core.user_code import explain

FailureRule = Callable[[Steps], bool]

_FEWEST_STILL_STEPS = 10
_STILL_SHARE_OF_RANGE = 0.02


def classify(steps: Steps, task: Task, timed_out: bool, own: Mapping[str, FailureRule]) -> str:
    """The user's own classes come first, then ours from the most telling to the least."""
    for name, rule in own.items():
        try:
            if rule(steps):
                return name
        except Exception as error:
            raise InputError(f"The failure class {name!r} raised {explain(error)}") from error
    kinds = [kind for _, kind, _ in steps.incidents]
    # A slip that the policy recovered from is not why it failed.
    grasp = [kind for kind in kinds if kind in ("grasped", "dropped", "missed_grasp")]
    empty_handed = bool(grasp) and grasp[-1] != "grasped"
    classes = {
        "wrong_object": "wrong_object" in kinds,
        "dropped": empty_handed and "dropped" in grasp,
        "missed_grasp": empty_handed,
        "collision": "collision" in kinds,
        "never_reached": "reached" in task.incidents and "reached" not in kinds,
        "stalled": timed_out and _stood_still(steps),
        "timeout": timed_out,
    }
    return next((name for name, fits in classes.items() if fits), "terminated")


def _stood_still(steps: Steps) -> bool:
    """Whether, in the last quarter, the state barely moved for how far it had moved in all."""
    last_quarter = steps.state[-(len(steps.state) // 4) :]
    if len(steps.state) // 4 < _FEWEST_STILL_STEPS or not steps.state.size:
        return False
    recent, overall = (np.linalg.norm(np.ptp(rows, axis=0)) for rows in (last_quarter, steps.state))
    return bool(recent <= _STILL_SHARE_OF_RANGE * overall)
