import random
from dataclasses import replace

import polars as pl
import pytest
from analysis import tables

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence, trial_table
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord, Stopping
from robotrial.core.trial import NOMINAL, Condition
from robotrial.importers import read_results
from robotrial.report.export import export_trials

POLICIES = ("=cmd|' /C calc'!A0", "Total")
SUFFIXES = pytest.mark.parametrize("suffix", [".csv", ".parquet"])


def run(folder, *, seeded=True, last="unscored", environment="tabletop"):
    rng = random.Random(0)
    rows = [
        {
            "policy": policy,
            "task": task,
            "condition": condition,
            "start": str(start),
            "seed": 2**62 + start,
            "fingerprint": f"{start:04d}e1" if seeded else str(rng.random()),
            "instruction": '-lift the 5" cube,\nthen stop',
            "status": "scored",
            "success": rng.random() < 0.6,
            "progress": rng.random(),
        }
        for start in range(12)
        for task in ("all", "@pour")
        for condition in ("nominal", "dim")
        for policy in POLICIES
    ]
    rows[-1] |= {"status": last, "success": None, "progress": None, "fingerprint": None}
    return Evidence(
        name=folder.name,
        folder=folder,
        trials=trial_table(pl.DataFrame(rows)),
        policies=tuple(
            PolicyRecord(name=name, checkpoint="007", action_steps=8) for name in POLICIES
        ),
        protocol=ProtocolRecord(environment=environment, control_hz=20.0),
        conditions=(NOMINAL, Condition("dim", axis="light")),
    )


def exported(path, *runs):
    export_trials(analyse(runs), path)
    return read_results(path)


@SUFFIXES
@pytest.mark.parametrize("seeded", [True, False])
def test_export_gives_the_rates_and_pairing_of_its_run(tmp_path, suffix, seeded):
    original = run(tmp_path / "run", seeded=seeded)
    evidence = exported(tmp_path / f"out{suffix}", original)
    assert evidence.trials.equals(original.trials)
    assert (evidence.policies, evidence.protocol) == (original.policies, original.protocol)
    assert evidence.findings == ()
    before, after = (analyse([source]).summary for source in (original, evidence))
    assert after.results == before.results
    assert {comparison.paired for comparison in after.comparisons} == {seeded}
    assert [c.p_value for c in after.comparisons] == [c.p_value for c in before.comparisons]
    assert [e.p_value for e in after.effects] == [e.p_value for e in before.effects]


def stopped_early():
    return tables.run(
        {"a": [False] * 9 + ["skipped"] * 41, "b": [True] * 9 + ["skipped"] * 41},
        edit=lambda row: {"progress": 1.0 if row["success"] else 0.4},
        policies={name: {"identity": name, "factors": {"model": name}} for name in "ab"},
        stopping=Stopping(on="success", baseline="a", budget=50),
        findings=(Finding(code="leak", severity="error", message="State leaks."),),
    )


@SUFFIXES
def test_export_gives_the_whole_summary_of_its_run_even_after_an_early_stop(tmp_path, suffix):
    for original in (stopped_early(), run(tmp_path / "run")):
        evidence = exported(tmp_path / f"out{suffix}", original)
        before, after = (analyse([s], min_rate=0.1).summary for s in (original, evidence))
        for part in ("results", "effects", "gates", "findings", "layers"):
            assert getattr(after, part) == getattr(before, part)
        assert [(c.sentence, c.differs_in) for c in after.comparisons] == [
            (c.sentence, c.differs_in) for c in before.comparisons
        ]


def test_exports_under_different_success_rules_are_not_comparable(tmp_path):
    last = tables.PROTOCOL.model_copy(update={"success_rule": "last_step"})
    one = exported(tmp_path / "a.csv", tables.run({"a": [True]}))
    other = exported(tmp_path / "b.csv", tables.run({"b": [True]}, protocol=last))
    assert analyse([one, other]).summary.comparisons[0].verdict == "not_comparable"


@pytest.mark.parametrize(
    "kept", [pl.col("trial") > 1, pl.col("trial") != 5, pl.col("policy") == "a"]
)
def test_filtered_export_is_read_unless_its_run_could_stop_early(tmp_path, kept):
    path = tmp_path / "out.parquet"

    def filtered(source):
        exported(path, source)
        pl.read_parquet(path, memory_map=False).filter(kept).write_parquet(path)
        return read_results(path)

    assert filtered(replace(stopped_early(), stopping=None)).protocol.environment == "tabletop"
    with pytest.raises(InputError, match="could stop early"):
        filtered(stopped_early())


@SUFFIXES
def test_joined_exports_are_refused(tmp_path, suffix):
    with pytest.raises(InputError, match="several runs"):
        exported(tmp_path / f"out{suffix}", run(tmp_path / "a"), run(tmp_path / "b"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A,scored,,f", "Trial 1 of 1 must have a success"),
        ("A,done,true,f", "status other than"),
        ("A,scored,maybe,f", "Row 2 has 'maybe'"),
        (",scored,true,f", "lacks"),
        ("A,skipped,,f", "no outcomes"),
    ],
)
def test_edited_export_is_refused_where_it_no_longer_adds_up(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"policy,status,success,fingerprint\n{row}\n")
