"""Reads LIBERO's initial states, which are pickles, without unpickling them."""

from __future__ import annotations

import pickletools
import zipfile
from pathlib import Path

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.spec import Array

_FLAGS = ("NEWTRUE", "NEWFALSE")  # the last one says whether the array is column-major


def read_states(path: Path) -> Array:
    """One row for each start.

    The file is a zip around a pickled NumPy array. Its constants are listed, and none of its
    instructions is run: the array's shape is among the numbers, and its bytes are the last text.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            (entry,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            program = list(pickletools.genops(archive.read(entry)))
        numbers = [int(value or 0) for code, value, _ in program if code.name.startswith("BININT")]
        texts = [str(value) for code, value, _ in program if code.name == "BINUNICODE"]
        flags = [code.name == "NEWTRUE" for code, _, _ in program if code.name in _FLAGS]
        shape = numbers[2:-4]  # between those that rebuild the array and those of its dtype
        if texts[:-1] != ["b", "latin1", "f8", "<"] or len(shape) != 2 or flags[-1]:
            raise ValueError("it is not a row-major table of little-endian float64")
        return np.frombuffer(texts[-1].encode("latin1"), "<f8").reshape(shape)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read LIBERO's initial states from {path}: {error}. Reinstall hf-libero."
        ) from error
