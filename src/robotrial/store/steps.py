"""A trial's steps as one Parquet file. A call's columns sit in the row of the step it observed."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.spec import Array
from robotrial.core.steps import Calls, Steps
from robotrial.store import paths

_VECTORS = ("state", "proposed", "mapped", "executed")
_STEP_SCALARS = ("time", "call", "success", "progress", "reward")
_CALL_SCALARS = ("arrived_step", "latency_ms", "transit_ms", "warmup")
_VECTOR = pl.List(pl.Float64)
_CHUNK = pl.List(_VECTOR)


def encode_steps(trial: int, steps: Steps) -> bytes:
    count, calls = len(steps.time), steps.calls
    call_of_step = np.full(count, np.nan)
    call_of_step[calls.observed_step] = np.arange(len(calls.observed_step))
    rows = pl.Series(call_of_step, nan_to_null=True).cast(pl.UInt32)
    call_columns = [_chunks(calls), *(pl.Series(n, getattr(calls, n)) for n in _CALL_SCALARS)]
    columns = [
        pl.Series("trial", np.full(count, trial)),
        pl.Series("step", np.arange(count)),
        *(_vectors(name, getattr(steps, name)) for name in _VECTORS),
        *(pl.Series(name, getattr(steps, name)) for name in _STEP_SCALARS),
        _incidents(steps),
        *(column if len(column) == count else column[rows] for column in call_columns),
    ]
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()


def read_steps(folder: Path | str, trial: int) -> Steps:
    """The steps of the attempt that counts."""
    file = Path(folder) / paths.steps_file(trial)
    if not file.is_file() and (Path(folder) / paths.SEALED).is_dir():
        raise InputError("Steps can tell a trial's policy, so they are sealed until unblinding.")
    if not file.is_file():
        raise InputError(f"Trial {trial} has no stored steps: it did not run, or its process died.")
    table = pl.read_parquet(file, glob=False)
    called = table.filter(pl.col("chunk").is_not_null())
    chunks = called["chunk"].to_list()
    calls = Calls(
        observed_step=called["step"].to_numpy(),
        chunk_steps=np.array([len(chunk) for chunk in chunks], dtype=np.int64),
        chunks=np.array([action for chunk in chunks for action in chunk]),
        **{name: called[name].to_numpy() for name in _CALL_SCALARS},
    )
    incidents = [
        (step, kind, detail)
        for step, lines in enumerate(table["incidents"].to_list())
        for kind, _, detail in (line.partition(": ") for line in lines.splitlines())
    ]
    return Steps(
        incidents=tuple(incidents),
        calls=calls,
        **{name: np.array(table[name].to_list()) for name in _VECTORS},
        **{name: table[name].to_numpy() for name in _STEP_SCALARS},
    )


def _vectors(name: str, rows: Array) -> pl.Series:
    if rows.size == 0:
        return pl.Series(name, rows.tolist(), _VECTOR)
    return pl.Series(name, rows).cast(_VECTOR)


def _chunks(calls: Calls) -> pl.Series:
    lengths = calls.chunk_steps
    if len(lengths) and (lengths == lengths[0]).all():
        return pl.Series("chunk", calls.chunks.reshape(len(lengths), lengths[0], -1)).cast(_CHUNK)
    ragged = np.split(calls.chunks, np.cumsum(lengths))[:-1]
    return pl.Series("chunk", [chunk.tolist() for chunk in ragged], _CHUNK)


def _incidents(steps: Steps) -> pl.Series:
    texts = [""] * len(steps.time)
    for step, kind, detail in steps.incidents:
        line = f"{kind}: {' '.join(detail.splitlines())}" if detail else kind
        texts[step] = f"{texts[step]}\n{line}".lstrip("\n")
    return pl.Series("incidents", texts, pl.String)
