"""The statistics that LeRobot normalises with."""

from __future__ import annotations

import numpy as np

from robotrial.core.spec import Array

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}

Statistics = dict[str, list[object]]


def of_rows(rows: Array) -> Statistics:
    """For each column."""
    values = rows.reshape(len(rows), -1).astype(np.float64)
    found = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    found |= {name: np.quantile(values, share, axis=0) for name, share in _QUANTILES.items()}
    return {name: each.tolist() for name, each in found.items()} | {"count": [len(rows)]}


def of_pixels(histogram: Array, frames: int) -> Statistics:
    """For each channel, on a scale of 0 to 1, from how often each byte value came."""
    values, shares = np.arange(256) / 255, histogram / histogram.sum(axis=1, keepdims=True)
    mean = shares @ values
    found = {
        "min": values[(shares > 0).argmax(axis=1)],
        "max": values[::-1][(shares > 0)[:, ::-1].argmax(axis=1)],
        "mean": mean,
        "std": np.sqrt((shares * (values - mean[:, None]) ** 2).sum(axis=1)),
    }
    below = shares.cumsum(axis=1)
    found |= {name: values[(below >= share).argmax(axis=1)] for name, share in _QUANTILES.items()}
    return {name: each.reshape(3, 1, 1).tolist() for name, each in found.items()} | {
        "count": [frames]
    }
