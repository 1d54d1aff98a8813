"""Where checkpoints are found, what they say of themselves, and which are refused."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
import yaml
from huggingface_hub import constants
from integration.lerobot.checkpoints import ACT, IMAGE, PUSHT, STATE, episode, save
from lerobot.configs.default import DatasetConfig
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.train import TrainPipelineConfig
from safetensors.torch import load_file, save_file

from robotrial.core.errors import InputError
from robotrial.core.spec import Layout, Spec
from robotrial.policies.lerobot import load
from robotrial.transforms import build_mapping


def edit_tensors(path, change):
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    change(tensors)
    save_file(tensors, path)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def refused(folder, message, args=None, spec=PUSHT):
    with pytest.raises(InputError, match=message) as error:
        load(str(folder), args or {}, spec)
    return str(error.value)


def save_training(folder, **dataset):
    TrainPipelineConfig(
        dataset=DatasetConfig(repo_id="lab/pusht", **dataset),
        policy=PreTrainedConfig.from_pretrained(folder),
        steps=90_000,
        seed=3,
    ).save_pretrained(folder)


def test_a_training_output_gives_its_last_checkpoint_and_the_step_it_was_saved_at(
    diffusion, tmp_path
):
    saved = tmp_path / "checkpoints"
    for step in ("020000", "040000"):
        save_training(shutil.copytree(diffusion, saved / step / "pretrained_model"), revision="v2")
    policy = load(str(tmp_path), {}, PUSHT)
    assert policy.checkpoint == saved / "040000" / "pretrained_model"
    assert policy.dataset_revision == "v2"
    assert policy.factors == {
        "model": "diffusion",
        "data": "lab/pusht",
        "training_steps": 40_000,
        "training_seed": 3,
        "sampling_steps": 4,
    }
    (saved / "last").symlink_to("020000")
    assert load(str(tmp_path), {}, PUSHT).factors["training_steps"] == 20_000
    best = (saved / "040000").rename(tmp_path / "best")
    (best / "training_state").mkdir()
    (best / "training_state" / "training_step.json").write_text('{"step": 40000}')
    assert load(str(best), {}, PUSHT).factors["training_steps"] == 40_000


def test_factors_that_no_file_states_are_left_out(act):
    policy = load(str(act), {}, PUSHT)
    assert (policy.factors, policy.dataset_revision) == ({"model": "act"}, None)


def test_a_choice_of_episodes_counts_as_other_data(act_copy):
    labels = set()
    for episodes in (None, [0, 1], [0, 2]):
        save_training(act_copy, episodes=episodes)
        labels.add(load(str(act_copy), {}, PUSHT).factors["data"])
    assert len(labels) == 3


def test_sampling_steps_change_the_sampler_and_the_factor(diffusion):
    chunks = {}
    for args in ({}, {"sampling_steps": 2}):
        policy = load(str(diffusion), args, PUSHT)
        torch.manual_seed(0)
        chunks[policy.factors["sampling_steps"]] = policy.act(episode(1)[0])
    assert np.abs(chunks[4] - chunks[2]).max() > 1


def test_a_hub_id_is_read_from_the_hubs_cache_at_its_revision(act, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    repository, commit = tmp_path / "models--lab--act", "a" * 40
    snapshot = shutil.copytree(act, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "v1").write_text(commit)
    assert load("lab/act", {"revision": "v1"}, PUSHT).checkpoint == snapshot
    refused("lab/act", "the hub did not give it", {"revision": "v2"})


def test_a_checkpoint_from_a_gpu_and_an_imagenet_backbone_needs_neither(act_copy, monkeypatch):
    trained = {"device": "cuda", "pretrained_backbone_weights": "ResNet18_Weights.IMAGENET1K_V1"}
    edit_json(act_copy / "config.json", lambda config: config.update(trained))
    edit_json(
        act_copy / "policy_preprocessor.json",
        lambda pipeline: pipeline["steps"][2]["config"].update(device="cuda"),
    )
    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", None)
    assert load(str(act_copy), {"device": "cpu"}, PUSHT).act(episode(1)[0]).shape == (12, 2)


WEIGHT = "model.action_head.weight"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda tensors: tensors.pop(WEIGHT), WEIGHT),
        (lambda tensors: tensors.update(stray=torch.ones(1)), "stray"),
        (lambda tensors: tensors.update({WEIGHT: torch.ones(3, 3)}), WEIGHT),
    ],
    ids=["missing", "unexpected", "misshapen"],
)
def test_weights_that_do_not_fit_are_refused(act_copy, change, named):
    edit_tensors(act_copy / "model.safetensors", change)
    refused(act_copy, f"not those of its config.json.*{named}")


def test_weights_cut_short_are_refused(act_copy):
    weights = act_copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:100_000])
    refused(act_copy, "damaged")


@pytest.mark.parametrize(
    ("pipeline", "key"), [("pre", STATE), ("pre", IMAGE), ("post", "action")], ids=str
)
def test_missing_statistics_are_refused(act_copy, pipeline, key):
    [path] = act_copy.glob(f"policy_{pipeline}processor_step_*")
    edit_tensors(path, lambda tensors: [tensors.pop(n) for n in list(tensors) if key in n])
    refused(act_copy, f"normalises '{key}' by MEAN_STD.*mean or std")


def test_infinite_statistics_are_refused(act_copy):
    [path] = act_copy.glob("policy_postprocessor_step_*")
    edit_tensors(path, lambda tensors: tensors["action.std"].fill_(torch.inf))
    refused(act_copy, "no usable std")


def test_a_postprocessor_that_does_not_unnormalise_is_refused(act_copy):
    edit_json(act_copy / "policy_postprocessor.json", lambda pipeline: pipeline["steps"].pop(0))
    refused(act_copy, "normalises 'action'")


def test_a_normaliser_that_skips_an_input_is_refused(act_copy):
    edit_json(
        act_copy / "policy_preprocessor.json",
        lambda pipeline: pipeline["steps"][3]["config"]["features"].pop(STATE),
    )
    refused(act_copy, f"normalises '{STATE}'")


def test_a_processor_cannot_import_code(act_copy, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    edit_json(act_copy / "config.json", lambda config: config.update(trust_remote_code=True))
    edit_json(
        act_copy / "policy_preprocessor.json",
        lambda pipeline: pipeline["steps"].append({"class": "planted.Step", "config": {}}),
    )
    refused(act_copy, "code from outside LeRobot")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("config.json", "no config.json"),
        ("model.safetensors", "no model.safetensors"),
        ("policy_postprocessor.json", "migrate_policy_normalization"),
        ("policy_postprocessor_step_*", "unnormalizer"),
    ],
)
def test_a_missing_file_is_named(act_copy, pattern, message):
    next(act_copy.glob(pattern)).unlink()
    refused(act_copy, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"type": "atc"}, "atc"), ({"from_the_future": 1}, "from_the_future")],
)
def test_a_config_that_lerobot_cannot_read_is_refused(act_copy, change, message):
    edit_json(act_copy / "config.json", lambda config: config.update(change))
    refused(act_copy, message)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"devise": "cpu"}, "Did you mean 'device'"),
        ({"device": "cuda:99"}, "Cannot use the device"),
        ({"device": "gpu"}, "Cannot use the device"),
        ({"device": 0}, "must be text"),
        ({"revision": "main"}, "is a folder"),
        ({"sampling_steps": 3}, "has no `sampling_steps`"),
        ({"sampling_steps": 0}, "from 1 up"),
    ],
)
def test_a_wrong_argument_is_refused(act, args, message):
    refused(act, message, args)


def test_a_wrong_size_of_state_or_action_is_refused(act):
    refused(act, "state has 5 numbers", spec=Spec(Layout(2), Layout(5), PUSHT.cameras))
    refused(act, "environment takes 7", spec=Spec(Layout(7), Layout(2), PUSHT.cameras))


def test_the_steps_that_errors_suggest_make_the_checkpoint_fit(tmp_path):
    cameras = {f"observation.images.{name}": (3, 32, 48) for name in ("front", "wrist")}
    folder = save(tmp_path, "act", ACT, {STATE: (2,), **cameras})
    spec = Spec(Layout(2), Layout(2), {"wrist": (64, 64), "agentview": (32, 48)})
    steps = []
    for expected in ('rename: {"agentview": "front"}', "resize"):
        message = refused(folder, re.escape(expected), spec=build_mapping(steps, spec).spec)
        steps.append(yaml.safe_load(message.split("`")[1]))
    assert load(str(folder), {}, build_mapping(steps, spec).spec).cameras == ("front", "wrist")
    refused(folder, "has them all", spec=PUSHT)


def test_with_no_environment_sizes_are_checked_at_the_call(act):
    policy = load(str(act), {}, None)
    assert policy.spec == Spec(Layout(2), Layout(2), {"image": (96, 96)})
    assert policy.act(episode(1, policy.spec)[0]).shape == (12, 2)
    with pytest.raises(InputError, match="gives 64 × 64"):
        policy.act(episode(1, Spec(state=Layout(2), cameras={"image": (64, 64)}))[0])
