"""The shipped world action models, in the real simulator."""

from dataclasses import replace
from importlib.util import find_spec
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robotrial import run
from robotrial.api.serve import serving
from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.core.policy import Future, Observation
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.tasks import TASKS
from robotrial.policies.imagining import call_seed, masked, shuffled
from robotrial.policies.reference.network import Perceptron
from robotrial.policies.reference.world import WEIGHTS, Bystander, Dreamer
from robotrial.store import read_steps

DREAMER, BYSTANDER = Dreamer(), Bystander()


def play(env, seed, ask):
    """Whether it succeeded, and each call: observation, prediction, observations at the offsets."""
    instruction, calls = env.reset(Start(0, seed)).instruction, []

    def look(step):
        return Observation(env.state(), {"front": env.render("front")}, instruction, step)

    now = look(0)
    while now.step < 96:
        prediction, later = ask(now, 1000 * seed + now.step), []
        for offset, action in enumerate(prediction.actions, 1):
            if env.step(action).success:
                return True, calls
            if offset == 8 or (seed < 2 and offset % 2 == 0):
                later.append(look(now.step + offset))
        calls.append((now, prediction, later))
        now = later[-1]
    return False, calls


@pytest.fixture(scope="module")
def table(opengl):
    env = Tabletop(TASKS["pick-place"], image_size=96)
    yield env
    env.close()


@pytest.fixture(scope="module")
def trials(table):
    return [play(table, seed, DREAMER.predict)[1][:4] for seed in range(2)]


def rms(difference):
    return np.sqrt(np.mean(np.square(difference)))


def test_both_do_the_task_and_only_the_dreamer_needs_its_future(table):
    def wins(ask, env=table, trials=4):
        return sum(play(env, seed, ask)[0] for seed in range(2, 2 + trials))

    blank = Future((2, 4, 6, 8), np.zeros((4, 29)))
    assert wins(DREAMER.predict, Tabletop(TASKS["pick-place"])) >= 3
    assert wins(lambda now, seed: BYSTANDER.predict(now, seed, blank)) >= 3
    assert wins(lambda now, seed: DREAMER.predict(now, seed, blank), trials=1) == 0


@pytest.mark.parametrize("model", [DREAMER, BYSTANDER])
def test_all_noise_comes_from_the_seed(trials, model):
    now = trials[0][1][0]
    model.reset(5)
    own, other = (model.predict(now, seed) for seed in (call_seed(5, now.step), 1))
    assert_array_equal(model.act(now), own.actions)
    assert_array_equal(model.predict(now, 1, other.future).actions, other.actions)
    assert (own.actions != other.actions).any()
    assert (own.future.latent != other.future.latent).any()


def test_a_donors_future_gives_the_dreamer_the_donors_actions(trials):
    before, after = [], []
    for (now, own, _), (then, donor, later) in product(*trials):
        before.append(own.actions - donor.actions)
        after.append(DREAMER.predict(now, 0, DREAMER.encode(then, later)).actions - donor.actions)
    assert rms(after) < 0.4 * rms(before)


def test_no_future_changes_the_bystanders_actions(trials):
    now = trials[0][0][0]
    own = BYSTANDER.predict(now, 3)
    assert_array_equal(DREAMER.predict(now, 3, "skip").actions, own.actions)
    for future in (masked(own.future), shuffled(own.future, 0), trials[1][2][1].future):
        assert_array_equal(BYSTANDER.predict(now, 3, future).actions, own.actions)
        assert rms(DREAMER.predict(now, 3, future).actions - own.actions) > 0.1


def test_imagined_frames_are_nearer_the_real_ones_than_the_present_is(trials):
    imagined, copied = [], []
    for now, prediction, later in (call for trial in trials for call in trial):
        real = np.array([each.images["front"] for each in later], dtype=float)
        imagined.append(rms(DREAMER.decode(prediction.future).images["front"] - real))
        copied.append(rms(now.images["front"] - real))
    assert np.mean(imagined) < 0.8 * np.mean(copied)


def test_a_dream_is_an_observation_at_the_end_of_the_chunk(trials):
    now, prediction, later = trials[0][0]
    large = replace(now, images={"front": now.images["front"].repeat(2, 0).repeat(2, 1)})
    dreamt = DREAMER.dream(large, prediction)
    assert (dreamt.step, dreamt.images["front"].shape) == (8, (192, 192, 3))
    assert_allclose(dreamt.state[:3], later[-1].state[:3], atol=0.025)
    next_move = (DREAMER.predict(each, 0).actions[:, :3] for each in (dreamt, later[-1]))
    assert rms(np.subtract(*next_move)) < 0.3


@pytest.mark.parametrize(("future", "video_steps"), [("own", 3), ("skip", 0)])
def test_the_cost_counts_the_calls_that_ran(trials, monkeypatch, future, video_steps):
    calls, call = [], Perceptron.__call__
    monkeypatch.setattr(Perceptron, "__call__", lambda *a: calls.append(1) or call(*a))
    cost = DREAMER.predict(trials[0][0][0], 0, future, {"video_steps": 3, "action_steps": 5}).cost
    perception = 1
    assert cost == {
        "video_steps": video_steps,
        "action_steps": 5,
        "network_calls": len(calls) + perception,
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"future": "skip"}, "no action-only mode"),
        ({"future": "mine"}, "Unknown future 'mine'"),
        ({"future": Future((1, 2), np.zeros((2, 3)))}, r"\(1, 2\).*\(2, 3\).*\(2, 4, 6, 8\).*29"),
        ({"future": Future((2, 4, 6, 8))}, "no latent"),
        ({"sampling": {"steps": 2}}, "Unknown step count 'steps'"),
        ({"sampling": {"video_steps": 0}}, "from 1 to 1000, not 0"),
    ],
)
def test_what_cannot_be_honoured_is_refused(trials, arguments, words):
    with pytest.raises(InputError, match=words):
        BYSTANDER.predict(trials[0][0][0], 0, **arguments)


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 2_000_000


def test_a_treated_study_gives_the_same_steps_through_a_server(tmp_path, opengl, missing):
    if not (find_spec("msgpack") and find_spec("websockets")):
        missing("the serve extra")
    with serving("reference:dreamer") as url:
        for name, policy in (("here", Dreamer()), ("there", url)):
            run(
                env="tabletop:pick-place",
                env_args={"image_size": 96},
                policy=policy,
                axes=["future=donor"],
                trials=1,
                max_steps=16,
                workers=1,
                out=tmp_path / name,
                progress=False,
            )
    here, there = (
        np.array([read_steps(tmp_path / name, trial).executed for trial in range(2)])
        for name in ("here", "there")
    )
    assert_array_equal(here, there)
    assert rms(here[0] - here[1]) > 0.1
