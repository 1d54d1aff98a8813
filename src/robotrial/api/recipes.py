"""Keeps a study beside its results, so that a report can give commands that run as they stand."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic_core import PydanticSerializationError

from robotrial.core.overview import Recipe
from robotrial.core.study import PolicyEntry, Study
from robotrial.store import shards

if TYPE_CHECKING:
    import polars as pl

    from robotrial.core.trial import Trial
    from robotrial.rollout.run import Watcher

_FOLDER = "again"
_STUDY, _SETUP, _RECIPE = "study.yaml", "setup.yaml", "recipe.json"
_SETUP_KEYS = (
    *("env", "env_args", "policies", "tasks", "baseline", "max_steps", "success", "run_on"),
    *("action_steps", "ensemble", "failure_classes"),
    *("video", "workers", "copies", "devices", "threads", "timeout", "ray"),
)
_SECRET = re.compile(r"(token|api_?key\w*|secret\w*|password\w*):", re.IGNORECASE)


class _Dumper(yaml.SafeDumper):
    """Quotes a text such as 1e-3, which the reader of studies would take for a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+0123456789")
)


@dataclass(frozen=True)
class Keeping:
    """A run's watcher that keeps the study once the folder is known, and so before any trial."""

    watcher: Watcher
    study: Study
    robot: Path | None = None

    def begin(self, folder: Path, trials: pl.DataFrame) -> None:
        keep_study(folder, self.study, self.robot)
        self.watcher.begin(folder, trials)

    def on_trial(self, trial: Trial, success: bool | None) -> None:
        self.watcher.on_trial(trial, success)


def keep_study(folder: Path, study: Study, robot: Path | None = None) -> None:
    """`robot` is the user's own file, if it describes real trials. No copy names the robot."""
    place = folder / _FOLDER
    recipe = Recipe(seed=study.seed, robot=robot and robot.resolve())
    files = {}
    if fields := _as_fields(study):
        setup = {key: value for key, value in fields.items() if key in _SETUP_KEYS}
        files = {
            name: yaml.dump(keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
            for name, keys in ((_STUDY, fields), (_SETUP, setup))
        }
        kept = {"study": Path(_STUDY), "setup": Path(_SETUP), "has_env": "env" in fields}
        recipe = recipe.model_copy(update=kept)
    with suppress(OSError):  # a full disk is reported by whatever stores the results
        place.mkdir(exist_ok=True)
        for name, text in (files | {_RECIPE: recipe.model_dump_json(indent=2)}).items():
            (place / name).write_text(text, encoding="utf-8")


def read_recipe(folder: Path) -> Recipe | None:
    """None where none was kept, or it cannot be read: no result depends on it."""
    parts = shards.parts_in(folder.parent) if folder.name == shards.JOINED else []
    place = (parts[0].folder if parts else folder) / _FOLDER
    try:
        recipe = Recipe.model_validate_json((place / _RECIPE).read_bytes())
    except (OSError, ValueError):
        return None
    files = {"study": place / _STUDY, "setup": place / _SETUP} if recipe.setup else {}
    split = {"shards": folder.parent} if parts or shards.read_part(folder) else {}
    here, robot = Path.cwd(), recipe.robot
    near = {"robot": robot.relative_to(here)} if robot and robot.is_relative_to(here) else {}
    return recipe.model_copy(update=files | split | near)


def _as_fields(study: Study) -> dict[str, Any] | None:
    """None if the study holds a Python object or a secret."""
    named = [
        study.env,
        *study.failure_classes.values(),
        *(entry.policy for entry in study.policies),
        *(source for axis in study.axes for source, _ in axis.factors()),
    ]
    if not all(isinstance(each, str) for each in named) or any(map(_is_private, study.policies)):
        return None
    anywhere = {
        "env": _absolute(study.env),
        "policies": tuple(map(_from_anywhere, study.policies)),
        "axes": tuple(axis.relocated(_absolute) for axis in study.axes),
        "failure_classes": {name: _absolute(rule) for name, rule in study.failure_classes.items()},
    }
    hardware = {"real", "env", "env_args", "tasks"} if study.real else set()
    try:
        fields = study.model_copy(update=anywhere).model_dump(
            mode="json", exclude_defaults=True, exclude={"out", "shard", *hardware}
        )
    except PydanticSerializationError:
        return None
    return {key: value for key, value in fields.items() if value not in ("", [])}


def _is_private(entry: PolicyEntry) -> bool:
    """Whether its arguments hold a secret, or anything that a file would give back changed."""
    with suppress(yaml.YAMLError):
        text = yaml.safe_dump(entry.args)
        return bool(_SECRET.search(text)) or yaml.safe_load(text) != entry.args
    return True


def _from_anywhere(entry: PolicyEntry) -> PolicyEntry:
    checkpoint = entry.checkpoint and entry.checkpoint.resolve()
    return entry.model_copy(update={"policy": _absolute(entry.policy), "checkpoint": checkpoint})


def _absolute(reference: Any) -> Any:
    place, _, name = reference.rpartition(":")
    return f"{Path(place).expanduser().resolve()}:{name}" if place.endswith(".py") else reference
