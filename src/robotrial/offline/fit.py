"""The plain errors: squared and absolute, by dimension and by step, and smoothness."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robotrial.core.offline import Dimension
from robotrial.offline.bias import Bias
from robotrial.offline.tally import Scored, Sheet, Sum, squares
from robotrial.offline.yardstick import Yardstick


def sums(scored: Scored, yardstick: Yardstick) -> Iterator[Sum]:
    at_step = scored.valid.sum(axis=0)
    steps, weight = at_step.sum(), yardstick.action.weight
    for name, power in (("mse", 2), ("mae", 1)):
        totals = (np.abs(scored.error) ** power).sum(axis=0)
        yield Sum(name, totals.sum(), steps * len(weight))
        yield Sum(f"{name}/dimension", totals.sum(axis=0), steps)
        yield Sum(f"{name}/horizon", totals.sum(axis=1), at_step * len(weight))
        normalised = totals.sum(axis=0) @ weight**power
        yield Sum(f"normalised_{name}", normalised, steps * np.count_nonzero(weight))
    yield from _roughness(scored, yardstick)


def enter(sheet: Sheet) -> None:
    sheet.enter("mse", "MSE")
    sheet.enter("mae", "MAE")
    sheet.enter("normalised_mse", "Normalised MSE")
    sheet.enter("normalised_mae", "Normalised MAE")
    sheet.enter("nll", "NLL (nats a number)", bounds=(-np.inf, np.inf))
    sheet.enter("roughness", "Roughness between calls")
    sheet.enter("chunk_roughness", "Roughness within a chunk")


def dimensions(sheet: Sheet, yardstick: Yardstick, biases: list[Bias]) -> Iterator[Dimension]:
    mse, mae = (sheet.tally.values(f"{name}/dimension") for name in ("mse", "mae"))
    for index, (name, bias) in enumerate(zip(yardstick.names, biases, strict=True)):
        weight, source = yardstick.action.weight[index], yardstick.sources[index]
        yield Dimension(
            name=name,
            unit=yardstick.parts[index].unit,
            mse=mse[index],
            mae=mae[index],
            normalised_mse=mse[index] * weight**2 if weight else None,
            normalised_mae=mae[index] * weight if weight else None,
            bias=bias.value,
            bias_interval=bias.interval,
            drift=bias.drift,
            copied_from=yardstick.state_names[source] if source >= 0 else None,
        )


def _roughness(scored: Scored, yardstick: Yardstick) -> Iterator[Sum]:
    """The mean squared second difference of the normalised path."""
    weight, rows, valid = yardstick.path_weight, scored.rows, scored.valid
    in_a_row = rows[2:] - rows[:-2] == 2
    in_chunk = valid[:, 2:] & valid[:, 1:-1] & valid[:, :-2]
    for suffix, chunks in (("", scored.predicted), ("/reference", scored.recorded)):
        between = squares(np.diff(chunks[:, 0], 2, axis=0) * weight)[in_a_row]
        within = squares(np.diff(chunks, 2, axis=1) * weight)[in_chunk]
        for name, bends in (("roughness", between), ("chunk_roughness", within)):
            yield Sum(name + suffix, bends.sum(), bends.size * np.count_nonzero(weight))
