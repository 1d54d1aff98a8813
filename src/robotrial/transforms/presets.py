"""Mappings that give a model what its own project's evaluation script gives it."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic import JsonValue

from robotrial.core.errors import InputError
from robotrial.core.study import PolicyEntry


@dataclass(frozen=True)
class Preset:
    """A named list of transforms."""

    steps: tuple[JsonValue, ...]
    action_steps: int | None = None
    """How many actions of a chunk the script executes, where the script decides that."""


# The scripts turn LIBERO's raw frames by 180 degrees. Raw frames are upside down and ours are
# upright, so what is left is a mirror. None of them negates a quaternion whose w is negative.
_LIBERO: tuple[JsonValue, ...] = (
    {"flip": "left_right"},
    {"state": ["eef_position", "eef_quat", "gripper_qpos"]},
    {"state_rotation": "axis_angle"},
)

PRESETS = {
    "openpi-libero": Preset(
        (
            *_LIBERO,
            {"resize": {"size": 224, "pad": True}},
            {"rename": {"agentview": "observation/image", "wrist": "observation/wrist_image"}},
        ),
        action_steps=5,
    ),
    # Its vla-eval server resizes, crops and turns the gripper round. It reads the first camera.
    "openvla-libero": Preset(
        (
            *_LIBERO,
            {"cameras": ["agentview", "wrist"]},
            {"gripper": {"open": -1, "closed": 1, "threshold": 0}},
        )
    ),
    "groot-libero": Preset(
        (
            *_LIBERO,
            {"rename": {"agentview": "image", "wrist": "wrist_image"}},
            {"gripper": {"open": 1, "closed": 0, "threshold": 0.5}},
        ),
        action_steps=8,
    ),
    "lerobot-libero": Preset((*_LIBERO, {"rename": {"agentview": "image", "wrist": "image2"}})),
    "lerobot-metaworld": Preset(({"flip": {"direction": "both", "cameras": ["corner2"]}},)),
}

# A robotrial server declares what its model expects, which is checked like any policy's spec.
_ON_LIBERO = {"openpi": "openpi-libero", "groot": "groot-libero", "lerobot": "lerobot-libero"}


def default_preset(env_name: str, policy_source: str) -> str | None:
    """The preset for a policy that declares no mapping, or None if it takes things as they are."""
    env, kind = env_name.partition(":")[0], policy_source.partition(":")[0]
    if (env, kind) == ("metaworld", "lerobot"):
        raise InputError(
            "LeRobot's Meta-World has its camera moved and turned, and its own instructions. For a "
            "checkpoint trained on that, add --env-arg protocol=lerobot --mapping "
            "lerobot-metaworld. For one trained on Meta-World as shipped, add --mapping '[]'."
        )
    if env != "libero":
        return None
    if kind == "vla-eval":
        raise InputError(
            "A vla-eval server does not say which way up its model wants LIBERO's frames. Give it "
            "--mapping openvla-libero, which is how vla-eval feeds its servers, or your own."
        )
    return _ON_LIBERO.get(kind)


def with_default_preset(entry: PolicyEntry, env: object) -> PolicyEntry:
    """The entry with its environment's preset, if it declares no mapping and both are named."""
    if entry.mapping is not None or entry.live or not isinstance(env, str):
        return entry
    preset = default_preset(env, entry.policy)
    return entry.model_copy(update={"mapping": (preset,) if preset else ()})
