"""`demo`: a whole study on the built-in scene, computed on the spot by the public functions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from robotrial.api.export import export
from robotrial.api.results import report
from robotrial.api.run import run
from robotrial.api.world import world
from robotrial.core.errors import InputError
from robotrial.core.summary import Summary
from robotrial.physics.opengl import INSTALL_HINT, choose_backend
from robotrial.store import paths

STUDY = "study.yaml"
_WORLD = "world.yaml"
_WITHOUT_OPENGL = "no-opengl.yaml"
_SCENE = {"env": "tabletop:pick-place", "env_args": {"image_size": 96}}
# The studies run on seed 0, so no demonstration shares a start with a trial.
_RECORDINGS = {"demos": {"seed": 1, "trials": 6}, "held-out": {"seed": 2, "trials": 10}}


def demo(out: Path | str | None = None, *, progress: bool = True) -> Summary:
    """Take the reference policies through every layer that needs no robot, into one report.

    `out`, by default runs/demo, also gets the study files. The same call again resumes. Without
    OpenGL only closed-loop trials on states can run, and standard error says so.
    """
    folder = paths.RUNS / "demo" if out is None else Path(out)
    say: Callable[[str], None] = partial(print, file=sys.stderr) if progress else lambda _: None
    if choose_backend() is None:
        _write_studies(folder, {STUDY: _WITHOUT_OPENGL})
        say("Comparing two learned policies in closed loop, and along three axes")
        parts = [run(folder / STUDY, progress=progress)]
        print(
            "Left out, since they need camera frames: the dataset with its checks and offline "
            f"error, videos, and the world action model. {INSTALL_HINT}\n",
            file=sys.stderr,
        )
    else:
        _write_studies(folder, {STUDY: STUDY, _WORLD: _WORLD})
        say("[1/3] Recording demonstrations from the scripted expert")
        _record(folder)
        say("[2/3] Checking the data, then two learned policies: closed loop, three axes, offline")
        parts = [run(folder / STUDY, progress=progress)]
        say("[3/3] Probing a world action model: do its actions depend on what it imagines?")
        parts.append(world(folder / _WORLD, progress=progress))
        say("")
    return report(*(part.report.parent for part in parts if part.report), out=folder)


def _write_studies(folder: Path, studies: dict[str, str]) -> None:
    """From each file's name to its template. Only the demo's own text is ever replaced."""
    source = files("robotrial.api").joinpath("demo_studies")
    texts = {each.name: each.read_bytes() for each in source.iterdir()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / STUDY).exists():
            raise InputError(f"{folder} holds other files. Choose a new or empty folder for --out.")
        for file in (folder / name for name in studies):
            if file.exists() and file.read_bytes() not in texts.values():
                raise InputError(
                    f"{file} has been edited, or is not this demo's. Keep it, and give the demo "
                    "another folder with --out."
                )
        for name, template in studies.items():
            (folder / name).write_bytes(texts[template])
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None


def _record(folder: Path) -> None:
    for name, starts in _RECORDINGS.items():
        dataset, trials = folder / "data" / name, folder / "expert" / name
        if not dataset.exists():  # it appears whole or not at all
            run(_SCENE | starts, policy="expert", video="none", out=trials, progress=False)
            export(trials, dataset, format="lerobot")
