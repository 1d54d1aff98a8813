"""Between Gymnasium's nested spaces and flat vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.core.errors import InputError
from robotrial.core.pictures import picture_size
from robotrial.core.spec import Array, Image, Layout, Part

_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class _Leaf:
    """A space that holds no other, and the keys that lead to it."""

    path: tuple[str | int, ...]
    space: Any

    def name(self, default: str) -> str:
        return ".".join(map(str, self.path)) or default

    def pick(self, value: Any) -> Any:
        for key in self.path:
            value = value[key]
        return value


def _leaves(space: Any, path: tuple[str | int, ...] = ()) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, child in inner:
            yield from _leaves(child, (*path, key))
    else:
        yield _Leaf(path, space)


def _unsupported(role: str, leaf: _Leaf) -> InputError:
    return InputError(
        f"The {role} {leaf.name('space')} is a {type(leaf.space).__name__}, which has no fixed "
        "length. Wrap the environment so that it uses Box or discrete spaces."
    )


def _image_size(space: Any) -> tuple[int, int] | None:
    """Height and width of an RGB image, with its channels last or first."""
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    return picture_size(space.shape) if is_bytes else None


class Observations:
    """Splits an observation into a state vector, camera frames and text."""

    def __init__(self, space: Any) -> None:
        self._numbers: list[_Leaf] = []
        self._texts: list[_Leaf] = []
        self._images: dict[str, _Leaf] = {}
        self.cameras: dict[str, tuple[int, int]] = {}
        for leaf in _leaves(space):
            if size := _image_size(leaf.space):
                self._images[leaf.name("image")] = leaf
                self.cameras[leaf.name("image")] = size
            elif isinstance(leaf.space, _NUMERIC):
                self._numbers.append(leaf)
            elif isinstance(leaf.space, spaces.Text):
                self._texts.append(leaf)
            else:
                raise _unsupported("observation", leaf)
        self.layout = Layout.of(
            *(Part(leaf.name("observation"), spaces.flatdim(leaf.space)) for leaf in self._numbers)
        )

    def state(self, observation: Any) -> Array:
        """In the space's order. A discrete value is one-hot, as in `gymnasium.spaces.flatten`."""
        pieces: list[Any] = [
            np.ravel(leaf.pick(observation))
            if isinstance(leaf.space, spaces.Box)
            else spaces.flatten(leaf.space, leaf.pick(observation))
            for leaf in self._numbers
        ]
        return np.concatenate(pieces, dtype=np.float64) if pieces else np.empty(0)

    def image(self, observation: Any, camera: str) -> Image:
        frame = np.asarray(self._images[camera].pick(observation))
        return (frame if frame.shape[2] == 3 else frame.transpose(1, 2, 0)).copy()

    def text(self, observation: Any) -> str:
        return " ".join(leaf.pick(observation) for leaf in self._texts)


class Actions:
    """Turns a flat vector into a member of the space. A discrete choice is one number."""

    def __init__(self, space: Any) -> None:
        self._space = space
        leaves = list(_leaves(space))
        bounds = [_bounds(leaf) for leaf in leaves]
        self._low, self._high = np.concatenate(bounds, axis=1, dtype=np.float64)
        parts = tuple(
            Part(leaf.name("action"), len(low))
            for leaf, (low, _) in zip(leaves, bounds, strict=True)
        )
        self.layout = Layout(len(self._low), parts, _if_finite(self._low), _if_finite(self._high))
        places = [place for _, place in self.layout.slices()]
        self._places = list(zip(leaves, places, strict=True))

    def convert(self, action: Array) -> tuple[Any, Array]:
        """The nearest member of the space, and the same as a flat vector."""
        executed = np.clip(action, self._low, self._high)
        members = []
        for leaf, place in self._places:
            whole = leaf.space.dtype.kind != "f"
            piece = (np.rint(executed[place]) if whole else executed[place]).astype(
                leaf.space.dtype
            )
            executed[place] = piece
            is_choice = isinstance(leaf.space, spaces.Discrete)
            members.append(int(piece[0]) if is_choice else piece.reshape(leaf.space.shape))
        return _nest(self._space, iter(members)), executed


def _bounds(leaf: _Leaf) -> tuple[Array, Array]:
    space = leaf.space
    if isinstance(space, spaces.Box):
        return space.low.ravel(), space.high.ravel()
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape).ravel(), np.ones(space.shape).ravel()
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return np.ravel(space.start), np.ravel(space.start + choices - 1)
    raise _unsupported("action", leaf)


def _if_finite(bound: Array) -> tuple[float, ...] | None:
    return tuple(bound.tolist()) if np.isfinite(bound).all() else None


def _nest(space: Any, members: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nest(child, members) for key, child in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nest(child, members) for child in space.spaces)
    return next(members)
