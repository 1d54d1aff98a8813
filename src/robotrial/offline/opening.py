"""The chunk with which an episode sets off, when there is no motion yet to continue."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from robotrial.core.dataset import Episode
from robotrial.core.spec import Array
from robotrial.offline.skill import skill_figure
from robotrial.offline.tally import Scored, Sheet, Sum, squares
from robotrial.offline.yardstick import Yardstick, tables
from robotrial.rollout.open_loop import usable_rows

_LEAST_SKILL = 0.2
_GOOD_ELSEWHERE = 0.5
_VARIED = 0.05
"""Openings that differ by less than this share of the motion hold no choice to get right."""


class Opening:
    """The training set's average first motion."""

    def __init__(self, training: Sequence[Episode], yardstick: Yardstick, horizon: int) -> None:
        self._yardstick = yardstick
        motions = []
        for episode in training:
            place, (actions, _) = self._onset(episode), tables(episode)
            places = np.minimum(place + np.arange(horizon), len(actions) - 1)
            motions.append(actions[places] - self._rest(episode, place))
        self._usual = np.mean(motions, axis=0)

    def sums(self, scored: Scored) -> Iterator[Sum]:
        place = self._onset(scored.episode)
        first = scored.at(usable_rows(scored.episode)[place : place + 1])
        usual = self._usual + self._rest(scored.episode, place)
        for name, chunk in (("opening", first.predicted), ("opening/usual", usual)):
            yield Sum(name, squares(first.error_of(chunk)).sum(), first.entries.sum())

    def _onset(self, episode: Episode) -> int:
        """Its place among the usable rows."""
        return int(self._yardstick.moving(episode)[usable_rows(episode)].argmax())

    def _rest(self, episode: Episode, place: int) -> Array:
        return self._yardstick.copy_state(tables(episode)[1][place : place + 1])


def enter(sheet: Sheet) -> None:
    """Call it after the skill, the cameras and the modes have been entered."""
    tally, overall = sheet.tally, sheet.figures.get("skill")
    usual, motion = tally.value("opening/usual"), tally.value("copy_state/moving")
    if not usual or usual < _VARIED * (motion or tally.value("mean/all") or 0):
        return
    ours, theirs = (tally.columns(name)[0] for name in ("opening", "opening/usual"))
    sheet.figures["opening_skill"] = figure = skill_figure("Skill in setting off", ours, theirs)
    # A policy that looks may set off along another valid path. A blind one has only guessed.
    blind = sheet.found("no_camera") or sheet.found("ignores_cameras")
    if not blind or sheet.found("multimodal_actions") or overall is None or not figure.interval:
        return
    if figure.value < _LEAST_SKILL and overall.value > _GOOD_ELSEWHERE:
        sheet.say(
            "continues_motion",
            f"fits once a demonstration is under way (skill {overall.value:.2f}), but sets off no "
            f"better than the average opening (skill {figure.value:.2f}), and uses no camera. It "
            "may only continue the recorded motion, which a rollout does not give it.",
        )
