"""A policy behind a socket, so that it can live in another Python environment or machine."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.core.errors import InputError, RigFault, missing_extra
from robotrial.core.inference import Answer, Request
from robotrial.core.policy import Observation
from robotrial.core.spec import Layout, Spec
from robotrial.core.study import PolicyEntry, parse_study
from robotrial.policies.identity import identify
from robotrial.policies.loading import load_model
from robotrial.policies.model import Model
from robotrial.policies.remote.address import find_token
from robotrial.rollout.vetting import vet

if TYPE_CHECKING:
    from robotrial.policies.remote.server import Server

_REQUEST_MEGABYTES = 512
"""A policy that observes every step is sent all the frames of a chunk at once."""


def serve(
    policy: str | object,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    args: Mapping[str, Any] | None = None,
    checkpoint: str | Path | None = None,
    identity: str | None = None,
    stateless: bool | None = None,
    max_megabytes: float = _REQUEST_MEGABYTES,
) -> None:
    """Answer at robotrial://HOST:PORT until interrupted.

    `policy`, `args`, `checkpoint`, `identity` and `stateless` are as in a study. The token is by
    default that of ROBOTRIAL_TOKEN, and is needed off loopback. Port 0 takes any free port.
    """
    with (
        _open(
            policy,
            host=host,
            port=port,
            token=token,
            max_megabytes=max_megabytes,
            args=dict(args or {}),
            checkpoint=checkpoint,
            identity=identity,
            stateless=stateless,
        ) as server,
        suppress(KeyboardInterrupt),
    ):
        print(f"Serving at {server.address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        server.run()


@contextmanager
def serving(policy: str | object, **options: Any) -> Iterator[str]:
    """Serve from a thread while the block runs, by default on a free port. Yields the address.

    The options are those of `serve`. The policy shares this process's global random generators.
    """
    with _open(policy, **options) as server:
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield str(server.address)
        finally:
            server.stop()
            thread.join()


@contextmanager
def _open(
    policy: str | object,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    max_megabytes: float = _REQUEST_MEGABYTES,
    **settings: Any,
) -> Iterator[Server]:
    try:
        from robotrial.policies.remote.server import Door, Server
        from robotrial.policies.remote.world import ServedModel
    except ImportError as error:
        raise missing_extra("serve", error) from error
    door = Door(host, port, find_token(token), max_megabytes)
    # Read as a study's only policy, for the same checks and messages.
    [entry] = parse_study({"env": None, "policies": [{"policy": policy, **settings}]}).policies
    with closing(load_model(entry)) as model:
        served = ServedModel(model)
        answer = (
            _SharedModel(entry.name, served).answer if model.traits.stateless else served.answer
        )
        with closing(Server(answer, model.traits, identify(entry, model).record, door)) as server:
            yield server


class _SharedModel:
    """A model that trials share, which gets the check that a study gives one in its own process.

    A server has no environment, so it uses its first two observations. A study sends those before
    its first trial, and does not time them.
    """

    def __init__(self, name: str, model: Model) -> None:
        self._name, self._model = name, model
        self._probes: list[Observation] = []
        self._refusal: InputError | None = None

    def answer(self, requests: Sequence[Request]) -> list[Answer]:
        learns = len(self._probes) < 2 and type(requests[0]) is Request  # it is for `act`
        answers = self._learn(requests) if learns else self._model.answer(requests)
        return [Answer(self._refusal) for _ in requests] if self._refusal else answers

    def _learn(self, requests: Sequence[Request]) -> list[Answer]:
        untouched = deepcopy([request.observation for request in requests])
        answers = self._model.answer(requests)
        for observation, answer in zip(untouched, answers, strict=True):
            if not isinstance(answer.actions, Exception):
                self._probes.append(replace(observation, step=0))  # the step seeds a call
                size = answer.actions.shape[-1]
        if len(self._probes) >= 2:
            self._refusal = self._vet(size, *self._probes[:2])
        return answers

    def _vet(self, size: int, a: Observation, b: Observation) -> InputError | None:
        # `vet` also hashes weights, which takes long and is done, so it is shown a model with none.
        weightless = Model(self._model.answer)
        weightless.traits = self._model.traits
        entry = PolicyEntry(policy=weightless, name=self._name)
        check = partial(vet, entry, weightless, self._model.answer, Spec(action=Layout(size)))
        try:
            # Each stands in for the third once, so both places of a batch get a new neighbour.
            if all(check((a, b, c)).stateless for c in (a, b)):
                return None
            problem = f"The answers of {self._name!r} depend on earlier calls."
        except RigFault:
            self._probes.clear()  # nothing is known yet, so the next two calls try again
            return None
        except InputError as error:
            problem = str(error)
        return InputError(
            f"{problem} To serve one trial at a time, give it the attribute `stateless = False`."
        )
