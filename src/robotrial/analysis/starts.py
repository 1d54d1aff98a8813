"""Which trials began from the same start."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from robotrial.core.evidence import Evidence
from robotrial.core.trial import NOMINAL


def identify_starts(trials: pl.DataFrame, sources: Sequence[Evidence]) -> pl.DataFrame:
    """Number the starts, row for row with `trials`.

    - `start_id` is equal only where a start is really shared: a run's fingerprint, or an import's
      declared start, on the same task. A trial with neither has a number of its own.
    - `control_id` is the `start_id` of the nominal trial that this one departs from.
    - `slot` is the start that a run's plan asked for; null for an import.
    """
    runs = [index for index, source in enumerate(sources) if _is_run(source)]
    moved = {c.name for source in sources for c in source.conditions if "scene" in c.changes}
    asked = pl.when(pl.col("seed").is_not_null()).then(pl.col("seed").hash())
    asked = asked.when(pl.col("start").is_not_null()).then(pl.struct("source", "start").hash())
    is_run = pl.col("source").is_in(runs)
    keys = trials.select(
        "row",
        moved=pl.col("condition").is_in(list(moved - {NOMINAL.name})),
        scene=pl.col("condition").hash(),
        slot=pl.when(is_run).then(_on_task("slot", asked)),
        measured=_on_task("fingerprint", pl.col("fingerprint")),
        declared=pl.when(~is_run).then(_on_task("declared", pl.col("start"))),
    )
    keys = keys.with_columns(scene=pl.when("moved").then("scene"))
    # A trial that has not run has no fingerprint, and stands for the start that it would get.
    twin = pl.col("measured").max().over("slot", "scene")
    planned = pl.when(pl.col("slot").is_not_null()).then(pl.coalesce(twin, "slot"))
    key = pl.coalesce("measured", "declared", planned, pl.col("row").hash())
    keys = keys.with_columns(start_id=key.rank("dense").cast(pl.Int64))
    control = pl.col("start_id")
    if moved:
        unmoved = pl.when(~pl.col("moved")).then("start_id").max().over("slot")
        follows = pl.when(pl.col("moved") & pl.col("slot").is_not_null()).then(unmoved)
        control = pl.coalesce(follows, "start_id")
    return keys.select("start_id", "slot", "scene", "measured", control_id=control)


def _is_run(source: Evidence) -> bool:
    """A run's `start` is only an index, which says nothing of another source's starts."""
    return source.folder is not None or source.trials["fingerprint"].is_not_null().any()


def _on_task(kind: str, value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_not_null()).then(pl.struct("task", value.alias(kind)).hash(len(kind)))
