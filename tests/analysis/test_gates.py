import pytest
from analysis.tables import outcomes, pairs, run, sheet
from scipy.stats import binomtest

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.core.records import Stopping


def gate(source, **requirement):
    (found,) = analyse([source], **requirement).summary.gates
    return found


@pytest.mark.parametrize("successes", range(30, 51))
def test_a_minimum_rate_is_an_exact_one_sided_test(successes):
    above, below = (binomtest(successes, 50, 0.8, side).pvalue for side in ("greater", "less"))
    expected = "pass" if above < 0.05 else "fail" if below < 0.05 else "undecided"
    assert gate(sheet({"a": outcomes(successes, 50)}), min_rate=0.8).outcome == expected


def test_a_minimum_rate_spares_the_baseline():
    found = gate(run({"a": [False] * 50, "b": [True] * 50}), min_rate=0.8)
    assert (found.policy, found.outcome) == ("b", "pass")


def test_missing_trials_repeats_and_early_stops_do_not_pass_a_gate():
    assert gate(run({"a": [True] * 15}), min_rate=0.8).outcome == "pass"
    stopping = Stopping(on="success", baseline="base", budget=99)
    for source in (
        run({"a": [True] * 15 + ["pending"] * 5}),
        run({"a": [False] * 2 + ["unscored"] * 18}),
        run({"a": [True] * 15}, edit=lambda row: {"fingerprint": str(row["seed"] % 3)}),
        run({"base": [False] * 15, "a": [True] * 15}, stopping=stopping),
    ):
        assert gate(source, min_rate=0.8).outcome == "undecided"


@pytest.mark.parametrize("starts", [True, False])
@pytest.mark.parametrize(
    ("cells", "outcome"),
    [((380, 5, 5, 10), "pass"), ((15, 1, 1, 3), "undecided"), ((300, 80, 5, 15), "fail")],
)
def test_no_worse_than_the_baseline_by_a_margin(starts, cells, outcome):
    assert gate(sheet(pairs(*cells), starts=starts), margin=0.05).outcome == outcome


def test_a_margin_must_hold_in_the_worst_case():
    results = pairs(380, 5, 5, 10)
    results = {"a": results["a"] + [True] * 30, "b": results["b"] + ["unscored"] * 30}
    assert gate(run(results), margin=0.05).outcome == "undecided"


@pytest.mark.parametrize(
    ("requirement", "words"),
    [
        ({"min_rate": 80}, "0.8 for 80%"),
        ({"min_rate": 1}, "below 1"),
        ({"min_rate": float("nan")}, "fraction"),
        ({"margin": 5}, "0.05 for 5 points"),
        ({"margin": -0.05}, "fraction"),
        ({"margin": 0.05}, "needs a baseline"),
    ],
)
def test_a_gate_that_cannot_be_meant_is_refused(requirement, words):
    with pytest.raises(InputError, match=words):
        analyse([sheet({"a": [True]})], **requirement)
