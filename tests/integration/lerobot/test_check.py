"""`check` on checkpoints that LeRobot saved, through their own processors, with real data."""

import shutil

import pytest
from checks.planted import PUSHT, alarms, examine, outcome
from integration.lerobot.checkpoints import ACT, STATE, save
from safetensors.numpy import load_file, save_file

from robotrial.checks.sample import Demonstrations
from robotrial.core.errors import InputError
from robotrial.datasets import open_dataset

NORMALISATION = {"normalisation_round_trip", "normalisation_blows_up", "other_statistics"}


@pytest.fixture(scope="module")
def pusht(data):
    return Demonstrations(open_dataset(data / "datasets" / PUSHT), 12)


def rewrite(folder, processor, edit):
    [file] = folder.glob(f"policy_{processor}_step_*normalizer*.safetensors")
    statistics = load_file(file)
    edit(statistics)
    save_file(statistics, file)


@pytest.fixture(scope="module")
def untrained(pusht, tmp_path_factory):
    """With the dataset's statistics, as LeRobot computed them."""
    folder = save(tmp_path_factory.mktemp("act"), "act", ACT)

    def real(statistics):
        for key, side in ((STATE, "state"), ("action", "action")):
            for name in ("mean", "std"):
                statistics[f"{key}.{name}"] = pusht.dataset.statistics[side][name].astype("float32")

    for processor in ("preprocessor", "postprocessor"):
        rewrite(folder, processor, real)
    return folder


@pytest.fixture
def folder(untrained, tmp_path):
    return shutil.copytree(untrained, tmp_path / "copy")


def test_a_sound_checkpoint_round_trips_and_is_only_untrained(pusht, untrained):
    checked = examine(pusht, f"lerobot:{untrained}", "pusht")
    assert set(alarms(checked)) == {"policy_does_not_fit"}
    for name in ("Normalisation round trip", "Reacts to camera image", "Live camera image"):
        assert outcome(checked, name).outcome == "pass"
    for name in ("Action statistics", "State statistics"):
        assert outcome(checked, name).evidence == "They are this dataset's mean and std."


def test_a_postprocessor_with_other_statistics(pusht, folder):
    rewrite(
        folder, "postprocessor", lambda each: each.update({"action.std": each["action.std"] / 100})
    )
    found = alarms(examine(pusht, f"lerobot:{folder}"))
    assert set(found) & NORMALISATION == {"normalisation_round_trip"}
    assert found["normalisation_round_trip"].severity == "error"


def test_a_state_dimension_without_spread(pusht, folder):
    rewrite(folder, "preprocessor", lambda each: each[f"{STATE}.std"].put(1, 0))
    found = alarms(examine(pusht, f"lerobot:{folder}", "pusht"))
    assert set(found) & NORMALISATION == {"normalisation_blows_up"}
    assert found["normalisation_blows_up"].severity == "error"


def test_a_feature_without_statistics(pusht, folder):
    def drop(statistics):
        for key in [key for key in statistics if key.startswith(STATE)]:
            del statistics[key]

    rewrite(folder, "preprocessor", drop)
    with pytest.raises(InputError, match="no usable mean or std"):
        examine(pusht, f"lerobot:{folder}")
