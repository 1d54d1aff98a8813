import re
from pathlib import Path

import numpy as np
import pytest
from analysis.tables import PROTOCOL, evidence
from rich.console import Console
from scipy.special import bdtr, ndtri

from robotrial.analysis import analyse
from robotrial.analysis.axes import over_levels
from robotrial.analysis.pairing import Contrast
from robotrial.analysis.samples import Sample
from robotrial.analysis.sensitivity import sensitivity
from robotrial.core.trial import NOMINAL, Condition
from robotrial.report.blocks import Plot, unfolded
from robotrial.report.page import write_report
from robotrial.report.sections.axes import section
from robotrial.report.terminal import print_summary

EXPERT = "expert (control)"


def axis(name, *levels, **facts):
    return [Condition(f"{name} {x}", name, x, "cm", ("scene",), **facts) for x in levels]


CAMERA, LIGHT = axis("camera", 1, 2, 5), axis("light", 1, 2)


def solved(count, starts=20):
    return [index < count for index in range(starts)]


def swept(outcomes, conditions, task=lambda start: "push"):
    """`outcomes` has, by policy and then condition, one outcome a start; None is still to run."""
    tasks = {each.name: each.tasks for each in conditions}
    rows = [
        {"policy": policy, "task": task(start), "condition": name}
        | {"start": str(start), "seed": start}
        | {"fingerprint": None if success is None else f"{name} {start}"}
        | {"success": None if success is None else bool(success)}
        | {"status": "pending" if success is None else "scored"}
        | {"failure": None if success else "timeout" if name == "nominal" else "missed_grasp"}
        for policy, columns in outcomes.items()
        for name, column in columns.items()
        for start, success in enumerate(column)
        if task(start) in (tasks.get(name) or [task(start)])
    ]
    facts = {"protocol": PROTOCOL, "layer": "simulation", "folder": Path("run")}
    source = evidence(
        "run", rows, {EXPERT: {"control": True}}, conditions=(NOMINAL, *conditions), **facts
    )
    return analyse([source])


def fragile(**changes):
    counts = {"nominal": 18, "light 1": 18, "light 2": 18, "camera 1": 16, "camera 2": 6}
    return {name: solved(count) for name, count in (counts | {"camera 5": 0}).items()} | changes


def test_axes_are_ranked_by_each_starts_mean_drop_with_a_breaking_point():
    summary = swept({"a": fragile()}, [*LIGHT, *CAMERA]).summary
    camera, light = summary.axes[0].axes
    assert (camera.axis, camera.verdict, camera.breaks_at) == ("camera", "worse", "camera 2")
    assert camera.difference == pytest.approx((16 + 6 + 0) / 60 - 0.9)
    assert camera.p_value == pytest.approx(2 * 2 * 0.5**18, abs=2e-4)
    assert camera.failures == {"missed_grasp": pytest.approx(38 / 60)}
    assert (light.verdict, light.difference, light.breaks_at) == ("undecided", 0, None)
    # No difference on 20 starts leaves room for one on 1 - 0.025 ** (1 / 20) of them.
    assert light.could_have_missed == pytest.approx(0.168, abs=0.001)
    assert "loses success to camera (53.3 points)" in summary.axes[0].sentences[0]
    assert "up to 17 points could have been missed" in summary.axes[0].sentences[1]
    verdicts = {effect.condition: effect.verdict for effect in summary.effects}
    assert [verdicts[each.name] for each in CAMERA] == ["undecided", "worse", "worse"]


def test_a_level_that_the_expert_fails_is_not_blamed_on_the_policy():
    steady = {name: solved(18) for name in fragile()} | {"camera 5": solved(0)}
    expert = {name: solved(20) for name in ("nominal", "camera 1", "camera 2")}
    conditions = [*LIGHT, *CAMERA]
    blamed = swept({"a": steady, EXPERT: expert | {"camera 5": solved(20)}}, conditions).summary
    assert blamed.axes[0].axes[0].verdict == "worse"
    summary = swept({"a": steady, EXPERT: expert | {"camera 5": solved(3)}}, conditions).summary
    assert {each.difference for each in summary.axes[0].axes} == {0}
    assert {e.verdict for e in summary.effects if e.condition == "camera 5"} == {"not_comparable"}
    assert "the expert fails too: camera 5" in " ".join(summary.axes[0].sentences)
    assert ({result.policy for result in summary.results}, summary.comparisons) == ({"a"}, ())


def test_starts_that_the_expert_loses_are_left_out_and_the_rest_stay_paired():
    outcomes = {"nominal": solved(20), "mass 1": solved(12)}
    (found,) = swept({"a": outcomes, EXPERT: outcomes}, axis("mass", 1)).summary.axes[0].axes
    assert (found.paired, found.starts, found.difference) == (True, 12, 0)
    assert found.levels[1].left_out == 8


def easy_then_hard(start):
    return "push" if start < 20 else "stack"


def test_a_level_on_only_some_tasks_is_held_against_nominal_on_those():
    nominal = solved(20) + solved(8)
    outcomes = {"nominal": nominal, "size 1": nominal, "mass 1": solved(10) + solved(8)}
    conditions = [
        *axis("size", 1, tasks=("stack",), nominal_level=0),
        *axis("mass", 1, tasks=("push",)),
    ]
    summary = swept({"a": outcomes}, conditions, easy_then_hard).summary
    mass, size = summary.axes[0].axes
    assert (size.paired, size.starts, size.difference) == (True, 20, 0)
    assert {effect.difference for effect in summary.effects} == {0, -0.5}
    # Half of 100% on its task, though not of the 70% on all.
    assert (mass.breaks_at, mass.levels[0].rate) == ("mass 1", 1)
    shown = list(unfolded(section(summary).blocks))
    curves = {block.title: block.series[0].y for block in shown if isinstance(block, Plot)}
    assert curves == {"Success against mass": [1, 0.5]}
    shifts = [str(b.rows) for b in shown if getattr(b, "title", "") == "How failures shift"]
    assert ("timeout" in shifts[0], "60.0% → 0.0%" in shifts[1]) == (False, True)


def test_levels_on_different_tasks_stay_paired_when_the_expert_loses_starts_of_each():
    outcomes = {"nominal": solved(40, 40), "mix 1": solved(12) * 2, "mix 2": solved(12) * 2}
    conditions = [*axis("mix", 1, tasks=("push",)), *axis("mix", 2, tasks=("stack",))]
    summary = swept({"a": outcomes, EXPERT: outcomes}, conditions, easy_then_hard).summary
    (found,) = summary.axes[0].axes
    assert (found.paired, found.starts, found.difference) == (True, 24, 0)


def test_the_curve_shows_each_level_s_own_nominal_rate_where_they_differ():
    outcomes = {"nominal": solved(20) + solved(8), "mix 1": solved(20) * 2, "mix 2": solved(8) * 2}
    conditions = [*axis("mix", 1, tasks=("push",)), *axis("mix", 2, tasks=("stack",))]
    blocks = section(swept({"a": outcomes}, conditions, easy_then_hard).summary).blocks
    [(rates, controls)] = [block.series for block in blocks if isinstance(block, Plot)]
    assert rates.y == controls.y == [0.7, 1, 0.4]


def test_a_policy_that_never_succeeds_is_not_said_to_be_robust():
    summary = swept({"a": dict.fromkeys(fragile(), solved(0))}, [*LIGHT, *CAMERA]).summary
    assert summary.axes[0].sentences == ("a succeeds in no nominal trial, so no drop can show.",)


def test_a_policy_that_needs_words_but_any_will_do_is_not_said_to_use_them():
    probe = axis("words", "empty", "swapped", probe=True)
    outcomes = {"nominal": solved(18), "words empty": solved(0), "words swapped": solved(18)}
    (sentence,) = swept({"a": outcomes}, probe).summary.axes[0].sentences
    assert "may not follow it: it does about as well under words swapped" in sentence


def test_a_verdict_must_survive_the_trials_that_have_not_run():
    half = {name: [*column[:8], *[None] * 12] for name, column in fragile().items()}
    summary = swept({"a": half}, [*LIGHT, *CAMERA]).summary
    assert not summary.complete
    assert {each.verdict for each in summary.axes[0].axes} == {"undecided"}


def test_a_policy_that_does_as_well_without_its_instruction_is_exposed():
    probe = [Condition("no instruction", "instruction", "empty", None, ("scene",), probe=True)]
    blind = {"nominal": solved(18), "no instruction": solved(18)}
    reads = blind | {"no instruction": solved(3)}
    first, second = swept({"blind": blind, "reads": reads}, probe).summary.axes
    assert "blind shows no sign of using the instruction" in first.sentences[0]
    assert "reads uses the instruction" in second.sentences[0]


@pytest.mark.parametrize(("both", "verdict"), [(10, "worse"), (48, "undecided")])
def test_an_interaction_is_the_drop_beyond_the_two_single_ones(both, verdict):
    parts = (CAMERA[0], LIGHT[0])
    crossed = Condition("both", "camera × light", None, None, ("scene",), parts=parts)
    counts = {"nominal": 60, "camera 1": 54, "light 1": 54, "both": both}
    outcomes = {name: solved(count, 60) for name, count in counts.items()}
    (found,) = swept({"a": outcomes}, [*parts, crossed]).summary.axes[0].interactions
    assert (found.difference, found.verdict) == (pytest.approx((both - 48) / 60), verdict)


def test_three_changes_at_once_are_not_attributed():
    parts = (CAMERA[0], LIGHT[0], *axis("mass", 1))
    storm = Condition("storm", "storm", None, None, ("scene",), parts=parts)
    (sweep,) = swept({"a": {"nominal": solved(18), "storm": solved(1)}}, [storm]).summary.axes
    assert sweep.sentences == (sweep.sentences[0],)
    assert "not attributable" in sweep.sentences[0]


def test_a_sweep_does_not_blunt_the_nominal_comparison():
    weak = {name: solved(11) for name in fragile()}
    alone = swept({"a": {"nominal": solved(11)}, "b": {"nominal": solved(18)}}, []).summary
    summary = swept({"a": weak, "b": fragile()}, [*LIGHT, *CAMERA]).summary
    assert summary.comparisons[0].p_value == alone.comparisons[0].p_value < 0.05


def sample(outcomes):
    starts = np.indices(outcomes.shape)[0].ravel()
    return Sample(outcomes.ravel() * 1.0, starts, 0 * starts, np.arange(starts.size), binary=True)


@pytest.mark.parametrize(("rate", "levels_agree"), [(0.9, False), (0.7, False), (0.6, True)])
def test_false_alarms_and_coverage_of_an_axis_stay_at_their_level(rate, levels_agree):
    rng, found = np.random.default_rng(0), []
    for _ in range(600):
        draws = rng.random((20, 5)) < rate
        levels = draws[:, [1] * 4] if levels_agree else draws[:, 1:]
        found.append(over_levels(Contrast(sample(draws[:, :1]), sample(levels), True), 0.95))
    assert np.mean([each.p_value <= 0.05 for each in found]) <= 0.05
    assert np.mean([each.interval[0] <= 0 <= each.interval[1] for each in found]) >= 0.95


def test_the_terminal_and_the_page_rank_the_axes_and_leave_the_levels_folded(tmp_path):
    analysis = swept({"a": fragile(), "<b>": fragile()}, [*LIGHT, *CAMERA])
    console = Console(record=True, width=80, file=(tmp_path / "out").open("w"))
    print_summary(analysis.summary, console)
    text = console.export_text()
    assert text.index("camera: 1, 2, 5 cm") < text.index("light: 1, 2 cm")
    assert re.search(r"camera: 1, 2, 5 cm +-53 .* worse \(halved at 2 cm\)", text)
    assert "camera 5" not in text
    write_report(analysis, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Success against camera" in page
    assert "10.0% → 0.0%" in page
    assert "<bdi><b>" not in page


def test_with_few_starts_the_drop_said_to_be_detectable_is():
    drop = int(sensitivity(axis("light", 1), 20).split(" points")[0].split()[-1]) / 100
    rng = np.random.default_rng(1)
    hardness = 0.45**0.5 * rng.normal(size=(3000, 20, 1)) + 0.55**0.5 * rng.normal(
        size=(3000, 20, 2)
    )
    before, after = hardness[..., 0] < ndtri(0.8), hardness[..., 1] < ndtri(0.8 - drop)
    lost, won = (before & ~after).sum(axis=1), (after & ~before).sum(axis=1)
    assert np.mean(2 * bdtr(won, lost + won, 0.5) <= 0.05) == pytest.approx(0.8, abs=0.04)


def test_what_a_sweep_can_detect_shrinks_with_more_starts():
    assert sensitivity([NOMINAL], 20) is None
    assert "even a drop from 80% to 0% may be missed" in sensitivity(CAMERA, 4)
    few, many = (int(sensitivity(CAMERA, n).split(" points")[0].split()[-1]) for n in (20, 200))
    assert few > 2 * many > 0


def test_the_drop_that_could_be_missed_is_not_cut_to_a_nominal_rate_that_is_itself_unsure():
    few = dict.fromkeys(("nominal", "light 1", "light 2"), solved(1, starts=5))
    [light] = swept({"a": few}, LIGHT).summary.axes[0].axes
    assert light.could_have_missed == -light.difference_interval[0] > 0.4
