"""LeRobot checkpoints, from a folder or the Hugging Face hub."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from robotrial.core.errors import InputError, missing_extra
from robotrial.core.policy import Policy
from robotrial.core.spec import Spec
from robotrial.core.user_code import call_with
from robotrial.policies.lerobot.files import locate


@dataclass(frozen=True)
class _Options:
    device: str | None = None
    revision: str | None = None
    sampling_steps: int | None = None
    fuse: bool = True

    def __post_init__(self) -> None:
        for name, value in (("device", self.device), ("revision", self.revision)):
            if not isinstance(value, str | None):
                raise InputError(f"`{name}` must be text, not {value!r}. Put it in quotes.")
        if not isinstance(self.fuse, bool):
            raise InputError(f"`fuse` is true or false, not {self.fuse!r}.")
        steps = self.sampling_steps
        if steps is not None and (type(steps) is not int or steps < 1):
            raise InputError(f"`sampling_steps` is a whole number from 1 up, not {steps!r}.")


def load(path_or_hub_id: str, args: Mapping[str, Any], spec: Spec | None) -> Policy:
    """The checkpoint as a policy, checked against `spec` as mapped. A server has no spec."""
    options = call_with(_Options, args, "a LeRobot policy")
    try:
        folder = locate(path_or_hub_id, options.revision)
        from robotrial.policies.lerobot.adapters import adapt
        from robotrial.policies.lerobot.fastwam import FastWam
        from robotrial.policies.lerobot.fusing import fuse_backbone
        from robotrial.policies.lerobot.lingbot import LingBot
        from robotrial.policies.lerobot.network import Network

        network = Network.load(folder, options.device, options.sampling_steps)
        if options.fuse:
            fuse_backbone(network.model)
        if network.config.type == "fastwam":
            return FastWam(network, folder, spec)
        if network.config.type == "lingbot_va":
            return LingBot(network, folder, spec)
        return adapt(network, folder, spec)
    except ImportError as error:
        if (error.name or "").partition(".")[0] in ("lerobot", "torch", "huggingface_hub"):
            raise missing_extra("lerobot", error) from error
        raise InputError(f"LeRobot cannot run {path_or_hub_id} as installed: {error}") from error
