import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from policies.remote import models
from policies.remote.stand_ins import HOST, client, observation, port_of, served_by_process
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect as open_websocket

from robotrial.api.serve import serve, serving
from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.core.policy import Calibration
from robotrial.core.spec import Layout, Part, Spec
from robotrial.policies.model import Model
from robotrial.policies.remote import connect, desk

WANDERER = f"{models.__file__}:Wanderer"


def still(observation):
    return np.zeros(2)


class Counter:
    def reset(self, seed):
        self.count = seed

    def act(self, observation):
        self.count += 1
        return [self.count]


def raw_connection(url, **options):
    sock = socket.create_connection((HOST, port_of(url)))
    url = url.replace("robotrial", "ws")
    return open_websocket(url, sock=sock, subprotocols=["robotrial.1"], **options)


def test_the_whole_observation_arrives_and_is_the_policys_to_change():
    got = []

    def policy(seen):
        got.append(asdict(seen))
        seen.images["front"][:] = 0
        return np.zeros(2)

    seen = replace(
        observation("front", "wrist", step=3),
        raw={"objects": [np.arange(3), 1.5], "name": "cube"},
        history=(observation("front", step=2),),
        depth={"front": np.ones((6, 4), np.float32)},
        calibration={"front": Calibration(np.eye(3), np.eye(4))},
    )
    with serving(policy) as url, client(url) as remote:
        remote.act(seen)
        with pytest.raises(InputError, match="same process"):
            remote.act(replace(seen, raw=object()))
    assert_equal(got, [asdict(seen)])


def test_the_client_declares_what_the_policy_does():
    policy = models.Wanderer()
    policy.cameras, policy.depth, policy.history = ("a", "b"), ("a",), 2
    policy.action_steps, policy.ensemble, policy.privileged = 3, 0.01, True
    action = Layout.of(Part("hand", gripper="high_closes"), limit=np.inf)
    policy.spec = Spec(action, cameras={"a": (4, 6)}, control_hz=20)
    policy.factors, policy.dataset_revision = {"model": "tiny", "training_steps": 5}, "v2"
    with serving(policy) as url, client(url) as remote:
        assert Model(remote).traits == replace(Model(policy).traits, remote=True, shares_state=True)
        assert (remote.factors, remote.dataset_revision) == (policy.factors, "v2")
        assert remote.identity is None
    with serving(models.Jitter()) as url, client(url) as remote:
        traits = Model(remote).traits
        assert (traits.shares_state, traits.stateless, traits.observes) == (False, False, False)


def test_the_models_own_time_is_not_transit():
    def slow(seen):
        time.sleep(0.05)
        return np.zeros(2)

    with serving(slow) as url, client(url) as remote:
        began = time.perf_counter()
        transit = remote.act(observation()).cost["transit_ms"]
        assert 0 < transit <= (time.perf_counter() - began) * 1000 - 50


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(desk, "LAPSE_S", 3600)


def test_a_silent_trial_gives_way_and_never_meets_the_next_ones_state(monkeypatch):
    monkeypatch.setattr(desk, "LAPSE_S", 0.05)
    with serving(Counter) as url, client(url) as silent, client(url) as other:
        silent.act(observation())
        time.sleep(0.1)
        assert silent.act(observation()).actions == 2  # no one else wanted the model
        assert other.act(observation()).actions == 1
        with pytest.raises(RigFault, match="another client"):
            silent.act(observation())
        assert other.act(observation()).actions == 2


class Sampler:
    def act(self, seen):
        return self.act_batch([seen])[0]

    def act_batch(self, batch):
        return [seen.state + np.random.normal(size=8) for seen in batch]  # noqa: NPY002


class OnePromptForAll(Sampler):
    def act_batch(self, batch):
        return super().act_batch([batch[0]] * len(batch))


class Remembering(Sampler):
    last = 0

    def act(self, seen):
        action, self.last = self.last + seen.state, seen.state
        return action


def test_a_served_batch_that_mixes_trials_is_refused_and_a_sound_one_is_not():
    def two_calls(policy):
        with serving(policy) as url, client(url) as remote:
            return [remote.act(observation(step=step)).actions for step in range(2)]

    assert np.shape(two_calls(Sampler)) == (2, 1, 8)
    with pytest.raises(InputError, match="depends on the rest of its batch"):
        two_calls(OnePromptForAll)
    with pytest.raises(InputError, match="depend on earlier calls"):
        two_calls(Remembering)


def test_a_second_trial_waits_and_never_touches_the_first_ones_state(patient):
    with serving(Counter) as url, client(url) as first, client(url) as second:
        second.reset(100)
        assert first.act(observation()).actions == 1
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(second.act, observation())
            assert [first.act(observation()).actions.item() for _ in range(20)] == [*range(2, 22)]
            assert not waiting.done()
            first.release()
            assert waiting.result().actions == 101


def test_a_client_that_dies_releases_its_trial(patient):
    with serving(Counter) as url, client(url) as dying, client(url) as other:
        dying.act(observation())
        dying._link._socket.shutdown(socket.SHUT_RDWR)
        assert other.act(observation()).actions == 1


def test_a_batch_runs_across_connections_and_each_gets_its_own_answer():
    sizes = []

    class Batcher:
        def act(self, seen):
            return self.act_batch([seen])[0]

        def act_batch(self, batch):
            sizes.append(len(batch))
            time.sleep(0.01)
            return [[seen.step] for seen in batch]

    def ask(first):
        with client(url) as remote:
            together.wait()
            return [remote.act(observation(step=first + n)).actions.item() for n in range(10)]

    together = threading.Barrier(4)
    with serving(Batcher) as url, ThreadPoolExecutor(4) as pool:
        with client(url) as remote:
            for step in range(2):  # the server's own check of batches
                remote.act(observation(step=step))
        sizes.clear()
        answers = list(pool.map(ask, range(0, 40, 10)))
    assert np.ravel(answers).tolist() == list(range(40))
    assert (sum(sizes), max(sizes) > 1) == (40, True)


@pytest.mark.parametrize(
    ("error", "fault"),
    [(KeyError("wrist"), PolicyFault), (RuntimeError("CUDA out of memory"), RigFault)],
)
def test_a_fault_keeps_its_kind_and_the_server_goes_on(error, fault):
    def fragile(seen):
        if seen.step:
            raise error
        return [1.0]

    with serving(fragile) as url, client(url) as remote:
        with pytest.raises(fault, match=rf"{error.args[0]}.*test_server\.py, line"):
            remote.act(observation(step=1))
        remote.reset(0)
        assert remote.act(observation()).actions == 1


def test_the_identity_follows_arguments_and_weights(tmp_path):
    weights = tmp_path / "weights.bin"

    def identity(content, **options):
        weights.write_bytes(content)
        with serving(WANDERER, checkpoint=weights, **options) as url, client(url) as remote:
            return remote.identity

    same = identity(b"one")
    assert same == identity(b"one")
    assert len({None, same, identity(b"other"), identity(b"one", args={"gain": 2})}) == 4


def test_a_restart_with_another_model_stops_the_run_and_with_the_same_does_not():
    with serving(WANDERER) as url:
        remote = connect(url, {})
    with closing(remote):
        with serving(WANDERER, port=port_of(url)):
            remote.reset(0)
            assert remote.act(observation()).actions.shape == (3, 5)
        other = serving(WANDERER, port=port_of(url), args={"gain": 2})
        with other, pytest.raises(InputError, match="another model"):
            remote.reset(0)


def test_other_machines_are_never_served_without_a_token(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    with pytest.raises(InputError, match=r"needs a token.*ROBOTRIAL_TOKEN"):
        serve("never_loaded.py:Policy", host="0.0.0.0")


def test_only_the_right_token_gets_in(monkeypatch):
    with serving(still, token="s3cret") as url:
        for args in ({}, {"token": "s3cre"}, {"token": "s3cret2"}):
            with pytest.raises(InputError, match="ROBOTRIAL_TOKEN") as caught:
                connect(url, args)
            assert "s3cre" not in str(caught.value)
        monkeypatch.setenv("ROBOTRIAL_TOKEN", "s3cret")
        with client(url) as remote:
            assert_array_equal(remote.act(observation()).actions, [[0, 0]])


def test_a_web_page_is_refused():
    with serving(still) as url:
        with pytest.raises(InvalidStatus, match="403"), raw_connection(url, origin="null"):
            pass
        with raw_connection(url) as connection:
            assert b"traits" in connection.recv(20)


@pytest.mark.parametrize("frame", [b"\xc1", "text", b"\x80"])
def test_a_malformed_question_is_answered_and_harms_no_one_else(frame):
    with serving(Counter) as url, client(url) as remote:
        remote.act(observation())
        with raw_connection(url) as connection:
            connection.recv(20)
            connection.send(frame)
            assert b"cannot read the question" in connection.recv(20)
        assert remote.act(observation()).actions == 2


def test_an_oversized_question_is_refused():
    with serving(still, max_megabytes=0.01) as url, client(url) as remote:
        assert remote.act(observation(size=100)).actions.shape == (1, 2)
        with pytest.raises(RigFault, match="too large"):
            remote.act(observation(size=2000))


def test_a_port_in_use_is_bad_input():
    with serving(still) as url, pytest.raises(InputError, match="another port"):
        serve(still, port=port_of(url))


def test_a_frozen_server_cannot_block_a_large_send_and_an_interrupt_ends_it_cleanly():
    with served_by_process(WANDERER) as (process, url), client(url, timeout=0.5) as remote:
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(RigFault, match=r"did not answer within 0\.5 s"):
            remote.act(replace(observation(), state=np.zeros(5_000_000)))
        process.send_signal(signal.SIGCONT)
        remote.reset(0)
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read()) == (0, "")
