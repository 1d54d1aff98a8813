"""The report's section on offline results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.layer_sentences import offline_sentences
from robotrial.analysis.settings import comparable_errors
from robotrial.analysis.wording import three_digits
from robotrial.core.offline import BASELINES, Figure, OfflineResult
from robotrial.core.summary import Summary
from robotrial.core.words import counted
from robotrial.report import breakdowns
from robotrial.report.blocks import Block, Details, Section
from robotrial.report.sections import offline_plots
from robotrial.report.table import Cell, Table, by_policy, tabulate
from robotrial.report.wording import percent
from robotrial.stats.resampling import FEWEST_EPISODES

_MAIN = (
    *(
        "skill",
        "opening_skill",
        "normalised_mse",
        "rotation_error",
        "nll",
        "best_of_k",
        "energy_score",
    ),
    *("gripper_f1", "gripper_timing", "moving_video_mse", "latent_mse"),
)
_MOST_COLUMNS = 4
_FEW_EPISODES = 20


def section(summary: Summary) -> Section | None:
    if not summary.offline:
        return None
    groups = comparable_errors(summary.offline)
    opening = (
        "Offline error measures fit to recorded actions, and cannot show that a policy does the "
        "task: only rollouts can."
    )
    sentences = [sentence for results in groups for sentence in offline_sentences(results)]
    sentences[0] = f"{opening} {sentences[0]}"
    if len(groups) > 1:
        sentences.insert(1, "The tables differ in frames or horizon: compare only within one.")
    blocks = [block for results in groups for block in _blocks(results)]
    return Section("offline", "Offline, open loop", sentences, blocks)


def _blocks(results: Sequence[OfflineResult]) -> Iterator[Block]:
    yield _errors(results)
    yield _beyond_mse(results)
    yield from offline_plots.by_horizon(results)
    yield from offline_plots.futures(results)
    yield from offline_plots.actions(results)
    names = list(dict.fromkeys(name for each in results for name in each.figures))
    yield Details("Every offline figure", [_figures("", results, names)])
    for result in results:
        tables = (_dimensions(result), _gripper(result), _subsets(result))
        linked = [
            table.leading_to(breakdowns.stored(result, "episodes")) for table in tables if table
        ]
        yield Details(f"{result.policy} in detail", linked + breakdowns.episodes(result))


def _errors(results: Sequence[OfflineResult]) -> Table:
    first = results[0]
    rows = [
        (
            Cell(each.policy, policy=each.policy),
            _of(each, _figure(each.figures["mse"])),
            *(
                _of(each, _cell(each.segments[k].mse)) if k in each.segments else Cell("")
                for k in _parts(first)
            ),
        )
        for each in results
    ]
    rows += [
        (
            Cell(BASELINES[name], tone="note"),
            _cell(mse),
            *(_cell(first.segments[key].baselines[name]) for key in _parts(first)),
        )
        for name, mse in first.baselines.items()
    ]
    parts = [f"{key.title()} {first.segments[key].share:.0%}" for key in _parts(first)]
    split = f" ({first.dataset.split})" if first.dataset.split else ""
    episodes = counted(first.episodes or 0, "episode")
    if (first.episodes or 0) < FEWEST_EPISODES:
        intervals = f"With {episodes}, there are too few for an interval."
    elif (first.episodes or 0) < _FEW_EPISODES:
        intervals = (
            f"95% intervals resample {episodes}: so few can miss a rare episode with a large "
            "error, and then the upper limit is too low."
        )
    else:
        intervals = f"95% intervals resample {episodes}."
    caption = (
        f"{counted((first.frames or 0) + first.policy_errors, 'frame')} of {first.dataset.name}"
        f"{split}, {counted(first.horizon, 'step')} ahead, in its own units. {intervals}"
    )
    header = tuple(map(Cell, ("Policy", "MSE", *parts)))
    table = Table("Offline action error", header, tuple(rows), caption)
    return table.leading_to(breakdowns.stored(first, "episodes"))


def _beyond_mse(results: Sequence[OfflineResult]) -> Table:
    """Many policies, such as the checkpoints of a training run, get a row each."""
    caption = (
        "Skill is 1 − MSE / baseline on moving frames, against copying the state or the mean, "
        "whichever is harder: 1 is perfect, and 0 is no better."
    )
    if len(results) <= _MOST_COLUMNS:
        draws = any(each.modes and each.modes.samples > 1 for each in results)
        names = [name for name in _MAIN if draws or name != "best_of_k"]
        return replace(_figures("Beyond MSE", results, names), caption=caption)
    return tabulate(
        "Beyond MSE",
        results,
        {"Policy": lambda each: Cell(each.policy, policy=each.policy)},
        {
            "Skill in motion": lambda each: _of(each, _figure(each.figures.get("skill"))),
            "Energy score": lambda each: _of(each, _figure(each.figures.get("energy_score"))),
        },
        caption,
    )


def _parts(result: OfflineResult) -> list[str]:
    return [key for key in ("moving", "still") if key in result.segments]


def _figures(title: str, results: Sequence[OfflineResult], names: Sequence[str]) -> Table:
    columns: dict[str, dict[str, Cell]] = {}
    for each in results:
        column = columns[each.policy] = {}
        for name in (name for name in names if name in each.figures):
            figure, reference = each.figures[name], each.references.get(name)
            column[figure.label] = _of(each, _figure(figure))
            if reference is not None:
                column[f"{figure.label.partition(',')[0]}, {_reference(name)}"] = _cell(reference)
    return by_policy(title, "Figure", columns)


def _reference(name: str) -> str:
    if name == "best_of_k":
        return "with K = 1"
    return "as recorded" if "roughness" in name else "by copying"


def _dimensions(result: OfflineResult) -> Table:
    return tabulate(
        "By dimension",
        result.dimensions,
        {"Dimension": lambda each: Cell(each.name, each.unit or "")},
        {
            "MSE": lambda each: _cell(each.mse),
            "MAE": lambda each: _cell(each.mae),
            "Normalised MSE": lambda each: _known(each.normalised_mse),
            "Normalised MAE": lambda each: _known(each.normalised_mae),
            "Bias": lambda each: Cell(three_digits(each.bias), _span(each.bias_interval)),
            "Drift": lambda each: _known(each.drift),
            "State to copy": lambda each: Cell(each.copied_from) if each.copied_from else None,
        },
        "Bias is predicted minus recorded, and drift is its sum over an episode. A constant "
        "dimension has no normalised error.",
    )


def _gripper(result: OfflineResult) -> Table:
    return tabulate(
        "Gripper timing",
        result.gripper,
        {"Gripper": lambda each: Cell(f"{each.gripper} {each.event}")},
        {
            "Recorded": lambda each: Cell(f"{each.recorded:,}"),
            "Missed": lambda each: Cell(f"{each.missed:,}"),
            "Extra": lambda each: Cell(f"{each.extra:,}"),
            "Steps late": lambda each: _known(each.mean_error),
            "Steps off, either way": lambda each: _known(each.mean_absolute_error),
        },
        "Means, read from the first action of each chunk.",
    )


def _subsets(result: OfflineResult) -> Table:
    rows: dict[str, Cell | None] = {}
    caption = ""
    if leakage := result.leakage:
        for name, figure in (("Leaked", leakage.mse_leaked), ("Clean", leakage.mse_clean)):
            rows[f"{name} episodes"] = _figure(figure) if figure else None
    if modes := result.modes:
        rows["Sampled frames"] = _cell(modes.mse)
        share = percent(modes.multimodal_share)
        rows[f"Those where demonstrations part ways ({share})"] = _known(modes.mse_multimodal)
        rows["Those where they agree"] = _known(modes.mse_unimodal)
        caption = (
            f"Best-of-K and the energy score rest on {counted(modes.frames, 'sampled frame')}, "
            f"with K = {modes.samples}."
        )
    known = tuple((Cell(name), cell) for name, cell in rows.items() if cell)
    return Table("By kind of frame", (Cell("Frames"), Cell("MSE")), known, caption)


def _of(result: OfflineResult, cell: Cell) -> Cell:
    return replace(cell, link=breakdowns.stored(result, "episodes"))


def _figure(figure: Figure | None) -> Cell:
    if figure is None:
        return Cell("")
    return Cell(three_digits(figure.value), _span(figure.interval))


def _span(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return ""
    low, high = (three_digits(end) for end in interval)
    return f"({low} to {high})" if interval[0] < 0 else f"({low}–{high})"


def _known(value: float | None) -> Cell | None:
    return None if value is None else _cell(value)


def _cell(value: float) -> Cell:
    return Cell(three_digits(value))
