"""Tell which format a file has, and hand it to its reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from pydantic_core import from_json

from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence
from robotrial.importers import inspect_robots, lerobot, openvla, sheets, vla_eval
from robotrial.importers.common import blaming, limit_size, listed, read_text
from robotrial.importers.limits import MOST_FILE_BYTES, MOST_JSON_BYTES

_SUFFIXES = (*sheets.SUFFIXES, ".json", ".txt", ".log", ".out")
_IN_FOLDERS = (lerobot.FILE_NAME, f"*/{lerobot.FILE_NAME}", "*_aggregate.json")


def is_sheet(path: Path) -> bool:
    """Whether `columns`, `success_values`, `failure_values` and `sheet` apply to this path."""
    return path.suffix.lower() in sheets.SUFFIXES and not path.is_dir()


def read_results(
    path: Path,
    *,
    columns: Mapping[str, str] = MappingProxyType({}),
    success_values: Sequence[str] = (),
    failure_values: Sequence[str] = (),
    sheet: str | None = None,
) -> Evidence:
    """The trials in a results file, a sheet, an export, or a harness's output folder.

    `columns` maps a role to `NAME[+NAME]`, the values say what a sheet's outcome codes mean, and
    `sheet` picks a worksheet. Anything unreadable or ambiguous raises an `InputError` that starts
    with the path.
    """
    options = sheets.Options(columns, tuple(success_values), tuple(failure_values), sheet)
    with blaming(path):
        return _read(_file_in(path) if path.is_dir() else path, options)


def _read(path: Path, options: sheets.Options) -> Evidence:
    suffix = path.suffix.lower()
    limit_size(path, MOST_JSON_BYTES if suffix == ".json" else MOST_FILE_BYTES)
    if not path.is_file() or suffix not in _SUFFIXES:
        known = ", ".join(_SUFFIXES)
        raise InputError(f"This is not a kind of results file that robotrial reads: {known}.")
    if path.stat().st_size == 0:
        raise InputError("This has no outcomes: the file is empty.")
    if is_sheet(path):
        return sheets.read(path, options)
    if options.any_given:
        raise InputError(
            "--column, --success-value, --failure-value and --sheet apply only to sheets."
        )
    return _read_json(path) if suffix == ".json" else openvla.read(path)


def _read_json(path: Path) -> Evidence:
    text = read_text(path)
    try:
        document = from_json(text, allow_inf_nan=True)  # refuses nesting beyond 200 levels
    except ValueError as error:
        raise InputError(f"This is not readable JSON: {error}.") from None
    if isinstance(document, dict):
        for tool in (vla_eval, inspect_robots, lerobot):
            if tool.recognises(document):
                evidence: Evidence = tool.read(document, path)
                return evidence
    raise InputError(
        "This JSON is not LeRobot's eval_info.json, a vla-eval aggregate or an inspect-robots "
        "log. Results from other tools can be given as a CSV file with a `success` column."
    )


def _file_in(folder: Path) -> Path:
    for pattern in _IN_FOLDERS:
        found = sorted(folder.glob(pattern))
        if len(found) == 1:
            return found[0]
        if found:
            names = listed([path.relative_to(folder) for path in found])
            raise InputError(f"This folder holds several results: {names}. Name those to read.")
    raise InputError(
        f"This folder is not a robotrial run, and holds no {lerobot.FILE_NAME} or "
        "*_aggregate.json. Name the results file itself."
    )
