"""Stored trials as demonstrations. Their frames are drawn by applying their actions again."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from robotrial.core.errors import InputError, unknown
from robotrial.core.evidence import Evidence
from robotrial.core.randomness import globals_restored
from robotrial.core.spec import Image
from robotrial.core.steps import Steps
from robotrial.core.trial import Trial
from robotrial.datasets.export import Demonstration, Origin, write_lerobot
from robotrial.envs import open_benchmark
from robotrial.rollout.plan import trials_of
from robotrial.rollout.pulse import Pulse
from robotrial.rollout.replay import stored_study
from robotrial.rollout.senses import checked_frame
from robotrial.rollout.stage import Stage
from robotrial.store import read_evidence, read_steps


def export_demonstrations(
    run: Path, folder: Path, policy: str | None, condition: str, successes: bool, env: object
) -> None:
    """Write one policy's trials under one condition as a LeRobot dataset, in plan order."""
    evidence = read_evidence(run)
    if evidence.layer == "real":
        raise InputError("Real trials cannot be replayed, so they cannot be made into a dataset.")
    chosen = _choose(evidence, policy, condition, successes)
    study, protocol = stored_study(run, env), evidence.protocol
    assert protocol.spec is not None
    with globals_restored():
        stage = Stage(study, open_benchmark(study.env, study.env_args), Pulse())
        try:
            episodes = _demonstrations(stage, run, evidence, chosen)
            origin = Origin(protocol.spec, protocol.environment, study.env_args)
            write_lerobot(folder, origin, episodes)
        finally:
            stage.close()


def _choose(
    evidence: Evidence, policy: str | None, condition: str, successes: bool
) -> pl.DataFrame:
    names = [each.name for each in evidence.policies if not each.control or each.name == policy]
    if policy is None and len(names) > 1:
        raise InputError(f"This run has several policies: {', '.join(names)}. Pick with --policy.")
    if policy is not None and policy not in names:
        raise unknown("policy", policy, names)
    if condition not in (conditions := [each.name for each in evidence.conditions]):
        raise unknown("condition", condition, conditions)
    trials = evidence.trials.filter(policy=policy or names[0], condition=condition, status="scored")
    # A trial that ended in its policy's error has no last frame worth learning from.
    trials = trials.filter(pl.col("end_reason") != "policy_error", pl.col("steps") > 0)
    trials = trials.filter("success") if successes else trials
    if trials.is_empty():
        kind = "successful" if successes else "finished"
        raise InputError(f"{policy or names[0]} has no {kind} trial to export.")
    return trials


def _demonstrations(
    stage: Stage, run: Path, evidence: Evidence, chosen: pl.DataFrame
) -> Iterator[Demonstration]:
    facts = chosen.select("fingerprint", "instruction", "success").iter_rows()
    for trial, (fingerprint, instruction, success) in zip(
        trials_of(chosen, evidence.conditions), facts, strict=True
    ):
        steps = read_steps(run, trial.id)
        yield Demonstration(
            task=trial.task,
            start=trial.start.index,
            seed=trial.start.seed,
            succeeded=success,
            instruction=instruction or "",
            state=np.asarray(steps.state, dtype=np.float64),
            action=np.asarray(steps.executed, dtype=np.float64),
            success=steps.success == 1,
            frames=_frames(stage, trial, fingerprint, steps),
        )


def _frames(
    stage: Stage, trial: Trial, fingerprint: str, steps: Steps
) -> Iterator[dict[str, Image]]:
    for step, env, _ in stage.walk(trial, fingerprint, steps):
        if step < len(steps.state):
            yield {name: checked_frame(env.render(name), name) for name in env.spec.cameras}
