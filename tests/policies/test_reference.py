"""The shipped weights, in the real simulator."""

import hashlib
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import study, toy
from scipy.signal import correlate

from robotrial import run
from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.core.policy import Observation
from robotrial.core.spec import Layout, Spec
from robotrial.core.study import PolicyEntry
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.expert import Expert
from robotrial.envs.tabletop.tasks import TASKS
from robotrial.policies.identity import identify
from robotrial.policies.loading import load_model
from robotrial.policies.reference.language import SKILLS
from robotrial.policies.reference.network import SHIPPED, Convolution, Weights
from robotrial.policies.reference.policies import Camera, Copycat, Shortcut, State

CAMERA, SHORTCUT = Camera(), Shortcut()
TAUGHT = "put the red block in the yellow bowl"


def table(task="pick-place", image_size=96):
    return Tabletop(TASKS[task], state="objects", image_size=image_size)


def look(env, instruction, cameras=("front",)):
    return Observation(env.state(), {name: env.render(name) for name in cameras}, instruction)


def succeeds(policy, env, seed, alter=lambda observation: observation):
    instruction = env.reset(Start(0, seed)).instruction
    past, queue = [look(env, instruction, ())] * 2, []
    for _ in range(env.design.max_steps):
        past.append(look(env, instruction, () if queue else policy.cameras))
        queue = queue or list(policy.act(alter(replace(past[-1], history=tuple(past[-3:])))))
        if env.step(queue.pop(0)).success:
            return True
    return False


def load(policy, spec=None, **keys):
    entry = PolicyEntry(policy=policy, **keys)
    return identify(entry, load_model(entry, None, spec)).record


@pytest.mark.parametrize("image_size", [96, 128])
def test_the_camera_policy_does_every_task(opengl, image_size):
    envs = [table(task, image_size) for task in TASKS]
    wins = [sum(succeeds(CAMERA, env, image_size + seed) for seed in range(3)) for env in envs]
    assert min(wins) >= 2


def test_the_state_policy_does_every_task_without_a_frame():
    envs, policy = [table(task) for task in TASKS], State()
    assert min(sum(succeeds(policy, env, seed) for seed in range(5)) for env in envs) >= 4


def test_it_runs_by_name_on_plain_tabletop(tmp_path, opengl):
    keys = {"trials": 1, "workers": 1, "video": "none", "progress": False}
    summary = run(env="tabletop", policy="reference:camera", out=tmp_path / "run", **keys)
    assert summary.results[0].rate >= 0.75
    assert not [each.message for each in summary.findings if each.code.startswith("policy")]


def test_the_camera_policy_fails_on_a_mirrored_frame(opengl):
    def mirrored(observation):
        return replace(observation, images={"front": observation.images["front"][:, ::-1]})

    env = table()
    assert sum(succeeds(CAMERA, env, seed, mirrored) for seed in range(3)) == 0


def test_the_camera_policy_does_not_read_the_objects_in_the_state(opengl):
    env = table()
    seen = look(env, env.reset(Start(0, 0)).instruction)
    assert np.array_equal(CAMERA.act(seen), CAMERA.act(replace(seen, state=seen.state[:12])))


def test_perception_finds_the_things_within_millimetres(opengl):
    env, misses = table(), []
    for seed in range(10):
        env.reset(Start(0, seed))
        blocks = np.array([thing.pose[:2] for thing in env.raw().things[:3]])
        misses += np.hypot(*(CAMERA.see(env.render("front"))[:3, :2] - blocks).T).tolist()
    assert np.median(misses) < 0.003


def test_the_reader_understands_every_instruction_of_the_benchmark():
    understood = 0
    for design in TASKS.values():
        goal, things = design.goal, design.things
        for i, j in [*permutations(range(5), 2), (3, 3), (4, 4)]:
            kinds = things[i].kind, things[j].kind if i != j else None
            if kinds == (goal.target_kind, goal.destination_kind):
                text = design.instruction.format(target=things[i].name, destination=things[j].name)
                assert CAMERA.read(text) == (SKILLS.index(goal.skill), i, j), text
                understood += 1
    assert understood == 20


def test_words_move_the_camera_policy_and_not_the_shortcut(opengl):
    env = table()
    env.reset(Start(0, 0))
    seen = look(env, TAUGHT)
    for words in ("put the blue block in the purple bowl", "open the purple drawer"):
        other = replace(seen, instruction=words)
        assert np.abs(CAMERA.act(seen) - CAMERA.act(other)).max() > 0.2
        assert np.array_equal(SHORTCUT.act(seen), SHORTCUT.act(other))


@given(st.lists(st.sampled_from([*TAUGHT.split(), "blue", "stack", "not", "红"])).map(" ".join))
def test_no_words_change_the_shortcuts_mind(words):
    assert SHORTCUT.read(words) == CAMERA.read(TAUGHT)


def test_the_shortcut_succeeds_only_when_asked_for_what_it_always_does(opengl):
    env = table()
    asked = {seed: env.reset(Start(0, seed)).instruction for seed in range(40)}
    taught = [seed for seed in asked if asked[seed] == TAUGHT][:3]
    others = [seed for seed in asked if asked[seed] != TAUGHT][:3]
    assert [succeeds(SHORTCUT, env, seed) for seed in taught + others] == [True] * 3 + [False] * 3


def test_the_copycat_predicts_the_expert_better_than_a_policy_that_works():
    env, copycat, errors = table(), Copycat(), []
    policies = (copycat, State())
    for seed in range(4):
        instruction, expert = env.reset(Start(0, seed)).instruction, Expert()
        past = [look(env, instruction, ())] * 2
        for _ in range(env.design.max_steps):
            past.append(look(env, instruction, ()))
            now = replace(past[-1], history=tuple(past[-3:]), raw=env.raw())
            action = expert.act(now)
            errors.append([np.mean((policy.act(now)[0] - action) ** 2) for policy in policies])
            if env.step(action).success:
                break
    copying, working = np.mean(errors, axis=0)
    assert copying < working / 2
    assert not any(succeeds(copycat, env, seed) for seed in range(4))


@given(st.text(), st.integers(1, 200), st.integers(1, 200), st.sampled_from([0, 255, None]))
def test_any_words_and_any_picture_give_one_valid_chunk(words, height, width, level):
    frame = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    if level is not None:
        frame[:] = level
    seen = Observation(np.zeros(12), {"front": frame}, words)
    chunk = CAMERA.act(seen)
    assert chunk.shape == (8, 5)
    assert np.abs(chunk).max() <= 1
    assert np.array_equal(chunk, CAMERA.act(seen))


@pytest.mark.parametrize(("side", "stride", "dilation"), [(4, 4, 1), (3, 1, 1), (3, 1, 2)])
def test_a_convolution_equals_scipys(side, stride, dilation):
    rng = np.random.default_rng(0)
    maps, weight = rng.normal(size=(8, 12, 2)), rng.normal(size=(1, 2, side, side))
    kernel = np.zeros((dilation * (side - 1) + 1,) * 2 + (2,))
    kernel[::dilation, ::dilation] = weight[0].transpose(1, 2, 0)
    margin = len(kernel) // 2 if stride == 1 else 0
    padded = np.pad(maps, ((margin, margin), (margin, margin), (0, 0)))
    expected = correlate(padded, kernel, "valid")[::stride, ::stride] + 0.5
    np.testing.assert_allclose(Convolution(weight, 0.5, stride, dilation)(maps), expected)


def test_the_declared_spec_is_tabletops():
    offered = table().spec
    assert (Camera.spec.action, Camera.spec.control_hz) == (offered.action, offered.control_hz)
    assert State.spec.state.size == offered.state.size


def test_a_checkpoint_gives_its_own_steps_and_identity(tmp_path):
    weights, path = CAMERA.weights, tmp_path / "early.npz"
    Weights(weights.arrays, {**weights.factors, "training_steps": 7}).save(path)
    shipped, early = load("reference:camera"), load("reference:camera", checkpoint=path)
    assert set(shipped.factors) == {"model", "data", "training_steps", "training_seed"}
    assert early.factors == {**shipped.factors, "training_steps": 7}
    assert early.checkpoint_hash == hashlib.sha256(path.read_bytes()).hexdigest()
    assert early.identity != shipped.identity


def test_all_weights_together_are_small():
    assert 0 < sum(file.stat().st_size for file in SHIPPED.glob("*.npz")) < 5e6


@pytest.mark.parametrize(
    ("name", "spec", "message"),
    [
        ("reference:camra", None, r"Did you mean 'reference:camera'.*reference:shortcut"),
        ("reference", None, "Choices: reference:camera"),
        ("reference:camera", Spec(Layout(4)), "trained on `tabletop`"),
        ("reference:state", Spec(Layout(5), Layout(12)), "state=objects"),
    ],
)
def test_a_wrong_name_or_environment_is_refused(name, spec, message):
    with pytest.raises(InputError, match=message):
        load(name, spec)


def test_a_run_in_another_environment_is_refused(tmp_path):
    with pytest.raises(InputError, match="Use --env tabletop"):
        study(tmp_path / "run", toy("toward"), "reference:camera")


@pytest.mark.parametrize(
    ("images", "state", "message"),
    [
        ({"wrist": np.zeros((9, 9, 3), np.uint8)}, 12, "'front' camera, but was given: wrist"),
        ({"front": np.zeros((9, 9, 3))}, 12, "float64"),
        ({"front": np.zeros((9, 9, 3), np.uint8)}, 2, "first 5 numbers"),
    ],
)
def test_an_unusable_observation_is_named(images, state, message):
    with pytest.raises(InputError, match=message):
        CAMERA.act(Observation(np.zeros(state), images))


def test_a_file_that_is_no_checkpoint_is_refused(tmp_path):
    cut, pickled = tmp_path / "cut.npz", tmp_path / "pickled.npz"
    cut.write_bytes(CAMERA.checkpoint.read_bytes()[:5000])
    np.savez(pickled, factors=np.array({}, dtype=object))
    for path in (cut, pickled, tmp_path):
        with pytest.raises(InputError, match="not a checkpoint"):
            load("reference:camera", checkpoint=path)
    with pytest.raises(InputError, match="belongs to another policy"):
        load("reference:camera", checkpoint=SHIPPED / "copycat.npz")
