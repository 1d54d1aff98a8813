"""`axes`: what an environment can vary, and what each level looks like."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from robotrial.api.study_file import assemble_study
from robotrial.axes.sheet import Row, Shot, contact_sheet
from robotrial.core.axes import AxisList, AxisSupport, label
from robotrial.core.errors import InputError
from robotrial.core.study import Study
from robotrial.core.trial import NOMINAL, Condition
from robotrial.rollout.crew import Crew, default_workers
from robotrial.rollout.run import survey_environment
from robotrial.rollout.sweep import Sweep, check_axes

_MOST_TASKS_UNASKED = 4


def axes(
    env: object = None,
    axis: object = None,
    *,
    sheet: Path | str | None = None,
    study: Study | Mapping[str, Any] | Path | str | None = None,
    env_args: Mapping[str, Any] | None = None,
    tasks: Sequence[str] | str | None = None,
    paraphrases: Mapping[str, Sequence[str]] | None = None,
) -> AxisList:
    """Run the manipulation check of every level, with no policy and no trial.

        robotrial.axes("tabletop", ["camera", "lighting"], sheet="levels.png")

    Args:
        env, env_args, paraphrases: As in `run`.
        axis: As a study's `axes`. Default: the study's, or else all.
        sheet: A PNG file in which to draw each level's first frames beside the nominal ones.
        study: Supplies whatever is not given here.
        tasks: Default: all of a benchmark with up to four, and otherwise the first.

    Raises:
        InputError: An axis that was asked for cannot be varied, or fails its check.
    """
    if sheet is not None and Path(sheet).suffix.lower() != ".png":
        raise InputError(f"The contact sheet is a PNG file, so its name cannot be {sheet}.")
    keys = {"env": env, "env_args": env_args, "tasks": tasks, "video": "none"}
    assemble = partial(assemble_study, study, policies="idle" if study is None else None, **keys)
    # The keys that go with axes would be refused in a study that has none of its own.
    asked = axis or assemble(paraphrases={}, expert_control=True).axes or "all"
    whole = assemble(axes=asked, paraphrases=paraphrases)
    with Crew(whole, whole.workers or min(default_workers(), _MOST_TASKS_UNASKED)) as crew:
        survey = survey_environment(crew)
        names = [task.name for task in survey.tasks]
        every = whole.tasks or len(names) <= _MOST_TASKS_UNASKED
        sweep = check_axes(crew, names if every else names[:1])
        found = tuple(_support(sweep))
        if sheet is not None:
            _write(Path(sheet), contact_sheet(_rows(crew, sweep, found)))
    name = survey.protocol.environment or ""
    return AxisList(environment=name, tasks=sweep.tasks, axes=found, checks=sweep.checks)


def _support(sweep: Sweep) -> Iterator[AxisSupport]:
    for name, (family, about) in sweep.selection.descriptions.items():
        levels = _levels(sweep, name)
        yield AxisSupport(
            name=name,
            family=family,
            about=about,
            unit=levels[0].unit if levels else None,
            nominal=levels[0].nominal_level if levels else None,
            levels=tuple(each.level for each in levels if each.level is not None),
            tasks=sweep.tasks_of(name),
            left_out=sweep.why_left_out(name),
        )


def _levels(sweep: Sweep, axis: str) -> list[Condition]:
    return [each for each in sweep.conditions if each.axis == axis]


def _rows(crew: Crew, sweep: Sweep, found: tuple[AxisSupport, ...]) -> list[Row]:
    @cache
    def shot(task: str, condition: Condition) -> Shot:
        text = label(condition.level, condition.unit) if condition.axis else condition.name
        return Shot(text, *crew.workers[0].call("first_frames", task, condition))

    rows = []
    for axis in found:
        # Each level on the first task that has it.
        by_task: dict[str, list[Condition]] = {}
        for level in _levels(sweep, axis.name):
            by_task.setdefault((level.tasks or sweep.tasks)[0], []).append(level)
        for task, levels in by_task.items():
            shots = [shot(task, each) for each in (NOMINAL, *levels)]
            names = {each.name for each in levels}
            aspects = {a for c in sweep.checks if c.condition in names for a in c.changed}
            note = "" if aspects & {"images", "instruction"} else " (no first frame shows it)"
            rows.append(Row(axis.name, axis.about + note, shots))
    return rows


def _write(file: Path, png: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(png)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
