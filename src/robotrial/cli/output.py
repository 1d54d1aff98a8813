"""Shows a summary, and turns it into an exit status."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from robotrial.core.errors import InputError

if TYPE_CHECKING:
    from robotrial.core.summary import Summary

FAILED, BAD_INPUT, INCOMPLETE = 1, 2, 3

_OUR_MARKDOWN = "\n<!-- Written by robotrial -->\n"


def check_outputs(as_json: bool, markdown: Path | None) -> None:
    """Before the work, which may take hours."""
    if as_json and str(markdown) == "-":
        raise InputError("--json and `--markdown -` both want standard output. Name a file.")
    if markdown is not None and markdown.is_dir():
        raise InputError(f"{markdown} is a folder. Give --markdown a file.")
    if markdown is not None and str(markdown) != "-":
        from robotrial.report.files import check_replaceable

        check_replaceable(markdown, lambda text: text.endswith(_OUR_MARKDOWN))


def finish(
    summary: Summary,
    as_json: bool,
    markdown: Path | None = None,
    written: Mapping[str, Path | None] | None = None,
    brief: bool = False,
) -> None:
    """`written` names what else was made, to be listed below the report."""
    if as_json:
        print(summary.model_dump_json(indent=2))
    elif str(markdown) != "-":
        from rich.console import Console

        from robotrial.report.terminal import print_summary

        print_summary(summary, Console(), brief=brief)
        for name, path in (written or {}).items():
            if path is not None:
                print(f"{name}: {path}")
    if markdown is not None:
        _write_markdown(summary, markdown)
    outcomes = {gate.outcome for gate in summary.gates}
    checked = (
        finding for result in (*summary.checks, *summary.offline) for finding in result.findings
    )
    if "fail" in outcomes or any(finding.severity == "error" for finding in checked):
        raise typer.Exit(FAILED)
    if "undecided" in outcomes or not summary.complete:
        raise typer.Exit(INCOMPLETE)


def _write_markdown(summary: Summary, file: Path) -> None:
    from robotrial.report.markdown import to_markdown

    if str(file) == "-":
        print(to_markdown(summary))
        return
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(to_markdown(summary) + _OUR_MARKDOWN, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
