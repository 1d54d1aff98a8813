"""`report` and `compare`: from stored results to a summary, its page and the forms to pass on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Concatenate, ParamSpec

from robotrial.analysis import Analysis, analyse
from robotrial.api.sources import (
    ImportOptions,
    SourcePath,
    read_layers,
    read_sources,
    with_shards_joined,
)
from robotrial.core.errors import InputError
from robotrial.core.real import BLIND
from robotrial.core.seeds import digest
from robotrial.core.summary import Summary
from robotrial.store import is_run_folder, paths

Options = ParamSpec("Options")


@dataclass(frozen=True)
class _Forms:
    """Where the forms to pass on go, if they are wanted."""

    single_file: Path | None
    paper: Path | None

    def check(self) -> None:
        """Before the work, since filming may take long."""
        from robotrial.report.page import check_page

        if self.single_file:
            check_page(self.single_file)
        if self.paper and self.paper.is_file():
            raise InputError(f"{self.paper} is a file. Give --paper a folder.")

    def write(self, analysis: Analysis) -> None:
        if self.single_file:
            from robotrial.report.single_file import write_single_file

            write_single_file(analysis, self.single_file)
        if self.paper:
            from robotrial.report.paper import write_paper

            write_paper(analysis, self.paper)


def _summarise(
    must_compare: bool,
    /,
    *sources: SourcePath,
    baseline: str | None = None,
    min_rate: float | None = None,
    margin: float | None = None,
    film: int = 0,
    out: Path | str | None = None,
    single_file: Path | str | None = None,
    paper: Path | str | None = None,
    columns: Mapping[str, str] | None = None,
    success_values: Sequence[str] = (),
    failure_values: Sequence[str] = (),
    sheet: str | None = None,
    real: Sequence[SourcePath] = (),
) -> Summary:
    """Write the HTML page, and return what it shows.

    Args:
        sources: Paths, or "NAME=PATH" to name the one policy of a source. The shards of a study,
            or the folder that holds them, count as one run.
        baseline: The policy that the others are compared with. Default: the first.
        min_rate: A gate: the success rate must be shown to be at least this fraction.
        margin: A gate: each candidate must be shown to be at most this far below the baseline.
        film: Replay and film this many starts on which policies disagree, in each comparison.
        out: A folder or an .html file. Default: the run folder, or a new folder under runs/.
        single_file: An .html file for the page with its videos inside, to pass on.
        paper: A folder for every table as Markdown and LaTeX, and every figure as SVG.
        columns, success_values, failure_values, sheet: How to read a sheet (docs/importing.md).
        real: Those of the sources that hold real-robot trials, which a sheet cannot say itself.
    """
    from robotrial.report.page import compile_templates, write_report

    options = ImportOptions(columns or {}, success_values, failure_values, sheet, real)

    def analysed() -> Analysis:
        evidence, layers = read_sources(joined, options), read_layers(joined)
        return analyse(evidence, layers, baseline=baseline, min_rate=min_rate, margin=margin)

    if film < 0:
        raise InputError(f"--film is a number of starts, not {film}.")
    forms = _Forms(*(None if each is None else Path(each) for each in (single_file, paper)))
    forms.check()
    joined = with_shards_joined(sources)
    # Templates compile, and a run's chart library loads, while Polars reads on the other core.
    with ThreadPoolExecutor(1) as background:
        background.submit(compile_templates)
        if any(is_run_folder(Path(source)) for source in joined):
            background.submit(import_module, "matplotlib.figure")
        analysis = analysed()
    if must_compare or film:
        _require_comparisons(analysis.summary, "Comparing" if must_compare else "--film")
    if film:
        _film_disagreements(analysis, film)
        analysis = analysed()
    page = _page(analysis.summary, joined, out)
    if forms.single_file and forms.single_file.resolve() == page.resolve():
        raise InputError(f"{page} is the ordinary page. Give --single-file another name.")
    write_report(analysis, page)
    forms.write(analysis)
    return analysis.summary.model_copy(update={"report": page})


def _command(
    work: Callable[Concatenate[bool, Options], Summary], name: str, purpose: str
) -> Callable[Options, Summary]:
    """The two commands take the same options, which editors and `help` are to show for each."""

    def command(*sources: Options.args, **options: Options.kwargs) -> Summary:
        return work(name == "compare", *sources, **options)

    signature = inspect.signature(work)
    _, *options = signature.parameters.values()
    vars(command)["__signature__"] = signature.replace(parameters=options)
    command.__name__ = command.__qualname__ = name
    command.__doc__ = f"{purpose}\n\n{inspect.getdoc(work)}"
    return command


report = _command(_summarise, "report", "Summarise run folders, other tools' results or sheets.")
compare = _command(_summarise, "compare", "Decide whether each policy is better than the baseline.")


def _require_comparisons(summary: Summary, what: str) -> None:
    if summary.comparisons:
        return
    found = ", ".join(dict.fromkeys(result.policy for result in summary.results))
    if found == BLIND:
        raise InputError("These trials are still blind. When done, use `robotrial unblind`.")
    raise InputError(
        f"{what} needs two policies under the same condition; found: {found}. Add a source, or "
        "for a sheet say where the policies are with --column policy=NAME or success=A+B."
    )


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
