"""Reads a policy's optional members. One of the wrong type has the name by chance, and is left."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from numbers import Integral
from typing import Any, get_args

import numpy as np

from robotrial.core.errors import InputError, unknown
from robotrial.core.inference import Traits
from robotrial.core.spec import Spec
from robotrial.core.world import ABILITIES, Coupling
from robotrial.policies.live_weights import parts

_GENERATORS = ("Generator", "RandomState", "Random", "PRNGKeyArray")


def method(policy: Any, name: str) -> Callable[..., Any] | None:
    """A layer of a network, such as `self.act = nn.ReLU()`, is no method."""
    member = getattr(policy, name, None)
    layer = hasattr(member, "forward") and hasattr(policy, "forward")
    return member if callable(member) and not layer else None


def reset_of(policy: Any) -> Callable[[int], object] | None:
    """Only a parameter that is required, or named for it, gets the seed: `env_ids=` does not."""
    if (reset := method(policy, "reset")) is None:
        return None
    try:
        parameters = inspect.signature(reset).parameters.values()
    except ValueError:  # compiled code does not say
        return reset
    for each in parameters:
        if "seed" in each.name and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            return lambda seed: reset(**{each.name: seed})
        if each.default is each.empty and each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD):
            return reset
    return lambda seed: reset()


def read_traits(policy: Any, stateless: bool | None) -> Traits:
    observes, batches = (method(policy, name) is not None for name in ("observe", "act_batch"))
    if stateless is None:
        stateless = _flag(policy, "stateless", default=batches and not observes)
    if stateless and observes:
        raise InputError("A policy with an `observe` method has state, so it is not `stateless`.")
    ensemble, spec = getattr(policy, "ensemble", None), getattr(policy, "spec", None)
    if _count(policy, "ensemble"):  # often the number of networks
        raise InputError(
            f"The policy has `ensemble = {ensemble}`. For temporal ensembling with that weight, "
            "write it as a float; if it means something else, rename it."
        )
    weighs = isinstance(ensemble, float) or (type(ensemble) is int and ensemble == 0)
    abilities = _abilities(policy)
    return Traits(
        cameras=_names(policy, "cameras"),
        depth=_names(policy, "depth") or (),
        history=_count(policy, "history") or 1,
        action_steps=_count(policy, "action_steps"),
        ensemble=ensemble if weighs else None,
        spec=spec if isinstance(spec, Spec) else None,
        privileged=_flag(policy, "privileged"),
        stateless=stateless,
        batches=batches and stateless,
        observes=observes,
        remote=_flag(policy, "remote"),
        shares_state=_flag(policy, "shares_state") and not stateless,
        abilities=abilities,
        coupling=_coupling(policy) if abilities else None,
        sampling=_sampling(policy) if abilities else {},
    )


def _abilities(policy: Any) -> frozenset[str]:
    """Many libraries' models have a `predict`, but only a world action model's takes a seed."""
    if (predict := method(policy, "predict")) is None:
        return frozenset()
    if (declared := _names(policy, "abilities")) is not None:
        known = (
            _among(declared, ("predict", *ABILITIES), "ability") if "predict" in declared else ()
        )
        return frozenset(known)
    try:
        if "seed" not in inspect.signature(predict).parameters:
            return frozenset()
    except ValueError:  # compiled code does not say
        return frozenset()
    supports = _among(_names(policy, "supports") or (), ABILITIES, "name in `supports`:")
    methods = (name for name in ("encode", "decode", "dream") if method(policy, name))
    return frozenset({"predict", *methods} | {"skip", "inject"}.intersection(supports))


def _among(names: tuple[str, ...], choices: tuple[str, ...], kind: str) -> tuple[str, ...]:
    for name in names:
        if name not in choices:
            raise unknown(kind, name, choices)
    return names


def _coupling(policy: Any) -> Coupling | None:
    coupling: Any = getattr(policy, "coupling", None)
    if not isinstance(coupling, str):
        return None
    _among((coupling,), get_args(Coupling), "coupling")
    return coupling  # type: ignore[return-value]


def _sampling(policy: Any) -> dict[str, int]:
    sampling = getattr(policy, "sampling", None)
    if not isinstance(sampling, Mapping):
        return {}
    for name, steps in sampling.items():
        if isinstance(steps, bool) or not isinstance(steps, Integral) or int(steps) < 1:
            raise InputError(f"`sampling` holds step counts from 1 up, but {name!r} is {steps!r}.")
    return {str(name): int(steps) for name, steps in sampling.items()}


def has_own_generator(policy: Any) -> bool:
    held = parts(policy)
    held += [value for network in _networks(held) for value in vars(network).values()]
    return any(type(part).__name__ in _GENERATORS for part in held)


def layer_in_training(policy: Any) -> str | None:
    """The kind of a PyTorch layer that acts otherwise than it would in evaluation mode."""
    for layer in (layer for network in _networks(parts(policy)) for layer in network.modules()):
        kind = type(layer).__name__
        drops = "Dropout" in kind and bool(vars(layer).get("p"))
        if layer.training and (drops or kind.startswith("BatchNorm")):
            return kind
    return None


def _networks(held: list[Any]) -> list[Any]:
    return [part for part in held if hasattr(type(part), "named_modules")]


def _flag(policy: Any, name: str, default: bool = False) -> bool:
    value = getattr(policy, name, None)
    return bool(value) if isinstance(value, int | np.bool_) else default


def _count(policy: Any, name: str) -> int | None:
    value: Any = getattr(policy, name, None)
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    return int(value) if whole and value > 0 else None


def _names(policy: Any, name: str) -> tuple[str, ...] | None:
    value = getattr(policy, name, None)
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, Collection) or getattr(value, "ndim", 1) != 1:
        return None
    if not all(isinstance(each, str) for each in value):
        return None
    return tuple(sorted(value) if isinstance(value, set | frozenset) else value)
