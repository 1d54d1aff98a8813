"""Real robosuite recordings, and files written in the layouts of robomimic, LIBERO and ALOHA."""

import io
import json

import h5py
import numpy as np
import PIL.Image
import pytest
from datasets_under_test import POINTER, cut_short, messages

from robotrial.core.errors import InputError
from robotrial.datasets import open_dataset

RANDOM = np.random.default_rng(0)
ACTIONS = RANDOM.uniform(-1, 1, (20, 7))
POSITIONS = np.vstack([np.zeros(3), ACTIONS[:, :3].cumsum(axis=0)])
"""Before each action, and after the last."""
FRAMES = RANDOM.integers(0, 256, (21, 16, 24, 3), np.uint8)


def write(path, arrays, group="/", **attributes):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values
        file[group].attrs.update(attributes)
    return path


def write_libero(path, **attributes):
    demo = {
        "actions": ACTIONS,
        "states": POSITIONS[:-1],
        "obs/ee_pos": POSITIONS[1:],
        "obs/ee_ori": np.ones((20, 3)),
        "obs/gripper_states": np.ones((20, 2)),
        "obs/agentview_rgb": FRAMES[1:, ::-1],
        "obs/eye_in_hand_rgb": FRAMES[1:, ::-1],
    }
    problem = json.dumps({"language_instruction": "open the drawer"})
    arrays = {f"data/demo_0/{key}": each for key, each in demo.items()}
    return write(path, arrays, "data", problem_info=problem, **attributes)


def write_aloha(path, pictures=FRAMES[:20]):
    arrays = {"action": np.tile(ACTIONS, 2), "observations/qpos": np.tile(ACTIONS, 2) / 2}
    cameras = {} if pictures is None else {"observations/images/top": pictures}
    return write(path, arrays | cameras, sim=True)


def test_each_raw_robosuite_file_opens(data):
    files = sorted((data / "datasets/robosuite_hdf5").rglob("*.hdf5"))
    assert len(files) == 6
    for path in files:
        [episode] = open_dataset(path)
        with h5py.File(path) as file:
            assert np.array_equal(episode.action, file["data/demo_1/actions"])
        assert episode.state is None
    assert open_dataset(files[0], state="states")[0].state.shape[1] > 20


def test_robomimic_demos_are_sorted_by_number_and_split_by_mask(tmp_path):
    demo = {
        "actions": ACTIONS,
        "obs/robot0_eef_pos": POSITIONS[:-1],
        "obs/robot0_eef_quat": np.ones((20, 4)),
        "obs/robot0_gripper_qpos": np.ones((20, 2)),
        "obs/robot0_eye_in_hand_image": FRAMES[:-1],
        "next_obs/robot0_eef_pos": POSITIONS[1:],
    }
    arrays = {f"data/demo_{n}/{key}": each for n in (10, 2, 1) for key, each in demo.items()}
    masks = {"train": [b"demo_1", b"demo_10"], "valid": [b"demo_2"], "20_percent": [b"demo_10"]}
    arrays |= {f"mask/{name}": np.array(demos) for name, demos in masks.items()}
    settings = {"control_freq": 20, "controller_configs": {"type": "OSC_POSE"}}
    path = write(tmp_path / "a.hdf5", arrays, "data", env_args=json.dumps({"env_kwargs": settings}))
    dataset = open_dataset(path)
    listed = [(episode.id, episode.split) for episode in dataset]
    assert listed == [("demo_1", "train"), ("demo_2", "valid"), ("demo_10", "train")]
    assert [episode.id for episode in open_dataset(f"{path}:20_percent")] == ["demo_10"]
    assert np.array_equal(dataset[0].state[:, :3], POSITIONS[:-1])
    assert np.array_equal(list(dataset[0].frames("wrist", range(20))), FRAMES[:-1])
    assert (dataset.spec.control_hz, dataset.action_names[-1]) == (20, "gripper")
    assert not dataset.findings


def test_libero_rows_hold_the_upright_view_from_before_their_action(tmp_path):
    [episode] = open_dataset(write_libero(tmp_path / "a.hdf5", macros_image_convention="opengl"))
    assert (episode.length, episode.instruction) == (19, "open the drawer")
    assert np.diff(episode.state[:, :3], axis=0) == pytest.approx(episode.action[:-1, :3])
    assert np.array_equal(episode.columns["states"], episode.state[:, :3])
    assert episode.cameras == ("agentview", "wrist")
    assert np.array_equal(list(episode.frames("agentview", range(19))), FRAMES[1:20])


def test_libero_frames_that_are_stored_upright_are_left_so(tmp_path):
    [episode] = open_dataset(write_libero(tmp_path / "a.hdf5", macros_image_convention="opencv"))
    assert np.array_equal(next(episode.frames("wrist", [0])), FRAMES[1, ::-1])


def test_a_folder_of_libero_tasks_is_one_dataset(tmp_path):
    write_libero(tmp_path / "close.hdf5", num_demos=1)
    write_libero(tmp_path / "open.hdf5", num_demos=50)
    dataset = open_dataset(tmp_path)
    assert [episode.id for episode in dataset] == ["close/demo_0", "open/demo_0"]
    assert (
        "1 count: num_demos in open.hdf5 (50, for 1)" in messages(dataset.findings)["false_total"]
    )


def test_aloha_files_are_episodes_and_the_bad_ones_are_named(tmp_path):
    for number in (0, 1, 2, 10):
        write_aloha(tmp_path / f"episode_{number}.hdf5")
    write_aloha(tmp_path / "episode_11.hdf5", pictures=None)
    write_aloha(tmp_path / "episode_12.hdf5", pictures=FRAMES[:15])
    cut_short(tmp_path / "episode_0.hdf5")
    (tmp_path / "episode_1.hdf5").write_text(POINTER)
    dataset = open_dataset(tmp_path)
    episodes = list(dataset)
    assert [episode.id for episode in episodes] == [f"episode_{n}" for n in (2, 10, 11, 12)]
    assert np.array_equal(episodes[0].action, 2 * episodes[0].state)
    assert np.array_equal(next(episodes[0].frames("top", [4])), FRAMES[4])
    named = {"unreadable_file": 0, "lfs_pointer": 1, "missing_video": 11, "frame_count": 12}
    for code, number in named.items():
        assert f"episode_{number}.hdf5" in messages(dataset.findings)[code]


def test_alohas_padded_jpegs_come_back_in_the_colours_that_were_recorded(tmp_path):
    encoded = io.BytesIO()
    PIL.Image.new("RGB", (24, 16), (0, 0, 200)).save(encoded, "JPEG")  # red, as OpenCV writes it
    row = np.frombuffer(encoded.getvalue() + bytes(50), np.uint8)
    dataset = open_dataset(write_aloha(tmp_path / "episode_0.hdf5", np.tile(row, (20, 1))))
    assert dataset.spec.cameras == {"top": (16, 24)}
    assert next(dataset[0].frames("top", [3]))[0, 0].tolist() == pytest.approx([200, 0, 0], abs=3)


def test_a_lone_file_that_is_not_a_dataset_is_refused(tmp_path):
    with pytest.raises(InputError, match="has either data/demo_N"):
        open_dataset(write(tmp_path / "weights.h5", {"layer": np.ones(3)}))
    (tmp_path / "demo.hdf5").write_text(POINTER)
    with pytest.raises(InputError, match=r"demo\.hdf5: it is a Git LFS pointer"):
        open_dataset(tmp_path / "demo.hdf5")
