"""Every planned trial is accounted for, and blamed on the right side."""

import pytest
from running import Run, assert_same_run, study, toy
from toys import Breaks

from robotrial import InputError, Layout, Part, RunStopped, Spec

FOUR = {"start_seeds": [0, 1, 2, 3], "timeout": 1.5}


@pytest.mark.parametrize(
    ("how", "keys", "reason"),
    [
        ("raise", {}, "RuntimeError: planted (toys.py, line"),
        ("nan", {}, "NaN"),
        ("shape", {}, "shape (3,)"),
        ("huge", {"env": "Brittle"}, "blew up"),
        ("hang", {}, "no answer in 1.5 s"),
        ("crash", {}, "crashed its process"),
        ("hang", {"workers": 2, "copies": 1}, "no answer in 1.5 s"),
        ("crash", {"workers": 2, "copies": 1}, "crashed its process"),
    ],
)
def test_a_policys_own_fault_is_a_failure_that_stays_in_the_denominator(
    tmp_path, request, how, keys, reason
):
    if how in ("hang", "crash"):
        request.getfixturevalue("new_processes")
    run = study(tmp_path, toy("Breaks", how=how, at=[1]), toy("toward"), **FOUR, **keys)
    result = run.result
    assert (result.successes, result.trials, result.policy_errors) == (3, 4, 1)
    [failed] = run.trials.filter(success=False).to_dicts()
    assert (failed["seed"], failed["failure"], failed["attempts"]) == (1, "policy_error", 1)
    assert reason in failed["error"]
    assert run.summary.complete
    assert run.summary.comparisons[0].design == "paired"


def test_a_live_policy_that_hangs_is_interrupted(tmp_path):
    run = study(tmp_path, Breaks("hang", [1]), **FOUR)
    assert run.trials["success"].to_list() == [True, False, True, True]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    keys = {"env": "Faulty", "env_args": {"how": "raise", "at": []}}
    return study(tmp_path_factory.mktemp("undisturbed"), toy("Noisy"), **keys, **FOUR)


@pytest.mark.usefixtures("new_processes")
@pytest.mark.parametrize("how", ["raise", "crash", "killed", "hang"])
def test_a_passing_fault_of_the_rig_is_retried_with_the_same_seeds(tmp_path, undisturbed, how):
    args = {"how": how, "at": [1], "once": str(tmp_path / "once")}
    run = study(tmp_path / "run", toy("Noisy"), env="Faulty", env_args=args, workers=2, **FOUR)
    assert run.trials["attempts"].to_list() == [1, 2, 1, 1]
    assert_same_run(run, undisturbed)


@pytest.mark.parametrize("how", ["connection", "memory", "killed"])
def test_a_lost_server_or_full_memory_leaves_a_trial_unscored_not_failed(tmp_path, how):
    mended = tmp_path / "mended"
    policy = toy("Breaks", how=how, at=[1], unless=str(mended))
    run = study(tmp_path / "run", policy, **FOUR)
    result = run.result
    assert (result.successes, result.trials, result.unscored, result.policy_errors) == (3, 3, 1, 0)
    assert (result.worst_case, result.best_case, run.summary.complete) == (0.75, 1, False)
    mended.touch()
    resumed = study(tmp_path / "run", policy, **FOUR)
    assert (resumed.result.successes, resumed.summary.complete) == (4, True)
    assert resumed.trials["attempts"].to_list() == [1, 4, 1, 1]


def test_five_rig_faults_in_a_row_stop_the_run_and_show_the_cause(tmp_path):
    keys = {"env": "Faulty", "env_args": {"how": "raise", "at": list(range(2, 50))}}
    with pytest.raises(RunStopped, match=r"5 trials in a row.*planted"):
        study(tmp_path, start_seeds=list(range(50)), **keys)
    statuses = Run(tmp_path).trials["status"].to_list()
    assert statuses == ["scored"] * 2 + ["unscored"] * 4 + ["pending"] * 44


def test_errors_in_all_of_the_first_five_stop_the_run_and_do_not_count_once_mended(tmp_path):
    mended = tmp_path / "mended"
    policy = toy("Breaks", how="raise", at=list(range(9)), unless=str(mended))
    keys = {"start_seeds": list(range(9)), "workers": 2}
    with pytest.raises(RunStopped, match=r"first 5 trials of 'Breaks'.*planted"):
        study(tmp_path / "run", toy("toward"), policy, **keys)
    mended.touch()
    run = study(tmp_path / "run", toy("toward"), policy, **keys)
    assert [result.successes for result in run.summary.results] == [9, 9]


def declaring(**traits):
    def policy(observation):
        return [0, 0]

    vars(policy).update(traits)
    return policy


@pytest.mark.parametrize(
    ("policy", "keys", "message"),
    [
        (lambda observation: [0, 0, 0], {}, r"shape \(3,\), where \(2,\)"),
        (lambda observation: observation.state[36], {}, r"(?s)IndexError.*state` is \d numbers"),
        (lambda observation: [[[0, 0]]], {}, r"shape \(1, 1, 2\)"),
        (declaring(cameras=["wrist"]), {}, "wrist.*top, side"),
        (declaring(privileged=True), {}, r"raw\(\)"),
        (declaring(spec=Spec(control_hz=30)), {}, "control rate to be 30"),
        (declaring(spec=Spec(Layout.of(Part("xy", 2, mode="absolute")))), {}, "absolute.*delta"),
        (declaring(), {"action_steps": 4}, "cannot execute 4"),
        (declaring(), {"ensemble": 0.01}, "never overlap"),
        (declaring(), {"delay": 100, "overlap": True}, "out of date"),
        (declaring(), {"copies": 2}, "none is here"),
        (declaring(), {"tasks": ["Wlak"]}, "Unknown task 'Wlak'.*Walk"),
        ("expret", {}, "Did you mean 'expert'"),
        ("expert", {}, "no scripted expert"),
        (toy("Noisy", nose=1), {}, "Did you mean 'noise'"),
        (toy("Nosiy"), {}, "Did you mean 'Noisy'"),
    ],
)
def test_a_mismatch_is_refused_before_the_first_trial(tmp_path, policy, keys, message):
    with pytest.raises(InputError, match=message):
        study(tmp_path, policy, **keys)
    assert list(tmp_path.iterdir()) == []
