"""What makes a checkpoint fast on a CPU leaves its results, and the accounting, as they were."""

import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch
from integration.lerobot.checkpoints import PUSHT, episode

from robotrial.api.study_file import assemble_study
from robotrial.core.errors import RigFault
from robotrial.policies.lerobot import load
from robotrial.policies.lerobot.fusing import fuse_backbone
from robotrial.rollout import nursery
from robotrial.rollout.crew import Crew


def test_a_fused_backbone_gives_the_actions_of_lerobots_own(act):
    policy, observations = load(str(act), {"fuse": False}, PUSHT), episode(3)
    model, random = policy._network.model, torch.Generator().manual_seed(0)
    for name, buffer in model.model.backbone.named_buffers():  # as training would leave them
        low, high = (0.5, 1.5) if name.endswith(("weight", "var")) else (-0.3, 0.3)
        buffer.uniform_(low, high, generator=random)
    wanted, original = policy.act_batch(observations), model.model.backbone
    fuse_backbone(model)
    assert model.model.backbone is not original
    assert np.abs(wanted[0] - wanted[1]).max() > 0.1
    np.testing.assert_allclose(policy.act_batch(observations), wanted, atol=2e-3)
    np.testing.assert_allclose(policy.act(observations[1]), wanted[1], atol=2e-3)


def test_only_the_type_in_use_is_imported_until_another_is_asked_for(act):
    code = """
import sys
from robotrial.policies.lerobot import importing, load

importing.import_for([sys.argv[1]], alone=True)
load(sys.argv[1], {}, None)
assert "lerobot.policies.smolvla" not in sys.modules
from lerobot.policies import SmolVLAConfig
"""
    subprocess.run([sys.executable, "-c", code, act], check=True)


def test_forked_workers_are_replaced_even_when_their_nursery_is_lost(act, monkeypatch):
    monkeypatch.setattr(nursery, "surely_has_no_gpu", lambda: True)
    study = assemble_study(None, env="pusht", policies=[f"lerobot:{act}"], video="none")
    with Crew(study, 2) as crew:
        first, second = crew.workers
        parent = psutil.Process(first._child.pid).parent()
        assert parent.pid != os.getpid()
        assert second.call("survey").spec.control_hz == 10
        os.kill(first._child.pid, signal.SIGSEGV)
        with pytest.raises(RigFault, match="Segmentation fault"):
            first.call("survey")
        assert psutil.Process(crew.start_worker()._child.pid).ppid() == parent.pid
        orphans = parent.children()
        parent.kill()
        assert crew.start_worker().call("survey").spec.control_hz == 10
        assert not second.alive
    assert all(not each.is_running() or each.status() == "zombie" for each in orphans)
