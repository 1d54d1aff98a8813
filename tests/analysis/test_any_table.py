"""What must hold for any mix of sources, statuses, repeats and gaps."""

import numpy as np
import pytest
from analysis.tables import PROTOCOL, evidence, run

from robotrial.analysis import analyse
from robotrial.core.environment import Task
from robotrial.core.records import Stopping
from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL, Condition

TASKS = tuple(Task(name, 50, ("reach", "done")) for name in ("lift", "push", "stack"))


def any_source(generator, name):
    def pick(*choices):
        return choices[generator.integers(len(choices))]

    policies, is_run, distinct = pick("a", "ab", "abcd"), pick(True, False), pick(1, 3, 1000)
    gaps, rate, first = pick(0, 0.05, 0.6), pick(0, 0.5, 1), pick(0, 2, 100)
    stopping = Stopping(on=pick("success", "progress"), baseline="a", budget=20)
    stopping = pick(None, stopping) if is_run and len(policies) > 1 else None
    conditions = ["nominal"] if stopping else pick(["nominal"], ["nominal", "moved"], ["moved"])
    rows = []
    for index in range(pick(1, 2, 20)):
        task, seed = pick(*TASKS).name, first + index
        for policy, condition in ((p, c) for p in policies for c in conditions):
            gap = generator.random() < gaps and rows
            status = pick("unscored", "pending", "skipped") if gap else "scored"
            success = None if gap else bool(generator.random() < pick(rate, rate, 0.5))
            row = {"policy": policy, "task": task, "condition": condition, "status": status}
            row |= {"success": success, "start": str(index), "max_steps": 50, "success_step": 9}
            row["progress"] = None if gap else 1.0 if success else generator.random()
            if is_run:
                row |= {
                    "seed": seed,
                    "fingerprint": None if gap else f"{condition}{seed % distinct}",
                }
            rows.append(row)
    records = {
        p: {"identity": pick(p, p, None), "factors": {"model": p < "c", "training_seed": p}}
        for p in policies
    }
    return evidence(
        name,
        rows,
        records,
        protocol=PROTOCOL.model_copy(update={"tasks": pick(TASKS, TASKS, None)}),
        conditions=(NOMINAL, Condition("moved", changes=("scene",))),
        stopping=stopping,
    )


@pytest.mark.parametrize("seed", range(40))
def test_every_figure_lies_in_its_interval(seed):
    generator = np.random.default_rng(seed)
    sources = [any_source(generator, name) for name in "xy"[: 1 + seed % 2]]
    margin = 0.1 if len(sources[0].policies) > 1 else None
    analysis = analyse(sources, min_rate=0.5, margin=margin)
    summary = analysis.summary
    assert Summary.model_validate_json(summary.model_dump_json()) == summary
    assert sum(r.successes for r in summary.results) == analysis.trials["success"].sum()
    figures = [
        (rate.rate, rate.interval)
        for r in summary.results
        for rate in (r, r.task_weighted, *r.by_task, *r.funnel)
        if rate
    ]
    parts = [
        (c, c.task_weighted, c.progress, c.time_to_success, *c.by_task) for c in summary.comparisons
    ]
    for one in filter(None, sum(parts, summary.effects + summary.techniques)):
        figures.append((one.difference, one.difference_interval))
        assert one.verdict not in ("better", "worse") or one.p_value <= 0.05
    for value, interval in figures:
        assert (
            interval is None if value is None else interval[0] - 1e-9 <= value <= interval[1] + 1e-9
        )


def test_a_verdict_on_an_unfinished_run_is_never_taken_back():
    generator, decided = np.random.default_rng(0), 0
    for _ in range(40):
        results = {
            "a": (generator.random(40) < 0.3).tolist(),
            "b": (generator.random(40) < 0.7).tolist(),
        }
        early = run({name: ok[:36] + ["pending"] * 4 for name, ok in results.items()})
        if analyse([early]).summary.comparisons[0].verdict == "better":
            decided += 1
            unkind = {"a": results["a"][:36] + [True] * 4, "b": results["b"][:36] + [False] * 4}
            assert analyse([run(unkind)]).summary.comparisons[0].verdict == "better"
    assert decided > 5
