"""From a study's entry to a loaded model."""

from __future__ import annotations

import functools
import inspect
import math
from contextlib import suppress
from importlib.metadata import entry_points
from typing import Any

from robotrial.core.environment import Benchmark
from robotrial.core.errors import InputError, RobotrialError, unknown
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.user_code import call_with, explain, load_object
from robotrial.policies import reference
from robotrial.policies.baselines import Idle, Random
from robotrial.policies.identity import watch_weights
from robotrial.policies.members import method
from robotrial.policies.model import Model

BUILT_IN = ("expert", "idle", "random")
_FORMS = (
    *BUILT_IN,
    "expert:NOISE",
    *reference.NAMES,
    "FILE.py:NAME",
    "MODULE:NAME",
    "lerobot:PATH_OR_HUB_ID",
    "openpi://HOST:PORT",
    "groot://HOST:PORT",
    "vla-eval://HOST:PORT",
    "robotrial://HOST:PORT",
)


def is_built_in(entry: PolicyEntry) -> bool:
    """Whether it comes with the environment, and so needs the benchmark to load."""
    return not entry.live and entry.policy.partition(":")[0] in BUILT_IN


def preload(study: Study) -> None:
    """Import the libraries of the study's LeRobot checkpoints, and load nothing."""
    loaded = [entry.policy for entry in study.policies if not is_built_in(entry)]
    checkpoints = [each.removeprefix("lerobot:") for each in loaded if each.startswith("lerobot:")]
    if checkpoints:
        from robotrial.policies.lerobot.importing import import_for

        import_for(checkpoints, alone=len(checkpoints) == len(loaded))


def load_model(
    entry: PolicyEntry, benchmark: Benchmark | None = None, spec: Spec | None = None
) -> Model:
    """Load one copy. `spec` is the environment's as the policy sees it; a server has neither."""
    if entry.checkpoint is not None and not entry.checkpoint.exists():
        raise InputError(f"The checkpoint of {entry.name!r}, {entry.checkpoint}, does not exist.")
    try:
        with watch_weights() as weights:
            model = Model(_open(entry, benchmark, spec), stateless=entry.stateless)
    except RobotrialError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Could not load the policy {entry.name!r}: {explain(error)}") from error
    model.weights = weights
    return model


def _open(entry: PolicyEntry, benchmark: Benchmark | None, spec: Spec | None) -> Any:
    if entry.live:
        return _instantiate(entry.policy, entry)
    kind, colon, rest = entry.policy.partition(":")
    if kind in BUILT_IN:
        return _built_in(kind, rest, entry, benchmark, spec)
    if rest.startswith("//"):
        from robotrial.policies.remote import connect

        return connect(entry.policy, entry.args)
    if kind == "reference":
        return _instantiate(reference.find(rest, spec), entry)
    if kind == "lerobot":
        from robotrial.policies.lerobot import load

        return load(rest, entry.args, spec)
    if kind.endswith(".py"):  # no plug-in's name, and looking for those reads every package
        return _instantiate(load_object(entry.policy), entry)
    plugins = entry_points(group="robotrial.policies")
    if kind in plugins.names:
        factory = plugins[kind].load()
        return call_with(functools.partial(factory, rest), entry.args, entry.name)
    if not colon:
        raise unknown("policy", entry.policy, (*_FORMS, *sorted(plugins.names)))
    return _instantiate(load_object(entry.policy), entry)


def _built_in(
    kind: str, level: str, entry: PolicyEntry, benchmark: Benchmark | None, spec: Spec | None
) -> Any:
    if benchmark is None or spec is None:
        raise InputError(f"`{kind}` is part of an environment, so it cannot be served on its own.")
    if kind != "expert":
        if level:
            raise InputError(f"`{kind}` takes no level: write it without {':' + level!r}.")
        baseline = Idle if kind == "idle" else Random
        return call_with(lambda: baseline(spec), entry.args, kind)
    if benchmark.expert is None:
        raise InputError("This environment has no scripted expert. Give a policy: FILE.py:NAME.")
    if level and entry.args:
        raise InputError(f"Give the noise of {entry.name!r} once: in its name or in `args`.")
    noise = call_with(lambda noise=level or 0: noise, entry.args, kind)
    try:
        valid = 0 <= float(noise) < math.inf
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError(
            f"An expert's noise is a number from 0 up, as in expert:0.3, not {noise!r}."
        )
    expert: Any = benchmark.expert(float(noise))
    with suppress(AttributeError):  # a user's expert may take no new attributes
        expert.factors = {"noise": float(noise), **getattr(expert, "factors", {})}
    return expert


def _instantiate(found: Any, entry: PolicyEntry) -> Any:
    args = dict(entry.args)
    takes_arguments = inspect.isclass(found) or inspect.isfunction(found)
    if entry.checkpoint and takes_arguments and "checkpoint" in inspect.signature(found).parameters:
        args.setdefault("checkpoint", str(entry.checkpoint))
    if inspect.isclass(found):
        found = call_with(found, args, entry.name)
    elif inspect.isfunction(found):
        found = _bind_function(found, args, entry.name)
    elif args:
        raise InputError(f"{entry.name!r} is already built, so it cannot take `args`.")
    if not callable(method(found, "act") or found):
        raise InputError(f"{entry.name!r} is no policy: it needs an `act(observation)` method.")
    return found


def _bind_function(function: Any, args: dict[str, Any], name: str) -> Any:
    try:
        inspect.signature(function).bind(None, **args)
    except TypeError as error:
        raise InputError(
            f"The function {name!r} must take the observation, and then only its `args`: {error}."
        ) from None
    return functools.update_wrapper(functools.partial(function, **args), function)
