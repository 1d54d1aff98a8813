"""Axes that ask for something else: the words, the success test and the expert's goal together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.goals import Goal, Place, PushUpTo, Stack
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.envs.tabletop.space import centre, gaps

_Roles = tuple[int, int]

PARAPHRASES = {
    "pick-place": (
        "place the {target} in the {destination}",
        "pick up the {target} and drop it into the {destination}",
        "the {destination} is where I would like the {target} to end up",
    ),
    "push": (
        "slide the {target} onto the {destination}",
        "without lifting it, move the {target} over to the {destination}",
        "the {destination} is where I would like the {target} to be pushed",
    ),
    "stack": (
        "put the {target} on the {destination}",
        "pick up the {target} and set it down on top of the {destination}",
        "the {destination} should end up underneath the {target}",
    ),
    "open-drawer": (
        "pull out the {target}",
        "take the {target} by its knob and slide it open",
        "I need to see what is inside the {target}",
    ),
}
# The coordinate that each phrase maximises.
_EXTREMES = {
    "furthest to the robot's left": (0, 1),
    "furthest to the robot's right": (0, -1),
    "furthest from the robot": (1, 0),
    "nearest to the robot": (-1, 0),
}
_BORROWED: dict[str, tuple[type[Goal], str]] = {
    "stack": (Stack, "stack the {target} on the {destination}"),
    "put on a mat": (Place, "put the {target} on the {destination}"),
    "push to a block": (PushUpTo, "push the {target} up to the {destination}"),
}


def _negate(setup: Setup, level: str) -> None:
    """The nominal goal's colour is still in the words, and is now the wrong one."""
    now: Snapshot = setup.env.raw()
    if level == "destination" and now.skill == "open":
        raise NotApplicable("the task has no destination")
    meant = now.rivals(now.target if level == "target" else now.destination)[0]
    others = [
        thing.name.split()[0]
        for index, thing in enumerate(now.things)
        if thing.kind == now.things[meant].kind and index != meant
    ]
    denial = f"not {others[0]}" if len(others) == 1 else f"neither {' nor '.join(others)}"
    roles = _with_target(now, meant) if level == "target" else (now.target, meant)
    _describe(setup, roles, level, f"{_noun(now, meant)} that is {denial}")


def _compose(setup: Setup, level: str) -> None:
    now: Snapshot = setup.env.raw()
    if level == "relation":
        meant, phrase = _clearest_extreme(now)
        _describe(setup, _with_target(now, meant), "target", f"{_noun(now, meant)} {phrase}")
        return
    if now.skill not in ("place", "open"):
        raise NotApplicable("the destination has room for one block")
    second = now.rivals(now.target)[0]
    words = {
        "target": f"{now.things[now.target].name} and the {now.things[second].name}",
        "destination": now.things[now.destination].name,
    }
    roles = [(now.target, now.destination), _with_target(now, second)]
    _ask(setup, setup.env.design.goal, roles, setup.env.design.instruction.format_map(words))


def _lengthen(setup: Setup, length: int) -> None:
    now: Snapshot = setup.env.raw()
    others = now.rivals(now.target)[: length - 1]
    if length > 2 and now.skill != "place":
        raise NotApplicable("the scene has things for two goals only")
    if now.skill == "open":
        destinations = others
    elif now.skill == "stack":
        destinations = [now.target]
    else:
        destinations = [now.rivals(now.destination)[0], now.destination]
    roles = [(now.target, now.destination), *zip(others, destinations, strict=False)]
    design = setup.env.design
    # Only a tower must be built in order, so only there do the words ask for one.
    joint = ", then " if now.skill == "stack" else ", and "
    _ask(setup, design.goal, roles, joint.join(_said(design.instruction, now, r) for r in roles))


def _combine(setup: Setup, level: str) -> None:
    now: Snapshot = setup.env.raw()
    goal, template = _BORROWED[level]
    kinds = [thing.kind for thing in now.things]
    pairs = list(permutations([index for index, kind in enumerate(kinds) if kind == "block"], 2))
    if setup.env.moved is not None:
        pairs = [pair for pair in pairs if pair[0] == now.target] or pairs
    if level == "stack":
        if "bowl" in kinds:
            raise NotApplicable("stacking among the bowls is a task already")
        roles = pairs[setup.rng.integers(len(pairs))]
    elif level == "put on a mat":
        if "mat" not in kinds:
            raise NotApplicable("there is no mat")
        roles = (now.target, now.destination)
    else:
        if "drawer" in kinds:
            raise NotApplicable("the hand cannot get behind the blocks")
        roles = max(pairs, key=partial(_room_to_push, now))
    _ask(setup, goal, [(roles[0], roles[1])], _said(template, now, roles))


def _room_to_push(now: Snapshot, roles: Sequence[int]) -> float:
    begin, end = (centre(now.things[index]) for index in roles)
    behind = begin - 0.06 * (end - begin) / abs(end - begin)
    return float(gaps(now, np.linspace(behind, end, 16), roles).min())


def _clearest_extreme(now: Snapshot) -> tuple[int, str]:
    """A thing other than the target, and the phrase that singles it out by the widest margin."""
    peers = [i for i, thing in enumerate(now.things) if thing.kind == now.things[now.target].kind]
    found = []
    for phrase, (x, y) in _EXTREMES.items():
        places = {index: centre(now.things[index]) for index in peers}
        *_, (runner_up, _), (best, index) = sorted(
            (x * place.real + y * place.imag, index) for index, place in places.items()
        )
        if index != now.target:
            found.append((best - runner_up, index, phrase))
    return max(found)[1:]


def _with_target(now: Snapshot, target: int) -> _Roles:
    if now.skill == "open":
        return target, target
    return target, now.target if target == now.destination else now.destination


def _noun(now: Snapshot, index: int) -> str:
    return now.things[index].name.split()[1]


def _said(template: str, now: Snapshot, roles: Sequence[int]) -> str:
    return template.format(target=now.things[roles[0]].name, destination=now.things[roles[1]].name)


def _describe(setup: Setup, roles: _Roles, role: str, description: str) -> None:
    """The task's own goal and sentence, for other things, one of which is not called by name."""
    env: Tabletop = setup.env
    _require_free_goal(env, roles[0])
    env.ask(env.design.goal, [roles])
    scene = env.scene()
    words = {**scene.words, role: description}
    instruction = env.design.instruction.format_map(words)
    setup.scene = replace(scene, instruction=instruction, words=words, world=setup.scene.world)


def _ask(setup: Setup, goal: type[Goal], roles: Sequence[_Roles], instruction: str) -> None:
    """Each errand has the time of a whole task."""
    env: Tabletop = setup.env
    _require_free_goal(env, roles[0][0])
    env.ask(goal, roles)
    target = env.raw().things[roles[0][0]].name
    setup.scene = replace(setup.scene, instruction=instruction, words={}, object=target)
    steps = setup.task.max_steps * len(roles)
    setup.task = replace(setup.task, max_steps=steps, incidents=goal.incidents)


def _require_free_goal(env: Tabletop, target: int) -> None:
    """For when the axis is crossed with another."""
    if env.has_other_goal:
        raise NotApplicable("both axes set the goal")
    if env.moved not in (None, target):
        raise NotApplicable("the thing that was moved would no longer be the target")


_asks = partial(Axis, alters=("instruction", "goal"))
GOAL_AXES = (
    _asks(
        "composition",
        _compose,
        levels=("relation", "conjunction"),
        family="language",
        about="the target is named by where it is, or two are named at once",
    ),
    _asks(
        "negation",
        _negate,
        levels=("destination", "target"),
        family="language",
        about="one of the two is named by the colours that it does not have",
    ),
    _asks(
        "combination",
        _combine,
        levels=tuple(_BORROWED),
        family="task",
        about="a skill of one task with the things of another",
    ),
    _asks(
        "chain",
        _lengthen,
        levels=(2, 3),
        nominal=1,
        unit="goals",
        family="task",
        about="the task is asked for several things in one instruction",
        limits=(1, 3),
        whole=True,
    ),
)
