"""Rows that sum up other rows. They are checked against those rows, and never counted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from robotrial.core.records import Finding
from robotrial.core.words import counted
from robotrial.importers.common import contradiction, listed, quoted
from robotrial.importers.sheets.counts import size_column
from robotrial.importers.sheets.numbers import FRACTION, decimals, whole_numbers
from robotrial.importers.sheets.roles import Roles
from robotrial.importers.sheets.table import ROW, Table
from robotrial.importers.sheets.words import (
    COMMENT_COLUMNS,
    LABELS,
    OUTCOMES,
    SUCCESS_WORDS,
    column_key,
    outcome_code,
)

_TOTAL = "(?:sub-?|grand )?totals?|overall|sum|summary|gesamt|summe|合计|合計|总计|總計|小计|总体"
_MEAN = "average|avg|mean|all|rate|count|平均值?|成功率|全部"
_SUMMED = "success(?:es)?|success rate|rate|trials|tasks|conditions|episodes|average|mean"
_ALONE = rf"(?i)^\W*(?:{_TOTAL})(?:[ _](?:{_SUMMED}))?\W*(?:[(（].*)?$"
# These can also be a policy ('mean'), a task ('all', 'sum the dice') or a grade ('average').
_PERHAPS = rf"(?i)^\W*(?:{_TOTAL}|{_MEAN}|success rate)(?:\W|$)|(?:^|\W)(?:{_TOTAL}|{_MEAN})\W*$"
_MEAN_ALONE = rf"(?i)^\W*(?:{_MEAN}|success rate)(?:[ _](?:{_SUMMED}))?\W*(?:[(（].*)?$"
_MOST_CHECKED = 100
_FEWEST_SUMMED = 3


def split_totals(table: Table, roles: Roles, counts: bool) -> tuple[Table, pl.DataFrame]:
    """The table without its totals rows, and those rows."""
    cells = table.cells
    outcomes = roles.get("success") or roles["successes"]
    ignored = (*outcomes, *roles.get("failure", ()), *roles.get("instruction", ()))
    is_total = pl.repeat(False, cells.height, eager=True)
    for column, name in table.names.items():
        is_comment = column_key(name) in COMMENT_COLUMNS
        if column not in ignored and not is_comment and cells[column].str.contains(_PERHAPS).any():
            is_total |= _marks(table, roles, column, counts)
    rest = replace(table, cells=cells.filter(~is_total))
    if counts:
        is_total |= _sums_of_rows_above(rest, roles, cells)
    elif _ends_in_sums(rest, roles):
        is_total |= cells[ROW] == rest.cells[ROW][-1]
    return replace(table, cells=cells.filter(~is_total)), cells.filter(is_total)


def _marks(table: Table, roles: Roles, column: str, counts: bool) -> pl.Series:
    """The rows that a word in this column marks as totals."""
    cells, cell = table.cells, pl.col(column)
    if cells[column].n_unique() == 1:  # with nothing else, these rows are the results
        return pl.repeat(False, cells.height, eager=True)
    labels = [c for role in LABELS[:3] for c in roles.get(role, ())]
    others = cells.filter(~cell.str.contains(_PERHAPS))[column]
    among_numbers = others.is_empty() or decimals(others).null_count() == others.null_count()
    unlike_a_trial = pl.any_horizontal(
        pl.lit(among_numbers and others.null_count() < len(others)),
        *(pl.col(label).is_null() for label in labels if label not in roles.get("condition", ())),
    )
    last = pl.col(ROW) == pl.col(ROW).max()
    names_rows = column in labels or column == next(iter(table.names))
    if counts:
        in_place = last if column in roles.get("policy", ()) else pl.lit(names_rows)
    else:
        figure = r"^[\d.,]+\s*%$|^\d+\s*/\s*\d+|^\d*[.,]\d*[1-9]|^(?:[2-9]|\d\d)"
        unlike_a_trial |= pl.any_horizontal(pl.col(*roles["success"]).str.contains(figure))
        in_place = last & cell.is_unique() & pl.lit(names_rows)
    marked = (
        cell.str.contains(_ALONE)
        | (cell.str.contains(_MEAN_ALONE) & in_place)
        | (cell.str.contains(_PERHAPS) & unlike_a_trial)
    )
    return cells.select(marked.fill_null(False)).to_series()


def _sums_of_rows_above(table: Table, roles: Roles, everything: pl.DataFrame) -> pl.Series:
    """Under any label or none, a last row whose counts are the sums of the others is a total."""
    cells = table.cells
    figures = []
    for column in roles.get("success") or roles["successes"]:
        if "successes" in roles:
            figures += [cells[column], cells[size_column(roles, column)]]
        else:
            figures += cells[column].str.extract_groups(FRACTION).struct.unnest().get_columns()
    numbers = pl.DataFrame({str(i): whole_numbers(part) for i, part in enumerate(figures)})
    policies = [cells[column] for column in roles.get("policy", ())]

    def sums_up(groups: list[pl.Series]) -> pl.Expr:
        closes = (pl.len() > 2) & (pl.int_range(pl.len()) == pl.len() - 1)
        sums = pl.all_horizontal(2 * pl.col(n) == pl.col(n).sum() for n in numbers.columns)
        return (closes & sums).over([g.name for g in groups]) if groups else closes & sums

    unnamed = pl.all_horizontal(True, *(pl.col(policy.name).is_null() for policy in policies))
    found = numbers.with_columns(cells[ROW], *policies).filter(
        sums_up(policies) | (sums_up([]) & unnamed)
    )
    return everything[ROW].is_in(found[ROW].implode())


def _ends_in_sums(table: Table, roles: Roles) -> bool:
    """Under numbered trials, a last row with no number that gives each column's sum or mean."""
    first = next(iter(table.names))
    above, last = table.cells.head(-1), table.cells.tail(1)
    if above.height < _FEWEST_SUMMED or re.search(r"\d", last[first][0] or ""):
        return False
    if first in roles["success"] or whole_numbers(above[first]).has_nulls():
        return False
    for column in roles["success"]:
        outcomes = above[column].drop_nulls()
        won = outcomes.is_in([c for c in outcomes.unique() if outcome_code(c) in SUCCESS_WORDS])
        tally = won.to_frame("successes").with_columns(trials=1)
        if decimals(last[column]).has_nulls() or not _fits([last[column][0]], tally):
            return False
    return True


def check_totals(
    totals: pl.DataFrame, table: Table, roles: Roles, tallies: dict[str, pl.DataFrame], source: str
) -> Iterator[Finding]:
    """Name the rows left out, and any whose figure fits none of the rows that it could sum up.

    `tallies` has `successes` and `trials` for each outcome column, row for row with the table.
    """
    if totals.is_empty():
        return
    numbers = totals[ROW].to_list()
    message = (
        f"{source}: {counted(len(numbers), 'totals row')} not counted as trials "
        f"(row {listed(numbers)})."
    )
    yield Finding(code="totals_row", severity="note", message=message)
    for total, previous in zip(totals.head(_MOST_CHECKED).to_dicts(), [0, *numbers], strict=False):
        scopes = _scopes(table, roles, total, previous)
        for column, tally in tallies.items():
            stated = [total[column]]
            if "successes" in roles and "trials" in roles:
                stated.append(total[size_column(roles, column)])
            parts = [tally.filter(scope).drop_nulls() for scope in scopes]
            if stated[0] is None or any(_fits(stated, part) for part in parts):
                continue
            said = quoted("/".join(filter(None, stated)))
            found = f"{parts[0]['successes'].sum()}/{parts[0]['trials'].sum()}"
            where = f"row {total[ROW]} gives {said} for {quoted(table.names[column])}"
            yield contradiction(source, where, found)


def _scopes(table: Table, roles: Roles, total: dict[str, str], previous: int) -> list[pl.Series]:
    """The rows with this total's labels, all rows, and the blocks above and below it."""
    cells, row = table.cells, int(total[ROW])
    everything = cells[ROW] > 0
    labelled = everything
    # 'ACT total' names its policy in another column. Figures name nothing.
    figures = [c for role in (*OUTCOMES, "trials", "failures") for c in roles.get(role, ())]
    texts = [total[c] for c in table.names if total[c] and c not in figures]
    said = [*texts, *(re.sub(rf"(?i)\W*\b(?:{_TOTAL}|{_MEAN})\b\W*", "", t) for t in texts)]
    for column in (c for role in (*LABELS, "suite") for c in roles.get(role, ())):
        same = cells[column].is_in(said).fill_null(False)
        if same.any():
            labelled = labelled & same
    return [labelled, everything, cells[ROW].is_between(previous, row)]


def _fits(stated: list[str | None], tally: pl.DataFrame) -> bool:
    """Whether the figures are these rows' sum or mean, as a count or as a rate."""
    if tally.is_empty():
        return False
    successes, trials = float(tally["successes"].sum()), float(tally["trials"].sum())
    if fraction := re.match(FRACTION, stated[0] or ""):
        stated = list(fraction.groups())
    mean_rate = float((tally["successes"] / tally["trials"]).sum()) / tally.height
    rates = [scale * rate for rate in (successes / trials, mean_rate) for scale in (1, 100)]
    rows = tally.height
    sizes = [trials, trials / rows] if rows < trials else [trials]
    means = [successes / rows] if rows < trials else []
    # A lone whole number is a sum or a percentage; 1 is not 0.8 rounded.
    return _is_one_of(stated[0], [successes, *means, *rates]) and all(
        _is_one_of(size, sizes) for size in stated[1:]
    )


def _is_one_of(cell: str | None, values: list[float]) -> bool:
    """To the digits shown. A cell that is no number contradicts nothing."""
    number = decimals(pl.Series([cell], dtype=pl.String))[0]
    if cell is None or number is None:
        return True
    digits = re.search(r"[.,](\d+)", cell)
    places = (len(digits[1]) if digits else 0) + 2 * cell.endswith("%")
    slack = 0.5 * 10.0**-places if places or number > 1 else 0
    return any(abs(number - value) <= slack + 1e-9 for value in values)
