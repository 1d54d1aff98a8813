"""Real LeRobot datasets, whole and damaged."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import polars as pl
import pytest
from datasets_under_test import (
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
    drifting_frames,
    edit_json,
    edit_tables,
    messages,
    write_video,
)
from pydantic import TypeAdapter

from robotrial.core.errors import InputError
from robotrial.core.spec import Layout, Part, Spec
from robotrial.datasets import open_dataset

GR1_VIDEO = "videos/chunk-000/observation.images.ego_view/episode_000000.mp4"


@pytest.fixture
def pusht(data, tmp_path):
    return copy_of(data, PUSHT, tmp_path)


def test_every_episode_equals_the_zarr_that_it_was_converted_from(data):
    converted, source = (open_dataset(data / "datasets" / name) for name in (PUSHT, ZARR))
    assert len(converted) == 30
    for episode, original in zip(converted, source, strict=False):
        assert np.array_equal(episode.action, original.action)
        assert np.array_equal(episode.state, original.state[:, :2])
        assert np.array_equal(episode.world, original.state)
        rows = [0, episode.length // 2, episode.length - 1]
        for ours, theirs in zip(
            *(e.frames("image", rows) for e in (episode, original)), strict=True
        ):
            assert ours.dtype == theirs.dtype == np.uint8
            assert np.abs(ours.astype(int) - theirs).mean() < 2.1
    assert not converted.findings


def test_threads_get_the_frames_of_a_plain_decode(data):
    root = data / "datasets" / PUSHT
    truth, dataset = all_frames(root / VIDEO), open_dataset(root)
    starts = np.cumsum([0, *(dataset[index].length for index in range(9, 18))])

    def agrees(job):
        number, step = job
        episode = dataset[9 + number]
        rows = range(0, episode.length, step)
        frames = zip(rows, episode.frames("image", rows), strict=True)
        return all(np.array_equal(frame, truth[starts[number] + row]) for row, frame in frames)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, [(n, step) for step in (3, 40) for n in range(9)]))


def test_a_shared_table_is_not_read_again_for_each_episode(data, monkeypatch):
    opened, scan = [], pl.scan_parquet
    monkeypatch.setattr(
        pl, "scan_parquet", lambda path, **k: opened.append(path) or scan(path, **k)
    )
    assert len(list(open_dataset(data / "datasets" / PUSHT))) == 30
    assert sum(path.as_posix().endswith(TABLE) for path in opened) == 2


def test_timestamps_that_start_late_still_pair_each_row_with_its_frame(data):
    dataset = open_dataset(data / "datasets" / GR1)
    truth = all_frames(data / "datasets" / GR1 / GR1_VIDEO)
    rows = [0, 100, 415]
    assert np.array_equal(list(dataset[0].frames("ego_view", rows)), [truth[row] for row in rows])
    assert "by 0.05 s, or 1 frame" in messages(dataset.findings)["frame_offset"]


@pytest.mark.parametrize(
    ("frames", "fps", "code"), [(410, 20, "frame_count"), (416, 30, "frame_rate")]
)
def test_a_video_that_does_not_fit_its_table_is_named(data, tmp_path, frames, fps, code):
    root = copy_of(data, GR1, tmp_path)
    write_video(root / GR1_VIDEO, drifting_frames(frames), fps)
    dataset = open_dataset(root)
    (frame,) = dataset[0].frames("ego_view", [200])
    assert GR1_VIDEO in messages(dataset.findings)[code]
    assert code == "frame_count" or np.array_equal(frame, all_frames(root / GR1_VIDEO)[200])


def test_modality_names_the_parts_and_can_choose_among_them(data):
    whole = open_dataset(data / "datasets" / GR1)
    assert whole.spec.action.slice_of("right_arm") == slice(22, 29)
    assert whole[0].instruction == "pick the pear from the counter and place it in the plate"
    arm = open_dataset(data / "datasets" / GR1, action="action.right_arm")
    assert np.array_equal(arm[0].action, whole[0].action[:, 22:29])
    assert np.array_equal(arm.statistics["action"]["q99"], whole.statistics["action"]["q99"][22:29])


def test_statistics_by_episode_merge_to_those_of_all_rows(data, tmp_path):
    root = copy_of(data, G1, tmp_path)
    lines = (root / "meta/episodes_stats.jsonl").read_text().splitlines()
    (root / "meta/episodes_stats.jsonl").write_text("\n".join(lines[:10]))
    dataset = open_dataset(root)
    actions = np.concatenate([episode.action for episode in dataset])
    for kind in ("mean", "std", "min", "max"):
        truth = getattr(actions, kind)(axis=0)
        assert dataset.statistics["action"][kind] == pytest.approx(truth, abs=1e-4)
    assert dataset.action_names[0] == "kLeftShoulderPitch"


def test_an_export_brings_its_spec_and_its_starts(pusht):
    target = Part("target", 2, mode="absolute", measured_by="agent")
    state = Layout.of(Part("agent", 2))
    spec = Spec(Layout.of(target, limit=512), state, {"image": (96, 96)}, 10.0, (0.0, 0.0))
    episodes = [{"task": "push", "start": n, "seed": 7 * n, "success": True} for n in range(30)]
    export = {"spec": TypeAdapter(Spec).dump_python(spec, mode="json"), "episodes": episodes}
    (pusht / "meta/robotrial.json").write_text(json.dumps({**export, "env": "pusht"}))
    dataset = open_dataset(pusht)
    assert dataset.spec == spec
    assert (dataset[3].task, dataset[3].start, dataset[3].seed) == ("push", 3, 21)
    assert open_dataset(pusht, state="observation.state[0]").spec.state == Layout(1)


def test_pictures_in_the_table_are_read(pusht):
    def picture(index):
        encoded = io.BytesIO()
        PIL.Image.new("RGB", (12, 8), (index % 256, index // 256, 9)).save(encoded, "PNG")
        return {"bytes": encoded.getvalue(), "path": "unused.png"}

    edit_tables(pusht, lambda t: t.with_columns(wrist=pl.Series(list(map(picture, t["index"])))))
    wrist = {"dtype": "image", "shape": [3, 8, 12]}
    edit_json(pusht / "meta/info.json", lambda info: info["features"].update(wrist=wrist))
    episode = open_dataset(pusht)[21]
    for row, frame in zip((0, 50), episode.frames("wrist", (0, 50)), strict=True):
        index = episode.columns["index"][row]
        assert frame.shape == (8, 12, 3)
        assert frame[0, 0].tolist() == [index % 256, index // 256, 9]


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (cut_short, "unreadable_file"),
        (lambda path: path.write_text(POINTER), "lfs_pointer"),
        (lambda path: path.unlink(), "missing_data"),
    ],
)
def test_a_bad_table_is_named_and_the_other_episodes_are_read(pusht, damage, code):
    damage(pusht / TABLE)
    dataset = open_dataset(pusht)
    assert [episode.id for episode in dataset] == list(map(str, range(20)))
    [finding] = dataset.findings
    assert (finding.code, finding.severity) == (code, "error")
    assert finding.message.count(TABLE) == 1


def test_a_bad_video_raises_with_its_name(pusht):
    cut_short(pusht / VIDEO)
    assert len(list(open_dataset(pusht)[9].frames("image", [0]))) == 1
    with pytest.raises(InputError, match=VIDEO):
        list(open_dataset(pusht)[17].frames("image", [0]))


def test_a_timestamp_past_its_episode_is_not_given_the_next_episodes_frame(pusht):
    edit_tables(pusht, lambda table: table.with_columns(pl.col("timestamp") * 2))
    with pytest.raises(InputError, match="episode 0 has no frame at 20"):
        list(open_dataset(pusht)[0].frames("image", [100]))


def test_a_path_template_cannot_lead_out_of_the_dataset(pusht):
    (pusht / TABLE).rename(pusht.parent / "outside.parquet")
    edit_json(pusht / "meta/info.json", lambda info: info.update(data_path="../outside.parquet"))
    assert len(open_dataset(pusht)) == 0


@pytest.mark.parametrize("change", [{"fps": 0}, {"codebase_version": "v1.6"}, {"features": []}])
def test_unusable_metadata_is_refused_with_its_key(pusht, change):
    edit_json(pusht / "meta/info.json", lambda info: info.update(change))
    with pytest.raises(InputError, match=f"meta/info.json: {next(iter(change))}"):
        open_dataset(pusht)


@pytest.mark.parametrize(
    ("name", "camera", "unit", "count"),
    [
        (PUSHT, "image", "milliseconds", 1000),
        (GR1, "ego_view", "milliseconds", 1000),
        (PUSHT, "image", "frames", 10),
    ],
)
def test_timestamps_in_another_unit_are_named_and_lose_no_frame(
    data, tmp_path, name, camera, unit, count
):
    root, sound = copy_of(data, name, tmp_path), open_dataset(data / "datasets" / name)
    edit_tables(root, lambda table: table.with_columns((pl.col("timestamp") * count).round()))
    dataset, rows = open_dataset(root), [0, 1, 50]
    assert np.array_equal(*(list(each[0].frames(camera, rows)) for each in (dataset, sound)))
    found = messages(dataset.findings)
    assert f"({unit}, " in found["time_unit"]
    assert "unreadable_file" not in found
    assert "time_unit" not in messages(sound.findings)
