from collections import deque

import numpy as np
import torch
from lerobot.policies import PreTrainedPolicy
from plain_policies import POLICIES

from lerobot_policy_plain.configuration_plain import PlainConfig


class PlainPolicy(PreTrainedPolicy):
    config_class = PlainConfig
    name = "plain"

    def __init__(self, config, **_):
        super().__init__(config)
        self._policy = POLICIES[config.kind]()
        self.reset()

    def reset(self):
        self._queue = deque()

    def predict_action_chunk(self, batch):
        images = (batch["observation.image"] * 255).round_().permute(0, 2, 3, 1).numpy()
        chunks = self._policy.chunks(images, batch["observation.state"].numpy())
        return torch.from_numpy(np.stack(chunks))

    def select_action(self, batch):
        if not self._queue:
            self._queue.extend(self.predict_action_chunk(batch).transpose(0, 1))
        return self._queue.popleft()

    def forward(self, *_):
        raise NotImplementedError("There is nothing to train.")

    get_optim_params = forward
