"""A world action model behind `robotrial serve`."""

from contextlib import closing, contextmanager
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_equal
from policies.remote.stand_ins import observation

from robotrial.api.serve import serving
from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.core.policy import Future, Prediction
from robotrial.policies.members import read_traits
from robotrial.policies.remote import connect


class Minimal:
    stateless = True

    def act(self, observation):
        return self.predict(observation, 0)

    def predict(self, observation, seed):
        frames = np.random.default_rng(seed).integers(0, 256, (2, 400, 400, 3), np.uint8)
        return Prediction(np.full((1, 2), seed), Future((1, 2), images={"front": frames}))


class Able:
    """It has every ability, and a memory."""

    coupling = "sequential"
    supports = ("skip", "inject")

    def __init__(self):
        self.sampling = {"video_steps": 3}

    def reset(self, seed):
        self.memory = float(seed)

    def observe(self, observation, executed):
        self.memory += observation.step + (0 if executed is None else executed.sum())

    def act(self, observation):
        return self.predict(observation, 0)

    def predict(self, observation, seed, future="own", sampling=None):
        steps = (sampling or self.sampling)["video_steps"]
        if steps > 9:
            raise ValueError("too many steps")
        random = np.random.default_rng(seed)
        actions = random.normal(self.memory, 1, (4, 2))
        if future == "skip":
            return Prediction(actions)
        if future == "own":
            future = Future((2, 4), random.normal(0, steps, (2, 3)).astype(np.float16))
        return Prediction(actions + future.latent[1, 0], future, {"video_steps": steps})

    def encode(self, observation, later):
        return Future((2, 4), np.array([[each.step + self.memory] * 3 for each in later]))

    def decode(self, future):
        frames = np.abs(future.latent).astype(np.uint8)[:, None, None]
        return replace(future, images={"front": frames}, states=2 * future.latent)

    def dream(self, observation, prediction):
        return replace(observation, state=prediction.future.latent[0], step=observation.step + 2)


@contextmanager
def served(policy, **args):
    with serving(policy) as url, closing(connect(url, args)) as client:
        client.reset(0)
        yield client


def every_call(policy):
    results = []
    for seed in (3, 4):
        policy.reset(seed)
        for step in range(3):
            seen = observation("front", step=step)
            policy.observe(seen, np.ones(2) if step else None)
            real = policy.encode(seen, [observation("front", step=step + n) for n in (2, 4)])
            own = policy.predict(seen, 5, sampling={"video_steps": 2})
            results += [real, own, policy.decode(own.future), policy.dream(seen, own)]
            results += [policy.predict(seen, 6, future) for future in ("skip", real)]
    plain = [asdict(each) for each in results]
    for each in plain:
        each.get("cost", {}).pop("transit_ms", None)
    return plain


def test_every_method_gives_what_it_gives_in_process():
    with served(Able()) as client:
        assert_equal(every_call(client), every_call(Able()))
        assert client.predict(observation(), 0).future.latent.dtype == np.float16


@pytest.mark.parametrize("policy", [Able(), Minimal(), lambda observation: [0.0]])
def test_the_client_declares_what_the_model_declares(policy):
    here = read_traits(policy, None)
    with served(policy) as client:
        there = read_traits(client, None)
        assert (there.abilities, there.coupling) == (here.abilities, here.coupling)
        assert there.sampling == here.sampling
        for name in ("predict", "encode", "decode", "dream"):
            assert hasattr(client, name) == hasattr(policy, name)


def test_a_future_crosses_only_for_predict_and_within_the_limit():
    with served(Minimal(), max_megabytes=0.5) as client:
        assert client.act(observation()).future is None
        with pytest.raises(RigFault, match="max_megabytes"):
            client.predict(observation(), 1)
    with served(Minimal()) as client:
        assert client.predict(observation(), 1).future.images["front"].nbytes > 2**19


def test_a_failed_call_is_the_models_fault_and_keeps_its_memory():
    with served(Able()) as client:
        client.observe(observation(step=7), None)
        before = client.predict(observation(), 1).actions
        with pytest.raises(PolicyFault, match="too many steps"):
            client.predict(observation(), 1, sampling={"video_steps": 10})
        assert_equal(client.predict(observation(), 1).actions, before)


@pytest.mark.parametrize(
    ("output", "fault", "words"),
    [
        (np.zeros(2), InputError, "gave a ndarray, not a robotrial.Prediction"),
        (Prediction(np.zeros(2), Future((1,), np.array([object()]))), PolicyFault, "cannot cross"),
    ],
)
def test_what_is_no_plain_prediction_is_refused(output, fault, words):
    policy = Minimal()
    policy.predict = lambda observation, seed: output
    with served(policy) as client, pytest.raises(fault, match=words):
        client.predict(observation(), 0)


def test_only_declared_methods_can_be_called():
    with served(Minimal()) as client:
        with pytest.raises(InputError, match="cannot `encode`"):
            client._encode(observation(), [])
        with pytest.raises(InputError, match="cannot read the question"):
            client._call("reset", observation())
