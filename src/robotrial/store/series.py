"""A folder of run folders: one for each checkpoint of a training run, and one to confirm a pick."""

from __future__ import annotations

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from robotrial.core.errors import InputError
from robotrial.store import paths
from robotrial.store.manifest import is_run_folder

CONFIRMATION = "confirmation"


@dataclass(frozen=True, order=True)
class Entry:
    """One evaluation. A step has more versions where training went back and came out otherwise."""

    step: int
    version: int = 1

    @property
    def name(self) -> str:
        return f"step-{self.step:07d}" + (f"-v{self.version}" if self.version > 1 else "")


def entries(folder: Path) -> list[Entry]:
    """By step, then by version."""
    runs = filter(is_run_folder, folder.glob("step-*"))
    names = (re.fullmatch(r"step-([0-9]{7,})(?:-v([0-9]+))?", run.name) for run in runs)
    return sorted(Entry(int(name[1]), int(name[2] or 1)) for name in names if name)


def newest(folder: Path) -> dict[int, Entry]:
    """The version of each step that counts."""
    return {entry.step: entry for entry in entries(folder)}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other processes out of it."""
    if is_run_folder(folder):
        raise InputError(f"{folder} is a run folder. Checkpoints need a folder of their own.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / paths.LOCK).open("a")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another process is evaluating in {folder}. In distributed training, "
                "evaluate on rank 0 alone."
            ) from None
        try:
            yield
        finally:  # a data loader forked meanwhile would otherwise keep it
            fcntl.flock(lock, fcntl.LOCK_UN)
