"""Real Bridge recordings."""

import io
import re

import numpy as np
import PIL.Image
import pytest
from datasets_under_test import BRIDGE, POINTER, copy_of, cut_short, edit_json, messages

from robotrial.datasets import open_dataset

VAL = "bridge_dataset-val.tfrecord-00000-of-00001"


def test_the_first_episode_equals_the_bytes_in_the_file(data):
    root = data / "datasets" / BRIDGE
    raw, episode = (root / VAL).read_bytes(), open_dataset(root, split="val")[0]
    assert episode.action.shape == episode.state.shape == (10, 7)
    for key, vector in ((b"steps/action", episode.action), (b"observation/state", episode.state)):
        assert 0 < raw.index(vector.astype("<f4").tobytes()) - raw.index(key) < 40
    assert episode.instruction
    assert episode.instruction.encode() in raw
    jpeg = re.search(rb"steps/observation/image_1.*?(\xff\xd8\xff)", raw, re.DOTALL).start(1)
    truth = np.asarray(PIL.Image.open(io.BytesIO(raw[jpeg:])))
    assert np.array_equal(next(episode.frames("image_1", [0])), truth)


def test_steps_after_the_last_are_padding(data, tmp_path):
    root = copy_of(data, BRIDGE, tmp_path)
    assert open_dataset(root, split="val")[0].padding is None
    raw = bytearray((root / VAL).read_bytes())
    raw[raw.index(bytes(10), raw.index(b"steps/is_last")) + 6] = 1
    (root / VAL).write_bytes(raw)
    assert open_dataset(root, split="val")[0].padding.tolist() == [False] * 7 + [True] * 3


@pytest.mark.parametrize(
    ("damage", "code", "left"),
    [
        (cut_short, "unreadable_file", 12),
        (lambda path: path.write_text(POINTER), "lfs_pointer", 0),
        (lambda path: path.unlink(), "missing_data", 0),
    ],
)
def test_a_bad_shard_is_named_and_its_whole_records_are_read(data, tmp_path, damage, code, left):
    root = copy_of(data, BRIDGE, tmp_path)
    damage(root / VAL)
    dataset = open_dataset(root)
    assert len(dataset) == len(list(dataset)) == 25 + left
    assert VAL in messages(dataset.findings)[code]


def test_a_false_shard_length_is_corrected(data, tmp_path):
    root = copy_of(data, BRIDGE, tmp_path)
    edit_json(root / "dataset_info.json", lambda i: i["splits"][1].update(shardLengths=["20"]))
    dataset = open_dataset(root)
    assert len(dataset) == 50
    assert f"{VAL} (20, for 25)" in messages(dataset.findings)["false_total"]
