"""A checkpoint's own normalising steps, as the methods that `check` asks of any policy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from lerobot.processor import NormalizerProcessorStep, TransitionKey, UnnormalizerProcessorStep

from robotrial.core.spec import Array


@dataclass(frozen=True)
class Normalisers:
    """Each is None where the checkpoint has no such standard step, as GR00T's has not."""

    normalise_action: Callable[[Array], Array] | None
    unnormalise_action: Callable[[Array], Array] | None
    normalise_state: Callable[[Array], Array] | None
    relative_actions: bool
    """Its statistics are of changes from the state, and so not the dataset's."""


def normalisers(policy: Any) -> Normalisers:
    network, vectors = policy._network, policy._inputs.vectors
    before = [each for each in network.before.steps if isinstance(each, NormalizerProcessorStep)]
    after = [each for each in network.after.steps if isinstance(each, UnnormalizerProcessorStep)]
    renames = (getattr(step, "rename_map", {}) for step in network.before.steps)
    renamed = {old: new for each in renames for old, new in each.items()}
    sizes = {renamed.get(key, key): size for key, size in vectors.items()}
    return Normalisers(
        partial(_actions, before[0]) if before and after else None,
        partial(_actions, after[0]) if before and after else None,
        partial(_states, before[0], sizes) if before and sizes else None,
        bool(getattr(network.config, "use_relative_actions", False)),
    )


def _actions(step: Any, values: Array) -> Array:
    result = step({TransitionKey.ACTION: torch.from_numpy(values).float()})
    return np.asarray(result[TransitionKey.ACTION].cpu())


def _states(step: Any, sizes: dict[str, int], values: Array) -> Array:
    pieces = torch.from_numpy(values).float().split(list(sizes.values()), dim=1)
    result = step({TransitionKey.OBSERVATION: dict(zip(sizes, pieces, strict=True))})
    return np.hstack([result[TransitionKey.OBSERVATION][key].cpu() for key in sizes])
