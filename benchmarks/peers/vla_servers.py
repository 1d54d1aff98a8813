"""vla-eval's model servers: its own for LeRobot checkpoints, and two written as its docs say."""

from __future__ import annotations

import numpy as np
from jobs import Job
from plain_policies import POLICIES
from rows import SIMULATORS
from setups import TUNED
from vla_eval.model_servers.lerobot import LeRobotModelServer
from vla_eval.model_servers.predict import PredictModelServer


class BatchingLeRobot(LeRobotModelServer):
    """The shipped server takes one observation at a time."""

    def predict_batch(self, obs_batch, ctx_batch):
        import torch

        states = np.array([each["states"] for each in obs_batch], np.float32)
        batch = {"observation.state": torch.from_numpy(states)}
        for camera, key in self._resolve_image_map(obs_batch[0]["images"]).items():
            images = torch.from_numpy(np.stack([each["images"][camera] for each in obs_batch]))
            batch[key] = images.permute(0, 3, 1, 2).contiguous().float() / 255
        with torch.inference_mode():
            chunks = self._postprocess(self._policy.predict_action_chunk(self._preprocess(batch)))
        return [{"actions": chunk} for chunk in chunks.numpy()]


class Plain(PredictModelServer):
    def __init__(self, kind: str, **settings) -> None:
        super().__init__(**settings)
        self._policy = POLICIES[kind]()

    def predict_batch(self, obs_batch, ctx_batch):
        images = [each["images"]["image"] for each in obs_batch]
        chunks = self._policy.chunks(images, [each["states"] for each in obs_batch])
        return [{"actions": chunk} for chunk in chunks]


def make_server(job: Job) -> PredictModelServer:
    work, batch = job.work, job.setup.batch
    if work.policy == "act":
        kind = BatchingLeRobot if batch > 1 else LeRobotModelServer
        server = kind("act", str(work.checkpoint), device="cpu", max_batch_size=batch)
    else:
        server = Plain(work.policy, max_batch_size=batch)
    # Without a chunk size it sends whole chunks, which the hand-tuned adapters play through.
    server.chunk_size = None if job.tool == TUNED else SIMULATORS[work.simulator].chunk
    return server
