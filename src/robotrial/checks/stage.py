"""The environment under check: its starts, and the way back to a recorded one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from robotrial.checks.sample import Demonstrations, Effort
from robotrial.core.checks import Track
from robotrial.core.dataset import Episode
from robotrial.core.environment import Environment, Start
from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Observation
from robotrial.core.seeds import derive_seed
from robotrial.core.user_code import explain
from robotrial.envs import open_benchmark
from robotrial.envs.robosuite.environment import Robosuite
from robotrial.envs.robosuite.recorded import restore as restore_robosuite
from robotrial.physics.opengl import choose_backend
from robotrial.rollout.rig import Rig
from robotrial.rollout.senses import checked_frame

_MOST_TASKS = 4


@dataclass(frozen=True)
class Live:
    """What the environment shows after some resets, before any mapping."""

    observations: list[Observation]
    episodes: list[Episode]
    """Demonstrations to compare with."""
    paired: bool
    """Whether the first of them began at these very starts."""


class Stage:
    """Call `close` when done."""

    def __init__(self, env: object, args: Mapping[str, Any], tasks: Sequence[str] | None) -> None:
        benchmark = open_benchmark(env, args)
        self.source = env
        self.name = env if isinstance(env, str) else getattr(env, "__name__", type(env).__name__)
        self._tasks = {task.name: task for task in benchmark.tasks}
        for name in tasks or ():
            if name not in self._tasks:
                raise unknown("task", name, self._tasks)
        self._chosen = list(tasks or self._tasks)
        self._rig = Rig(benchmark)
        first = self._chosen[0]
        with self._blamed():
            self.spec = self._rig.probe(first, 0, partial(self._rig.reset, first))[0].spec

    def close(self) -> None:
        self._rig.close()

    def task_of(self, episode: Episode) -> str | None:
        """The chosen task that the episode shows, if that can be told."""
        if episode.task is not None:
            return episode.task if episode.task in self._chosen else None
        if len(self._tasks) == 1:
            return self._chosen[0]
        words = episode.instruction.strip(" .").lower().replace(" ", "_")
        fitting = [name for name in self._chosen if words and name.lower().endswith(words)]
        return fitting[0] if len(fitting) == 1 else None

    def look(self, data: Demonstrations, effort: Effort) -> Live:
        """At the dataset's own starts where it has their seeds, and else at new ones."""
        known = [each for each in data.episodes if self.task_of(each)]
        tasks = list(dict.fromkeys(filter(None, map(self.task_of, known)))) or self._chosen
        tasks = sorted(tasks, key=lambda task: task != self._chosen[0])[:_MOST_TASKS]
        episodes = [each for each in known if self.task_of(each) in tasks] or data.episodes
        paired = bool(known) and all(each.seed is not None for each in episodes)
        seen: list[Observation] = []
        for number in range(min(effort.starts, len(episodes)) if paired else effort.starts):
            with self._blamed():
                if paired:
                    episode = episodes[number]
                    seen.append(self._observe(episode.task or tasks[0], _start(episode)))
                else:
                    task = tasks[number % len(tasks)]
                    seen.append(self._rig.probe(task, number, partial(self._observe, task), number))
        return Live(seen, episodes, paired)

    def restore(self, episode: Episode) -> tuple[Environment, Track | None]:
        """Raises `InputError` that says what a replay would need."""
        if (task := self.task_of(episode)) is None:
            raise InputError(
                "Needs episodes that name a chosen task, or an environment of one task."
            )
        start = _start(episode) if episode.seed is not None else Start(0, derive_seed("replay"))
        env: Any = self._rig.reset(task, start)[0]
        if episode.seed is not None:
            return env, None
        if hasattr(env, "restore"):
            return env, env.restore(episode)
        if isinstance(env, Robosuite):
            return env, restore_robosuite(env, episode)
        raise InputError(
            "Needs a run that robotrial exported, or an environment with `restore(episode)`."
        )

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"The environment {self.name} failed: {explain(error)}") from error

    def _observe(self, task: str, start: Start) -> Observation:
        env = self._rig.reset(task, start)[0]
        try:
            images = {name: checked_frame(env.render(name), name) for name in env.spec.cameras}
        except InputError:
            if choose_backend() is not None:
                raise
            images = {}
        return Observation(np.array(env.state(), dtype=np.float64), images)


def _start(episode: Episode) -> Start:
    return Start(episode.start or 0, episode.seed or 0)
