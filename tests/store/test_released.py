"""Run folders that past releases wrote. released/README.md says why they never change."""

import json
import shutil
from pathlib import Path

import av
import pandas as pd
import pytest
from store.pinned import figures_of

import robotrial

RELEASED = Path(__file__).with_name("released")
RUNS = sorted(file.parent for file in RELEASED.glob("*/*/manifest.json"))


@pytest.fixture(scope="module", params=RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def stored(request):
    return request.param


@pytest.fixture(scope="module")
def run(stored, tmp_path_factory):
    """A copy, since a report writes its page into the folder."""
    return shutil.copytree(stored, tmp_path_factory.mktemp("released") / stored.name)


@pytest.fixture(scope="module")
def summary(run):
    return robotrial.report(run)


def test_the_first_release_is_here_with_every_kind_of_result():
    pinned = json.loads((RELEASED / "0.1" / "figures.json").read_text())
    assert {RELEASED / "0.1" / name for name in pinned} <= set(RUNS)
    kinds = {line.split(" | ")[0] for figures in pinned.values() for line in figures}
    assert kinds == {"results", "comparisons", "effects", "checks", "offline", "world", "real"}


def test_the_report_gives_the_figures_that_its_release_gave(stored, summary):
    pinned = json.loads(stored.with_name("figures.json").read_text())
    assert figures_of(summary) == pinned[stored.name]
    assert summary.complete


def test_the_page_is_written_and_nothing_stored_is_changed(stored, run, summary):
    assert "videos/" in (run / "report.html").read_text(encoding="utf-8")
    for file in filter(Path.is_file, stored.rglob("*")):
        assert (run / file.relative_to(stored)).read_bytes() == file.read_bytes(), file


def test_an_export_has_every_trial_and_leads_to_its_files(run, tmp_path):
    robotrial.export(run, tmp_path / "trials.parquet")
    exported, trials = (pd.read_parquet(each / "trials.parquet") for each in (tmp_path, run))
    for column in ("trial", "policy", "condition", "seed", "success", "steps"):
        assert exported[column].tolist() == trials[column].tolist()
    assert all((run / file).is_file() for file in exported["steps_file"])
    assert exported["video"].notna().any()
    for file in exported["video"].dropna():
        with av.open(run / file) as video:
            assert list(video.decode(video=0))


def test_steps_read_alike_through_robotrial_and_pandas_alone(run):
    rows = pd.read_parquet(run / "steps")
    for trial in pd.read_parquet(run / "trials.parquet").itertuples():
        steps, own = robotrial.read_steps(run, trial.trial), rows[rows["trial"] == trial.trial]
        assert len(own) == trial.steps > 0
        assert steps.executed.tolist() == [list(action) for action in own["executed"]]
        assert steps.state.tolist() == [list(state) for state in own["state"]]


def test_pandas_alone_gives_the_reports_counts_and_reads_every_table(run, summary):
    counts = pd.read_parquet(run / "trials.parquet").groupby(["policy", "condition"])["success"]
    assert counts.sum().to_dict() == {(r.policy, r.condition): r.successes for r in summary.results}
    assert all(len(pd.read_parquet(file).columns) for file in run.rglob("*.parquet"))
    assert "rollout" in set(pd.read_json(run / "events.jsonl", lines=True)["event"])
