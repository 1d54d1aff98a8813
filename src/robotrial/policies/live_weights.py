"""The weights inside a live policy, which a trainer goes on changing."""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np

from robotrial.core.errors import InputError

_DEEPEST_PART = 3
_MOST_ITEMS = 64
"""Of one list or dict. An ensemble is shorter, and a replay buffer is no part of a policy."""


def parts(policy: Any) -> list[Any]:
    """The policy and what it holds or its code uses, nearest first, down to PyTorch modules."""
    found = {id(policy): policy}
    layer = [policy]
    for _ in range(_DEEPEST_PART):
        reached = {id(part): part for holder in layer for part in _inside(holder, holder is policy)}
        layer = [part for key, part in reached.items() if key not in found]
        found |= reached
    return list(found.values())


def _inside(holder: Any, is_policy: bool) -> Iterator[Any]:
    if isinstance(holder, ModuleType | type) or (_is_network(holder) and not is_policy):
        return
    if isinstance(holder, dict | list | tuple):
        yield from islice(holder.values() if isinstance(holder, dict) else holder, _MOST_ITEMS)
    if isinstance(holder, functools.partial):
        yield from (holder.func, *holder.args, *holder.keywords.values())
    if inspect.ismethod(holder):
        yield holder.__self__
    if not _is_network(holder):
        yield from getattr(holder, "__dict__", {}).values()
    own = (getattr(holder, "act", None), type(holder).__call__) if is_policy else ()
    for function in (holder, *own):
        if inspect.isfunction(function) or inspect.ismethod(function):
            with suppress(ValueError, TypeError):  # a closure not yet set, or a wrapped builtin
                used = inspect.getclosurevars(inspect.unwrap(function))
                yield from (*used.globals.values(), *used.nonlocals.values())


def _is_network(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def hash_weights(policy: Any, weights: Any = None) -> str:
    """Of `weights` or, without them, of the PyTorch modules and parameters that the policy uses."""
    if weights is None:
        torch = sys.modules.get("torch")
        kinds = (torch.nn.Module, torch.nn.Parameter) if torch else ()
        weights = [part for part in parts(policy) if isinstance(part, kinds)]
    hasher, size = hashlib.sha256(), 0
    for content in _contents(weights):
        hasher.update(content)
        size += len(content)
    if not size:
        raise InputError(
            "No weights were found in this live policy, so nothing would show that it has been "
            "trained on since. Pass `weights=`: its arrays, in any lists or dicts."
        )
    return hasher.hexdigest()


def _contents(weights: Any) -> Iterator[bytes]:
    """Names play no part: torch.compile and DistributedDataParallel add prefixes to them."""
    torch: Any = sys.modules.get("torch")
    if _is_network(weights):
        yield from _contents([t for t in weights.state_dict().values() if torch.is_tensor(t)])
    elif torch and torch.is_tensor(weights):  # as bytes, since NumPy has no bfloat16
        yield weights.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
    elif isinstance(weights, Mapping):  # JAX sorts a tree's keys whenever it rebuilds one
        yield from _contents([weights[key] for key in sorted(weights, key=str)])
    elif isinstance(weights, list | tuple):
        for each in weights:
            yield from _contents(each)
    elif (array := np.asarray(weights)).dtype.kind not in "OSU":
        yield array.tobytes()
    else:
        raise InputError(
            "`weights` are arrays or PyTorch modules, or lists or dicts of them, "
            f"not a {type(weights).__name__}."
        )


@contextmanager
def evaluation_mode(*holders: Any) -> Iterator[None]:
    """Their PyTorch modules in eval mode and without gradients; afterwards each layer as it was."""
    torch = sys.modules.get("torch")
    networks = [part for holder in holders for part in parts(holder) if _is_network(part)]
    modes = [(layer, layer.training) for network in networks for layer in network.modules()]
    try:
        for network in networks:
            network.eval()
        with torch.no_grad() if torch else nullcontext():
            yield
    finally:
        # Parents come before their layers. `train` may be overridden, as LoRA's is, so it is
        # called; it may also set other layers' flags, so those are written last.
        for layer, training in modes:
            if layer.training != training:
                layer.train(training)
        for layer, training in modes:
            layer.training = training
