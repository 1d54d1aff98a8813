"""LingBot-VA, which denoises a video and then its actions, against a cache of the whole trial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from robotrial.core.errors import InputError
from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array, Spec
from robotrial.core.world import Coupling
from robotrial.policies.lerobot.lingbot_memory import Frame, Memory
from robotrial.policies.lerobot.network import Network
from robotrial.policies.lerobot.video import FRAMES_PER_LATENT, VideoCheckpoint, watching
from robotrial.policies.world_arguments import check_later, check_mode, latent_of, step_counts


class LingBot(VideoCheckpoint):
    """Its memory is of whole chunks, counted from the trial's start, whenever it is asked.

    The actions of `act` enter that memory as predicted, as in LeRobot. Those of `predict` leave no
    trace, so the ones that `observe` reports enter in their place.
    """

    stateless = False
    coupling: Coupling = "sequential"

    def __init__(self, network: Network, folder: Path, spec: Spec | None) -> None:
        super().__init__(network, folder, spec)
        self._model, self._config = network.model, network.config
        self._model._ensure_frozen_modules()
        self.sampling = {
            "video_steps": self._config.num_inference_steps,
            "action_steps": self._config.action_num_inference_steps,
        }
        # With a video stage that is cut short, the actions never see a finished future.
        self.supports = frozenset({"inject"} if self._config.video_exec_step == -1 else ())
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._seed = seed
        self._network.reset()
        self._memory = Memory(self._model)
        self._frames: list[Frame] = []
        """From the start of the oldest chunk that is not in memory yet."""
        self._taken: list[Any] = []
        """The action that led to each frame but the first, in the model's terms."""
        self._planned: list[Any] = []

    def observe(self, observation: Observation, executed: Array | None) -> None:
        if self._frames and executed is None and observation.step == 0:
            self.reset(self._seed)  # nothing led to this step, so a video begins here
        if self._frames:
            taken = self._planned.pop(0) if self._planned else self._in_model_terms(executed)
            self._taken.append(taken)
        self._frames.append(self._frame(observation))

    def act(self, observation: Observation) -> Array:
        seed = derive_seed(self._seed, observation.step)
        with self._network.inference(), self._up_to_date(observation):
            actions, _ = self._sample(observation, seed, None, self.sampling)
            self._planned = list(actions.cpu())
            return self._in_robot_units(actions)

    def predict(
        self,
        observation: Observation,
        seed: int,
        future: Future | Literal["own", "skip"] = "own",
        sampling: Mapping[str, int] | None = None,
    ) -> Prediction:
        check_mode(future, self.supports, "This LingBot-VA checkpoint")
        steps = step_counts(self.sampling, sampling)
        given = future if isinstance(future, Future) else None
        with self._network.inference(), self._metered() as cost, self._up_to_date(observation):
            actions, latents = self._sample(observation, seed, given, steps)
            cost["cache_bytes"] = self._memory.size_bytes
            imagined = given or self._decoded(observation, latents)
            return Prediction(self._in_robot_units(actions), imagined, dict(cost))

    def encode(self, observation: Observation, later: Sequence[Observation]) -> Future:
        first = self._offsets(known=1)
        offsets = first if len(later) == len(first) else self._offsets(known=0)
        check_later(later, offsets)
        with self._network.inference():
            frames = [self._frame(each) for each in later]
            return self._future(offsets, self._memory.encode(self._frame(observation), frames))

    @property
    def _known(self) -> int:
        """How many of a chunk's latents are the present. The first chunk is shorter by that one."""
        return int(self._memory.empty)

    def _offsets(self, known: int) -> tuple[int, ...]:
        frames = (self._config.frame_chunk_size - known) * FRAMES_PER_LATENT
        return tuple(self._model._keyframe_stride * (index + 1) for index in range(frames))

    def _frame(self, observation: Observation) -> Frame:
        frame: Frame = self._model._extract_raw_obs(self._batch(observation))
        return frame

    @contextmanager
    def _up_to_date(self, observation: Observation) -> Iterator[None]:
        """Write the chunks that have ended, and, for the block only, the part of the next."""
        if len(self._taken) % (group := self._config.action_per_frame):
            raise InputError(
                f"LingBot-VA remembers steps in groups of {group}, so it cannot be asked at step "
                f"{observation.step}. Make `action_steps` and any delay multiples of {group}."
            )
        if self._model._prompt != observation.instruction:
            self._model._prompt_embeds = None
            self._model._maybe_init_prompt({"task": observation.instruction})
        while len(self._taken) >= (steps := self._offsets(self._known)[-1]):
            self._remember(steps)
            del self._frames[:steps], self._taken[:steps]
        if not self._taken:
            yield
            return
        with self._memory.restored():
            self._remember(len(self._taken))
            yield

    def _remember(self, steps: int) -> None:
        config, stride = self._config, self._model._keyframe_stride
        group = config.action_per_frame
        actions = torch.zeros(1, config.action_dim, self._known + steps // group, group, 1)
        taken = torch.stack(self._taken[:steps]).T.unflatten(1, (-1, group, 1))
        actions[0, config.used_action_channel_ids, self._known :] = taken
        self._memory.add(self._frames[0], self._frames[stride : steps + 1 : stride], actions)

    def _sample(
        self, observation: Observation, seed: int, given: Future | None, steps: Mapping[str, int]
    ) -> tuple[Any, Any]:
        """The coming actions and latents in the model's terms, by LeRobot's own two loops."""
        config, model = self._config, self._model
        present = self._memory.begin(self._frame(observation)) if self._memory.empty else None
        video_shape = (1, config.in_channels, config.frame_chunk_size, *model._latent_hw)
        action_shape = (1, config.action_dim, config.frame_chunk_size, config.action_per_frame, 1)
        generator = torch.Generator(config.device).manual_seed(seed)
        # Both are always drawn, so that the actions' noise does not depend on the future's source.
        video, noise = (
            torch.randn(shape, generator=generator, device=config.device, dtype=model.dtype)
            for shape in (video_shape, action_shape)
        )
        if given is not None:
            shape = (config.in_channels, *model._latent_hw)
            latent = latent_of(given, self._offsets(self._known), shape)
            latent = latent[FRAMES_PER_LATENT - 1 :: FRAMES_PER_LATENT].copy()
            video[0, :, self._known :] = torch.from_numpy(latent).transpose(0, 1)
        # With no steps, the video loop is only its last pass, which writes its input to the cache.
        config.num_inference_steps = steps["video_steps"] if given is None else 0
        config.action_num_inference_steps = steps["action_steps"]
        with self._memory.unchanged():
            actions, latents = model._infer(
                present, model._frame_st_id, noise=noise, video_noise=video
            )
        used = actions[0, config.used_action_channel_ids, self._known :]
        return used.flatten(1).T.float(), latents[:, :, self._known :]

    def _decoded(self, observation: Observation, latents: Any) -> Future:
        """The decoder takes a clip's first latent for a single frame, so the present leads."""
        clip = torch.cat([self._memory.latent_of(self._frame(observation)), latents], dim=2)
        frames = self._model.decode_predicted_latents(clip)[1:]
        future = self._future(self._offsets(self._known), latents, frames)
        if not self._config.image_hflip:
            return future
        return replace(future, images={k: v[:, :, ::-1].copy() for k, v in future.images.items()})

    def _in_model_terms(self, executed: Array | None) -> Any:
        """The postprocessor's inverse. It is affine, so two points fix it."""
        if executed is None:
            raise InputError("LingBot-VA needs the executed action with every step but the first.")
        zero, one = self._in_robot_units(torch.tensor([[0.0], [1.0]]).repeat(1, len(executed)))
        span = np.where(one == zero, 1.0, one - zero)
        return torch.tensor((executed - zero) / span, dtype=torch.float32)

    @contextmanager
    def _metered(self) -> Iterator[Counter[str]]:
        cost = Counter(video_steps=0, action_steps=0, network_calls=0, tokens=0, cache_hits=0)
        model = self._model

        def attended(output: Any, *_: Any, **__: Any) -> None:
            cost.update(network_calls=1, tokens=output.shape[0] * output.shape[1])

        def cache_read(slots: Any, name: str, *_: Any, **__: Any) -> None:
            cost.update(cache_hits=int(layer.attn_caches[name]["mask"].sum() > len(slots)))

        layer = model.transformer.blocks[0].attn1
        with (
            watching(layer, "update_cache", cache_read),
            watching(layer, "forward", attended),
            watching(model._scheduler, "step", lambda *_, **__: cost.update(video_steps=1)),
            watching(model._action_scheduler, "step", lambda *_, **__: cost.update(action_steps=1)),
        ):
            yield cost
