import json

import pytest

from robotrial import stats
from robotrial.api.plan import plan
from robotrial.core.errors import InputError


def test_trials_for_a_width():
    size = plan(rate=0.8, width=0.1)
    assert size.precision.trials == 245
    assert size.paired is size.unpaired is size.sequential is None
    assert size.sentences[0].startswith("With 245 trials, a success rate of 80% has a 95% interval")


def test_trials_for_a_difference():
    size = plan(rate=0.6, difference=0.12)
    assert (size.unpaired.trials, size.paired.trials) == (244, 261)
    assert size.sequential.expected_trials < size.paired.trials < size.sequential.trials
    assert min(size.paired.power, size.unpaired.power, size.sequential.power) >= 0.8
    assert "  On separate starts: 244 trials a policy." in size.sentences
    assert json.loads(size.model_dump_json())["unpaired"]["trials"] == 244


def test_every_setting_counts():
    usual = plan(rate=0.6, difference=0.2)
    for change in {"power": 0.9}, {"confidence": 0.99}, {"correlation": -0.3}:
        harder = plan(rate=0.6, difference=0.2, **change)
        assert harder.paired.trials > usual.paired.trials
        assert harder.sequential.trials > usual.sequential.trials


def test_what_a_budget_can_show():
    size = plan(rate=0.6, trials=244)
    assert size.unpaired.difference == pytest.approx(0.12, abs=0.001)
    assert size.paired.difference < size.sequential.difference
    assert size.precision.width == stats.interval_width(0.6, 244)


def test_the_chance_of_finding_a_drop():
    size = plan(rate=0.72, difference=-0.12, trials=100)
    assert size.unpaired.power == pytest.approx(0.43, abs=0.01)
    assert "tell 60% from 72%" in size.sentences[1]


@pytest.mark.parametrize("question", [{"trials": 1}, {"rate": 1, "trials": 50}])
def test_a_budget_that_can_find_nothing_says_so(question):
    size = plan(**question)
    assert size.paired.difference is size.sequential.power is None
    assert "none, even to 100%" in size.sentences[2]


def test_without_a_rate_the_hardest_is_assumed_and_named():
    size = plan(difference=0.2)
    assert size.rate == 0.4
    assert size.paired.trials >= plan(rate=0.7, difference=0.2).paired.trials
    assert any("No rate was given" in sentence for sentence in size.sentences)


def test_rounding_does_not_make_100_percent_impossible():
    assert plan(rate=0.07 * 10, difference=0.3).paired.power >= 0.8


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({}, "Say what to plan for"),
        ({"rate": 60, "width": 0.1}, "For 60%, give 0.6"),
        ({"rate": float("nan"), "width": 0.1}, "rate must be a fraction"),
        ({"width": 10}, "For 10%, give 0.1"),
        ({"difference": 5}, "For 5 points, give 0.05"),
        ({"difference": 0}, "other than 0"),
        ({"difference": 1e-7}, "over 1,000,000,000 trials"),
        ({"rate": 0.95, "difference": 0.1}, "from -0.95 to 0.05"),
        ({"width": 0.1, "trials": 50}, "only one of the two"),
        ({"trials": 0}, "whole number from 1"),
        ({"trials": 50, "confidence": 0.05}, "not the error rate"),
        ({"trials": 50, "power": 80}, "For 80%, give 0.8"),
        ({"trials": 50, "correlation": 25}, "from -1 to 1"),
        ({"rate": 0.5, "difference": 0.4, "correlation": 0.9}, "from -0.33 to 0.33"),
        ({"width": 0.1, "correlation": 0.3}, "belong to a comparison"),
    ],
)
def test_bad_questions_name_the_fix(question, message):
    with pytest.raises(InputError, match=message):
        plan(**question)
