"""A LeRobot model with its two processors, loaded whole or not at all."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from draccus.utils import DraccusException
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep
from safetensors import SafetensorError

from robotrial.core.errors import InputError

ACTION = "action"

_STATISTICS = {
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}
_SAMPLING_FIELDS = (
    "action_num_inference_steps",  # first, since LingBot-VA has the next as well, for its video
    "num_inference_steps",
    "num_inference_timesteps",
    "num_steps",
    "num_denoising_steps",
    "num_denoise_steps",
    "num_integration_steps",
)
"""What the policy types call the number of denoising steps."""


@dataclass(frozen=True)
class Network:
    """LeRobot's own objects. Observations pass through `before`, and actions through `after`."""

    model: Any
    before: Any
    after: Any

    @classmethod
    def load(cls, folder: Path, device: str | None, sampling_steps: int | None) -> Network:
        device = _choose_device(device)
        # Some loaders print, and standard output belongs to `--json`.
        with redirect_stdout(sys.stderr):
            with _reading(folder):
                config = PreTrainedConfig.from_pretrained(
                    folder, cli_overrides=[f"--device={device}"]
                )
            if sampling_steps is not None:
                _set_sampling_steps(config, sampling_steps)
            if hasattr(config, "pretrained_backbone_weights"):
                # They would be downloaded as a pickle, only to be overwritten.
                config.pretrained_backbone_weights = None
            with _reading(folder):
                before, after = make_pre_post_processors(
                    config, folder, preprocessor_overrides={"device_processor": {"device": device}}
                )
            return cls(_load_weights(config, folder).to(device).eval(), before, after)

    @property
    def config(self) -> Any:
        return self.model.config

    @property
    def sampling_steps(self) -> int | None:
        field = _sampling_field(self.config)
        steps: int | None = getattr(self.config, field) if field else None
        if steps is None and self.config.type == "diffusion":
            steps = self.config.num_train_timesteps
        return steps

    def reset(self) -> None:
        for part in (self.model, self.before, self.after):
            part.reset()

    def action_queue(self) -> deque[Any]:
        """The queue that `select_action` hands out, or an empty one if LeRobot names none."""
        for name in self.model._action_queue_attrs:
            held = getattr(self.model, name, None)
            queue = held.get(ACTION) if isinstance(held, dict) else held
            if isinstance(queue, deque):
                return queue
        return deque()

    @contextmanager
    def inference(self) -> Iterator[None]:
        kind = torch.device(self.config.device).type
        with torch.inference_mode(), torch.autocast(kind, enabled=self.config.use_amp):
            yield

    def statistics(self, key: str) -> dict[str, Any]:
        """The saved statistics of an input or the action, by name."""
        return {
            name.rpartition(".")[2]: tensor
            for step in self._normalisers(key)
            for name, tensor in step.state_dict().items()
            if name.rpartition(".")[0] == key
        }

    def check_normalisation(self, key: str, kind: str) -> None:
        """LeRobot passes a feature without statistics through as it is, and says nothing."""
        steps = self._normalisers(key)
        if not steps and self._has_own_steps(key):
            return
        modes = steps[0].norm_map if steps else self.config.normalization_mapping
        mode = next((mode.value for each, mode in modes.items() if each == kind), "IDENTITY")
        found = (
            self.statistics(key) if steps and (key in steps[0].features or key == ACTION) else {}
        )
        lacking = [
            name
            for name in _STATISTICS.get(mode, ())
            if name not in found or not found[name].isfinite().all()
        ]
        if lacking:
            raise InputError(
                f"The checkpoint normalises {key!r} by {mode}, but its processors have no usable "
                f"{' or '.join(lacking)} for it. Save them with the training data's statistics."
            )

    def _normalisers(self, key: str) -> list[Any]:
        if key == ACTION:
            return [
                each for each in self.after.steps if isinstance(each, UnnormalizerProcessorStep)
            ]
        return [each for each in self.before.steps if isinstance(each, NormalizerProcessorStep)]

    def _has_own_steps(self, key: str) -> bool:
        """Some types, such as GR00T, normalise in steps of their own, which we cannot read."""
        pipeline = self.after if key == ACTION else self.before
        return any(
            type(step).__module__.startswith("lerobot.policies.") and step.state_dict()
            for step in pipeline.steps
        )


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, DraccusException, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{folder} asks to run code from outside LeRobot, which `lerobot:` never does. "
                "If you trust it, load it in a policy of your own: FILE.py:NAME."
            ) from error
        raise InputError(f"LeRobot {version('lerobot')} cannot read {folder}: {error}") from error


def _choose_device(asked: str | None) -> str:
    """LeRobot would move to another device where this raises."""
    if asked is None:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        return "cpu" if accelerator is None else str(accelerator.type)
    try:
        torch.zeros(1, device=asked).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot use the device {asked!r}: {reason}") from None
    return asked


def _sampling_field(config: Any) -> str | None:
    return next((field for field in _SAMPLING_FIELDS if hasattr(config, field)), None)


def _set_sampling_steps(config: Any, steps: int) -> None:
    field = _sampling_field(config)
    if field is None:
        raise InputError(f"A policy of type {config.type!r} has no `sampling_steps`. Remove it.")
    setattr(config, field, steps)


def _load_weights(config: Any, folder: Path) -> Any:
    """Even when strict, the π0 loaders print a failure and return the untrained model.

    So the weights count as loaded only once `load_state_dict` has been seen to return.
    """
    kind = get_policy_class(config.type)
    loaded, failures = [], []

    def load_state_dict(model: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            loaded.append(kind.load_state_dict(model, *args, **kwargs))
        except RuntimeError as error:
            failures.append(error)
            raise
        return loaded[-1]

    watched: Any = type(kind.__name__, (kind,), {"load_state_dict": load_state_dict})
    try:
        model = watched.from_pretrained(folder, config=config, strict=True)
    except (RuntimeError, SafetensorError) as error:
        if "state_dict" not in str(error) and not isinstance(error, SafetensorError):
            raise
        failures.append(error)
    if failures or not loaded:
        reason = " ".join(str(failures[0]).split())[:400] if failures else "LeRobot read none"
        raise InputError(
            f"The weights in {folder} are damaged, or are not those of its config.json: {reason}"
        )
    return model
