"""A process that imports a heavy library once, and forks workers that share it.

Each worker would otherwise spend seconds and half a gigabyte on PyTorch and LeRobot. The nursery
only imports: it runs no model and no code of the user's, and opens no GPU or OpenGL context, none
of which survive a fork.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from typing import NoReturn

from robotrial.core.machine import surely_has_no_gpu
from robotrial.core.study import Study
from robotrial.policies.loading import preload
from robotrial.rollout.process import start_python

_IMPORT_SECONDS = 600.0
_REAP_SECONDS = 0.02


def is_worth_it(study: Study) -> bool:
    """With a GPU, one process holds the model, and importing may already open the driver."""
    named = (entry.policy for entry in study.policies if not entry.live)
    return surely_has_no_gpu() and any(source.startswith("lerobot:") for source in named)


class Forked:
    """As much of `subprocess.Popen` as a supervisor needs. The nursery tells of its end."""

    def __init__(self, news: Connection) -> None:
        self._news = news
        self.pid: int = news.recv()
        self.returncode: int | None = None

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            if not self._news.poll(timeout):
                raise subprocess.TimeoutExpired("worker", timeout or 0)
            try:
                self.returncode = int(self._news.recv())
            except (EOFError, OSError):  # the nursery was killed, and its workers go with it
                self.returncode = -signal.SIGKILL
        return self.returncode


class Nursery:
    """Seen from the supervisor."""

    def __init__(self, briefing: bytes, environment: Mapping[str, str]) -> None:
        self._orders, theirs = Pipe()
        with theirs:
            self._process = start_python(__name__, [theirs.fileno()], environment)
        self._orders.send_bytes(briefing)

    def fork(self, descriptors: Sequence[int]) -> Forked | None:
        """A worker on this pipe and pulse. None once the nursery is gone, or stuck."""
        news, theirs = Pipe()
        with suppress(EOFError, OSError):
            with theirs:
                for descriptor in (theirs.fileno(), *descriptors):
                    send_handle(self._orders, descriptor, self._process.pid)
            if news.poll(_IMPORT_SECONDS):
                return Forked(news)
        self.close()
        return None

    def close(self) -> None:
        self._orders.close()
        self._process.kill()
        self._process.wait()


def main() -> None:
    orders = Connection(int(sys.argv[1]))
    gc.disable()  # a collection in a worker would touch, and so copy, every shared page
    from robotrial.rollout import worker  # noqa: F401

    with suppress(Exception):  # the worker that loads the policy meets it again, and reports it
        preload(pickle.loads(orders.recv_bytes()))
    gc.freeze()
    gc.enable()
    children: dict[int, Connection] = {}
    with suppress(EOFError, OSError):
        while True:
            if orders.poll(_REAP_SECONDS):
                news, pipe, pulse = (recv_handle(orders) for _ in range(3))
                if (pid := os.fork()) == 0:
                    _become_worker([orders, Connection(news), *children.values()], pipe, pulse)
                os.close(pipe)
                os.close(pulse)
                children[pid] = Connection(news)
            _reap(children)
    os._exit(0)


def _become_worker(inherited: Sequence[Connection], pipe: int, pulse: int) -> NoReturn:
    from robotrial.rollout.worker import work

    try:
        os.setsid()  # before its number is told, so that a kill of its group cannot miss
        inherited[1].send(os.getpid())
        for connection in inherited:
            connection.close()
        work(pipe, pulse)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(1)


def _reap(children: dict[int, Connection]) -> None:
    for pid in list(children):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with children.pop(pid) as news, suppress(OSError):
                news.send(os.waitstatus_to_exitcode(status))
