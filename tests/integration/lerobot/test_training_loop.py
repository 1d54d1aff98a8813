"""A live PyTorch model, evaluated while it trains."""

import copy
import functools

import pytest
import torch
from running import TOYS
from torch import nn

import robotrial
from robotrial.policies.live_weights import hash_weights


def network():
    return nn.Sequential(
        nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.BatchNorm1d(8), nn.Linear(8, 2)
    )


def act(model, observation):
    return model(torch.tensor(observation.state, dtype=torch.float32)[None])[0].numpy()


def train(after_step):
    torch.manual_seed(0)
    model = network()
    model[3].eval()  # frozen on purpose
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(3):
        optimiser.zero_grad()
        model(torch.randn(8, 4)).square().mean().backward()
        optimiser.step()
        after_step(step, model)
    return model


@pytest.mark.filterwarnings("error::UserWarning")
def test_evaluating_leaves_training_as_it_was_and_only_the_picks_weights_confirm(tmp_path):
    keys = {"env": f"{TOYS}:Walk", "trials": 2, "workers": 1, "video": "none", "progress": False}
    checkpoints, saved = robotrial.Checkpoints(tmp_path, **keys), {}

    def evaluate(step, model):
        if step == 1:
            saved.update(copy.deepcopy(model.state_dict()))
            assert checkpoints.evaluate(step, lambda o: act(model, o))["eval/policy_errors"] == 0

    model, undisturbed = train(evaluate), train(lambda step, model: None)
    torch.testing.assert_close(model.state_dict(), undisturbed.state_dict(), rtol=0, atol=0)
    assert [layer.training for layer in model] == [True, True, True, False, True]
    with pytest.raises(robotrial.InputError, match="trained on"):
        checkpoints.confirm(lambda o: act(model, o), trials=2)
    model.load_state_dict(saved)
    assert checkpoints.confirm(lambda o: act(model, o), trials=2).step == 1


class Ensemble:
    def __init__(self, model):
        self.frozen, self.members = nn.Linear(1, 1), [model]

    def act(self, observation):
        return act(self.members[0], observation)


@pytest.mark.parametrize(
    "wrap",
    [lambda m: m, Ensemble, lambda m: Ensemble(m).act, lambda m: functools.partial(act, m)],
)
def test_a_changed_weight_is_seen_wherever_the_policy_keeps_its_model(wrap):
    model = network().to(torch.bfloat16)
    policy = wrap(model)
    before = hash_weights(policy)
    assert hash_weights(policy) == before
    model[4].bias.data[1] += 1
    assert hash_weights(policy) != before
