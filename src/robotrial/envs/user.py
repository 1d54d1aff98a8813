"""A user's own class, function or object, as a benchmark."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from robotrial.core.environment import Benchmark, Environment, Task
from robotrial.core.errors import InputError
from robotrial.core.spec import Spec
from robotrial.core.user_code import call_with
from robotrial.envs.options import GYM_SETTINGS, one_of, whole_number


def user_benchmark(source: Any, args: Mapping[str, Any]) -> Benchmark:
    """Builds each task once, to read its step limit and stages, and closes it again."""
    if isinstance(source, Benchmark):
        _refuse_args(args, "a Benchmark")
        return source
    is_maker = inspect.isclass(source) or (callable(source) and not hasattr(source, "step"))
    name = getattr(source, "__name__", type(source).__name__)
    if _is_gymnasium(source):
        from robotrial.envs.gym import from_object, require_faithful_copy

        if not is_maker:
            require_faithful_copy(source, _copy(source))
        return from_object(name, source if is_maker else lambda: _copy(source), args)
    if not is_maker:
        _refuse_args(args, f"a {name} that is already built")
        if hasattr(source, "tasks"):
            raise InputError(f"{name} has `tasks`, so pass its class rather than an object.")
        return _from_first(name, lambda _: _copy(source), source, close_first=False)
    if hasattr(source, "tasks"):
        return _with_tasks(name, source, args)
    return _from_maker(name, source, args)


def close(env: object) -> None:
    """Close an environment, if it can be closed."""
    if hasattr(env, "close"):
        env.close()


def _from_maker(name: str, maker: Callable[..., Any], args: Mapping[str, Any]) -> Benchmark:
    """Only what a function returns tells whether it makes a Gymnasium environment."""
    accepted = inspect.signature(maker).parameters
    for_gym = [key for key in args if key in GYM_SETTINGS and key not in accepted]
    own = {key: value for key, value in args.items() if key not in for_gym}

    def make(given: Mapping[str, Any] = args) -> Any:
        return call_with(maker, given, f"environment {name}")

    first = make(own)
    if _is_gymnasium(first):
        from robotrial.envs.gym import from_object

        first.close()
        return from_object(name, lambda: make(own), {key: args[key] for key in for_gym})
    if for_gym:
        close(first)
        first = make()
    if isinstance(first, Benchmark):
        return first

    def build(_: str) -> Any:
        env = make()
        if env is first:
            raise InputError(f"{name} returns the same object every time. Build a new one in it.")
        return env

    return _from_first(name, build, first, close_first=True)


def _from_first(
    name: str, build: Callable[[str], Environment], first: Any, *, close_first: bool
) -> Benchmark:
    try:
        return _benchmark((_describe(name, first),), build, first)
    finally:
        if close_first:
            close(first)


def _with_tasks(name: str, maker: Any, args: Mapping[str, Any]) -> Benchmark:
    listed = maker.tasks
    is_list = isinstance(listed, list | tuple)
    names: list[Any] = [getattr(task, "name", task) for task in listed] if is_list else []
    if not names or not all(isinstance(n, str) for n in names) or len(set(names)) < len(names):
        raise InputError(f"{name}.tasks must be a list of different names, not {listed!r}.")
    chosen = [one_of("task", args["task"], names)] if "task" in args else names

    def build(task: str) -> Any:
        return call_with(maker, {**args, "task": task}, f"environment {name}")

    tasks, holder = [], maker
    for task in chosen:
        described = listed[names.index(task)]
        if not isinstance(described, Task):
            holder = build(task)
            described = _describe(task, holder)
            close(holder)
        tasks.append(described)
    return _benchmark(tuple(tasks), build, holder)


def _benchmark(
    tasks: tuple[Task, ...], build: Callable[[str], Environment], holder: Any
) -> Benchmark:
    rule = getattr(holder, "success_rule", "any_step")
    rule = one_of("success_rule", rule, ("any_step", "last_step"))
    return Benchmark(
        tasks,
        build,
        expert=getattr(holder, "expert", None),
        success_rule="any_step" if rule == "any_step" else "last_step",
        packages=tuple(getattr(holder, "packages", ())),
        axes=tuple(getattr(holder, "axes", ())),
    )


def _describe(task: str, env: Any) -> Task:
    name = type(env).__name__
    needed = ("spec", "max_steps", "reset", "step", "state")
    if lacking := [member for member in needed if not hasattr(env, member)]:
        raise InputError(
            f"{name} is not an environment: it lacks {', '.join(lacking)}. It needs `spec`, "
            "`max_steps`, `reset(start)`, `step(action)` and `state()`, or to be a gymnasium.Env."
        )
    if not isinstance(env.spec, Spec) or env.spec.action is None:
        raise InputError(f"{name}.spec must be a Spec with an action: Spec(action=Layout(SIZE)).")
    if env.spec.cameras and not hasattr(env, "render"):
        raise InputError(f"{name}.spec names cameras, so it needs `render(camera)`.")
    return Task(
        task,
        whole_number(f"{name}.max_steps", env.max_steps),
        stages=_names(env, "stages"),
        incidents=_names(env, "incidents"),
        stored_starts=getattr(env, "stored_starts", None),
    )


def _names(env: object, member: str) -> tuple[str, ...]:
    names = getattr(env, member, ())
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{type(env).__name__}.{member} must be a list of names, not {names!r}.")
    return tuple(names)


def _is_gymnasium(source: object) -> bool:
    # Nothing can be a gymnasium.Env before that is imported, so others never pay for the import.
    gymnasium = sys.modules.get("gymnasium")
    kind = source if inspect.isclass(source) else type(source)
    return gymnasium is not None and issubclass(kind, gymnasium.Env)


def _copy(env: Any) -> Any:
    try:
        return copy.deepcopy(env)
    except Exception as error:
        raise InputError(
            f"This {type(env).__name__} cannot be copied ({error}), and each worker needs its own. "
            "Pass its class, or a function that builds one."
        ) from error


def _refuse_args(args: Mapping[str, Any], what: str) -> None:
    if args:
        raise InputError(
            f"Environment arguments ({', '.join(args)}) cannot be given to {what}. "
            "Leave them out, or pass a class or a function."
        )
