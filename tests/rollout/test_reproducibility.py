"""Results come from the plan alone, and a policy's state belongs to one trial."""

import os
import random
import threading

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import assert_same_run, study, toy
from toys import Noisy, Planner, Walk

from robotrial import InputError
from robotrial.core.study import parse_study
from robotrial.rollout.plan import make_plan
from robotrial.store import read_evidence

NOISY = [toy("Noisy", noise=2.0), {**toy("Noisy", noise=0.5), "name": "calm"}]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    run = study(tmp_path_factory.mktemp("alone"), *NOISY, env="TwoWalks", trials=8)
    assert 0 < run.result.successes < 16
    return run


@pytest.mark.usefixtures("new_processes")  # whose hashes of strings differ
@pytest.mark.parametrize("keys", [{"workers": 2}, {"workers": 3, "copies": 1}])
def test_workers_and_copies_change_nothing(tmp_path, alone, keys):
    assert_same_run(alone, study(tmp_path, *NOISY, env="TwoWalks", trials=8, **keys))


def test_a_live_object_gives_the_same_run_from_its_callers_thread(tmp_path, alone):
    places = set()

    class Spy(Noisy):
        def act(self, observation):
            places.add((os.getpid(), threading.get_ident()))
            return super().act(observation)

    live = {"Noisy": Spy(2.0), "calm": Spy(0.5)}
    before = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    entries = [{"name": name, "policy": policy} for name, policy in live.items()]
    assert_same_run(alone, study(tmp_path, *entries, env="TwoWalks", trials=8, workers=2))
    assert places == {(os.getpid(), threading.get_ident())}
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1]), before)  # noqa: NPY002


def test_later_starts_do_not_depend_on_when_earlier_episodes_ended(tmp_path, alone):
    slow = study(tmp_path, toy("away"), env="TwoWalks", trials=10, tasks=["far"])
    assert set(slow.trials["steps"]) == {30} != set(alone.trials["steps"])
    starts = alone.trials.filter(policy="calm", task="far")["fingerprint"]
    assert slow.trials["fingerprint"][:8].to_list() == starts.to_list()
    assert starts.n_unique() == 8


def test_parallel_trials_never_share_one_policys_state(tmp_path):
    run = study(tmp_path, Planner(), env=Walk, env_args={"pause": 0.001}, trials=12, workers=3)
    assert run.result.successes == 12
    assert run.summary.findings == ()


@pytest.mark.usefixtures("new_processes")
@pytest.mark.parametrize(("megabytes", "copies"), [(0, 3), (600, 1)])
def test_only_a_small_model_is_copied_into_every_worker(tmp_path, megabytes, copies):
    loads = tmp_path / "loads"
    policy = toy("Planner", loads=str(loads), megabytes=megabytes)
    run = study(tmp_path / "run", policy, trials=9, workers=3)
    assert len(loads.read_text().split()) == run.policies[0].copies == copies
    assert run.result.successes == 9


def test_one_copy_answers_many_workers_in_batches_with_the_same_results(tmp_path):
    sizes = tmp_path / "sizes"
    policy = toy("Batched", sizes=str(sizes))
    together = study(tmp_path / "together", policy, env="TwoWalks", trials=40, workers=4)
    assert together.policies[0].copies == 1
    assert sum(int(size) > 1 for size in sizes.read_text().split()) > 10
    assert_same_run(together, study(tmp_path / "alone", policy, env="TwoWalks", trials=40))


@pytest.mark.parametrize(
    ("policy", "trials", "asked", "workers"),
    [
        ("Batched", 12, None, 4),
        ("Batched", 4, None, 2),
        ("Batched", 12, 2, 2),
        ("Noisy", 12, None, 2),
    ],
)
def test_cores_get_a_second_worker_to_cover_waits(
    tmp_path, monkeypatch, policy, trials, asked, workers
):
    monkeypatch.setattr("robotrial.rollout.crew.default_workers", lambda: 2)
    run = study(tmp_path, toy(policy), trials=trials, workers=asked)
    assert read_evidence(tmp_path).provenance.workers == workers
    assert run.result.trials == trials


def test_a_small_model_that_keeps_a_core_busy_gets_one_for_each_worker(tmp_path):
    sizes = tmp_path / "sizes"
    run = study(tmp_path / "run", toy("BusyBatched", sizes=str(sizes)), trials=4, workers=2)
    assert run.policies[0].copies == 2
    assert set(sizes.read_text().split()) == {"1"}


def test_an_instruction_that_reaches_another_trial_of_the_batch_is_caught(tmp_path):
    with pytest.raises(InputError, match="depends on the rest of its batch"):
        study(tmp_path, toy("Batched", leak=True), env="TwoWalks", workers=2)


def test_a_policy_wrongly_declared_stateless_is_not_shared(tmp_path):
    class Forgetful(Noisy):
        stateless = True

    honest = study(tmp_path / "honest", {"name": "p", "policy": Noisy()}, trials=6)
    run = study(tmp_path / "run", {"name": "p", "policy": Forgetful()}, trials=6, workers=2)
    assert "policy_not_stateless" in run.codes
    assert_same_run(run, honest)


def test_each_device_gets_one_copy(tmp_path, monkeypatch):
    (tmp_path / "p.py").write_text(
        "import os\n"
        f"open({str(tmp_path / 'seen')!r}, 'a').write(os.environ['CUDA_VISIBLE_DEVICES'])\n"
        "def act(observation):\n    return observation.state[2:]\n"
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    keys = {"devices": [0, "cuda:1"], "workers": 2, "env_args": {"pause": 0.005}}
    run = study(tmp_path / "run", f"{tmp_path}/p.py:act", trials=30, **keys)
    assert (tmp_path / "seen").read_text() == "46"
    assert run.result.successes == 30


def test_an_early_stop_counts_in_plan_order_whatever_finishes_first(tmp_path):
    keys = {"trials": 200, "stop_early": "success", "env_args": {"pause": 0.001}}
    one, four = (
        study(tmp_path / str(n), toy("Noisy", noise=4.0), toy("toward"), workers=n, **keys)
        for n in (1, 4)
    )
    assert_same_run(one, four)
    [comparison] = four.summary.comparisons
    assert (comparison.verdict, four.summary.complete) == ("better", True)
    assert four.result.trials == comparison.stopped_after < 60
    again = study(tmp_path / "4", toy("Noisy", noise=4.0), toy("toward"), **keys)
    assert again.trials.equals(four.trials)


@given(st.integers(0, 2**31), st.integers(1, 20), st.integers(1, 5), st.integers(1, 3))
def test_every_policy_and_condition_gets_the_same_distinct_starts(seed, trials, tasks, policies):
    names = [f"p{number}=idle" for number in range(policies)]
    keys = {"env": "e", "policies": names, "trials": trials, "seed": seed, "delay": [100]}
    plan = make_plan(parse_study(keys), [f"t{number}" for number in range(tasks)])
    arms = plan.group_by("policy", "condition").agg(pl.struct("task", "seed", "sampled"))
    assert len(arms) == 2 * policies
    assert all(starts == arms["task"][0].to_list() for starts in arms["task"].to_list())
    assert plan.select("task", "seed").n_unique() == trials * tasks
    assert plan["start"].is_sorted()
    assert plan["sampled"].any()


def test_tasks_are_interleaved_at_random_and_the_video_sample_covers_the_plan():
    def plan(seed):
        keys = {"env": "e", "policies": ["idle"], "trials": 50, "seed": seed}
        return make_plan(parse_study(keys), ["a", "b"])

    assert 10 < (plan(0)["task"][::2] == "a").sum() < 40
    filmed = pl.concat(plan(seed).filter("sampled") for seed in range(100))["trial"]
    assert filmed.n_unique() > 95
    assert not set(plan(0)["seed"]) & set(plan(1)["seed"])
