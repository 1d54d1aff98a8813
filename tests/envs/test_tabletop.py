"""The tabletop's robot, resets, cameras and expert, on the real simulator."""

import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from envs.tabletop_driver import CLOSE, act, rollout

from robotrial.core.environment import Start
from robotrial.core.errors import InputError, PolicyFault
from robotrial.envs.tabletop import benchmark
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.expert import Expert
from robotrial.envs.tabletop.scenery import Region
from robotrial.envs.tabletop.tasks import TASKS
from robotrial.physics.simulator import mujoco

every_task = pytest.mark.parametrize("task", TASKS)


def started(task="pick-place", seed=0, **options):
    env = benchmark(**options).build(task)
    env.reset(Start(0, seed))
    return env


def panda_hand(joints):
    """The product of Franka's published Denavit-Hartenberg transforms, to the fingertips."""
    quarter = np.pi / 2
    a = (0, 0, 0, 0.0825, -0.0825, 0, 0.088, 0)
    d = (0.333, 0, 0.316, 0, 0.384, 0, 0, 0.107 + 0.1034)
    alpha = (0, -quarter, quarter, quarter, -quarter, quarter, quarter, 0)
    pose = np.eye(4)
    for a_i, d_i, alpha_i, theta in zip(a, d, alpha, (*joints, -np.pi / 4), strict=True):
        ct, st, ca, sa = np.cos(theta), np.sin(theta), np.cos(alpha_i), np.sin(alpha_i)
        pose = pose @ [
            [ct, -st, 0, a_i],
            [st * ca, ct * ca, -sa, -sa * d_i],
            [st * sa, ct * sa, ca, ca * d_i],
            [0, 0, 0, 1],
        ]
    return pose


def test_the_arm_has_the_pandas_kinematics():
    env, rng = started(), np.random.default_rng(0)
    for _ in range(20):
        env.data.qpos[:7] = joints = rng.uniform(*env.model.jnt_range[:7].T)
        mujoco.mj_kinematics(env.model, env.data)
        hand, expected = env.data.site("hand"), panda_hand(joints)
        np.testing.assert_allclose(hand.xpos, expected[:3, 3], atol=1e-9)
        np.testing.assert_allclose(hand.xmat.reshape(3, 3), expected[:3, :3], atol=1e-9)


def test_the_states_hand_and_joints_are_of_the_same_instant():
    env = started()
    act(env, (1, -1, 0.5, 1, CLOSE), 3)
    state, place = env.state(), env.spec.state.slice_of
    pose = panda_hand(state[place("joints")])
    np.testing.assert_allclose(state[place("position")], pose[:3, 3], atol=1e-9)
    assert state[place("yaw")][0] == pytest.approx(np.arctan2(pose[1, 0], pose[0, 0]))


def test_actions_move_the_hand_by_the_units_in_the_spec():
    env = started()
    assert [part.unit for part in env.spec.action.parts] == ["0.02 m", "0.15 rad", None]
    before = env.state()
    act(env, (0.5, -1, 0.25, 0.5, CLOSE), 4)
    act(env, (0, 0, 0, 0, CLOSE), 15)
    np.testing.assert_allclose(
        (env.state() - before)[:5], (0.04, -0.08, 0.02, 0.3, -0.08), atol=1e-3
    )
    assert env.data.time == pytest.approx(19 / env.spec.control_hz)


@every_task
def test_holding_still_moves_nothing_and_earns_nothing(task):
    env = benchmark(state="objects").build(task)
    for seed in range(20):
        env.reset(Start(0, seed))
        before = env.state()
        steps = act(env, env.spec.hold, 8)
        assert {(step.success, step.progress, step.incidents) for step in steps} == {(False, 0, ())}
        np.testing.assert_allclose(env.state(), before, atol=1e-3)


@pytest.mark.parametrize("state", ["robot", "objects"])
def test_all_tasks_share_one_spec(state):
    first, *others = envs = [started(task, state=state) for task in TASKS]
    assert all(env.spec == first.spec for env in others)
    assert {env.state().shape for env in envs} == {(first.spec.state.size,)}


def test_actions_are_clipped_and_reported_as_executed():
    wild, tame = started(), started()
    step = wild.step(np.array([50, -3, 0.5, 1e30, -2]))
    tame.step(step.executed)
    assert step.executed.tolist() == [1, -1, 0.5, 1, -1]
    np.testing.assert_array_equal(wild.state(), tame.state())


@pytest.mark.parametrize("action", [[0] * 4, [[0] * 5], [0, 0, np.nan, 0, 0]])
def test_an_unusable_action_is_the_policys_fault(action):
    with pytest.raises(PolicyFault, match="5 finite numbers"):
        started().step(np.array(action))


def test_a_blow_up_is_a_fault_and_does_not_outlast_the_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs the warning to a file
    env = started()
    env.data.qvel[:] = 1e12
    with pytest.raises(PolicyFault, match="unstable"):
        act(env, env.spec.hold)
    assert rollout(env, Expert(), 0)[-1].success


@every_task
def test_flailing_neither_blows_up_the_physics_nor_succeeds(task):
    env, rng = benchmark().build(task), np.random.default_rng(0)
    for seed in range(3):
        env.reset(Start(0, seed))
        for _ in range(20):
            steps = act(env, rng.uniform(-1, 1, 5) - (0, 0, 0.5, 0, 0), 8)
            assert not any(step.success for step in steps)
            assert all(thing.pose.z > -0.001 for thing in env.raw().things)


@every_task
def test_a_trial_depends_on_its_seed_alone(task):
    fresh, used = (benchmark().build(task) for _ in range(2))
    expert = Expert(0.5)
    rollout(used, expert, 1)
    first, second = rollout(fresh, Expert(0.5), 2), rollout(used, expert, 2)
    assert [step.incidents for step in first] == [step.incidents for step in second]
    assert fresh.data.qpos.tobytes() == used.data.qpos.tobytes()
    assert fresh.reset(Start(0, 3)).world.tobytes() == used.reset(Start(9, 3)).world.tobytes()


@pytest.mark.parametrize(
    ("task", "count"), [("pick-place", 6), ("push", 6), ("stack", 6), ("open-drawer", 2)]
)
def test_starts_differ_and_draw_every_instruction(task, count):
    env = benchmark().build(task)
    scenes = [env.reset(Start(0, seed)) for seed in range(60)]
    assert len({scene.world.tobytes() for scene in scenes}) == 60
    assert len({scene.instruction for scene in scenes}) == count
    assert all(f"the {scene.object}" in scene.instruction for scene in scenes)


def test_raw_is_a_picklable_snapshot():
    env = started()
    raw = env.raw()
    stored = pickle.dumps(raw)
    act(env, (1, 1, 1, 1, 1), 3)
    assert raw == pickle.loads(stored) != env.raw()


@every_task
def test_the_expert_succeeds_without_false_alarms(task):
    env = benchmark().build(task)
    expected = ["reached"] if task == "push" else ["reached", "grasped"]
    for seed in range(25):
        steps = rollout(env, Expert(), seed, run_on=15)
        assert (steps[-1].success, steps[-1].progress) == (True, 1)
        assert [event.kind for step in steps for event in step.incidents] == expected


def test_noise_grades_the_expert_and_varies_how_it_fails():
    envs = [benchmark().build(task) for task in TASKS]
    mild, heavy = (
        [
            rollout(env, Expert(noise), 20 * i + seed)
            for i, env in enumerate(envs)
            for seed in range(15)
        ]
        for noise in (0.3, 1.0)
    )
    assert sum(steps[-1].success for steps in mild) >= 42
    assert 5 <= sum(steps[-1].success for steps in heavy) <= 27
    kinds = Counter(event.kind for steps in heavy for step in steps for event in step.incidents)
    assert set(kinds) == set(TASKS["stack"].task().incidents)
    assert len({max(step.progress for step in steps) for steps in heavy}) >= 5


@every_task
def test_the_front_camera_shows_each_thing_where_calibration_puts_it(opengl, task):
    env = benchmark().build(task)
    for seed in range(5):
        env.reset(Start(0, seed))
        image, depth, lens = env.render("front"), env.depth("front"), env.calibration("front")
        for thing, state in zip(env.design.things, env.raw().things, strict=True):
            point = (np.linalg.inv(lens.camera_to_world) @ (*state.pose[:3], 1))[:3]
            column, row, _ = np.rint(lens.intrinsics @ point / point[2]).astype(int)
            assert 4 <= min(row, column) <= max(row, column) < 124
            assert depth[row, column] == pytest.approx(point[2], abs=0.05)
            if thing.kind != "drawer":  # whose pose is that of its black knob
                seen, colour = image[row, column].astype(float), np.array(thing.colour.rgb)
                assert seen @ colour / np.linalg.norm(seen) / np.linalg.norm(colour) > 0.99


def test_the_wrist_camera_follows_the_hand_and_looking_changes_nothing(opengl):
    watched, unwatched = started(image_size=32), started()
    before = watched.calibration("wrist").camera_to_world[:3, 3] - watched.state()[:3]
    for _ in range(10):
        for env in (watched, unwatched):
            act(env, (0.5, 0.5, -1, 0, CLOSE))
        assert watched.render("wrist").shape == (32, 32, 3)
    after = watched.calibration("wrist").camera_to_world[:3, 3] - watched.state()[:3]
    np.testing.assert_allclose(after, before, atol=0.004)
    assert watched.film().shape == (240, 320, 3)
    assert watched.data.qpos.tobytes() == unwatched.data.qpos.tobytes()


def test_a_design_can_be_varied_as_data():
    design = TASKS["pick-place"]
    things = [replace(t, size=0.016) if t.kind == "block" else t for t in design.things]
    design = replace(design, things=tuple(things), controller=replace(design.controller, hz=10))
    env = Tabletop(design)
    steps = rollout(env, Expert(), 0)
    assert steps[-1].success
    assert env.data.time == pytest.approx(len(steps) / 10)


def test_a_table_with_no_room_is_refused():
    design = TASKS["stack"]
    things = tuple(replace(t, region=Region((0.5, 0.5), (0, 0))) for t in design.things)
    with pytest.raises(InputError, match="no room"):
        Tabletop(replace(design, things=things)).reset(Start(0, 0))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: benchmark("pick_place"), "Did you mean 'pick-place'"),
        (lambda: benchmark(state="object"), "robot, objects"),
        (lambda: benchmark(image_size=0), "16 to 2048"),
        (lambda: benchmark(image_size=96.0), "whole number"),
        (lambda: benchmark().expert(-1), "0 or more"),
        (lambda: benchmark().expert(float("nan")), "0 or more"),
        (lambda: started().render("top"), "front, wrist"),
    ],
)
def test_bad_input_names_the_fix(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
