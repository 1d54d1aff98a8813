"""The commands that start from stored results."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import Texts, option, pairs
from robotrial.cli.output import check_outputs, finish

Run = Annotated[Path, typer.Argument(help="A run folder.")]
Env = Annotated[str | None, option("The environment, if its file has moved.", "NAME")]
SingleFile = Annotated[Path | None, option("Also write one file with videos inside.", "FILE.html")]
Paper = Annotated[Path | None, option("Also write tables (.md, .tex) and figures (.svg).", "DIR")]
_SOURCES = "Run folders, other tools' results or sheets. NAME=PATH names a source's one policy."
_COLUMN_HELP = "A sheet's column for success, policy, task, start (which pairs the trials), …"


def _summary_command(name: str, description: str) -> Callable[..., None]:
    def command(
        sources: Annotated[list[str], typer.Argument(help=_SOURCES)],
        baseline: shared.Baseline = None,
        min_rate: shared.MinRate = None,
        margin: shared.Margin = None,
        film: Annotated[int, option("Film this many starts on which policies disagree.", "N")] = 0,
        out: Annotated[Path | None, option("Where to write the page.", "DIR|FILE.html")] = None,
        single_file: SingleFile = None,
        paper: Paper = None,
        column: Annotated[Texts, option(_COLUMN_HELP, "ROLE=NAME[+NAME]")] = None,
        success_value: Annotated[Texts, option("A sheet's code for success.", "VALUE")] = None,
        failure_value: Annotated[Texts, option("A sheet's code for failure.", "VALUE")] = None,
        sheet: Annotated[str | None, option("Which sheet of a workbook.", "NAME")] = None,
        real: Annotated[Texts, option("A source that holds real-robot trials.", "SOURCE")] = None,
        markdown: shared.Markdown = None,
        as_json: shared.Json = False,
    ) -> None:
        check_outputs(as_json, markdown)
        summary = getattr(robotrial, name)(
            *sources,
            baseline=baseline,
            min_rate=min_rate,
            margin=margin,
            film=film,
            out=out,
            single_file=single_file,
            paper=paper,
            columns=pairs(column, "--column"),
            success_values=success_value or (),
            failure_values=failure_value or (),
            sheet=sheet,
            real=real or (),
        )
        finish(summary, as_json, markdown, {"Single file": single_file, "Paper": paper})

    command.__name__, command.__doc__ = name, description
    return command


report = _summary_command("report", "Summarise runs, other tools' results or sheets.")
compare = _summary_command("compare", "Decide whether a policy is better than the baseline.")


def agreement(
    table: Annotated[Path, typer.Argument(help="A CSV file: policy, real, sim and perhaps task.")],
    markdown: shared.Markdown = None,
    as_json: shared.Json = False,
) -> None:
    """Measure how well simulated success rates predict real ones."""
    check_outputs(as_json, markdown)
    finish(robotrial.agreement(table), as_json, markdown)


def film(
    run: Run,
    trials: Annotated[list[int] | None, typer.Argument(help="Trial numbers.")] = None,
    policy: Annotated[str | None, option("Only this policy's trials.", "NAME")] = None,
    task: Annotated[str | None, option("Only this task's trials.", "NAME")] = None,
    failures: Annotated[bool, option("Only failed trials.", name="--failures")] = False,
    limit: Annotated[int | None, option("How many, without numbers. Default: 5.", "N")] = None,
    env: Env = None,
) -> None:
    """Film stored trials by replaying their actions."""
    videos = robotrial.film(
        run, trials or (), policy=policy, task=task, failures=failures, limit=limit, env=env
    )
    print(*videos, sep="\n")


def export(
    run: Run,
    file: Annotated[Path, typer.Argument(help="A .csv or .parquet file, or a dataset's folder.")],
    format: Annotated[str, option("Default: table, one row a trial.", "table|lerobot")] = "table",
    policy: Annotated[
        str | None, option("The policy whose trials make the dataset.", "NAME")
    ] = None,
    condition: Annotated[str | None, option("Their condition. Default: nominal.", "NAME")] = None,
    successes: Annotated[bool, option("Leave failed trials out.", name="--successes")] = False,
    env: Env = None,
) -> None:
    """Write a run as a table, or as a LeRobot dataset."""
    choice = {"policy": policy, "condition": condition, "env": env}
    print(robotrial.export(run, file, format=format, successes=successes, **choice))
