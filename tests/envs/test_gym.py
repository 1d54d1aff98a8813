import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.envs import check_environment, open_benchmark
from robotrial.envs.gym.spaces import Actions, Observations

NESTED = spaces.Dict(
    [
        ("z", spaces.Box(-1, 2, (2, 2))),
        ("a", spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)])),
        ("m", spaces.MultiDiscrete([2, 5])),
    ]
)


class Walk(gymnasium.Env):
    action_space = spaces.Box(-1, 1, (1,))
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, info=None, goal=3):
        self.info, self.goal = info, goal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(0, 0.5, 1)
        return self.position, {}

    def step(self, action):
        self.position += action
        there = self.position[0] > self.goal
        return self.position, 1.0, there, False, self.info or {}


def built(source, **args):
    benchmark = open_benchmark(source, args)
    env = benchmark.build(benchmark.tasks[0].name)
    env.reset(Start(0, 5))
    return env


def walk(steps, **args):
    env = built(Walk, max_episode_steps=9, **args)
    return [env.step(np.ones(1)).success for _ in range(steps)]


@given(st.integers(0, 2**31))
def test_the_state_is_what_gymnasium_flattens(seed):
    NESTED.seed(seed)
    sample = NESTED.sample()
    assert np.array_equal(Observations(NESTED).state(sample), spaces.flatten(NESTED, sample))


@given(st.lists(st.floats(-9, 9), min_size=9, max_size=9))
def test_any_vector_becomes_the_member_that_is_reported(numbers):
    actions = Actions(NESTED)
    member, executed = actions.convert(np.array(numbers))
    assert NESTED.contains(member)
    assert executed.tolist() == [
        *member["z"].ravel(),
        member["a"][0],
        *member["a"][1],
        *member["m"],
    ]
    nearest = np.clip(numbers, actions.layout.low, actions.layout.high)
    assert np.abs(executed - nearest).max() <= 0.5


def test_images_become_cameras_and_text_the_instruction():
    space = spaces.Dict(
        arm=spaces.Box(0, 1, (2,)),
        goal=spaces.Text(9),
        pixels=spaces.Dict(
            side=spaces.Box(0, 255, (3, 8, 10), np.uint8),
            top=spaces.Box(0, 255, (12, 8, 3), np.uint8),
        ),
    )
    split, sample = Observations(space), space.sample()
    assert split.cameras == {"pixels.side": (8, 10), "pixels.top": (12, 8)}
    assert np.array_equal(split.image(sample, "pixels.side")[..., 1], sample["pixels"]["side"][1])
    assert np.array_equal(split.state(sample), sample["arm"])
    assert split.text(sample) == sample["goal"]


def test_cartpole_matches_gymnasium_step_for_step():
    env, bare = (
        built("gym:CartPole-v1", min_return=5, render_mode=None),
        gymnasium.make("CartPole-v1"),
    )
    bare.reset(seed=5)
    for index in range(1, 99):
        step, (observation, _, terminated, _, _) = env.step(np.array([0.8])), bare.step(1)
        assert np.array_equal(env.state(), observation)
        assert (step.executed, step.done, step.success) == ([1], terminated, index >= 5)
        if terminated:
            return
    pytest.fail("the pole never fell")


@pytest.mark.parametrize("source", ["gym:Pendulum-v1", gymnasium.make("Pendulum-v1")])
def test_the_step_limit_is_read_and_left_to_the_loop(source):
    assert open_benchmark(source, {}).tasks[0].max_steps == 200
    env = built(source)
    assert not any(env.step(np.zeros(1)).done for _ in range(250))


def test_success_comes_from_where_it_is_declared():
    assert walk(1) == [None]
    assert walk(1, info={"is_success": np.float32(1)}) == [True]
    assert walk(1, info={"success": False}) == [False]
    assert walk(1, info={"success": False, "won": True}, success="won") == [True]
    assert walk(1, info={"success": True}, success="won") == [None]
    assert walk(3, success="terminated") == [False, False, True]
    assert walk(3, min_return=2) == [False, True, True]


@pytest.mark.parametrize("value", [0.3, "False", [1, 0]])
def test_a_signal_that_is_only_truthy_is_not_a_success(value):
    with pytest.raises(InputError, match="true or false"):
        walk(1, info={"success": value})


def test_a_function_takes_its_own_arguments_beside_ours():
    def limited(goal):
        return gymnasium.wrappers.TimeLimit(Walk(goal=goal), 40)

    args = {"goal": 9, "success": "terminated", "hold": [0], "control_hz": 5, "instruction": "go"}
    assert check_environment(limited, args) is None
    env = built(limited, **args)
    assert (env.spec.hold, env.spec.control_hz, env.max_steps) == ((0,), 5, 40)
    assert env.reset(Start(0, 1)).instruction == "go"


def test_a_wrapper_class_is_an_environment_too():
    class Limited(gymnasium.Wrapper):
        def __init__(self, steps):
            super().__init__(gymnasium.wrappers.TimeLimit(Walk(), steps))

    assert open_benchmark(Limited, {"steps": 6}).tasks[0].max_steps == 6


def test_a_change_that_copying_would_lose_is_refused():
    class Rebuilt(Walk, gymnasium.utils.EzPickle):
        def __init__(self):
            Walk.__init__(self)
            gymnasium.utils.EzPickle.__init__(self)

    env = Rebuilt()
    env.reset(seed=0)
    assert built(env, max_episode_steps=9).raw().shape == (1,)
    env.goal = 30
    with pytest.raises(InputError, match="`goal` was changed"):
        built(env, max_episode_steps=9)


def test_what_is_not_declared_is_unknown():
    spec = built(Walk, max_episode_steps=9).spec
    assert (spec.hold, spec.control_hz, spec.cameras) == (None, None, {})


@pytest.mark.parametrize(
    ("source", "args", "message"),
    [
        ("gym", {}, "gym:ID"),
        ("gym:Cartpole-v1", {}, "Did you mean 'CartPole-v1'"),
        ("gym:no_such_package:A-v0", {}, "Install its package"),
        ("gym:CartPole-v1", {"gravity": 1}, "unexpected keyword argument 'gravity'"),
        ("gym:CartPole-v1", {"hold": [0, 0]}, "an action has 1"),
        ("gym:CartPole-v1", {"hold": "zero"}, "list of numbers"),
        ("gym:CartPole-v1", {"control_hz": 0}, "above 0"),
        ("gym:CartPole-v1", {"min_return": "a lot"}, "must be a number"),
        ("gym:CartPole-v1", {"min_return": 1, "success": "x"}, "either"),
        (Walk, {}, "no step limit"),
        (Walk(), {"goal": 1}, "Unknown argument"),
        (gymnasium.wrappers.Autoreset(Walk()), {}, "Autoreset"),
    ],
)
def test_bad_input_is_refused_with_the_fix(source, args, message):
    with pytest.raises(InputError, match=message):
        open_benchmark(source, args)


def test_a_space_of_no_fixed_length_is_refused():
    with pytest.raises(InputError, match="no fixed length"):
        Observations(spaces.Dict(seen=spaces.Sequence(spaces.Discrete(2))))
