"""Shards, joined, are the run that one machine would have made."""

import errno
import shutil
import subprocess
import sys

import polars as pl
import pytest
from running import COMMAND, TOYS, Run, assert_same_run, study, toy
from toys import Noisy

import robotrial
from robotrial import InputError
from robotrial.analysis import analyse
from robotrial.api.sources import ImportOptions, read_sources
from robotrial.core.errors import RunStopped
from robotrial.core.events import Noted
from robotrial.core.records import Finding
from robotrial.core.study import parse_study
from robotrial.rollout.plan import make_plan
from robotrial.store import RunWriter

POLICIES = [toy("Noisy", noise=2.0), {**toy("Noisy", noise=0.5), "name": "calm"}]
KEYS = {"env": "TwoWalks", "trials": 7, "delay": [200], "video": "sample"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return study(tmp_path_factory.mktemp("whole"), *POLICIES, **KEYS)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    parent = tmp_path_factory.mktemp("made")
    for number in (1, 2, 3):
        study(parent, *POLICIES, shard=f"{number}/3", **KEYS)
    return parent


@pytest.fixture
def parent(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(made, tmp_path / "study")


def summarise(*sources):
    return analyse(read_sources(sources, ImportOptions())).summary


def figures(summary):
    untimed = {"results": {"__all__": {"latency_ms"}}, "sources": True, "report": True}
    return summary.model_dump(exclude=untimed)


def message(summary, code):
    return next(finding.message for finding in summary.findings if finding.code == code)


def test_joined_shards_equal_the_unsharded_run_in_every_figure(whole, parent):
    summary = robotrial.compare(parent)
    assert summary.complete
    assert 0 < summary.results[0].successes < 14
    assert figures(summary) == figures(whole.summary)
    assert_same_run(whole, Run(parent / "joined"))
    filmed = whole.trials["video"].drop_nulls()
    assert all((parent / "joined" / video).is_file() for video in filmed)
    assert len(list(summary.report.parent.glob("report_files/*.js"))) == len(filmed) > 0
    assert figures(summarise(*sorted(parent.glob("shard-*"), reverse=True))) == figures(summary)
    table = pl.read_parquet(robotrial.export(parent, "trials.parquet"))
    assert table["success"].equals(whole.trials["success"])


def test_a_shard_runs_whole_starts_and_does_not_pass_for_the_study(parent):
    shard = parent / "shard-2-of-3"
    done = Run(shard).trials.filter(status="scored").group_by("task", "start").len()
    assert done["len"].to_list() == [4] * 5
    summary = summarise(shard)
    assert not summary.complete
    assert "only shard 2/3" in message(summary, "one_shard")


def test_gaps_are_named_have_no_outcome_and_close_on_resuming(whole, parent):
    assert summarise(parent).complete
    shutil.rmtree(parent / "shard-1-of-3")
    shutil.rmtree(parent / "joined")
    log = parent / "shard-3-of-3" / "events.jsonl"
    log.write_bytes(log.read_bytes()[:-20])
    summary = summarise(parent)
    assert not summary.complete
    assert "Missing: 1. Unfinished: 3. That leaves 21 trials" in message(summary, "shard_gaps")
    for shard in ("1/3", "3/3"):
        study(parent, *POLICIES, shard=shard, **KEYS)
    assert figures(summarise(parent)) == figures(whole.summary)


def test_a_film_made_in_the_joined_run_outlives_the_next_join(whole, parent):
    summarise(parent)
    trial = whole.trials.filter(pl.col("video").is_null())["trial"][0]
    [video] = robotrial.film(parent, trial)
    (parent / "shard-1-of-3" / "events.jsonl").touch()
    summarise(parent)
    assert video.is_file()
    assert Run(parent / "joined").trials["video"][trial]


def test_a_join_never_overwrites_the_only_copy_of_deleted_shards(parent):
    summarise(parent)
    for number in (2, 3):
        shutil.rmtree(parent / f"shard-{number}-of-3")
    with pytest.raises(InputError, match="shards whose folders are gone: 2-3"):
        summarise(parent)
    manifest = parent / "shard-1-of-3" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(InputError, match="holds another run"):
        summarise(parent)
    assert summarise(parent / "joined").complete


def test_a_shard_from_a_node_that_cannot_film_still_joins(whole, parent, monkeypatch):
    def plan_without_videos(study, *rest):
        return make_plan(study.model_copy(update={"video": "none"}), *rest)

    shutil.rmtree(parent / "shard-2-of-3")
    monkeypatch.setattr(sys.modules["robotrial.rollout.run"], "make_plan", plan_without_videos)
    unfilmed = Finding(code="no_video", severity="warning", message="No trial was filmed.")
    with RunWriter(study(parent, *POLICIES, shard="2/3", **KEYS).folder) as writer:
        writer.log(Noted(finding=unfilmed))
    summary = summarise(parent)
    assert summary.complete
    assert message(summary, "no_video") == "On some shards' nodes: No trial was filmed."
    joined = Run(parent / "joined").trials
    assert joined["success"].equals(whole.trials["success"])
    assert joined["sampled"].equals(joined["video"].is_not_null())
    assert 0 < joined["sampled"].sum() < whole.trials["sampled"].sum()


def test_a_damaged_log_is_blamed_on_its_shard_and_not_on_the_copy(parent):
    log = parent / "shard-2-of-3" / "events.jsonl"
    sound = log.read_bytes()
    log.write_bytes(sound + bytes(40) + b"\n")
    with pytest.raises(InputError, match=r"shard-2-of-3/events\.jsonl is damaged"):
        summarise(parent)
    log.write_bytes(sound)
    assert summarise(parent).complete


def test_a_file_system_without_locks_is_refused_in_words(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    with pytest.raises(InputError, match="a file system that has locks"):
        study(tmp_path, shard="1/2")


def test_overlaps_and_other_studies_are_refused(parent, tmp_path):
    copy = shutil.copytree(parent / "shard-2-of-3", tmp_path / "copy")
    with pytest.raises(InputError, match="overlap: they are shards 2/3 and 2/3"):
        summarise(parent, copy)
    with pytest.raises(InputError, match="overlap: they are shards 1/3 and 1/2"):
        study(parent, *POLICIES, shard="1/2", **KEYS)
    other = study(tmp_path / "other", *POLICIES, shard="2/3", seed=1, **KEYS)
    with pytest.raises(InputError, match="different studies: seed differs"):
        summarise(parent / "shard-1-of-3", other.folder)
    with pytest.raises(InputError, match="different studies: seed differs"):
        study(tmp_path / "other", *POLICIES, shard="1/3", **KEYS)
    assert [each.name for each in summarise(parent, tmp_path / "other").sources] == [
        "study",
        "other",
    ]


def test_the_same_command_is_safe_for_all_shards_at_once(tmp_path):
    command = [*COMMAND, "run", "--env", f"{TOYS}:Walk", "--policy", f"{TOYS}:toward"]
    command += ["--trials", "5", "--workers", "1", "--video", "none", "--shard"]
    jobs = [subprocess.Popen([*command, shard], cwd=tmp_path) for shard in ("1/2", "2/2")]
    assert [job.wait(300) for job in jobs] == [0, 0]
    [parent] = (tmp_path / "runs").iterdir()
    summary = summarise(parent)
    assert (summary.complete, summary.results[0].successes) == (True, 5)


def test_a_shard_with_an_unscored_trial_fails_its_job(tmp_path):
    keys = {"env": f"{TOYS}:Faulty", "env_args": {"how": "raise", "at": [12]}, "video": "none"}
    keys |= {"policies": [toy("toward")], "start_seeds": [11, 12], "workers": 1}
    with pytest.raises(RunStopped, match="1 trial of shard 2/2 with no outcome"):
        robotrial.run(shard="2/2", out=tmp_path, progress=False, **keys)
    assert "Missing: 1. Unfinished: 2. That leaves 2" in message(summarise(tmp_path), "shard_gaps")


@pytest.mark.parametrize("shard", ["0/4", "5/4", "3", 3, "", "/4", "-1/4", "1/0", "1.5/4"])
def test_a_shard_counts_from_one(shard):
    with pytest.raises(InputError, match="I from 1 to N"):
        parse_study({"env": "tabletop", "policies": ["idle"], "shard": shard})


def test_what_cannot_be_split_is_refused(tmp_path, whole):
    with pytest.raises(InputError, match="cannot be split"):
        study(tmp_path, *POLICIES, shard="1/2", stop_early="success")
    with pytest.raises(InputError, match="cannot decide a gate"):
        robotrial.run(env="tabletop", policy="idle", shard="1/2", min_rate=0.5)
    with pytest.raises(InputError, match="holds a run"):
        study(whole.folder, shard="1/2")
    with pytest.raises(InputError, match="Use 2 shards or fewer"):
        study(tmp_path, shard="1/3", trials=2)
    with pytest.raises(InputError, match="same model in every shard"):
        study(tmp_path, Noisy(), shard="1/2")
