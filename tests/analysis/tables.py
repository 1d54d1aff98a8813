"""Trial tables for the tests, shaped as runs and as imports."""

from pathlib import Path

import numpy as np
import polars as pl

from robotrial.core.checks import Check, CheckResult
from robotrial.core.dataset import DatasetRecord
from robotrial.core.environment import Task
from robotrial.core.evidence import Evidence, trial_table
from robotrial.core.offline import Figure, OfflineResult
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord

PROTOCOL = ProtocolRecord(
    environment="tabletop",
    environment_args={},
    simulator_versions={"mujoco": "3.3.0"},
    tasks=(Task("push", 100, ("reach", "touch", "done")),),
    success_rule="any_step",
    control_hz=20,
)
DATA = DatasetRecord(name="demos", format="lerobot", revision="1", episodes=9)


def outcomes(successes, trials):
    return [True] * successes + [False] * (trials - successes)


def pairs(both=0, baseline_only=0, candidate_only=0, neither=0):
    """Outcomes of policies a and b on shared starts."""
    sizes = [both, baseline_only, candidate_only, neither]
    return {
        "a": np.repeat([True, True, False, False], sizes).tolist(),
        "b": np.repeat([True, False, True, False], sizes).tolist(),
    }


def evidence(name, rows, policies=None, **facts):
    table = trial_table(pl.DataFrame(rows, infer_schema_length=None))
    names = table["policy"].unique(maintain_order=True)
    records = tuple(PolicyRecord(name=n, **(policies or {}).get(n, {})) for n in names)
    return Evidence(name, table, records, **facts)


def sheet(results, name="sheet", starts=False, **facts):
    """An import, from each policy's outcomes or from its outcomes by task."""
    rows = [
        {"policy": policy, "task": task, "success": success, "start": str(i) if starts else None}
        for policy, tasks in results.items()
        for task, values in (tasks if isinstance(tasks, dict) else {"all": tasks}).items()
        for i, success in enumerate(values)
    ]
    return evidence(name, rows, **facts)


def run(results, name="run", first_seed=0, edit=None, **facts):
    """A run in blocks. An outcome is a bool or a status; `edit` gives changes to a row."""
    rows = []
    for index, block in enumerate(zip(*results.values(), strict=True)):
        for policy, outcome in zip(results, block, strict=True):
            scored = not isinstance(outcome, str)
            row = {
                "policy": policy,
                "task": "push",
                "condition": "nominal",
                "start": str(index),
                "seed": first_seed + index,
                "fingerprint": f"state{first_seed + index}" if scored else None,
                "status": "scored" if scored else outcome,
                "success": bool(outcome) if scored else None,
            }
            rows.append(row | (edit(row) if edit else {}))
    defaults = {"protocol": PROTOCOL, "layer": "simulation", "folder": Path(name)}
    return evidence(name, rows, **defaults | facts)


def offline(name, mse, spread=0.1, skill=None, frames=100, identity=None):
    interval = spread and ((1 - spread) * mse, (1 + spread) * mse)
    figures = {"mse": Figure(label="MSE", value=mse, interval=interval)}
    if skill is not None:
        around = skill - 0.05, skill + 0.05
        figures["skill"] = Figure(label="Skill", value=skill, interval=around, better="higher")
    return OfflineResult(
        subject=name,
        policy=name,
        record=PolicyRecord(name=name, identity=identity),
        dataset=DATA,
        horizon=1,
        mse=mse,
        by_dimension=(mse,),
        by_horizon=(mse,),
        baselines={"mean": 9.0},
        figures=figures,
        episodes=9,
        frames=frames,
    )


def checked(policy=None, fault=False):
    """The checks of a policy, or of the data alone."""
    error = Finding(code="planted", severity="error", message="The image is upside down.")
    return CheckResult(
        subject=policy or DATA.name,
        dataset=DATA,
        policy=policy and PolicyRecord(name=policy),
        checks=(Check(name="images", outcome="error" if fault else "pass", evidence=""),),
        findings=(error,) * fault,
    )


def codes(summary):
    return {finding.code for finding in summary.findings}


def message(summary, code):
    return " ".join(finding.message for finding in summary.findings if finding.code == code)
