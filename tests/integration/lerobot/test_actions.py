"""Our calls give the actions that LeRobot's own `select_action` gives."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from integration.lerobot import checkpoints
from integration.lerobot.checkpoints import PUSHT, STATE, episode, lerobot_actions, save

from robotrial.core.errors import InputError
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Layout, Spec
from robotrial.policies.lerobot import load

TOLERANCE = 2e-3  # of PushT's 512 pixels


def with_history(observations, step, length):
    past = [observations[max(each, 0)] for each in range(step - length + 1, step + 1)]
    return replace(observations[step], history=tuple(past) if length > 1 else ())


def played(policy, observations):
    actions = []
    for step in range(0, len(observations), policy.action_steps):
        torch.manual_seed(step)
        chunk = policy.act(with_history(observations, step, policy.history))
        actions.extend(chunk[: policy.action_steps])
    return np.array(actions)[: len(observations)]


@pytest.mark.parametrize(("name", "length", "history"), [("act", 12, 1), ("diffusion", 7, 2)])
def test_whole_chunks_begin_with_lerobots_own_actions(request, name, length, history):
    folder, observations = request.getfixturevalue(name), episode(11)
    policy = load(str(folder), {}, PUSHT)
    expected = lerobot_actions(folder, observations)
    assert expected.std(axis=0).min() > 100 * TOLERANCE
    np.testing.assert_allclose(played(policy, observations), expected, atol=TOLERANCE)
    assert policy.act(observations[0]).shape == (length, 2)
    assert (policy.history, policy.cameras, policy.ensemble) == (history, ("top",), None)


def test_chunks_and_coefficient_give_lerobots_temporal_ensemble(ensembled_act):
    observations = episode(6)
    policy = load(str(ensembled_act), {}, PUSHT)
    chunks = [policy.act(each) for each in observations]
    ensembled = [
        np.average(
            [chunks[call][step - call] for call in range(step + 1)],
            weights=np.exp(-policy.ensemble * np.arange(step + 1)),
            axis=0,
        )
        for step in range(len(chunks))
    ]
    assert policy.action_steps == 1
    np.testing.assert_allclose(
        ensembled, lerobot_actions(ensembled_act, observations), atol=TOLERANCE
    )


def test_diffusion_refuses_to_guess_its_history(diffusion):
    with pytest.raises(InputError, match="last 2 steps"):
        load(str(diffusion), {}, PUSHT).act(episode(2)[1])


def test_a_batch_of_act_equals_single_calls(act):
    policy, observations = load(str(act), {}, PUSHT), episode(3)
    singles = [policy.act(each) for each in observations]
    assert np.abs(singles[0] - singles[1]).max() > 10 * TOLERANCE
    np.testing.assert_allclose(policy.act_batch(observations), singles, atol=TOLERANCE)


def test_a_batch_of_diffusion_equals_single_calls_given_the_same_noise(tmp_path, monkeypatch):
    folder = save(tmp_path, "diffusion", checkpoints.DIFFUSION | {"noise_scheduler_type": "DDIM"})
    policy, steps = load(str(folder), {}, PUSHT), episode(4)
    noise = torch.randn(8, 2) / 4
    monkeypatch.setattr(torch, "randn", lambda size, **_: noise.expand(size).clone())
    observations = [with_history(steps, step, 2) for step in (1, 2, 3)]
    singles = [policy.act(each) for each in observations]
    assert np.abs(singles[0] - singles[1]).max() > 10 * TOLERANCE
    np.testing.assert_allclose(policy.act_batch(observations), singles, atol=TOLERANCE)


@pytest.fixture(scope="module")
def vqbet(tmp_path_factory):
    return save(tmp_path_factory.mktemp("vqbet"), "vqbet", checkpoints.VQBET)


def chunks_asked(policy, observations, every):
    policy.reset(7)
    for each in observations:
        policy.observe(each, None)
        if each.step % every == 0:
            yield policy.act(each)


def test_another_type_gives_its_queue_as_a_chunk_and_forgets_at_reset(vqbet):
    policy, observations = load(str(vqbet), {}, PUSHT), episode(5)
    assert not policy.stateless
    assert not hasattr(policy, "act_batch")
    expected = lerobot_actions(vqbet, observations, seed=lambda step: derive_seed(7, step))
    for _ in range(2):  # the first episode ends with an action still queued
        actions = np.concatenate(list(chunks_asked(policy, observations, every=2)))
        np.testing.assert_allclose(actions[:5], expected, atol=TOLERANCE)


@pytest.mark.parametrize("every", [1, 2, 6], ids=["early", "on time", "after a delay"])
def test_only_timed_calls_run_the_network_and_on_the_latest_history(vqbet, every, monkeypatch):
    policy, observations, runs = load(str(vqbet), {}, PUSHT), episode(7), []
    model, predict = policy._network.model, policy._network.model.predict_action_chunk
    monkeypatch.setattr(model, "predict_action_chunk", lambda b: runs.append(1) or predict(b))
    chunks = list(chunks_asked(policy, observations, every))
    assert len(runs) == len(chunks)
    expected = lerobot_actions(vqbet, episode(8), seed=lambda step: derive_seed(7, step))
    np.testing.assert_allclose(chunks[-1], expected[6:], atol=TOLERANCE)


def test_a_model_that_changes_its_queued_actions_is_refused(vqbet, monkeypatch):
    policy = load(str(vqbet), {}, PUSHT)
    model, select = policy._network.model, policy._network.model.select_action
    monkeypatch.setattr(model, "select_action", lambda batch: select(batch) + 1)
    with pytest.raises(InputError, match="changes its queued actions"):
        list(chunks_asked(policy, episode(3), every=2))


def test_the_environment_state_follows_the_robots_in_our_one_state(tmp_path):
    world = "observation.environment_state"
    folder = save(tmp_path, "act", checkpoints.ACT, {world: (3,), STATE: (2,)})
    spec = Spec(Layout(2), Layout(5))
    policy, [observation] = load(str(folder), {}, spec), episode(1, spec)
    network, state = policy._network, torch.tensor(observation.state).float()
    expected = network.model.predict_action_chunk(
        network.before({STATE: state[:2], world: state[2:]})
    )
    assert policy.cameras == ()
    np.testing.assert_allclose(policy.act(observation), network.after(expected)[0], atol=TOLERANCE)


def test_a_fine_tuned_vla_is_fed_as_its_training_data_was(tmp_path):
    """Its config keeps the base model's 3 cameras and 6 joints; the data had 2 and 8."""
    base = [f"observation.images.camera{number}" for number in (1, 2, 3)]
    keys = {"image": "observation.images.image", "image2": "observation.images.image2"}
    folder = save(
        tmp_path / "policy",
        "smolvla",
        checkpoints.save_vision_language_model(tmp_path / "vlm"),
        {STATE: (6,), **dict.fromkeys(base, (3, 256, 256))},
        action=7,
        data={STATE: (8,), "action": (7,), **dict.fromkeys(base[:2], (3, 48, 48))},
        rename=dict(zip(keys.values(), base, strict=False)),
    )
    spec = Spec(Layout(7), Layout(8), {"image2": (48, 48), "image": (48, 48)})
    policy, observations = load(str(folder), {}, spec), episode(9, spec)
    assert policy.stateless
    assert policy.cameras == ("image", "image2")
    assert policy.factors == {"model": "smolvla", "sampling_steps": 3}
    expected = lerobot_actions(folder, observations, keys)
    np.testing.assert_allclose(played(policy, observations), expected, atol=TOLERANCE)
    reworded = [replace(each, instruction="pull") for each in observations]
    assert np.abs(played(policy, reworded) - expected).max() > 10 * TOLERANCE
