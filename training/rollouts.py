"""Episodes of `tabletop` for training, on starts that no `robotrial run` can draw."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from teacher import teach

from robotrial.core.environment import Start
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array, Image
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.envs.tabletop.tasks import TASKS
from robotrial.policies.reference.language import SKILLS, Order
from robotrial.policies.reference.perception import resize

ABOVE_EVERY_RUN = 2**40  # a run's seeds have about 31 bits
_IMAGE_SIZES = (96, 128)

Actor = Callable[[Snapshot, np.random.Generator], Array]
"""From the true state to a chunk of any length, all of which is executed."""


@dataclass
class Episode:
    task: str
    instruction: str
    snapshots: list[Snapshot] = field(default_factory=list)
    """One before each action."""
    actions: list[Array] = field(default_factory=list)
    frames: dict[int, Image] = field(default_factory=dict)
    """By step: the front camera's, resized to 96 pixels."""
    success: bool = False


@functools.cache
def table(task: str, image_size: int = 96) -> Tabletop:
    return Tabletop(TASKS[task], image_size=image_size)


def roll_out(
    actor: Actor,
    purpose: object,
    count: int,
    tasks: tuple[str, ...] = tuple(TASKS),
    frame_every: int | None = None,
    most_steps: int = 160,
) -> Iterator[Episode]:
    """`count` episodes, taking the tasks in turn. Each `purpose` has starts of its own."""
    for index in range(count):
        turn, which = divmod(index, len(tasks))
        env = table(tasks[which], _IMAGE_SIZES[turn % len(_IMAGE_SIZES)])
        seed = ABOVE_EVERY_RUN + derive_seed(purpose, index)
        episode = Episode(tasks[which], env.reset(Start(index, seed)).instruction)
        rng, queue = np.random.default_rng([seed, 1]), []
        for step in range(min(most_steps, env.design.max_steps)):
            if frame_every and step % frame_every == 0:
                episode.frames[step] = resize(env.render("front"))
            queue = queue or list(actor(env.raw(), rng))
            episode.snapshots.append(env.raw())
            outcome = env.step(queue.pop(0))
            episode.actions.append(outcome.executed)
            if outcome.success:
                episode.success = True
                break
        yield episode


def clumsy_teacher(now: Snapshot, rng: np.random.Generator) -> Array:
    """Its slips put misses, and the recoveries from them, into the data."""
    chunk = teach(now)
    chunk[:, :4] += rng.choice((0.01, 0.04, 0.12), p=(0.5, 0.3, 0.2)) * rng.normal(size=4)
    return chunk


def hand_of(now: Snapshot) -> tuple[float, ...]:
    """The first numbers of the state, which are all of it that the policies read."""
    return (*now.hand, now.opening)


def poses_of(now: Snapshot) -> Array:
    return np.array([thing.pose for thing in now.things])


def order_of(now: Snapshot) -> Order:
    return Order(SKILLS.index(now.skill), now.target, now.destination)


def tally(episodes: list[Episode]) -> str:
    tasks = dict.fromkeys(episode.task for episode in episodes)
    outcomes = {task: [each.success for each in episodes if each.task == task] for task in tasks}
    return ", ".join(f"{task} {sum(each)}/{len(each)}" for task, each in outcomes.items())
