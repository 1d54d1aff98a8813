"""Small learned policies for `tabletop`. They run on NumPy; the scripts in training/ made them."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from robotrial.core.errors import InputError, unknown
from robotrial.core.spec import Spec

_HOMES = {
    "camera": ("policies", "Camera"),
    "state": ("policies", "State"),
    "shortcut": ("policies", "Shortcut"),
    "copycat": ("policies", "Copycat"),
    "dreamer": ("world", "Dreamer"),
    "bystander": ("world", "Bystander"),
}
NAMES = tuple(f"reference:{name}" for name in _HOMES)


def find(name: str, offered: Spec | None = None) -> Any:
    """The class of `reference:NAME`, unless the environment that is `offered` cannot suit it."""
    if name not in _HOMES:
        raise unknown("reference policy", f"reference:{name}", NAMES)
    module, attribute = _HOMES[name]
    found = getattr(import_module(f"{__name__}.{module}"), attribute)
    if offered is not None:
        _check_fit(name, found, offered)
    return found


def _check_fit(name: str, policy: Any, offered: Spec) -> None:
    from robotrial.policies.reference.base import ACTION

    if offered.action is not None and offered.action.size != ACTION.size:
        raise InputError(
            f"reference:{name} was trained on `tabletop`, where an action is {ACTION.size} "
            f"numbers, but here it is {offered.action.size}. Use --env tabletop."
        )
    wanted = policy.spec.state
    if wanted is not None and offered.state is not None and wanted.size > offered.state.size:
        raise InputError(
            f"reference:{name} reads a state of {wanted.size} numbers, but here it has "
            f"{offered.state.size}. Use --env tabletop --env-arg state=objects."
        )
