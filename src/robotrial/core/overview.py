"""The first screen of a report: what was found, how sure it is, its limits, and what to do next."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from robotrial.core.records import Record

Topic = Literal["checks", "offline", "simulation", "real", "trials", "axes", "world", "rehearsal"]
"""`trials` are imported ones that do not say where they ran."""
Tone = Literal["better", "worse", "undecided", "error"]
ExperimentKind = Literal[
    "fix",
    "finish",
    "unblind",
    "check",
    "watch",
    "confirm",
    "same_protocol",
    "decide_gate",
    "decide",
    "narrow",
    "offline",
    "closed_loop",
    "probe",
    "axes",
    "robot",
]


class Conflict(Record):
    """Two kinds of evidence that point different ways, each by more than chance."""

    kind: Literal[
        "lower_error_lower_success",
        "fits_but_fails",
        "misfits_but_succeeds",
        "ranking_reverses_on_robot",
        "lead_shrinks_on_robot",
        "rate_differs_on_robot",
        "ranking_reverses_under_condition",
    ]
    layers: tuple[int, ...]
    policies: tuple[str, ...]
    sentence: str


class Claim(Record):
    """The main result of one kind of evidence."""

    topic: Topic
    sentence: str
    tone: Tone | None = None
    policies: tuple[str, ...] = ()
    """Whose trials it rests on, as `results` names them: one, or a baseline and a candidate."""


class Experiment(Record):
    """The one most useful thing to do next."""

    kind: ExperimentKind
    sentence: str
    trials: int | None
    """Over all policies and tasks. None where it depends on conditions not yet chosen."""
    trials_each: int | None = None
    """For one policy under one condition, over all tasks."""
    cost: str
    """The same in words."""
    command: str | None
    """For a POSIX shell. None where nothing stored can say it, as with a live object."""
    blanks: tuple[str, ...] = ()
    """The words of the command that only the reader can fill in."""


class Overview(Record):
    """In the order in which it is read."""

    conflicts: tuple[Conflict, ...]
    found: tuple[Claim, ...]
    sure: tuple[str, ...]
    cannot_prove: tuple[str, ...]
    next: Experiment


class Recipe(Record):
    """How the study behind a folder is run again."""

    seed: int
    study: Path | None = None
    """The whole study, less its folder and shard. None where no file can hold it."""
    setup: Path | None = None
    """A study file with only its environment, policies and protocol."""
    has_env: bool = False
    shards: Path | None = None
    """The folder of its shards, if it has any."""
    robot: Path | None = None
    """The user's own study file, if that describes trials on a robot."""
