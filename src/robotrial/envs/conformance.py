"""The check that an environment keeps the protocol's promises, on which every result rests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from robotrial.core.environment import Benchmark, Start, Task
from robotrial.core.errors import InputError
from robotrial.envs.probing import Breach, Episode, play
from robotrial.envs.registry import open_benchmark
from robotrial.envs.user import close

_FIRST, _OTHERS = Start(0, 11), (Start(1, 222), Start(2, 3333), Start(3, 44444))
_STEPS = 20
_DRIFT_SHARE = 0.25
"""Holding still may move the state by this share of what a steady push does. Scenes settle."""


def check_environment(source: str | object, args: Mapping[str, Any] | None = None) -> None:
    """Play a few short episodes of every task, and raise an `InputError` that lists each breach.

    `source` and `args` are what `run` takes as `env` and `env_args`. This builds the environment
    more than once and sends it random actions, so it is for simulators and not for hardware.
    """
    benchmark = open_benchmark(source, args or {})
    tasks_by_breach: dict[str, list[str]] = {}
    for task in benchmark.tasks:
        for breach in _breaches(benchmark, task):
            tasks_by_breach.setdefault(breach, []).append(task.name)
    if tasks_by_breach:
        lines = [f"- {', '.join(tasks)}: {breach}" for breach, tasks in tasks_by_breach.items()]
        raise InputError("\n".join(["The environment breaks the protocol:", *lines]))


def _breaches(benchmark: Benchmark, task: Task) -> list[str]:
    found: list[str] = []
    with ExitStack() as built:

        def build() -> Any:
            env = benchmark.build(task.name)
            built.callback(close, env)
            return env

        try:
            for breach in _probe(build, task, found):
                found.append(breach)
        except Breach as fatal:
            found.append(str(fatal))
    return list(dict.fromkeys(found))


def _probe(build: Callable[[], Any], task: Task, found: list[str]) -> Iterator[str]:
    steps = min(_STEPS, task.max_steps)

    def run(env: Any, start: Start, *, steps: int = steps, **how: Any) -> Episode:
        return play(env, task, start, steps, found, **how)

    env, twin = build(), build()
    if env is twin:
        raise Breach("Every build returns the same object. Build a new environment each time.")
    first = run(env, _FIRST)
    starts = _OTHERS[: None if task.stored_starts is None else task.stored_starts - 1]
    others = [run(env, start, steps=steps if start is starts[-1] else 1) for start in starts]
    if others and all(np.array_equal(other.world, first.world) for other in others):
        yield (
            "Different seeds give the same start, so every trial would be a repeat. Draw the "
            "start from `start.seed`, and report what differs in `Scene(world=…)`."
        )
    yield from _check_repeats(first, run, env, twin)
    if all(episode.success is None for episode in (first, *others)):
        yield from _check_late_signal(run(env, _FIRST, steps=task.max_steps))
    if all(episode.solved_at_once for episode in (first, *others)):
        yield (
            "The goal holds at the first step of every start, so doing nothing would succeed. "
            "Start away from the goal, or mend the test of success."
        )
    if env.spec.hold is not None:
        held, pushed = run(env, _FIRST, mode="hold"), run(env, _FIRST, mode="push")
        if held.drift > _DRIFT_SHARE * max(pushed.drift, first.drift):
            yield (
                "The robot moves under `spec.hold`. Give the action that keeps it still; for "
                "absolute actions, declare `mode='absolute'` and `measured_by` on the parts."
            )


def _check_repeats(
    first: Episode, run: Callable[..., Episode], used: Any, fresh: Any
) -> Iterator[str]:
    """Each comparison changes one thing, so a difference has one cause."""
    if not run(fresh, _FIRST).matches(first):
        yield (
            "The same seed and actions give different episodes. Draw all randomness from "
            "`np.random.default_rng(start.seed)`, made anew in `reset`, and share nothing "
            "between objects."
        )
        return
    again = run(used, _FIRST)
    if not again.matches(first):
        yield (
            "An episode depends on earlier ones. Make `reset` restore everything that `step` or "
            "an earlier reset changed: velocities, counters, controllers and the model."
        )
        return
    watched, watched_twin = run(used, _FIRST, look=True), run(fresh, _FIRST, look=True)
    if not watched.matches(first):
        yield (
            "Looking changes the episode. `state` and `render` must not step the physics, draw "
            "random numbers, or return arrays that the environment goes on using."
        )
    elif not all(map(np.array_equal, watched.frames, watched_twin.frames)):
        yield (
            "Two environments draw the same moment differently. Restore the looks of the scene "
            "in `reset`, and make the environment's own OpenGL context current in `render`."
        )


def _check_late_signal(whole: Episode) -> Iterator[str]:
    if whole.success is None:
        yield (
            "No step says whether the task succeeded. Return `Step(success=…)`; for Gymnasium, "
            "pass --env-arg success=KEY, success=terminated or min_return=NUMBER."
        )
