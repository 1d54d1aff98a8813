"""The lab's own command moves the robot. It is a real process here, and the camera a real file."""

import sys
import time

import av
import numpy as np
import pytest
from real.cell import NAMES

import robotrial
from robotrial.core.errors import InputError
from robotrial.rollout.clock import Timer
from robotrial.video import Video

STACK = """
import pathlib, signal, sys, time
print("loading", *sys.argv[1:], sep="|")
if "crash" in sys.argv[1]:
    sys.exit(3)
signal.signal(signal.SIGINT, lambda *_: sys.exit("parked"))
pathlib.Path("moving").touch()
time.sleep(600)
"""


def manual(tmp_path, policies=NAMES, **real):
    (tmp_path / "stack.py").write_text(STACK)
    setup = {
        "mode": "manual",
        "tasks": {"cup": "Lift it; $(touch oops) {seed}"},
        "command": f"{sys.executable} stack.py {{policy}} {{instruction}}",
        "seconds": 600,
    }
    return {"env": "our cell", "policies": list(policies), "trials": 1, "real": setup | real}


class Watchful(Timer):
    """The wall clock, with a look at the trial between ticks."""

    due = []

    def sleep(self, seconds, wake):
        super().sleep(seconds, wake)
        self.each_tick()


def stop_once_moving(cell, tmp_path, then=lambda: None):
    def look():
        if (tmp_path / "moving").exists():
            (tmp_path / "moving").unlink()
            then()
            cell.desk.stop()

    cell.timer.each_tick = look


@pytest.fixture
def camera(tmp_path):
    video = Video(2)
    for shade in range(1200):
        video.add(np.full((16, 16, 3), shade % 256, np.uint8))
    (tmp_path / "camera.mp4").write_bytes(video.finish())
    return {"cameras": {"side": str(tmp_path / "camera.mp4")}, "stale_after": 600}


def test_each_command_is_run_unseen_timed_filmed_and_interrupted(console, tmp_path, camera, capfd):
    cell = console(manual(tmp_path, **camera), timer=Watchful())
    stop_once_moving(cell, tmp_path)
    assert cell.post("reset").status_code == 409
    cell.finish()
    assert not any(name.encode() in reply for name in NAMES for reply in cell.heard)
    assert capfd.readouterr() == ("", "")
    assert len({file.stat().st_size for file in cell.folder.glob("sealed/*.output")}) == 1
    cell.do("unblind")
    summary = cell.summary()
    assert [result.successes for result in summary.results] == [0, 1]
    assert summary.comparisons[0].paired
    assert summary.real[0].conduct[0].control_hz is None
    output = "".join(file.read_text() for file in cell.folder.glob("output/*"))
    assert f"loading|{NAMES[0]}|Lift it; $(touch oops) {{seed}}\n" in output
    assert not (tmp_path / "oops").exists()
    with av.open(robotrial.film(cell.folder, 0)[0]) as video:
        assert video.streams.video[0].frames > 0


def test_a_command_that_fails_is_the_policys_failure(console, tmp_path):
    cell = console(manual(tmp_path, ["crash"]), timer=Watchful())
    assert cell.run()["cause"] == "policy_fault"


def test_no_trial_starts_while_the_last_command_runs(console, tmp_path):
    cell = console(manual(tmp_path, interrupt=False), timer=Watchful())
    stop_once_moving(cell, tmp_path)
    cell.play(True)
    child = cell.desk.driver._child
    try:
        assert "still running" in cell.post("start", ticked=0).text
    finally:
        child.kill()
        child.wait()
    cell.do("reconnect")
    cell.desk.turn()
    assert cell.state()["problem"] is None


def test_a_lost_camera_ends_the_video_but_not_the_trial(console, tmp_path, camera):
    cell = console(manual(tmp_path, **camera), timer=Watchful())
    [webcam] = cell.desk.driver._webcams._cameras

    def unplug():
        webcam.close()
        while webcam._thread.is_alive():
            time.sleep(0.01)
        stop_once_moving(cell, tmp_path)
        cell.timer.each_tick, later = (
            lambda: setattr(cell.timer, "each_tick", later),
            cell.timer.each_tick,
        )

    cell.timer.each_tick = unplug
    ended = cell.run()
    assert (ended["cause"], "'side' cannot be read" in ended["error"]) == ("operator", True)
    cell.do("score", completed=True)
    assert cell.state()["history"][0]["filmed"]
    assert "'side'" in cell.state()["problem"]


@pytest.mark.parametrize(
    ("real", "message"),
    [
        ({"command": None}, "Nothing starts 'aardvark'"),
        ({"command": "true"}, "the same command"),
        ({"command": "echo {polcy}"}, "Did you mean 'policy'"),
        ({"command": "./absent {policy}"}, "cannot be run"),
        ({"command": "echo '{policy}"}, "cannot be read"),
        ({"command": "echo {checkpoint}"}, "checkpoint of 'aardvark'"),
        ({"command": {"ardvark": "true"}}, "Did you mean 'aardvark'"),
        ({"control_hz": 30}, "no effect in manual mode"),
    ],
)
def test_a_command_that_cannot_work_is_refused_at_once(console, tmp_path, real, message):
    with pytest.raises(InputError, match=message):
        console(manual(tmp_path, **real))
