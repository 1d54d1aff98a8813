"""Names, choices and fingerprints, which every format shares."""

import sys

import numpy as np
import pytest
from datasets_under_test import BRIDGE, PUSHT, TABLE, ZARR, copy_of

from robotrial.core.dataset import DatasetEntry
from robotrial.core.errors import InputError
from robotrial.datasets import open_dataset
from robotrial.datasets.folder import Folder


def test_a_split_may_follow_the_path(data):
    dataset = open_dataset(f"{data}/datasets/rlds_bridge:val")
    assert (len(dataset), dataset.splits, dataset.record.split) == (25, ("val",), "val")
    assert dataset.record.name == f"{data}/datasets/rlds_bridge"


def test_a_real_path_may_hold_a_colon_and_an_at_sign(data, tmp_path):
    root = copy_of(data, PUSHT, tmp_path).rename(tmp_path / "run@home:12")
    assert open_dataset(str(root)).record.split is None
    assert open_dataset(f"{root}:train").record.split == "train"


def test_an_entry_chooses_episodes_columns_and_names(data):
    whole = open_dataset(data / "datasets" / ZARR)
    entry = DatasetEntry(
        dataset=str(data / "datasets" / ZARR),
        episodes=3,
        state=("state[0:2]", "state[4]"),
        cameras={"img": "top"},
        action_parts=({"name": "target", "size": 2, "mode": "absolute"},),
    )
    dataset = open_dataset(entry, control_hz=10)
    assert [episode.id for episode in dataset] == ["0", "102", "205"]
    assert np.array_equal(dataset[1].state, whole[102].state[:, [0, 1, 4]])
    assert np.array_equal(dataset[1].columns["state"], whole[102].state)
    assert (dataset.spec.cameras, dataset.spec.control_hz) == ({"top": (96, 96)}, 10)
    assert dataset.action_names == ("target[0]", "target[1]")
    assert (whole.whole, dataset.whole) == (True, False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"split": "val"}, "Unknown split 'val'. Choices: train"),
        ({"state": "observation.stat"}, "Did you mean 'observation.state'"),
        ({"state": "observation.state[0:3]"}, "has size 2"),
        ({"cameras": {"front": "top"}}, "Unknown camera 'front'"),
        ({"action_parts": [{"name": "x"}]}, "add up to 1"),
        ({"episodes": 0}, "`episodes`"),
        ({"episode": 3}, "Did you mean 'episodes'"),
        ({"revision": "abc"}, "has the fingerprint"),
    ],
)
def test_a_wrong_entry_is_refused(data, keys, message):
    with pytest.raises(InputError, match=message):
        open_dataset(data / "datasets" / PUSHT, **keys)


@pytest.mark.parametrize("rows", [[2, 1], [-1], [10]])
def test_rows_outside_the_episode_or_out_of_order_are_refused(data, rows):
    with pytest.raises(InputError, match="between 0 and 9"):
        list(open_dataset(data / "datasets" / BRIDGE)[0].frames("image_0", rows))


def test_a_folder_with_no_dataset_or_several_is_refused(data, tmp_path):
    with pytest.raises(InputError, match="is not a dataset"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="several datasets"):
        open_dataset(data / "datasets")


def test_a_missing_extra_gives_the_install_line(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    monkeypatch.delitem(sys.modules, "robotrial.datasets.replay_buffer", raising=False)
    with pytest.raises(InputError, match=r"pip install \"\.\[zarr\]\""):
        open_dataset(data / "datasets" / ZARR)


def test_the_fingerprint_follows_the_content_and_not_the_place(data, tmp_path):
    root = copy_of(data, PUSHT, tmp_path)
    revision = open_dataset(data / "datasets" / PUSHT).record.revision
    assert open_dataset(f"{root}@{revision}").record.revision == revision
    content = bytearray((root / TABLE).read_bytes())
    content[30_000] ^= 1
    (root / TABLE).write_bytes(content)
    assert open_dataset(root).record.revision != revision


def test_a_huge_file_is_fingerprinted_from_samples(tmp_path):
    with (tmp_path / "huge").open("wb") as stream:
        stream.truncate(100 << 30)
    before = Folder(tmp_path).revision()
    with (tmp_path / "huge").open("r+b") as stream:
        stream.seek(-1, 2)
        stream.write(b"x")
    assert Folder(tmp_path).revision() != before
    (tmp_path / "huge").unlink()
