import numpy as np
import pytest
from integration.libero.scripted import build, scripted_actions
from integration.unmodified import assert_matches, record

from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.envs import check_environment, open_benchmark
from robotrial.envs.libero import _instruction
from robotrial.envs.libero.stored_states import read_states

IN_A_DRAWER = 4  # a task whose fixtures have samplers of their own


def test_it_matches_the_usual_script_step_for_step_and_pixel_for_pixel(opengl, assets, tmp_path):
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (6, 7))
    truth = record(tmp_path, "libero", actions, seed=7, task=IN_A_DRAWER, index=3, **assets)
    assert_matches(build(IN_A_DRAWER, assets), Start(3, 7), actions, truth)


def test_it_conforms(opengl, assets):
    args = assets | {"task_ids": IN_A_DRAWER, "image_size": 32}
    assert check_environment("libero:spatial", args) is None


def test_every_spatial_task_repeats_after_others_have_taken_its_memory(assets):
    def episode(env):
        world = env.reset(Start(2, 5)).world
        for _ in range(3):
            env.step(np.ones(7))
        return np.concatenate([world, env.raw()["object-state"], env.state()])

    envs = [build(task, assets) for task in range(10)]
    first = [episode(env) for env in envs]
    assert envs[0]._env.sim is None
    for env, expected in zip(envs, first, strict=True):
        assert np.array_equal(episode(env), expected)
        assert env.spec == envs[0].spec


@pytest.mark.parametrize(("task", "side"), [(0, -1), (2, 1)])
def test_a_scripted_policy_really_succeeds(assets, task, side):
    env = build(task, assets)
    for index in range(2):
        env.reset(Start(index, 100 + index))
        successes = [env.step(action).success for action in scripted_actions(env, side)]
        assert any(successes)
        assert not any(successes[:120])


def test_starts_never_wrap_round(assets):
    with pytest.raises(InputError, match="50 stored starts"):
        build(0, assets).reset(Start(50, 0))


@pytest.mark.parametrize("suite", ["spatial", "object", "goal", "10", "90"])
def test_tasks_instructions_and_states_are_liberos_own(assets, suite):
    tasks = open_benchmark(f"libero:{suite}", assets).tasks
    from libero.libero import benchmark, get_libero_path

    official = benchmark.get_benchmark(f"libero_{suite}")()
    assert [task.name for task in tasks] == official.get_task_names()
    for index, task in enumerate(tasks):
        states = official.get_task_init_states(index)
        path = f"{get_libero_path('init_states')}/libero_{suite}/{task.name}.pruned_init"
        assert np.array_equal(read_states(path), states)
        assert task.stored_starts == len(states)
        assert _instruction(task.name) == official.get_task(index).language


@pytest.mark.parametrize(
    ("protocol", "limit", "settling"),
    [("openvla", 220, 10), ("lerobot", 280, 10), ("fastwam", 400, 30), ("libero", 600, 5)],
)
def test_a_protocol_sets_the_limit_and_the_settling(assets, protocol, limit, settling):
    benchmark = open_benchmark("libero:spatial", assets | {"protocol": protocol})
    env = benchmark.build(benchmark.tasks[0].name)
    env.reset(Start(0, 0))
    assert (benchmark.tasks[0].max_steps, env._env.timestep) == (limit, settling)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("libero", {}, "libero_spatial, libero_object"),
        ("libero:libero_spatail", {}, "Did you mean 'libero_spatial'"),
        ("libero:spatial", {"protocol": "pi"}, "openvla, openpi"),
        ("libero:spatial", {"task_ids": [10]}, "from 0 to 9"),
        ("libero:spatial", {"assets": "nowhere"}, "assets=FOLDER"),
        ("libero:spatial", {"camera": "top"}, "agentview"),
        ("libero:object", {}, "Cannot build"),  # the test folder has only the spatial suite's files
    ],
)
def test_bad_input_is_refused_with_the_fix(assets, name, args, message):
    with pytest.raises(InputError, match=message):
        check_environment(name, assets | args)
