"""Fast-WAM and LingBot-VA: LeRobot's real classes at a tiny size, with random weights."""

import shutil
import string
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from integration.lerobot.checkpoints import STATE, episode, lerobot_actions, save
from lerobot.policies.fastwam.configuration_fastwam import (
    default_action_dit_config,
    default_video_dit_config,
)
from lerobot.policies.fastwam.wan import components
from numpy.testing import assert_allclose, assert_array_equal

import robotrial
from robotrial.api.serve import serving
from robotrial.core.errors import InputError
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Layout, Spec
from robotrial.policies.lerobot import load
from robotrial.policies.remote import connect

SIDE = 32
CAMERAS = {name: f"observation.images.{name}" for name in ("front", "wrist")}
PICTURES = dict.fromkeys(CAMERAS.values(), (3, SIDE, SIDE))
SPEC = Spec(Layout(5), Layout(12), dict.fromkeys(CAMERAS, (48, 48)))
SMALL = {"num_layers": 2, "ffn_dim": 64, "freq_dim": 32, "text_dim": 32}
SEED = 7


@pytest.fixture(scope="module", autouse=True)
def wan(tmp_path_factory):
    """The frozen parts, which a checkpoint does not hold."""
    import transformers
    from diffusers import AutoencoderKLWan

    folder = tmp_path_factory.mktemp("wan")
    torch.manual_seed(0)
    AutoencoderKLWan(
        base_dim=8,
        decoder_base_dim=8,
        z_dim=48,
        dim_mult=[1, 2, 4, 4],
        num_res_blocks=1,
        temperal_downsample=[False, True, True],
        latents_mean=[0.0] * 48,
        latents_std=[1.0] * 48,
        is_residual=True,
        in_channels=12,
        out_channels=12,
        patch_size=2,
        scale_factor_spatial=16,
    ).save_pretrained(folder / "vae")
    text = transformers.UMT5Config(
        vocab_size=64, d_model=32, d_kv=8, d_ff=32, num_layers=1, num_heads=2
    )
    transformers.UMT5EncoderModel(text).save_pretrained(folder / "text_encoder")
    pieces = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase)]
    transformers.T5TokenizerFast(vocab=pieces, extra_ids=0).save_pretrained(folder / "tokenizer")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(components, "WAN22_DIFFUSERS_MODEL_ID", str(folder))
        yield folder


def save_fastwam(folder, wan, state=True, **changes):
    small = SMALL | {"hidden_dim": 48, "num_heads": 2, "attn_head_dim": 24}
    settings = {
        "action_dim": 5,
        "proprio_dim": 12 if state else None,
        "action_horizon": 16,
        "n_action_steps": 16,
        "num_video_frames": 17,
        "action_video_freq_ratio": 2,
        "image_size": (SIDE, 2 * SIDE),
        "num_inference_steps": 3,
        "video_dit_config": default_video_dit_config(5) | small,
        "action_dit_config": default_action_dit_config(5) | small,
        "base_model_id": None,
        "text_encoder_model_id": str(wan),
        "tokenizer_model_id": str(wan / "tokenizer"),
        "dtype": torch.float32,
    }
    inputs = PICTURES | ({STATE: (12,)} if state else {})
    return save(folder, "fastwam", settings | changes, inputs, action=5)


def save_lingbot(folder, wan, **changes):
    settings = SMALL | {
        "num_attention_heads": 2,
        "attention_head_dim": 24,
        "wan_pretrained_path": str(wan),
        "obs_cam_keys": list(PICTURES),
        "height": SIDE,
        "width": SIDE,
        "attn_window": 6,  # three chunks, so that a short trial overflows it
        "max_sequence_length": 32,
        "num_inference_steps": 2,
        "action_num_inference_steps": 3,
        "used_action_channel_ids": [0, 1, 2, 5, 28],
        "dtype": torch.float32,
    }
    return save(folder, "lingbot_va", settings | changes, PICTURES, action=5)


@pytest.fixture(scope="module")
def fastwam(tmp_path_factory, wan):
    return save_fastwam(tmp_path_factory.mktemp("fastwam"), wan)


@pytest.fixture(scope="module")
def lingbot(tmp_path_factory, wan):
    return save_lingbot(tmp_path_factory.mktemp("lingbot"), wan)


def opened(folder):
    policy = load(str(folder), {"device": "cpu"}, SPEC)
    policy.reset(SEED)
    return policy


def play(policy, observations, ask=None):
    """The executed actions. The policy has seen the last observation, but was not asked there."""
    queue, executed = [], []
    for seen in observations:
        if hasattr(policy, "observe"):
            policy.observe(seen, executed[-1] if executed else None)
        if seen is not observations[-1]:
            queue = queue or list((ask or policy.act)(seen))
            executed.append(queue.pop(0))
    return np.array(executed)


def own_path(folder, observations):
    return lerobot_actions(folder, observations[:-1], CAMERAS, lambda step: derive_seed(SEED, step))


def test_fastwam_gives_lerobots_actions(fastwam):
    seen = episode(34, SPEC)
    assert_allclose(play(opened(fastwam), seen), own_path(fastwam, seen), atol=1e-3)


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"use_relative_actions": True},
        {"lite_kv_fusion": True, "action_expert_layers": 1, "retracted_1d_rope": True},
    ],
)
def test_fastwams_joint_and_action_only_calls_give_equal_actions(tmp_path, wan, variant):
    policy, [seen] = opened(save_fastwam(tmp_path, wan, **variant)), episode(1, SPEC)
    joint, alone = (policy.predict(seen, 42, future) for future in ("own", "skip"))
    assert_allclose(joint.actions, alone.actions, atol=1e-3)
    assert_array_equal(alone.actions, policy.act(seen))  # 42 is the checkpoint's seed
    assert np.abs(policy.predict(seen, 1).actions - joint.actions).max() > 1
    assert alone.future is None


def test_fastwams_frames_are_those_that_lerobot_shows_for_each_camera(fastwam):
    policy, [seen] = opened(fastwam), episode(1, SPEC)
    future = policy.predict(seen, 42).future
    assert future.offsets == (2, 4, 6, 8, 10, 12, 14, 16)
    assert future.latent.shape == (8, 48, 2, 4)
    model = policy._network.model
    model.config.return_predicted_video = True
    for step in range(16):
        output = model.select_action(policy._batch(seen))
        if step % 2 == 0:
            for camera, key in CAMERAS.items():
                shown = output["prediction"]["observation"][key][0].permute(1, 2, 0).numpy()
                assert_allclose(future.images[camera][step // 2], shown.astype(float), atol=1)


def test_fastwams_costs_are_what_ran(fastwam):
    policy, [seen] = opened(fastwam), episode(1, SPEC)
    frame, clip, chunk = 2, 6, 16  # tokens
    cache = 2 * 2 * frame * 48 * 4  # layers, keys and values, tokens, width, bytes
    names = ("video_steps", "action_steps", "network_calls", "tokens", "cache_bytes", "cache_hits")
    for future, sampling, expected in [
        ("own", None, (3, 3, 3, 3 * (clip + chunk), 0, 0)),
        ("skip", {"action_steps": 5}, (0, 5, 6, frame + 5 * chunk, cache, 5)),
        ("own", {"video_steps": 1}, (1, 3, 5, frame + 3 * chunk + clip, cache, 3)),
    ]:
        cost = policy.predict(seen, 0, future, sampling).cost
        assert cost == dict(zip(names, expected, strict=True))


def test_fastwam_encodes_a_clip_as_training_does(fastwam):
    policy, seen = opened(fastwam), episode(9, SPEC)
    batches = [policy._batch(each) for each in seen]
    clips = {key: torch.stack([batch[key] for batch in batches], dim=1) for key in PICTURES}
    sample = batches[0] | clips | {"action": torch.zeros(1, 16, 5)}
    model = policy._network.model
    latents = model.model.build_inputs(model._batch_to_training_sample(sample))["input_latents"]
    latent = policy.encode(seen[0], seen[1:]).latent
    assert_allclose(latent[3::4], latents[0, :, 1:].transpose(0, 1), atol=1e-5)


def test_fastwam_dreams_only_if_it_needs_no_state(fastwam, tmp_path, wan):
    assert not hasattr(opened(fastwam), "dream")
    policy = opened(save_fastwam(tmp_path, wan, state=False, n_action_steps=5))
    [seen] = episode(1, SPEC)
    prediction = policy.predict(seen, 0)
    dreamt = policy.dream(seen, prediction)
    assert dreamt.step == 4
    assert_array_equal(dreamt.images["wrist"], prediction.future.images["wrist"][1])
    assert policy.predict(dreamt, 0).actions.shape == (16, 5)


@pytest.mark.parametrize("variant", [{}, {"action_per_frame": 8, "frame_chunk_size": 2}])
def test_lingbot_gives_lerobots_actions_whatever_is_predicted_between(tmp_path, wan, variant):
    folder = save_lingbot(tmp_path, wan, **variant)
    policy, seen = opened(folder), episode(12 + 4 * 16 + 2, SPEC)

    def act_among_predictions(observation):
        future = policy.predict(observation, 1).future
        actions = policy.act(observation)
        policy.predict(observation, 2, replace(future, latent=future.latent + 9))
        policy.encode(observation, seen[: len(future.offsets)])
        return actions

    expected = own_path(folder, seen)
    assert_allclose(play(policy, seen), expected, atol=1e-3)
    policy.reset(SEED)
    assert_allclose(play(policy, seen, act_among_predictions), expected, atol=1e-3)


def test_lingbot_can_predict_within_a_chunk_and_forgets_that_it_did(lingbot):
    policy, seen = opened(lingbot), episode(12 + 4 * 16 + 2, SPEC)
    observe, between = policy.observe, {}

    def observe_and_predict(observation, executed):
        observe(observation, executed)
        if observation.step in (8, 20, 68):
            between[observation.step] = policy.predict(observation, 0).actions

    policy.observe = observe_and_predict
    assert_allclose(play(policy, seen), own_path(lingbot, seen), atol=1e-3)
    seen[18] = episode(19, SPEC, seed=1)[18]  # a frame of the unfinished chunk
    before = between[20]
    policy.reset(SEED)
    play(policy, seen[:21])
    assert np.abs(between[20] - before).max() > 1e-3


def test_lingbot_driven_by_predict_remembers_the_executed_actions(lingbot):
    policy, seen = opened(lingbot), episode(12 + 16 + 2, SPEC)
    actions = play(policy, seen, lambda o: policy.predict(o, derive_seed(SEED, o.step)).actions)
    assert_allclose(actions, own_path(lingbot, seen), atol=1e-3)


@pytest.mark.parametrize(("step", "frames"), [(0, 12), (12 + 3 * 16, 16)])
def test_lingbots_actions_follow_an_injected_future(lingbot, step, frames):
    policy, seen = opened(lingbot), episode(step + 1, SPEC)
    play(policy, seen)
    own, other = (policy.predict(seen[-1], seed) for seed in (1, 2))
    assert own.future.offsets == tuple(range(1, frames + 1))
    assert own.future.images["wrist"].shape == (frames, SIDE, SIDE, 3)
    control = policy.predict(seen[-1], 1, own.future)
    assert_array_equal(control.actions, own.actions)
    assert np.abs(policy.predict(seen[-1], 1, other.future).actions - own.actions).max() > 0.1
    assert (control.cost["video_steps"], control.cost["network_calls"]) == (0, 1 + 4)


def test_lingbot_encodes_what_it_will_remember(lingbot, monkeypatch):
    policy, seen = opened(lingbot), episode(12 + 16 + 1, SPEC)
    play(policy, seen)
    written, encode = [], policy._model._encode_frames
    before = policy.encode(seen[12], seen[13:]).latent
    with monkeypatch.context() as patch:
        patch.setattr(
            policy._model, "_encode_frames", lambda f: written.append(encode(f)) or written[-1]
        )
        policy.act(seen[-1])
    assert_array_equal(before[3::4], written[0][0].transpose(0, 1))
    assert_array_equal(policy.encode(seen[12], seen[13:]).latent, before)


def test_lingbots_costs_are_what_ran(lingbot):
    policy, seen = opened(lingbot), episode(13, SPEC)
    video, chunk = 2 * 8, 2 * 16  # tokens, doubled by guidance
    first = policy.predict(seen[0], 0, sampling={"video_steps": 4}).cost
    assert first == {
        "video_steps": 4,
        "action_steps": 3,
        "network_calls": 5 + 4,
        "tokens": 5 * video + 4 * chunk,
        "cache_hits": 4,
        "cache_bytes": 0,
    }
    play(policy, seen)
    second = policy.predict(seen[-1], 0).cost
    assert (second["network_calls"], second["cache_hits"]) == (2 + 3 + 4, 1 + 3 + 4)
    assert second["cache_bytes"] == 2 * 2 * (video + chunk) * 48 * 4


def test_lingbots_frames_are_turned_back_to_the_cameras_view(lingbot, tmp_path, wan):
    [seen] = episode(1, SPEC)
    mirrored = replace(seen, images={k: v[:, ::-1].copy() for k, v in seen.images.items()})
    plain = opened(lingbot).predict(seen, 0).future
    flipped = opened(save_lingbot(tmp_path, wan, image_hflip=True)).predict(mirrored, 0).future
    for camera in CAMERAS:
        assert_array_equal(flipped.images[camera][:, :, ::-1], plain.images[camera])


def test_what_cannot_be_honoured_is_refused(fastwam, lingbot):
    fast, ling, seen = opened(fastwam), opened(lingbot), episode(6, SPEC)
    future = fast.predict(seen[0], 0).future
    with pytest.raises(InputError, match="cannot be given a future"):
        fast.predict(seen[0], 0, future)
    with pytest.raises(InputError, match="no action-only mode"):
        ling.predict(seen[0], 0, "skip")
    with pytest.raises(InputError, match=r"\(8, 48, 2, 4\).*\(12, 48, 2, 4\)"):
        ling.predict(seen[0], 0, future)
    play(ling, seen)
    with pytest.raises(InputError, match="groups of 4, so it cannot be asked at step 5"):
        ling.act(seen[-1])


def test_lingbot_gives_the_same_through_a_server(lingbot):
    seen, results = episode(13, SPEC), []
    with serving(f"lerobot:{lingbot}") as url, closing(connect(url, {})) as client:
        for policy in (opened(lingbot), client):
            policy.reset(SEED)
            play(policy, seen, lambda o, policy=policy: policy.predict(o, 0).actions)
            results.append(policy.predict(seen[-1], 1))
    assert_array_equal(*(each.actions for each in results))
    assert_array_equal(*(each.future.images["front"] for each in results))


def probed(policy, out, steps, future):
    summary = robotrial.world(
        env="tabletop:pick-place",
        env_args={"image_size": SIDE},
        policy=policy,
        axes=[f"future={future}", "video_steps=1", "action_steps=1"],
        trials=2,
        max_steps=steps,
        workers=1,
        out=out,
        progress=False,
    )
    [result] = summary.world
    return result.causal, {each.treatment: each for each in result.causal.interventions}


def test_the_probes_report_fastwam_as_having_no_path_by_design(
    fastwam, wan, tmp_path, monkeypatch, opengl
):
    # A worker process finds the video encoder under its name on the hub.
    cached = tmp_path / "hub" / "models--Wan-AI--Wan2.2-TI2V-5B-Diffusers"
    shutil.copytree(wan, cached / "snapshots" / ("0" * 40))
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("0" * 40)
    monkeypatch.setenv("HF_HUB_CACHE", str(cached.parent))
    causal, tried = probed(f"lerobot:{fastwam}", tmp_path / "run", 17, "action-only")
    assert causal.verdict == "no_path"
    assert "no path by design" in causal.sentence
    assert "joint and action-only actions are equal" in causal.sentence
    assert tried["action-only"].largest < 1e-4 < 0.1 < causal.seed_spread.value
    assert tried["donor"].status == "not_supported"


def test_the_probes_can_inject_into_lingbot(lingbot, tmp_path, opengl):
    _, tried = probed(opened(lingbot), tmp_path / "run", 37, "donor")
    assert tried["own"].largest == 0 < tried["masked"].largest
    assert tried["donor"].change.value > 0
    assert tried["action-only"].status == "not_supported"
