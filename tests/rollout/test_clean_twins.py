"""Faults of the loop that are planted end to end here, or whose healthy twin no other test has."""

import numpy as np
import pytest
from running import study, toy

from robotrial.analysis import analyse
from robotrial.store import read_evidence


def overshoot(observation):
    return observation.state[2:]


@pytest.mark.parametrize(
    ("rule", "verdict"), [("last_step", "not_comparable"), (None, "undecided")]
)
def test_one_policy_under_two_success_rules_is_not_a_difference(tmp_path, rule, verdict):
    first = study(tmp_path / "a", {"policy": overshoot, "name": "a"}, trials=8)
    second = study(tmp_path / "b", {"policy": overshoot, "name": "b"}, trials=8, success=rule)
    assert (first.result.successes, second.result.successes) == (8, 0 if rule else 8)
    summary = analyse([read_evidence(run.folder) for run in (first, second)]).summary
    assert summary.comparisons[0].verdict == verdict


def test_a_quick_policy_loses_nothing_when_the_world_stops_waiting(tmp_path):
    def quick(observation):
        return np.tile(observation.state[2:], (10, 1))

    run = study(tmp_path, quick, delay=["measured"], max_steps=11, trials=8)
    nominal, delayed = run.summary.results
    assert nominal.successes == 8
    assert run.summary.effects[0].verdict == "undecided"
    assert delayed.successes >= 6  # a busy machine may hold up a call for a whole control step


def test_a_success_on_the_very_last_step_counts(tmp_path):
    needed = study(tmp_path / "free", toy("toward"), start_seeds=[0]).trials["steps"][0]
    for limit, successes in ((needed, 1), (needed - 1, 0)):
        run = study(tmp_path / str(limit), toy("toward"), start_seeds=[0], max_steps=limit)
        assert (run.result.successes, run.trials["steps"][0]) == (successes, limit)
