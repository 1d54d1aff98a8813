"""Saves one ACT with seeded random weights for each simulator, through LeRobot itself."""

from __future__ import annotations

from pathlib import Path

import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors
from rows import CHECKPOINTS, SIMULATORS, Simulator


def save(simulator: Simulator, folder: Path) -> int:
    """Returns the number of weights."""
    picture = PolicyFeature(FeatureType.VISUAL, (3, *simulator.frame))
    state = PolicyFeature(FeatureType.STATE, (len(simulator.state),))
    config = make_policy_config(
        "act",
        input_features={"observation.state": state, **dict.fromkeys(simulator.cameras, picture)},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (len(simulator.action),))},
        chunk_size=simulator.chunk,
        n_action_steps=simulator.chunk,
        vision_backbone="resnet18",
        pretrained_backbone_weights=None,
        dim_model=128,
        n_heads=4,
        dim_feedforward=512,
        n_encoder_layers=2,
        use_vae=False,
        device="cpu",
    )
    statistics = {
        "observation.state": _around(simulator.state, simulator.state_spread),
        "action": _around(simulator.action, simulator.action_spread),
        **dict.fromkeys(simulator.cameras, _around([[[0.5]]] * 3, 0.25)),
    }
    torch.manual_seed(0)
    model = get_policy_class("act")(config)
    for part in (model, *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder)
    return sum(weights.numel() for weights in model.parameters())


def _around(mean: object, spread: float) -> dict[str, torch.Tensor]:
    centre = torch.tensor(mean, dtype=torch.float32)
    return {"mean": centre, "std": torch.full_like(centre, spread)}


if __name__ == "__main__":
    for name, simulator in SIMULATORS.items():
        print(f"ACT for {name}: {save(simulator, CHECKPOINTS / name):,} weights")
