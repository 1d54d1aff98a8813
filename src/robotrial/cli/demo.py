"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import option
from robotrial.cli.output import finish


def demo(
    out: Annotated[Path | None, option("Its folder. Default: runs/demo.", "DIR")] = None,
    as_json: shared.Json = False,
) -> None:
    """Run a whole study on the built-in scene, in a minute or two."""
    from robotrial.api.demo import STUDY

    summary = robotrial.demo(out)
    study = summary.report and summary.report.with_name(STUDY)
    finish(summary, as_json, written={"Its study, to read and change": study}, brief=True)
