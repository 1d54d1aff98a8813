"""The client for vla-eval's model servers."""

from __future__ import annotations

import functools
import logging
import time
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.dataclasses import dataclass

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation, Prediction
from robotrial.policies.remote import codecs
from robotrial.policies.remote.address import Address
from robotrial.policies.remote.buffering import chunk_length
from robotrial.policies.remote.client import Client, ModelError, image_of
from robotrial.policies.remote.link import Link, LinkError, LinkOptions
from robotrial.policies.remote.websocket import WebSocketLink

_PROTOCOL_VERSION = 1
_WRIST = "wrist"
_SEEDS = ("seed", "env_seed")


@dataclass(frozen=True, kw_only=True)
class VlaEvalOptions(LinkOptions):
    cameras: tuple[str, ...] | None = None
    """The images to send. Servers go by their order. Default: as on LIBERO."""
    state_key: str | None = None
    """Send the state under this key. Default: under "states", if the server asks for it."""
    task: dict[str, str | int | float | bool] | None = None
    """More fields for the start of an episode, such as `suite`."""
    handled: tuple[str, ...] = ()
    """The server's `observation_params` that the study itself takes care of."""


class _Message(BaseModel):
    type: str
    seq: int
    payload: dict[str, Any]


class _Hello(BaseModel):
    protocol_version: int
    observation_params: dict[str, Any] = {}
    observation_spec: dict[str, Any] = {}


class _Action(BaseModel):
    actions: codecs.WireArray


class VlaEvalClient(Client[VlaEvalOptions]):
    shares_state = False
    options_type = VlaEvalOptions
    cameras: tuple[str, ...]

    def __init__(self, address: Address, args: Mapping[str, Any]) -> None:
        self._row_seconds: list[float] = []
        """Of this episode's calls that were answered with a single action."""
        super().__init__(address, args)

    def close(self) -> None:
        super().close()
        self._note_buffering()

    def _open(self) -> Link:
        return WebSocketLink(self._address, self._options, self._credentials())

    def _greet(self) -> object:
        self._pack = codecs.packer()
        self._sequence = 0
        self._in_episode = False
        self._send("hello", {"harness_version": "robotrial", "protocol_version": _PROTOCOL_VERSION})
        payload = self._receive("hello")
        hello = codecs.read(_Hello, payload)
        if hello.protocol_version != _PROTOCOL_VERSION:
            raise LinkError(
                f"speaks version {hello.protocol_version} of the protocol",
                f"Use a vla-eval that speaks version {_PROTOCOL_VERSION}, such as 0.8.",
            )
        self._honour(hello)
        return payload

    def _honour(self, hello: _Hello) -> None:
        """Do what the server asks of a benchmark, or say by name what is not done."""
        options = self._options
        asked = {k: v for k, v in hello.observation_params.items() if k not in options.handled}
        asked.pop("send_wrist_image", None)
        asked.pop("send_state", None)
        wrist = (_WRIST,) if hello.observation_params.get("send_wrist_image") else ()
        self.cameras = ("agentview", *wrist) if options.cameras is None else options.cameras
        if wrist and len(self.cameras) < 2 and "send_wrist_image" not in options.handled:
            asked["send_wrist_image"] = True
        stateful = hello.observation_params.get("send_state", "state" in hello.observation_spec)
        self._state_key = options.state_key or ("states" if stateful else None)
        # robotrial's axis-angle states never flip a quaternion's sign.
        if asked.get("quat_no_antipodal") is True:
            del asked["quat_no_antipodal"]
        seeds = {name: asked.pop(name) for name in _SEEDS if name in asked}
        if asked:
            raise InputError(
                self._tell(
                    f"asks for {_listed(asked)}, which robotrial cannot do for it. Set up the "
                    "environment and the mapping to match, then give the policy the argument "
                    f"handled: {[*options.handled, *asked]}."
                )
            )
        if seeds:
            _warn_once(
                self._tell(
                    f"asks for {_listed(seeds)}. The study's seeds are used instead, so that "
                    "every policy gets the same starts."
                )
            )

    def _begin(self, seed: int) -> None:
        """The next episode starts with its first observation, which names the task."""
        self._note_buffering()
        if self._in_episode:
            self._send("episode_end", {})
        self._in_episode = False

    def _ask(self, observation: Observation) -> Prediction:
        inputs: dict[str, object] = {
            "images": {name: image_of(observation, name) for name in self.cameras},
            "task_description": observation.instruction,
        }
        if self._state_key is not None:
            inputs[self._state_key] = observation.state
        if not self._in_episode:
            task = {"name": observation.instruction, **(self._options.task or {})}
            self._send("episode_start", {"task": task})
            self._in_episode = True
        began = time.perf_counter()
        self._send("observation", inputs)
        actions = codecs.read(_Action, self._receive("action")).actions
        if actions.ndim == 1:
            self._row_seconds.append(time.perf_counter() - began)
        return Prediction(actions)

    def _note_buffering(self) -> None:
        """The protocol does not say whether the server has a `chunk_size`."""
        seconds, self._row_seconds = self._row_seconds, []
        if length := chunk_length(seconds):
            _warn_once(
                self._tell(
                    f"seems to run its model on one call in {length}, and to answer the others "
                    "from a buffer. Success rates without a delay hold, but its latencies are not "
                    "the model's, and a delay is charged for every action. Start it without "
                    f"`chunk_size`, and pass --action-steps {length}."
                )
            )

    def _send(self, kind: str, payload: object) -> None:
        self._sequence += 1
        message = {"type": kind, "payload": payload, "seq": self._sequence}
        self._link.send(self._pack(message | {"timestamp": time.time()}))

    def _receive(self, kind: str) -> dict[str, Any]:
        frame = self._link.receive(greeting=kind == "hello")
        message = codecs.read(_Message, codecs.unpack(frame))
        if message.type == "error":
            raise ModelError(message.payload.get("error"))
        if (message.type, message.seq) != (kind, self._sequence):
            raise codecs.Malformed(
                f"{message.type[:40]!r} number {message.seq}, where {kind!r} number "
                f"{self._sequence} was due"
            )
        return message.payload


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _listed(params: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}"[:100] for name, value in params.items())
