"""Plays one short episode for the conformance check, inspecting all that comes back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np

from robotrial.core.environment import Incident, Scene, Start, Step, Task
from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Spec
from robotrial.core.user_code import explain
from robotrial.envs.returns import checked_scene, checked_state

Mode = Literal["wander", "hold", "push"]
_FILMED_STEPS = (0, 3)


class Breach(Exception):
    """A breach of the protocol after which no more can be checked."""


@dataclass
class Episode:
    world: Array
    states: list[Array] = field(default_factory=list)
    outcomes: list[tuple[object, ...]] = field(default_factory=list)
    frames: list[Array] = field(default_factory=list)
    success: bool | None = None
    """The last signal, if there was any."""
    solved_at_once: bool = False
    drift: float = 0.0
    """How far the state ended from where it began, grippers apart."""

    def matches(self, other: Episode) -> bool:
        return (
            np.array_equal(self.world, other.world)
            and np.array_equal(self.states, other.states)
            and self.outcomes == other.outcomes
        )


def play(
    env: Any,
    task: Task,
    start: Start,
    steps: int,
    breaches: list[str],
    *,
    mode: Mode = "wander",
    look: bool = False,
) -> Episode:
    """The same start and mode give the same actions. Breaches are added to `breaches`.

    With `look`, the state is read more often and cameras are drawn, and the arrays are then
    scribbled on, as a policy may.
    """
    scene = _call("reset", lambda: checked_scene(env.reset(start)))
    state = _state(env)
    episode = Episode(_world(env, scene, state), [state.copy()])
    for index, action in enumerate(_actions(env.spec, state.copy(), start.seed, steps, mode)):
        if look:
            _look(env, episode, breaches, draw=index in _FILMED_STEPS)
        step = _call("step", env.step, action)
        breaches.extend(_step_breaches(step, env.spec, task))
        if not np.array_equal(state, episode.states[-1]):
            breaches.append("`state` returns a buffer that later steps overwrite. Return a copy.")
        state = _state(env, len(state))
        episode.states.append(state.copy())
        executed = np.ravel(step.executed).tolist()
        episode.outcomes.append((executed, *map(repr, (step.success, step.progress, step.reward))))
        if step.success is not None:
            episode.success = bool(np.all(step.success))
            episode.solved_at_once |= index == 0 and episode.success
        if step.done:
            break
    episode.drift = _drift(env.spec, episode.states[-1] - episode.states[0])
    return episode


def _call(name: str, method: Callable[..., Any], *args: object) -> Any:
    try:
        return method(*args)
    except InputError as error:
        raise Breach(str(error)) from error
    except Exception as error:
        raise Breach(f"`{name}` raised {explain(error)}") from error


def _actions(spec: Spec, state: Array, seed: int, steps: int, mode: Mode) -> Iterator[Array]:
    """Within a quarter of the range from the action that holds still, or from the middle."""
    assert spec.action is not None
    size = spec.action.size
    if spec.hold is not None and len(spec.hold) != size:
        raise Breach(f"`spec.hold` has {len(spec.hold)} numbers, but an action has {size}.")
    low, high = np.array(spec.action.low or [-1] * size), np.array(spec.action.high or [1] * size)
    if spec.hold is None:
        centre, reach = (low + high) / 2, (high - low) / 2
    else:
        centre, reach = _call("spec.hold_action", spec.hold_action, state, None), (high - low) / 4
    random = np.random.default_rng(seed)
    for _ in range(steps):
        offset = random.uniform(-1, 1, size) if mode == "wander" else float(mode == "push")
        action = centre + reach * offset
        yield action.clip(low, high) if spec.action.low and spec.action.high else action


def _state(env: Any, size: int | None = None) -> Array:
    state = _call("state", env.state)
    if not isinstance(state, np.ndarray) or state.dtype.kind != "f":
        raise Breach(f"`state` must return a 1-D float array, not {_describe(state)}.")
    _call("state", checked_state, state, env.spec)
    if size not in (None, len(state)):
        raise Breach(f"`state` has {len(state)} numbers, but must always have {size}.")
    if not np.isfinite(state).all():
        raise Breach("`state` holds NaN or infinity. Return finite numbers.")
    return state


def _world(env: Any, scene: Scene, state: Array) -> Array:
    if scene.world is not None:
        return np.array(scene.world)
    frames = [_frame(env, camera).ravel() for camera in list(env.spec.cameras)[:1]]
    return np.concatenate([state, *frames])


def _frame(env: Any, camera: str) -> Array:
    frame = _call("render", env.render, camera)
    shape = (*env.spec.cameras[camera], 3)
    if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.shape != shape:
        raise Breach(f"`render({camera!r})` must return uint8 {shape}, not {_describe(frame)}.")
    return frame


def _look(env: Any, episode: Episode, breaches: list[str], *, draw: bool) -> None:
    _scribble(_state(env))
    for camera in env.spec.cameras if draw else ():
        frame, again = _frame(env, camera), _frame(env, camera)
        if np.shares_memory(frame, again):
            breaches.append("`render` returns a buffer that it uses again. Return a copy.")
        elif not np.array_equal(frame, again):
            breaches.append("Two frames of one moment differ. `render` must change nothing.")
        episode.frames.append(frame.copy())
        _scribble(frame)


def _scribble(array: Array) -> None:
    if array.flags.writeable:
        array += 1


def _step_breaches(step: object, spec: Spec, task: Task) -> Iterator[str]:
    if not isinstance(step, Step):
        raise Breach(f"`step` must return a Step(executed, success), not a {type(step).__name__}.")
    assert spec.action is not None
    if not isinstance(step.executed, np.ndarray) or step.executed.shape != (spec.action.size,):
        yield f"`Step.executed` must be the applied action, not {_describe(step.executed)}."
    if not isinstance(step.success, bool | np.bool_ | None):
        yield f"`Step.success` must be True, False or None, not {_describe(step.success)}."
    if step.progress is None:
        if task.stages:
            yield "`stages` are declared, so every Step needs `progress`, from 0 to 1."
    elif not (isinstance(step.progress, Real) and 0 <= step.progress <= 1):
        yield "`Step.progress` must be a number from 0 to 1."
    if step.reward is not None and not (isinstance(step.reward, Real) and np.isfinite(step.reward)):
        yield "`Step.reward` must be a finite number or None."
    yield from _incident_breaches(step, task)


def _incident_breaches(step: Step, task: Task) -> Iterator[str]:
    for incident in step.incidents:
        if not isinstance(incident, Incident):
            yield f"`Step.incidents` must hold Incident records, not {_describe(incident)}."
        elif incident.kind not in task.incidents:
            yield f"A step reported {incident.kind!r}, so list that kind in `incidents`."


def _drift(spec: Spec, change: Array) -> float:
    """A gripper may finish opening while the arm holds still."""
    for part, place in spec.state.slices() if spec.state else ():
        if part.gripper:
            change[place] = 0
    return float(np.abs(change).max(initial=0))


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape}"
    return f"a {type(value).__name__}"
