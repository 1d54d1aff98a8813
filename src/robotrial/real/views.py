"""All that the console's pages are told. No record here has a place for a policy."""

from __future__ import annotations

from itertools import takewhile
from typing import Literal

from robotrial.core.events import Ended, Scored, Take
from robotrial.core.real import Mode
from robotrial.core.records import Record
from robotrial.real.desk import Desk, Work
from robotrial.real.logbook import Logbook

_RECENT = 30


class Card(Record):
    """One attempt, past or coming."""

    trial: int
    attempt: int
    code: str
    task: str
    start: int
    condition: str
    instruction: str
    stages: tuple[str, ...]
    seconds: float
    filmed: bool = False
    ended: Ended | None = None
    interventions: int = 0
    collisions: int = 0
    stage: int = 0
    """As marked before any intervention."""
    score: Scored | None = None
    success: bool | None = None
    voided: str | None = None


class View(Record):
    """The operator's page."""

    study: str
    mode: Mode
    phase: Work | Literal["ready", "scoring", "over", "unblinded", "no_robot"]
    done: int
    total: int
    current: Card | None
    checklist: list[str]
    failures: tuple[str, ...]
    needs_reset: bool
    can_reset: bool
    reference: str | None
    live: bool
    elapsed: float | None
    halted: bool
    problem: str | None
    history: list[Card]
    attempts: int


class Screening(Record):
    """The second scorer's page, which shows nothing of the first verdict."""

    study: str
    left: int
    next: Card | None


def view(desk: Desk, shown: int = _RECENT) -> View:
    logbook, controls = desk.logbook, desk.controls
    awaiting, upcoming = logbook.awaiting(), logbook.upcoming()
    current = trial = None
    if awaiting:
        current = _played(logbook, awaiting)
    elif upcoming:
        current, trial = _card(logbook, upcoming.key), upcoming.trial
    scene_is_set = desk.work == "running" or (upcoming and desk.reset_for == upcoming.key)
    if current and not current.instruction and scene_is_set:
        current = current.model_copy(update={"instruction": desk.scene_instruction})
    counted, latest = logbook.counted(), logbook.book.latest
    reference = logbook.reference(trial) if trial else None
    past = [take for take in logbook.book.takes.values() if take is not awaiting]
    can_reset = bool(desk.driver and desk.driver.resets)
    idle: Literal["ready", "no_robot"] = "ready" if desk.driver else "no_robot"
    ended: Literal["over", "unblinded"] = "over" if logbook.blind else "unblinded"
    assert logbook.manifest.console is not None
    return View(
        study=logbook.folder.resolve().name,
        mode=logbook.manifest.console,
        phase=desk.work or ("scoring" if awaiting else idle if upcoming else ended),
        done=sum(each.id in latest and latest[each.id].success is not None for each in counted),
        total=len(counted),
        current=current,
        checklist=desk.checklist(trial) if trial else [],
        failures=logbook.setup.failures,
        needs_reset=can_reset and not scene_is_set,
        can_reset=can_reset,
        reference=reference.name if reference else None,
        live=bool(desk.frames),
        elapsed=controls.elapsed() if controls else None,
        halted=bool(controls and controls.cause),
        problem=desk.problem,
        history=[_played(logbook, take) for take in past[::-1][:shown]],
        attempts=len(past),
    )


def screening(logbook: Logbook, scorer: str) -> Screening:
    takes = logbook.to_review(scorer)
    card = _card(logbook, takes[0].key, takes[0].ended) if takes else None
    return Screening(study=logbook.folder.resolve().name, left=len(takes), next=card)


def _card(logbook: Logbook, key: tuple[int, int], ended: Ended | None = None) -> Card:
    trial = logbook.trials[key[0]]
    brief = logbook.briefs[trial.task]
    return Card(
        trial=key[0],
        attempt=key[1],
        code=logbook.code(key),
        task=trial.task,
        start=trial.start.index,
        condition=trial.condition.name,
        instruction=(ended and ended.instruction) or brief.instruction,
        stages=brief.stages,
        seconds=brief.seconds,
    )


def _played(logbook: Logbook, take: Take) -> Card:
    in_order = sorted(take.marks, key=lambda mark: mark.seconds)
    unaided = takewhile(lambda mark: mark.kind != "intervention", in_order)
    return _card(logbook, take.key, take.ended).model_copy(
        update={
            "filmed": take.video is not None,
            "ended": take.ended,
            "interventions": take.count("intervention"),
            "collisions": take.count("collision"),
            "stage": max((mark.stage or 0 for mark in unaided), default=0),
            "score": take.scores[-1] if take.scores else None,
            "success": take.success,
            "voided": take.voided.reason if take.voided else None,
        }
    )
