"""The report's section on world action models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from robotrial.core.probes import (
    CAUSAL_WORDS,
    MEASURES,
    Intervention,
    Mean,
    Score,
    Setting,
    Success,
    WorldResult,
    amount,
)
from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL
from robotrial.report.blocks import Block, Details, Exhibit, Exhibits, Section
from robotrial.report.breakdowns import probed_trials, stored, succeeded
from robotrial.report.sections import world_plots
from robotrial.report.table import Cell, Table, tabulate
from robotrial.report.wording import milliseconds, number, p_value, spaced, span

_MAIN = (
    *("moved_right", "moved_lost", "moved_error", "moved_overlap", "contacts"),
    *("state_moved_right", "state_moved_error", "state_contacts", "state_error"),
    *("latent_error", "moving_psnr", "psnr"),
)
_COSTS = {
    "video_steps": "Video steps",
    "action_steps": "Action steps",
    "network_calls": "Network calls",
    "tokens": "Tokens",
    "cache_bytes": "Cache bytes",
    "cache_hits": "Cache hits",
}
_POINTS = " Differences in success are in points, against nominal on the same starts."
_FED = {"real": "predicted from real frames", "own": "dreamed from the first frame alone"}


def section(summary: Summary) -> Section | None:
    if not (results := summary.world):
        return None
    blocks: list[Block] = [_ranking(results)] if len(results) > 1 else []
    for result in results:
        blocks += _blocks(result, alone=len(results) == 1)
    sentences = [f"Causal use of {each.policy}: {each.causal.sentence}" for each in results]
    return Section("world", "World action models", sentences, blocks)


def _dimensions(result: WorldResult) -> Table:
    """Causal use has the section's own sentence."""
    sentences = {
        "World quality": result.quality.sentence,
        "Action quality": result.actions.sentence,
        "Efficiency": result.efficiency.sentence,
        "Drift": result.drift.sentence,
    }
    return tabulate(
        f"Probes of {result.policy}",
        list(sentences.items()),
        {"Dimension": lambda row: Cell(row[0])},
        {"Result": lambda row: Cell(row[1][:1].upper() + row[1][1:])},
        " ".join([_finder(result), *result.quality.not_measurable]).strip(),
    )


def _blocks(result: WorldResult, alone: bool) -> list[Block]:
    """Beside other models, more is folded away: the ranking has what compares them."""
    name, scores = result.policy, result.quality.scores
    main = [score for score in scores if score.horizon is None and score.measure in _MAIN]
    rest = [score for score in scores if score.horizon is None and score.measure not in _MAIN]
    quality = stored(result, "quality")
    tables = [_scores(f"World quality of {name}", main).leading_to(quality), _causal(result)]
    folded = [
        *(() if alone else tables),
        _efficiency(result),
        _costs(result),
        _scores("Other measures", rest).leading_to(quality),
        _scores("By horizon", [score for score in scores if score.horizon is not None]).leading_to(
            quality
        ),
        *probed_trials(result),
    ]
    blocks: list[Block | None] = [
        _dimensions(result),
        _videos(result),
        *(tables if alone else ()),
        _modes(result) if len(result.actions.modes) > 1 else None,
        *world_plots.plots(result),
        Details(f"More figures of {name}", [table for table in folded if table]),
    ]
    return [block for block in blocks if block]


def ranked(results: Sequence[WorldResult]) -> list[WorldResult]:
    """By the share of moved objects placed right. Those without that figure come last."""

    def share(result: WorldResult) -> float:
        score = _placed(result)
        return score.model.value if score and score.model else -1.0

    return sorted(results, key=share, reverse=True)


def _placed(result: WorldResult) -> Score | None:
    headline = result.quality.headline or ""
    return result.quality.pooled(headline) if headline.endswith("moved_right") else None


def _ranking(results: Sequence[WorldResult]) -> Table:
    def side(result: WorldResult, score: Score | None) -> Cell | None:
        cell = _side(score, "model")
        return cell and replace(cell, link=stored(result, "quality"))

    return tabulate(
        "World models, by moved objects placed right",
        ranked(results),
        {"Model": lambda each: Cell(each.policy, policy=each.policy)},
        {
            "Placed right": lambda each: side(each, _placed(each)),
            "PSNR": lambda each: side(each, each.quality.pooled("psnr")),
            "Causal use": lambda each: Cell(CAUSAL_WORDS[each.causal.verdict]),
        },
        "Each is scored on its own trials and at its own offsets, so the order is not a test.",
    )


def _mean(mean: Mean | None, unit: str) -> Cell | None:
    if mean is None:
        return None
    bare = unit if unit == "share" else ""
    ends = [amount(end, bare).rstrip("%") for end in mean.interval or ()]
    joint = " to " if any(end.startswith("-") for end in ends) else "–"
    return Cell(amount(mean.value, unit), f"({joint.join(ends)})" if ends else "")


def _side(score: Score | None, side: str) -> Cell | None:
    return _mean(getattr(score, side), MEASURES[score.measure].unit) if score else None


def _scores(title: str, scores: Sequence[Score]) -> Table:
    def standing(score: Score) -> Cell | None:
        if score.gain is None or score.gain.interval is None:
            return None
        low, high = score.gain.interval
        verdict = "better" if low > 0 else "worse" if high < 0 else "undecided"
        return Cell("same") if low == high == 0 else Cell(verdict, tone=verdict)

    def copying(score: Score) -> Cell | None:
        cell = _side(score, "copying")
        return cell and Cell(cell.text)

    labels: dict[str, Callable[[Score], Cell | None]] = {
        "Measure": lambda score: Cell(MEASURES[score.measure].label),
        "Steps ahead": lambda score: None if score.horizon is None else Cell(str(score.horizon)),
    }
    figures: dict[str, Callable[[Score], Cell | None]] = {
        "Model": lambda score: _side(score, "model"),
        "Copying": copying,
        "Model is": standing,
    }
    return tabulate(title, scores, labels, figures)


def _finder(result: WorldResult) -> str:
    finder = result.quality.finder
    if finder is None or finder.missed is None:
        return ""
    told = (
        f"The finder ({finder.name}) sees {', '.join(finder.objects)} in {finder.camera}. In true "
        f"frames at the imagined size it misses {amount(finder.missed.value, 'share')}"
    )
    if finder.error_px:
        return f"{told}, and is {finder.error_px.value:.1f} px from the simulator's positions."
    shifts = f" and shifts the rest by {finder.shift_px.value:.1f} px" if finder.shift_px else ""
    return f"{told}{shifts}; no true positions in this picture are known to check it against."


def _rate(result: WorldResult, success: Success | None) -> Cell | None:
    if success is None:
        return None
    return Cell(f"{success.successes}/{success.trials}", link=succeeded(result, success))


def _difference(
    result: WorldResult, success: Success | None, control: str = NOMINAL.name
) -> Cell | None:
    if success is None or success.difference is None:
        return None
    text = number(100 * success.difference, 0, signed=True)
    note = span(success.difference_interval, decimals=0, signed=True)
    return Cell(text, note, success.verdict or "", link=succeeded(result, success, control))


def _causal(result: WorldResult) -> Table:
    causal = result.causal

    def change(each: Intervention) -> Cell | None:
        if each.status == "changes":
            cell = _mean(each.change, "")
            return cell and replace(cell, link=stored(result, "causal"))
        return Cell("none seen" if each.status == "no_effect" else spaced(each.status))

    def against_seeds(each: Intervention) -> Cell | None:
        shown = each.against_seeds if each.status == "changes" else None
        return None if shown is None else Cell(f"{amount(shown, '')}×")

    caption = "Noise is held fixed. Changes are in standard deviations of the actions"
    spread = causal.seed_spread
    caption += f"; another seed changes them by {amount(spread.value, '')}." if spread else "."
    caption += _POINTS
    if causal.donors == "imagined":
        caption += " It has no `encode`, so a donor's future is the one that it imagined there."
    return tabulate(
        f"Causal use of {result.policy}: {CAUSAL_WORDS[causal.verdict]}",
        causal.interventions,
        {"Future": lambda each: Cell(each.treatment)},
        {
            "Change in action": change,
            "Vs seeds": against_seeds,
            "Success": lambda each: _rate(result, each.success),
            "Difference": lambda each: _difference(result, each.success),
        },
        caption,
    )


def _modes(result: WorldResult) -> Table:
    return tabulate(
        f"Joint and action-only inference of {result.policy}",
        result.actions.modes,
        {"Condition": lambda modes: Cell(modes.joint.condition)},
        {
            "Joint": lambda modes: _rate(result, modes.joint),
            "Action-only": lambda modes: _rate(result, modes.action_only),
            "Difference": lambda modes: _difference(
                result, modes.action_only, modes.joint.condition
            ),
            "p": lambda modes: Cell(p_value(modes.action_only.p_value)),
        },
        "Differences are in points, on the same starts; p has Holm's correction.",
    )


def _efficiency(result: WorldResult) -> Table:
    return tabulate(
        f"Efficiency of {result.policy}",
        result.efficiency.settings,
        {"Setting": lambda each: Cell(each.name)},
        {
            "P50": lambda each: Cell(milliseconds(each.p50_ms)),
            "P95": lambda each: Cell(milliseconds(each.p95_ms)),
            "Success": lambda each: _rate(result, each.success),
            "Difference": lambda each: _difference(result, each.success),
        },
        f"Timed by robotrial with no trial running.{_POINTS}",
    )


def _costs(result: WorldResult) -> Table:
    def column(key: str) -> Callable[[Setting], Cell | None]:
        return lambda each: Cell(f"{round(each.cost[key], 2):,.10g}") if key in each.cost else None

    settings = result.efficiency.settings
    keys = dict.fromkeys([*_COSTS, *(key for each in settings for key in each.cost)])
    return tabulate(
        "Cost of a call",
        settings,
        {"Setting": lambda each: Cell(each.name)},
        {_COSTS.get(key, key): column(key) for key in keys},
        "As the model reports it.",
    )


def _videos(result: WorldResult) -> Exhibits | None:
    if result.folder is None or not result.clips:
        return None
    return Exhibits(
        f"What {result.policy} imagined",
        [Exhibit(result.folder, c.file, f"Trial {c.trial}, {_FED[c.fed]}") for c in result.clips],
        "Real on the left, imagined on the right. The trials are drawn by seed, whatever happened.",
    )
