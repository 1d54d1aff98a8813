"""The console's HTTP interface: requests in, views out. The rules live in the desk and logbook."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from robotrial.core import events
from robotrial.core.errors import RobotrialError
from robotrial.core.records import Record
from robotrial.real import views
from robotrial.real.access import Gate
from robotrial.real.desk import Desk
from robotrial.real.logbook import timestamp
from robotrial.real.pictures import jpeg
from robotrial.store import paths

_STATIC = Path(__file__).with_name("static")
_SHOWN = re.compile(r"(videos/[\d-]+\.mp4|references/\d+\.jpg|report_files/\w+\.js)")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
Number = Annotated[int, Field(ge=0, le=1_000_000)]
E = TypeVar("E", bound=events.Entry)


class _Unblind(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    by: Name
    page: Name
    request: Name
    reason: Text | None = None


class _About(BaseModel):
    """A request about one attempt."""

    model_config = ConfigDict(extra="forbid", strict=True)

    by: Name
    page: Name
    request: Name
    trial: Number
    attempt: Number

    def entry(self, kind: type[E], **more: object) -> E:
        fields = self.model_dump(include=set(kind.model_fields))
        return kind.model_validate(fields | {"at": timestamp()} | more)


class _Start(_About):
    ticked: Number


class _Mark(_About):
    kind: Literal["intervention", "collision", "stage"]
    stage: Number | None = None


class _Score(_About):
    completed: bool
    stage: Number | None = None
    failure: Text | None = None
    interventions: Number = 0
    collisions: Number = 0
    note: Text | None = None
    reason: Text | None = None


class _Void(_About):
    reason: Text


class _Review(_About):
    success: bool


def console_app(
    desk: Desk, operator: str, scorer: str, host: str, report: Callable[[], object]
) -> FastAPI:
    """`operator` and `scorer` are tokens. The scorer's opens videos, and cannot move the robot."""
    app = FastAPI(openapi_url=None)
    app.include_router(_pages("console", desk), prefix=f"/{operator}")
    app.include_router(_watching(desk, report), prefix=f"/{operator}")
    app.include_router(_operating(desk), prefix=f"/{operator}")
    app.include_router(_pages("review", desk), prefix=f"/{scorer}")
    app.include_router(_reviewing(desk), prefix=f"/{scorer}")
    app.add_middleware(Gate, tokens=(operator, scorer), host=host)

    @app.exception_handler(RobotrialError)
    def refuse(_: Request, error: RobotrialError) -> Response:
        return PlainTextResponse(str(error), 409)

    @app.exception_handler(RequestValidationError)
    def reject(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return PlainTextResponse(
            f"{first['loc'][-1]}: {first['msg']}.".encode(errors="replace"), 422
        )

    return app


def _json(record: Record) -> Response:
    return Response(record.model_dump_json(), media_type="application/json")


def _once(
    desk: Desk, body: _About, turn: AbstractContextManager[object], act: Callable[[], None]
) -> None:
    """A request that was logged before is answered as done."""
    with desk.lock:
        if body.request not in desk.logbook.book.requests:
            with turn:
                act()


def _pages(page: str, desk: Desk) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    def index() -> Response:
        return FileResponse(_STATIC / f"{page}.html")

    @router.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in {file.name for file in _STATIC.iterdir()}:
            raise HTTPException(404)
        return FileResponse(_STATIC / name)

    @router.get("/run/{folder}/{name}")
    def media(folder: str, name: str) -> Response:
        file = desk.logbook.folder / folder / name
        allowed = page == "console" or folder == "videos"
        if not (allowed and _SHOWN.fullmatch(f"{folder}/{name}") and file.is_file()):
            raise HTTPException(404)
        return FileResponse(file)

    return router


def _watching(desk: Desk, report: Callable[[], object]) -> APIRouter:
    router = APIRouter()

    # These two run on the server's own loop, so no busy thread or lock can hold them up.
    @router.post("/stop")
    async def stop() -> None:
        desk.stop()

    @router.get("/pulse")
    async def pulse(page: str) -> None:
        desk.hear(page)

    @router.get("/state")
    def state(shown: Annotated[int, Query(ge=0)] = 30) -> Response:
        with desk.lock:
            return _json(views.view(desk, shown))

    @router.get("/live.jpg")
    def live() -> Response:
        frames = desk.frames
        return Response(jpeg(frames), media_type="image/jpeg") if frames else Response(None, 204)

    @router.get(f"/run/{paths.REPORT}")
    def page() -> Response:
        with desk.idle() as logbook:  # drawing it would disturb a running trial
            report()
            return FileResponse(logbook.folder / paths.REPORT)

    return router


def _operating(desk: Desk) -> APIRouter:
    router, logbook = APIRouter(), desk.logbook

    @router.post("/reset")
    def reset(body: _About) -> None:
        desk.reset((body.trial, body.attempt), body.page)

    @router.post("/start")
    def start(body: _Start) -> None:
        desk.start(body.entry(events.Began), body.page, body.ticked)

    @router.post("/mark")
    def mark(body: _Mark) -> None:
        _once(desk, body, desk.lock, lambda: desk.mark(body.entry(events.Marked, seconds=0)))

    @router.post("/score")
    def score(body: _Score) -> None:
        _once(desk, body, desk.idle(), lambda: logbook.score(body.entry(events.Scored)))

    @router.post("/void")
    def void(body: _Void) -> None:
        _once(desk, body, desk.idle(), lambda: logbook.void(body.entry(events.Voided)))

    @router.post("/reconnect")
    def reconnect() -> None:
        desk.reconnect()

    @router.post("/unblind")
    def unblind(body: _Unblind) -> None:
        with desk.idle():
            logbook.unblind(body.by, body.reason)

    return router


def _reviewing(desk: Desk) -> APIRouter:
    router, logbook = APIRouter(), desk.logbook

    @router.get("/state")
    def state(by: Annotated[str, Query(max_length=100)]) -> Response:
        with desk.lock:
            return _json(views.screening(logbook, by.strip()))

    @router.post("/review")
    def review(body: _Review) -> None:
        _once(desk, body, desk.lock, lambda: logbook.review(body.entry(events.Reviewed)))

    return router
