"""Where the commands that run no trials put their results."""

from __future__ import annotations

import os
import uuid
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from robotrial.api.recipes import keep_study
from robotrial.api.results import report
from robotrial.core.errors import InputError
from robotrial.core.layers import Measured
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.store import is_run_folder, paths
from robotrial.store.layers import holds_results, put_results


def results_folder(out: Path | str | None, word: str) -> Path:
    """`out` if it is new, empty or robotrial's own; else a new name. Call it before the work."""
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    folder = paths.RUNS / f"{word}-{stamp}" if out is None else Path(out)
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write to {folder}. Give --out a folder that can be written.")
    if folder.is_dir() and any(folder.iterdir()) and not holds_results(folder):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder for --out.")
    return folder


def publish(folder: Path, measured: Sequence[Measured], study: Study | None = None) -> Summary:
    """Store the results beside whatever the folder holds, and write its report."""
    put_results(folder, measured)
    if study and not is_run_folder(folder):
        keep_study(folder, study)
    return report(folder)
