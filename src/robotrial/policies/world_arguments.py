"""Checks of what `predict` is given, for the world action models that come with robotrial."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np

from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Future, Observation
from robotrial.core.spec import Array

MOST_STEPS = 1000


def step_counts(defaults: Mapping[str, int], asked: Mapping[str, int] | None) -> dict[str, int]:
    """The defaults, with those that were asked for in their place."""
    for name, steps in (asked or {}).items():
        if name not in defaults:
            raise unknown("step count", name, defaults)
        whole = isinstance(steps, Integral) and not isinstance(steps, bool)
        if not whole or not 1 <= steps <= MOST_STEPS:
            raise InputError(f"`{name}` is a whole number from 1 to {MOST_STEPS}, not {steps!r}.")
    return {name: int(steps) for name, steps in {**defaults, **(asked or {})}.items()}


def check_mode(future: Future | str, supports: frozenset[str], model: str) -> None:
    """Refuse a `future` that the model cannot honour."""
    if isinstance(future, Future):
        if "inject" not in supports:
            raise InputError(f"{model} cannot be given a future.")
    elif future not in ("own", "skip"):
        raise unknown("future", str(future), ("own", "skip"))
    elif future == "skip" and "skip" not in supports:
        raise InputError(f"{model} has no action-only mode.")


def latent_of(future: Future, offsets: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """The latent of a future that has these offsets, and this shape at each."""
    wanted = (len(offsets), *shape)
    given = None if future.latent is None else np.shape(future.latent)
    if tuple(future.offsets) != offsets or given != wanted:
        raise InputError(
            f"The future has the offsets {tuple(future.offsets)} and "
            f"{'no latent' if given is None else f'a latent shaped {given}'}, but the model takes "
            f"the offsets {offsets} and a latent shaped {wanted}."
        )
    return np.asarray(future.latent, np.float32)


def check_later(later: Sequence[Observation], offsets: tuple[int, ...]) -> None:
    if len(later) != len(offsets):
        raise InputError(
            f"encode takes one observation for each of the offsets {offsets}, not {len(later)}."
        )
