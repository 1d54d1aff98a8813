import json
from types import SimpleNamespace

import polars as pl
import pytest
from offline.recordings import Oracle, jitter, score, wanderings, write
from typer.testing import CliRunner

import robotrial
from robotrial.cli import app
from robotrial.report.sections.offline import section

POLICY = """
import numpy as np

def copy(observation):
    return np.tile(observation.state, (4, 1))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "demos", wanderings(), ["<b>x</b>", "y"])
    (tmp_path / "offline_policy.py").write_text(POLICY)
    return tmp_path


def test_the_command_prints_json_stores_tables_and_does_not_repeat_its_work(folder):
    words = "offline --dataset demos --policy mine=offline_policy.py:copy --horizon 3 --out o"
    [result] = json.loads(CliRunner().invoke(app, [*words.split(), "--json"]).stdout)["offline"]
    assert (result["policy"], len(result["by_dimension"]), len(result["by_horizon"])) == (
        "mine",
        2,
        3,
    )
    assert result["baselines"]["copy_state"] == pytest.approx(result["mse"])
    assert len(pl.read_parquet(folder / "o/offline/0/episodes.parquet")) == 8
    page = (folder / "o/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;, in episode" in page
    assert "<b>x" not in page

    (folder / "study.yaml").write_text(
        "dataset: demos\npolicies: [mine=offline_policy.py:copy]\nhorizon: 3\nout: o\n"
    )
    summary = robotrial.offline("study.yaml", progress=False)
    assert [each.name for each in (folder / "o/offline").iterdir()] == ["0"]
    opening = section(summary).sentences[0]
    assert "cannot show that a policy does the task" in opening
    assert "mine copies the state" in opening
    assert "no_test_set" in {each.code for each in summary.findings}


def test_many_policies_share_their_sentences(tmp_path):
    episodes = wanderings(6, 12)
    copies = Oracle(episodes, 1, lambda _, episode, row: episodes[episode][0][row])
    policies = [copies, copies, *(Oracle(episodes, 1, jitter(n / 500)) for n in range(1, 7))]
    results = score(write(tmp_path / "data", episodes), *policies)
    found = section(SimpleNamespace(offline=results))
    doubted, rest = found.sentences
    assert "Each of p0 and p1 copies the state" in doubted
    assert f"p4 and 3 more has an MSE of {results[2].mse:.3g} to {results[-1].mse:.3g}" in rest
    assert "upper limit is too low" in found.blocks[0].caption


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"dataset": None}, "--dataset"),
        ({"policy": None}, "--policy"),
        ({"horizon": 0}, "horizon"),
        ({"frames": 0}, "frames"),
        ({"samples": 1000}, "samples"),
        ({"test_dataset": "other"}, "3 dimensions"),
        ({"out": "demos"}, "holds other files"),
    ],
)
def test_bad_input_is_named(folder, keys, words):
    write(folder / "other", wanderings(1, size=3))
    given = {"dataset": "demos", "policy": "offline_policy.py:copy", "progress": False} | keys
    with pytest.raises(robotrial.InputError, match=words):
        robotrial.offline(**given)


@pytest.mark.parametrize(("seed", "status"), [(0, 1), (1, 0)])
def test_a_leak_between_training_and_test_set_exits_1(folder, seed, status):
    write(folder / "held", wanderings(3, seed=seed))
    words = "offline --dataset demos --test-dataset held --policy offline_policy.py:copy"
    assert CliRunner().invoke(app, words.split(), catch_exceptions=False).exit_code == status


def test_another_path_to_the_same_data_is_not_scored_again(folder):
    for dataset in ("demos", folder / "demos"):
        robotrial.offline(dataset=dataset, policy="offline_policy.py:copy", out="o", progress=False)
    assert [each.name for each in (folder / "o/offline").iterdir()] == ["0"]
