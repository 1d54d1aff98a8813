"""A comparison in plain words: its verdict, and what could mislead its reader."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial.analysis.attribution import attribute, in_words
from robotrial.analysis.estimates import ALPHA
from robotrial.analysis.matches import Match
from robotrial.analysis.wording import change, listing, points, signed, under
from robotrial.core.records import Finding
from robotrial.core.summary import Comparison, Difference
from robotrial.core.words import counted

_NO_DIFFERENCE = 0.001
WORTH_FINDING = 0.1


def sought_difference(seen: float) -> float:
    """What a further study is sized for: the difference seen, or 10 points if next to none was."""
    return seen if abs(seen) >= _NO_DIFFERENCE else WORTH_FINDING


def sentence(match: Match, found: Comparison) -> str:
    candidate, baseline = found.candidate, f"{found.baseline}{under(found.condition)}"
    if not match.comparable:
        return f"{candidate} cannot be compared with {baseline}: {match.agreement.reason}."
    if found.difference is None:
        return f"{candidate} against {baseline} is undecided: there are no outcomes to compare."
    figures = change(found.difference, found.difference_interval)
    if found.relative_lift is not None:
        figures += f", a relative change of {signed(found.relative_lift)}%"
    if found.verdict == "undecided":
        parts = [f"{candidate} against {baseline} is undecided: {figures}."]
    else:
        parts = [f"{candidate} is {found.verdict} than {baseline}: {figures}."]
    progress = found.progress if match.planned and match.planned.on == "progress" else None
    if progress:
        parts = [_on_progress(found, progress), f"On success, {parts[0]}"]
    elif found.stopped_after and found.verdict != "undecided":
        parts.append(f"This was decided after {counted(found.stopped_after, 'pair')}.")
    if found.direction_only or (progress and progress.direction_only):
        parts.append("Where the interval holds 0, the test settles the direction but not the size.")
    if reversed_by_weighting(found):
        parts.append("With each task counting equally, the difference points the other way.")
    return " ".join([*parts, *_what_is_lacking(match, found, found.difference)])


def _what_is_lacking(match: Match, found: Comparison, difference: float) -> Iterator[str]:
    if found.verdict == "undecided" and match.contrast.missing:
        yield f"This allows for {counted(match.contrast.missing, 'trial')} with no outcome."
    elif found.trials_needed and not found.stopped_after:
        fresh = ", all from different starts" if match.contrast.clustered else ""
        yield (
            f"To detect {points(sought_difference(difference))}, a new study needs about "
            f"{counted(found.trials_needed, 'trial')} for each policy{fresh}."
        )


def _on_progress(found: Comparison, progress: Difference) -> str:
    figures = change(progress.difference or 0, progress.difference_interval)
    if found.stopped_after is None:
        return f"On progress, {found.candidate} against {found.baseline} is undecided: {figures}."
    return (
        f"On progress, {found.candidate} is {progress.verdict} than {found.baseline}: {figures}, "
        f"decided after {counted(found.stopped_after, 'pair')}."
    )


def reversed_by_weighting(found: Comparison) -> bool:
    weighted = found.task_weighted.difference if found.task_weighted else None
    return (found.difference or 0) * (weighted or 0) < -1e-12


def cautions(match: Match, found: Comparison) -> Iterator[Finding]:
    """The findings of one comparison."""
    policies = f"{found.candidate} and {found.baseline}"
    pair = f"{policies}{under(found.condition)}"
    if not match.comparable:
        message = (
            f"The rates of {policies} do not measure the same thing. To compare them, run both "
            f"with the same {in_words(match.agreement.differences)}."
        )
        yield _warning("not_comparable", message)
        return
    changed = attribute(match.baseline.entrant, match.candidate.entrant).changed
    if len(changed) > 1:
        message = f"{policies} differ in {in_words(changed)}, so no one of these takes the credit."
        yield _warning("several_factors", message)
    if match.unequal_mix:
        yield _warning(
            "unequal_task_mix",
            f"{pair} spread their trials differently over the tasks, which alone can move the "
            "pooled rates apart. Read the task-weighted difference.",
        )
    if opposite := _opposite_tasks(pair, found):
        yield _warning("tasks_disagree", opposite)
    if match.planned and match.planned.on == "progress" and match.success and not match.progress:
        message = "The run was to stop on progress, which some trials lack. Stop on success."
        yield _warning("no_progress", message)
    if edge := _edge(match, found):
        yield Finding(code="borderline", severity="note", message=f"For {pair}, {edge}")


def _warning(code: str, message: str) -> Finding:
    return Finding(code=code, severity="warning", message=message)


def _opposite_tasks(pair: str, found: Comparison) -> str | None:
    if not found.difference:
        return None
    pooled = f"For {pair}, the pooled difference is {signed(found.difference)} points"
    if reversed_by_weighting(found) and found.task_weighted:
        weighted = signed(found.task_weighted.difference or 0)
        return (
            f"{pooled}, but the task-weighted one is {weighted} points: they point opposite ways."
        )
    opposite = "worse" if found.difference > 0 else "better"
    tasks = [task.task for task in found.by_task if task.verdict == opposite]
    return f"{pooled}, but {found.candidate} is {opposite} on {listing(tasks)}." if tasks else None


def _edge(match: Match, found: Comparison) -> str | None:
    if found.difference_interval is None or match.success is None:
        return None
    low, high = found.difference_interval
    if found.verdict != "undecided" or low <= 0 <= high:
        return None
    if match.success.p_value <= ALPHA:
        return (
            "the interval leaves out 0, but the difference does not survive the correction for "
            "making several comparisons."
        )
    return "the interval leaves out 0, but the test does not decide. The verdict follows the test."
