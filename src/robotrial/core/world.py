"""The protocol of a world action model (WAM): a policy that also imagines what comes next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from robotrial.core.policy import Future, Observation, Policy, Prediction

Coupling = Literal["none", "sequential", "joint"]
"""How the future reaches the actions: not at all, before them, or denoised along with them."""

ABILITIES = ("skip", "inject", "encode", "decode", "dream")

TREATMENTS = {
    "action-only": ("skip",),
    "own": ("inject",),
    "donor": ("inject", "encode"),
    "masked": ("inject",),
    "shuffled": ("inject",),
    "true": ("inject", "encode"),
}
"""The levels of the axis `future`, and the abilities that each needs."""

STEP_COUNTS = ("video_steps", "action_steps")
"""The keys of `sampling` that are axes too."""

MODE_AXES = ("future", *STEP_COUNTS)
"""The axes that change how a model is called, and nothing in its environment."""


@dataclass(frozen=True)
class Treatment:
    """What one call does to the future. The default leaves it to the model."""

    future: str | None = None
    """One of `TREATMENTS`."""
    sampling: Mapping[str, int] = field(default_factory=dict)
    real: tuple[Observation, ...] = ()
    """For "donor" and "true": a real moment, then one observation for each offset after it."""


class WorldActionModel(Policy, Protocol):
    """A policy whose `act` gives the actions of `predict`, under seeds that follow `reset`'s.

    Optional attributes:
        coupling: a `Coupling`. It is a claim, which the probes test.
        supports: of "skip" and "inject", what `predict` accepts as `future`.
        sampling: the default of each step count that `predict` takes, by name, such as
            `{"video_steps": 4, "action_steps": 10}`.
        abilities: "predict" and any of `ABILITIES`, in place of what `supports` and the methods
            say. It is for a wrapper that has every method, whatever the model inside can do.

    Optional methods, each an ability of the same name:
        encode(observation, later) -> Future: what really happened, in the model's own terms, so
            that it can be injected. `later` has one observation for each of the model's offsets.
        decode(future) -> Future: the same future with `images` or `states` filled in.
        dream(observation, prediction) -> Observation: the observation that the prediction
            implies, its `step` moved on by one of the future's offsets, for predicting from again.
    """

    def predict(
        self,
        observation: Observation,
        seed: int,
        future: Future | Literal["own", "skip"] = "own",
        sampling: Mapping[str, int] | None = None,
    ) -> Prediction:
        """Actions, the future that they were chosen with (None for "skip"), and the cost.

        It leaves the model's memory unchanged, and draws all noise from `seed`. The action noise
        must not depend on whether a future was sampled. Costs that are understood: video_steps,
        action_steps, network_calls, tokens, cache_bytes, cache_hits. A model with no `supports`
        and no `sampling` need take only the first two arguments.
        """
