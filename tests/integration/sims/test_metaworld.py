from dataclasses import replace

import numpy as np
import pytest
from integration.unmodified import assert_matches, record
from metaworld import _encode_task
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from robotrial.core.environment import Start
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.policy import Observation
from robotrial.envs import check_environment, open_benchmark
from robotrial.envs.metaworld.environment import MetaWorld
from robotrial.transforms import build_mapping


def build(task, **args):
    return open_benchmark(f"metaworld:{task}", args).build(task)


def expert_steps(env, task, seed, noise=0.0):
    expert = open_benchmark(f"metaworld:{task}", {}).expert(noise)
    expert.reset(seed)
    env.reset(Start(0, seed))
    for _ in range(500):
        step = env.step(expert.act(Observation(env.state(), task=task, raw=env.raw())))
        yield step
        if step.success:
            return


@pytest.mark.parametrize("task", ALL_V3_ENVIRONMENTS)
def test_a_reused_task_equals_a_fresh_official_one_and_its_stages_mean_something(task):
    env = build(task, state="objects")
    earlier = list(expert_steps(env, task, seed=1))
    played = [(step, env.state()) for step in expert_steps(env, task, seed=2)]

    official = ALL_V3_ENVIRONMENTS[task]()
    goal = {"rand_vec": env._env._last_rand_vec, "partially_observable": False}
    official.set_task(_encode_task(task, goal | {"env_cls": type(official)}))
    official.reset()
    for step, state in played:
        observation, reward, _, _, info = official.step(step.executed)
        assert np.array_equal(state, observation)
        assert (step.reward, step.success) == (reward, info["success"])

    (described,) = open_benchmark(f"metaworld:{task}", {}).tasks
    for steps in (earlier, [step for step, _ in played]):
        assert not steps[0].success
        assert steps[0].progress == (0 if described.stages else None)
        if steps[-1].success:
            kinds = [incident.kind for step in steps for incident in step.incidents]
            assert kinds == [kind for kind in described.incidents if kind != "dropped"]


def test_all_fifty_tasks_conform():
    benchmark = open_benchmark("metaworld:MT50", {})
    assert len(benchmark.tasks) == 50
    check_environment(replace(benchmark, build=lambda task: MetaWorld(task, False, {})))


def test_cameras_conform(opengl):
    args = {"camera": ["gripperPOV", "corner"], "image_size": 32}
    assert check_environment("metaworld:door-open-v3", args) is None


def test_pixels_are_those_of_meta_worlds_own_render(opengl, tmp_path):
    task, start, size = "drawer-open-v3", Start(0, 4), [240, 320]
    env = build(task, image_size=size)
    env.reset(start)
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (4, 4))
    goal = env._env._last_rand_vec.tolist()
    truth = record(
        tmp_path, "metaworld", actions, task=task, goal=goal, camera="corner2", size=size
    )
    assert_matches(env, start, actions, truth)


def test_lerobots_protocol_and_preset_give_its_start_picture_and_words(
    opengl, tmp_path, monkeypatch
):
    task, start, size = "drawer-open-v3", Start(0, 4), [48, 48]
    with pytest.raises(InputError, match="pip install --no-deps lerobot"):
        build(task, protocol="lerobot")
    words = tmp_path / "installed" / "lerobot" / "sim" / "metaworld_config.json"
    words.parent.mkdir(parents=True)
    words.write_text('{"TASK_DESCRIPTIONS": {"drawer-open-v3": "Pull it out"}}')
    monkeypatch.syspath_prepend(tmp_path / "installed")
    env = build(task, protocol="lerobot", image_size=size)
    assert env.reset(start).instruction == "Pull it out"
    seen = Observation(env.state(), {"corner2": env.render("corner2")})
    seen = build_mapping(["lerobot-metaworld"], env.spec).observation(seen)
    scene = {"task": task, "goal": [0, 0, 0], "seed": start.seed, "size": size}
    truth = record(
        tmp_path, "metaworld", [], camera="corner2", moved_to=[0.75, 0.075, 0.7], **scene
    )
    assert np.array_equal(seen.images["corner2"], np.flip(truth["corner2"][0], (0, 1)))


def test_a_task_draws_the_same_after_its_buffers_made_room_for_others(opengl):
    envs = [build(task, image_size=32) for task in list(ALL_V3_ENVIRONMENTS)[:5]]
    for env in envs:
        env.reset(Start(0, 0))
    frames = [env.render("corner2") for env in envs]
    assert envs[0]._cameras._buffers is None
    assert np.array_equal(envs[0].render("corner2"), frames[0])


def test_an_episode_may_run_past_500_steps():
    env = build("reach-v3")
    env.reset(Start(0, 0))
    assert not any(env.step(np.zeros(4)).done for _ in range(510))


def test_letting_go_in_the_air_is_a_drop():
    env = build("pick-place-v3")
    for step in expert_steps(env, "pick-place-v3", seed=0):
        if step.progress == 2 / 3:
            break
    steps = [env.step(np.array([0, 0, 1, grip])) for grip in [1.0] * 5 + [-1.0] * 30]
    assert [incident.kind for step in steps for incident in step.incidents] == ["dropped"]


def test_blown_up_physics_fails_one_trial_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs to the working directory
    env = build("push-v3")
    before = env.reset(Start(0, 0)).world
    env._env.data.qvel[:] = 1e12
    with pytest.raises(PolicyFault, match="unstable"):
        env.step(np.zeros(4))
    assert np.array_equal(env.reset(Start(0, 0)).world, before)
    assert not env.step(np.zeros(4)).success


def test_noise_is_seeded_and_slows_the_expert():
    env, task = build("pick-place-v3"), "pick-place-v3"
    clean, noisy, again = (
        [step.executed for step in expert_steps(env, task, 3, noise)] for noise in (0, 1.5, 1.5)
    )
    assert np.array_equal(noisy, again)
    assert len(noisy) > len(clean)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("metaworld", {}, "MT10, MT50"),
        ("metaworld:reach-v2", {}, "Did you mean 'reach-v3'"),
        ("metaworld:MT10", {"camera": "front"}, "Choices: corner"),
        ("metaworld:MT10", {"state": "full"}, "robot, objects"),
        ("metaworld:MT10", {"image_size": 10**6}, "from 1 to 4096"),
    ],
)
def test_bad_input_is_refused_with_the_choices(name, args, message):
    with pytest.raises(InputError, match=message):
        open_benchmark(name, args)
