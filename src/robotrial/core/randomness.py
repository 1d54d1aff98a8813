"""The global generators, from which policies and simulators often draw without saying so."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from robotrial.core.machine import surely_has_no_gpu

T = TypeVar("T")
U = TypeVar("U")


def seed_globals(seed: int) -> None:
    """Seed Python's, NumPy's and, if it is in use, PyTorch's."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        # Seeding GPUs that are not there takes half a millisecond, and this precedes every call.
        (torch.default_generator if surely_has_no_gpu() else torch).manual_seed(seed)


def save_globals() -> Callable[[], None]:
    """Returns a function that puts the generators back as they are now."""
    states: list[tuple[Callable[[Any], object], object]] = [
        (random.setstate, random.getstate()),
        (np.random.set_state, np.random.get_state()),  # noqa: NPY002
    ]
    if torch := sys.modules.get("torch"):
        states.append((torch.set_rng_state, torch.get_rng_state()))
        if torch.cuda.is_initialized():
            states.append((torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))

    def restore() -> None:
        for put_back, state in states:
            put_back(state)

    return restore


def draw_globals() -> tuple[float, ...]:
    """One number from each generator."""
    torch = sys.modules.get("torch")
    return random.random(), np.random.random(), torch.rand(1).item() if torch else 0.0  # noqa: NPY002


def with_own_globals(function: Callable[[T], U]) -> Callable[[T], U]:
    """The function with a stream of its own, which goes on whatever is drawn between its calls."""
    resume = save_globals()

    def call(argument: T) -> U:
        nonlocal resume
        resume()
        result = function(argument)
        resume = save_globals()
        return result

    return call


@contextmanager
def globals_restored() -> Iterator[None]:
    """So that evaluating in a training script leaves the training's randomness as it was."""
    restore = save_globals()
    try:
        yield
    finally:
        restore()
