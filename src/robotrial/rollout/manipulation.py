"""The manipulation check: a level reaches what it should, changes nothing else, and is undone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np

from robotrial.core.axes import LevelCheck
from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.core.perturbation import NotApplicable
from robotrial.core.policy import Observation
from robotrial.core.spec import Array
from robotrial.core.trial import NOMINAL, Condition
from robotrial.rollout.aspects import ASPECTS, Observed, can_draw, differences, observe
from robotrial.rollout.rig import neutral_action, nudge
from robotrial.rollout.wardrobe import Prepared, Wardrobe

_STARTS_TRIED = 3
_FEWEST_STEPS, _SHORT_SECONDS, _MOST_STEPS = 10, 0.5, 300
_SHOWS_AS = {"physics": "motion", "actions": "motion"}
_BRINGS = {"start": ("images", "state", "motion", "goal"), "motion": ("goal",)}
_WORDS = {
    "images": "the camera images",
    "instruction": "the instruction",
    "state": "the state that policies see",
    "start": "the start",
    "motion": "how things move",
    "goal": "the success test",
}


class Inspector:
    """Checks conditions on one task, on starts that are no part of any plan."""

    def __init__(self, wardrobe: Wardrobe, task: str, beat: Callable[[], None]) -> None:
        self._wardrobe, self._task, self._beat = wardrobe, task, beat
        self._references: dict[int, tuple[Start, Observed]] = {}
        self._draws = True
        self._as_is = True

    def check(self, conditions: Sequence[Condition], named: set[str]) -> list[LevelCheck]:
        """A level without effect stops the run if its axis is `named`, and is left out if not."""
        self._require_repeatable()
        checks = []
        for axis, group in groupby(conditions, key=lambda each: each.axis):
            found = [self._level(condition, axis in named) for condition in group]
            if left := self._compare(NOMINAL, 0)[0]:
                raise InputError(
                    f"The axis {axis!r} is not undone on task {self._task!r}: a nominal trial "
                    f"after it differs in {_described(left)}. Make its changes through setup.edit "
                    "and setup.set, which put them back."
                )
            checks += [each.model_copy(update={"undone": True}) for each in found]
        return checks

    def _level(self, condition: Condition, named: bool) -> LevelCheck:
        axes = [axis for axis, _ in self._wardrobe.axes_of(condition)]
        required = {_SHOWS_AS.get(each, each) for axis in axes for each in axis.required}
        allowed = {_SHOWS_AS.get(each, each) for axis in axes for each in axis.declared}
        allowed |= {each for aspect in allowed for each in _BRINGS.get(aspect, ())}
        check = LevelCheck(condition=condition.name, task=self._task)
        if "images" in required and not self._draws:
            return check.model_copy(update={"left_out": "this machine has no OpenGL to draw with"})
        for number in range(_STARTS_TRIED):
            try:
                changed, observed = self._compare(condition, number)
            except NotApplicable as reason:
                return check.model_copy(update={"left_out": str(reason)})
            if extra := {key: value for key, value in changed.items() if key not in allowed}:
                raise InputError(
                    f"{condition.name!r} also changes {_described(extra)} on task {self._task!r}, "
                    "so a drop could not be put down to it. Fix the axis or, if that is meant, add "
                    "it to the axis's `may_alter`."
                )
            if "goal" in required and not any(self._reference(number)[1].successes):
                changed.setdefault("goal", "not verified: no actions at hand solve the task")
            if not (missed := required - set(changed)):
                unchanged = tuple(each for each in ASPECTS if each not in changed)
                unstable = observed.blew_up and not self._reference(number)[1].blew_up
                facts = {"changed": changed, "unchanged": unchanged, "unstable": unstable}
                return check.model_copy(update=facts | {"signature": observed.signature()})
        what = " or ".join(_WORDS[each] for each in ASPECTS if each in missed)
        if named:
            raise InputError(
                f"{condition.name!r} does not change {what} on task {self._task!r}, on "
                f"{_STARTS_TRIED} starts tried, so it would read as no effect. Fix the axis, or "
                "leave out that level or task."
            )
        return check.model_copy(update={"left_out": f"it does not change {what}"})

    def _require_repeatable(self) -> None:
        """An environment that keeps state between episodes is checked on new copies."""
        for as_is in (True, False):
            self._as_is = as_is
            self._references.clear()
            if not (noise := self._compare(NOMINAL, 0)[0]):
                return
        raise InputError(
            f"Task {self._task!r} does not repeat under the same seed and actions: it differs in "
            f"{_described(noise)}. An axis needs a control on the same starts, so draw all its "
            "randomness from the seed that reset is given."
        )

    def _compare(self, condition: Condition, number: int) -> tuple[dict[str, str], Observed]:
        start, nominal = self._reference(number)
        observed = observe(self._reset(condition, start), nominal.actions, self._draws)
        return differences(nominal, observed), observed

    def _reference(self, number: int) -> tuple[Start, Observed]:
        def record(start: Start) -> tuple[Start, Observed]:
            prepared = self._reset(NOMINAL, start)
            self._draws = can_draw(prepared)
            return start, observe(prepared, self._actions(prepared, start, number), self._draws)

        if number not in self._references:
            self._references[number] = self._wardrobe.rig.probe(self._task, number, record, number)
        return self._references[number]

    def _reset(self, condition: Condition, start: Start) -> Prepared:
        self._beat()
        return self._wardrobe.reset(self._task, condition, start, as_is=self._as_is)

    def _actions(self, prepared: Prepared, start: Start, number: int) -> Iterator[Array]:
        """The expert's, which touch things and reach the goal, or else a tremor."""
        steps = min(prepared.task.max_steps, _MOST_STEPS)
        if expert := self._wardrobe.benchmark.expert:
            return _expert_actions(expert(0.0), prepared, start, steps)
        spec, state = prepared.env.spec, prepared.env.state()
        if number == 0:  # later tries wait longer, for a change that comes late
            steps = min(steps, max(_FEWEST_STEPS, ceil(_SHORT_SECONDS * (spec.control_hz or 0))))
        still = neutral_action(spec, state)
        shares = np.random.default_rng(start.seed).random((steps, len(still)))
        return (still + share * (nudge(spec, state) - still) for share in shares)


def _expert_actions(expert: Any, prepared: Prepared, start: Start, steps: int) -> Iterator[Array]:
    env: Any = prepared.env
    if hasattr(expert, "reset"):
        expert.reset(start.seed)
    wanted = getattr(expert, "cameras", None)
    cameras = env.spec.cameras if wanted is None else wanted
    for step in range(steps):
        images = {name: env.render(name) for name in cameras}
        observation = Observation(
            np.array(env.state()), images, prepared.scene.instruction, step, prepared.task.name
        )
        observation.raw = env.raw() if getattr(expert, "privileged", False) else None
        answer = getattr(expert, "act", expert)(observation)
        yield np.array(getattr(answer, "actions", answer), dtype=np.float64, ndmin=2)[0]


def _described(changes: dict[str, str]) -> str:
    return " and ".join(f"{_WORDS[aspect]} ({words})" for aspect, words in changes.items())
