"""Every client gives the same accounting for the same trouble."""

import socket
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest
from policies.remote import stand_ins
from policies.remote.stand_ins import HANG_UP, HOST, STALL, client, closed_port, port_of

from robotrial.api.serve import serving
from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.policies.remote import connect

SCHEMES = ["openpi", "groot", "vla-eval", "robotrial"]
SEEN = stand_ins.observation("image", "agentview")
CHUNK = np.arange(6, dtype=np.float32).reshape(2, 3)


@dataclass
class Peer:
    scheme: str

    def actions(self, chunk):
        return {"arm": chunk[None]} if self.scheme == "groot" else {"actions": chunk}

    def error(self, text):
        return text if self.scheme == "openpi" else {"error": text}

    def server(self, *replies, other_model=False, **options):
        """It gives these replies first, and sound ones from then on."""
        script = iter(replies)

        def model(_):
            return next(script, self.actions(CHUNK))

        if self.scheme == "groot":
            return stand_ins.groot_server(model, past=[0] * (1 + other_model), **options)
        start = stand_ins.openpi_server if self.scheme == "openpi" else stand_ins.vla_eval_server
        return start(model, {"model_server": f"model {other_model}"}, **options)


@pytest.fixture(params=SCHEMES[:3])
def peer(request):
    return Peer(request.param)


def fails_then_recovers(peer, reply, fault, message, **args):
    with peer.server(reply) as url, client(url, **args) as policy:
        with pytest.raises(fault, match=message) as caught:
            policy.act(SEEN)
        assert url in str(caught.value)
        with pytest.raises(RigFault, match="not connected"):
            policy.act(SEEN)
        policy.reset(1)
        np.testing.assert_array_equal(policy.act(SEEN).actions, CHUNK)
    return str(caught.value)


def test_an_error_in_the_model_is_the_policys_fault(peer):
    text = "Traceback\n" + "  a frame\n" * 500 + "KeyError: \x1b[2J'observation/image'"
    message = fails_then_recovers(peer, peer.error(text), PolicyFault, "KeyError.*observation")
    assert len(message) < 300
    assert "\x1b" not in message


@pytest.mark.parametrize("text", ["CUDA out of memory.", "XlaRuntimeError: RESOURCE_EXHAUSTED"])
def test_a_server_out_of_memory_is_the_rigs_fault(peer, text):
    fails_then_recovers(peer, peer.error(text), RigFault, text)


def test_a_stalled_server_is_the_rigs_fault(peer):
    fails_then_recovers(peer, STALL, RigFault, "did not answer within 0.5 s", timeout=0.5)


@pytest.mark.parametrize("reply", [b"\xc1", b"", b"\x05", {"other": 1}])
def test_a_malformed_reply_is_the_rigs_fault(peer, reply):
    fails_then_recovers(peer, reply, RigFault, "malformed")


def test_an_array_of_text_is_a_malformed_reply(peer):
    fails_then_recovers(peer, peer.actions(np.array([["1"]])), RigFault, "malformed")


def test_an_oversized_reply_is_the_rigs_fault(peer):
    large = peer.actions(np.zeros((1000, 30)))
    fails_then_recovers(peer, large, RigFault, "more than 0.1 MB", max_megabytes=0.1)
    with peer.server(large) as url, client(url) as policy:
        assert policy.act(SEEN).actions.shape == (1000, 30)


def test_a_server_that_dies_in_a_call_is_the_rigs_fault_until_it_is_back(peer):
    with peer.server(HANG_UP) as url:
        policy = connect(url, {"retries": 1})
        policy.reset(0)
        with pytest.raises(RigFault, match="closed the connection"):
            policy.act(SEEN)
    with pytest.raises(RigFault, match="cannot be reached"):
        policy.reset(0)
    with peer.server(port=port_of(url)), closing(policy):
        policy.reset(0)
        np.testing.assert_array_equal(policy.act(SEEN).actions, CHUNK)


def test_a_trial_never_goes_on_with_a_restarted_server(peer):
    with peer.server() as url:
        policy = connect(url, {})
        policy.reset(0)
        policy.act(SEEN)
    with peer.server(port=port_of(url)), closing(policy):
        with pytest.raises(RigFault, match="closed the connection"):
            policy.act(SEEN)
        policy.reset(0)
        np.testing.assert_array_equal(policy.act(SEEN).actions, CHUNK)


def test_another_model_on_the_same_port_stops_the_run(peer):
    with peer.server() as url:
        policy = connect(url, {})
    policy.close()
    with peer.server(port=port_of(url), other_model=True):
        for _ in range(2):
            with pytest.raises(InputError, match="another model"):
                policy.reset(0)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_wrong_port_is_bad_input(scheme):
    with pytest.raises(InputError, match=r"cannot be reached.*host and port"):
        connect(f"{scheme}://{HOST}:{closed_port()}", {})


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_port_that_says_nothing_is_bad_input(scheme):
    with socket.create_server((HOST, 0)) as mute:
        url = f"{scheme}://{HOST}:{mute.getsockname()[1]}"
        with pytest.raises(InputError, match=r"within 0\.1 s"):
            connect(url, {"connect_timeout": 0.1})


@pytest.mark.parametrize("spoken", SCHEMES)
def test_a_wrong_protocol_is_bad_input(spoken):
    server = serving(lambda _: CHUNK) if spoken == "robotrial" else Peer(spoken).server()
    with server as url:
        for scheme in set(SCHEMES) - {spoken}:
            with pytest.raises(InputError, match="the protocol, host and port"):
                connect(url.replace(spoken, scheme), {"connect_timeout": 0.2})


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"timout": 1}, "Did you mean 'timeout'"),
        ({"timeout": 0}, "timeout: .*greater than 0"),
        ({"timeout": float("nan")}, "timeout"),
        ({"retries": "many"}, "retries"),
    ],
)
def test_a_bad_argument_is_named(args, message):
    with pytest.raises(InputError, match=message):
        connect(f"openpi://{HOST}:{closed_port()}", args)


def test_a_token_that_the_server_repeats_is_kept_out_of_the_message(peer):
    error = peer.error("bad request from s3cret-token")
    assert "s3cret" not in fails_then_recovers(
        peer, error, PolicyFault, "bad", token="s3cret-token"
    )


def test_a_proxy_setting_is_not_followed(peer, monkeypatch):
    for name in ("ws_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://{HOST}:{closed_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with peer.server() as url, client(url) as policy:
        np.testing.assert_array_equal(policy.act(SEEN).actions, CHUNK)
