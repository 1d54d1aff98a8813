"""PushT, ALOHA, robosuite and Fetch against the same simulators as shipped."""

import gc
import subprocess
import sys

import dm_control.mujoco  # noqa: F401 (its exit hook closes the display, so it must run last)
import gymnasium
import numpy as np
import pytest
from integration.unmodified import assert_matches, record

import robotrial
from robotrial.core.environment import Start
from robotrial.core.errors import InputError, PolicyFault
from robotrial.envs import check_environment, open_benchmark

START = Start(0, 7)
FETCH, SMALL = "gym:gymnasium_robotics:FetchPush-v4", {"height": 48, "width": 64}


def build(name, **args):
    benchmark = open_benchmark(name, args)
    return benchmark.build(benchmark.tasks[0].name)


def uniform(low, high, *shape):
    return np.random.default_rng(0).uniform(low, high, shape)


def test_pusht_matches_step_for_step_and_pixel_for_pixel(tmp_path):
    actions = uniform(150, 350, 200, 2)
    actions[-1] = -20, 530
    truth = record(tmp_path, "pusht", actions, seed=0)
    assert len(set(truth["reward"])) > 2
    assert_matches(build("pusht"), Start(0, 0), actions, truth, reward_error=1e-15)


def test_pusht_rewards_repeat_to_the_last_digit():
    env, episodes = build("pusht"), set()
    for _ in range(20):
        env.reset(Start(0, 0))
        episodes.add(tuple(env.step(action).reward for action in uniform(150, 350, 200, 2)))
    assert len(episodes) == 1


def test_pusht_succeeds_when_the_block_covers_the_target():
    env = build("pusht")
    env.reset(START)
    env._env.block.angle = np.pi / 4
    env._env.block.position, env._env.agent.position = (256, 256), (50, 50)
    step = env.step(np.array([50.0, 50.0]))
    assert (step.success, step.done, step.reward) == (True, True, 1)


@pytest.mark.parametrize(
    ("task", "name"),
    [("transfer_cube", "AlohaTransferCube-v0"), ("insertion", "AlohaInsertion-v0")],
)
def test_aloha_matches_step_for_step_and_pixel_for_pixel(opengl, tmp_path, task, name):
    actions = uniform(-2, 2, 3, 14)  # some beyond the motors' ranges
    truth = record(tmp_path, "aloha", actions, seed=START.seed, name=name)
    assert_matches(build(f"aloha:{task}"), START, actions, truth)


def test_aloha_blames_the_policy_for_blown_up_physics():
    env = build("aloha:insertion")
    env.reset(START)
    env._physics.data.qvel[:] = 1e12
    with pytest.raises(PolicyFault):
        env.step(np.zeros(14))


def test_robosuite_matches_step_for_step_and_pixel_for_pixel(opengl, tmp_path):
    actions = uniform(-1.5, 1.5, 6, 7)
    truth = record(tmp_path, "robosuite", actions, seed=START.seed, task="Lift")
    assert_matches(build("robosuite:Lift"), START, actions, truth)


def test_robosuite_sees_a_lifted_cube_and_leaves_global_randomness_alone():
    env = build("robosuite:Lift")
    stream = np.random.get_state()[1].copy()  # noqa: NPY002
    env.reset(START)
    assert np.array_equal(np.random.get_state()[1], stream)  # noqa: NPY002
    successes = []
    for height, grip in [(0.08, -1)] * 20 + [(0, -1)] * 20 + [(0, 1)] * 10 + [(0.1, 1)] * 15:
        error = env.raw()["cube_pos"] + (0, 0, height) - env.state()[:3]
        successes.append(env.step(np.array([*(12 * error), 0, 0, 0, grip])).success)
    assert successes[-1]
    assert not any(successes[:50])


def test_fetch_matches_and_being_filmed_does_not_change_it(opengl, tmp_path):
    actions = uniform(-1, 1, 5, 4)
    truth = record(tmp_path, "fetch", actions, seed=START.seed, **SMALL)
    env = build(FETCH, **SMALL)
    assert_matches(env, START, actions, truth)
    assert (env.spec.control_hz, env.spec.hold) == (25, (0, 0, 0, 0))


def test_an_instance_whose_model_was_edited_is_refused_and_an_unedited_one_is_not():
    env = gymnasium.make(FETCH.removeprefix("gym:"))
    env.reset(seed=0)
    assert open_benchmark(env, {}).tasks[0].max_steps == 50
    env.unwrapped.model.opt.gravity[2] = -1.6
    with pytest.raises(InputError, match="`model` was changed"):
        open_benchmark(env, {})


def test_simulators_in_one_process_do_not_spoil_each_others_frames(opengl):
    envs = [build(FETCH, **SMALL), build("aloha:insertion", image_size=48), build(FETCH, **SMALL)]

    def frames():
        return [env.render(next(iter(env.spec.cameras))) for env in envs]

    for env in envs:
        env.reset(START)
    before = frames()
    envs.pop().close()
    gc.collect()
    for env in envs:
        env.reset(START)
    assert all(map(np.array_equal, before, frames()))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("pusht", {}),
        ("aloha", {"image_size": 32}),
        ("robosuite:Lift", {"image_size": 32}),
        (FETCH, SMALL),
    ],
)
def test_it_conforms(opengl, name, args):
    assert check_environment(name, args) is None


def test_nothing_is_drawn_or_printed_unless_asked():
    code = f"""
import mujoco, numpy
import robotrial
from robotrial.core.environment import Start
from robotrial.envs import open_benchmark
mujoco.MjrContext.__init__ = None
for name in "pusht", "aloha", "robosuite:Lift", "metaworld:reach-v3", "{FETCH}":
    benchmark = open_benchmark(name, {{}})
    env = benchmark.build(benchmark.tasks[0].name)
    env.reset(Start(0, 0))
    env.step(numpy.zeros(env.spec.action.size))
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b""


@pytest.mark.parametrize(("name", "drift"), [("pusht", 1e-6), ("aloha:transfer_cube", 0.02)])
def test_a_delay_holds_a_robot_that_takes_absolute_targets(tmp_path, name, drift):
    class Away:
        cameras = ()

        def act(self, observation):
            return np.tile(observation.state * 0.8, (4, 1))

    wait = 5
    delay = [wait * 1000 / build(name).spec.control_hz]
    keys = {"trials": 1, "max_steps": 14, "workers": 1, "video": "none", "progress": False}
    robotrial.run(env=name, policy=Away(), delay=delay, out=tmp_path, **keys)
    steps = robotrial.read_steps(tmp_path, 1)
    assert list(steps.call) == [-1] * wait + [0] * 4 + [-1] * wait
    assert np.abs(steps.state[wait] - steps.state[0]).max() < drift
    assert (steps.executed[wait + 4 :] == steps.executed[wait]).all()


def test_wipe_ends_where_robosuite_ends_it():
    env = build("robosuite:Wipe")
    env.reset(START)
    assert not env.step(np.zeros(6)).done
    env._env.sim.data.qpos[0] = env._env.sim.model.jnt_range[0, 1]  # a joint at its limit
    step = env.step(np.zeros(6))
    assert (step.done, step.success) == (True, False)
