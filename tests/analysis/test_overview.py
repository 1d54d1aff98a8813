"""The first screen: its claims, its limits and the choice and size of the next experiment."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from analysis.tables import PROTOCOL, checked, offline, outcomes, pairs, run, sheet
from scipy import stats

from robotrial.analysis import analyse
from robotrial.core.environment import Task
from robotrial.core.events import ConsoleLog
from robotrial.core.overview import Recipe
from robotrial.core.real import BLIND
from robotrial.core.records import Finding

KEPT = Recipe(
    seed=4, study=Path("my run/study.yaml"), setup=Path("my run/setup.yaml"), has_env=True
)
CLOSE, CLEAR = pairs(20, 4, 10, 16), pairs(20, 1, 20, 9)
PICKING = Finding(code="selection_starts", severity="note", message="")
WORLD_MODEL = Finding(code="world_model", severity="note", message="")


def overview(sources, measured=(), **gates):
    return analyse(sources, measured, **gates).summary.overview


def kept(results, **facts):
    return run(results, **{"recipe": KEPT} | facts)


def blind(results):
    return run({BLIND: results}, "cell", layer="real", console=ConsoleLog("driven", (), None))


def stored(starts):
    return PROTOCOL.model_copy(update={"tasks": (Task("push", 100, stored_starts=starts),)})


UNFINISHED = {name: [*column, "pending"] for name, column in CLOSE.items()}
FOR_ROBOT = KEPT.model_copy(update={"robot": Path("mine.yaml")})
CRASHED = {"end_reason": "policy_error"}


@pytest.mark.parametrize(
    ("sources", "measured", "kind"),
    [
        ([kept(UNFINISHED)], [checked("a", fault=True)], "fix"),
        ([kept(UNFINISHED)], [checked(fault=True)], "finish"),
        ([], [checked(fault=True)], "fix"),
        ([kept(CLOSE, edit=lambda row: {} if row["success"] else CRASHED)], [], "fix"),
        ([kept(CLEAR), blind([True, "pending"])], [], "finish"),
        ([kept(CLEAR), blind([True, False])], [], "unblind"),
        ([kept({"a": outcomes(0, 30)})], [], "check"),
        ([kept({"a": outcomes(0, 30)})], [checked("a")], "watch"),
        ([kept({"a": outcomes(0, 4), "b": outcomes(0, 4)})], [], "check"),
        ([kept({"a": outcomes(0, 2)})], [], "narrow"),
        ([kept(CLOSE)], [], "decide"),
        ([kept(CLOSE, findings=(PICKING,))], [], "confirm"),
        ([kept(pairs(500, 20, 21, 400))], [], "axes"),
        ([kept(CLOSE, protocol=stored(50))], [], "axes"),
        ([kept(CLEAR)], [], "axes"),
        ([kept(CLEAR, findings=(WORLD_MODEL,))], [], "probe"),
        ([kept(CLEAR, recipe=FOR_ROBOT)], [], "robot"),
        ([], [checked()], "offline"),
        ([], [checked("a")], "closed_loop"),
        ([], [offline("a", 1), offline("b", 2)], "closed_loop"),
        ([sheet(CLEAR, layer="real")], [], "check"),
        ([sheet(CLEAR, layer="real")], [checked("a")], "robot"),
        ([kept(CLOSE), sheet(CLEAR, layer="real")], [], "axes"),
        (
            [
                run({"a": CLOSE["a"]}),
                run(
                    {"b": CLOSE["b"]},
                    "other",
                    protocol=stored(9).model_copy(update={"control_hz": 5}),
                ),
            ],
            [],
            "same_protocol",
        ),
    ],
)
def test_the_next_experiment_is_the_most_useful_that_applies(sources, measured, kind):
    found = overview(sources, measured)
    assert found.next.kind == kind
    assert found.found
    assert found.cannot_prove


def test_an_undecided_comparison_is_never_extended_but_run_on_fresh_starts():
    summary = analyse([kept(CLOSE)]).summary
    step, needed = summary.overview.next, summary.comparisons[0].trials_needed
    assert (step.trials_each, step.trials) == (needed, 2 * needed)
    assert step.command == f"robotrial run 'my run/setup.yaml' --trials {needed} --seed 5"


def test_stored_starts_are_only_fresh_beyond_those_that_were_used():
    step = overview([kept(CLOSE, protocol=stored(1000))]).next
    assert step.command.endswith("--seed 5 --first-start 50")
    assert (
        "more than this benchmark has left" in overview([kept(CLOSE, protocol=stored(60))]).sure[1]
    )


def test_the_new_study_keeps_the_baseline_that_the_report_was_given():
    assert overview([kept(CLOSE)], baseline="b").next.command.endswith("--baseline b")


def test_no_robot_time_is_spent_on_a_policy_that_fails_in_simulation():
    step = overview([kept(pairs(0, 0, 45, 5), recipe=FOR_ROBOT)]).next
    assert (step.sentence.startswith("Try b on the robot."), step.trials) == (True, 39)


def test_the_suggested_size_decides_about_four_times_in_five():
    pairs_needed, draw = overview([kept(CLOSE)]).next.trials_each, np.random.default_rng(0)
    _, lost, won, _ = draw.multinomial(pairs_needed, np.array([20, 4, 10, 16]) / 50, 4000).T
    assert (2 * stats.binom.cdf(lost, lost + won, 0.5) <= 0.05).mean() == pytest.approx(
        0.8, abs=0.03
    )


@pytest.mark.parametrize(("successes", "least"), [(44, 0.8), (50, 0.95), (21, 0.5)])
def test_an_undecided_gate_gets_a_size_that_decides_it(successes, least):
    step = overview([kept({"a": outcomes(successes, 50)})], min_rate=least).next
    assert step.kind == "decide_gate"
    assert step.command.endswith(f"--min-rate {least}")
    rate, counts = successes / 50, np.arange(step.trials + 1)
    null = stats.binom(step.trials, least)
    decided = (null.sf(counts - 1) if rate > least else null.cdf(counts)) <= 0.05
    assert stats.binom.pmf(counts, step.trials, rate)[decided].sum() > 0.76


def test_a_blind_study_meets_no_policy_and_is_no_baseline():
    summary = analyse([blind(outcomes(2, 3)), kept(CLEAR)]).summary
    assert [(each.baseline, each.candidate) for each in summary.comparisons] == [("a", "b")]
    assert summary.overview.found[0].sentence.startswith("Still blind.")
    assert summary.overview.conflicts == ()


def test_the_limits_follow_the_layers_that_are_here():
    def limits(sources, measured=()):
        return " ".join(overview(sources, measured).cannot_prove)

    assert "closed loop" in limits([], [offline("a", 1)])
    assert "is capable" in limits([], [checked()])
    assert "no real trials here (layer 4)" in limits([kept(CLEAR)])
    assert "layer 1" in limits([kept(CLEAR)])
    assert "layer 1" not in limits([kept(CLEAR)], [checked("a")])
    assert "To add it: robotrial real mine.yaml" in limits([kept(CLEAR, recipe=FOR_ROBOT)])
    assert "did not meet" in limits([kept(CLEAR), sheet(CLEAR, layer="real")])
    assert "--real" in limits([sheet(CLEAR)])


def test_undecided_is_not_called_equal_and_a_fault_of_the_pipeline_comes_first():
    found = overview([kept(CLOSE)], [checked("a", fault=True)])
    assert [claim.topic for claim in found.found] == ["checks", "simulation"]
    assert "30/50 against 24/50, +12 points" in found.found[1].sentence
    assert "does not make them equal" in found.sure[1]


def test_many_policies_take_no_more_room_than_a_few():
    many = {f"step {n}": outcomes(2 * n, 40) for n in range(12)}
    [claim] = overview([kept(many)]).found
    assert claim.sentence.startswith("step 11 has the highest rate, 22/40")
    assert len(claim.sentence) < 200


def test_no_command_is_made_up_for_a_run_that_kept_no_study():
    step = overview([replace(kept(CLOSE), recipe=Recipe(seed=0))]).next
    assert (step.kind, step.command) == ("decide", None)
    assert "another seed" in step.sentence


def test_a_gap_that_leaves_out_unpartnered_trials_says_so_beside_the_full_counts():
    whole = {"a": outcomes(3, 5), "b": outcomes(5, 5)}
    uneven = whole | {"a": [*outcomes(3, 5), True]}
    [claim] = overview([sheet(uneven, starts=True)]).found
    assert "5/5 against 4/6, +40 points" in claim.sentence
    assert "on the starts that they share" in claim.sentence
    assert "share" not in overview([sheet(whole, starts=True)]).found[0].sentence
