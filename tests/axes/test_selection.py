import polars as pl
import pytest
from axes.fittings import Fitting, Room, lamp

from robotrial.core.errors import InputError
from robotrial.core.perturbation import FAMILIES
from robotrial.core.study import parse_study
from robotrial.rollout.plan import CONTROL, make_plan


def conditions(*axes):
    return Fitting("tabletop:pick-place", *axes).conditions


def test_all_holds_every_family_and_nothing_that_needs_a_world_model():
    found = conditions("all")
    assert {each.family for each in found} == set(FAMILIES)
    assert len({each.name for each in found}) == len(found)
    assert not any("policy_mode" in each.changes for each in found)
    assert {each.axis for each in found if each.probe} == {"instruction"}


def test_levels_come_mildest_first_however_they_were_written():
    found = conditions("lighting=0.2,0.9,0.5", "camera", "blur=3,1")
    assert [each.name for each in found[:3]] == ["lighting 0.9×", "lighting 0.5×", "lighting 0.2×"]
    assert [each.level for each in found if each.axis == "blur"] == [1, 3]
    assert found[0].nominal_level == 1


def test_a_pair_brings_each_of_its_parts_once():
    found = conditions("blur=1,2*gain=0.5", "gain*blur")
    singles, pairs = found[:3], found[3:]
    assert [pair.parts for pair in pairs] == [(singles[0], singles[2]), (singles[1], singles[2])]
    assert (pairs[0].axis, pairs[0].changes) == ("blur × gain", ("action", "observation"))


def test_three_at_once_must_be_asked_for_by_name():
    with pytest.raises(InputError, match="all_at_once"):
        conditions("blur*noise*gain")
    found = conditions({"axis": "blur=1*noise=8*gain=0.5", "all_at_once": True})
    assert found[-1].parts == tuple(found[:3])


def test_a_world_model_s_axes_cross_with_others_and_survive_yaml_s_true():
    found = conditions({"axis": "future", "levels": [True, "own"]}, "video_steps=4*blur=1")
    assert [each.name for each in found[:3]] == ["future own", "future true", "video_steps 4"]
    assert found[-1].level_of("video_steps") == 4
    assert not any(each.controlled for each in found)


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ("lightning", "Did you mean 'lighting'"),
        ("lighting=1", "nominal condition"),
        ("lighting=0.5,2", "both sides"),
        ("lighting=0.5,0.50", "twice"),
        ("lighting=nan", "is a number"),
        ("blur=-1", "from 0"),
        ("distractors=1.5", "whole number"),
        ("arm=kuka", "iiwa, ur5e"),
        ("camera=1", "one axis"),
        ("blur*blur", "different axes"),
        ("all*all", "different axes"),
        ("video_steps", "needs levels"),
        (7, "robotrial.Axis"),
        ({"axis": "blur", "levels": []}, "from 1 to"),
        ({"axis": "blur", "args": {"a": 1}}, "FILE.py:NAME"),
        ({"axis": "blur", "level": 1}, "Did you mean 'levels'"),
        ({"axis": "blur*noise", "levels": [1]}, "axis by axis"),
    ],
)
def test_a_bad_axis_is_refused_with_the_fix(axis, message):
    with pytest.raises(InputError, match=message):
        conditions(axis)


def test_options_that_would_do_nothing_are_refused():
    keys = {"env": "tabletop", "policies": ["idle", "expert"]}
    with pytest.raises(InputError, match="has none"):
        parse_study(keys | {"paraphrases": {"push": "shove it"}})
    with pytest.raises(InputError, match="cut the axes"):
        parse_study(keys | {"axes": "blur", "stop_early": "success"})
    with pytest.raises(InputError, match="Did you mean 'push'"):
        Fitting("tabletop", "paraphrase", paraphrases={"pusj": "shove it"})


def test_every_level_has_an_unperturbed_control_on_its_own_starts():
    fitting = Fitting(Room, lamp, "gain", trials=7)
    plan = make_plan(fitting.study, ["a", "b"], fitting.conditions, control=True)
    starts = plan.group_by("policy", "condition").agg(pl.struct("task", "seed").sort())
    assert starts["task"].n_unique() == 1
    assert starts["task"].list.n_unique().to_list() == [14] * len(starts)
    with_expert = set(plan.filter(policy=CONTROL)["condition"])
    assert with_expert == {"nominal", "gain 0.75×", "gain 0.5×", "gain 0.35×"}

    filmed = plan.filter("sampled")
    perturbed, nominal = (filmed.filter((pl.col("condition") == "nominal") == b) for b in (0, 1))
    assert set(perturbed["condition"]) == {"lamp 0.5", "gain 0.35×"}
    assert set(perturbed["seed"]) <= set(nominal["seed"])
    assert CONTROL not in filmed["policy"]
