"""`init`: a commented study to start from."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from robotrial.core.errors import InputError


def init(file: Path | str = "study.yaml") -> Path:
    """Write a study that runs as it is. An existing file is never replaced."""
    path = Path(file) / "study.yaml" if Path(file).is_dir() else Path(file)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(files("robotrial.api").joinpath("study.yaml").read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from None
    return path
