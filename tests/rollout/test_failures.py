import numpy as np
import pytest

from robotrial import Steps, Task
from robotrial.rollout.failures import classify

MOVING = np.arange(80.0)[:, None]
STUCK = np.minimum(MOVING, 20)
WATCHED = Task("t", 80, incidents=("reached",))


def steps(state, *kinds):
    return Steps(None, state, *[None] * 7, tuple((0, kind, "") for kind in kinds), None)


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        (steps(MOVING), "never_reached"),
        (steps(MOVING, "reached", "missed_grasp"), "missed_grasp"),
        (steps(MOVING, "reached", "grasped", "dropped", "missed_grasp"), "dropped"),
        (steps(MOVING, "reached", "missed_grasp", "grasped"), "timeout"),
        (steps(MOVING, "collision", "wrong_object"), "wrong_object"),
        (steps(MOVING, "collision"), "collision"),
        (steps(STUCK, "reached"), "stalled"),
    ],
)
def test_the_class_follows_from_the_incidents(trial, expected):
    assert classify(trial, WATCHED, True, {}) == expected


def test_never_reached_needs_an_environment_that_can_tell():
    assert classify(steps(MOVING), Task("t", 80), True, {}) == "timeout"
    assert classify(steps(STUCK), Task("t", 80), False, {}) == "terminated"
