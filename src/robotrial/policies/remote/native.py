"""The client for `robotrial serve`."""

from __future__ import annotations

import time
from contextlib import suppress

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation, Prediction
from robotrial.core.spec import Array
from robotrial.policies.remote import codecs, messages
from robotrial.policies.remote.client import Client, last_lines, transit_since
from robotrial.policies.remote.link import Link, LinkError, LinkOptions
from robotrial.policies.remote.websocket import WebSocketLink

_DECLARED = ("cameras", "depth", "history", "action_steps", "ensemble", "spec", "privileged")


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
        if self._seed is None:
            raise InputError("Call reset(seed) before the first act(observation).")
        seen, self._seen = self._seen, []
        spelled = messages.spell_observation(observation)
        try:
            question = self._pack({"seed": self._seed, "observation": spelled, "seen": seen})
        except TypeError as error:
            raise InputError(
                f"An observation holds more than plain values and arrays of numbers: {error}. "
                "Run a policy that needs it in the same process, not behind a server."
            ) from None
        self._link.send(question)
        reply = codecs.read(messages.Reply, codecs.unpack(self._link.receive()))
        if reply.fault is not None:
            text = last_lines(self._without_token(reply.fault.message))
            raise messages.FAULTS[reply.fault.kind](self._tell(f"reported an error: {text}"))
        if reply.actions is None:
            raise codecs.Malformed("no actions")
        return Prediction(reply.actions, cost=transit_since(began, reply.latency_ms))
