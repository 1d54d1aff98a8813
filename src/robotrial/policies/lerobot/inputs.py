"""Which camera and which numbers of the state feed each input of a checkpoint."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from lerobot.processor import RenameObservationsProcessorStep

from robotrial.core.dataset import lerobot_camera_name
from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Observation
from robotrial.core.spec import Layout, Spec
from robotrial.policies.lerobot.network import ACTION, Network

_VECTORS = ("observation.state", "observation.environment_state")
"""In the order in which they share our one state."""
_MASK_ABSENT_CAMERAS = ("smolvla", "pi0", "pi05", "pi0_fast", "xvla")
_RESIZING_FIELDS = ("resize_imgs_with_padding", "image_resolution")
_RESIZING_TYPES = ("fastwam", "lingbot_va")


@dataclass(frozen=True)
class _Picture:
    key: str
    """As in the training data, and so as the preprocessor takes it."""
    names: tuple[str, ...]
    """The camera names that stand for it. The first is the one in use."""
    shape: tuple[int, int] | None
    """None where the model resizes whatever it is given."""
    model_key: str
    """After the preprocessor has renamed it."""

    @property
    def camera(self) -> str:
        return self.names[0]

    def check(self, shape: tuple[int, ...]) -> None:
        if self.shape is not None and tuple(shape) != self.shape:
            step = f"resize: {{size: {list(self.shape)}, cameras: [{self.camera}]}}"
            raise InputError(
                f"The checkpoint takes {self.shape[0]} × {self.shape[1]} pictures, but the camera "
                f"{self.camera!r} gives {shape[0]} × {shape[1]}. Render at that size, or add "
                f"to the end of the policy's mapping: `{step}`."
            )


@dataclass(frozen=True)
class Inputs:
    """What a checkpoint takes and gives."""

    pictures: tuple[_Picture, ...]
    vectors: dict[str, int]
    """Key to size."""
    action_size: int

    @classmethod
    def of(cls, network: Network, spec: Spec | None) -> Inputs:
        """Raises `InputError` if statistics are missing, or the checkpoint does not fit `spec`."""
        features = _used_features(network)
        for key, feature in features.items():
            network.check_normalisation(key, feature.type)
        network.check_normalisation(ACTION, "ACTION")
        in_data = _keys_in_data(network)
        resizes = network.config.type in _RESIZING_TYPES or any(
            getattr(network.config, field, None) for field in _RESIZING_FIELDS
        )
        pictures = tuple(
            _Picture(
                in_data.get(key, key),
                (
                    lerobot_camera_name(in_data.get(key, key)),
                    lerobot_camera_name(key),
                    in_data.get(key, key),
                ),
                None if resizes else (feature.shape[1], feature.shape[2]),
                key,
            )
            for key, feature in features.items()
            if feature.type == "VISUAL"
        )
        vectors = {
            in_data.get(key, key): _size(network, key, features[key])
            for key in _VECTORS
            if key in features
        }
        inputs = cls(pictures, vectors, network.config.output_features[ACTION].shape[0])
        return inputs if spec is None else inputs._fitted_to(spec)

    @property
    def spec(self) -> Spec:
        return Spec(
            action=Layout(self.action_size),
            state=Layout(sum(self.vectors.values())) if self.vectors else None,
            cameras={each.camera: each.shape for each in self.pictures if each.shape},
        )

    def batch(self, observations: Sequence[Observation]) -> dict[str, Any]:
        """One step of each trial, as LeRobot's evaluator hands it to the preprocessor."""
        batch: dict[str, Any] = {"task": [each.instruction for each in observations]}
        for picture in self.pictures:
            if picture.camera not in observations[0].images:
                raise unknown("camera", picture.camera, observations[0].images)
            frames = torch.from_numpy(np.stack([o.images[picture.camera] for o in observations]))
            picture.check(frames.shape[1:3])
            batch[picture.key] = frames.permute(0, 3, 1, 2).contiguous().float() / 255
        if self.vectors:
            states = torch.from_numpy(np.stack([each.state for each in observations])).float()
            self._check_state(states.shape[1])
            pieces = states.split(list(self.vectors.values()), dim=1)
            batch.update(zip(self.vectors, pieces, strict=True))
        return batch

    def _fitted_to(self, spec: Spec) -> Inputs:
        pictures = _match_cameras(self.pictures, list(spec.cameras))
        for picture in pictures:
            picture.check(spec.cameras[picture.camera])
        if self.vectors and spec.state is not None:
            self._check_state(spec.state.size, spec.state)
        if spec.action is not None and spec.action.size != self.action_size:
            raise InputError(
                f"The checkpoint gives actions of {self.action_size} numbers, but the environment "
                f"takes {spec.action.size}. Check that it was trained for this environment."
            )
        return replace(self, pictures=pictures)

    def _check_state(self, size: int, layout: Layout | None = None) -> None:
        if size != sum(self.vectors.values()):
            wanted = ", then ".join(f"{key} ({count})" for key, count in self.vectors.items())
            parts = ", ".join(f"{p.name} ({p.size})" for p in (layout.parts if layout else ()))
            objects = (
                " Object state comes with `--env-arg state=objects`, or for a dataset with "
                f"`state: [{', '.join(self.vectors)}]`."
            )
            raise InputError(
                f"The checkpoint takes {wanted}, but the state has {size} numbers"
                f"{parts and ': ' + parts}. Choose them with `state` in the policy's mapping."
                + (objects if "observation.environment_state" in self.vectors else "")
            )


def _used_features(network: Network) -> dict[str, Any]:
    """The inputs that training fed.

    A fine-tuned VLA's config keeps its base model's cameras; its statistics are of the real ones.
    """
    config = network.config
    if not config.input_features or ACTION not in (config.output_features or {}):
        raise InputError("The checkpoint's config.json does not list its inputs and its action.")
    unused = {key for key in config.image_features if ".empty_camera_" in key}
    unseen = {key for key in config.image_features if not network.statistics(key)}
    if config.type in _MASK_ABSENT_CAMERAS and len(unseen) < len(config.image_features):
        unused |= unseen
    features = {key: each for key, each in config.input_features.items() if key not in unused}
    for key, feature in features.items():
        colour = feature.type == "VISUAL" and len(feature.shape) == 3 and feature.shape[0] == 3
        if not colour and key not in _VECTORS:
            raise InputError(
                f"The checkpoint takes {key!r}, shaped {list(feature.shape)}. Only RGB pictures, "
                f"{' and '.join(_VECTORS)} can be fed to it."
            )
    return features


def _keys_in_data(network: Network) -> dict[str, str]:
    """The model's keys to the training data's, where training renamed them."""
    return {
        new: old
        for step in network.before.steps
        if isinstance(step, RenameObservationsProcessorStep)
        for old, new in step.rename_map.items()
    }


def _size(network: Network, key: str, feature: Any) -> int:
    """The statistics are of the training data, while the config may be the base model's."""
    mean = network.statistics(key).get("mean")
    return int(feature.shape[0] if mean is None else mean.shape[-1])


def _match_cameras(pictures: tuple[_Picture, ...], cameras: list[str]) -> tuple[_Picture, ...]:
    if len(pictures) == len(cameras) == 1:
        return (replace(pictures[0], names=(cameras[0],)),)
    found = [next((name for name in each.names if name in cameras), None) for each in pictures]
    lacking = [
        each.camera
        for index, (each, name) in enumerate(zip(pictures, found, strict=True))
        if name is None or name in found[:index]
    ]
    if not lacking:
        return tuple(
            replace(each, names=(name,)) for each, name in zip(pictures, found, strict=True) if name
        )
    spare = [name for name in cameras if name not in found]
    problem = (
        f"The checkpoint takes the cameras {[each.camera for each in pictures]}, "
        f"but the environment gives {cameras}."
    )
    if len(spare) < len(lacking):
        raise InputError(f"{problem} Use an environment that has them all.")
    rename = json.dumps(dict(zip(spare, lacking, strict=False)), ensure_ascii=False)
    raise InputError(
        f"{problem} Say which is which at the end of the policy's mapping, as in "
        f"`rename: {rename}`."
    )
