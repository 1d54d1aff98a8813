import random
from dataclasses import replace

import polars as pl
import pytest
from importers.tallies import findings

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence, trial_table
from robotrial.core.records import PolicyRecord, ProtocolRecord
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


@SUFFIXES
def test_export_says_what_it_lost_of_an_early_stop_or_of_two_protocols(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert "stopping_rule_lost" in findings(exported(path, run(tmp_path / "a", last="skipped")))
    one, other = run(tmp_path / "a"), run(tmp_path / "b", environment="pusht")
    mixed = exported(path, one, other)
    assert list(findings(mixed)) == ["mixed_protocols"]
    assert mixed.protocol.environment is None
    assert exported(path, one, replace(other, protocol=one.protocol)).findings == ()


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
