"""Rotations in each convention, to and from a unit quaternion in x, y, z, w order."""

from __future__ import annotations

import numpy as np

from robotrial.core.spec import Array, Rotation

SIZES: dict[Rotation, int] = {
    "axis_angle": 3,
    "euler_xyz": 3,
    "quat_wxyz": 4,
    "quat_xyzw": 4,
    "rot6d": 6,
}
ANGULAR = ("axis_angle", "euler_xyz")
"""The conventions whose numbers have a unit."""


def to_quaternion(values: Array, convention: Rotation) -> Array:
    """Keeps the sign where the convention has one. Raises `ValueError` if it is no rotation."""
    values = np.asarray(values, dtype=np.float64)
    if convention == "quat_xyzw":
        return _unit(values)
    if convention == "quat_wxyz":
        return _unit(values[[1, 2, 3, 0]])
    if convention == "axis_angle":
        angle = np.linalg.norm(values)
        return np.append(values * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2))

    from scipy.spatial.transform import Rotation as Turn

    if convention == "euler_xyz":
        return shortest(Turn.from_euler("xyz", values).as_quat())
    x = _unit(values[:3])
    z = _unit(np.cross(x, values[3:]))
    return shortest(Turn.from_matrix(np.column_stack([x, np.cross(z, x), z])).as_quat())


def from_quaternion(quaternion: Array, convention: Rotation) -> Array:
    """Keeps the sign where the convention has one: a negative w gives an angle above π."""
    if convention == "quat_xyzw":
        return quaternion
    if convention == "quat_wxyz":
        return quaternion[[3, 0, 1, 2]]
    if convention == "axis_angle":
        sine = np.linalg.norm(quaternion[:3])
        per_sine = 2 * np.arctan2(sine, quaternion[3]) / sine if sine else 0.0
        return quaternion[:3] * float(per_sine)

    from scipy.spatial.transform import Rotation as Turn

    turn = Turn.from_quat(quaternion)
    values: Array = turn.as_euler("xyz") if convention == "euler_xyz" else turn.as_matrix().T[:2]
    return values.ravel()


def shortest(quaternion: Array) -> Array:
    """Of the two quaternions of a rotation, the one that turns by at most π."""
    return -quaternion if quaternion[3] < 0 else quaternion


def compose(second: Array, first: Array) -> Array:
    """`first`, then `second` about the world's axes."""
    (u, a), (v, b) = (second[:3], second[3]), (first[:3], first[3])
    return np.append(a * v + b * u + np.cross(u, v), a * b - u @ v)


def inverse(quaternion: Array) -> Array:
    """The rotation that undoes this one."""
    return np.append(-quaternion[:3], quaternion[3])


def _unit(vector: Array) -> Array:
    length = float(np.linalg.norm(vector))
    if not length > 1e-9:
        raise ValueError("its numbers describe no rotation")
    return vector / length
