"""The tables that offline and world-model figures lead to: a row for each episode or trial."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from robotrial.analysis.wording import three_digits
from robotrial.core.layers import LayerResult
from robotrial.core.offline import OfflineResult
from robotrial.core.probes import MEASURES, Success, WorldResult, amount
from robotrial.report.links import Alias, Place, Trials, place
from robotrial.report.table import Cell, Table, tabulate

Row = dict[str, Any]

_MOST_ROWS = 100
_EPISODE = {
    "frames": "Frames",
    "mse": "MSE",
    "moving_mse": "Moving",
    "still_mse": "Still",
    "copy_state_mse": "Copying the state",
    "mean_mse": "Mean action",
    "normalised_mse": "Normalised MSE",
    "nll": "NLL",
    "best_of_k": "Best of K",
    "energy_score": "Energy score",
    "gripper_f1": "Gripper F1",
    "gripper_timing": "Gripper timing",
    "drift": "Drift",
}
_PROBES = {"quality": "World quality", "causal": "Change in action", "drift": "Drift"}


def stored(result: LayerResult, name: str) -> Place | None:
    """Where the page shows this table of a result, if it was stored."""
    found = result.folder and (result.folder / f"{name}.parquet").is_file()
    return place(name, result.kind, result.subject, result.folder) if found else None


def succeeded(result: WorldResult, success: Success, control: str | None = None) -> Trials:
    """The trials behind a probe's success rate, or behind its difference from a control."""
    rate = success.successes / success.trials if success.trials else None
    return Trials(Alias(result.policy, rate, success.condition, control, within=result.folder))


def episodes(result: OfflineResult) -> list[Table]:
    """Each scored episode, the worst first."""
    if (read := _read(result, "episodes")) is None:
        return []

    def column(name: str) -> Callable[[Row], Cell | None]:
        return lambda row: None if row.get(name) is None else Cell(three_digits(row[name]))

    rows = read.sort("mse", descending=True, nulls_last=True).head(_MOST_ROWS).to_dicts()
    figures = {label: column(name) for name, label in _EPISODE.items()}
    labels = {"Episode": lambda row: Cell(str(row["episode"]))}
    table = tabulate("Each episode, the worst first", rows, labels, figures)
    return [_placed(table, result, "episodes", len(read))]


def probed_trials(result: WorldResult) -> list[Table]:
    """Each followed trial's mean on every measure, over all horizons."""
    tables = []
    for name, title in _PROBES.items():
        if (read := _read(result, name)) is not None:
            means = _means(read)
            tables.append(_placed(_by_trial(title, means, result), result, name, len(means)))
    return tables


def _means(read: pl.DataFrame) -> dict[int, dict[str, Cell]]:
    if "treatment" in read.columns:
        read = read.rename({"treatment": "measure", "change_sum": "model_sum"})
        read = read.rename({"calls": "model_count"})
    sums = (
        read.with_columns(fed=pl.col("fed") if "fed" in read.columns else pl.lit(None))
        .group_by("trial", "measure", "fed", maintain_order=True)
        .agg(pl.sum("model_sum"), pl.sum("model_count"))
        .filter(pl.col("model_count") > 0)
    )
    found: dict[int, dict[str, Cell]] = {}
    for trial, name, fed, total, count in sums.iter_rows():
        label, unit = MEASURES[name][:2] if name in MEASURES else (name, "")
        heading = f"{label}, fed {fed} frames" if fed else label
        found.setdefault(trial, {})[heading] = Cell(amount(total / count, unit))
    return found


def _by_trial(title: str, means: dict[int, dict[str, Cell]], result: WorldResult) -> Table:
    def column(heading: str) -> Callable[[int], Cell | None]:
        return lambda trial: means[trial].get(heading)

    trials = Trials(Alias(result.policy, within=result.folder))
    return tabulate(
        f"{title}, trial by trial",
        sorted(means)[:_MOST_ROWS],
        {"Trial": lambda trial: Cell(str(trial), link=trials.where(trial=trial))},
        {heading: column(heading) for cells in means.values() for heading in cells},
    )


def _read(result: LayerResult, name: str) -> pl.DataFrame | None:
    if result.folder is None or stored(result, name) is None:
        return None
    return pl.read_parquet(result.folder / f"{name}.parquet", glob=False)


def _placed(table: Table, result: LayerResult, name: str, rows: int) -> Table:
    file = "/".join((*(result.folder.parts[-2:] if result.folder else ()), f"{name}.parquet"))
    cut = f"These are the first {_MOST_ROWS} of {rows:,}. " if rows > _MOST_ROWS else ""
    return replace(table, caption=f"{cut}The whole table is {file}.", place=stored(result, name))
