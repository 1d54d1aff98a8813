"""What each server is sent, and what is made of its reply."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from policies.remote import stand_ins
from policies.remote.stand_ins import LIBERO_KEYS, client, observation

from robotrial.core.errors import InputError, RigFault

LANGUAGE = "annotation.human.action.task_description"


class Recorder:
    def __init__(self, reply=None):
        self.reply = reply or {"actions": np.ones((2, 7))}
        self.calls = []

    def __call__(self, inputs):
        self.calls.append(inputs)
        return self.reply


def sent_to_openpi(seen, **args):
    model = Recorder()
    with stand_ins.openpi_server(model) as url, client(url, **args) as policy:
        policy.act(seen)
    return model.calls[0]


def test_openpi_gets_alohas_nested_channels_first_images():
    seen = observation("cam_high", "cam_low")
    args = {"images_key": "images", "channels_first": True, "state_key": "state"}
    sent = sent_to_openpi(seen, cameras=["cam_high"], **args)
    assert (set(sent), set(sent["images"])) == ({"images", "state", "prompt"}, {"cam_high"})
    assert_array_equal(sent["images"]["cam_high"][2], seen.images["cam_high"][:, :, 2])


def test_openpi_gets_droids_split_state():
    seen = observation()
    sent = sent_to_openpi(seen, state_key={"joints": 7, "gripper": 1})
    assert_array_equal(sent["joints"], seen.state[:7])
    assert_array_equal(sent["gripper"], seen.state[7:])
    with pytest.raises(InputError, match=r"8 values.*joints \(6\), gripper \(1\)"):
        sent_to_openpi(seen, state_key={"joints": 6, "gripper": 1})


def test_a_camera_that_the_server_needs_is_named():
    with pytest.raises(InputError, match=r"'wrist'.*Choices: front"):
        sent_to_openpi(observation("front"), cameras=["wrist"])


def test_one_input_never_overwrites_another():
    with pytest.raises(InputError, match="same key"):
        sent_to_openpi(observation("prompt"))


def test_transit_is_unknown_where_the_server_does_not_time_its_model():
    with stand_ins.openpi_server(Recorder()) as url, client(url) as policy:
        assert policy.act(observation()).cost == {}


def test_openpi_is_sent_its_key():
    keys = []

    def note(connection, request):
        keys.append(request.headers["Authorization"])

    with stand_ins.openpi_server(Recorder(), process_request=note) as url, client(url, token="k"):
        assert keys == ["Api-Key k"]


@pytest.mark.parametrize(
    ("generation", "flat"),
    [("2025", True), ("N1.6", False), ("N1.6", True), ("2026", False), ("2026", True)],
)
def test_groot_on_libero_needs_no_arguments(generation, flat):
    chunk = np.arange(28, dtype=np.float32).reshape(4, 7)
    prefix = "action." if flat else ""
    parts = {prefix + key: chunk[None, :, [n]] for n, key in enumerate(LIBERO_KEYS)}
    if generation == "2025":
        parts["action.gripper"] = parts["action.gripper"][..., 0]
    model, log = Recorder(dict(sorted(parts.items()))), []
    config = {"video": ["image", "wrist_image"], "action": LIBERO_KEYS}
    seen = observation("wrist_image", "image")
    with stand_ins.groot_server(model, generation, log=log, **config) as url, client(url) as policy:
        assert (policy.cameras, policy.shares_state) == (("image", "wrist_image"), True)
        for _ in range(2):
            assert_array_equal(policy.act(seen).actions, chunk)
    assert ("reset" in log) == (generation != "2025")
    assert len(model.calls[1]) == (10 if flat else 3)
    for sent in model.calls:
        state = [sent[f"state.{key}"] if flat else sent["state"][key] for key in LIBERO_KEYS]
        assert [part.shape for part in state] == [(1, 1, 1)] * 6 + [(1, 1, 2)]
        assert_array_equal(np.concatenate(state, -1)[0, 0], seen.state.astype("f4"), strict=True)
        wrist = sent["video.wrist_image"] if flat else sent["video"]["wrist_image"]
        assert_array_equal(wrist, seen.images["wrist_image"][None, None], strict=True)
        assert ([sent[LANGUAGE]] if flat else sent["language"][LANGUAGE]) == [[seen.instruction]]


def test_groot_gets_the_past_frames_that_it_asks_for():
    model = Recorder({"arm": np.ones((1, 4, 2))})
    steps = tuple(observation("image", step=step) for step in range(4))
    with stand_ins.groot_server(model, past=[-3, -1, 0]) as url, client(url) as policy:
        assert policy.history == 4
        policy.act(replace(steps[3], history=steps))
        with pytest.raises(InputError, match="last 4 steps"):
            policy.act(steps[3])
    wanted = [steps[n].images["image"] for n in (0, 2, 3)]
    assert_array_equal(model.calls[0]["video"]["image"][0], wanted)
    assert model.calls[0]["state"]["x"].shape == (1, 1, 1)


def test_groots_state_sizes_are_never_guessed():
    model, seen = Recorder({"arm": np.ones((1, 4, 2))}), observation("image")
    with stand_ins.groot_server(model, state=["arm", "hand"]) as url:
        for args, message in [
            ({}, "state_sizes: {arm: N, hand: N}"),
            ({"state_sizes": {"arms": 6}}, "Did you mean 'arm'"),
            ({"state_sizes": {"arm": 6, "hand": 1}}, "8 values"),
        ]:
            with pytest.raises(InputError, match=message), client(url, **args) as policy:
                policy.act(seen)
        with client(url, state_sizes={"hand": 2, "arm": 6}) as policy:
            policy.act(seen)
    assert_array_equal(model.calls[0]["state"]["hand"][0, 0], seen.state[6:].astype("f4"))


def test_groots_parts_must_have_the_same_steps():
    model = Recorder({"arm": np.ones((1, 4, 2)), "hand": np.ones((1, 3, 1))})
    server = stand_ins.groot_server(model, action=["arm", "hand"])
    with server as url, client(url) as policy, pytest.raises(RigFault, match="shaped"):
        policy.act(observation("image"))


def test_groots_token_comes_from_the_environment(monkeypatch):
    with stand_ins.groot_server(Recorder(), token="right") as url:
        with pytest.raises(InputError, match="ROBOTRIAL_TOKEN"), client(url, token="wrong"):
            pass
        monkeypatch.setenv("ROBOTRIAL_TOKEN", "right")
        with client(url) as policy:
            assert policy.cameras == ("image",)


def sent_to_vla_eval(params, **args):
    model = Recorder()
    server = stand_ins.vla_eval_server(model, {"observation_params": params})
    with server as url, client(url, **args) as policy:
        policy.act(observation("wrist", "agentview"))
    return model.calls[0]


def test_vla_eval_gets_wrist_and_state_only_when_it_asks():
    plain = sent_to_vla_eval({})
    assert (list(plain["images"]), "states" in plain) == (["agentview"], False)
    full = sent_to_vla_eval({"send_wrist_image": True, "send_state": True})
    assert list(full["images"]) == ["agentview", "wrist"]
    assert_array_equal(full["states"], observation("wrist", "agentview").state)


def test_vla_evals_other_wishes_are_refused_by_name_unless_handled():
    params = {"absolute_action": True, "send_state": True}
    with pytest.raises(InputError, match=r"absolute_action=True.*handled: \['absolute_action'\]"):
        sent_to_vla_eval(params)
    assert "states" in sent_to_vla_eval(params, handled=["absolute_action"])
    with pytest.raises(InputError, match="send_wrist_image=True"):
        sent_to_vla_eval({"send_wrist_image": True}, cameras=["agentview"])


def test_a_vla_eval_server_that_wants_to_choose_the_seeds_is_overruled_aloud(caplog):
    sent_to_vla_eval({"quat_no_antipodal": True})
    assert not caplog.text
    sent_to_vla_eval({"seed": 0})
    assert "seed=0. The study's seeds are used instead" in caplog.text


def test_each_vla_eval_trial_is_one_episode():
    log, seen = [], observation("agentview")
    server = stand_ins.vla_eval_server(Recorder(), log=log)
    with server as url, client(url, task={"suite": "libero_10"}) as policy:
        policy.act(seen)
        policy.act(seen)
        policy.reset(1)
        policy.act(seen)
    start, ask = "episode_start", "observation"
    assert [m["type"] for m in log] == ["hello", start, ask, ask, "episode_end", start, ask]
    assert log[1]["payload"] == {"task": {"name": seen.instruction, "suite": "libero_10"}}


def test_a_vla_eval_answer_to_an_earlier_observation_is_refused():
    late = {"type": "action", "seq": 1, "timestamp": 0.0, "payload": {"actions": [0.0]}}
    server = stand_ins.vla_eval_server(lambda _: stand_ins.msgpack.packb(late))
    with server as url, client(url) as policy, pytest.raises(RigFault, match="number 3 was due"):
        policy.act(observation("agentview"))


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_vla_eval_server_that_answers_from_its_buffer_is_named(caplog, monkeypatch, length):
    clock = SimpleNamespace(now=0.0, calls=0, time=float, perf_counter=lambda: clock.now)
    monkeypatch.setattr("robotrial.policies.remote.vla_eval.time", clock)
    jitter = np.random.default_rng(0).lognormal(0, 0.3, 30)

    def model(_):
        clock.now += jitter[clock.calls] * (0.001 if clock.calls % length else 0.1)
        clock.calls += 1
        return {"actions": np.ones(7)}

    with stand_ins.vla_eval_server(model) as url, client(url) as policy:
        for _ in jitter:
            policy.act(observation("agentview"))
    assert (f"one call in {length}," in caplog.text) == bool(caplog.text) == (length > 1)
