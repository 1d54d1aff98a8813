"""Which trials began from the same start."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from robotrial.core.evidence import Evidence


def identify_starts(trials: pl.DataFrame, sources: Sequence[Evidence]) -> pl.DataFrame:
    """Number the starts, row for row with `trials`.

    - `start_id` is equal only where a start is really shared: a run's fingerprint, or an import's
      declared start, on the same task. A trial with neither has a number of its own.
    - `control_id` is the `start_id` of the nominal trial that this one departs from.
    - `slot` is the start that a run's plan asked for, and `measured` the one that it got.
    - `scene` tells apart the conditions that declare a change of scene; null for the others.
    """
    is_run = pl.col("source").is_in([i for i, source in enumerate(sources) if _is_run(source)])
    moved = [c.name for source in sources for c in source.conditions if "scene" in c.changes]
    keys = trials.select(
        "row",
        "source",
        scene=pl.when(pl.col("condition").is_in(moved)).then(pl.col("condition").hash()),
        slot=pl.when(is_run).then(_on_task("start", "seed")),
        measured=_on_task("fingerprint"),
        declared=pl.when(~is_run).then(_on_task("start")),
    )
    key = pl.coalesce("measured", "declared", pl.col("row").hash())
    if keys.select((pl.col("slot").is_not_null() & pl.col("measured").is_null()).any()).item():
        key = pl.coalesce("measured", _expected(), key)
    keys = keys.with_columns(start_id=key.rank("dense").cast(pl.Int64))
    control = pl.col("start_id")
    if moved:
        unmoved = pl.when(pl.col("scene").is_null()).then("start_id").max().over("slot")
        follows = pl.col("scene").is_not_null() & pl.col("slot").is_not_null()
        control = pl.coalesce(pl.when(follows).then(unmoved), "start_id")
    return keys.select("start_id", "slot", "scene", "measured", control_id=control)


def _is_run(source: Evidence) -> bool:
    """A run's `start` is only an index, which says nothing of another source's starts."""
    return source.folder is not None or source.trials["fingerprint"].is_not_null().any()


def _on_task(*columns: str) -> pl.Expr:
    """A key from the task and these columns. The seed keeps the kinds of key apart."""
    known = pl.any_horizontal(pl.col(*columns).is_not_null())
    return pl.when(known).then(pl.struct("task", *columns).hash(seed=len("".join(columns))))


def _expected() -> pl.Expr:
    """The start that a run's trial with no fingerprint, such as a pending one, stands for."""
    return pl.when(pl.col("slot").is_not_null()).then(
        pl.coalesce(
            pl.col("measured").max().over("source", "slot", "scene"),
            pl.col("measured").max().over("slot", "scene"),
            pl.struct("source", "slot").hash(),
        )
    )
