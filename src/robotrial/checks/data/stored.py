"""The stored statistics, against those of the data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from robotrial.checks.data.answers import Answer
from robotrial.checks.data.tally import Tally
from robotrial.core.spec import Array
from robotrial.datasets.faults import Fault, Faults

_NAME = "Stored statistics"
_NOTICEABLE, _GROSS = 0.05, 0.5
"""Of the standard deviation for a mean or a std, and of the range for an extreme."""
_CUT_OFF = 0.4
"""The share of rows beyond a stored 1% quantile that no way of merging explains."""
_WRONG = Fault(
    "wrong_statistics",
    "error",
    "The stored statistics are far from the data's in {}",
    "dimension",
    "A policy that is normalised with them sees and acts on the wrong scale. Compute them again.",
)
_STALE = Fault(
    "stale_statistics",
    "warning",
    "The stored statistics differ from the data's in {}",
    "dimension",
    "They may come from other episodes. Compute them again before training.",
)


def compare_statistics(
    tallies: list[Tally], stored: Mapping[str, Mapping[str, Array]], *, whole: bool
) -> Answer:
    """Of part of a dataset, only what no other rows could put right is held against it."""
    compared = [tally for tally in tallies if tally.role in stored]
    if not compared:
        return Answer.skipped(_NAME, "stored statistics and a readable episode")
    faults = Faults()
    for tally in compared:
        said = stored[tally.role]
        gaps = [*_impossible(tally, said), *_gaps(tally, said, whole)]
        for dim in range(len(tally.mean)):
            kind, true, gap = max(gaps, key=lambda each: each[2][dim], default=("", [], [0]))
            if kind and gap[dim] > _NOTICEABLE:
                detail = f"{kind} {said[kind][dim]:.4g}, for {true[dim]:.4g}"
                faults.add(_WRONG if gap[dim] > _GROSS else _STALE, tally.label(dim), detail)
    evidence = (
        "Compared mean, std, min and max with those of every row."
        if whole
        else "Not every row was read, so only limits and gross errors were compared."
    )
    return Answer(_NAME, evidence, faults.findings)


def _own(tally: Tally) -> dict[str, Array]:
    low, high = np.quantile(tally.sample(), [0.01, 0.99], axis=0)
    extremes = {"min": tally.low, "max": tally.high, "q01": low, "q99": high}
    return {"mean": tally.mean, "std": tally.std, **extremes}


def _rounding(tally: Tally) -> Array:
    """LeRobot sums squares in float32, which leaves a std of this size on a constant."""
    return np.asarray(0.003 * np.abs(tally.mean) + 1e-5)


def _impossible(tally: Tally, said: Mapping[str, Array]) -> Iterator[tuple[str, Array, Array]]:
    """Numbers that contradict each other, whatever the data."""
    low, high = said.get("min", -np.inf), said.get("max", np.inf)
    slack = _rounding(tally) + 0.01 * np.nan_to_num(high - low, posinf=0)
    for kind, true in _own(tally).items():
        if kind in said:
            least, most = (0, 0.71 * (high - low)) if kind == "std" else (low, high)
            outside = (said[kind] < least - slack) | (said[kind] > most + slack)
            yield kind, true, np.where(outside | ~np.isfinite(said[kind]), np.inf, 0)


def _gaps(
    tally: Tally, said: Mapping[str, Array], whole: bool
) -> Iterator[tuple[str, Array, Array]]:
    own, rounding = _own(tally), _rounding(tally)
    extent = tally.high - tally.low + rounding
    for kind, sign in (("min", 1), ("max", -1)):
        if kind in said:
            beyond = sign * (said[kind] - own[kind])
            yield kind, own[kind], ((np.abs(beyond) if whole else beyond) - rounding) / extent
    if whole:
        for kind in sorted(said.keys() & {"mean", "std"}):
            scale = np.maximum(tally.std, said["std"] if kind == "std" else 0) + rounding
            yield kind, own[kind], (np.abs(said[kind] - own[kind]) - rounding) / scale
        # LeRobot merges quantiles from those of episodes, so they are only roughly the true ones.
        for kind, sign in (("q01", 1), ("q99", -1)):
            if kind in said:
                cut = (sign * (said[kind] - tally.sample()) > rounding).mean(axis=0)
                yield kind, own[kind], np.where(cut > _CUT_OFF, _GROSS, 0)
    elif "mean" in said and "std" in said:
        # By Chebyshev's inequality, few episodes can lie this far from the true mean.
        typical = np.median(np.abs(tally.sample() - said["mean"]), axis=0)
        far = typical > 10 * (np.abs(said["std"]) + rounding)
        shifted = np.abs(tally.mean - said["mean"]) > 3 * tally.std
        yield "mean", tally.mean, np.where(far & shifted, np.inf, 0)
        yield "std", tally.std, np.where(far, np.inf, 0)
