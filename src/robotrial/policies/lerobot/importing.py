"""Imports no more of LeRobot than a study's checkpoints need."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from robotrial.policies.lerobot.files import locate

_PACKAGE = "lerobot.policies"
_SELF_CONTAINED = ("act", "diffusion")
"""The types that are known to need nothing that another type registers."""


def import_for(checkpoints: Sequence[str], *, alone: bool) -> None:
    """`alone` says that no other policy, which might use LeRobot itself, shares the process.

    LeRobot's package of policies imports all its types, which takes as long again as all the rest.
    """
    kinds = set(map(_kind, checkpoints))
    if alone and kinds <= set(_SELF_CONTAINED) and _PACKAGE not in sys.modules:
        _defer_package()
        for kind in sorted(map(str, kinds)):
            import_module(f"{_PACKAGE}.{kind}.modeling_{kind}")
    import_module("robotrial.policies.lerobot.adapters")


def _kind(checkpoint: str) -> str | None:
    """Unknown for one on the hub, which nothing downloads this early."""
    if not Path(checkpoint).expanduser().is_dir():
        return None
    return str(json.loads((locate(checkpoint, None) / "config.json").read_bytes()).get("type"))


def _defer_package() -> None:
    """Its modules can be imported, and its own code runs when one of its names is first used."""
    spec = find_spec(_PACKAGE)
    assert spec is not None
    package = sys.modules[_PACKAGE] = module_from_spec(spec)
    vars(package)["__getattr__"] = partial(_finish_import, package)
    vars(sys.modules["lerobot"])["policies"] = package


def _finish_import(package: ModuleType, name: str) -> Any:
    if name.startswith("_"):  # tools such as `inspect` ask every module for these
        raise AttributeError(name)
    del vars(package)["__getattr__"]
    vars(package)["__loader__"].exec_module(package)
    return getattr(package, name)
