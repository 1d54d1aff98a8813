"""The one writer of a run folder. Whatever it has returned from is on disk."""

from __future__ import annotations

import fcntl
import io
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from robotrial.core.errors import InputError, RunStopped
from robotrial.core.events import Event, Filmed
from robotrial.core.steps import Steps
from robotrial.store import paths
from robotrial.store.layers import holds_results
from robotrial.store.manifest import Manifest, check_resumable, is_run_folder, read_manifest
from robotrial.store.steps import encode_steps

_PARTIAL = ".partial"


class RunWriter:
    """Holds the folder's lock from creation until `close`. The system frees it if we die."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            _refuse_foreign_files(folder)
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = (folder / paths.LOCK).open("a")
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"Another robotrial process is writing to {folder}. "
                "Wait for it, or choose another --out."
            ) from None
        except OSError as error:  # as on Lustre without `flock`, or NFS without its lock service
            self._lock.close()
            raise InputError(
                f"Cannot lock {folder}: {error.strerror}. Two writers could then mix their "
                "trials, so choose an --out on a file system that has locks."
            ) from None
        self._drop_torn_line()

    def __enter__(self) -> RunWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if [file.name for file in self.folder.iterdir()] == [paths.LOCK]:  # never became a run
            (self.folder / paths.LOCK).unlink()
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        self._lock.close()

    def begin(self, manifest: Manifest, plan: pl.DataFrame) -> None:
        """Start the run, or check that it is the one that the folder already holds."""
        if is_run_folder(self.folder):
            stored = read_manifest(self.folder)
            check_resumable(stored, manifest, self.folder)
            # An identity that is vouched for only now must bind every later resume too.
            policies = tuple(
                old.model_copy(update={"identity": new.identity})
                for old, new in zip(stored.policies, manifest.policies, strict=True)
            )
            if policies == stored.policies:
                return
            manifest = stored.model_copy(update={"policies": policies})
        else:
            self.put_table(paths.PLAN, plan)
        self.put_manifest(manifest)

    def put_manifest(self, manifest: Manifest) -> None:
        self.put(paths.MANIFEST, manifest.model_dump_json(indent=2).encode())

    def log(self, *events: Event) -> None:
        lines = "".join(f"{event.model_dump_json(exclude_none=True)}\n" for event in events)
        with self._writing():
            _write_through(self.folder / paths.LOG, "ab", lines.encode())

    def put_steps(self, trial: int, steps: Steps | None) -> None:
        """Store an attempt's steps. With None, clear those of an earlier attempt."""
        if steps is None:
            (self.folder / paths.steps_file(trial)).unlink(missing_ok=True)
        else:
            self.put(paths.steps_file(trial), encode_steps(trial, steps))

    def put_video(self, trial: int, attempt: int, video: bytes) -> Filmed:
        """Store a video, and return the event to log."""
        self.put(paths.video_file(trial), video)
        return Filmed(trial=trial, attempt=attempt, video=paths.video_file(trial))

    def put_table(self, name: str, table: pl.DataFrame) -> None:
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        self.put(name, buffer.getvalue())

    def put(self, name: str, content: bytes) -> None:
        """Write a whole file or none of it."""
        target = self.folder / name
        with self._writing():
            target.parent.mkdir(parents=True, exist_ok=True)
            _write_through(self.folder / _PARTIAL, "wb", content)
            (self.folder / _PARTIAL).replace(target)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunStopped(
                f"Cannot write to {self.folder}: {error.strerror}. Finished trials are kept; "
                "make room, then run the same command to resume."
            ) from None

    def _drop_torn_line(self) -> None:
        log = self.folder / paths.LOG
        if log.is_file() and log.stat().st_size:
            with log.open("r+b") as file:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    whole = content.rfind(b"\n") + 1
                file.truncate(whole)


def _write_through(path: Path, mode: str, content: bytes) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _refuse_foreign_files(folder: Path) -> None:
    ours = (paths.LOCK, paths.PLAN, paths.SEALED, _PARTIAL)  # what an interrupted `begin` leaves
    if not folder.is_dir() or holds_results(folder):
        return
    if any(file.name not in ours for file in folder.iterdir()):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder for --out.")
