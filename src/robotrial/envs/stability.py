"""Notices when MuJoCo's physics has blown up."""

from __future__ import annotations

from typing import Any

from robotrial.core.errors import PolicyFault

BLOWN_UP = "The actions made the physics unstable."


def require_stable(data: Any) -> None:
    """MuJoCo answers a blow-up by putting the scene back and going on, and only counts it."""
    from mujoco import mjtWarning

    counts = data.warning.number.tolist()
    if any(counts[int(mjtWarning.mjWARN_BADQPOS) : int(mjtWarning.mjWARN_BADQACC) + 1]):
        raise PolicyFault(BLOWN_UP)
