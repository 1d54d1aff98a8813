"""The known faults of real datasets, and faults planted in copies of a healthy one."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from datasets_under_test import (
    BRIDGE,
    G1,
    GR1,
    POINTER,
    PUSHT,
    TABLE,
    VIDEO,
    ZARR,
    all_frames,
    copy_of,
    cut_short,
    edit_json,
    edit_tables,
    messages,
    write_video,
)

from robotrial.checks.data import cameras, check_dataset
from robotrial.datasets import open_dataset
from robotrial.datasets.selection import Selection

STATE, WORLD = "observation.state", "observation.environment_state"
ROW, LAST = pl.col("frame_index"), pl.col("frame_index").max().over("episode_index")


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    """Decoding is most of the cost, and a few whole episodes are enough here."""
    monkeypatch.setattr(cameras, "_FRAMES", 1)


@pytest.fixture
def pusht(data, tmp_path):
    return copy_of(data, PUSHT, tmp_path)


@pytest.fixture
def tables(pusht):
    """Without the camera, for faults that lie elsewhere."""
    edit_json(pusht / "meta/info.json", lambda info: info["features"].pop("observation.image"))
    return pusht


def alarms(checked):
    return {f.code: f.severity for f in checked.findings if f.severity != "note"}


def check_named(checked, name):
    return next(check for check in checked.checks if check.name == name)


def edit_column(root, column, change):
    """`change` takes an episode's values and its number, and edits the values in place."""

    def one(episode):
        values = episode[column].to_numpy().copy()
        change(values, episode["episode_index"][0])
        return episode.with_columns(pl.Series(column, values))

    edit_tables(root, lambda table: pl.concat(map(one, table.partition_by("episode_index"))))


def without_statistics(root):
    (root / "meta/stats.json").unlink()
    return root


@pytest.mark.parametrize("name", [PUSHT, ZARR], ids=["lerobot", "zarr"])
@pytest.mark.parametrize("quick", [False, True])
def test_the_healthy_sets_raise_no_alarm(data, name, quick):
    checked = check_dataset(open_dataset(data / "datasets" / name, episodes=10), quick=quick)
    assert not alarms(checked)
    assert ("sampled" in messages(checked.findings)) == quick
    assert "2 rows" in check_named(checked, "State against action").evidence
    assert check_named(checked, "Leakage").outcome == "skipped"


@cache
def checked_once(path):
    return check_dataset(open_dataset(path))


KNOWN = {
    GR1: {
        "frame_offset": "5 episodes",
        "absent_camera": "observation.images.egoview",
        "false_total": "total_videos in meta/info.json (2, for 5)",
        "odd_metadata": "no frame_index",
        "constant_dimension": "43 dimensions",
        "state_off_target": "motor_29",
        "few_keyframes": "ego_view",
        "assumed": "'valid' is a label",
    },
    G1: {"missing_data": "90 files", "missing_video": "8 video files"},
    "lerobot_v30_droid": {
        "odd_metadata": "path templates",
        "false_total": "0:57639",
        "wrong_shape": "4 columns",
        "wrong_codec": "h264, not av1",
        "no_instruction": "' |  | '",
        "absent_camera": "2 declared cameras",
    },
    "lerobot_v30_so101_meta": {"missing_data": "file-000.parquet", "no_episodes": "No episode"},
    BRIDGE: {
        "leaked_episode": "25 test episodes",
        "wrong_flag": "is_last (false on an episode's last step), has_image_0",
        "blank_camera": "image_3",
    },
    "robosuite_hdf5/wipe": {"out_of_bounds": "-1.24", "assumed": "no observations"},
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_known_faults_of_real_data_are_reported_once_each(data, name):
    checked = checked_once(data / "datasets" / name)
    found = messages(checked.findings)
    assert len(found) == len(checked.findings)
    for code, words in KNOWN[name].items():
        assert words in found[code]


def test_a_real_robots_lag_is_reported_without_alarm(data):
    check = check_named(checked_once(data / "datasets" / G1), "State against action")
    assert check.outcome == "pass"
    assert "8 rows (0.27 s) behind" in check.evidence
    assert "R² = 0.90" in check.evidence


@pytest.mark.parametrize(
    ("file", "damage", "code"),
    [
        (VIDEO, lambda path: path.unlink(), "missing_video"),
        (VIDEO, cut_short, "unreadable_file"),
        (VIDEO, lambda path: path.write_text(POINTER), "lfs_pointer"),
        (VIDEO, lambda path: write_video(path, all_frames(path)[:-1]), "unreadable_file"),
        (TABLE, cut_short, "unreadable_file"),
        ("meta/stats.json", cut_short, "unreadable_file"),
        ("meta/tasks.parquet", cut_short, "unreadable_file"),
        ("meta/episodes/chunk-000/file-001.parquet", cut_short, "unreadable_file"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_is_checked(pusht, file, damage, code):
    damage(pusht / file)
    checked = check_dataset(open_dataset(pusht))
    assert [c for c, severity in alarms(checked).items() if severity == "error"] == [code]
    assert file in messages(checked.findings)[code]
    assert check_named(checked, "Files").outcome == "error"
    assert check_named(checked, "State against action").outcome == "pass"


def test_false_totals_are_named(tables):
    edit_json(tables / "meta/info.json", lambda info: info.update(total_frames=5000))
    checked = check_dataset(open_dataset(tables))
    assert alarms(checked) == {"false_total": "warning"}
    assert "meta/info.json (5,000, for 3,797)" in checked.findings[0].message


def test_frames_of_another_size_than_declared_are_an_error(pusht):
    image = {"dtype": "video", "shape": [64, 64, 3]}
    edit_json(
        pusht / "meta/info.json", lambda i: i["features"].update({"observation.image": image})
    )
    assert alarms(check_dataset(open_dataset(pusht))) == {"wrong_picture_size": "error"}


def test_lost_rows_are_an_error(pusht):
    edit_tables(pusht, lambda table: table.filter(pl.col("index") != 50))
    found = alarms(check_dataset(open_dataset(pusht)))
    assert found == {"wrong_length": "error", "frame_count": "error", "time_gap": "warning"}


@pytest.mark.parametrize(
    ("timestamps", "code"),
    [(LAST / 10 - ROW / 10, "time_disorder"), (ROW / 20, "wrong_rate"), (ROW / 0, "time_disorder")],
)
def test_impossible_timestamps_are_an_error(pusht, timestamps, code):
    edit_tables(pusht, lambda table: table.with_columns(timestamp=timestamps))
    assert alarms(check_dataset(open_dataset(pusht)))[code] == "error"


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_nan_is_found_with_its_place(tables, value):
    def plant(values, episode):
        values[17, 1] = value if episode == 23 else values[17, 1]

    edit_column(tables, "action", plant)
    checked = check_dataset(open_dataset(tables))
    assert alarms(checked) == {"not_finite": "error"}
    assert "23 (action target_y, row 17)" in checked.findings[0].message


def test_masked_padding_is_left_out_of_every_check(pusht):
    edit_column(pusht, "action", lambda values, _: values[-5:].fill(np.nan))
    edit_tables(pusht, lambda table: table.with_columns(action_is_pad=ROW > LAST - 5))
    dataset = open_dataset(pusht)
    checked = check_dataset(dataset)
    assert not alarms(checked)
    assert dataset[0].padding.tolist() == [False] * 156 + [True] * 5
    assert "150 rows" in check_named(checked, "Padding").evidence


def test_an_inverted_mask_is_an_error(tables):
    edit_tables(tables, lambda table: table.with_columns(action_is_pad=ROW <= LAST - 5))
    assert alarms(check_dataset(open_dataset(tables)))["broken_mask"] == "error"


def test_rows_of_zeros_at_the_end_are_masked_and_reported(tables):
    for column in ("action", STATE, WORLD):
        edit_column(tables, column, lambda values, _: values[-5:].fill(0))
    dataset = open_dataset(tables)
    assert alarms(check_dataset(dataset)) == {"zero_padding": "warning"}
    assert all(episode.padding.sum() == 5 for episode in dataset)


def test_episodes_filled_to_one_length_with_their_last_row_are_reported(tables, monkeypatch):
    def filled(dataset, index, read=Selection.__getitem__):
        episode = read(dataset, index)
        rows = np.arange(200).clip(max=episode.length - 1)
        vectors = {"action": episode.action[rows], "state": episode.state[rows]}
        return replace(episode, length=200, timestamps=None, cameras=(), columns={}, **vectors)

    monkeypatch.setattr(Selection, "__getitem__", filled)
    found = alarms(check_dataset(open_dataset(without_statistics(tables))))
    assert found == {"unmarked_padding": "warning"}


def shift(rows, only=None):
    def change(values, episode):
        if only in (None, episode):
            values[:] = values[(np.arange(len(values)) - rows).clip(0, len(values) - 1)]

    return change


@pytest.mark.parametrize(
    ("rows", "only", "expected"),
    [
        (4, None, {"state_before_action": "error"}),
        (2, None, {"state_after_action": "warning"}),
        (4, 11, {"state_before_action": "error"}),
        (-5, 11, {"uneven_lag": "warning"}),
        (-2, None, {}),  # a slower controller looks the same
    ],
)
def test_actions_out_of_step_with_the_state_are_found(tables, rows, only, expected):
    edit_column(without_statistics(tables), "action", shift(rows, only))
    checked = check_dataset(open_dataset(tables))
    assert alarms(checked) == expected
    assert only is None or "1 episode: 11 (" in checked.findings[0].message


@pytest.mark.parametrize(("rows", "expected"), [(0, {}), (1, {"state_before_action": "error"})])
def test_a_state_recorded_after_its_relative_action_is_found(tables, rows, expected):
    def relative(values, _):
        values[:] = np.diff(values, axis=0, append=values[-1:])
        shift(rows)(values, None)

    edit_tables(without_statistics(tables), lambda table: table.with_columns(action=pl.col(STATE)))
    edit_column(tables, "action", relative)
    assert alarms(check_dataset(open_dataset(tables))) == expected


def test_an_action_that_is_the_state_is_an_error(tables):
    assert alarms(check_dataset(open_dataset(tables, action=STATE))) == {"action_is_state": "error"}


@pytest.mark.parametrize(
    ("rows", "told"), [(0, "in step"), (1, "1 row ahead"), (-3, "3 rows behind")]
)
def test_frames_out_of_step_with_the_state_are_found(pusht, monkeypatch, rows, told):
    monkeypatch.setattr(cameras, "_FRAMES", 1000)
    for column in ("action", STATE):
        edit_column(without_statistics(pusht) if column == "action" else pusht, column, shift(rows))
    checked = check_dataset(open_dataset(pusht, episodes=8))
    assert alarms(checked) == ({"frames_out_of_step": "warning"} if rows else {})
    assert told in check_named(checked, "Frames against state").evidence


def test_a_frozen_camera_is_found(pusht):
    frames = all_frames(pusht / VIDEO)
    write_video(
        pusht / VIDEO, [frames[0]] * len(frames), options={"qp": "0", "preset": "ultrafast"}
    )
    checked = check_dataset(open_dataset(pusht))
    assert alarms(checked) == {"frozen_camera": "warning"}
    assert "9 of 30 episodes" in messages(checked.findings)["frozen_camera"]


@pytest.mark.parametrize(
    ("statistics", "quick", "code"),
    [
        ({"mean": [0, 0], "std": [1, 1], "min": [-1, -1], "max": [1, 1]}, True, "wrong_statistics"),
        ({"std": [0, 0]}, True, "wrong_statistics"),
        ({"std": [30, 30]}, False, "wrong_statistics"),
        ({"mean": [1, 2, 3]}, True, "wrong_statistics"),
        ({"mean": [250, 270]}, False, "stale_statistics"),
        ({"q99": [200, 200]}, False, "stale_statistics"),
    ],
)
def test_wrong_stored_statistics_are_found(tables, statistics, quick, code):
    edit_json(tables / "meta/stats.json", lambda stored: stored["action"].update(statistics))
    checked = check_dataset(open_dataset(tables, episodes=10 if quick else None), quick=quick)
    assert list(alarms(checked)) == [code]


@pytest.mark.parametrize("episodes", [1, 2, 5])
def test_a_few_episodes_are_not_held_to_the_statistics_of_all(data, episodes):
    assert not alarms(check_dataset(open_dataset(data / "datasets" / PUSHT, episodes=episodes)))


@pytest.mark.parametrize(
    ("noise", "rare", "code"),
    [
        (0, 0, "constant_dimension"),
        (1e-5, 0, "near_constant_dimension"),
        (0, 40, "near_constant_dimension"),
    ],
)
def test_a_dimension_that_blows_up_when_normalised_is_named(tables, noise, rare, code):
    def flatten(values, episode):
        values[:, 2] = 1 + noise * np.random.default_rng(episode).normal(size=len(values))
        values[:2, 2] += rare * (episode == 4)

    edit_column(without_statistics(tables), WORLD, flatten)
    checked = check_dataset(open_dataset(tables, state=[STATE, WORLD]))
    assert alarms(checked) == {code: "warning"}
    assert "state block_angle" in checked.findings[0].message


def test_clipped_actions_are_found(tables):
    edit_column(without_statistics(tables), "action", lambda v, _: v.clip(200, 320, out=v))
    assert alarms(check_dataset(open_dataset(tables))) == {"saturated_dimension": "warning"}


def test_a_robot_that_mostly_waits_is_reported(tables):
    def wait(values, _):
        values[: 2 * len(values) // 3] = values[2 * len(values) // 3]

    for column in ("action", STATE, WORLD):
        edit_column(tables, column, wait)
    assert alarms(check_dataset(open_dataset(tables)))["mostly_idle"] == "warning"


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        ({"train": "0:30"}, {"duplicate_episode": "warning"}),
        ({"train": "0:10", "val": "10:30"}, {"leaked_episode": "error"}),
    ],
)
def test_a_repeated_episode_is_a_duplicate_or_across_splits_a_leak(tables, splits, expected):
    source = open_dataset(tables)[0]
    vectors = {"action": source.action, STATE: source.state, WORLD: source.columns[WORLD]}
    for column, vector in vectors.items():

        def repeat(values, episode, vector=vector):
            values[:] = vector[3:][: len(values)] if episode == 29 else values

        edit_column(tables, column, repeat)
    edit_json(
        without_statistics(tables) / "meta/info.json", lambda info: info.update(splits=splits)
    )
    checked = check_dataset(open_dataset(tables))
    assert alarms(checked) == expected
    assert "29 (as 0)" in checked.findings[0].message


@pytest.mark.parametrize(("val", "outcome"), [("20:30", "pass"), ("19:30", "error")])
@pytest.mark.parametrize("apart", [False, True])
def test_splits_must_not_overlap(tables, val, outcome, apart):
    splits = {"train": "0:20", "val": val}
    edit_json(tables / "meta/info.json", lambda info: info.update(splits=splits))
    sets = [f"{tables}:train", f"{tables}:val"] if apart else [tables]
    assert check_named(check_dataset(*map(open_dataset, sets)), "Leakage").outcome == outcome


def test_a_quick_check_reads_a_sample(data, monkeypatch):
    read, whole = set(), Selection.__getitem__
    monkeypatch.setattr(Selection, "__getitem__", lambda self, i: read.add(i) or whole(self, i))
    checked = check_dataset(open_dataset(data / "datasets" / ZARR), quick=True)
    assert {0, 205} < read
    assert len(read) == 32
    assert f"sampled {len(read)} of 206 episodes" in checked.findings[-1].message
