"""What all clients share: connecting, reconnecting, and whose fault a failure is."""

from __future__ import annotations

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from robotrial.core.errors import InputError, PolicyFault, RigFault, unknown
from robotrial.core.policy import Observation, Prediction
from robotrial.core.spec import Array, Image
from robotrial.core.user_code import call_with
from robotrial.policies.remote.address import Address, find_token
from robotrial.policies.remote.codecs import Malformed, first_problem
from robotrial.policies.remote.link import CHECK_ADDRESS, Link, LinkError, LinkOptions

Options = TypeVar("Options", bound=LinkOptions)

_FIRST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 5.0
_LINES_SHOWN = 6
_CHARACTERS_SHOWN = 1000
_OUT_OF_MEMORY = re.compile(r"out of memory|MemoryError|RESOURCE_EXHAUSTED|ALLOC_FAILED", re.I)


class ModelError(Exception):
    """The server says that its model raised. The message is the server's own text."""


class Client(ABC, Generic[Options]):
    """A policy on a server. It runs one trial at a time, over one connection.

    The constructor connects, or raises InputError. After that, an error in the model raises
    PolicyFault, and trouble with the server or the connection raises RigFault. Either ends the
    connection, and only the next `reset` opens a new one.
    """

    remote = True
    shares_state: bool
    """The server has one state for all its clients."""
    identity: str | None = None
    """What identifies the server's model, where the protocol can tell."""
    options_type: type[Options]

    def __init__(self, address: Address, args: Mapping[str, Any]) -> None:
        self._address = address
        self._token = find_token(args.get("token"))
        public = {name: value for name, value in args.items() if name != "token"}
        try:
            self._options: Options = call_with(self.options_type, public, str(address))
        except ValidationError as error:
            raise InputError(f"Bad argument for {address}: {first_problem(error)}.") from None
        self._connected: Link | None = None
        try:
            self._description = self._connect()
        except LinkError as error:
            raise InputError(self._tell(str(error))) from None

    @abstractmethod
    def _open(self) -> Link: ...

    @abstractmethod
    def _greet(self) -> object:
        """Shake hands. Returns what the server says of its model, which must never change."""

    @abstractmethod
    def _begin(self, seed: int) -> None:
        """Tell the server that a trial begins."""

    @abstractmethod
    def _ask(self, observation: Observation) -> Prediction: ...

    def reset(self, seed: int) -> None:
        if self._connected is None or not self._connected.is_open():
            self._reconnect()
        with self._accounting():
            self._begin(seed)

    def act(self, observation: Observation) -> Prediction:
        with self._accounting():
            return self._ask(observation)

    def close(self) -> None:
        link, self._connected = self._connected, None
        if link is not None:
            link.close()

    @property
    def _link(self) -> Link:
        if self._connected is None:
            raise LinkError("is not connected", "The next trial reconnects.")
        return self._connected

    def _connect(self) -> object:
        self.close()
        self._connected = self._open()
        try:
            return self._greet()
        except BaseException as error:
            self.close()
            if isinstance(error, Malformed | ModelError):
                what = f"does not greet as {self._address.scheme} does ({last_lines(error)})"
                raise LinkError(what, CHECK_ADDRESS) from None
            raise

    def _reconnect(self) -> None:
        for attempt in range(self._options.retries + 1):
            if attempt:
                time.sleep(min(_FIRST_PAUSE_S * 2 ** (attempt - 1), _LONGEST_PAUSE_S))
            try:
                description = self._connect()
            except LinkError as error:
                problem = str(error)
                continue
            if description == self._description:
                return
            self.close()
            raise InputError(
                self._tell(
                    "now serves another model than when the run began. Start the first one "
                    "again and repeat the command, or begin a new run in another folder."
                )
            )
        raise RigFault(self._tell(problem))

    @contextmanager
    def _accounting(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # A late reply would otherwise be taken for the answer to the next question.
            self.close()
            if isinstance(error, LinkError):
                raise RigFault(self._tell(str(error))) from None
            if isinstance(error, Malformed):
                raise RigFault(self._tell(f"sent a malformed reply ({error}).")) from None
            if isinstance(error, ModelError):
                text = last_lines(self._without_token(str(error)))
                fault = RigFault if _OUT_OF_MEMORY.search(text) else PolicyFault
                raise fault(self._tell(f"reported an error:\n{text}")) from None
            raise

    def _credentials(self, scheme: str = "Bearer") -> dict[str, str]:
        return {"Authorization": f"{scheme} {self._token}"} if self._token else {}

    def _tell(self, what: str) -> str:
        return f"The server at {self._address} {self._without_token(what)}"

    def _without_token(self, text: str) -> str:
        return text.replace(self._token, "[token]") if self._token else text


def last_lines(text: object) -> str:
    """The end of a server's text, with nothing in it that a terminal would obey."""
    lines = str(text)[-_CHARACTERS_SHOWN:].strip().splitlines()[-_LINES_SHOWN:]
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def image_of(observation: Observation, camera: str) -> Image:
    if camera not in observation.images:
        raise InputError(
            f"{unknown('camera', camera, observation.images)} The server needs it: rename a "
            "camera in the policy's mapping."
        )
    return observation.images[camera]


def split_state(state: Array, sizes: Mapping[str, int], argument: str) -> dict[str, Array]:
    """The last axis of `state`, cut into consecutive named parts that must cover it."""
    if sum(sizes.values()) != state.shape[-1]:
        listed = ", ".join(f"{name} ({size})" for name, size in sizes.items())
        raise InputError(
            f"The state has {state.shape[-1]} values, but the server takes {listed}. "
            f"Correct the policy's mapping, or its argument `{argument}`."
        )
    parts, begin = {}, 0
    for name, size in sizes.items():
        parts[name] = state[..., begin : begin + size]
        begin += size
    return parts


def transit_since(began: float, model_ms: float) -> dict[str, float]:
    """The cost of a call that began at `time.perf_counter()`: all its time but the model's."""
    return {"transit_ms": max(0.0, (time.perf_counter() - began) * 1000 - model_ms)}
