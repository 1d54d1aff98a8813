"""The angle between predicted and recorded rotations, which wrap-around does not change."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robotrial.core.records import Finding
from robotrial.core.spec import Array, Part
from robotrial.offline.tally import Scored, Sheet, Sum, squares
from robotrial.offline.yardstick import Yardstick
from robotrial.transforms.quaternions import ANGULAR, SIZES

_RADIANS = {"rad": 1.0, "deg": np.pi / 180}


def sums(scored: Scored, yardstick: Yardstick) -> Iterator[Sum]:
    turns, wraps = [], []
    for part, place in yardstick.layout.slices():
        if _is_measurable(part):
            ours, theirs = (
                each[scored.valid][:, place] for each in (scored.predicted, scored.recorded)
            )
            turns.append(angles(ours, theirs, part))
            # Numbers this far apart describe the same rotation only if they have wrapped around.
            far = np.pi / _RADIANS[part.unit or ""] if part.rotation in ANGULAR else np.sqrt(2)
            wraps.append((squares(ours - theirs) > far**2) & (turns[-1] < np.pi / 4))
    if turns:
        yield Sum("rotation_error", np.degrees(turns).sum(), np.size(turns))
        yield Sum("rotation_wraps", np.sum(wraps), np.size(wraps))


def enter(sheet: Sheet, yardstick: Yardstick) -> None:
    error = sheet.enter("rotation_error", "Rotation error (degrees)", bounds=(0, 180))
    if error and (share := sheet.tally.value("rotation_wraps")):
        sheet.say(
            "rotation_wraps_around",
            f"writes nearly the recorded rotation with other numbers in {share:.1%} of its "
            f"actions. MSE counts that as error; the rotations are {error.value:.3g}° apart.",
            "note",
        )
    for part in yardstick.layout.parts:
        if part.rotation and not _is_measurable(part):
            needs = f"{SIZES[part.rotation]} numbers"
            needs += " and the unit rad or deg" if part.rotation in ANGULAR else ""
            message = f"There is no rotation error for {part.name!r}, which would need {needs}."
            sheet.findings.append(
                Finding(code="rotation_unknown", severity="note", message=message)
            )


def angles(first: Array, second: Array, part: Part) -> Array:
    """In radians, row by row. Numbers that describe no rotation are as wrong as can be."""
    a, b = _quaternions(first, part), _quaternions(second, part)
    chord = np.sqrt(np.minimum(squares(a - b), squares(a + b)))
    return np.asarray(np.nan_to_num(4 * np.arcsin(chord / 2), nan=np.pi))


def _is_measurable(part: Part) -> bool:
    if part.rotation is None or part.size != SIZES[part.rotation]:
        return False
    return part.rotation not in ANGULAR or part.unit in _RADIANS


def _quaternions(values: Array, part: Part) -> Array:
    """Their order does not matter to an angle, as long as both sides share it."""
    from scipy.spatial.transform import Rotation

    if part.rotation in ANGULAR:
        radians = values * _RADIANS[part.unit or ""]
        euler = part.rotation == "euler_xyz"
        turns = Rotation.from_euler("xyz", radians) if euler else Rotation.from_rotvec(radians)
        return np.asarray(turns.as_quat())
    if part.rotation != "rot6d":
        return _unit(values)
    x = _unit(values[:, :3])
    z = _unit(np.cross(x, values[:, 3:]))
    sound = np.isfinite(z).all(axis=1)
    found = np.full((len(values), 4), np.nan)
    if sound.any():
        found[sound] = Rotation.from_matrix(np.stack([x, np.cross(z, x), z], 2)[sound]).as_quat()
    return found


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 1e-9, lengths, np.nan))
