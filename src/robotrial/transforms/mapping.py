"""From the list in a study to the chain of transforms that the loop applies."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from pydantic import JsonValue, ValidationError

from robotrial.core.errors import InputError, PolicyFault, unknown
from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Spec
from robotrial.transforms.base import Transform
from robotrial.transforms.cameras import KeepCameras, Rename, check_cameras
from robotrial.transforms.gripper import Gripper
from robotrial.transforms.images import Crop, Flip, Pad, Resize
from robotrial.transforms.layout import ActionLayout, StateLayout
from robotrial.transforms.motion import Absolute, Delta
from robotrial.transforms.presets import PRESETS, Preset
from robotrial.transforms.rotation import ActionRotation, StateRotation

TRANSFORMS: dict[str, type[Transform]] = {
    "cameras": KeepCameras,
    "rename": Rename,
    "resize": Resize,
    "pad": Pad,
    "crop": Crop,
    "flip": Flip,
    "state": StateLayout,
    "state_rotation": StateRotation,
    "action": ActionLayout,
    "action_rotation": ActionRotation,
    "gripper": Gripper,
    "delta": Delta,
    "absolute": Absolute,
}


@dataclass(frozen=True)
class Mapping:
    """Observations go down the chain to the policy, and its actions come back up."""

    spec: Spec
    """As the policy sees it."""
    steps: tuple[JsonValue, ...] = ()
    """The declared list, with presets expanded."""
    action_steps: int | None = None
    """How many actions of a chunk a preset's evaluation script executes."""
    chain: tuple[tuple[Transform, Spec], ...] = ()
    """Each transform with the spec on its environment's side."""

    def source_cameras(self, names: Iterable[str]) -> tuple[str, ...]:
        """The environment's cameras behind the policy's names for them."""
        cameras = tuple(names)
        check_cameras(cameras, self.spec)
        for transform, _ in reversed(self.chain):
            cameras = tuple(map(transform.source_camera, cameras))
        return cameras

    def observation(self, observation: Observation) -> Observation:
        """One step as the policy sees it, with whichever cameras were rendered.

        `history` is passed on as it is.
        """
        if not self.chain:
            return observation
        state = observation.state
        for transform, spec in self.chain:
            observation = transform.pictures(observation, spec)
            state = transform.state(state, spec)
        return replace(observation, state=state)

    def action(self, action: Array, state: Array, state_at_call: Array) -> Array:
        """One action of the policy in the environment's terms.

        The states are the environment's own: now, and when the policy was asked.
        """
        if not self.chain:
            return action
        if self.spec.action is not None and action.shape != (self.spec.action.size,):
            raise PolicyFault(
                f"The action has shape {action.shape}; the mapping takes {self.spec.action.size}."
            )
        for depth, (transform, spec) in reversed(list(enumerate(self.chain))):
            now, then = state, state_at_call
            if transform.reads_state:
                now, then = self._state_at(depth, now), self._state_at(depth, then)
            action = transform.action(action, spec, now, then)
        return action

    def _state_at(self, depth: int, state: Array) -> Array:
        for transform, spec in self.chain[:depth]:
            state = transform.state(state, spec)
        return state


def build_mapping(declared: Sequence[JsonValue], spec: Spec) -> Mapping:
    """The mapping for a list of preset names and one-key maps, on the environment's `spec`."""
    steps: list[JsonValue] = []
    chain = []
    action_steps = None
    for entry in declared:
        preset = expand(entry)
        action_steps = preset.action_steps or action_steps
        for step in preset.steps:
            try:
                transform = parse_step(step)
                chain.append((transform, spec))
                spec = transform.spec(spec)
            except InputError as error:
                origin = f" of {entry}" if isinstance(entry, str) else ""
                shown = json.dumps(step, ensure_ascii=False, default=str)
                raise InputError(f"In the mapping step {shown}{origin}: {error}") from None
            steps.append(deepcopy(step))
    return Mapping(spec, tuple(steps), action_steps, tuple(chain))


def expand(entry: JsonValue) -> Preset:
    if not isinstance(entry, str):
        return Preset((entry,))
    if entry in TRANSFORMS:
        raise InputError(f"The mapping step {entry!r} needs its options: write `{entry}: …`.")
    if entry not in PRESETS:
        raise unknown("mapping preset", entry, PRESETS)
    return PRESETS[entry]


def parse_step(step: JsonValue) -> Transform:
    if not isinstance(step, dict) or len(step) != 1:
        raise InputError("A step is a preset's name or one transform, such as `resize: 224`.")
    [(name, options)] = step.items()
    if name not in TRANSFORMS:
        raise unknown("transform", str(name), TRANSFORMS)
    kind = TRANSFORMS[name]
    # The keys of `rename` are cameras, not options.
    if kind.shorthand and (kind is Rename or not isinstance(options, dict)):
        options = {kind.shorthand: options}
    if not isinstance(options, dict):
        raise InputError(f"Give its options by name: {', '.join(kind.model_fields)}.")
    for option in options:
        if option not in kind.model_fields:
            raise unknown("option", str(option), kind.model_fields)
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"`{first['loc'][0]}`: {first['msg']}.") from None
