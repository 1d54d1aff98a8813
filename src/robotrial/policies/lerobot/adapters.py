"""The two ways to ask a LeRobot model: for whole chunks, or through its own action queue."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.processor import bind_relative_anchor

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation, Policy
from robotrial.core.records import Factor
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array, Spec
from robotrial.policies.lerobot.files import read_training
from robotrial.policies.lerobot.inputs import Inputs
from robotrial.policies.lerobot.network import ACTION, Network

_FROM_ONE_STEP = ("smolvla", "pi0", "pi05", "pi0_fast")
"""Their chunk depends on the latest observation alone, unless their config adds memory."""


def adapt(network: Network, folder: Path, spec: Spec | None) -> Policy:
    """Whole chunks where the chunk call is known to be stateless, and else step by step."""
    kind = ChunkPolicy if _has_stateless_chunks(network) else StepPolicy
    return kind(network, folder, spec)


def _has_stateless_chunks(network: Network) -> bool:
    if network.config.type not in _FROM_ONE_STEP:
        return network.config.type in ("act", "diffusion")
    try:
        network.model.chunk_inference_spec()
    except ValueError:
        return False
    return True


class Checkpoint:
    """What every way of asking declares."""

    def __init__(self, network: Network, folder: Path, spec: Spec | None) -> None:
        self._network = network
        self._inputs = Inputs.of(network, spec)
        training = read_training(folder)
        relative = getattr(network.config, "use_relative_actions", None)
        stated = {
            "model": network.config.type,
            **training.factors(),
            "sampling_steps": network.sampling_steps,
            "action_representation": {True: "relative", False: "as recorded", None: None}[relative],
        }
        self.factors: dict[str, Factor] = {k: v for k, v in stated.items() if v is not None}
        self.dataset_revision = training.dataset.revision
        self.checkpoint = folder
        self.cameras = tuple(picture.camera for picture in self._inputs.pictures)
        self.spec = self._inputs.spec

    def _in_robot_units(self, actions: Any) -> Array:
        result: Array = self._network.after(actions).float().cpu().numpy()
        return result


class ChunkPolicy(Checkpoint):
    """Leaves the queue and the history to the loop, so every call runs the network."""

    stateless = True

    def __init__(self, network: Network, folder: Path, spec: Spec | None) -> None:
        super().__init__(network, folder, spec)
        config = network.config
        self.action_steps: int = config.n_action_steps
        self.ensemble: float | None = getattr(config, "temporal_ensemble_coeff", None)
        self.history: int = config.n_obs_steps
        if config.type == "diffusion":
            # It cuts its prediction to this length. A delay, or a study, may use the rest.
            config.n_action_steps = config.horizon - config.n_obs_steps + 1

    def reset(self, seed: int) -> None:
        """There is nothing to forget, and the runner seeds torch before each call."""

    def act(self, observation: Observation) -> Array:
        return self.act_batch([observation])[0]

    def act_batch(self, observations: Sequence[Observation]) -> list[Array]:
        network = self._network
        network.reset()
        with network.inference():
            if network.config.type == "diffusion":
                batch = self._stack_history(observations)
            else:
                batch = network.before(self._inputs.batch(observations))
            return list(self._in_robot_units(network.model.predict_action_chunk(batch)))

    def _stack_history(self, observations: Sequence[Observation]) -> dict[str, Any]:
        """Each input shaped (trials, steps, …)."""
        if self.history > 1 and any(each.step and not each.history for each in observations):
            raise InputError(f"This policy needs the last {self.history} steps in `history`.")
        histories = [each.history or (each,) * self.history for each in observations]
        steps = [
            self._network.before(self._inputs.batch(step)) for step in zip(*histories, strict=True)
        ]
        return {
            key: torch.stack([step[key] for step in steps], dim=1)
            for key in self._network.config.input_features
        }


class StepPolicy(Checkpoint):
    """Shows `select_action` every step, as LeRobot's evaluator does. It serves one trial.

    `act` runs the network and gives all that the model queued, as a chunk. The steps in between
    only feed the model's history, in `observe`, so they are neither timed nor charged a delay.
    """

    stateless = False

    def __init__(self, network: Network, folder: Path, spec: Spec | None) -> None:
        super().__init__(network, folder, spec)
        # Queued relative actions keep the state that they were predicted from.
        bind_relative_anchor(network.model, network.before)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._seed = seed
        self._unshown: Observation | None = None
        self._spare: Any = None
        self._network.reset()

    def observe(self, observation: Observation, executed: Array | None) -> None:
        """One step behind, since only the next step tells that `act` was not called."""
        passed, self._unshown = self._unshown, observation
        if passed is None or self._spare is None:
            return
        queue = self._network.action_queue()
        if not queue:  # a delay made the chunk last longer, and the network must not run yet
            queue.append(self._spare)
        given = queue[0].flatten()
        with self._network.inference():
            if not torch.equal(self._select(passed).flatten(), given):
                raise InputError(
                    f"This {self._network.config.type!r} model changes its queued actions, so "
                    "they are no chunk. Call it from a policy of your own: FILE.py:NAME."
                )

    def act(self, observation: Observation) -> Array:
        network, self._unshown = self._network, None
        network.action_queue().clear()  # a study may execute less than the whole chunk
        with network.inference():
            first = self._select(observation)
            queued = list(network.action_queue())
            self._spare = queued[-1] if queued else None
            rows = [first, *(each.reshape(first.shape) for each in queued)]
            return np.stack([self._in_robot_units(row).reshape(-1) for row in rows])

    def _select(self, observation: Observation) -> Any:
        network = self._network
        # Another policy in this process may have drawn from the generator since the last step.
        torch.manual_seed(derive_seed(self._seed, observation.step))
        output = network.model.select_action(network.before(self._inputs.batch([observation])))
        return output if isinstance(output, torch.Tensor) else output[ACTION]
