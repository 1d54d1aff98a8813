"""The client for `robotrial serve`."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.spec import Array
from robotrial.policies.remote import codecs, messages, world
from robotrial.policies.remote.client import Client, last_lines, transit_since
from robotrial.policies.remote.link import Link, LinkError, LinkOptions
from robotrial.policies.remote.websocket import WebSocketLink

_DECLARED = (
    *("cameras", "depth", "history", "action_steps", "ensemble", "spec", "privileged"),
    *("abilities", "coupling", "sampling"),
)


class NativeClient(Client[LinkOptions]):
    """It declares whatever the served policy declares, except that it is never `stateless`.

    One connection carries one trial, so that the server gets each trial's own seed.
    """

    options_type = LinkOptions

    def _open(self) -> Link:
        headers = self._credentials()
        return WebSocketLink(self._address, self._options, headers, messages.SUBPROTOCOL)

    def _greet(self) -> object:
        frame = self._link.receive(greeting=True)
        greeting = codecs.read(messages.Greeting, codecs.unpack(frame))
        self._pack = codecs.packer()
        self._seed: int | None = None
        self._seen: list[tuple[dict[str, object], Array | None]] = []
        for name in _DECLARED:
            setattr(self, name, getattr(greeting.traits, name))
        if greeting.traits.observes:
            self.observe = self._observe
        for name in greeting.traits.abilities.intersection(world.RESULTS):
            setattr(self, name, getattr(self, f"_{name}"))
        self.supports = greeting.traits.abilities.difference(world.RESULTS)
        self.shares_state = not greeting.traits.stateless
        self.identity = greeting.identity
        self.checkpoint_hash = greeting.checkpoint_hash
        self.dataset_revision = greeting.dataset_revision
        self.factors = greeting.factors
        return frame

    def release(self) -> None:
        """End the trial, so that a server with state can take another client's at once."""
        with suppress(LinkError):  # a lost connection has ended it already
            self._link.send(messages.END_OF_TRIAL)

    def _begin(self, seed: int) -> None:
        self.release()
        self._seed, self._seen = seed, []

    def _observe(self, observation: Observation, executed: Array | None) -> None:
        """Steps travel with the next question, which saves a round trip on each."""
        self._seen.append((messages.spell_observation(observation), executed))

    def _ask(self, observation: Observation) -> Prediction:
        began = time.perf_counter()
        reply = self._exchange(observation)
        self._raise_fault(reply)
        if reply.actions is None:
            raise codecs.Malformed("no actions")
        return Prediction(reply.actions, cost=transit_since(began, reply.latency_ms))

    def _predict(
        self,
        observation: Observation,
        seed: int,
        future: Future | Literal["own", "skip"] = "own",
        sampling: Mapping[str, int] | None = None,
    ) -> Prediction:
        given = world.spell(future) if isinstance(future, Future) else future
        got, transit = self._call(
            "predict", observation, seed=seed, future=given, sampling=sampling
        )
        return Prediction(got.actions, got.future, got.cost | transit)

    def _encode(self, observation: Observation, later: Sequence[Observation]) -> Any:
        return self._call("encode", observation, later=[world.spell(each) for each in later])[0]

    def _decode(self, future: Future) -> Any:
        return self._call("decode", Observation(np.zeros(0)), future=world.spell(future))[0]

    def _dream(self, observation: Observation, prediction: Prediction) -> Any:
        return self._call("dream", observation, prediction=world.spell(prediction))[0]

    def _call(
        self, method: str, observation: Observation, **arguments: object
    ) -> tuple[Any, dict[str, float]]:
        """A method's result, and the cost of its transit."""
        began = time.perf_counter()
        with self._accounting():
            reply = self._exchange(observation, {"method": method, **arguments})
            if reply.fault is None:
                result = codecs.read(world.RESULTS[method][1], reply.result).build()
        self._raise_fault(reply)  # a refused call leaves the connection, and so the memory, intact
        return result, transit_since(began, reply.latency_ms)

    def _exchange(self, observation: Observation, call: object = None) -> messages.Reply:
        if self._seed is None:
            raise InputError("Call reset(seed) before the first act(observation).")
        seen, self._seen = self._seen, []
        spelled = messages.spell_observation(observation)
        try:
            question = self._pack(
                {"seed": self._seed, "observation": spelled, "seen": seen, "call": call}
            )
        except TypeError as error:
            raise InputError(
                f"An observation holds more than plain values and arrays of numbers: {error}. "
                "Run a policy that needs it in the same process, not behind a server."
            ) from None
        self._link.send(question)
        return codecs.read(messages.Reply, codecs.unpack(self._link.receive()))

    def _raise_fault(self, reply: messages.Reply) -> None:
        if reply.fault is not None:
            text = last_lines(self._without_token(reply.fault.message))
            raise messages.FAULTS[reply.fault.kind](self._tell(f"reported an error: {text}"))
