"""Numbers as people type them."""

from __future__ import annotations

import polars as pl

FRACTION = r"(?i)^(\d+)\s*(?:/|／|out of|of)\s*(\d+)(?:\s*[(（][\d.,\s]+%[)）])?$"
"""'17/20', '17 of 20' or '17/20 (85%)'."""

_GROUPED = r"^[1-9]\d{0,2}[.,]\d{3}$"


def decimals(cells: pl.Series) -> pl.Series:
    """Finite floats, from a point or a comma, with '85%' as 0.85. Null for anything else."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        text = cells.str.normalize("NFKC").str.replace_all(" ", "", literal=True)
        bare = text.str.strip_suffix("%").str.replace(",", ".", literal=True)
        values = bare.cast(pl.Float64, strict=False) / (1 + 99 * text.str.ends_with("%").cast(int))
    return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def whole_numbers(cells: pl.Series) -> pl.Series:
    """Integers from 0 up. Null for anything else, '1,000' included: it is 1 in some countries."""
    values = cells.cast(pl.Int64, strict=False)
    if values.null_count() > cells.null_count():
        floats = decimals(cells)
        clear = (floats == floats.floor()) & ~cells.str.contains(f"{_GROUPED}|%")
        rounded = floats.cast(pl.Int64, strict=False)
        values = pl.select(pl.coalesce(values, pl.when(clear).then(rounded))).to_series()
    return pl.select(pl.when(values >= 0).then(values)).to_series()
