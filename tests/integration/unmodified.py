"""Runs a simulator as shipped, without robotrial, as the truth for the adapters.

It gets a process of its own, because each simulator assumes that it has the only OpenGL context.
"""

import gc
import json
import subprocess
import sys

import numpy as np

# Not as a script, whose neighbour `libero` would hide the real package.
RUN = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


def record(folder, simulator, actions, **settings):
    """States and frames from the reset on, and each step's reward."""
    result = folder / "unmodified.npz"
    request = json.dumps([simulator, np.asarray(actions).tolist(), settings, str(result)])
    subprocess.run(
        [sys.executable, "-c", RUN, __file__], input=request, text=True, check=True, cwd=folder
    )
    return dict(np.load(result))


def assert_matches(env, start, actions, truth, reward_error=0):
    """The adapter gives the same bits, even though it has just played another episode."""
    env.reset(type(start)(start.index + 1, start.seed + 1))
    env.step(np.array(actions[0]))
    env.render(next(iter(env.spec.cameras)))
    env.reset(start)
    for index in range(len(actions) + 1):
        if index:
            reward = env.step(np.array(actions[index - 1])).reward
            assert abs(reward - truth["reward"][index]) <= reward_error
        np.testing.assert_array_equal(env.state(), truth["state"][index])
        for camera in env.spec.cameras:
            np.testing.assert_array_equal(env.render(camera), truth[camera][index])
    for key in ("state", *env.spec.cameras):
        assert not np.array_equal(truth[key][1], truth[key][-1]), f"{key} never changed"


def _gymnasium(env, seed, actions, read):
    yield read(env.reset(seed=seed)[0]) | {"reward": 0}
    for action in actions:
        observation, reward, *_ = env.step(action)
        yield read(observation) | {"reward": reward}


def pusht(actions, seed):
    import gymnasium

    env = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
    return _gymnasium(env, seed, actions, lambda o: {"state": o["agent_pos"], "image": o["pixels"]})


def aloha(actions, seed, name):
    import gymnasium

    env = gymnasium.make(f"gym_aloha:gym_aloha/{name}", obs_type="pixels_agent_pos")
    return _gymnasium(env, seed, actions, lambda o: {"state": o["agent_pos"]} | o["pixels"])


def fetch(actions, seed, **size):
    """Each frame is from a replay that is not drawn before, since drawing changes the episode."""
    import gymnasium

    env = gymnasium.make("gymnasium_robotics:FetchPush-v4", render_mode="rgb_array", **size)
    for steps in range(len(actions) + 1):
        *_, last = _gymnasium(
            env,
            seed,
            actions[:steps].astype(np.float32),
            lambda o: {"state": gymnasium.spaces.flatten(env.observation_space, o)},
        )
        yield last | {"render": env.render()}


def metaworld(actions, task, goal, camera, size, moved_to=None, seed=None):
    from metaworld import _encode_task
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS

    kind = ALL_V3_ENVIRONMENTS[task]
    env = kind(render_mode="rgb_array", camera_name=camera, height=size[0], width=size[1])
    data = {"env_cls": kind, "rand_vec": np.array(goal), "partially_observable": False}
    env.set_task(_encode_task(task, data))
    if seed is not None:  # goals drawn at each placing, as LeRobot has it
        env._freeze_rand_vec, env.seeded_rand_vec = False, True
        env.seed(seed)
    if moved_to:
        env.model.cam_pos[2] = moved_to  # by its number, as LeRobot does
    return _gymnasium(env, None, actions, lambda o: {"state": o[:4], camera: env.render()})


def _robosuite(env, first, actions):
    def read(observation, reward, *_):
        keys = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")
        return {
            "state": np.concatenate([observation[key] for key in keys]),
            "agentview": observation["agentview_image"][::-1],
            "wrist": observation["robot0_eye_in_hand_image"][::-1],
            "reward": reward,
        }

    yield read(first, 0)
    for action in actions:
        yield read(*env.step(action))


def robosuite(actions, seed, task):
    import robosuite

    env = robosuite.make(task, robots="Panda", camera_names=["agentview", "robot0_eye_in_hand"])
    np.random.seed(seed)  # noqa: NPY002
    return _robosuite(env, env.reset(), actions)


def libero(actions, seed, task, index, assets):
    """The usual evaluation script's steps."""
    import libero.libero
    from libero.libero.benchmark import get_benchmark
    from libero.libero.envs import OffScreenRenderEnv

    libero.libero._assets_path_cache = assets
    suite = get_benchmark("libero_spatial")()
    bddl = suite.get_task_bddl_file_path(task)
    env = OffScreenRenderEnv(bddl_file_name=bddl, camera_heights=256, camera_widths=256)
    env.seed(seed)
    env.reset()
    env.set_init_state(suite.get_task_init_states(task)[index])
    for _ in range(10):
        observation, *_ = env.step([0, 0, 0, 0, 0, 0, -1])
    return _robosuite(env, observation, actions)


if __name__ == "__main__":
    # A hard reset of robosuite drops its render context. If that is collected after the next one
    # is made, it takes the new one's buffers along, and every frame is noise.
    gc.disable()
    simulator, actions, settings, result = json.load(sys.stdin)
    rows = list(globals()[simulator](np.array(actions), **settings))
    np.savez(result, **{key: [row[key] for row in rows] for key in rows[0]})
