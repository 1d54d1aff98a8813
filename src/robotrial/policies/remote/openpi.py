"""The client for openpi's policy server."""

from __future__ import annotations

import re
import time

from pydantic import BaseModel, FiniteFloat, PositiveInt
from pydantic.dataclasses import dataclass

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation, Prediction
from robotrial.policies.remote import codecs
from robotrial.policies.remote.client import (
    Client,
    ModelError,
    image_of,
    split_state,
    transit_since,
)
from robotrial.policies.remote.link import Link, LinkOptions
from robotrial.policies.remote.websocket import WebSocketLink

_LACKING = re.compile(r"KeyError: '([\w./-]*(?:observation|image|cam|rgb|state)[\w./-]*)'\s*\Z")
"""The protocol does not say which inputs a model needs. This is how a missing one shows."""


@dataclass(frozen=True, kw_only=True)
class OpenpiOptions(LinkOptions):
    cameras: tuple[str, ...] | None = None
    """The images to send, each under its own name. Default: all."""
    images_key: str | None = None
    """A key under which the images go as one map, as ALOHA's do."""
    channels_first: bool = False
    state_key: str | dict[str, PositiveInt] = "observation/state"
    """One key for the whole state, or keys and sizes to split it over, as DROID's is."""
    prompt_key: str = "prompt"


class _Timing(BaseModel):
    infer_ms: FiniteFloat | None = None


class _Reply(BaseModel):
    actions: codecs.WireArray
    server_timing: _Timing = _Timing()


class OpenpiClient(Client[OpenpiOptions]):
    shares_state = True
    options_type = OpenpiOptions

    @property
    def cameras(self) -> tuple[str, ...] | None:
        return self._options.cameras

    def _open(self) -> Link:
        return WebSocketLink(self._address, self._options, self._credentials("Api-Key"))

    def _greet(self) -> object:
        self._pack = codecs.packer(codecs.byte_keys)
        frame = self._link.receive(greeting=True)
        if not isinstance(codecs.unpack(frame), dict):
            raise codecs.Malformed("its metadata is not a map")
        return frame

    def _begin(self, seed: int) -> None:
        """The protocol has neither a reset nor a seed."""

    def _ask(self, observation: Observation) -> Prediction:
        began = time.perf_counter()
        inputs = self._inputs(observation)
        self._link.send(self._pack(inputs))
        frame = self._link.receive()
        if isinstance(frame, str):
            self._check_nothing_lacks(frame, inputs)
            raise ModelError(frame)
        reply = codecs.read(_Reply, codecs.unpack(frame))
        model_ms = reply.server_timing.infer_ms
        cost = {} if model_ms is None else transit_since(began, model_ms)
        return Prediction(reply.actions, cost=cost)

    def _check_nothing_lacks(self, error: str, inputs: dict[str, object]) -> None:
        nested = inputs.get(self._options.images_key or "")
        sent = [*inputs, *(nested if isinstance(nested, dict) else ())]
        lacking = _LACKING.search(error[-300:])
        if lacking and lacking[1] not in sent:
            raise InputError(
                self._tell(
                    f"needs the input {lacking[1]!r}, but gets {', '.join(sent)}. Give a camera "
                    "that name with `rename` in the policy's mapping, or set its argument "
                    "`state_key` or `images_key`."
                )
            )

    def _inputs(self, observation: Observation) -> dict[str, object]:
        options = self._options
        axes = (2, 0, 1) if options.channels_first else (0, 1, 2)
        cameras = observation.images if options.cameras is None else options.cameras
        images = {name: image_of(observation, name).transpose(axes) for name in cameras}
        if isinstance(options.state_key, str):
            state = {options.state_key: observation.state}
        else:
            state = split_state(observation.state, options.state_key, "state_key")
        entries = [
            *(images.items() if options.images_key is None else [(options.images_key, images)]),
            *state.items(),
            (options.prompt_key, observation.instruction),
        ]
        inputs: dict[str, object] = dict(entries)
        if len(inputs) < len(entries):
            keys = ", ".join(key for key, _ in entries)
            raise InputError(f"Two inputs for {self._address} have the same key: {keys}.")
        return inputs
