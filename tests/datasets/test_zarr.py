"""The real PushT replay buffer, and small ones in other forms."""

import shutil

import numpy as np
import pytest
import zarr
from datasets_under_test import ZARR, copy_of, cut_short, edit_json, messages

from robotrial.core.errors import InputError
from robotrial.datasets import open_dataset


def write_buffer(path, **arrays):
    zarr.open_group(str(path), mode="w")
    named = {f"data/{key}": each for key, each in arrays.items()}
    for name, values in {"meta/episode_ends": np.array([4, 10]), **named}.items():
        zarr.save_array(str(path), values, path=name)
    return path


def test_an_episode_across_a_chunks_border_equals_the_arrays(data):
    root = data / "datasets" / ZARR
    dataset, group = open_dataset(root.parent), zarr.open_group(str(root), mode="r")
    first, end = group["meta/episode_ends"][1:3]
    assert (len(dataset), sum(episode.length for episode in dataset)) == (206, 25_650)
    assert np.array_equal(dataset[2].state, group["data/state"][first:end])
    frames = list(dataset[2].frames("image", range(end - first)))
    assert np.array_equal(frames, group["data/img"][first:end])


@pytest.mark.parametrize("zipped", [False, True])
def test_floats_from_0_to_1_with_channels_first_become_bytes(tmp_path, zipped):
    truth = np.random.default_rng(0).integers(0, 256, (10, 8, 12, 3), np.uint8)
    stored = (truth / 255).astype(np.float32).transpose(0, 3, 1, 2)
    root = write_buffer(tmp_path / "a.zarr", action=np.ones((10, 2)), wrist=stored)
    dataset = open_dataset(shutil.make_archive(root, "zip", root) if zipped else root)
    assert np.array_equal(list(dataset[1].frames("wrist", range(6))), truth[4:])


def test_damaged_and_missing_chunks_are_named(data, tmp_path):
    root = copy_of(data, ZARR, tmp_path)
    cut_short(root / "data/action/3.0")
    cut_short(root / "data/img/0.0.0.0")
    (root / "data/img/7.0.0.0").unlink()
    dataset = open_dataset(root)
    assert 200 < len(list(dataset)) < 206
    with pytest.raises(InputError, match=r"data/img/0\.0\.0\.0"):
        list(dataset[0].frames("image", [0]))
    assert "data/action/3.0" in messages(dataset.findings)["unreadable_file"]
    assert "data/img/7.0.0.0" in messages(dataset.findings)["missing_chunk"]


def test_an_array_stored_as_pickles_is_never_loaded(data, tmp_path):
    root, witness = copy_of(data, ZARR, tmp_path), tmp_path / "unpickled"
    edit_json(root / "data/n_contacts/.zarray", lambda z: z.update(compressor={"id": "pickle"}))
    (root / "data/n_contacts/0.0").write_text(f"cos\nmkdir\n(V{witness}\ntR.")
    dataset = open_dataset(root)
    assert "n_contacts" not in dataset[0].columns
    assert "pickles" in messages(dataset.findings)["unreadable_file"]
    assert not witness.exists()
