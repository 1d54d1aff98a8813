import shutil

import pytest
from huggingface_hub import constants
from integration.lerobot.checkpoints import ACT, DIFFUSION, save


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture(scope="session")
def act(tmp_path_factory):
    return save(tmp_path_factory.mktemp("act"), "act", ACT)


@pytest.fixture(scope="session")
def ensembled_act(tmp_path_factory):
    settings = ACT | {"n_action_steps": 1, "temporal_ensemble_coeff": 0.2}
    return save(tmp_path_factory.mktemp("act"), "act", settings)


@pytest.fixture(scope="session")
def diffusion(tmp_path_factory):
    return save(tmp_path_factory.mktemp("diffusion"), "diffusion", DIFFUSION)


@pytest.fixture
def act_copy(act, tmp_path):
    """A checkpoint that a test may damage."""
    return shutil.copytree(act, tmp_path / "copy")
