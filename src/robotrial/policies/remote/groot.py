"""The client for Isaac GR00T's policy server, in its three generations."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, Json, PositiveInt
from pydantic.dataclasses import dataclass

from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Observation, Prediction
from robotrial.core.spec import Array
from robotrial.policies.remote import codecs
from robotrial.policies.remote.client import Client, ModelError, image_of, split_state
from robotrial.policies.remote.link import CHECK_TOKEN, Link, LinkError, LinkOptions
from robotrial.policies.remote.zeromq import ZeroMqLink

_LONGEST_HISTORY = 1000
_SCALARS = frozenset({"x", "y", "z", "roll", "pitch", "yaw", "rx", "ry", "rz", "rw", "pad"})


@dataclass(frozen=True, kw_only=True)
class GrootOptions(LinkOptions):
    state_sizes: dict[str, PositiveInt] | None = None
    """How many values each of the server's state keys takes, which the server does not say."""


class _Modality(BaseModel):
    modality_keys: list[str]
    delta_indices: Annotated[list[int], Field(min_length=1)]


class _Entry(BaseModel):
    as_json: _Modality | Json[_Modality]


_ABSENT = _Entry(as_json=_Modality(modality_keys=[], delta_indices=[0]))


class _Config(BaseModel):
    video: _Entry = _ABSENT
    state: _Entry = _ABSENT
    language: _Entry = _ABSENT
    action: _Entry


class GrootClient(Client[GrootOptions]):
    shares_state = True
    options_type = GrootOptions
    cameras: tuple[str, ...]
    history: int

    def _open(self) -> Link:
        return ZeroMqLink(self._address, self._options)

    def _greet(self) -> object:
        self._pack = codecs.packer(codecs.npy_file)
        try:
            reply = self._call("get_modality_config")
        except ModelError as error:
            if str(error).startswith("Unauthorized"):
                raise LinkError("wants another token", CHECK_TOKEN) from None
            raise
        self._config = config = codecs.read(_Config, reply)
        if "__ModalityConfig__" in reply["action"]:
            self._pack = codecs.packer(codecs.msgpack_numpy)
        self._is_2025 = isinstance(reply["action"]["as_json"], str)
        # From N1.6 on, only its first answer shows whether a server wants flat or nested keys.
        self._flat: bool | None = True if self._is_2025 else None
        self.cameras = tuple(self._names("video"))
        offsets = config.video.as_json.delta_indices + config.state.as_json.delta_indices
        if not all(-_LONGEST_HISTORY < offset <= 0 for offset in offsets):
            raise codecs.Malformed(f"delta_indices outside the last {_LONGEST_HISTORY} steps")
        self.history = 1 - min(offsets)
        for name in self._options.state_sizes or ():
            if name not in self._names("state"):
                raise unknown("key in state_sizes", name, self._names("state"))
        return reply

    def _names(self, modality: str) -> list[str]:
        """The modality's keys, without the prefix that they had in 2025."""
        keys: list[str] = getattr(self._config, modality).as_json.modality_keys
        return [key.removeprefix(f"{modality}.") for key in keys]

    def _begin(self, seed: int) -> None:
        if not self._is_2025:
            self._call("reset", {"options": None})

    def _ask(self, observation: Observation) -> Prediction:
        inputs = self._inputs(observation)
        if self._is_2025:
            parts = self._call("get_action", inputs)
        else:
            reply = self._call("get_action", {"observation": inputs, "options": None})
            parts = reply[0] if isinstance(reply, list) and reply else None
        if not isinstance(parts, dict):
            raise codecs.Malformed("no map of actions")
        names = self._names("action")
        self._flat = all(f"action.{name}" in parts for name in names)
        return Prediction(_join(parts, [f"action.{n}" if self._flat else n for n in names]))

    def _call(self, endpoint: str, data: object = None) -> Any:
        request = {"endpoint": endpoint, "data": data, "api_token": self._token}
        given = {key: value for key, value in request.items() if value is not None}
        self._link.send(self._pack(given))
        frame = self._link.receive()
        if frame == b"ERROR":
            raise ModelError("ERROR (the cause is in the server's log)")
        reply = codecs.unpack(frame)
        if isinstance(reply, dict) and "error" in reply:
            raise ModelError(reply["error"])
        return reply

    def _inputs(self, observation: Observation) -> dict[str, object]:
        """Arrays shaped (batch of one, time, …), under the keys that this server reads."""
        frames = self._past(observation, self._config.video.as_json)
        video = {
            name: np.stack([image_of(frame, name) for frame in frames])[None]
            for name in self.cameras
        }
        state = self._state(observation)
        language = self._config.language.as_json.modality_keys
        inputs: dict[str, object] = {}
        if self._flat is not False:
            inputs |= {f"video.{name}": value for name, value in video.items()}
            inputs |= {f"state.{name}": value for name, value in state.items()}
            inputs |= {key: [observation.instruction] for key in language}
        if self._flat is not True:
            text = {key: [[observation.instruction]] for key in language}
            inputs |= {"video": video, "state": state, "language": text}
        return inputs

    def _past(self, observation: Observation, modality: _Modality) -> list[Observation]:
        if self.history > 1 and len(observation.history) < self.history:
            raise InputError(
                f"The server at {self._address} needs the last {self.history} steps in "
                f"Observation.history, which holds {len(observation.history)}."
            )
        return [observation.history[n - 1] if n else observation for n in modality.delta_indices]

    def _state(self, observation: Observation) -> dict[str, Array]:
        if not self._names("state"):
            return {}
        past = self._past(observation, self._config.state.as_json)
        states = np.stack([step.state for step in past])[None].astype(np.float32)
        return split_state(states, self._state_sizes(states.shape[-1]), "state_sizes")

    def _state_sizes(self, total: int) -> dict[str, int]:
        """Coordinates take one value each, and one other key may take the rest."""
        names = self._names("state")
        known = dict.fromkeys(_SCALARS.intersection(names), 1) | (self._options.state_sizes or {})
        unsized = [name for name in names if name not in known]
        if len(unsized) > 1:
            example = ", ".join(f"{name}: N" for name in unsized)
            raise InputError(
                f"The server at {self._address} does not say how the state's {total} values "
                f"divide among its keys. Give the policy the argument state_sizes: {{{example}}}."
            )
        rest = max(1, total - sum(known.values()))
        return {name: known.get(name, rest) for name in names}


def _join(parts: Mapping[str, object], keys: list[str]) -> Array:
    """Parts shaped (1, steps, dims), or in 2025 also (1, steps), as one chunk."""
    if missing := [key for key in keys if key not in parts]:
        raise codecs.Malformed(f"no action {missing[0]!r}")
    arrays = [codecs.to_array(parts[key]) for key in keys]
    aligned = len({array.shape[:2] for array in arrays}) == 1
    if not aligned or any(array.ndim not in (2, 3) or len(array) != 1 for array in arrays):
        raise codecs.Malformed(f"action parts shaped {[array.shape for array in arrays]}")
    return np.concatenate([np.atleast_3d(array)[0] for array in arrays], axis=1)
