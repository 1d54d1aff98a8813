"""Environments that would give a plausible, wrong rate."""

import numpy as np
import pytest
from running import assert_same_run, study, toy
from toys import Walk

from robotrial import InputError

TWO = [toy("toward"), toy("Noisy")]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return study(tmp_path_factory.mktemp("healthy"), *TWO, trials=24)


def test_a_healthy_environment_raises_no_alarm(healthy):
    assert [each for each in healthy.summary.findings if each.severity != "note"] == []
    assert healthy.summary.comparisons[0].design == "paired"


def test_a_few_repeated_starts_count_as_clusters(tmp_path, healthy):
    run = study(tmp_path, *TWO, env="FewStarts", trials=24)
    assert "repeated_starts" in run.codes
    assert (run.result.successes, run.result.distinct_starts) == (24, 3)
    assert run.result.interval[0] < 0.5 < 0.85 < healthy.result.interval[0]
    assert run.summary.comparisons[0].design == "clustered"


@pytest.mark.parametrize("env", ["Unseeded", "OwnGenerator"])
def test_an_environment_that_ignores_its_seed_is_analysed_as_unpaired(tmp_path, env):
    run = study(tmp_path, *TWO, env=env, trials=10)
    assert "environment_ignores_seed" in run.codes
    assert not run.summary.comparisons[0].paired
    assert run.trials["fingerprint"].n_unique() == 20


def test_an_environment_that_remembers_an_episode_is_rebuilt_for_each(tmp_path, healthy):
    clean = healthy.trials.filter(policy="toward")
    run = study(tmp_path, env="Leaky", start_seeds=clean["seed"].to_list())
    assert "environment_keeps_state" in run.codes
    assert run.result.successes == 24
    assert run.trials["steps"].equals(clean["steps"])


def test_a_leak_that_shows_only_late_in_an_episode_changes_no_result(tmp_path):
    class WearsOut(Walk):
        worn = False

        def step(self, action):
            result = super().step(action * (0 if self.worn and self.steps > 3 else 1))
            self.worn |= bool(result.success)
            return result

    assert study(tmp_path, env=WearsOut, trials=6).result.successes == 6


def test_a_simulator_that_fails_on_some_starts_loses_only_those_trials(tmp_path):
    class Patchy(Walk):
        def reset(self, start):
            if start.seed == 1 or (start.seed > 9 and start.index % 2 == 0):
                raise RuntimeError("no room for the object")
            return super().reset(start)

    run = study(tmp_path, env=Patchy, start_seeds=[0, 1, 2, 3])
    assert run.trials["status"].to_list() == ["scored", "unscored", "scored", "scored"]


def test_a_simulator_that_fails_on_every_start_is_refused_with_the_cause(tmp_path):
    class Broken(Walk):
        def step(self, action):
            raise RuntimeError("no licence")

    with pytest.raises(InputError, match="no licence"):
        study(tmp_path, env=Broken)


def test_noise_from_the_global_generators_does_not_depend_on_where_the_policy_lives(tmp_path):
    class Gusty(Walk):
        def step(self, action):
            return super().step(action + np.random.normal(size=2) / 5)  # noqa: NPY002

    inside = study(tmp_path / "inside", toy("Noisy"), env=Gusty, trials=4)
    apart = study(tmp_path / "apart", toy("Noisy"), env=Gusty, trials=4, workers=2, copies=1)
    assert_same_run(inside, apart)


def test_success_at_reset_stops_the_run_before_any_trial(tmp_path):
    with pytest.raises(InputError, match="already solved at reset"):
        study(tmp_path, "idle", env="SolvedAlready")
    assert list(tmp_path.iterdir()) == []


def test_some_starts_solved_at_reset_are_counted_and_named(tmp_path):
    run = study(tmp_path, "idle", env="SometimesSolved", start_seeds=list(range(8)))
    assert run.trials["solved_at_start"].to_list() == [True, False, False, False] * 2
    assert "solved_at_start" in run.codes


def test_no_success_signal_is_an_error_and_not_zero_percent(tmp_path):
    with pytest.raises(InputError, match="no success signal"):
        study(tmp_path, env="NoSignal")


def test_starts_that_only_a_camera_shows_are_told_apart(tmp_path):

    class Hidden(Walk):
        def state(self):
            return np.concatenate([self.position, [0, 0]])

        def render(self, camera):
            return np.full((16, 16, 3), [*self.goal * 255, 0], np.uint8)

    run = study(tmp_path, "idle", env=Hidden, trials=6)
    assert run.trials["fingerprint"].n_unique() == 6


def test_stored_starts_are_never_repeated(tmp_path):

    class Listed(Walk):
        stored_starts = 4

    with pytest.raises(InputError, match="only 4 stored starts"):
        study(tmp_path, env=Listed, trials=5)
    assert study(tmp_path, env=Listed).result.trials == 4
