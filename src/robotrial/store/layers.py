"""The results of checks, offline metrics and probes, in a run folder or in one of their own."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from robotrial.core.checks import CheckResult
from robotrial.core.errors import InputError, RunStopped
from robotrial.core.layers import LayerResult, Measured
from robotrial.core.offline import OfflineResult
from robotrial.core.probes import WorldResult
from robotrial.store.manifest import is_run_folder

KINDS: tuple[type[LayerResult], ...] = (CheckResult, OfflineResult, WorldResult)
_RESULT = "result.json"


def has_results(folder: Path) -> bool:
    return any(any(_result_files(folder, kind)) for kind in KINDS)


def holds_results(folder: Path) -> bool:
    """Whether the folder is robotrial's own, so that any layer may add to it."""
    return is_run_folder(folder) or has_results(folder)


def put_results(folder: Path, measured: Sequence[Measured]) -> list[LayerResult]:
    """Store each in a new numbered folder, whole or not at all. Earlier ones stay as they are."""
    try:
        return [_put(folder / each.result.kind, each) for each in measured]
    except OSError as error:
        raise RunStopped(f"Cannot write to {folder}: {error.strerror}.") from None


def read_results(folder: Path) -> list[LayerResult]:
    """The newest result of each kind and subject, in the order in which subjects first came."""
    newest: dict[tuple[str, str], LayerResult] = {}
    for kind in KINDS:
        for file in _result_files(folder, kind):
            try:
                result = kind.model_validate_json(file.read_bytes())
            except (OSError, ValueError):
                raise InputError(
                    f"{file} is damaged, or from a newer robotrial. Remove its folder, or upgrade."
                ) from None
            newest[_key(result, newest)] = result.model_copy(update={"folder": file.parent})
    return list(newest.values())


def _key(result: LayerResult, newest: dict[tuple[str, str], LayerResult]) -> tuple[str, str]:
    """Checks of the same data replace each other, under whichever path it was named."""
    same = (
        k for k, old in newest.items() if isinstance(result, CheckResult) and result.replaces(old)
    )
    return next(same, (result.kind, result.subject))


def _result_files(folder: Path, kind: type[LayerResult]) -> Iterator[Path]:
    files = (folder / kind.kind).glob(f"[0-9]*/{_RESULT}")
    return iter(sorted(files, key=lambda file: file.parent.name.zfill(12)))


def _put(parent: Path, measured: Measured) -> LayerResult:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=parent) as name:
        scratch = Path(name) / "result"
        scratch.mkdir()
        for stem, table in measured.tables.items():
            table.write_parquet(scratch / f"{stem.removesuffix('.parquet')}.parquet")
        for file, content in measured.files.items():
            (scratch / file).write_bytes(content)
        text = measured.result.model_dump_json(indent=2, exclude={"folder"})
        (scratch / _RESULT).write_text(text, encoding="utf-8")
        return measured.result.model_copy(update={"folder": _claim(scratch, parent)})


def _claim(scratch: Path, parent: Path) -> Path:
    """A rename onto a folder with files in it fails, so two writers never share a number."""
    taken = [int(each.name) for each in parent.iterdir() if each.name.isdecimal()]
    for number in count(max(taken, default=-1) + 1):
        target = parent / str(number)
        try:
            return scratch.rename(target)
        except OSError:
            if not target.exists():
                raise
    raise AssertionError
