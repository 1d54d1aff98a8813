"""Does the console's loop keep its rate? Run: python benchmarks/real_loop.py

The real command drives a stand-in arm at 30 Hz with a policy that takes 100 ms, while two
640 × 480 cameras are filmed and a client polls the console and its live picture as the page does.
Times are taken inside the arm, where each action arrives. No physical device is involved.
Where real-time priority is granted, each row is measured both with it and without.
"""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import httpx
import numpy as np
import yaml
from harness import ROBOTRIAL, start, visiting

import robotrial
from robotrial import Hardware, Layout, Part, Spec, Step
from robotrial.rollout.clock import Timer

HZ, LATENCY, CHUNK = 30, 0.1, 15
LONG_SECONDS, STOPS = 10, 6
JOINTS = Layout.of(Part("joints", 6, "deg", "absolute"))


class Arm(Hardware):
    """Notes when each action came, and whether it was a hold. Its cameras pan over a texture."""

    spec = Spec(JOINTS, JOINTS, {"front": (480, 640), "wrist": (480, 640)}, HZ)

    def __init__(self, wire, priority):
        if not priority:  # as for a user who is not granted it
            Timer.punctual = nullcontext
        draw = np.random.default_rng(0)
        blocks = draw.integers(0, 240, (40, 80, 3), np.uint8).repeat(16, 0).repeat(16, 1)
        self.texture = blocks + draw.integers(0, 8, blocks.shape, np.uint8)
        self.position, self.frames, self.wire, self.log = np.zeros(6), 0, Path(wire), []

    def reset(self, start):
        self.position = np.zeros(6)

    def state(self):
        return self.position

    def render(self, camera):
        self.frames += 1
        return self.texture[self.frames % 7 :, self.frames % 640 :][:480, :640]

    def step(self, action):
        self.log.append((time.time(), bool((action == self.position).all())))
        self.position = action
        return Step(action, None)

    def close(self):
        self.wire.write_text(json.dumps(self.log))


class Policy:
    """Waits as for a GPU, or spins in pure Python."""

    def __init__(self, burns):
        self.burns = burns

    def act(self, observation):
        end = time.perf_counter() + LATENCY
        time.sleep(0 if self.burns else LATENCY)
        while time.perf_counter() < end:
            pass
        return np.arange(observation.step, observation.step + CHUNK)[:, None] * np.full(6, 0.1) + 1


def operate(client: httpx.Client) -> list[tuple[float, float]]:
    """One long trial and some short ones. Returns when each was started, and when stopped."""

    def watch(seconds: float, until: str | None = None) -> dict:
        end = time.time() + seconds
        while True:
            client.get("pulse?page=bench")
            state = client.get("state").json()
            if state["phase"] == until or time.time() > end:
                return state
            for _ in range(2):
                client.get("live.jpg")
                time.sleep(0.07)

    spans = []
    for trial, seconds in enumerate([LONG_SECONDS, *np.linspace(0.5, 0.7, STOPS)]):
        about = {"by": "bench", "page": "bench", "trial": trial, "attempt": 1}
        client.post("reset", json=about | {"request": f"reset {trial}"})
        watch(30, "ready")
        began = time.time()
        client.post("start", json=about | {"request": f"start {trial}", "ticked": 0})
        watch(seconds)
        spans.append((began, time.time()))
        client.post("stop", json={})
        cause = watch(30, "scoring")["current"]["ended"]["cause"]
        assert cause == "operator", f"the trial ended by {cause}"
        client.post("score", json=about | {"request": f"score {trial}", "completed": True})
    return spans


def measure(burns: bool, priority: bool, folder: Path) -> str:
    here, wire = Path(__file__).resolve(), folder / "wire.json"
    study = {
        "env": f"{here}:Arm",
        "env_args": {"wire": str(wire), "priority": priority},
        "policies": {"policy": f"{here}:Policy", "args": {"burns": burns}},
        "trials": STOPS + 1,
        "out": "run",
        "real": {"tasks": {"wave": ""}, "limits": {"joints": {"low": 0, "high": 90, "step": 5}}},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    words = [*ROBOTRIAL, "real", folder / "study.yaml", "--port", "0"]
    with start(words, stdout=subprocess.DEVNULL) as command:
        with (
            visiting(command) as link,
            httpx.Client(base_url=link, trust_env=False, timeout=30) as client,
        ):
            spans = operate(client)
        command.communicate()
    sent, held = np.array(json.loads(wire.read_text())).T
    gaps = np.concatenate([np.diff(sent[(began < sent) & (sent < end)]) for began, end in spans])
    error = 1000 * np.abs(gaps - 1 / HZ)
    waits = [sent[(sent > end) & (held == 1)][0] - end for _, end in spans]
    [conduct] = robotrial.unblind(folder / "run", by="bench").real[0].conduct
    return (
        f"| {'spins in Python' if burns else 'sleeps'} | {'real-time' if priority else 'ordinary'} "
        f"| {conduct.latency_ms.p50:.0f} ms "
        f"| {1 / gaps.mean():.2f} Hz | {(error <= 5).mean():.1%} of {len(gaps)} "
        f"| {error.max():.1f} ms | {conduct.waiting_share:.1%} "
        f"| {1000 * max(waits):.1f} ms, {max(waits) * HZ:.2f} ticks |"
    )


def machine_noise(ticks: int = 90) -> float:
    """The share of ticks within 5 ms in a loop that does nothing but sleep."""
    began, times = time.perf_counter(), []
    for tick in range(ticks + 1):
        time.sleep(max(began + tick / HZ - time.perf_counter(), 0))
        times.append(time.perf_counter())
    return float((np.abs(np.diff(times) - 1 / HZ) <= 0.005).mean())


if __name__ == "__main__":
    print(f"An empty loop keeps {machine_noise():.1%} of its ticks within 5 ms here.")
    with Timer().punctual():
        granted = sys.platform == "linux" and os.sched_getscheduler(0) & os.SCHED_FIFO
    print(f"Real-time priority is {'' if granted else 'not '}granted to this user.\n")
    print(
        "| Policy | Priority | Round trip | Rate | Ticks within 5 ms | Worst tick "
        f"| Steps without an action | Stop to hold, worst of {STOPS + 1} |\n{'|---' * 8}|"
    )
    for priority, burns in itertools.product((True, False) if granted else (False,), (False, True)):
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(burns, priority, Path(scratch)), flush=True)
