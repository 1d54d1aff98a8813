"""Videos of stored trials, made by applying their actions again. No policy is needed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.study import Study, parse_study
from robotrial.rollout.crew import Crew
from robotrial.rollout.plan import trials_of
from robotrial.store import RunWriter, paths, read_evidence, read_manifest, read_steps


def stored_study(folder: Path, env: object = None) -> Study:
    """Enough of a run's study for a `Stage` to set up and replay any of its trials.

    `env` stands in for a stored environment that was a Python object, or has moved. The policies
    are not restored.
    """
    manifest = read_manifest(folder)
    if manifest.console:
        raise InputError("Trials of the operator's console cannot be replayed.")
    stored: dict[str, Any] = manifest.study
    env = env or stored["env"]
    if env is None:
        raise InputError("This run's environment was a Python object. Pass it as `env`.")
    keys = ("env_args", "tasks", "max_steps", "success", "run_on", "paraphrases", "video_stride")
    kept = {key: stored[key] for key in keys if key in stored}
    # In place of a live axis, so that the others' trials are filmed as they were in the run.
    axes = [entry if entry["axis"] else "all" for entry in stored.get("axes", ())]
    return parse_study({"env": env, "policies": ["idle"], "axes": axes, **kept})


def film_trials(folder: Path, ids: Sequence[int], env: object = None) -> list[Path]:
    """`env` stands in for a stored environment that was a Python object, or has moved."""
    manifest = read_manifest(folder)
    with RunWriter(folder) as writer:
        table = read_evidence(folder).trials
        if outside := [each for each in ids if not 0 <= each < len(table)]:
            raise InputError(
                f"There is no trial {outside[0]}: they run from 0 to {len(table) - 1}."
            )
        wanted = table.filter(pl.col("trial").is_in(ids), pl.col("video").is_null())
        if unscored := wanted.filter(pl.col("status") != "scored")["trial"].to_list():
            raise InputError(f"Trial {unscored[0]} has no outcome, so there is nothing to film.")
        if len(wanted):
            with Crew(stored_study(folder, env), 1) as crew:
                facts = wanted.select("fingerprint", "attempts").iter_rows()
                trials = trials_of(wanted, manifest.conditions)
                for trial, (start, attempt) in zip(trials, facts, strict=True):
                    video = crew.workers[0].call(
                        "replay", trial, start, read_steps(folder, trial.id)
                    )
                    writer.log(writer.put_video(trial.id, attempt, video))
            writer.put_table(paths.TRIALS, read_evidence(folder).trials)
    return [folder / paths.video_file(each) for each in ids]
