import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from report.made_up import sheet, write_run

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.report.export import export_trials
from robotrial.store import read_evidence


@pytest.mark.parametrize(("name", "read"), [("t.csv", pd.read_csv), ("t.PARQUET", pd.read_parquet)])
def test_each_row_carries_its_whole_record(tmp_path, name, read):
    export_trials(write_run(tmp_path / "run", filmed=lambda *_: True), tmp_path / name)
    table = read(tmp_path / name)
    assert table["trial"].tolist() == list(range(40))
    assert table.groupby("policy")["success"].sum().to_dict() == {"old": 6, "new": 18}
    row = table.iloc[7]
    expected = {
        "policy": "new",
        "task": "push",
        "seed": 2**60 + 101,
        "checkpoint": "weights-1.pt",
        "checkpoint_hash": "hash-1",
        "code_commit": "c0ffee",
        "gpu": "Test GPU",
        "control_hz": 10,
        "action_steps": 5,
        "latency_p50_ms": 3,
        "latency_p95_ms": 40,
    }
    assert row[list(expected)].to_dict() == expected
    assert row[["dataset_revision", "collisions", "interventions", "object", "scene"]].isna().all()
    assert (tmp_path / row["run"] / row["video"]).is_file()
    assert set(pd.read_parquet(tmp_path / row["run"] / row["steps_file"])["trial"]) == {7}


def test_each_source_gives_its_own_record(tmp_path):
    write_run(tmp_path / "run")
    sources = [sheet({"theirs": [True, None]}, steps=[5, 5]), read_evidence(tmp_path / "run")]
    export_trials(analyse(sources), tmp_path / "t.parquet")
    table = pl.read_parquet(tmp_path / "t.parquet")
    assert table.height == 42
    assert table.select("status", "gpu", "steps_file", "latency_p50_ms").rows()[:3] == [
        ("scored", None, None, None),
        ("skipped", None, None, None),
        ("scored", "Test GPU", "steps/0000/0000000.parquet", 3.0),
    ]


def test_latency_percentiles_are_numpys(tmp_path):
    random = np.random.default_rng(0)
    calls = [random.integers(1, 30, size) / 4 for size in range(1, 120)]
    tallies = [np.unique(latencies, return_counts=True) for latencies in calls]
    evidence = sheet(
        {"a": [True] * len(calls)},
        latency_ms=[values[::-1].tolist() for values, _ in tallies],
        latency_counts=[counts[::-1].tolist() for _, counts in tallies],
    )
    export_trials(analyse([evidence]), tmp_path / "t.parquet")
    found = pl.read_parquet(tmp_path / "t.parquet").select("latency_p50_ms", "latency_p95_ms")
    assert found.rows() == [tuple(np.quantile(c, [0.5, 0.95], method="higher")) for c in calls]


def test_a_spreadsheet_would_run_no_cell(tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "  =1"]
    harmless = ['a, "b"\n=c', "把杯子放好", "x-1", "$1"]
    texts = formulas + harmless
    evidence = sheet({"=a": [True] * len(texts)}, instruction=texts, reward=[-1.5] * len(texts))
    analysis = analyse([replace(evidence, name="@sheet")])
    export_trials(analysis, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["instruction"] for row in rows] == [f"'{text}" for text in formulas] + harmless
    assert {(row["policy"], row["run"], row["reward"]) for row in rows} == {
        ("'=a", "'@sheet", "-1.5")
    }
    export_trials(analysis, tmp_path / "t.parquet")
    assert pl.read_parquet(tmp_path / "t.parquet")["instruction"].to_list() == texts


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        export_trials(analyse([sheet({"a": [True]})]), tmp_path / "t.xlsx")
