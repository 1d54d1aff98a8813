"""A crash loses no finished trial, and only the same study may go on in a folder."""

import hashlib
import json
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from running import COMMAND, TOYS, Run, assert_same_run, cli, invoke, study, toy

from robotrial import InputError
from robotrial.store import RunWriter, read_evidence

TRIALS = 40
ARGS = ["run", "--env", f"{TOYS}:Walk", "--policy", f"Noisy={TOYS}:Noisy", "--video", "none"]
ARGS += ["--env-arg", "pause=0.004", "--trials", str(TRIALS), "--workers", "2"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return study(tmp_path_factory.mktemp("whole"), toy("Noisy"), trials=TRIALS)


def verdicts(folder):
    log = folder / "events.jsonl"
    return log.read_text().count('"verdict"') if log.exists() else 0


def assert_resumes(folder, whole):
    kept = verdicts(folder)
    assert 0 < kept < TRIALS
    assert not Run(folder).summary.complete
    assert invoke(*ARGS, "--out", folder).returncode == 0
    assert verdicts(folder) == TRIALS
    assert_same_run(Run(folder), whole)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_keeps_its_trials_and_resumes_to_the_same_result(tmp_path, whole, blow):
    run = subprocess.Popen(
        [*COMMAND, *ARGS, "--out", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while verdicts(tmp_path) < 5 and run.poll() is None:
        time.sleep(0.01)
    with pytest.raises(InputError, match="Another robotrial process"):
        RunWriter(tmp_path)
    workers = psutil.Process(run.pid).children()
    os.killpg(run.pid, blow)
    said = run.communicate(timeout=30)[1]  # which also waits for the workers, who share the pipe
    assert len(workers) == 2
    assert "Traceback" not in said
    assert blow == signal.SIGKILL or (run.returncode == 130 and "same command resumes" in said)
    assert_resumes(tmp_path, whole)


def test_a_full_disk_stops_the_run_and_its_torn_line_does_no_harm(tmp_path, whole):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    # Python would cache bytecode that the limit has cut short, and every later import would fail.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    stopped = cli(*ARGS, "--out", tmp_path, preexec_fn=limit_files, env=env)
    assert stopped.returncode == 3
    assert "make room" in stopped.stderr
    assert (tmp_path / "events.jsonl").stat().st_size == 12_000
    assert Run(tmp_path).result.trials > 5
    assert invoke(*ARGS, "--out", tmp_path).returncode == 0
    assert_same_run(Run(tmp_path), whole)


@pytest.mark.parametrize(
    ("policy", "keys", "message"),
    [
        (toy("Noisy"), {"seed": 1}, "seed changed from 0 to 1"),
        (toy("Noisy"), {"max_steps": 9}, "max_steps changed"),
        (toy("Noisy", noise=2), {}, "arguments or identity of 'Noisy' changed"),
    ],
)
def test_a_different_study_is_refused(whole, policy, keys, message):
    log = (whole.folder / "events.jsonl").read_bytes()
    with pytest.raises(InputError, match=message):
        study(whole.folder, policy, trials=TRIALS, **keys)
    assert (whole.folder / "events.jsonl").read_bytes() == log


def test_changed_weights_or_helper_code_are_refused_without_being_declared(tmp_path):
    weights, helper = tmp_path / "gain.npy", tmp_path / "helper.py"
    np.save(weights, 1.0)
    helper.write_text("SIGN = 1\n")
    (tmp_path / "p.py").write_text(
        f"import numpy as np\nimport helper\nGAIN = np.load({str(weights)!r})\n"
        "def act(observation):\n    return helper.SIGN * GAIN * observation.state[2:]\n"
    )

    def run():
        return study(tmp_path / "run", f"{tmp_path}/p.py:act", trials=1)

    checksum = hashlib.sha256(weights.read_bytes()).hexdigest()
    assert run().policies[0].checkpoint_hash == checksum
    np.save(weights, 2.0)
    with pytest.raises(InputError, match="checkpoint of 'p:act' changed"):
        run()
    np.save(weights, 1.0)
    assert run().summary.complete
    helper.write_text("SIGN = -1\n")
    with pytest.raises(InputError, match="code, arguments or identity"):
        run()


@pytest.mark.parametrize(
    ("args", "source"), [({"paths": {"model": "trained"}}, ""), ({}, "'trained/m.safetensors'")]
)
def test_changed_weights_that_python_never_opens_are_refused(tmp_path, monkeypatch, args, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trained").mkdir()
    (tmp_path / "p.py").write_text(f"{source}\ndef act(o, paths=None):\n    return o.state[2:]\n")

    def run(weights, log):
        (tmp_path / "trained/m.safetensors").write_text(weights)
        (tmp_path / "trained/log.json").write_text(log)
        return study(tmp_path / "run", {"policy": "p.py:act", "args": args}, trials=1)

    run("old", "1")
    assert run("old", "2").summary.complete
    with pytest.raises(InputError, match="of 'p:act' changed"):
        run("new", "2")


def test_an_edited_failure_class_is_refused(tmp_path):
    def run(limit):
        (tmp_path / "rules.py").write_text(
            f"def far(steps):\n    return steps.state.min() < {limit}"
        )
        rules = {"far": f"{tmp_path}/rules.py:far"}
        return study(tmp_path / "run", toy("away"), trials=1, failure_classes=rules)

    assert run(-1).result.failures == {"far": 1}
    with pytest.raises(InputError, match="failure_classes changed"):
        run(-9)


SCRIPT = """
import dataclasses, sys
import numpy as np
from running import study, toy
from toys import Walk

@dataclasses.dataclass
class Windy(Walk):
    wind: float
    kinds = {"gust", "draught", "breeze"}
    renders = pause = None

    def step(self, action):
        return super().step(np.asarray(action) * GAIN + self.wind)

for GAIN, wind in (1, 0), (1, -2), (0, 0):
    run = study(None, env=Windy(wind), trials=1, failure_classes={"any": lambda steps: True})
    print(run.folder, run.result.successes)
"""


def test_a_live_environment_resumes_only_while_its_code_and_values_are_the_same(tmp_path):
    def output(script):
        (tmp_path / "train.py").write_text(script)
        env = os.environ | {"PYTHONPATH": str(TOYS.parent)}
        command = [sys.executable, "train.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    first = output(SCRIPT)
    assert (len(set(first[::2])), first[1::2]) == (3, ["1", "0", "0"])
    assert output(SCRIPT.replace("(1, 0), (1, -2), (0, 0)", "[(1, 0)]")) == first[:2]


def test_an_edited_file_that_an_environment_is_given_is_refused(tmp_path):
    scene = tmp_path / "scene.xml"
    keys = {"env": "Faulty", "env_args": {"how": "raise", "at": [], "once": str(scene)}}
    scene.write_text("flat")
    study(tmp_path / "run", trials=1, **keys)
    scene.write_text("steep")
    with pytest.raises(InputError, match="environment_hash changed"):
        study(tmp_path / "run", trials=1, **keys)


def test_a_live_object_resumes_only_under_the_identity_vouched_for(tmp_path):
    def run(**identity):
        return study(tmp_path, {"policy": lambda o: o.state[2:], "name": "p", **identity}, trials=1)

    run()
    with pytest.raises(InputError, match="give it an `identity`"):
        run()
    assert run(identity="step 100").summary.complete
    with pytest.raises(InputError, match="identity of 'p' changed"):
        run(identity="step 200")


def test_a_comparison_cannot_be_extended_after_a_look(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    smoke = study(None, "idle", toy("Noisy"), trials=2)
    first = study(None, "idle", toy("Noisy"), trials=12)
    assert smoke.folder != first.folder
    with pytest.raises(InputError, match="after seeing it"):
        study(None, "idle", toy("Noisy"), trials=24)
    assert study(None, "idle", toy("Noisy"), trials=12, seed=1).folder != first.folder


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        study(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["report.html"]


def test_a_run_folder_reads_with_pandas_alone(whole):
    trials = pd.read_parquet(whole.folder / "trials.parquet")
    steps = pd.read_parquet(whole.folder / "steps")
    events = pd.read_json(whole.folder / "events.jsonl", lines=True)
    assert steps.groupby("trial").size().tolist() == trials["steps"].tolist()
    assert events[events.event == "verdict"].success.sum() == trials.success.sum()
    assert np.stack(steps["executed"]).shape == (len(steps), 2)


def test_a_later_verdict_corrects_an_earlier_one(tmp_path):
    run = study(tmp_path, trials=2)
    assert run.trials["success"].to_list() == [True, True]
    correction = {"event": "verdict", "trial": 1, "attempt": 1, "success": False, "by": "operator"}
    with (tmp_path / "events.jsonl").open("a") as log:
        print(json.dumps(correction), file=log)
    assert read_evidence(tmp_path).trials["success"].to_list() == [True, False]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("manifest.json", '{"format": 99}', "newer robotrial"),
        ("manifest.json", "{", "damaged"),
        ("events.jsonl", "not json\n", "damaged"),
        ("plan.parquet", "", "damaged"),
    ],
)
def test_a_damaged_folder_gets_a_plain_message(tmp_path, whole, file, content, message):
    for name in ("manifest.json", "events.jsonl", "plan.parquet"):
        (tmp_path / name).write_bytes((whole.folder / name).read_bytes())
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        read_evidence(tmp_path)
