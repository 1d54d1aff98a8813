"""The clients against the other projects' own code."""

import asyncio
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import msgpack_numpy
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from openpi_server.websocket_policy_server import WebsocketPolicyServer
from policies.remote.stand_ins import HOST, client, closed_port, groot_server, observation, port_of
from vla_eval.model_servers.openvla import OpenVLAModelServer
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve_async

from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.policies.remote import connect

CHUNK = np.arange(21, dtype=np.float32).reshape(3, 7)


@pytest.fixture(autouse=True)
def _direct_and_without_token(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)  # for openpi's own client
    monkeypatch.delenv("ROBOTRIAL_TOKEN", raising=False)


@contextmanager
def running(scheme, start):
    """Run `start(port)` in an event loop of its own, and wait until it answers."""
    port, stop = closed_port(), Future()

    async def main():
        server = asyncio.ensure_future(start(port))
        await asyncio.wrap_future(stop)
        server.cancel()
        await asyncio.wait([server])

    thread = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
    thread.start()
    url = f"{scheme}://{HOST}:{port}"
    try:
        for _ in range(200):
            try:
                connect(url, {}).close()
                break
            except InputError:
                time.sleep(0.05)
        yield url
    finally:
        stop.set_result(None)
        thread.join(20)


class Pi:
    def __init__(self):
        self.calls = []

    def infer(self, inputs):
        self.calls.append(inputs)
        time.sleep(0.03)
        extras = {"policy_timing": {"infer_ms": np.float32(30)}, "words": np.array(["unread"])}
        return {"actions": CHUNK + inputs["observation/image"][0, 0, 0], **extras}


def openpi(model):
    return running("openpi", lambda port: WebsocketPolicyServer(model, HOST, port).run())


def test_openpi_cannot_tell_our_client_from_its_own():
    model, seen = Pi(), observation("observation/image", "observation/wrist_image")
    inputs = {**seen.images, "observation/state": seen.state, "prompt": seen.instruction}
    with openpi(model) as url, client(url) as policy:
        began = time.perf_counter()
        ours = policy.act(seen)
        assert 0 < ours.cost["transit_ms"] <= (time.perf_counter() - began) * 1000 - 30
        theirs = WebsocketClientPolicy(HOST, port_of(url)).infer(inputs)
        assert (policy.shares_state, policy.identity) == (True, None)
    assert_array_equal(ours.actions, theirs["actions"], strict=True)
    assert_equal(*model.calls)


def test_openpis_error_frame_fails_one_trial_and_its_death_is_the_rigs_fault():
    seen = observation("observation/image")
    with openpi(Pi()) as url:
        policy = connect(url, {"retries": 0})
        with pytest.raises(InputError, match="needs the input 'observation/image'"):
            policy.act(observation("front"))
        policy.reset(1)
        assert policy.act(seen).actions.shape == (3, 7)
    with pytest.raises(RigFault, match="closed the connection"):
        policy.act(seen)


class Chunker(PredictModelServer):
    def __init__(self, **options):
        super().__init__(**options)
        self.calls = []

    def get_observation_params(self):
        return {"send_wrist_image": True, "send_state": True}

    async def on_episode_start(self, config, ctx):
        if config["task"].get("suite") == "unknown":
            raise ValueError("no such suite")
        await super().on_episode_start(config, ctx)

    def predict_batch(self, batch, contexts):
        self.calls += batch
        return [{"actions": CHUNK + inputs["states"][7]} for inputs in batch]


def vla_eval(model):
    return running("vla-eval", lambda port: serve_async(model, HOST, port))


def test_vla_evals_buffered_chunk_never_runs_on_into_the_next_trial():
    model, seen = Chunker(chunk_size=3), observation("wrist", "agentview")
    with vla_eval(model) as url, client(url) as policy:
        rows = [policy.act(seen).actions for _ in range(2)]
        policy.reset(1)
        rows.append(policy.act(seen).actions)
    np.testing.assert_allclose(rows, CHUNK[[0, 1, 0]] + seen.state[7], rtol=1e-6)
    assert list(model.calls[0]["images"]) == ["agentview", "wrist"]
    sent = {"images": seen.images, "states": seen.state, "task_description": seen.instruction}
    assert_equal(model.calls, [sent, sent])


def test_vla_eval_keeps_parallel_trials_apart():
    def trial(step):
        seen = observation("wrist", "agentview", step=step)
        with client(url) as policy:
            return [policy.act(seen).actions - seen.state[7] for _ in range(6)]

    with vla_eval(Chunker(chunk_size=3, max_batch_size=4)) as url, ThreadPoolExecutor(4) as pool:
        for rows in pool.map(trial, range(4)):
            np.testing.assert_allclose(rows, np.tile(CHUNK, (2, 1)), atol=1e-5)


def test_vla_evals_errors_in_a_start_and_in_a_call_are_the_policys():
    seen = observation("wrist", "agentview")
    with vla_eval(Chunker()) as url:
        refused = pytest.raises(PolicyFault, match=r"episode_start_failed.*no such suite")
        with client(url, task={"suite": "unknown"}) as policy, refused:
            policy.act(seen)
        with client(url) as policy:
            with pytest.raises(PolicyFault, match="IndexError"):
                policy.act(observation("wrist", "agentview", size=2))
            policy.reset(1)
            assert policy.act(seen).actions.shape == (3, 7)


def test_openvlas_server_needs_no_arguments_and_reads_the_main_camera():
    class WithoutWeights(OpenVLAModelServer):
        def __init__(self):
            PredictModelServer.__init__(self, chunk_size=1)
            self.jpeg_roundtrip = self.center_crop = False

        def predict(self, obs, ctx):
            return {"actions": np.array(self._preprocess_image(obs))[100, 100]}

    seen = observation("wrist", "agentview")
    seen.images["agentview"][:] = (10, 20, 30)
    with vla_eval(WithoutWeights()) as url, client(url) as policy:
        assert_array_equal(policy.act(seen).actions, [10, 20, 30])


def test_groots_array_library_reads_ours_and_we_read_its():
    def model(inputs):
        return {"arm": inputs["video"]["image"][:, 0, :, :, 0].astype(np.float32)}

    seen, codec = observation("image"), (msgpack_numpy.encode, msgpack_numpy.decode)
    with groot_server(model, codec=codec) as url, client(url) as policy:
        assert_array_equal(policy.act(seen).actions, seen.images["image"][:, :, 0])
    pickling = groot_server(lambda _: {"arm": np.array([[[None]]])}, codec=codec)
    with pickling as url, client(url) as policy, pytest.raises(RigFault, match="not an array"):
        policy.act(seen)
