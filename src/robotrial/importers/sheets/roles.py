"""Decide what each column means: from `--column`, or else from its name."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

import polars as pl

from robotrial.core.errors import InputError, unknown
from robotrial.importers.common import listed, quoted
from robotrial.importers.sheets.numbers import FRACTION, decimals
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.table import Table
from robotrial.importers.sheets.words import (
    FAILURE_WORDS,
    LABELS,
    OUTCOMES,
    ROLES,
    SUCCESS_WORDS,
    column_key,
    folded,
    outcome_code,
)

Roles = dict[str, tuple[str, ...]]
"""The table's columns for each role that it has."""

_SEVERAL_ALLOWED = (*OUTCOMES, *LABELS, "trials")
_ONLY_DECLARED = ("error",)  # as often a distance as a crash
_TALLIES = ("count", "counts", "frequency", "freq", "次数")
_MOST_NAMES_SHOWN = 30
_ROWS_SAMPLED = 200


def option(role: str, *names: str) -> str:
    """The `--column` option that gives these columns this role, ready to paste into a shell."""
    return f"--column {shlex.quote(role + '=' + '+'.join(names))}"


def names_outcomes(names: Sequence[str], columns: Mapping[str, str]) -> bool:
    """Whether a header has a column of outcomes."""
    declared = [name for role in OUTCOMES for name in columns.get(role, "").split("+") if name]
    usual = [name for role in OUTCOMES for name in (role, *ROLES[role])]
    return not set(map(column_key, declared or usual)).isdisjoint(map(column_key, names))


def assign_roles(table: Table, options: Options) -> Roles:
    """Roles with either `success` (outcomes or '17/20') or `successes` (counts), never both."""
    roles = {role: _declared(table, role, given) for role, given in options.columns.items()}
    if "success" in roles and "successes" in roles:
        raise InputError("Give either --column success= or --column successes=, not both.")
    taken = {column for named in roles.values() for column in named}
    free = {c: column_key(name) for c, name in table.names.items() if c not in taken}
    if not roles.keys() & OUTCOMES:
        roles |= _outcome_role(table, free)
    for role in ROLES:
        if role in (*roles, *OUTCOMES, *_ONLY_DECLARED):
            continue
        found = _named(role, free)
        if len(found) > 1 and role in ("policy", "condition", "start", "trials"):
            raise _ambiguous(table, role, found)
        if found:  # a task's name and its number go together
            roles[role] = found if role == "task" else found[:1]
    return _settle_counts(table, roles, options)


def _declared(table: Table, role: str, given: str) -> tuple[str, ...]:
    if role not in ROLES:
        raise unknown("--column role", role, ROLES)
    names = [given] if folded(given) in map(folded, table.names.values()) else given.split("+")
    if len(names) > 1 and role not in _SEVERAL_ALLOWED:
        raise InputError(f"--column {role}= takes one column, and {quoted(given)} names several.")
    found = tuple(_column(table, name) for name in names)
    if len(set(found)) < len(found):
        raise InputError(f"{option(role, given)} names one column twice.")
    return found


def _column(table: Table, name: str) -> str:
    for form in (str.strip, folded, column_key):
        found = [c for c, header in table.names.items() if form(header) == form(name) != ""]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{len(found)} columns are named {quoted(name)}. Rename them apart.")
    raise unknown("column", name, filter(None, table.names.values()))


def _named(role: str, keys: Mapping[str, str]) -> tuple[str, ...]:
    own = tuple(column for column, key in keys.items() if key == role)
    return own or tuple(column for column, key in keys.items() if key in ROLES[role])


def _outcome_role(table: Table, free: Mapping[str, str]) -> Roles:
    found = {role: _named(role, free) for role in OUTCOMES}
    exact = {role: cs for role, cs in found.items() if cs and free[cs[0]] == role}
    chosen = exact or {role: cs for role, cs in found.items() if cs}
    candidates = [column for named in chosen.values() for column in named]
    if len(candidates) > 1:
        raise _ambiguous(table, next(iter(chosen)), candidates)
    if not candidates:
        raise _no_outcome_column(table, free)
    return chosen


def _ambiguous(table: Table, role: str, columns: Sequence[str]) -> InputError:
    names = [table.names[column] for column in columns]
    if len(set(names)) < len(names):
        return InputError(f"Several columns are named {quoted(names[0])}. Rename them apart.")
    both = "" if role == "trials" else f", or use them all with {option(role, *names)}"
    return InputError(
        f"The {role} could be in {' or '.join(map(quoted, names))} (the header is row "
        f"{table.header_row}). Choose with {option(role, names[0])}{both}."
    )


def _no_outcome_column(table: Table, free: Mapping[str, str]) -> InputError:
    sample = table.cells.head(_ROWS_SAMPLED)
    likely = [table.names[c] for c in free if table.names[c] and _holds_outcomes(sample[c])]
    if likely:
        several = f", or one for each policy with {option('success', *likely[:2])}"
        return InputError(
            f"The outcome could be in {listed([quoted(name) for name in likely])} (the header is "
            f"row {table.header_row}). Name it with {option('success', likely[0])}"
            f"{several if len(likely) > 1 else ''}."
        )
    names = listed([quoted(name) for name in table.names.values() if name], _MOST_NAMES_SHOWN)
    return InputError(
        f"No column of outcomes was recognised in row {table.header_row}: {names}. Name it with "
        "--column success=NAME, or name counts with --column successes=NAME --column trials=NAME. "
        "A rate alone is not enough."
    )


def _holds_outcomes(cells: pl.Series) -> bool:
    """Whether nearly all cells are outcomes, leaving room for a total."""
    filled = cells.drop_nulls()
    words = sum(outcome_code(cell) in SUCCESS_WORDS | FAILURE_WORDS for cell in filled)
    return max(words, filled.str.contains(FRACTION).sum()) > max(len(filled) / 2, len(filled) - 2)


def _settle_counts(table: Table, roles: Roles, options: Options) -> Roles:
    """A `success` column beside a `trials` column can hold either outcomes or counts."""
    sizes = roles.get("trials") or roles.get("failures")
    if "success" in roles and sizes and _holds_counts(table, roles["success"], sizes[0], options):
        roles["successes"] = roles.pop("success")
    if "success" in roles and "success" not in options.columns:
        _refuse_tally(table, roles)
    if "successes" in roles and not sizes:  # '17/20' cells, or a plural name for outcomes
        roles["success"] = roles.pop("successes")
    if "success" in roles:
        return {role: cs for role, cs in roles.items() if role not in ("trials", "failures")}
    if len(roles.get("trials") or roles["failures"]) not in (1, len(roles["successes"])):
        raise InputError("--column trials= takes one column, or one for each column of successes.")
    return roles


def _refuse_tally(table: Table, roles: Roles) -> None:
    """'ACT, yes, 17' and 'ACT, no, 3' are twenty trials, which must not be read as two."""
    (outcome,) = roles["success"]
    named = [c for c, name in table.names.items() if column_key(name) in _TALLIES]
    for column in (*roles.get("trials", ()), *named):
        sizes = decimals(table.cells[column].head(_ROWS_SAMPLED)).drop_nulls().to_list()
        if max(sizes, default=0) <= 1 or _numbers_rows(sizes):
            continue
        keys = [c for role in (*LABELS, "suite", "failure") for c in roles.get(role, ())]
        if table.cells.select(outcome, *keys).is_unique().all():
            raise InputError(
                f"{quoted(table.names[column])} seems to count how often each outcome came. Give "
                "each policy and task one row, with columns 'successes' and 'trials'. If a row is "
                f"one trial, say so with {option('success', table.names[outcome])}."
            )


def _numbers_rows(sizes: list[float]) -> bool:
    return sizes[:3] in ([0, 1], [1, 2], [0, 1, 2], [1, 2, 3])


def _holds_counts(table: Table, outcomes: Sequence[str], size: str, options: Options) -> bool:
    if "trials" in options.columns or "failures" in options.columns:
        return True
    sample = table.cells.head(_ROWS_SAMPLED)
    sizes = decimals(sample[size]).drop_nulls().to_list()
    successes = [n for c in outcomes for n in decimals(sample[c]).drop_nulls().to_list()]
    if not sizes or not successes or _numbers_rows(sizes) or options.success_values:
        return False
    if sum(n > 1 for n in successes) > (len(successes) > 2):  # one may be a total
        return True
    if "success" in options.columns or max(sizes) <= 1:
        return False
    name = table.names[outcomes[0]]
    raise InputError(
        f"Beside {quoted(table.names[size])}, {quoted(name)} could be one trial's outcome or a "
        f"count. Say which with {option('success', name)} or {option('successes', name)}."
    )
