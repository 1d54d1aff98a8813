"""How sure the claims are, and what no number of such trials could prove."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial.analysis.overview.commands import Rerun, shell
from robotrial.analysis.overview.dossier import Dossier, Group
from robotrial.analysis.overview.sizes import for_verdict
from robotrial.analysis.settings import comparable_errors
from robotrial.analysis.wording import listing, p_value, points
from robotrial.core.selection import SELECTION_STARTS
from robotrial.core.summary import Comparison, Summary
from robotrial.core.words import counted
from robotrial.core.world import MODE_AXES

_MOST_NAMED = 4
_PLACES = {
    "real": "On the robot",
    "simulation": "In simulation",
    "rehearsal": "In the rehearsal",
    "trials": "In the imported trials",
}
_DESIGNS = {
    "paired": "on shared starts",
    "unpaired": "on starts not known to be shared",
    "clustered": "on repeated starts",
}


def how_sure(dossier: Dossier) -> Iterator[str]:
    summary = dossier.summary
    severities = [finding.severity for finding in summary.findings]
    if (errors := severities.count("error")) and (dossier.groups or summary.offline):
        yield f"{counted(errors, 'reported error')} may make these figures wrong."
    if missing := sum(result.unscored for result in summary.results):
        yield (
            f"No outcome yet for {counted(missing, 'planned trial')}: rates leave them out, and "
            "verdicts hold however they end."
        )
    picks = {finding.code: finding.message for finding in summary.findings}
    picked = picks.get("confirmed") or picks.get(SELECTION_STARTS)
    for group in dossier.groups:
        if text := _of_trials(group, warn_of_luck=not picked):
            placed = len(dossier.groups) > 1
            yield f"{_PLACES[group.topic]}, {text}" if placed else text[0].upper() + text[1:]
        yield from _out_of_starts(dossier, group)
    if picked:
        yield picked
    if not dossier.groups:
        yield from _of_recordings(summary)
    if warnings := severities.count("warning"):
        yield f"Mind the {counted(warnings, 'warning') if warnings > 1 else 'warning'} too."


def _of_trials(group: Group, warn_of_luck: bool) -> str | None:
    if not (scored := group.scored):
        return None
    if group.blind:
        return "nothing is known of any one policy until the study is unblinded."
    if (contest := group.contest) is None:
        low, high = max((e.result.interval or (0, 1) for e in scored), key=lambda i: i[1] - i[0])
        which = "the rate" if len(scored) == 1 else "the least certain rate"
        return f"{which} is known to within a range of {points(round(high - low, 2))}."
    many = len(group.comparisons) > 1
    candidate, baseline = (group.entry(p).name for p in (contest.candidate, contest.baseline))
    gap = f"the gap between {candidate} and {baseline}" if many else "the gap"
    allowing = f", allowing for {len(group.comparisons)} comparisons" * many
    test = f"(p {_equals(contest.p_value)}, {_DESIGNS[contest.design]}{allowing})"
    flattered = " The highest of several rates tends to be too high." * (many and warn_of_luck)
    return f"{gap} {_strength(contest, test)}{flattered}"


def _out_of_starts(dossier: Dossier, group: Group) -> Iterator[str]:
    contest = group.contest
    if contest and contest.verdict == "undecided":
        rerun = Rerun(group.entry(contest.candidate).source, dossier.evidence)
        size = for_verdict(group, contest) if rerun.stored_starts else None
        if size and not rerun.has_fresh(size[1]):
            yield f"Deciding it takes {size[1]:,} fresh starts, more than this benchmark has left."


def _equals(p: float | None) -> str:
    text = p_value(p)
    return f"< {text[1:]}" if text.startswith("<") else f"= {text}"


def _strength(contest: Comparison, test: str) -> str:
    if contest.verdict != "undecided":
        size = ", but its size is open" * contest.direction_only
        early = " A gap that ends a run early tends to look too large." * bool(
            contest.stopped_after
        )
        return f"is unlikely to be chance {test}{size}.{early}"
    reach = max(map(abs, contest.difference_interval or (1,)))
    return (
        f"may be chance {test}. That does not make them equal: a gap of up to "
        f"{points(round(reach, 2))} is still possible."
    )


def _of_recordings(summary: Summary) -> Iterator[str]:
    for results in comparable_errors(summary.offline)[:1]:
        lowest, *others = sorted(results, key=lambda each: each.mse)
        seen = "held-out episode" if lowest.training else "episode"
        basis = f"The errors rest on {counted(lowest.episodes or 0, seen)}"
        basis += "" if lowest.training else ", which may have been trained on"
        mine = lowest.figures["mse"].interval
        near = [
            each.policy
            for each in others
            if mine and (theirs := each.figures["mse"].interval) and theirs[0] <= mine[1]
        ]
        if mine is None:
            yield f"{basis}, and have no interval."
        elif near:
            others_met = listing(near, _MOST_NAMED)
            yield f"{basis}. The interval of {lowest.policy} overlaps that of {others_met}."
        else:
            yield f"{basis}." + f" No other interval meets that of {lowest.policy}." * bool(others)
    if summary.checks and not summary.offline:
        yield "A check speaks only for what it looked at, and one that was skipped has not passed."


def cannot_prove(dossier: Dossier) -> Iterator[str]:
    """What the strongest layer here leaves open, and then the gaps beneath it."""
    summary, topics = dossier.summary, {group.topic for group in dossier.groups}
    if "real" in topics:
        yield f"Anything about conditions that the robot did not meet{_tested(dossier)}."
    elif "simulation" in topics:
        yield (
            "That it works on a robot: simulation has no real vision or contact, and there are "
            f"no real trials here (layer 4).{_adding_the_robot(dossier)}"
        )
    elif "trials" in topics:
        yield (
            "Where these trials ran, or how they were reset and scored: the source does not say. "
            "If on a robot, mark it with --real."
        )
    elif "rehearsal" in topics:
        yield "Anything about a real robot: a rehearsal only tries the console."
    elif summary.offline:
        yield (
            "That a policy does the task, or recovers from its own mistakes: nothing here ran in "
            "closed loop (layers 3 and 4)."
        )
    else:
        yield "That a policy is capable: checks only find faults, and layers 2 to 4 are missing."
    if "simulation" in topics and "real" not in topics:
        axes = (each.axis for each in summary.effects if each.axis not in MODE_AXES)
        varied = listing(dict.fromkeys(axes), _MOST_NAMED)
        if varied:
            yield f"That it withstands any change but those that were tried: {varied}."
        else:
            yield "That it generalises: nothing was varied but the start."
    if not summary.checks and topics != {"rehearsal"}:
        yield "That policies are fed as in training: the pipeline was not checked (layer 1)."


def _tested(dossier: Dossier) -> str:
    real = [source for source in dossier.evidence if source.layer == "real"]
    tasks = {task for source in real for task in source.trials["task"].unique()}
    conditions = {each for source in real for each in source.trials["condition"].unique()}
    return f": it had {counted(len(tasks), 'task')} under {counted(len(conditions), 'condition')}"


def _adding_the_robot(dossier: Dossier) -> str:
    recipe = dossier.robot_study
    return f" To add it: {shell('real', recipe.robot)}" if recipe else ""
