"""The error beside that of policies that have learned nothing, in motion and at rest."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robotrial.core.offline import BASELINES, FAIR_BASELINES, Figure, Segment
from robotrial.core.spec import Array
from robotrial.offline.tally import Scored, Sheet, Sum, Tally, squares
from robotrial.offline.yardstick import Yardstick
from robotrial.rollout.open_loop import usable_rows
from robotrial.stats.resampling import ratio_interval

_SEGMENTS = ("all", "moving", "still")
_COPYING = 0.25
"""A policy that leaves the state by less than this share of what is recorded only copies it."""
_LEAST_SKILL = 0.05
_FEW_DIMENSIONS = 0.25


def held_baselines(scored: Scored, yardstick: Yardstick) -> dict[str, Array]:
    """Each trivial policy's chunks at the same frames."""
    places = np.searchsorted(usable_rows(scored.episode), scored.rows)
    return {name: each[places, None] for name, each in yardstick.baselines(scored.episode).items()}


def sums(scored: Scored, yardstick: Yardstick) -> Iterator[Sum]:
    held = held_baselines(scored, yardstick)
    moving, size = yardstick.moving(scored.episode)[scored.targets], scored.predicted.shape[2]
    masks = (scored.valid, scored.valid & moving, scored.valid & ~moving)
    for name, chunks in {"policy": scored.predicted, **held}.items():
        error = scored.error_of(chunks)
        errors = squares(error)
        yield Sum(f"{name}/moving/dimension", (error[masks[1]] ** 2).sum(axis=0), masks[1].sum())
        yield Sum(f"{name}/horizon", errors.sum(axis=0), scored.valid.sum(axis=0) * size)
        for segment, mask in zip(_SEGMENTS, masks, strict=True):
            yield Sum(f"{name}/{segment}", errors[mask].sum(), mask.sum() * size)
    if "copy_state" in held:
        weight = yardstick.path_weight * yardstick.copied
        ours, theirs = (
            squares((chunks - held["copy_state"]) * weight)[scored.valid].sum()
            for chunks in (scored.predicted, scored.recorded)
        )
        yield Sum("departure", ours, theirs)


def enter(sheet: Sheet, yardstick: Yardstick) -> dict[str, Segment]:
    found = {name: each for name in _SEGMENTS if (each := _segment(sheet.tally, name))}
    if figure := sheet.tally.figure("policy/moving", "MSE in motion"):
        sheet.figures["moving_mse"] = figure
    judged = "moving" if "moving" in found else "all"
    fair = {name: each for name, each in found[judged].skill.items() if name in FAIR_BASELINES}
    if fair:
        hardest = min(fair, key=lambda name: fair[name].value)
        sheet.figures["skill"] = fair[hardest].model_copy(update={"label": "Skill in motion"})
        _judge(sheet, found, judged, hardest)
        if judged == "moving" and not (sheet.found("copies_state") or sheet.found("no_skill")):
            _judge_dimensions(sheet, yardstick, list(fair))
    return found


def skill_figure(label: str, ours: Array, theirs: Array) -> Figure:
    """From each episode's squared error, and the baseline's."""
    limits = ratio_interval(ours, theirs)
    interval = limits and (1 - limits[1], min(1 - limits[0], 1))
    return Figure(
        label=label, value=1 - ours.sum() / theirs.sum(), interval=interval, better="higher"
    )


def _segment(tally: Tally, segment: str) -> Segment | None:
    ours, counts = tally.columns(f"policy/{segment}")
    if not counts.any():
        return None
    baselines, skill = {}, {}
    for name, words in BASELINES.items():
        if (mse := tally.value(f"{name}/{segment}")) is None:
            continue
        baselines[name] = mse
        if (theirs := tally.columns(f"{name}/{segment}")[0]).any():
            skill[name] = skill_figure(f"Skill against {words}", ours, theirs)
    share = counts.sum() / tally.count("policy/all")
    return Segment(share=share, mse=ours.sum() / counts.sum(), baselines=baselines, skill=skill)


def _judge(sheet: Sheet, segments: dict[str, Segment], judged: str, baseline: str) -> None:
    segment, departure = segments[judged], sheet.tally.value("departure")
    skill, explained = segment.skill[baseline], segments["all"].skill.get("mean")
    looks = f" Its R² of {explained.value:.2f} says nothing." if explained else ""
    looks = looks if explained and explained.value > 0.5 else ""
    if departure is not None and np.sqrt(departure) < _COPYING:
        sheet.say(
            "copies_state",
            f"copies the state: its actions ask for {np.sqrt(departure):.0%} of the recorded "
            f"motion, so the robot would hardly move.{looks} Try relative actions, or hide the "
            "state in part of the training.",
        )
    elif skill.value < _LEAST_SKILL:
        where = " where the demonstrations move" if judged == "moving" else ""
        sheet.say(
            "no_skill",
            f"does no better than {BASELINES[baseline]}{where}: MSE {segment.mse:.3g} against "
            f"{segment.baselines[baseline]:.3g}.{looks}",
        )
    elif skill.interval and skill.interval[0] <= 0:
        sheet.say(
            "skill_undecided",
            f"is not shown to beat {BASELINES[baseline]}. Score more episodes.",
            "note",
        )


def _judge_dimensions(sheet: Sheet, yardstick: Yardstick, baselines: list[str]) -> None:
    """In the dataset's units, a gripper's ±1 outweighs an arm's millimetres."""
    ours, *theirs = (
        sheet.tally.values(f"{name}/moving/dimension") for name in ("policy", *baselines)
    )
    bar = np.min(theirs, axis=0)
    judged = yardstick.action.varies & (bar > 0)
    better = np.flatnonzero(judged & (ours < (1 - _LEAST_SKILL) * bar))
    if 0 < len(better) <= _FEW_DIMENSIONS * judged.sum():
        sheet.say(
            "skill_in_few_dimensions",
            f"owes its skill of {sheet.figures['skill'].value:.2f} to "
            f"{', '.join(yardstick.names[index] for index in better)}. In the other "
            f"{judged.sum() - len(better)} dimensions it beats no trivial baseline.",
        )
