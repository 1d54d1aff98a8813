"""One call in a process of its own, whose end frees all that the call loaded."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar, cast

import cloudpickle

from robotrial.core.errors import InputError, RobotrialError
from robotrial.physics.opengl import choose_backend
from robotrial.rollout.process import start_python

T = TypeVar("T")


def call_apart(what: str, call: Callable[[], T], environment: Mapping[str, str]) -> T:
    """Returns the call's result, or raises its error. A crash raises `InputError` about `what`."""
    try:
        briefing = cloudpickle.dumps(call)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"{what} cannot be sent to another process ({error}). "
            "Pass the environment's class, or a function that builds one."
        ) from None
    ours, theirs = Pipe()
    with theirs:
        child = start_python(__name__, [theirs.fileno()], environment)
    try:
        with ours:
            ours.send_bytes(briefing)
            reply = ours.recv()
    except (EOFError, ConnectionError):
        code = child.wait()
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise InputError(f"{what} crashed ({cause}) in a policy or the environment.") from None
    finally:
        child.kill()
        child.wait()
    if isinstance(reply, RobotrialError):
        raise reply
    return cast("T", reply)


def main() -> None:
    connection = Connection(int(sys.argv.pop(1)))
    briefing = connection.recv_bytes()
    threading.Thread(target=_end_with, args=(connection,), daemon=True).start()
    choose_backend()
    try:
        reply = pickle.loads(briefing)()
    except RobotrialError as error:
        reply = error
    sys.stdout.flush()
    connection.send(reply)


def _end_with(connection: Connection) -> None:
    """Nothing more is sent, so the pipe stirs only when the caller is gone."""
    connection.poll(None)
    os._exit(1)
