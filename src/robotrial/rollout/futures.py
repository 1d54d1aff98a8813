"""Conditions that change what a world action model imagines."""

from __future__ import annotations

from collections.abc import Callable

from robotrial.core.environment import Environment, Scene, Start
from robotrial.core.inference import Traits
from robotrial.core.trial import Condition, Trial
from robotrial.rollout.loop import Episode

Spare = Callable[[str, Condition, Start], tuple[Environment, Scene]]


def intervene(episode: Episode, trial: Trial, traits: Traits, scene: Scene, spare: Spare) -> None:
    """Make every call of this episode carry the trial's treatment of the future, if it has one."""
