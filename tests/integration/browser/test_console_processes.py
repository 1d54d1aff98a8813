"""The console's own processes, and its policies', under real signals, crashes and hangs."""

import json
import re
import signal
import subprocess
import sys
import time

import httpx
import pytest
import yaml
from real.cell import FakeTimer, mover, opened, study

import robotrial


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_policy_whose_process_dies_or_hangs_fails_and_is_loaded_again(tmp_path, fault):
    fields = study({"only": mover(fault=fault, at=1)}, real={"seconds": 5, "patience": 0.2})
    with opened(fields, tmp_path / "run", FakeTimer()) as cell:
        player = cell.desk.driver.players["only"]

        def wait_for_first_answers():
            cell.desk.hear("page")
            player.process.answered(0 if fault == "hang" and cell.arm.position[0] else 60)

        cell.timer.each_tick = wait_for_first_answers
        assert cell.run()["cause"] == "policy_fault"
        cell.do("score", completed=False)
        assert player.process is None
        cell.prepare()
        assert player.process is not None


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_holds_the_arm_and_the_cut_trial_waits_for_the_operator(tmp_path, how):
    wire, file = tmp_path / "wire", tmp_path / "study.yaml"
    patient = dict.fromkeys(("seconds", "patience", "lost_after", "stale_after"), 600)
    fields = study({"only": mover(chunk=50, speed=0.5)}, real=patient, env_args={"port": str(wire)})
    file.write_text(yaml.safe_dump(fields))
    words = ["real", file, "--out", tmp_path / "run", "--port", "0", "--json"]
    command = subprocess.Popen(
        [sys.executable, "-m", "robotrial", *words], stdout=-1, stderr=-1, text=True
    )
    try:
        url = re.search(r"http://127\.0\.0\.1:\S+", command.stderr.readline())[0]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            about = {"by": "first", "page": "p", "request": "r", "trial": 0, "attempt": 1}
            client.post("reset", json=about)
            wait_for(lambda: client.post("start", json=about | {"ticked": 0}).is_success)
        wait_for(lambda: "0.0005, 1.0]" in wire.read_text())
        command.send_signal(how)
        printed, _ = command.communicate(timeout=120)
    finally:
        command.kill()
    if how != signal.SIGKILL:
        action, measured = json.loads(wire.read_text().splitlines()[-1])
        assert action[:2] == pytest.approx(measured[:2])
        assert action[2:] == [0, 1]
        assert (command.returncode, json.loads(printed)["complete"]) == (3, False)

    with opened(fields, tmp_path / "run", FakeTimer()) as cell:
        state = cell.state()
        cause = "killed" if how == signal.SIGKILL else "shutdown"
        assert (state["phase"], state["current"]["ended"]["cause"]) == ("scoring", cause)
        assert "Finish the current trial" in cell.post("reset").text
        cell.do("void", reason="ended by accident")
        assert robotrial.report(cell.folder).real[0].conduct[0].voids == 1
