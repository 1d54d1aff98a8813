"""The text log of OpenVLA's LIBERO script, and of its many forks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from robotrial.core.errors import InputError
from robotrial.core.evidence import UNNAMED_TASK, Evidence
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord
from robotrial.importers.common import (
    Row,
    contradiction,
    harness_errors,
    quoted,
    read_text,
    scored,
    table_of,
    unscored,
)

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Forks that use `logging` put a time, a level and a logger's name first.
_PREFIX = r"(?:.{0,60}?\bINFO\b(?::[\w.]+:|[^\w#\n]{1,9}(?:[\w.]+ [-|] )?))?"
_LINE = re.compile(
    rf"^[^\S\n]*{_PREFIX}(Task suite:|Task:|Starting episode|Success:|Caught exception:"
    r"|Episode error:|# episodes completed so far:|# successes:)(.*)$",
    re.MULTILINE | re.IGNORECASE,
)
_VERDICTS = {"true": True, "false": False, "1": True, "0": False}


@dataclass
class _Log:
    """What has been read so far."""

    rows: list[Row] = field(default_factory=list)
    suites: dict[str, None] = field(default_factory=dict)
    task: str | None = None
    running: bool = False
    error: str | None = None
    episodes: int = 0
    successes: int = 0
    """As the script counts them since it last began."""
    mismatch: tuple[str, str] | None = None

    def take(self, label: str, value: str) -> None:
        if label in ("task suite:", "task:", "starting episode"):
            self.abandon()
        if label == "task suite:":
            self.suites[value] = None
            self.episodes = self.successes = 0
        elif label == "task:":
            self.task = value
        elif label == "starting episode":
            self.running = True
        elif label == "success:":
            self._finish(value)
        elif label.startswith("#"):
            self._check(label, value)
        else:
            self.error = value or "an exception with no message"

    def abandon(self) -> None:
        """An episode that began and has no verdict was cut off."""
        if self.running:
            self._add(unscored(self.error or "the log has no verdict for this episode"))

    def _finish(self, verdict: str) -> None:
        success = _VERDICTS.get(verdict.lower())
        if success is None:
            raise InputError(
                f"Episode {len(self.rows) + 1} has the verdict {quoted(verdict)}, "
                "where True or False is expected."
            )
        self.episodes += 1
        self.successes += success
        # After an exception the script prints whatever `done` last held, even a stale True.
        outcome = {"success_any_step": success, **scored(success)}
        self._add(unscored(self.error) if self.error else outcome)

    def _add(self, outcome: Row) -> None:
        self.rows.append({"task": self.task or UNNAMED_TASK, "instruction": self.task, **outcome})
        self.running, self.error = False, None

    def _check(self, label: str, value: str) -> None:
        ours = self.successes if label == "# successes:" else self.episodes
        if self.mismatch is None and value.partition(" ")[0] != str(ours):
            said = quoted(f"{label} {value}")
            self.mismatch = (f"the log says {said}", f"{self.successes}/{self.episodes} by then")


def read(path: Path) -> Evidence:
    """One policy, named after the file. Episode numbers are not taken for shared starts."""
    log = _Log()
    for line in _LINE.finditer(_COLOURS.sub("", read_text(path))):
        log.take(line[1].lower(), " ".join(line[2].split()))
    log.abandon()
    if not log.rows:
        raise InputError(
            "This has no outcomes: an OpenVLA-style log has a 'Success: True' or 'Success: False' "
            "line for each episode. If it is a sheet, give it the suffix .csv or .tsv."
        )
    trials = table_of([{"policy": path.stem, **row} for row in log.rows])
    habit = "the log's own rate counts an exception as a failure"
    return Evidence(
        name=path.stem,
        trials=trials,
        policies=(PolicyRecord(name=path.stem),),
        layer="simulation",
        protocol=ProtocolRecord(
            environment=", ".join(sorted(log.suites)) or None, success_rule="any_step"
        ),
        findings=(*harness_errors(trials, path.stem, habit), *_mismatch(log, path.stem)),
    )


def _mismatch(log: _Log, name: str) -> Iterator[Finding]:
    if log.mismatch:
        yield contradiction(name, *log.mismatch)
