"""`report`, `compare` and `export`: everything that starts from stored results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from robotrial.analysis import Analysis, analyse
from robotrial.api.sources import (
    ImportOptions,
    SourcePath,
    read_layers,
    read_sources,
    with_shards_joined,
)
from robotrial.core.errors import InputError, unknown
from robotrial.core.real import BLIND
from robotrial.core.seeds import digest
from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL
from robotrial.store import is_run_folder, paths


def report(
    *sources: SourcePath,
    baseline: str | None = None,
    min_rate: float | None = None,
    margin: float | None = None,
    film: int = 0,
    out: Path | str | None = None,
    columns: Mapping[str, str] | None = None,
    success_values: Sequence[str] = (),
    failure_values: Sequence[str] = (),
    sheet: str | None = None,
    real: Sequence[SourcePath] = (),
) -> Summary:
    """Summarise run folders, other tools' results or sheets, and write the HTML page.

    Args:
        sources: Paths, or "NAME=PATH" to name the one policy of a source. The shards of a study,
            or the folder that holds them, count as one run.
        baseline: The policy that the others are compared with. Default: the first.
        min_rate: A gate: the success rate must be shown to be at least this fraction.
        margin: A gate: each candidate must be shown to be at most this far below the baseline.
        film: Replay and film this many starts on which policies disagree, in each comparison.
        out: A folder or an .html file. Default: the run folder, or a new folder under runs/.
        columns, success_values, failure_values, sheet: How to read a sheet (docs/importing.md).
        real: Those of the sources that hold real-robot trials, which a sheet cannot say itself.
    """
    options = ImportOptions(columns or {}, success_values, failure_values, sheet, real)
    return _report(sources, options, baseline, min_rate, margin, film, out, must_compare=False)


def compare(
    *sources: SourcePath,
    baseline: str | None = None,
    min_rate: float | None = None,
    margin: float | None = None,
    film: int = 0,
    out: Path | str | None = None,
    columns: Mapping[str, str] | None = None,
    success_values: Sequence[str] = (),
    failure_values: Sequence[str] = (),
    sheet: str | None = None,
    real: Sequence[SourcePath] = (),
) -> Summary:
    """Decide whether each policy is better than the baseline. The options are those of `report`."""
    options = ImportOptions(columns or {}, success_values, failure_values, sheet, real)
    return _report(sources, options, baseline, min_rate, margin, film, out, must_compare=True)


def _report(
    sources: Sequence[SourcePath],
    options: ImportOptions,
    baseline: str | None,
    min_rate: float | None,
    margin: float | None,
    film: int,
    out: Path | str | None,
    must_compare: bool,
) -> Summary:
    from robotrial.report.page import write_report

    def analysed() -> Analysis:
        evidence, layers = read_sources(sources, options), read_layers(sources)
        return analyse(evidence, layers, baseline=baseline, min_rate=min_rate, margin=margin)

    if film < 0:
        raise InputError(f"--film is a number of starts, not {film}.")
    sources = with_shards_joined(sources)
    # A run's page has a chart, whose library loads while Polars reads the log on the other core.
    with ThreadPoolExecutor(1) as background:
        if any(is_run_folder(Path(source)) for source in sources):
            background.submit(import_module, "matplotlib.figure")
        analysis = analysed()
    if (must_compare or film) and not analysis.summary.comparisons:
        found = ", ".join(dict.fromkeys(result.policy for result in analysis.summary.results))
        if found == BLIND:
            raise InputError("These trials are still blind. When done, use `robotrial unblind`.")
        raise InputError(
            f"{'Comparing' if must_compare else '--film'} needs two policies under the same "
            f"condition; found: {found}. Add a source, or for a sheet say where the policies are "
            "with --column policy=NAME or success=A+B."
        )
    if film:
        _film_disagreements(analysis, film)
        analysis = analysed()
    page = _page(analysis.summary, sources, out)
    write_report(analysis, page)
    return analysis.summary.model_copy(update={"report": page})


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


def _film_disagreements(analysis: Analysis, count: int) -> None:
    from robotrial.rollout.replay import film_trials

    sources = analysis.summary.sources
    if not all(source.folder for source in sources):
        raise InputError("Only robotrial's own runs can be replayed. Leave out --film.")
    rows = [
        row
        for comparison in analysis.summary.comparisons
        for start in comparison.disagreements[:count]
        for row in (start.baseline_row, start.candidate_row)
    ]
    for index, source in enumerate(sources):
        trials = analysis.trials.filter(analysis.trials["row"].is_in(rows), source=index)["trial"]
        if source.folder and len(trials):
            film_trials(source.folder, trials.to_list())


def _page(summary: Summary, sources: Sequence[SourcePath], out: Path | str | None) -> Path:
    if out is not None:
        return Path(out) if Path(out).suffix.lower() == ".html" else Path(out) / paths.REPORT
    if len(sources) == 1:
        folder = summary.sources[0].folder if summary.sources else Path(sources[0])
        if folder:
            return folder / paths.REPORT
    key = digest([Path(source).resolve() for source in sources])
    return paths.RUNS / f"report-{key[:8]}" / paths.REPORT
