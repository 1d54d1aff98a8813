"""Fast-WAM, which learns from video but whose actions attend to the present frame alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch

from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.spec import Array, Spec
from robotrial.core.world import Coupling
from robotrial.policies.lerobot.network import ACTION, Network
from robotrial.policies.lerobot.video import VideoCheckpoint, watching
from robotrial.policies.world_arguments import check_later, check_mode, step_counts

_COSTS = ("video_steps", "action_steps", "network_calls", "tokens", "cache_bytes", "cache_hits")


class FastWam(VideoCheckpoint):
    """`act` is LeRobot's action-only call, under the checkpoint's own `inference_seed`."""

    stateless = True
    coupling: Coupling = "none"
    supports = frozenset({"skip"})

    def __init__(self, network: Network, folder: Path, spec: Spec | None) -> None:
        super().__init__(network, folder, spec)
        config = network.config
        self._core = network.model.model
        self._offsets = tuple(config.observation_delta_indices[1:])
        self.action_steps: int = config.n_action_steps
        self.sampling = dict.fromkeys(("video_steps", "action_steps"), config.num_inference_steps)
        if not self._inputs.vectors:  # it imagines no state, so it could not feed itself one
            self.dream = self._dream

    def reset(self, seed: int) -> None:
        """It keeps only the last instruction's embedding, which is renewed when that changes."""

    def act(self, observation: Observation) -> Array:
        with self._network.inference():
            chunk = self._network.model.predict_action_chunk(self._batch(observation))
            actions: Array = self._in_robot_units(chunk)[0]
            return actions

    def predict(
        self,
        observation: Observation,
        seed: int,
        future: Future | Literal["own", "skip"] = "own",
        sampling: Mapping[str, int] | None = None,
    ) -> Prediction:
        check_mode(future, self.supports, "Fast-WAM")
        steps = step_counts(self.sampling, sampling)
        clips: list[tuple[Any, Any]] = []
        with (
            self._network.inference(),
            self._metered() as cost,
            watching(self._core, "_decode_latents_to_uint8", lambda *a, **_: clips.append(a)),
        ):
            batch = self._batch(observation) | {"seed": seed}
            actions = self._in_robot_units(self._sample(batch, future == "own", **steps))[0]
            if not clips:
                return Prediction(actions, cost=dict(cost))
            [(frames, latents)] = clips
            imagined = self._future(self._offsets, latents[:, :, 1:], frames[1:])
            return Prediction(actions, imagined, dict(cost))

    def encode(self, observation: Observation, later: Sequence[Observation]) -> Future:
        from lerobot.policies.fastwam.modeling_fastwam import _input_image_from_batch

        check_later(later, self._offsets)
        config = self._network.config
        with self._network.inference():
            frames = [
                _input_image_from_batch(self._batch(o), config) for o in (observation, *later)
            ]
            clip = torch.stack(frames, dim=2).to(self._core.device, self._core.torch_dtype)
            latents = self._core._encode_video_latents(clip, tiled=config.tiled)
            return self._future(self._offsets, latents[:, :, 1:])

    def _dream(self, observation: Observation, prediction: Prediction) -> Observation:
        """At the last imagined frame that a chunk reaches."""
        assert prediction.future is not None
        index = max(0, sum(offset <= self.action_steps for offset in self._offsets) - 1)
        images = {name: frames[index].copy() for name, frames in prediction.future.images.items()}
        return replace(observation, images=images, step=observation.step + self._offsets[index])

    def _sample(
        self, batch: dict[str, Any], imagine: bool, video_steps: int, action_steps: int
    ) -> Any:
        model = self._network.model
        batch["num_inference_steps"] = action_steps
        if imagine and video_steps == action_steps and self._has_joint_loop:
            [arguments] = model._per_item_infer_kwargs(batch, noise=None)
            del arguments["noise"], arguments["compile_action_infer"]
            return self._core.infer_joint(
                **arguments,
                num_video_frames=self._network.config.model_video_frames,
                test_action_with_infer_action=False,
            )[ACTION][None].to(self._core.device)
        chunk = model.predict_action_chunk(batch)
        if imagine:
            model._predict_video(batch | {"num_inference_steps": video_steps}, chunk)
        return chunk

    @property
    def _has_joint_loop(self) -> bool:
        """Not for a video that needs the actions first, nor for a shallow action expert."""
        follows, mot = self._core.video_expert.action_conditioned, self._core.mot
        return not follows and mot.num_action_layers == mot.num_layers

    @contextmanager
    def _metered(self) -> Iterator[Counter[str]]:
        """Counts what runs, at places that `torch.compile` does not trace."""
        cost = Counter(dict.fromkeys(_COSTS, 0))

        def video_pass(prepared: Any, **_: Any) -> None:
            cost.update(network_calls=1, tokens=prepared["tokens"].shape[1])

        def cache_filled(cache: Any, *_: Any) -> None:
            cost["cache_bytes"] = sum(layer["k"].nbytes + layer["v"].nbytes for layer in cache)

        def action_step(actions: Any, *_: Any) -> None:
            cached = int(cost["cache_bytes"] > 0)  # else the step was part of a video pass
            cost.update(
                action_steps=1, tokens=actions.shape[1], network_calls=cached, cache_hits=cached
            )

        core = self._core
        with (
            watching(core.video_expert, "pre_dit", video_pass),
            watching(core.mot, "prepare_action_kv_context", cache_filled),
            watching(core.infer_video_scheduler, "step", lambda *_: cost.update(video_steps=1)),
            watching(core.infer_action_scheduler, "step", action_step),
        ):
            yield cost
