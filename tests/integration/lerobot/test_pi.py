"""The real π0 and π0.5 classes, which have loaders of their own, at a small size."""

import importlib

import numpy as np
import pytest
import torch
from integration.lerobot.checkpoints import (
    STATE,
    episode,
    lerobot_actions,
    save,
    save_vision_language_model,
)
from safetensors.torch import load_file, save_file

from robotrial.core.errors import InputError
from robotrial.core.spec import Layout, Spec
from robotrial.policies.lerobot import load

IMAGE = "observation.images.image"
SPEC = Spec(Layout(3), Layout(3), {"image": (40, 40), "image2": (40, 40)})


@pytest.fixture(params=["pi0", "pi05"])
def folder(request, tmp_path, monkeypatch):
    """Their sizes are constants, not settings."""
    module = importlib.import_module(f"lerobot.policies.{request.param}.modeling_{request.param}")
    language = module.GemmaConfig(
        width=16, depth=1, mlp_dim=16, num_heads=8, num_kv_heads=1, head_dim=8
    )
    build = module.PaliGemmaForConditionalGenerationWithPiGemma

    def with_small_vision(config):
        sizes = {"hidden_size": 32, "intermediate_size": 32, "projection_dim": 16}
        config.vision_config.update(sizes | {"num_hidden_layers": 1})
        return build(config=config)

    monkeypatch.setattr(module, "get_gemma_config", lambda variant: language)
    monkeypatch.setattr(module, build.__name__, with_small_vision)
    settings = {
        "text_tokenizer_name": save_vision_language_model(tmp_path / "vlm")["vlm_model_name"],
        "image_resolution": (28, 28),
        "empty_cameras": 1,
        "chunk_size": 5,
        "n_action_steps": 3,
        "num_inference_steps": 2,
        "use_relative_actions": True,
    }
    inputs = {STATE: (3,), IMAGE: (3, 40, 40)}
    return save(tmp_path / "policy", request.param, settings, inputs, action=3)


def test_relative_chunks_are_anchored_as_lerobot_anchors_them(folder, capsys):
    policy, observations = load(str(folder), {}, SPEC), episode(3, SPEC)
    assert capsys.readouterr().out == ""
    assert (policy.stateless, policy.cameras) == (True, ("image",))
    assert policy.factors["action_representation"] == "relative"
    torch.manual_seed(0)
    chunk = policy.act(observations[0])
    expected = lerobot_actions(folder, observations, {"image": IMAGE})
    np.testing.assert_allclose(chunk[:3], expected, atol=2e-3)


def test_a_failure_that_the_loader_only_prints_is_an_error(folder):
    path, weight = folder / "model.safetensors", "model.action_out_proj.weight"
    save_file(
        {name: each.clone() for name, each in load_file(path).items() if name != weight}, path
    )
    with pytest.raises(InputError, match=weight):
        load(str(folder), {}, SPEC)
    path.write_bytes(b"")
    with pytest.raises(InputError, match="read none"):
        load(str(folder), {}, SPEC)
