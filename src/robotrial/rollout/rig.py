"""A worker's environments, kept for reuse only as long as they provably forget each episode."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Literal, TypeVar

import numpy as np

from robotrial.core.environment import Benchmark, Environment, Scene, Start
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.randomness import draw_globals, seed_globals
from robotrial.core.records import Finding
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array, Spec
from robotrial.envs.returns import checked_scene

T = TypeVar("T")

_PROBE_STEPS = 3
_PROBE_TRIES = 8
# Building anew is proof against any leak, so it is done wherever it costs this little.
_CHEAP_SECONDS = 0.005
_CHEAP_SHARE_OF_TRIAL = 0.05


def neutral_action(spec: Spec, state: Array) -> Array:
    """Holding still or, where that is not declared, the action within bounds nearest to zero."""
    assert spec.action is not None
    if spec.hold is not None:
        return spec.hold_action(state, None)
    low, high = spec.action.low or -np.inf, spec.action.high or np.inf
    return np.clip(np.zeros(spec.action.size), low, high)


@dataclass
class _Kept:
    env: Environment
    build_seconds: float
    audited: Start
    last_reset: float = float("inf")
    draws_globally: bool = False
    needs_image: bool = False
    """Its state is the same for every seed, so only a camera can tell its starts apart."""
    reference: str | None = None
    """How it behaved when it was new."""
    habit: Literal["audit", "reuse", "rebuild"] = "reuse"
    undo: Callable[[], None] | None = None
    """Takes back what the last trial's condition changed."""

    def restore(self) -> None:
        undo, self.undo = self.undo, None
        if undo is not None:
            undo()


class Rig:
    """Builds each task's environment when it is first needed, and does every reset."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self._kept: dict[str, _Kept] = {}
        self._findings: list[Finding] = []

    def reset(
        self, task: str, start: Start, *, as_is: bool = False
    ) -> tuple[Environment, Scene, str]:
        """An environment at this start, its scene, and the fingerprint of what the reset made.

        `as_is` skips the audit of what earlier episodes have left in it.
        """
        kept = self._kept.get(task) or self._adopt(task)
        kept.restore()
        if as_is and kept.habit != "rebuild":
            return kept.env, *_reset(kept, start)
        cheap = max(_CHEAP_SECONDS, _CHEAP_SHARE_OF_TRIAL * (perf_counter() - kept.last_reset))
        if kept.habit == "audit" and _behaviour(kept) != kept.reference:
            self._diagnose(task, kept)
        if kept.habit == "rebuild" or (kept.habit == "audit" and kept.build_seconds < cheap):
            self._rebuild(task, kept)
        kept.last_reset = perf_counter()
        return kept.env, *_reset(kept, start)

    def spec(self, task: str) -> Spec:
        return (self._kept.get(task) or self._adopt(task)).env.spec

    def undo_before_reuse(self, task: str, undo: Callable[[], None]) -> None:
        self._kept[task].undo = undo

    def probe(self, task: str, number: int, use: Callable[[Start], T], index: int = 0) -> T:
        """`use` a start whose seed is no part of any plan, or another if the simulator fails.

        One that fails on some starts is for the trials to account for, start by start.
        """
        stored = next(each.stored_starts for each in self._benchmark.tasks if each.name == task)
        for tried in range(_PROBE_TRIES):
            seed = derive_seed("probe", number + 1000 * tried)
            try:
                return use(Start((index + tried) % (stored or _PROBE_TRIES), seed))
            except Exception as error:
                if isinstance(error, InputError | PolicyFault) or tried == _PROBE_TRIES - 1:
                    raise
                if kept := self._kept.get(task):
                    self._rebuild(task, kept)
        raise AssertionError

    def draws_globally(self, task: str) -> bool:
        """Whether its steps were seen to draw from the global generators."""
        return self._kept[task].draws_globally

    def take_findings(self) -> tuple[Finding, ...]:
        findings, self._findings = tuple(self._findings), []
        return findings

    def discard(self, task: str) -> None:
        """After a fault, nothing says what state an environment is in."""
        if kept := self._kept.pop(task, None):
            _close(kept)

    def close(self) -> None:
        for task in list(self._kept):
            self.discard(task)

    def _build(self, task: str) -> tuple[Environment, float]:
        seed_globals(derive_seed("build", task))
        begin = perf_counter()
        return self._benchmark.build(task), perf_counter() - begin

    def _rebuild(self, task: str, kept: _Kept) -> None:
        _close(kept)
        kept.env, seconds = self._build(task)
        kept.build_seconds = min(kept.build_seconds, seconds)

    def _adopt(self, task: str) -> _Kept:
        kept = self._kept[task] = _Kept(*self._build(task), audited=Start(0, 0))
        if self._benchmark.conforms:
            return kept

        def behaviour_at(start: Start) -> str:
            kept.audited = start
            return _behaviour(kept)

        kept.habit, kept.reference = "audit", self.probe(task, 0, behaviour_at)
        after_steps = draw_globals()
        scene, first = _reset(kept, kept.audited)
        kept.draws_globally = draw_globals() != after_steps
        if kept.env.spec.cameras:
            second = self.probe(task, 1, partial(_reset, kept))[1]
            if scene.world is None and first == second and _can_render(kept.env):
                kept.needs_image = True
                self._rebuild(task, kept)
                kept.reference = _behaviour(kept)
        return kept

    def _diagnose(self, task: str, kept: _Kept) -> None:
        """The same start and actions gave another result: is that memory, or its own dice?"""
        self._rebuild(task, kept)
        repeatable_when_new = _behaviour(kept) == kept.reference
        self._rebuild(task, kept)
        first, again = (_reset(kept, kept.audited)[1] for _ in range(2))
        self._rebuild(task, kept)
        other_seed = self.probe(task, 1, partial(_reset, kept))[1]
        # With a generator of its own, seeded once, every new copy would give the same start.
        own_sequence = first == other_seed and first != again
        kept.habit = "reuse" if own_sequence else "rebuild"
        if own_sequence or not repeatable_when_new:
            code, message = (
                "environment_ignores_seed",
                f"Task {task!r} does not repeat under the same seed and actions, so its trials "
                "cannot be reproduced or filmed afterwards. Draw all its randomness from the seed "
                "that reset is given.",
            )
        else:
            code, message = (
                "environment_keeps_state",
                f"Task {task!r} carries state from one episode into the next, so it was built "
                "anew for each trial. Clearing that state in reset would save the time.",
            )
        self._findings.append(Finding(code=code, severity="warning", message=message))


def _reset(kept: _Kept, start: Start) -> tuple[Scene, str]:
    env = kept.env
    seed_globals(start.seed)
    scene = checked_scene(env.reset(start))
    world = env.state() if scene.world is None else scene.world
    parts: list[Array] = [np.asarray(world, dtype=np.float64) + 0.0]  # the sum makes -0.0 equal 0.0
    if kept.needs_image:
        parts.append(env.render(next(iter(env.spec.cameras))))
    content = b"".join(part.tobytes() for part in parts) + scene.instruction.encode()
    return scene, hashlib.sha256(content).hexdigest()[:16]


def _behaviour(kept: _Kept) -> str:
    """A hash of one start and a few steps from it, which also shows up hidden state."""
    env = kept.env
    hasher = hashlib.sha256(_reset(kept, kept.audited)[1].encode())
    action = nudge(env.spec, env.state())
    with suppress(PolicyFault):
        for _ in range(_PROBE_STEPS):
            step = env.step(action.copy())
            hasher.update(np.asarray(env.state()).tobytes())
            hasher.update(repr((step.success, step.progress, step.reward, step.done)).encode())
            if step.done:
                break
    return hasher.hexdigest()


def nudge(spec: Spec, state: Array) -> Array:
    """A little off neutral, so that a changed gain or mass has something to act on."""
    assert spec.action is not None
    action = neutral_action(spec, state)
    high = np.array(spec.action.high) if spec.action.high else np.full(len(action), np.inf)
    return action + np.where(np.isfinite(high), high - action, 1.0) / 10


def _can_render(env: Environment) -> bool:
    try:
        env.render(next(iter(env.spec.cameras)))
    except InputError:
        return False
    return True


def _close(kept: _Kept) -> None:
    kept.restore()  # an axis may have set something that outlives the environment
    with suppress(Exception):  # it is being thrown away, often because it is broken
        getattr(kept.env, "close", lambda: None)()
