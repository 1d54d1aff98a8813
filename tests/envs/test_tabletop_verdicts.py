"""Success takes real physics on the right things, and each incident is reported once."""

from dataclasses import replace

import numpy as np
import pytest
from envs.tabletop_driver import CLOSE, OPEN, act, follow, go, rollout

from robotrial.core.environment import Start
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.expert import Expert
from robotrial.envs.tabletop.tasks import TASKS


def started(task, seed=0):
    env = Tabletop(TASKS[task])
    env.reset(Start(0, seed))
    return env


def kinds(steps):
    return [event.kind for step in steps for event in step.incidents]


def succeeded(steps):
    return any(step.success for step in steps)


def target(env):
    return env.raw().things[env.raw().target]


def destination(env):
    return env.raw().things[env.raw().destination]


def another(raw, role):
    """The snapshot with another thing of the same kind in this role."""
    kind, taken = raw.things[getattr(raw, role)].kind, (raw.target, raw.destination)
    index = next(i for i, t in enumerate(raw.things) if t.kind == kind and i not in taken)
    return raw._replace(**{role: index})


def pick_up(env):
    x, y, z, yaw = target(env).pose
    steps = go(env, x, y, 0.12, OPEN, yaw) + go(env, x, y, z, OPEN)
    return steps + go(env, x, y, z, CLOSE) + go(env, x, y, 0.12, CLOSE)


def lower_onto_destination(env, height, aside=0.0):
    x, y, _, _ = destination(env).pose
    return go(env, x + aside, y, 0.12, CLOSE) + go(env, x + aside, y, height, CLOSE)


def let_go(env):
    return act(env, (0, 0, 0, 0, -0.6), 5) + act(env, (0, 0, 0.5, 0, -0.6), 15)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(3))
def test_doing_the_task_on_the_wrong_object_is_not_success(task, seed):
    steps = rollout(started(task), Expert(), seed, mislead=lambda raw: another(raw, "target"))
    assert not succeeded(steps)
    assert kinds(steps).count("wrong_object") == 1
    assert "grasped" not in kinds(steps)


@pytest.mark.parametrize("task", ["pick-place", "push", "stack"])
def test_taking_the_right_object_to_the_wrong_place_is_not_success(task):
    steps = rollout(started(task), Expert(), 0, mislead=lambda raw: another(raw, "destination"))
    assert not succeeded(steps)
    assert 0 < max(step.progress for step in steps) < 1


def test_opening_both_drawers_is_not_success():
    env = started("open-drawer")
    steps = rollout(env, Expert(), 0, mislead=lambda raw: another(raw, "target"))
    steps += act(env, (0, 0, 0, 0, OPEN), 5) + follow(env, Expert())
    assert all(thing.travel > 0.09 for thing in env.raw().things if thing.kind == "drawer")
    assert not succeeded(steps)


@pytest.mark.parametrize("task", TASKS)
def test_a_hand_that_touches_nothing_achieves_nothing(task):
    env = started(task)
    for part in ("palm", "left finger", "right finger"):
        env.model.geom_contype[env.model.geom_bodyid == env.model.body(part).id] = 0
    before = target(env).pose
    assert not succeeded(follow(env, Expert()))
    np.testing.assert_allclose(target(env).pose, before, atol=1e-3)


@pytest.mark.parametrize("task", ["pick-place", "stack", "open-drawer"])
def test_things_too_heavy_for_the_fingers_friction_stay_where_they_are(task):
    design = TASKS[task]
    heavy = tuple(
        replace(thing, mass=3000 if thing.kind == "drawer" else 5) for thing in design.things
    )
    env = Tabletop(replace(design, things=heavy))
    steps = rollout(env, Expert(), 0)
    assert "grasped" in kinds(steps)
    assert not succeeded(steps)


def test_a_held_block_does_not_creep_or_sink_into_the_fingers():
    env = started("pick-place")
    pick_up(env)
    before = target(env).pose
    assert kinds(act(env, (0, 0, 0, 0, CLOSE), 160)) == []
    np.testing.assert_allclose(target(env).pose[:3], before[:3], atol=1e-3)
    assert env.raw().opening == pytest.approx(0.04, abs=0.003)


@pytest.mark.parametrize(("task", "height"), [("pick-place", 0.02), ("stack", 0.06)])
def test_success_waits_for_the_hand_to_let_go(task, height):
    env = started(task)
    steps = pick_up(env) + lower_onto_destination(env, height)
    assert not succeeded(steps)
    assert sorted({step.progress for step in steps}) == [0, 0.2, 0.4, 0.6, 0.8]
    steps += let_go(env)
    assert steps[-1].success
    assert kinds(steps) == ["reached", "grasped"]


def test_a_block_that_topples_off_was_never_stacked():
    env = started("stack")
    steps = pick_up(env) + lower_onto_destination(env, 0.062, aside=0.028) + let_go(env)
    assert not succeeded(steps)


def test_carrying_the_block_to_the_mat_is_not_pushing():
    env = started("push")
    steps = pick_up(env) + lower_onto_destination(env, 0.02) + let_go(env)
    assert target(env).pose.across(destination(env).pose) < 0.01
    assert not succeeded(steps)


def test_success_ends_when_the_drawer_is_shut_again():
    env = started("open-drawer")
    assert follow(env, Expert())[-1].success
    assert not act(env, (-0.4, 0, 0, 0, CLOSE), 10)[-1].success


def test_letting_go_in_mid_air_is_one_drop():
    env = started("pick-place")
    steps = pick_up(env) + act(env, (0, 0, 0, 0, OPEN), 20)
    assert kinds(steps) == ["reached", "grasped", "dropped"]


@pytest.mark.parametrize(("height", "expected"), [(0.07, ["missed_grasp"]), (0.25, [])])
def test_closing_on_nothing_is_a_missed_grasp_only_beside_the_target(height, expected):
    env = started("pick-place")
    x, y, _, _ = target(env).pose
    assert kinds(go(env, x, y, height, OPEN) + go(env, x, y, height, CLOSE)) == expected


def test_leaning_on_the_table_is_one_collision_and_doing_it_again_is_another():
    env = started("push")
    steps = go(env, 0.52, 0.3, 0.1, OPEN)
    for _ in range(2):
        steps += go(env, 0.52, 0.3, -0.1, OPEN) + go(env, 0.52, 0.3, 0.1, OPEN)
    assert [event.detail for step in steps for event in step.incidents] == ["hand with table"] * 2


def test_a_tap_between_two_control_steps_is_a_collision():
    env = started("pick-place")
    other = env.raw().things[another(env.raw(), "target").target]
    go(env, 0.5, 0.0, 0.25, CLOSE)
    # Thrown at the palm from just beside it, the block has bounced off before the step ends.
    joint = env.data.joint(env.model.body(other.name).jntadr[0])
    joint.qpos[:] = (0.548, 0.0, 0.325, 1, 0, 0, 0)
    joint.qvel[:3] = (-1.0, 0, 0)
    (step,) = act(env, (-1, 0, 0, 0, CLOSE))
    assert not env.raw().touching("palm", other.name)
    assert [event.detail for event in step.incidents] == [f"hand with {other.name}"]


def test_a_drawer_that_was_knocked_open_is_not_success_even_if_then_held():
    env = started("open-drawer")
    env.data.qvel[env.model.body(target(env).name).dofadr[0]] = 2.0
    steps = act(env, env.spec.hold, 20)
    x, y, z, yaw = target(env).pose
    steps += go(env, x, y, 0.12, OPEN, yaw) + go(env, x, y, z, OPEN) + go(env, x, y, z, CLOSE)
    assert target(env).travel > 0.09
    assert "grasped" in kinds(steps)
    assert not succeeded(steps)
