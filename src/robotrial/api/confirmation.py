"""The pick among checkpoints, and its one run on fresh starts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from robotrial.analysis import analyse, selection
from robotrial.api.checkpoint_runs import STEPS, check_same_terms, is_complete, note_once
from robotrial.api.metrics import flat_metrics
from robotrial.core.errors import InputError, RunStopped, unknown
from robotrial.core.evidence import Evidence
from robotrial.core.records import Finding
from robotrial.core.selection import Confirmation, Pick, Score
from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL
from robotrial.store import Manifest, is_run_folder, read_manifest

ALL_STARTS_USED = (
    "Selection uses every start that this environment has stored, and another seed would give the "
    "same ones, so none is left to confirm a pick on. Hold some back with fewer `trials`."
)
_FEWEST_FRESH_TRIALS = 50
_ONLY_ONCE = "Confirming again until it looks good would make the score optimistic once more."


def pick(runs: Mapping[int, Evidence], step: int | None = None) -> Pick:
    """That step, or the best."""
    step = selection.best_step(runs) if step is None else step
    if step not in runs:
        raise unknown("step", str(step), map(str, runs))
    run = runs[step]
    score, saved = _score(step, run, analyse([run]).summary), run.policies[0].checkpoint
    return Pick(
        **dict(score),
        among=len(runs),
        checkpoint=Path(saved) if saved and Path(saved).exists() else None,
        sentence=selection.pick_sentence(score, len(runs)),
    )


def starts_left(selected: Manifest) -> int | None:
    """For each task, after those of the selection. None where seeds draw them without end."""
    stored = [task.stored_starts for task in selected.protocol.tasks or () if task.stored_starts]
    return min(stored) - _starts(selected) if stored else None


def fresh_starts(chosen: Pick, folder: Path, trials: int | None) -> dict[str, int]:
    """The study's keys for the starts that follow the selection's, by index and by seed alike."""
    selected = read_manifest(chosen.folder)
    used, left = _starts(selected), starts_left(selected)
    if left == 0:
        raise InputError(ALL_STARTS_USED)
    if is_run_folder(folder):
        stored = read_manifest(folder)
        step, planned = stored.policies[0].factors[STEPS], _starts(stored)
        if step != chosen.step or trials not in (None, planned):
            raise InputError(
                f"{folder} already confirms step {step}, with {planned} trials a task. {_ONLY_ONCE}"
            )
        trials = planned
    usual = max(used, _FEWEST_FRESH_TRIALS)
    return {"first_start": used, "trials": min(usual, left or usual) if trials is None else trials}


def check_is_pick(chosen: Pick, found: Manifest) -> None:
    selected = read_manifest(chosen.folder)
    check_same_terms(selected, found, free=("trials", "first_start"))
    then, now = selected.policies[0], found.policies[0]
    if now.identity != then.identity:
        raise InputError(
            f"This is not the policy of step {chosen.step}: its weights, code or arguments differ. "
            "If it has been trained on or overwritten, load that step's weights."
        )
    for key in ("action_steps", "ensemble", "mapping"):
        if getattr(now, key) != getattr(then, key):
            raise InputError(f"`{key}` differs from step {chosen.step}'s. Give it as it was then.")


def conclude(run: Evidence, earlier: Sequence[Evidence], chosen: Pick) -> Confirmation:
    """Seeds and indices differ by plan. Whether the states did is known only from fingerprints."""
    if not is_complete(run):
        raise RunStopped(
            f"A fault of the rig left trials in {run.folder} with no outcome. "
            "The same call tries them again."
        )
    fresh = selection.without_seen_starts(run, earlier)
    if lost := sorted(set(run.trials["task"]) - set(fresh.trials["task"])):
        message = (
            f"Every start of {lost[0]!r} repeats one of the selection's, so nothing is confirmed. "
            "The environment has few starts or ignores its seed. If they come from a list, take "
            "them by `start.index` and declare `stored_starts`."
        )
        note_once(run, Finding(code="not_confirmed", severity="error", message=message))
        raise InputError(message)
    summary = analyse([fresh]).summary
    score = _score(chosen.step, fresh, summary)
    left_out = len(selection.nominal(run)) - score.trials
    sentence = selection.confirmation_sentence(score, chosen, chosen.among, left_out)
    # The folder's own report still counts what was left out here, so its reader must be told.
    said = Finding(code="confirmed", severity="warning" if left_out else "note", message=sentence)
    for each in (run, *(each for each in earlier if each.folder == chosen.folder)):
        note_once(each, said)
    metrics = flat_metrics(summary, "confirmed") | {
        "confirmed/step": float(chosen.step),
        "confirmed/optimistic_selection_rate": chosen.rate,
    }
    return Confirmation(
        **dict(score), selection=chosen, left_out=left_out, metrics=metrics, sentence=sentence
    )


def _starts(manifest: Manifest) -> int:
    return int(str(manifest.study["trials"]))


def _score(step: int, run: Evidence, summary: Summary) -> Score:
    result = next(each for each in summary.results if each.condition == NOMINAL.name)
    figures = result.model_dump(include={"trials", "successes", "rate", "interval"})
    return Score.model_validate({"step": step, "folder": run.folder, **figures})
