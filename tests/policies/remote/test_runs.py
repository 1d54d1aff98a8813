"""Whole studies against servers."""

import itertools
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from policies.remote import models, stand_ins
from policies.remote.stand_ins import port_of, served_by_process

import robotrial
from robotrial.api.serve import serving
from robotrial.core.errors import InputError, PolicyFault, RunStopped
from robotrial.store import read_evidence, read_steps

TRIALS = 6


def run(out, *policies, **keys):
    keys = {"trials": TRIALS, "max_steps": 12, "workers": 2, "video": "none"} | keys
    return robotrial.run(
        env="tabletop:pick-place", policies=list(policies), out=out, progress=False, **keys
    )


def trajectories(folder, policy):
    trials = read_evidence(folder).trials.filter(policy=policy).sort("start")
    steps = [read_steps(folder, trial) for trial in trials["trial"]]
    return np.array([np.hstack([each.state, each.executed]) for each in steps])


def test_served_and_in_process_trajectories_are_equal(tmp_path):
    stateful, stateless = (f"{models.__file__}:{name}" for name in ("Wanderer", "Jitter"))
    with served_by_process(stateful) as (_, first), served_by_process(stateless) as (_, second):
        sources = {"a": stateful, "served a": first, "b": stateless, "served b": second}
        summary = run(tmp_path, *(f"{name}={source}" for name, source in sources.items()))
    assert summary.complete
    for name in "ab":
        here = trajectories(tmp_path, name)
        assert here.shape[:2] == (TRIALS, 12)
        assert len(np.unique(here[:, -1, -1])) > 1
        assert_array_equal(trajectories(tmp_path, f"served {name}"), here)


@pytest.mark.parametrize("stateless", [None, True])
def test_a_shared_state_gets_one_trial_at_a_time_unless_declared_stateless(tmp_path, stateless):
    callers, others = [], threading.Event()

    def model(inputs):
        callers.append(threading.current_thread())  # one for each connection
        if len(set(callers)) > 1:
            others.set()
        if len(callers) == 5:  # in the first trial: time for the other worker to barge in
            others.wait(30 if stateless else 2)
            callers.append(others.is_set())
        return {"actions": np.zeros((4, 5))}

    with stand_ins.openpi_server(model) as url:
        policy = {"policy": url, "stateless": stateless, "args": {"cameras": []}}
        assert run(tmp_path, policy).complete
    assert (True in callers) == bool(stateless)


DOOMED = f"{models.__file__}:Doomed"


def tally(summary):
    [result] = summary.results
    return summary.complete, result.trials, result.policy_errors


def test_a_dead_server_stops_the_run_which_resumes_with_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOTRIAL_TOKEN", "s3cret")
    monkeypatch.setenv("ROBOTRIAL_TEST_SIGNAL", "SIGKILL")
    with served_by_process(DOOMED) as (_, url):
        policy = {"name": "served", "policy": url, "args": {"retries": 0, "token": "s3cret"}}
        with pytest.raises(RunStopped, match=url):
            run(tmp_path, policy, trials=8)
    assert tally(robotrial.report(tmp_path)) == (False, 2, 0)

    monkeypatch.delenv("ROBOTRIAL_TEST_SIGNAL")
    other_model = served_by_process(DOOMED, port_of(url), args={"gain": 2})
    with other_model, pytest.raises(InputError, match="served"):
        run(tmp_path, policy, trials=8)
    with served_by_process(DOOMED, port_of(url)):
        assert tally(run(tmp_path, policy, trials=8)) == (True, 8, 0)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"s3cret" in path.read_bytes() for path in files)


def test_a_frozen_server_leaves_a_trial_unscored_until_it_thaws(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOTRIAL_TEST_SIGNAL", "SIGSTOP")
    with served_by_process(DOOMED) as (server, url):
        policy = {"policy": url, "args": {"timeout": 2, "connect_timeout": 2, "retries": 0}}
        frozen = run(tmp_path, policy, trials=3, workers=1)
        assert (*tally(frozen), frozen.results[0].unscored) == (False, 2, 0, 1)
        server.send_signal(signal.SIGCONT)
        assert tally(run(tmp_path, policy, trials=3, workers=1)) == (True, 3, 0)


def test_an_error_frame_fails_its_trial_and_a_malformed_reply_does_not(tmp_path):
    calls = itertools.count()
    planted = {4: "ValueError: planted", 9: b"\xc1"}

    def model(inputs):
        return planted.get(next(calls), {"actions": np.zeros((4, 5))})

    with stand_ins.openpi_server(model) as url:
        summary = run(tmp_path, {"policy": url, "args": {"cameras": []}}, workers=1)
    [result] = summary.results
    assert (result.trials, result.policy_errors, result.unscored) == (TRIALS, 1, 0)


def test_a_camera_that_the_environment_lacks_stops_the_run_before_a_trial(tmp_path):
    policy = models.Jitter()
    policy.cameras = ("overhead",)
    with serving(policy) as url, pytest.raises(InputError, match=r"'overhead'.*Choices"):
        run(tmp_path, url, workers=1)


@pytest.mark.parametrize(
    ("key", "stops"),
    [("observation/wrist_image", True), ("observation/state", False), ("7", False)],
)
def test_an_input_that_an_openpi_model_lacks_is_bad_input_not_a_failed_policy(tmp_path, key, stops):
    with stand_ins.openpi_server(lambda inputs: f"Traceback\nKeyError: {key!r}\n") as url:
        entry = {"policy": url, "args": {"cameras": []}}
        if stops:
            with pytest.raises(InputError, match=f"needs the input '{key}', but gets observation"):
                run(tmp_path, entry, trials=1, workers=1)
        else:
            with stand_ins.client(url) as policy, pytest.raises(PolicyFault, match="KeyError"):
                policy.act(stand_ins.observation())
