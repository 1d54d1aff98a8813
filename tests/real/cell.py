"""A console that runs on a clock of the test's own, and is worked over HTTP as a page works it."""

import itertools
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from fastapi.testclient import TestClient

import robotrial
from robotrial.analysis import analyse
from robotrial.api.study_file import assemble_study
from robotrial.real.console import open_desk
from robotrial.real.design import settle
from robotrial.real.policy_host import PolicyHost
from robotrial.real.server import console_app
from robotrial.store import read_evidence

DEVICES = Path(__file__).with_name("devices.py")
NAMES = ("aardvark", "zebrafish")
LIMITS = {
    "joints": {"low": -90, "high": 90, "step": 5},
    "slide": {"low": -0.5, "high": 0.5, "step": 0.01},
    "gripper": {"low": 0, "high": 1, "step": 1},
}
_ids = itertools.count()


def mover(**args):
    return {"policy": f"{DEVICES}:Mover", "args": args}


def study(policies=None, trials=2, real=None, **keys):
    setup = {
        "tasks": {"cup": "Lift the cup"},
        "stages": ["reached", "grasped", "lifted"],
        "seconds": 1,
        "limits": LIMITS,
    }
    return {
        "env": f"{DEVICES}:ToyArm",
        "policies": policies or {NAMES[0]: mover(speed=1), NAMES[1]: mover(speed=2, chunk=4)},
        "trials": trials,
        "real": setup | (real or {}),
    } | keys


class FakeTimer:
    """Time passes only in `sleep`, and calls what is due on the way."""

    punctual = nullcontext

    def __init__(self):
        self.time, self.due, self.each_tick = 0.0, [], lambda: None

    def now(self):
        return self.time

    def after(self, seconds, action):
        self.due = sorted([*self.due, (self.time + seconds, action)], key=lambda each: each[0])

    def sleep(self, seconds, wake):
        end = self.time + seconds
        while self.due and self.due[0][0] <= end and not wake.is_set():
            at, action = self.due.pop(0)
            self.time = max(self.time, at)
            action()
        if not wake.is_set():
            self.time = max(self.time, end)
        self.each_tick()


class InlinePolicy:
    """The real host without its process. An answer takes `latency(call)` on the fake clock."""

    def __init__(self, timer, latency, threads):
        self.host, self.timer, self.latency = PolicyHost(), timer, latency

    def call(self, method, *args):
        return getattr(self.host, method)(*args)

    def submit(self, request):
        answer, seconds = self.host.answer(request), self.latency(request.observation.step)
        answer.latency_ms, self.ready_at = 1000 * seconds, self.timer.time + seconds
        return lambda: answer

    def answered(self, seconds):
        if self.timer.time < self.ready_at <= self.timer.time + seconds:
            self.timer.time = self.ready_at
        return self.timer.time >= self.ready_at - 1e-9

    def end_trial(self, seconds):
        return True

    def output(self):
        return b""

    def close(self):
        pass


class Cell:
    def __init__(self, desk, timer):
        self.desk, self.timer, self.folder = desk, timer, desk.logbook.folder
        report = partial(robotrial.report, self.folder)
        app = console_app(desk, "operator", "scorer", "127.0.0.1", report)
        self.client = TestClient(app, base_url="http://127.0.0.1:8750")
        self.heard = []
        timer.each_tick = lambda: desk.hear("page")

    @property
    def arm(self):
        return self.desk.driver._guard.env

    @property
    def policy(self):
        """Of the trial that is next, or being scored. No page could know this."""
        return self.desk.logbook.trials[self.state()["current"]["trial"]].policy

    def get(self, path, role="operator"):
        reply = self.client.get(f"/{role}/{path}")
        self.heard.append(reply.content)
        return reply

    def summary(self):
        return analyse([read_evidence(self.folder)]).summary

    def state(self):
        return self.get("state").json()

    def post(self, path, card=None, role="operator", **fields):
        about = {} if path == "unblind" else card or self.state()["current"] or {}
        body = {"by": "first", "page": "page", "request": str(next(_ids))}
        body |= {key: about[key] for key in ("trial", "attempt") if key in about}
        reply = self.client.post(f"/{role}/{path}", json=body | fields)
        self.heard.append(reply.content)
        return reply

    def do(self, path, card=None, **fields):
        reply = self.post(path, card, **fields)
        assert reply.status_code == 200, reply.text

    def prepare(self):
        self.desk.turn()
        if self.state()["needs_reset"]:
            self.do("reset")
            self.desk.turn()

    def run(self, *schedule):
        """Run the next attempt, with actions due at so many seconds. Returns how it ended."""
        self.prepare()
        self.do("start", ticked=len(self.state()["checklist"]))
        for seconds, action in schedule:
            self.timer.after(seconds, action)
        self.desk.turn()
        self.timer.due.clear()
        return self.state()["current"]["ended"]

    def play(self, completed, *schedule, **score):
        self.run(*schedule)
        card = self.state()["current"]
        self.do("score", completed=completed, **score)
        return card

    def finish(self, winner=NAMES[1]):
        while self.state()["phase"] == "ready":
            self.play(self.policy == winner)


@contextmanager
def opened(fields, folder, timer):
    settled = fields and settle(assemble_study(fields))[0]
    with open_desk(settled, folder, folder.parent, timer) as desk:
        cell = Cell(desk, timer)
        with cell.client:
            yield cell
