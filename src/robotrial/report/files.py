"""Writing a file so that a reader finds the old one or the new one, and nobody loses their own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from robotrial.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    try:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def check_replaceable(path: Path, is_ours: Callable[[str], bool]) -> None:
    """Refuse a file that holds something, unless `is_ours` knows its text."""
    if path.is_file() and (text := read_text(path)) and not is_ours(text):
        raise InputError(
            f"{path} exists, and is not as robotrial wrote it. Remove it, or choose another name."
        )
