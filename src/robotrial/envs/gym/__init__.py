"""Any Gymnasium environment, by its registered id or as a Python object."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.metadata import packages_distributions
from numbers import Real
from typing import Any

import gymnasium

from robotrial.core.environment import Benchmark, Task
from robotrial.core.errors import InputError, missing_extra, unknown
from robotrial.core.user_code import call_with
from robotrial.envs.gym.environment import GymEnvironment, Settings
from robotrial.envs.options import GYM_SETTINGS, whole_number

Env = gymnasium.Env[Any, Any]


def benchmark(variant: str | None, /, **args: Any) -> Benchmark:
    """`variant` is `ID`, or `MODULE:ID` where importing the module registers the id."""
    if not variant:
        raise InputError("Name a Gymnasium environment: gym:ID or gym:MODULE:ID.")
    module, _, name = variant.rpartition(":")
    if module:
        _import(module)
    if name not in gymnasium.registry:
        raise unknown("Gymnasium environment", name, gymnasium.registry)
    registered = gymnasium.spec(name)

    def make(**own: Any) -> Env:
        try:
            creator: Any = registered.entry_point
            if isinstance(creator, str):
                creator = gymnasium.envs.registration.load_env_creator(creator)
            # The checker would render, and warn about what the adapter reports better.
            return gymnasium.make(name, disable_env_checker=True, **_drawing(creator) | own)
        except Exception as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise InputError(
                f"Gymnasium could not build {name}: {type(error).__name__}: {cause}. "
                f"Arguments other than {', '.join(GYM_SETTINGS)} go to the environment."
            ) from error

    return from_object(name, make, args)


def from_object(name: str, maker: Callable[..., Env], args: Mapping[str, Any]) -> Benchmark:
    """The one-task benchmark of whatever `maker` builds from the arguments that are not ours."""
    ours = {key: value for key, value in args.items() if key in GYM_SETTINGS}
    own = _drawing(maker) | {key: value for key, value in args.items() if key not in ours}
    limit = ours.pop("max_episode_steps", None)
    settings = Settings.checked(**ours)

    def build(_: str) -> GymEnvironment:
        return GymEnvironment(call_with(maker, own, f"environment {name}"), settings)

    probe = build(name)
    probe.close()
    if limit is None and probe.max_steps is None:
        raise InputError(f"{name} has no step limit. Give one: --env-arg max_episode_steps=200.")
    limit = whole_number("max_episode_steps", probe.max_steps if limit is None else limit)
    return Benchmark(
        (Task(name, limit),), build, success_rule="last_step", packages=_packages(probe)
    )


def require_faithful_copy(env: Env, copied: Env) -> None:
    """An `EzPickle` is copied by building it again, which loses whatever was changed since."""
    original, new = vars(env.unwrapped), vars(copied.unwrapped)
    if isinstance(env.unwrapped, gymnasium.utils.EzPickle):
        for key, value in original.items():
            is_setting = isinstance(value, Real | str) or type(value).__name__ == "MjModel"
            if is_setting and key[0] != "_" and pickle.dumps(value) != pickle.dumps(new.get(key)):
                raise InputError(
                    f"This environment's `{key}` was changed after it was built, and its copies "
                    "would lose that. Pass a function that builds it and makes the change."
                )


def _import(module: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        if module == "gymnasium_robotics":
            raise missing_extra("fetch", error) from error
        raise InputError(f"Cannot import {module!r} ({error}). Install its package.") from error


def _drawing(creator: Any) -> dict[str, Any]:
    """The argument that lets the environment draw frames, if it can."""
    metadata = getattr(creator, "metadata", None)  # on a wrapper's class, it is a property
    if not isinstance(metadata, dict) or "rgb_array" not in metadata.get("render_modes", ()):
        return {}
    parameters = inspect.signature(creator).parameters.values()
    takes_it = any(p.name == "render_mode" or p.kind is p.VAR_KEYWORD for p in parameters)
    return {"render_mode": "rgb_array"} if takes_it else {}


def _packages(env: GymEnvironment) -> tuple[str, ...]:
    owners = packages_distributions().get(env.module.partition(".")[0], [])
    return tuple(dict.fromkeys(["gymnasium", *owners, *(["mujoco"] if env.uses_mujoco else [])]))
