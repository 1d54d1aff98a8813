"""The evidence of a study at the console. Every command reads it here, so none can unblind it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from robotrial.core.environment import Task
from robotrial.core.events import ConsoleLog, Take
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence, trial_table
from robotrial.core.real import BLIND
from robotrial.core.records import Finding, PolicyRecord
from robotrial.store.book import Book, read_book
from robotrial.store.manifest import Manifest
from robotrial.store.sealed import is_blind

_FROM_ROLLOUT = {"error", "calls", "latency_ms", "latency_counts", "warmup_ms"}
_BLIND = Finding(
    code="blind",
    severity="note",
    message="The study is blind, so all its policies are pooled. `robotrial unblind` ends the "
    "study and shows them apart.",
)
_REHEARSAL = Finding(
    code="rehearsal",
    severity="warning",
    message="These trials are a rehearsal in simulation. They say nothing about a real robot.",
)


def console_evidence(folder: Path, manifest: Manifest, plan: pl.DataFrame) -> Evidence:
    assert manifest.console is not None
    book, blind = read_book(folder), is_blind(plan)
    rehearsal = manifest.console == "rehearsal"
    always = (_REHEARSAL,) if rehearsal else ()
    pooled = Evidence(
        name=folder.resolve().name,
        trials=console_trials(plan, book, manifest),
        policies=(PolicyRecord(name=BLIND),),
        layer="simulation" if rehearsal else "real",
        protocol=manifest.protocol,
        provenance=manifest.provenance,
        conditions=manifest.conditions,
        findings=(*always, _BLIND),
        folder=folder,
        console=ConsoleLog(
            manifest.console, tuple(book.takes.values()), None if blind else book.unblinded
        ),
    )
    if blind:
        return pooled
    return replace(
        pooled,
        policies=manifest.policies,
        baseline=manifest.baseline,
        stopping=manifest.stopping,
        findings=(*always, *dict.fromkeys(book.findings)),
    )


def console_trials(plan: pl.DataFrame, book: Book, manifest: Manifest) -> pl.DataFrame:
    """The trial table, under whichever policies `plan` names."""
    rows = _rows(plan, book, {task.name: task for task in manifest.protocol.tasks or ()})
    schema = {name: kind for name, kind in TRIAL_COLUMNS.items() if name not in plan.columns}
    return trial_table(plan.hstack(pl.DataFrame(list(rows), schema=schema)))


def _rows(plan: pl.DataFrame, book: Book, tasks: dict[str, Task]) -> Iterator[dict[str, object]]:
    for trial, task in plan.select("trial", "task").iter_rows():
        take = book.latest.get(trial)
        if book.stopped_at is not None and trial > book.stopped_at:
            yield {"status": "skipped"}
        elif take is None or take.success is None:
            yield {"status": "pending", "attempts": take and take.began.attempt}
        else:
            yield _scored(take, tasks[task])


def _scored(take: Take, task: Task) -> dict[str, object]:
    score, ended, success = take.scores[-1], take.ended, take.success
    assert ended is not None, "an attempt is scored after its end"
    failure = "intervention" if score.completed else score.failure or "unclassified"
    reason = "success" if success else "timeout" if ended.cause == "time_limit" else "terminated"
    stages = len(task.stages)
    reached = stages if success else min(score.stage or 0, stages - 1)
    sealed = take.rollout.model_dump(mode="json", include=_FROM_ROLLOUT) if take.rollout else {}
    return sealed | {
        "status": "scored",
        "instruction": ended.instruction,
        "success": success,
        "success_step": ended.steps if success else None,
        "progress": reached / stages if stages else None,
        "end_reason": "policy_error" if take.faulted else reason,
        "failure": None if success else "policy_error" if take.faulted else failure,
        "collisions": score.collisions,
        "interventions": score.interventions,
        "steps": ended.steps,
        "max_steps": None if ended.steps is None else task.max_steps,
        "attempts": take.began.attempt,
        "video": take.video,
    }
