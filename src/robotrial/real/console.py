"""Opens a study, and keeps its console running until it is told to end."""

from __future__ import annotations

import gc
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from robotrial.core.errors import InputError
from robotrial.core.events import Noted, Started
from robotrial.core.records import Finding, ProtocolRecord
from robotrial.core.study import Study
from robotrial.real.controls import DeviceFault, Driver
from robotrial.real.design import manifest_of, secret_plan
from robotrial.real.desk import Desk
from robotrial.real.driven import DrivenRobot
from robotrial.real.logbook import Logbook
from robotrial.real.manual import ManualRobot
from robotrial.real.robots import find_robot
from robotrial.real.server import console_app
from robotrial.rollout.clock import Timer
from robotrial.store import RunWriter, is_run_folder, sealed
from robotrial.store.book import read_book

# The loop waits this long for the interpreter whenever the server's thread has it.
_SWITCH_SECONDS = 0.0005


@dataclass(frozen=True)
class Console:
    """A console that is running."""

    url: str
    scorer_url: str
    folder: Path
    findings: tuple[Finding, ...]
    close: Callable[[], None]
    """From any thread: hold the robot, and end the call that opened the console."""


@contextmanager
def open_desk(study: Study | None, folder: Path, home: Path, timer: Timer) -> Iterator[Desk]:
    """Lock the folder, then connect. `study` is settled; commands run in `home`.

    Without a study, or once it has been unblinded, no robot is touched.
    """
    with ExitStack() as stack:
        writer = stack.enter_context(RunWriter(folder))
        driver, lost_after = None, 0.0
        if study and study.real and not (is_run_folder(folder) and read_book(folder).unblinded):
            driver, lost_after = _begin(study, writer, home, timer, stack), study.real.lost_after
        logbook = Logbook(writer)
        stack.callback(logbook.write_table)
        yield Desk(logbook, driver, timer, lost_after)


def _begin(study: Study, writer: RunWriter, home: Path, timer: Timer, stack: ExitStack) -> Driver:
    setup = study.real
    assert setup is not None
    driver: ManualRobot | DrivenRobot
    findings: list[Finding] = []
    try:
        if setup.mode == "manual":
            driver = ManualRobot(study, setup, home, timer)
            protocol, records = ProtocolRecord(environment=str(study.env)), driver.records
        else:
            driver = DrivenRobot(study, setup, find_robot(study, setup), timer)
            protocol, records = driver.protocol, [each.record for each in driver.players.values()]
            findings = [finding for each in driver.players.values() for finding in each.findings]
    except DeviceFault as fault:
        raise InputError(f"The rig is not ready. {fault}") from None
    stack.callback(driver.close)
    manifest = manifest_of(study, setup.mode, protocol, records)
    sealed.begin_blind(writer, manifest, secret_plan(study, setup))
    writer.log(Started(provenance=manifest.provenance), *(Noted(finding=f) for f in findings))
    return driver


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise InputError(f"A port is a number from 0 to 65535, not {port}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host."
        ) from None


def serve(
    desk: Desk,
    listener: socket.socket,
    host: str,
    report: Callable[[], object],
    ready: Callable[[Console], None],
) -> None:
    """The server gets a thread. The robot keeps this one, where Ctrl-C arrives."""
    tokens = secrets.token_urlsafe(16), secrets.token_urlsafe(16)
    config = uvicorn.Config(
        console_app(desk, *tokens, host, report),
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    name = f"[{host}]" if ":" in host else host
    operator, scorer = (f"http://{name}:{listener.getsockname()[1]}/{each}/" for each in tokens)
    findings = tuple(dict.fromkeys(desk.logbook.book.findings))
    with _closing_on_signals(desk), _steady():
        thread.start()
        try:
            ready(Console(operator, scorer, desk.logbook.folder, findings, desk.close))
            desk.serve()
        finally:
            desk.close()
            server.should_exit = True
            thread.join(5)


@contextmanager
def _closing_on_signals(desk: Desk) -> Iterator[None]:
    """A signal lets the loop hold the arm and keep the trial. A second Ctrl-C interrupts it."""

    def close(kind: int, _: object) -> None:
        if desk.closing and kind == signal.SIGINT:
            raise KeyboardInterrupt
        desk.close()

    on_main = threading.current_thread() is threading.main_thread()
    # Ctrl-Z too: suspended, nothing could hold the arm.
    ending = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP
    kinds = ending if on_main else ()
    before = {kind: signal.signal(kind, close) for kind in kinds}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


@contextmanager
def _steady() -> Iterator[None]:
    """Keeps other threads, and collections of all that has been imported, from stalling a tick."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)
