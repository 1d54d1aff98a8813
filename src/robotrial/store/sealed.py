"""What could tell a trial's policy, kept out of sight until the logged unblinding.

A sealed file is an envelope, not a safe. No viewer, search or command shows what is in it, but it
carries its own key, so that a study can never be lost with a password.
"""

from __future__ import annotations

import hashlib
import io
import secrets
import shutil
from pathlib import Path

import numpy as np
import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.events import Event, Unblinded
from robotrial.core.real import BLIND
from robotrial.core.steps import Steps
from robotrial.store import paths
from robotrial.store.book import parse_event, read_book
from robotrial.store.manifest import Manifest, is_run_folder
from robotrial.store.steps import encode_steps
from robotrial.store.writer import RunWriter

_KEY_BYTES, _SIZE_BYTES, _LEAST_BYTES = 32, 8, 4096
_PLAN = f"{paths.SEALED}/plan"


def is_blind(plan: pl.DataFrame) -> bool:
    return bool((plan["policy"] == BLIND).all())


def begin_blind(writer: RunWriter, manifest: Manifest, plan: pl.DataFrame) -> None:
    """As `RunWriter.begin`. A study that resumes keeps the order that it drew at first."""
    if not is_run_folder(writer.folder):
        buffer = io.BytesIO()
        plan.write_parquet(buffer)
        _seal(writer, _PLAN, buffer.getvalue())
    writer.begin(manifest, plan.with_columns(policy=pl.lit(BLIND)))


def sealed_plan(folder: Path) -> pl.DataFrame:
    """With each trial's policy: for running it, and never for showing."""
    try:
        return pl.read_parquet(_open(folder / _PLAN))
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(
            f"{folder / _PLAN} is missing or damaged, and nothing else says which policy ran in "
            "which trial. Restore it from a copy."
        ) from None


def seal_take(
    writer: RunWriter, key: tuple[int, int], events: list[Event], steps: Steps | None, output: bytes
) -> None:
    """Keep an attempt's telling events, its steps, and what its policy or command printed."""
    contents = {
        "events": b"\n".join(each.model_dump_json().encode() for each in events),
        "steps": b"" if steps is None else encode_steps(key[0], steps),
        "output": output,
    }
    for kind, content in contents.items():
        _seal(writer, paths.take_file(paths.SEALED, *key, f".{kind}"), content)


def unblind(writer: RunWriter, event: Unblinded) -> None:
    """Log the step, then put everything in the clear. If cut short, it can be called again."""
    folder, book = writer.folder, read_book(writer.folder)
    plan = sealed_plan(folder)
    if book.unblinded is None:
        writer.log(event)
    for key, take in book.takes.items():
        lines, steps, output = (_part(folder, key, kind) for kind in ("events", "steps", "output"))
        if steps:
            voided = paths.take_file("voided", *key, ".parquet")
            writer.put(voided if take.voided else paths.steps_file(key[0]), steps)
        if output:
            writer.put(paths.take_file("output", *key, ".txt"), output)
        if lines and take.rollout is None:
            writer.log(*map(parse_event, lines.split(b"\n")))
    writer.put_table(paths.PLAN, plan)  # readers go by this file, so it comes last
    shutil.rmtree(folder / paths.SEALED)


def _part(folder: Path, key: tuple[int, int], kind: str) -> bytes:
    """An attempt whose process was killed has none."""
    file = folder / paths.take_file(paths.SEALED, *key, f".{kind}")
    return _open(file) if file.is_file() else b""


def _seal(writer: RunWriter, name: str, content: bytes) -> None:
    """Padded to a power of two, or a listing would show which attempts printed the longer name."""
    key = secrets.token_bytes(_KEY_BYTES)
    framed = len(content).to_bytes(_SIZE_BYTES, "big") + content
    size = max(1 << (_KEY_BYTES + len(framed) - 1).bit_length(), _LEAST_BYTES)
    writer.put(name, key + _scramble(key, framed.ljust(size - _KEY_BYTES, b"\0")))


def _open(file: Path) -> bytes:
    content = file.read_bytes()
    framed = _scramble(content[:_KEY_BYTES], content[_KEY_BYTES:])
    return framed[_SIZE_BYTES:][: int.from_bytes(framed[:_SIZE_BYTES], "big")]


def _scramble(key: bytes, content: bytes) -> bytes:
    pad = hashlib.shake_128(key).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(pad, np.uint8)).tobytes()
