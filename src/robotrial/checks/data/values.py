"""Questions about each dimension: is it constant or clipped, and do its statistics fit?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from robotrial.checks.data.answers import Answer
from robotrial.checks.data.stored import compare_statistics
from robotrial.checks.data.tally import Tally
from robotrial.core.dataset import Dataset, Episode
from robotrial.core.spec import Array, Layout
from robotrial.core.words import counted
from robotrial.datasets.faults import Fault, Faults

_ROWS_KEPT = 50_000
_NEARLY_CONSTANT = 1e-3
"""Of the spread of a typical dimension of the same vector."""
_BLOWN_UP = 100
"""Normalised values belong within a few units of zero."""
_SATURATED = 0.4
_FEW_LEVELS, _BETWEEN = 5, 0.15
"""With so few values or rows between its limits, a dimension is a switch, and belongs there."""

_CONSTANT = Fault(
    "constant_dimension",
    "warning",
    "Nothing changes in {}",
    "dimension",
    "Normalising divides by zero, or by an epsilon that turns any live deviation into a huge "
    "number. Leave them out, or set their scale to 1.",
)
_NEAR_CONSTANT = Fault(
    "near_constant_dimension",
    "warning",
    "Normalising blows up {}",
    "nearly constant dimension",
    "Noise or a rare move there will swamp the loss. Leave them out, or set a floor on the scale.",
)
_OUT_OF_BOUNDS = Fault(
    "out_of_bounds",
    "warning",
    "Values lie outside the declared bounds in {}",
    "dimension",
    "The controller clips them, so the robot did not do what was recorded. Clip them too.",
)
_CLIPPED = Fault(
    "saturated_dimension",
    "warning",
    "Many values sit at a limit in {}",
    "dimension",
    "Unless that is a resting position, they were clipped: check the scale.",
)


class Values:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, spec = dataset, dataset.spec
        self._layouts = {"action": spec.action, "state": spec.state}
        quota = max(4, _ROWS_KEPT // max(1, len(dataset)))
        self._tallies = {
            "action": Tally("action", dataset.action_names, quota),
            "state": Tally("state", dataset.state_names, quota),
        }
        self._every_row = True

    def add(self, episode: Episode) -> None:
        for role, vector in (("action", episode.action), ("state", episode.state)):
            if vector is not None:
                rows = episode.unpadded(vector)
                rows = rows[np.isfinite(rows).all(axis=1)]
                self._every_row &= len(rows) == len(vector)
                self._tallies[role].add(rows)

    def answers(self, *, whole: bool) -> list[Answer]:
        """`whole`: every episode that the stored statistics describe was added."""
        stored = self._dataset.statistics
        tallies = [tally for tally in self._tallies.values() if tally.count > 1]
        statistics = compare_statistics(tallies, stored, whole=whole and self._every_row)
        names = "Constant dimensions", "Saturation and bounds"
        if not tallies:
            return [statistics, *(Answer.skipped(name, "an action or a state") for name in names)]
        spreads, limits = Faults(), Faults()
        for tally in tallies:
            spreads.add_all(_CONSTANT, (tally.label(d) for d in np.flatnonzero(tally.constant)))
            for dim, why in _near_constant(tally, stored.get(tally.role, {})):
                spreads.add(_NEAR_CONSTANT, tally.label(dim), why)
            _look_at_limits(tally, self._layouts[tally.role], limits)
        constant = " and ".join(
            f"{tally.constant.sum()} of {len(tally.constant)} in the {tally.role}"
            for tally in tallies
        )
        looked = f"Looked at {counted(sum(len(tally.mean) for tally in tallies), 'dimension')}."
        return [
            statistics,
            Answer(names[0], f"Constant: {constant}.", spreads.findings),
            Answer(names[1], looked, limits.findings),
        ]


def _near_constant(tally: Tally, stored: Mapping[str, Array]) -> Iterator[tuple[int, str]]:
    varying = np.flatnonzero(~tally.constant)
    if not len(varying):
        return
    typical = np.median(tally.std[varying])
    low, high = np.quantile(tally.sample(), [0.01, 0.99], axis=0)
    low, high = stored.get("q01", low), stored.get("q99", high)
    reach = np.maximum(tally.high - low, high - tally.low)
    by_quantiles = 2 * reach / (np.abs(high - low) + 1e-8)
    for dim in varying.tolist():
        if tally.std[dim] < _NEARLY_CONSTANT * max(typical, 0.01 * abs(tally.mean[dim])):
            yield dim, f"std {tally.std[dim]:.2g}"
        elif by_quantiles[dim] > _BLOWN_UP:
            yield dim, f"to {by_quantiles[dim]:.2g} by its quantiles"


def _look_at_limits(tally: Tally, layout: Layout | None, faults: Faults) -> None:
    if layout and layout.low and layout.high:
        low, high = np.array(layout.low), np.array(layout.high)
        slack = 1e-3 * np.nan_to_num(high - low, posinf=0)
        for dim in np.flatnonzero((tally.low < low - slack) | (tally.high > high + slack)):
            worst = tally.high[dim] if tally.high[dim] > high[dim] else tally.low[dim]
            bounds = f"{worst:.3g}, beyond {low[dim]:g} to {high[dim]:g}"
            faults.add(_OUT_OF_BOUNDS, tally.label(dim), bounds)
    parts = layout.slices() if layout else ()
    grippers = {dim for part, at in parts if part.gripper for dim in range(at.start, at.stop)}
    sample = tally.sample()
    # Zero is where commands rest, not where they are clipped.
    shares = (((sample == tally.low) | (sample == tally.high)) & (sample != 0)).mean(axis=0)
    for dim in np.flatnonzero(shares > _SATURATED):
        along = (sample[:, dim] - tally.low[dim]) / (tally.high[dim] - tally.low[dim])
        between = along[(along > 0.1) & (along < 0.9)]
        switch = len(np.unique(between)) <= _FEW_LEVELS or len(between) < _BETWEEN * len(along)
        if dim not in grippers and not switch:
            faults.add(_CLIPPED, tally.label(dim), f"{shares[dim]:.0%} of rows")
