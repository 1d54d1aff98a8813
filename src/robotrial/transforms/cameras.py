"""Which cameras a policy is shown, and under which names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Observation
from robotrial.core.spec import Spec
from robotrial.transforms.base import Transform

Value = TypeVar("Value")


def check_cameras(names: Iterable[str], spec: Spec) -> None:
    """Raise `InputError` for a name that is no camera of `spec`."""
    for name in names:
        if name not in spec.cameras:
            raise unknown("camera", name, spec.cameras)


class _Rekey(Transform):
    """Changes the keys of everything that is kept by camera."""

    shorthand = "names"

    def rekey(self, by_camera: Mapping[str, Value]) -> dict[str, Value]:
        raise NotImplementedError

    def pictures(self, observation: Observation, spec: Spec) -> Observation:
        return replace(
            observation,
            images=self.rekey(observation.images),
            depth=self.rekey(observation.depth),
            calibration=self.rekey(observation.calibration),
        )


class Rename(_Rekey):
    """Gives cameras the policy's names for them."""

    names: dict[str, str]

    def spec(self, spec: Spec) -> Spec:
        check_cameras(self.names, spec)
        cameras = self.rekey(spec.cameras)
        if len(cameras) < len(spec.cameras):
            raise InputError("Two cameras would have the same name. Rename both, or drop one.")
        return replace(spec, cameras=cameras)

    def source_camera(self, name: str) -> str:
        return next((old for old, new in self.names.items() if new == name), name)

    def rekey(self, by_camera: Mapping[str, Value]) -> dict[str, Value]:
        return {self.names.get(name, name): value for name, value in by_camera.items()}


class KeepCameras(_Rekey):
    """Keeps only these cameras, in this order."""

    names: list[str]

    def spec(self, spec: Spec) -> Spec:
        check_cameras(self.names, spec)
        return replace(spec, cameras=self.rekey(spec.cameras))

    def rekey(self, by_camera: Mapping[str, Value]) -> dict[str, Value]:
        return {name: by_camera[name] for name in self.names if name in by_camera}
