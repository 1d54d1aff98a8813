"""Calls to a world action model, with every answer checked, and what can be done to a future."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from time import perf_counter
from typing import Any, Literal

import numpy as np

from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.inference import Traits
from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array
from robotrial.core.world import Treatment

Given = Future | Literal["own", "skip"]

_GREY = 128


def call_seed(trial_seed: int, step: int) -> int:
    """The seed of `predict` at one step. No condition is part of it, so noise is held fixed."""
    return derive_seed("predict", trial_seed, step)


class Imaginer:
    """The model is handed copies, and its answers are copied, so no call can alter another's."""

    def __init__(self, policy: Any, traits: Traits) -> None:
        self._policy = policy
        self._traits = traits
        self.latency_ms = 0.0
        """Of the last `predict`, until its actions were on the host."""

    def can(self, ability: str) -> bool:
        return ability in self._traits.abilities

    def predict(
        self,
        observation: Observation,
        seed: int,
        future: Given = "own",
        sampling: Mapping[str, int] | None = None,
    ) -> Prediction:
        options: dict[str, Any] = {} if _is(future, "own") else {"future": copy.deepcopy(future)}
        if sampling:
            options["sampling"] = {**self._traits.sampling, **sampling}
        shown = copy.deepcopy(observation)
        begin = perf_counter()
        output = self._policy.predict(shown, seed, **options)
        actions = to_chunk(of_kind(output, Prediction, "predict"))
        self.latency_ms = (perf_counter() - begin) * 1000
        if isinstance(actions, PolicyFault):
            raise actions
        if output.future is None and _is(future, "own"):
            raise InputError("`predict` gave no future. Return Prediction(actions, Future(…)).")
        imagined = (
            None if output.future is None else _checked(output.future, observation, "predict")
        )
        return Prediction(actions, imagined, dict(output.cost))

    def encode(
        self, observation: Observation, later: Sequence[Observation], like: Future
    ) -> Future:
        """What really happened, which must be able to stand in for the model's own, `like`."""
        output = self._policy.encode(*copy.deepcopy((observation, tuple(later))))
        real = _checked(output, observation, "encode")
        if problem := mismatch(real, like):
            raise InputError(f"The future from `encode` has {problem}. They must be the same.")
        return real

    def visible(self, future: Future, observation: Observation) -> Future:
        """With pictures or states filled in, if the model can decode."""
        if not self.can("decode"):
            return future
        decoded = _checked(self._policy.decode(copy.deepcopy(future)), observation, "decode")
        if decoded.offsets != future.offsets:
            raise InputError(
                f"`decode` turned the offsets {future.offsets} into {decoded.offsets}. "
                "It must keep them."
            )
        states = future.states if decoded.states is None else decoded.states
        return replace(future, images={**future.images, **decoded.images}, states=states)

    def dream(self, observation: Observation, prediction: Prediction) -> Observation:
        assert prediction.future is not None
        output = self._policy.dream(*copy.deepcopy((observation, prediction)))
        dreamed: Observation = of_kind(output, Observation, "dream")
        if (moved := dreamed.step - observation.step) not in prediction.future.offsets:
            raise InputError(
                f"`dream` moved `step` on by {moved}, which is none of the future's offsets, "
                f"{prediction.future.offsets}."
            )
        return copy.deepcopy(dreamed)

    def treated(self, own: Future, treatment: Treatment, seed: int) -> Future:
        """What to inject in place of the model's own future."""
        if treatment.real:
            return self.encode(treatment.real[0], treatment.real[1:], own)
        if treatment.future == "masked":
            return masked(own)
        return shuffled(own, seed) if treatment.future == "shuffled" else own


def masked(future: Future) -> Future:
    """Zeros, and grey pictures."""
    return _each_array(future, lambda a: np.full_like(a, _GREY if a.dtype == np.uint8 else 0))


def shuffled(future: Future, seed: int) -> Future:
    """The same moments, none of them in its own place."""
    places = np.arange(len(future.offsets))
    if len(places) < 2:
        raise InputError("A future of one moment cannot be shuffled. Leave out that level.")
    order, draw = places, np.random.default_rng(derive_seed("shuffle", seed))
    while (order == places).any():
        order = draw.permutation(places)
    return _each_array(future, lambda array: array[order])


def arrays_of(future: Future) -> dict[str, Array]:
    """Every form that it has, under a name fit for a message."""
    forms = {"latent": future.latent, "states": future.states}
    forms |= {f"images[{camera!r}]": frames for camera, frames in future.images.items()}
    return {name: array for name, array in forms.items() if array is not None}


def mismatch(future: Future, own: Future) -> str | None:
    """Why one cannot be injected in place of the other. It names both shapes, or both offsets."""
    if future.offsets != own.offsets:
        return f"the offsets {future.offsets}, where the model's own has {own.offsets}"
    given, wanted = arrays_of(future), arrays_of(own)
    for name in ["latent"] if own.latent is not None else wanted:
        if name not in given or given[name].shape != wanted[name].shape:
            has = f"{name} of shape {given[name].shape}" if name in given else f"no {name}"
            return f"{has}, where the model's own has shape {wanted[name].shape}"
    return None


def to_chunk(output: Any) -> Array | PolicyFault:
    """A policy's answer as a finite (steps, dims) array, or the fault."""
    actions = output.actions if isinstance(output, Prediction) else output
    try:
        chunk = np.array(on_host(actions), dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        chunk = None
    if chunk is None or actions is None:
        return PolicyFault(f"The policy returned a {type(actions).__name__}, not an array.")
    if not np.isfinite(chunk).all():
        return PolicyFault("The policy's action has NaN or infinite values.")
    return chunk


def on_host(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()


def _is(future: Given, word: str) -> bool:
    return isinstance(future, str) and future == word


def of_kind(output: Any, kind: type, method: str) -> Any:
    """What a model's method gave, which must be of this kind."""
    if not isinstance(output, kind):
        raise InputError(
            f"`{method}` gave a {type(output).__name__}, not a robotrial.{kind.__name__}."
        )
    return output


def _each_array(future: Future, change: Callable[[Any], Array]) -> Future:
    latent, states = (
        None if each is None else change(each) for each in (future.latent, future.states)
    )
    images = {camera: change(frames) for camera, frames in future.images.items()}
    return Future(future.offsets, latent, images, states)


def _checked(output: Any, observation: Observation, method: str) -> Future:
    future = _each_array(of_kind(output, Future, method), lambda each: np.array(on_host(each)))
    offsets = tuple(future.offsets) if np.ndim(future.offsets) == 1 else ()
    whole = all(isinstance(offset, Integral) for offset in offsets)
    if not (offsets and whole and all(a < b for a, b in pairwise((0, *offsets)))):
        raise InputError(
            f"The future from `{method}` has the offsets {future.offsets}. They must be whole "
            "control steps from now, ascending and above 0: leave the present frame out."
        )
    future = replace(future, offsets=tuple(map(int, offsets)))
    if not (arrays := arrays_of(future)):
        raise InputError(f"The future from `{method}` has no latent, images or states.")
    for name, array in arrays.items():
        if needed := _needed(name, array, len(offsets), len(observation.state)):
            raise InputError(
                f"The future from `{method}` has {name} of shape {array.shape}, {array.dtype}, "
                f"where its offsets {future.offsets} call for {needed}."
            )
        if not np.isfinite(array).all():
            raise PolicyFault(f"The future from `{method}` has NaN or infinite values in {name}.")
    return future


def _needed(name: str, array: Array, moments: int, state_size: int) -> str | None:
    """What the array should have been, if it is not."""
    fits = array.shape[:1] == (moments,) and array.dtype.kind in "biuf" and array.size > 0
    if name == "latent":
        return None if fits else f"numbers of shape ({moments}, …)"
    if name == "states":
        return None if fits and array.shape[1:] == (state_size,) else f"({moments}, {state_size})"
    fits = fits and array.shape[3:] == (3,) and array.dtype == np.uint8
    return None if fits else f"({moments}, height, width, 3), uint8"
