"""The command line: arguments in, summary out. Each command imports what it needs when it runs."""

from __future__ import annotations

import atexit
import gc
import sys

import typer

from robotrial.cli import axes, check, demo, offline, real, results, running, tools, world
from robotrial.cli.output import BAD_INPUT, FAILED, INCOMPLETE
from robotrial.core.errors import CheckFailed, RobotrialError, RunStopped

app = typer.Typer(
    help="Evaluate robot policies: whether they work, how sure you can be, and why they fail.",
    epilog="Exit status: 0 done; 1 a check or gate failed; 2 bad input; 3 incomplete or undecided.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    *(demo.demo, running.init, running.run),
    *(*check.COMMANDS, *offline.COMMANDS, *axes.COMMANDS, *world.COMMANDS, *real.COMMANDS),
    *(results.report, results.compare, results.agreement, results.film, results.export),
    *(tools.plan, running.latency, tools.serve),
):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"robotrial {version('robotrial')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show it."),
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # a last collection of all our libraries' objects only costs time
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="robotrial")
    except RobotrialError as error:
        stopped = isinstance(error, RunStopped)
        # Messages quote users' files and policies, which must not drive the terminal.
        text = "".join(letter for letter in str(error) if letter.isprintable() or letter == "\n")
        print(f"{'Stopped' if stopped else 'Error'}: {text}", file=sys.stderr)
        sys.exit(INCOMPLETE if stopped else FAILED if isinstance(error, CheckFailed) else BAD_INPUT)
