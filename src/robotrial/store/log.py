"""Reads the log. A last line without its end was cut off by a crash, or is being written."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from robotrial.store import paths

_BLOCK_BYTES = 16 << 20


def blocks_of_lines(folder: Path) -> Iterator[bytes]:
    """Whole lines, some megabytes at a time. A run that has no log yet has none."""
    if not (folder / paths.LOG).is_file():
        return
    with (folder / paths.LOG).open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline():
            if whole := block[: block.rfind(b"\n") + 1]:
                yield whole
            if len(whole) < len(block):
                return


def whole_lines(folder: Path) -> bytes:
    return b"".join(blocks_of_lines(folder))
