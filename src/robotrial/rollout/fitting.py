"""What a worker can tell of axes before a run: which apply, and what each policy would see."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from robotrial.axes.conditions import conditions_on
from robotrial.core.axes import InputCheck
from robotrial.core.environment import Start
from robotrial.core.perturbation import NotApplicable
from robotrial.core.policy import Observation
from robotrial.core.spec import Image
from robotrial.core.trial import NOMINAL, Condition
from robotrial.rollout.aspects import changed_share
from robotrial.rollout.player import Player
from robotrial.rollout.senses import Senses, checked_frame
from robotrial.rollout.wardrobe import Prepared, Wardrobe
from robotrial.transforms import build_mapping

_STARTS_TRIED = 3


def applicable_axes(
    wardrobe: Wardrobe, tasks: Sequence[str], beat: Callable[[], None]
) -> list[str]:
    """Those with a level that can be set up on one of the tasks. None is checked further."""

    def applies(task: str, condition: Condition) -> bool:
        beat()
        with suppress(NotApplicable):
            return bool(_probe(wardrobe, task, condition, 0))
        return False

    return [
        name
        for name, axis in wardrobe.catalogue[0].items()
        if axis.required != ("policy",)
        and any(applies(task, condition) for task in tasks for condition in conditions_on(axis))
    ]


def check_inputs(
    wardrobe: Wardrobe,
    task: str,
    conditions: Sequence[Condition],
    players: Sequence[Player],
    beat: Callable[[], None],
) -> list[InputCheck]:
    """Through the same senses and mapping as in a trial."""
    nominal: dict[int, list[tuple[Observation, dict[str, Image]]]] = {}

    def look(condition: Condition, number: int) -> list[tuple[Observation, dict[str, Image]]]:
        beat()
        prepared = _probe(wardrobe, task, condition, number)
        return [_inputs(prepared, player) for player in players]

    checks = []
    for condition in conditions:
        for number in range(_STARTS_TRIED):
            nominal[number] = nominal.get(number) or look(NOMINAL, number)
            found = [
                _compared(condition, player.entry.name, task, before, after)
                for player, before, after in zip(
                    players, nominal[number], look(condition, number), strict=True
                )
            ]
            if not any(check.lost for check in found):
                break
        checks += found
    return checks


def first_frames(wardrobe: Wardrobe, task: str, condition: Condition) -> tuple[list[Image], str]:
    """Every camera's, and the instruction, on the same start for every condition."""
    prepared = _probe(wardrobe, task, condition, 0)
    env = prepared.env
    frames = [checked_frame(env.render(name), "render()") for name in env.spec.cameras]
    return frames, prepared.scene.instruction


def _probe(wardrobe: Wardrobe, task: str, condition: Condition, number: int) -> Prepared:
    reset: Callable[[Start], Prepared] = partial(wardrobe.reset, task, condition, as_is=True)
    return wardrobe.rig.probe(task, number, reset, number)


def _inputs(prepared: Prepared, player: Player) -> tuple[Observation, dict[str, Image]]:
    """What the policy is given, and the environment's frames that it was made from."""
    env = prepared.env
    mapping = build_mapping(player.entry.mapping or (), env.spec)
    senses = Senses(env, player.traits, mapping, prepared.task.name, prepared.scene.instruction)
    senses.look(0, None)
    observation = senses.observe()[0]
    sources = mapping.source_cameras(observation.images) if mapping.steps else ()
    return observation, {name: np.array(env.render(name)) for name in sources}


def _compared(
    condition: Condition,
    policy: str,
    task: str,
    nominal: tuple[Observation, dict[str, Image]],
    perturbed: tuple[Observation, dict[str, Image]],
) -> InputCheck:
    (before, drawn_before), (after, drawn) = nominal, perturbed
    images = [n for n in after.images if not np.array_equal(before.images[n], after.images[n])]
    # A level that is felt reaches the policy through the world, whatever its first frame shows.
    lost = (
        []
        if images or condition.controlled
        else [n for n in drawn if changed_share(drawn_before[n], drawn[n])]
    )
    others = {
        "instruction": before.instruction != after.instruction,
        "state": not np.array_equal(before.state, after.state),
    }
    changed = (*images, *(name for name, differs in others.items() if differs))
    return InputCheck(
        condition=condition.name, policy=policy, task=task, changed=changed, lost=tuple(lost)
    )
