"""Reaching the user's own classes and functions, named as FILE.py:NAME or MODULE:NAME."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from robotrial.core.errors import InputError, RobotrialError, unknown
from robotrial.core.seeds import digest

T = TypeVar("T")

_OWN_FOLDER = str(Path(__file__).parents[1])


def split_reference(reference: str) -> tuple[str, str]:
    """(file or module, name)."""
    place, _, name = reference.rpartition(":")
    if not place or not name:
        file = reference.rstrip(":") if reference.rstrip(":").endswith(".py") else "FILE.py"
        raise InputError(
            f"Name the class or function to take from {reference!r}, as in {file}:NAME."
        )
    return place, name


def load_object(reference: str) -> Any:
    """The named object. A file is run afresh each time, so no two users share its globals."""
    place, name = split_reference(reference)
    try:
        module = _run_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    except RobotrialError:
        raise
    except (Exception, SystemExit) as error:  # a script may parse its arguments on import
        raise InputError(f"Could not import {place}: {explain(error)}") from error
    if not hasattr(module, name):
        own = [
            key
            for key, value in vars(module).items()
            if not key.startswith("_") and getattr(value, "__module__", None) == module.__name__
        ]
        raise unknown(f"name in {place}:", name, own)
    return getattr(module, name)


def call_with(function: Callable[..., T], args: Mapping[str, Any], what: str) -> T:
    """`function(**args)`, with a plain message for a mistyped or missing argument."""
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        for key in args:
            if key not in signature.parameters:
                raise unknown(f"argument of {what}:", key, signature.parameters)
    try:
        signature.bind(**args)
    except TypeError as error:
        raise InputError(f"Cannot build {what}: {error}. Give it under `args`.") from None
    return function(**args)


def explain(error: BaseException) -> str:
    """One line for an exception in someone else's code: what it was, and where."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_OWN_FOLDER, "<"))
    ]
    users = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    place = f" ({Path(users[-1].filename).name}, line {users[-1].lineno})" if users else ""
    return f"{type(error).__name__}: {str(error)[:1000]}{place}"


def _run_file(path: Path) -> types.ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    path = path.resolve()
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as for a script, its neighbours can be imported
    module = types.ModuleType(f"{path.stem}_{digest(path)[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Not through the import system, whose bytecode cache misses an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
