import numpy as np
import pytest
import torch
from integration.lerobot.checkpoints import ACT, STATE
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from offline.recordings import score

from robotrial import PolicyEntry
from robotrial.core.dataset import DatasetEntry


def test_a_checkpoints_error_equals_the_one_from_lerobots_own_batches_and_padding(act, data):
    root = data / "datasets/lerobot_v30_pusht"
    [result] = score(
        DatasetEntry(dataset=str(root), episodes=1, state=STATE),
        PolicyEntry(policy=f"lerobot:{act}"),
        samples=1,
    )

    ahead = {"action": [step / 10 for step in range(ACT["chunk_size"])]}
    dataset = LeRobotDataset("test/pusht", root=root, episodes=[0], delta_timestamps=ahead)
    batch = torch.utils.data.default_collate([dataset[row] for row in range(len(dataset))])
    model = get_policy_class("act").from_pretrained(act)
    before, after = make_pre_post_processors(model.config, act)
    with torch.inference_mode():
        inputs = before({key: batch[key] for key in model.config.input_features})
        errors = (after(model.predict_action_chunk(inputs)) - batch["action"]).double().numpy()
    errors[batch["action_is_pad"].numpy()] = np.nan

    assert (result.frames, result.horizon) == (len(dataset), ACT["chunk_size"])
    assert result.mse == pytest.approx(np.nanmean(errors**2), rel=1e-4)
    assert result.by_horizon == pytest.approx(np.nanmean(errors**2, axis=(0, 2)), rel=1e-4)
