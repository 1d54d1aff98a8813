"""Weights, and the layers that use them. Names and shapes are those of a PyTorch `state_dict`."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.records import Factor
from robotrial.core.spec import Array

SHIPPED = Path(__file__).parent / "weights"
_MOST_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Weights:
    """A model's arrays, and what it knows of its own training."""

    arrays: Mapping[str, Array]
    factors: Mapping[str, Factor]

    @classmethod
    def load(cls, path: Path) -> Weights:
        """Numbers come back as float32. Nothing is unpickled."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(each.file_size for each in archive.infolist()) > _MOST_BYTES:
                    raise ValueError(f"it unpacks to over {_MOST_BYTES >> 20} MB")
            with np.load(path, allow_pickle=False) as stored:
                arrays = dict(stored)
            factors = dict(json.loads(str(arrays.pop("factors"))))
        except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path} is not a checkpoint of a reference policy ({error}). "
                "Give an .npz file that a script in training/ wrote."
            ) from None
        numbers = {k: v.astype(np.float32) for k, v in arrays.items() if v.dtype.kind == "f"}
        return cls(arrays | numbers, factors)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, factors=json.dumps(dict(self.factors)), **self.arrays)  # type: ignore[arg-type]

    def __getitem__(self, name: str) -> Array:
        if name not in self.arrays:
            raise InputError(f"The checkpoint has no {name!r}: it belongs to another policy.")
        return self.arrays[name]

    def layers(self, network: str) -> list[tuple[Array, Array]]:
        """The weight and bias of each layer of an `nn.Sequential` that has a ReLU between them."""
        count = sum(name.startswith(f"{network}.") for name in self.arrays) // 2
        names = [f"{network}.{2 * index}" for index in range(max(count, 1))]
        return [(self[f"{name}.weight"], self[f"{name}.bias"]) for name in names]


class Perceptron:
    """Linear layers with a ReLU between them, applied along the last axis."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._layers = [(weight.T.copy(), bias) for weight, bias in weights.layers(name)]

    def __call__(self, inputs: Array) -> Array:
        values = np.asarray(inputs, dtype=np.float32)
        for index, (weight, bias) in enumerate(self._layers):
            values = (np.maximum(values, 0) if index else values) @ weight + bias
        return values


class Convolution:
    """On height × width × channels. A stride of 1 pads with zeros, to keep the size."""

    def __init__(self, weight: Array, bias: Array, stride: int = 1, dilation: int = 1) -> None:
        self._matrix = weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)).copy()
        self._bias, self._stride, self._dilation = bias, stride, dilation
        self._span = dilation * (weight.shape[-1] - 1) + 1

    def __call__(self, maps: Array) -> Array:
        span, stride, dilation = self._span, self._stride, self._dilation
        if margin := span // 2 if stride == 1 else 0:
            maps = np.pad(maps, ((margin, margin), (margin, margin), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(maps, (span, span), axis=(0, 1))
        patches = windows[::stride, ::stride, :, ::dilation, ::dilation].transpose(0, 1, 3, 4, 2)
        outputs: Array = patches.reshape(-1, len(self._matrix)) @ self._matrix + self._bias
        return outputs.reshape(*patches.shape[:2], -1)


def softmax(logits: Array, axis: int = -1) -> Array:
    odds = np.exp(logits - logits.max(axis=axis, keepdims=True))
    shares: Array = odds / odds.sum(axis=axis, keepdims=True)
    return shares
