"""`real` and `unblind`: blinded trials on a real robot."""

from __future__ import annotations

import getpass
import itertools
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.api.recipes import keep_study
from robotrial.api.results import report
from robotrial.api.sides import on_robot
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError, missing_extra
from robotrial.core.seeds import digest
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.real.design import settle
from robotrial.real.logbook import Logbook
from robotrial.real.robots import is_tabletop, on_tabletop, without_robot
from robotrial.report.wording import printable
from robotrial.rollout.clock import Timer
from robotrial.store import RunWriter, is_run_folder, paths, read_manifest
from robotrial.store.book import read_book

if TYPE_CHECKING:
    from robotrial.real.console import Console

_REHEARSAL = {
    "env": "tabletop",
    "policies": {"steady": "expert", "shaky": "expert:0.7"},
    "trials": 3,
    "real": {
        "seconds": 12,
        "checklist": ["Nobody is within reach of the arm", "The scene matches its ghost"],
    },
}


def real(
    study: Study | Mapping[str, Any] | Path | str | None = None,
    *,
    rehearse: bool = False,
    out: Path | str | None = None,
    host: str = "127.0.0.1",
    port: int = 8750,
    ready: Callable[[Console], None] | None = None,
) -> Summary:
    """Serve the operator's console until Ctrl-C, then write the report. The same call resumes.

    Args:
        study: A YAML file, a `Study` or a mapping. Or the run folder of one, to score, correct and
            unblind it with no robot connected.
        rehearse: Put tabletop and scripted experts in place of the robot and the policies. With
            no study, a short built-in one is played.
        out: The run folder. Default: the study's `out`, or one under runs/.
        host, port: Where to listen. Port 0 takes any that is free.
        ready: Is given the links and a way to close the console. Default: print them.

    Returns:
        The summary, in which all policies are pooled unless the study has been unblinded.
    """
    try:
        from robotrial.real import console
    except ModuleNotFoundError as error:
        raise missing_extra("real", error) from error
    place = Path(study) if isinstance(study, str | Path) else None
    if place and place.is_dir():
        if rehearse or out:
            raise InputError("--rehearse and --out go with a study file, not with a run folder.")
        whole, folder = None, _console_folder(place)
    else:
        whole, folder = _study_and_folder(study, rehearse, out)
    with (
        console.listen(host, port) as listener,
        console.open_desk(whole, folder, place.parent if place else Path(), Timer()) as desk,
    ):
        if whole and place:
            keep_study(folder, whole, place)
        console.serve(desk, listener, host, partial(report, folder), ready or _announce)
    return report(folder)


def unblind(run: Path | str, *, by: str | None = None, reason: str | None = None) -> Summary:
    """End a blind study for good, log who did, and report each policy apart.

    An unfinished study needs a `reason`. `by` defaults to the user's login name.
    """
    with RunWriter(_console_folder(Path(run))) as writer:
        Logbook(writer).unblind(by or getpass.getuser(), (reason or "").strip() or None)
    return report(run)


def _console_folder(folder: Path) -> Path:
    if read_manifest(folder).console is None:
        raise InputError(f"{folder} was not run at the console, so it was never blind.")
    return folder


def _study_and_folder(
    given: Study | Mapping[str, Any] | Path | str | None, rehearse: bool, out: Path | str | None
) -> tuple[Study, Path]:
    if given is None and not rehearse:
        raise InputError("Give a study file, or try the console with `robotrial real --rehearse`.")
    study = on_robot(assemble_study(_REHEARSAL if given is None else given))
    if rehearse and not is_tabletop(study.env):
        study = without_robot(study)
    study, setup = settle(on_tabletop(study) if is_tabletop(study.env) else study)
    if named := out or study.out:
        return study, Path(named)
    # Not named after the policies' code or the number of trials: a change there must be refused.
    names = [entry.name for entry in study.policies]
    key = digest(names, list(setup.tasks), study.seed)[:8]
    if setup.mode != "rehearsal":
        return (
            study,
            paths.RUNS / f"{re.sub(r'[^A-Za-z0-9]+', '-', next(iter(setup.tasks)))[:40]}-{key}",
        )
    folders = (paths.RUNS / f"rehearsal-{key}-{number}" for number in itertools.count(1))
    return study, next(f for f in folders if not (is_run_folder(f) and read_book(f).unblinded))


def _announce(console: Console) -> None:
    lines = [
        *(f"{finding.severity.title()}: {finding.message}" for finding in console.findings),
        f"Console        {console.url}",
        f"Second scorer  {console.scorer_url}",
        f"Run folder     {console.folder}",
        "Ctrl-C ends the day, and the same command resumes it.",
    ]
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
