"""A world action model's methods on the wire, and the server's side of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from robotrial.core.errors import InputError
from robotrial.core.inference import Request
from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.spec import Array
from robotrial.policies.imagining import of_kind, on_host
from robotrial.policies.model import Model
from robotrial.policies.remote import codecs, messages
from robotrial.policies.remote.codecs import WireArray
from robotrial.policies.remote.messages import WireObservation


class WireFuture(BaseModel):
    offsets: tuple[int | float, ...]
    """Wrong ones arrive as they are, and so get the same error as in the study's own process."""
    latent: WireArray | None
    images: dict[str, WireArray]
    states: WireArray | None

    def build(self) -> Future:
        return Future(**vars(self))


class WirePrediction(BaseModel):
    actions: WireArray
    future: WireFuture | None
    cost: dict[str, float]

    def build(self) -> Prediction:
        return Prediction(self.actions, self.future.build() if self.future else None, self.cost)


def spell(value: Observation | Future | Prediction) -> dict[str, object]:
    """What the `Wire` record of its kind reads."""
    if isinstance(value, Observation):
        return messages.spell_observation(value)
    if isinstance(value, Prediction):
        return {
            "actions": _array(value.actions),
            "future": None if value.future is None else spell(value.future),
            "cost": {name: float(amount) for name, amount in value.cost.items()},
        }
    return {
        "offsets": np.ravel(value.offsets).tolist(),
        "latent": _array(value.latent),
        "images": {camera: _array(frames) for camera, frames in value.images.items()},
        "states": _array(value.states),
    }


def _array(value: Any) -> Array | None:
    return None if value is None else np.asarray(on_host(value))


class _Predict(BaseModel):
    method: Literal["predict"]
    seed: int
    future: WireFuture | Literal["own", "skip"]
    sampling: dict[str, int] | None

    def run(self, policy: Any, observation: Observation) -> object:
        # A model that has no use for an argument need not take it.
        options: dict[str, object] = {"sampling": self.sampling} if self.sampling else {}
        if self.future != "own":
            options["future"] = "skip" if isinstance(self.future, str) else self.future.build()
        return policy.predict(observation, self.seed, **options)


class _Encode(BaseModel):
    method: Literal["encode"]
    later: tuple[WireObservation, ...]

    def run(self, policy: Any, observation: Observation) -> object:
        return policy.encode(observation, tuple(each.build() for each in self.later))


class _Decode(BaseModel):
    method: Literal["decode"]
    future: WireFuture

    def run(self, policy: Any, observation: Observation) -> object:
        return policy.decode(self.future.build())


class _Dream(BaseModel):
    method: Literal["dream"]
    prediction: WirePrediction

    def run(self, policy: Any, observation: Observation) -> object:
        return policy.dream(observation, self.prediction.build())


Call = Annotated[_Predict | _Encode | _Decode | _Dream, Field(discriminator="method")]
RESULTS: dict[str, tuple[type[Any], type[WirePrediction | WireFuture | WireObservation]]] = {
    "predict": (Prediction, WirePrediction),
    "encode": (Future, WireFuture),
    "decode": (Future, WireFuture),
    "dream": (Observation, WireObservation),
}


class Question(messages.Question):
    call: Call | None = None
    """Without one, the question is for `act`."""


@dataclass(slots=True)
class Errand(Request):
    """A request for a method other than `act`."""

    call: Call | None = None
    reply: bytes = b""
    """Packed before the model's next call, which might write into the arrays that it returned."""


class ServedModel(Model):
    """An errand gets the resets, seeds, `observe` calls and blame that `act` gets."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.policy, stateless=model.traits.stateless)
        self._pack: Callable[[object], bytes] = codecs.packer()

    def _call(self, requests: Sequence[Request]) -> Sequence[Any]:
        errand = requests[0]
        if not isinstance(errand, Errand) or (call := errand.call) is None:
            return super()._call(requests)
        if call.method not in self.traits.abilities:
            raise InputError(f"The served policy cannot `{call.method}`.")
        begin = perf_counter()
        output = of_kind(
            call.run(self.policy, errand.observation), RESULTS[call.method][0], call.method
        )
        result = spell(output)  # waits for the device
        errand.reply = self._pack({"result": result, "latency_ms": (perf_counter() - begin) * 1000})
        return [()]
