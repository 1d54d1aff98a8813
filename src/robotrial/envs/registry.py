"""From what the user wrote after `--env` to a benchmark."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

from robotrial.core.environment import Benchmark
from robotrial.core.errors import InputError, missing_extra, unknown
from robotrial.core.user_code import call_with, load_object
from robotrial.envs.user import user_benchmark
from robotrial.physics.opengl import choose_backend

ENTRY_POINTS = "robotrial.environments"
_BUILT_IN = ("tabletop", "metaworld", "gym", "pusht", "aloha", "robosuite", "libero")
"""Each is a module of this package with a `benchmark(variant, **args)`."""
_NO_EXTRA = ("tabletop", "gym")
_WITH_CAMERA_CHOICE = ("metaworld", "aloha", "robosuite", "libero")


def open_benchmark(source: str | object, args: Mapping[str, Any]) -> Benchmark:
    """The benchmark that `source` stands for, set up by `args`.

    `source` is `NAME[:VARIANT]`, `FILE.py:NAME` or `MODULE:NAME`, or else a class, a function, an
    environment or a `Benchmark`. Only the simulator that it names is imported.
    """
    choose_backend()
    if not isinstance(source, str):
        return user_benchmark(source, args)
    name, _, variant = source.partition(":")
    if name in _BUILT_IN:
        return _open_built_in(name, variant or None, args)
    if name == "lerobot":
        raise InputError(f"{source} is a real arm, which only `robotrial real` may move.")
    if name.endswith(".py"):  # no plug-in's name, and looking for those reads every package
        return user_benchmark(load_object(source), args)
    plugins = entry_points(group=ENTRY_POINTS)
    if name in plugins.names:
        return _open(plugins[name].load(), name, variant or None, args)
    if _is_user_code(source):
        return user_benchmark(load_object(source), args)
    raise unknown("environment", name, [*_BUILT_IN, *plugins.names, "FILE.py:NAME", "MODULE:NAME"])


def hides_objects(source: object, args: Mapping[str, Any]) -> bool:
    """Whether `state=objects` would add the objects' poses to the state."""
    return _name(source) in set(_BUILT_IN) - {"gym"} and args.get("state") != "objects"


def has_more_cameras(source: object) -> bool:
    """Whether `camera=NAME` chooses among cameras that the spec does not list."""
    return _name(source) in _WITH_CAMERA_CHOICE


def _name(source: object) -> str | None:
    return source.partition(":")[0] if isinstance(source, str) else None


def _is_user_code(source: str) -> bool:
    """False for a misspelt benchmark, which deserves the list of choices."""
    place = source.rpartition(":")[0] or source
    if place.isidentifier():
        return place != source and find_spec(place) is not None
    return "." in place and (place.endswith(".py") or ":" not in place)


def _open_built_in(name: str, variant: str | None, args: Mapping[str, Any]) -> Benchmark:
    try:
        return _open(import_module(f"robotrial.envs.{name}").benchmark, name, variant, args)
    except ModuleNotFoundError as error:
        if name in _NO_EXTRA:
            raise
        raise missing_extra(name, error) from error


def _open(
    adapter: Callable[..., object], name: str, variant: str | None, args: Mapping[str, Any]
) -> Benchmark:
    opened = call_with(partial(adapter, variant), args, f"environment {name!r}")
    if not isinstance(opened, Benchmark):
        raise InputError(f"The entry point {name!r} must return a Benchmark, not {opened!r}.")
    return opened
