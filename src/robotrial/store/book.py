"""The log of a study at the console, gathered by attempt."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from robotrial.core import events
from robotrial.core.errors import InputError
from robotrial.core.events import Event, Take
from robotrial.core.records import Finding
from robotrial.store import paths
from robotrial.store.log import whole_lines

_ONE_TO_A_TAKE = (events.Ended, events.Voided, events.Rollout, events.Guarded)


@dataclass
class Book:
    """The console keeps one up to date, and a reader makes the same one from the log."""

    takes: dict[tuple[int, int], Take] = field(default_factory=dict)
    """By trial and attempt, in the order in which they began."""
    latest: dict[int, Take] = field(default_factory=dict)
    stopped_at: int | None = None
    unblinded: events.Unblinded | None = None
    findings: list[Finding] = field(default_factory=list)
    requests: set[str] = field(default_factory=set)

    def add(self, event: Event) -> None:
        if isinstance(event, events.Entry) and event.request:
            self.requests.add(event.request)
        match event:
            case events.Began():
                self.takes[event.trial, event.attempt] = self.latest[event.trial] = Take(event)
            case events.StoppedEarly():
                self.stopped_at = event.trial
            case events.StopWithdrawn():
                self.stopped_at = None
            case events.Unblinded():
                self.unblinded = event
            case events.Noted():
                self.findings.append(event.finding)
            case events.Started():
                pass
            case _:
                self._add_to(self.takes[event.trial, event.attempt], event)

    def _add_to(self, take: Take, event: Event) -> None:
        if isinstance(event, _ONE_TO_A_TAKE):
            setattr(take, event.event, event)
        elif isinstance(event, events.Marked):
            take.marks.append(event)
        elif isinstance(event, events.Filmed):
            take.video = event.video
        elif isinstance(event, events.Scored):
            take.scores.append(event)
            take.blind_scores += self.unblinded is None
        elif isinstance(event, events.Reviewed):
            take.reviews.append((event, take.success))


@cache
def _parser() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="event")])


def parse_event(line: bytes) -> Event:
    return _parser().validate_json(line)


def read_book(folder: Path) -> Book:
    book, log = Book(), folder / paths.LOG
    for number, line in enumerate(whole_lines(folder).split(b"\n")[:-1], 1):
        try:
            book.add(parse_event(line))
        except (ValueError, KeyError):
            raise InputError(f"{log} is damaged. Restore or remove line {number}.") from None
    return book
