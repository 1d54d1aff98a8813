"""Each fault is planted in an axis as a user would write it, beside a twin without the fault."""

from dataclasses import replace

import numpy as np
import pytest
from axes.fittings import Fitting, Room, lamp
from toys import Unseeded

from robotrial import Axis
from robotrial.core.errors import InputError

WALL = Axis("wall", levels=["terracotta.xml"], alters="images", env_args=lambda f: {"wall": f})


def test_a_sound_axis_passes_with_its_evidence():
    mild, strong = Fitting(Room, lamp).check()
    assert (mild.left_out, strong.undone) == (None, True)
    assert strong.changed == {"images": "100.0% of the pixels of top, 100.0% of the pixels of side"}
    assert strong.unchanged == ("instruction", "state", "start", "motion", "goal")


def test_a_perturbation_that_never_reaches_the_policy_is_caught():
    def on_the_environment(setup, level):  # nothing reads this after the reset
        setup.env.instruction = level

    def on_the_trial(setup, level):
        setup.instruction = level

    reword = Axis("reword", on_the_environment, levels=["go there"], alters="instruction")
    with pytest.raises(InputError, match="'reword go there' does not change the instruction"):
        Fitting(Room, reword).check()
    [check] = Fitting(Room, replace(reword, apply=on_the_trial)).check()
    assert check.changed == {"instruction": "'go there'"}


def test_a_level_without_effect_in_a_family_is_left_out_and_says_so():
    [check] = Fitting(Room, "blur=0.001").check(named=False)
    assert check.left_out == "it does not change the camera images"


def test_a_file_name_that_leaks_into_the_prompt_is_caught():
    with pytest.raises(InputError, match=r"also changes the instruction .*goal terracotta"):
        Fitting(Room, WALL, env_args={"prompt_from_file": True}).check()
    assert list(Fitting(Room, WALL).check()[0].changed) == ["images"]
    declared = replace(WALL, may_alter="instruction")
    assert Fitting(Room, declared, env_args={"prompt_from_file": True}).check()[0].undone


@pytest.mark.parametrize(
    ("also", "words"),
    [
        (lambda setup: setup.edit(setup.env.goal).fill(0.5), "the start"),
        (lambda setup: setup.filter_actions(lambda action: action / 2), "how things move"),
        (lambda setup: setup.filter_results(lambda s: replace(s, success=True)), "success test"),
        (lambda setup: setup.filter_state(lambda state: state + 1), "the state that policies see"),
    ],
)
def test_any_other_second_change_is_caught(also, words):
    leaky = replace(lamp, apply=lambda setup, level: (lamp.apply(setup, level), also(setup)))
    with pytest.raises(InputError, match=f"also changes .*{words}"):
        Fitting(Room, leaky).check()


def test_a_change_that_outlives_its_trial_is_caught():
    def for_good(setup, level):
        setup.env.lamp[:] = level

    with pytest.raises(InputError, match="'lamp' is not undone"):
        Fitting(Room, replace(lamp, apply=for_good)).check()


def test_an_environment_that_cannot_repeat_a_start_has_no_control():
    with pytest.raises(InputError, match="needs a control on the same starts"):
        Fitting(Unseeded, "gain").check()


def test_a_change_that_comes_late_is_waited_for():
    def stall(setup, level):
        setup.filter_actions(lambda action: action * (setup.step < level))

    [check] = Fitting(Room, Axis("stall", stall, levels=[20], alters="actions")).check()
    assert check.changed == {"motion": "the same actions lead elsewhere from step 21"}


def test_a_level_arrives_as_it_was_declared_even_from_a_stored_run():
    got = []
    fitting = Fitting(Room, replace(lamp, apply=lambda _, level: got.append(level), levels=[2]))
    assert isinstance(fitting.conditions[0].level, float)
    fitting.reset()
    assert [type(level) for level in got] == [int]


def test_an_error_in_an_axis_is_shown_with_its_line():
    with pytest.raises(InputError, match=r"'lamp' raised ZeroDivisionError.*line \d+"):
        Fitting(Room, replace(lamp, apply=lambda setup, level: 1 / 0)).check()


def test_only_a_few_other_builds_are_kept_and_none_is_built_twice():
    many = replace(WALL, levels=["x" * length for length in range(9, 21)])
    fitting = Fitting(Room, many)
    rigs = [fitting.reset(index).rig for index in range(12)]
    assert fitting.reset(11).rig is rigs[11]
    assert fitting.reset(0).rig is not rigs[0]
    assert np.array_equal(fitting.reset(0).env.state(), fitting.reset(None).env.state())
