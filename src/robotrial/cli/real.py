"""The `real` and `unblind` commands."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import robotrial
from robotrial.cli.options import Json, option
from robotrial.cli.output import finish

_STUDY = "A study file; or its run folder, to score and unblind with no robot."
_HOST = "This machine's address, for a phone to reach it. Default: 127.0.0.1."


def real(
    study: Annotated[Path | None, typer.Argument(help=_STUDY)] = None,
    rehearse: Annotated[
        bool, option("Try it on tabletop, with no robot.", name="--rehearse")
    ] = False,
    out: Annotated[Path | None, option("The run folder.", "DIR")] = None,
    host: Annotated[str, option(_HOST, "ADDRESS")] = "127.0.0.1",
    port: Annotated[int, option("Default: 8750. With 0, any that is free.", "N")] = 8750,
    as_json: Json = False,
) -> None:
    """Run blinded trials on a real robot, from a console in the browser."""
    with redirect_stdout(sys.stderr):  # whatever a robot's driver prints must stay out of --json
        summary = robotrial.real(study, rehearse=rehearse, out=out, host=host, port=port)
    finish(summary, as_json)


def unblind(
    run: Annotated[Path, typer.Argument(help="The run folder of a blind study.")],
    by: Annotated[str | None, option("Who does it. Default: your login name.", "NAME")] = None,
    reason: Annotated[str | None, option("Why, if the study is unfinished.", "TEXT")] = None,
    as_json: Json = False,
) -> None:
    """End a blind study for good, and show which policy ran in each trial."""
    finish(robotrial.unblind(run, by=by, reason=reason), as_json)


COMMANDS = (real, unblind)
