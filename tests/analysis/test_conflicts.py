"""Layers that disagree are reported, and layers that differ only by chance are not."""

import numpy as np
import pytest
from analysis.tables import offline, outcomes, pairs, run, sheet

from robotrial.analysis import analyse
from robotrial.core.trial import NOMINAL, Condition


def conflicts(sources, measured=()):
    return analyse(sources, measured).summary.overview.conflicts


def kinds(sources, measured=()):
    return [each.kind for each in conflicts(sources, measured)]


def tried(trials=60, **successes):
    return {name: outcomes(k, trials) for name, k in successes.items()}


def robot(trials=30, **successes):
    return sheet(tried(trials, **successes), layer="real")


def test_lower_offline_error_with_lower_success_is_reported():
    [found] = conflicts([run(tried(a=20, b=50))], [offline("a", 1), offline("b", 2)])
    assert (found.kind, found.layers) == ("lower_error_lower_success", (2, 3))
    assert "a has a lower offline error than b (MSE 1 against 2)" in found.sentence
    assert "20/60 against 50/60, -50 points" in found.sentence


@pytest.mark.parametrize(
    ("successes", "errors"),
    [
        ({"a": 50, "b": 20}, [offline("a", 1), offline("b", 2)]),
        ({"a": 28, "b": 31}, [offline("a", 1), offline("b", 2)]),
        ({"a": 20, "b": 50}, [offline("a", 1), offline("b", 1.1)]),
        ({"a": 20, "b": 50}, [offline("a", 1, spread=None), offline("b", 2, spread=None)]),
        ({"a": 20, "b": 50}, [offline("a", 1), offline("b", 2, frames=7)]),
    ],
    ids=["they agree", "success is chance", "error is chance", "no interval", "other frames"],
)
def test_no_disagreement_is_claimed_unless_both_sides_are_shown(successes, errors):
    assert kinds([run(tried(**successes))], errors) == []


def test_another_checkpoint_of_the_same_name_cannot_disagree():
    trials = run(tried(a=20, b=50), policies={"a": {"identity": "new"}})
    assert kinds([trials], [offline("a", 1, identity="old"), offline("b", 2)]) == []


@pytest.mark.parametrize(
    ("skill", "successes", "expected"),
    [
        (0.9, 1, ["fits_but_fails"]),
        (0.9, 30, []),
        (0.1, 1, []),
        (-1, 55, ["misfits_but_succeeds"]),
        (-1, 10, []),
    ],
)
def test_one_policys_fit_is_set_against_its_success(skill, successes, expected):
    assert kinds([run(tried(a=successes))], [offline("a", 1, skill=skill)]) == expected


@pytest.mark.parametrize(
    ("real", "expected"),
    [
        ({"a": 26, "b": 8}, ["ranking_reverses_on_robot"]),
        ({"a": 16, "b": 15}, ["lead_shrinks_on_robot"]),
        ({"a": 4, "b": 27}, []),
        ({"trials": 2, "a": 1, "b": 1}, []),
    ],
)
def test_simulation_and_the_robot_are_ranked_apart(real, expected):
    assert kinds([run(tried(a=10, b=52)), robot(**real)]) == expected


def test_a_rate_that_does_not_carry_over_to_the_robot_is_reported():
    assert kinds([run(tried(a=57)), robot(a=9)]) == ["rate_differs_on_robot"]
    assert kinds([run(tried(a=57)), robot(a=26)]) == []


def test_simulation_and_the_robot_are_neither_pooled_nor_compared():
    same = {name: {"identity": name} for name in "ab"}
    real = run(tried(a=40, b=10), "cell", layer="real", policies=same)
    summary = analyse([run(tried(a=10, b=52), policies=same), real]).summary
    assert [result.trials for result in summary.results] == [60] * 4
    assert [(each.baseline, each.candidate) for each in summary.comparisons] == [
        ("a (run)", "b (run)"),
        ("a (cell)", "b (cell)"),
    ]
    assert [(claim.topic, claim.tone) for claim in summary.overview.found] == [
        ("real", "worse"),
        ("simulation", "better"),
    ]


@pytest.mark.parametrize(
    ("dark", "expected"),
    [(pairs(10, 30, 0, 20), ["ranking_reverses_under_condition"]), (pairs(10, 4, 2, 44), [])],
)
def test_a_ranking_that_reverses_under_a_condition_is_reported(dark, expected):
    both = {name: usual + dark[name] for name, usual in pairs(20, 0, 30, 10).items()}

    def edit(row):
        start = int(row["start"]) % 60
        condition = "nominal" if int(row["start"]) < 60 else "dark"
        return {"condition": condition, "start": str(start), "fingerprint": f"state{start}"}

    conditions = NOMINAL, Condition("dark", "light", 0.2, None, ("observation",))
    assert kinds([run(both, edit=edit, conditions=conditions)]) == expected


@pytest.mark.parametrize("rates", [(0.5, 0.5, 0.5), (0.25, 0.5, 0.75)], ids=["equal", "ordered"])
def test_layers_that_truly_agree_seldom_raise_an_alarm(rates):
    """Each is a worst case: one side's differences are real, and the other's are all noise."""
    draw, studies, alarms = np.random.default_rng(1), 40, 0
    errors = (1, 2, 3) if rates[0] == rates[1] else (1, 1, 1)
    for _ in range(studies):
        simulated, real = (
            {
                name: (draw.random(n) < rate).tolist()
                for name, rate in zip("abc", rates, strict=True)
            }
            for n in (30, 12)
        )
        measured = [
            offline(name, error * draw.normal(1, 0.1 / 1.96))
            for name, error in zip("abc", errors, strict=True)
        ]
        alarms += bool(conflicts([run(simulated), sheet(real, layer="real")], measured))
    assert alarms <= 0.1 * studies
