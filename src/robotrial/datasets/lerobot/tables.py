"""Parquet tables, which in v3.0 hold many episodes each."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from robotrial.core.spec import Array
from robotrial.datasets.faults import MISSHAPEN, Unreadable
from robotrial.datasets.folder import Folder

_WINDOW_VALUES = 2_000_000
"""About how many numbers are read ahead, for the episodes that follow in the same file."""
_WINDOWS = 3


@contextmanager
def scanning(folder: Folder, name: str) -> Iterator[pl.LazyFrame]:
    """The table. Whatever fails while it is read raises `Unreadable`."""
    try:
        yield pl.scan_parquet(folder.path(name), glob=False, hive_partitioning=False)
    except (pl.exceptions.ColumnNotFoundError, pl.exceptions.InvalidOperationError) as error:
        raise folder.unreadable(name, error) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise folder.unreadable(name, "it is cut short, or is not Parquet") from None


@dataclass(frozen=True)
class Rows:
    """One episode's place in its file."""

    file: str
    first: int
    count: int


class Tables:
    def __init__(self, folder: Folder, row_width: int) -> None:
        self._folder = folder
        self._ahead = _WINDOW_VALUES // max(1, row_width)
        self._windows: list[tuple[Rows, pl.DataFrame]] = []
        self._lock = threading.Lock()
        self._places = lru_cache(maxsize=16)(self._find_episodes)

    def read(self, file: str, episode: int | None) -> tuple[Rows, dict[str, Array]]:
        """The numeric columns of one episode, or with None of the whole file."""
        if episode is None:
            with scanning(self._folder, file) as scan:
                table = _numeric(scan).collect()
            rows = Rows(file, 0, table.height)
        else:
            with self._lock:
                found = self._places(file).get(episode)
                if found is None:
                    why = "its rows are missing or scattered"
                    raise Unreadable(f"{episode} in {file}", why, MISSHAPEN)
                rows, table = found, self._from_window(found)
        arrays = {column.name: _to_array(column) for column in table.iter_columns()}
        return rows, {name: array for name, array in arrays.items() if array is not None}

    def pictures(self, rows: Rows, column: str, first: int, count: int) -> pl.DataFrame:
        """Some rows of an `image` feature: the columns `bytes` and `path`."""
        with scanning(self._folder, rows.file) as scan:
            return scan.select(column).slice(rows.first + first, count).unnest(column).collect()

    def _find_episodes(self, file: str) -> dict[int, Rows]:
        with scanning(self._folder, file) as scan:
            column = scan.select(pl.col("episode_index").cast(pl.Int64)).collect().to_series()
        found = np.unique(column.fill_null(-1).to_numpy(), return_index=True, return_counts=True)
        return {
            int(episode): Rows(file, int(first), int(count))
            for episode, first, count in zip(*found, strict=True)
            if (column[int(first) : int(first + count)] == episode).all()
        }

    def _from_window(self, rows: Rows) -> pl.DataFrame:
        for held, table in self._windows:
            offset = rows.first - held.first
            if held.file == rows.file and 0 <= offset <= held.count - rows.count:
                return table.slice(offset, rows.count)
        with scanning(self._folder, rows.file) as scan:
            table = _numeric(scan).slice(rows.first, max(rows.count, self._ahead)).collect()
        window = Rows(rows.file, rows.first, table.height), table
        self._windows = [window, *self._windows][:_WINDOWS]
        return table.head(rows.count)


def _numeric(scan: pl.LazyFrame) -> pl.LazyFrame:
    """Binary columns, which may hold pickles, are never read."""
    schema = scan.collect_schema()
    return scan.drop(name for name, kind in schema.items() if not _holds_numbers(kind))


def _holds_numbers(kind: object) -> bool:
    while isinstance(kind, pl.List | pl.Array):
        kind = kind.inner
    return isinstance(kind, pl.DataType) and (kind.is_numeric() or kind == pl.Boolean)


def _to_array(column: pl.Series) -> Array | None:
    """None if the rows differ in size. A missing number becomes NaN."""
    shape = [len(column)]
    while len(column) and isinstance(column.dtype, pl.List | pl.Array):
        if column.null_count():
            return None
        if isinstance(column.dtype, pl.Array):
            shape.append(column.dtype.size)
        elif len(sizes := column.list.len().unique()) == 1 and sizes[0]:
            shape.append(sizes[0])
        else:
            return None
        column = column.explode()
    if column.null_count():
        column = column.cast(pl.Float64)
    return np.array(column.to_numpy()).reshape(shape)
