"""Runs whichever checks the inputs allow, and lists the others with what they need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from robotrial.checks.data import check_dataset
from robotrial.checks.live import Sides, check_live
from robotrial.checks.notes import Notes
from robotrial.checks.policy import Examined, Examiner
from robotrial.checks.replay import check_replay
from robotrial.checks.sample import FULL, QUICK, Demonstrations
from robotrial.checks.stage import Stage
from robotrial.core.checks import Checked, CheckResult
from robotrial.core.dataset import DatasetEntry
from robotrial.core.layers import Measured
from robotrial.core.randomness import globals_restored
from robotrial.core.records import PolicyRecord
from robotrial.core.study import PolicyEntry
from robotrial.datasets import open_dataset
from robotrial.physics.opengl import current_renderer
from robotrial.rollout.provenance import gather_provenance
from robotrial.transforms import build_mapping

_MOST_OTHERS = 8
_OF_POLICY = "policy"
_OF_ENVIRONMENT = "environment"
_NO_POLICY = "Normalisation, actions and reactions to inputs need --policy."
_NO_ENVIRONMENT = "Live images, live states and replay need a simulator: --env."


def run_checks(
    dataset: DatasetEntry,
    test: DatasetEntry | None = None,
    policies: Sequence[PolicyEntry] = (),
    env: object = None,
    env_args: Mapping[str, Any] | None = None,
    tasks: Sequence[str] | None = None,
    *,
    quick: bool = False,
    timeout: float = 60.0,
) -> list[Measured]:
    """One result for the dataset, one for each policy, and one for the environment.

    A file that was left out of the dataset's folder gets a result of its own.
    Policies and the environment are loaded in this process, one policy at a time, and closed.

    Raises:
        InputError: The dataset, a policy or the environment cannot be opened.
    """
    opened, held_out = open_dataset(dataset), None if test is None else open_dataset(test)
    effort, name = QUICK if quick else FULL, opened.record.name
    with ExitStack() as stack:
        stack.enter_context(globals_restored())
        stage = (
            None if env is None else stack.enter_context(closing(Stage(env, env_args or {}, tasks)))
        )
        own = Notes(name, check_dataset(opened, held_out, quick=quick))
        data = Demonstrations(opened, effort.episodes if policies or stage else 0)
        readable = "Needs an episode that can be read."
        if not (policies and data.episodes):
            own.skipped(_OF_POLICY, readable if policies else _NO_POLICY)
        if not (stage and data.episodes):
            own.skipped(_OF_ENVIRONMENT, readable if stage else _NO_ENVIRONMENT)
        parts: list[tuple[str, Checked, PolicyRecord | None]] = [(name, own.checked, None)]
        if data.episodes:
            live = stage.look(data, effort) if stage else None
            examiner = Examiner(data, effort, stage, live, timeout)
            examined = [examiner.examine(entry) for entry in policies]
            for each in examined:  # a newer result replaces one of the same subject
                subject = f"policy {name}" if each.record.name == name else each.record.name
                parts.append((subject, each.notes.checked, each.record))
            if stage:
                notes = _check_environment(examiner, examined)
                parts.append((notes.subject, notes.checked, None))
        provenance = gather_provenance(current_renderer() if stage else None, 1)
    measured = [
        Measured(
            CheckResult(
                subject=subject,
                dataset=opened.record,
                test_dataset=held_out.record if held_out is not None else None,
                policy=policy,
                environment=stage.name if stage and index else None,
                checks=tuple(checked.checks),
                findings=tuple(checked.findings),
                provenance=provenance,
            ),
            files=checked.pictures,
        )
        for index, (subject, checked, policy) in enumerate(parts)
    ]
    others = () if quick else opened.others[:_MOST_OTHERS]
    return measured + [_alone(path) for path in others]


def _alone(path: str) -> Measured:
    result = run_checks(DatasetEntry(dataset=path))[0].result
    named = [f.model_copy(update={"message": f"{path}: {f.message}"}) for f in result.findings]
    return Measured(result.model_copy(update={"findings": tuple(named)}))


def _check_environment(examiner: Examiner, examined: Sequence[Examined]) -> Notes:
    """Live inputs are judged for each policy, and here only if none could be."""
    stage, live, data = examiner.stage, examiner.live, examiner.data
    assert stage is not None
    assert live is not None
    notes, plain = Notes(f"environment {stage.name}"), build_mapping((), stage.spec)
    if not any(each.ran for each in examined):
        sides = Sides(live, plain, data, build_mapping((), data.dataset.spec))
        check_live(notes, sides, tuple(data.dataset.spec.cameras))
    mapping = next((each.to_dataset for each in examined if each.to_dataset), plain)
    harmful = any(each.fits and (each.to_dataset or plain) is mapping for each in examined)
    check_replay(notes, stage, data, mapping, examiner.effort, harmful)
    return notes
