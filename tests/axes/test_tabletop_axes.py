import re

import numpy as np
import pytest
from axes.fittings import Fitting

from robotrial.core.perturbation import NotApplicable
from robotrial.envs.tabletop.tasks import TASKS


def test_every_level_passes_its_check(opengl):
    fitting = Fitting("tabletop:pick-place", "all", env_args={"image_size": 48})
    # The strongest of each numeric axis, and every named level.
    last = {each.axis: each for each in fitting.conditions}
    fitting.conditions = [
        each
        for each in fitting.conditions
        if isinstance(each.level, str) or each is last[each.axis]
    ]
    left_out = {check.condition for check in fitting.check() if check.left_out}
    assert left_out == {"combination stack", "combination put on a mat"}
    fitting.wardrobe.close()


def meant_by(instruction, now):
    """The names of the things that a sentence is about, read from its words and the table."""
    found = []
    pattern = r"the (?:(\w+) (block|bowl|mat|drawer)|(block|bowl|mat|drawer) (.*?))(?= in | on|$)"
    for colour, kind, unnamed, description in re.findall(pattern, instruction):
        things = [thing for thing in now.things if thing.kind == (kind or unnamed)]
        if colour:
            found.append(f"{colour} {kind}")
        elif "that is" in description:
            [thing] = [each for each in things if each.name.split()[0] not in description.split()]
            found.append(thing.name)
        else:
            axis = 1 if "robot's" in description else 0
            pick = min if description.endswith("right") or "nearest" in description else max
            found.append(pick(things, key=lambda thing: thing.pose[axis]).name)
    return found


@pytest.mark.parametrize("task", TASKS)
def test_negation_and_relations_change_the_verdict_to_what_the_words_say(task):
    axes = ["negation=target", "composition=relation", "negation"]
    fitting = Fitting(f"tabletop:{task}", *axes[:2] if task == "open-drawer" else axes[1:])
    for index in range(len(fitting.conditions)):
        for seed in range(8):
            usual = fitting.reset(None, seed).env.raw()
            prepared = fitting.reset(index, seed)
            now = prepared.env.raw()
            roles = dict.fromkeys(now.things[each].name for each in (now.target, now.destination))
            assert meant_by(prepared.scene.instruction, now) == list(roles)
            assert (now.target, now.destination) != (usual.target, usual.destination)
        assert fitting.expert_steps(prepared)[-1].success

    def deaf(raw):
        return raw._replace(target=usual.target, destination=usual.destination)

    assert not fitting.expert_steps(fitting.reset(index, seed), deaf)[-1].success


def test_a_chain_has_more_time_and_succeeds_only_with_every_part_still_done():
    fitting = Fitting("tabletop:pick-place", "chain=2")
    prepared = fitting.reset()
    first = prepared.env.raw()
    steps = fitting.expert_steps(prepared)
    assert (prepared.task.max_steps, steps[-1].success) == (320, True)
    assert 0.5 in [step.progress for step in steps]
    assert not any(each.kind == "wrong_object" for step in steps for each in step.incidents)
    prepared.env.slide(first.target, 0.3, -0.33)
    assert not prepared.env.step(np.array([0, 0, 0, 0, -1.0])).success


def test_two_things_may_be_taken_in_either_order():
    fitting = Fitting("tabletop:pick-place", "composition=conjunction")
    prepared = fitting.reset()
    second = prepared.env.raw().rivals(prepared.env.raw().target)[0]
    steps = fitting.expert_steps(prepared, lambda r: r if r.settled else r._replace(target=second))
    assert steps[-1].success


@pytest.mark.parametrize("task", TASKS)
def test_position_is_outside_the_usual_region_and_moves_nothing_else(task):
    fitting = Fitting(f"tabletop:{task}", "position=5")
    for seed in range(10):
        before, after = (fitting.reset(each, seed).env.raw() for each in (None, 0))
        moved = [i for i, thing in enumerate(after.things) if thing.pose != before.things[i].pose]
        assert moved == [after.target]
        assert all("table" in pair for pair in after.contacts)
        target, region = after.things[after.target], TASKS[task].things[after.target].region
        knob = 0.11 * np.sin(target.pose.yaw) * (task == "open-drawer")
        assert abs(target.pose.y - knob) == pytest.approx(region.y[1] + 0.05)


@pytest.mark.parametrize(("axis", "times"), [("disturbance=6", 1), ("drop=2", 2)])
def test_the_expert_is_disturbed_and_recovers(axis, times):
    fitting = Fitting("tabletop:pick-place", axis)
    steps = fitting.expert_steps(fitting.reset())
    assert [each.kind for step in steps for each in step.incidents].count("disturbed") == times
    assert steps[-1].success
    assert len(steps) > len(fitting.expert_steps(fitting.reset(None))) + 10


def test_other_arms_keep_the_state_s_layout_and_the_hand_s_start():
    fitting = Fitting("tabletop:stack", "arm")
    nominal = fitting.reset(None).env.state()
    for index in range(2):
        prepared = fitting.reset(index)
        state = prepared.env.state()
        np.testing.assert_allclose(state[:5], nominal[:5], atol=2e-3)
        assert abs(state[5:] - nominal[5:]).max() > 0.3
        assert fitting.expert_steps(prepared)[-1].success


def test_a_pair_whose_parts_would_spoil_each_other_is_not_run():
    for pair in ("negation=target*chain=2", "position=5*negation=target", "chain=2*paraphrase"):
        with pytest.raises(NotApplicable):
            Fitting("tabletop:pick-place", pair).reset()
    both = Fitting("tabletop:pick-place", "paraphrase=wording 1*negation=destination").reset()
    assert re.fullmatch(r"place the \w+ block in the bowl that is not \w+", both.scene.instruction)
