"""`export`: a run as a table for other tools, or as a LeRobot dataset."""

from __future__ import annotations

from pathlib import Path

from robotrial.analysis import analyse
from robotrial.api.sources import ImportOptions, SourcePath, read_sources, with_shards_joined
from robotrial.core.errors import InputError, unknown
from robotrial.core.trial import NOMINAL
from robotrial.store import paths


def export(
    run: SourcePath,
    file: Path | str,
    *,
    format: str = "table",
    policy: str | None = None,
    condition: str | None = None,
    successes: bool = False,
    env: object = None,
) -> Path:
    """Write a run as a table with one row a trial, or as a LeRobot dataset.

    Args:
        file: A .csv or .parquet file, or a new folder for a dataset.
        format: "table" or "lerobot".
        policy, condition: Whose trials make up the dataset. Default: the only policy, nominal.
        successes: Leave failed trials out of the dataset.
        env: Stands in for a stored environment that was a Python object, or has moved.
    """
    [run] = with_shards_joined([run])
    if format == "lerobot":
        from robotrial.rollout.demonstrations import export_demonstrations

        chosen = policy, condition or NOMINAL.name, successes
        export_demonstrations(Path(run), Path(file), *chosen, env)
        return Path(file)
    if format != "table":
        raise unknown("format", format, ("table", "lerobot"))
    if policy or condition or successes or env:
        raise InputError("A table holds every trial. Choosing among them needs --format lerobot.")

    from robotrial.report.export import export_trials

    source, target = Path(run).resolve(), Path(file).resolve()
    if target in (source, source / paths.PLAN, source / paths.TRIALS):
        raise InputError(f"{file} is part of the results. Export to another file.")
    export_trials(analyse(read_sources([run], ImportOptions())), Path(file))
    return Path(file)
