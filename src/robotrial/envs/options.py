"""Checks the values of `--env-arg`, which arrive as any YAML value."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral, Real

from robotrial.core.errors import InputError, unknown

GYM_SETTINGS = ("success", "min_return", "hold", "control_hz", "instruction", "max_episode_steps")
"""The arguments that the Gymnasium adapter keeps. All others go to the environment."""
_LARGEST_IMAGE = 4096


def one_of(kind: str, value: object, choices: Iterable[str]) -> str:
    valid = list(choices)
    if value is None:
        raise InputError(f"Name a {kind}. Choices: {', '.join(valid)}.")
    if not isinstance(value, str) or value not in valid:
        raise unknown(kind, str(value), valid)
    return value


def some_of(kind: str, value: object, choices: Iterable[str]) -> tuple[str, ...]:
    """One name or a list of them, without repeats."""
    valid = list(choices)
    names = value if isinstance(value, list | tuple) and value else [value]
    return tuple(dict.fromkeys(one_of(kind, name, valid) for name in names))


def shows_objects(state: object) -> bool:
    return one_of("state", state, ("robot", "objects")) == "objects"


def whole_number(name: str, value: object, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        limit = "1 or more" if most == math.inf else f"from 1 to {most}"
        raise InputError(f"{name} must be a whole number, {limit}, not {value!r}.")
    return int(value)


def number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


def frame_size(image_size: object) -> tuple[int, int]:
    """Height and width, from one number or from [height, width]."""
    height = width = image_size
    if isinstance(image_size, list | tuple) and len(image_size) == 2:
        height, width = image_size
    name = "image_size (one number, or [height, width])"
    return whole_number(name, height, _LARGEST_IMAGE), whole_number(name, width, _LARGEST_IMAGE)
