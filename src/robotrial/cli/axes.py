"""The `axes` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import listed, option, values

if TYPE_CHECKING:
    from robotrial.core.axes import AxisList, AxisSupport


def axes(
    study: Annotated[
        Path | None, typer.Argument(help="A study file. Flags take precedence.", show_default=False)
    ] = None,
    env: Annotated[str | None, option(shared.ENV_HELP, "NAME")] = None,
    env_arg: shared.EnvArgs = None,
    task: shared.Tasks = None,
    axis: shared.Axes = None,
    sheet: Annotated[Path | None, option("Draw every level's first frames.", "FILE.png")] = None,
    as_json: shared.Json = False,
) -> None:
    """List what an environment can vary, having checked every level."""
    found = robotrial.axes(
        env,
        axis or None,
        sheet=sheet,
        study=study,
        env_args=values(env_arg, "--env-arg"),
        tasks=listed(task),
    )
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        _show(found, sheet)


def _show(found: AxisList, sheet: Path | None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from robotrial.report.wording import printable

    table = Table("Family", "Axis", "Levels", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    gone: dict[str, list[str]] = {}
    family: str | None = ""
    for axis in found.axes:
        if not axis.tasks:
            gone.setdefault(axis.left_out or "", []).append(axis.name)
            continue
        levels = Text(printable(_levels(axis, found.tasks)))
        levels.append(f"\n{printable(axis.about)}" if axis.about else "", "dim")
        first = "" if axis.family == family else axis.family or "other"
        table.add_row(first, Text(printable(axis.name)), levels)
        family = axis.family
    lines = [f"Left out: {', '.join(names)} ({reason})." for reason, names in gone.items()]
    lines.append(f"Levels were checked on {', '.join(found.tasks)}.")
    lines += [f"Contact sheet: {sheet}"] if sheet else []
    Console().print(table, "", *(Text(printable(line)) for line in lines), sep="\n")


def _levels(axis: AxisSupport, tasks: tuple[str, ...]) -> str:
    from robotrial.core.axes import label

    text = ", ".join(label(level, axis.unit) for level in axis.levels)
    if axis.tasks != tasks:
        return f"{text} (on {', '.join(axis.tasks)})"
    return f"{text} (not each on every task)" if axis.left_out and len(tasks) > 1 else text


COMMANDS = (axes,)
