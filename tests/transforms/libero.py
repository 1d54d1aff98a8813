"""LIBERO's spec, and one raw observation with our adapter's view of it."""

import numpy as np

from robotrial.core.policy import Observation
from robotrial.core.spec import Layout, Part, Spec

LIBERO = Spec(
    action=Layout.of(
        Part("position", 3, mode="delta"),
        Part("rotation", 3, mode="delta", rotation="axis_angle"),
        Part("gripper", gripper="high_closes"),
        limit=1,
    ),
    state=Layout.of(
        Part("eef_position", 3, unit="m"),
        Part("eef_quat", 4, rotation="quat_xyzw"),
        Part("gripper_qpos", 2),
    ),
    cameras={"agentview": (256, 256), "wrist": (256, 256)},
    hold=(0, 0, 0, 0, 0, 0, -1),
)


def raw_and_ours(w):
    """The hand points down, so the quaternion's `w` is near 0 and takes either sign."""
    random = np.random.default_rng(0)
    quaternion = np.array([0.99, 0.05, -0.03, w])
    raw = {
        "front": random.integers(0, 256, (256, 256, 3), dtype=np.uint8),
        "hand": random.integers(0, 256, (256, 256, 3), dtype=np.uint8),
        "position": np.array([-0.21, 0.01, 1.17]),
        "quaternion": quaternion / np.linalg.norm(quaternion),
        "fingers": np.array([0.039, -0.038]),
    }
    state = np.concatenate([raw["position"], raw["quaternion"], raw["fingers"]])
    images = {"agentview": np.flipud(raw["front"]), "wrist": np.flipud(raw["hand"])}
    return raw, Observation(state, images, instruction="pick up the bowl", step=3)
