"""Conditions that change what a world action model imagines."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from robotrial.core.environment import Environment, Scene, Start
from robotrial.core.errors import InputError, PolicyFault, RobotrialError, unknown
from robotrial.core.inference import Answer, Request, Traits
from robotrial.core.policy import Observation
from robotrial.core.randomness import globals_restored
from robotrial.core.records import Finding
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array
from robotrial.core.study import Study
from robotrial.core.trial import Condition, Trial
from robotrial.core.world import MODE_AXES, STEP_COUNTS, TREATMENTS, Treatment
from robotrial.rollout.footage import Footage, Viewer, Walk
from robotrial.rollout.loop import Episode
from robotrial.rollout.player import Player
from robotrial.rollout.session import Submit, shape_problem
from robotrial.rollout.trace import Trace
from robotrial.transforms.terms import changes_actions

Spare = Callable[[str, Condition, Start], tuple[Environment, Scene]]
_Real = Callable[[Observation, Array, Sequence[int]], list[Observation]]
"""From what the model sees, the chunk that it would give and its offsets, to `Treatment.real`."""

_LONGEST_DONOR = 200
_HOW_TO_GET = {
    "skip": '"skip" in its `supports`',
    "inject": '"inject" in its `supports`',
    "encode": "an `encode` method",
}


class ProbedStudy(Study):
    """Trials whose calls the probes will make again, so that each needs a known seed."""

    world_probes: bool = True
    """In the manifest, so that neither this nor a run through `act` resumes the other."""


def calls_predict(study: Study) -> bool:
    """If not, a world action model is left to `act`, which may be far cheaper."""
    names = (name for entry in study.axes for name, _ in entry.factors())
    return isinstance(study, ProbedStudy) or any(name in MODE_AXES for name in names)


def unprobed(study: Study, players: Sequence[Player]) -> list[Finding]:
    """A note for each world action model whose futures this study leaves unseen."""
    return [
        Finding(
            code="world_model",
            severity="note",
            message=f"{player.entry.name!r} is a world action model, which `run` tries as an "
            "ordinary policy. `robotrial world` probes its futures.",
        )
        for player in players
        if "predict" in player.traits.abilities and not isinstance(study, ProbedStudy)
    ]


def treatment_of(condition: Condition) -> Treatment:
    future = condition.level_of("future")
    if future is not None and future not in TREATMENTS:
        raise unknown("level of the axis future:", str(future), TREATMENTS)
    levels = {name: condition.level_of(name) for name in STEP_COUNTS}
    sampling = {name: int(level) for name, level in levels.items() if level is not None}
    return Treatment(None if future is None else str(future), sampling)


def check_treatments(conditions: Iterable[Condition], name: str, traits: Traits) -> None:
    """Refuse a condition that this policy has no way to obey."""
    for condition in conditions:
        if (treatment := treatment_of(condition)) == Treatment():
            continue
        needed = TREATMENTS[treatment.future] if treatment.future else ()
        lacks = [_HOW_TO_GET[each] for each in needed if each not in traits.abilities]
        lacks += [f"{key} in its `sampling`" for key in treatment.sampling.keys() - traits.sampling]
        if "predict" not in traits.abilities:
            lacks = ["a `predict(observation, seed)` method (docs/world.md)"]
        if lacks:
            raise InputError(
                f"{name!r} cannot run the condition {condition.name!r}, which needs "
                f"{' and '.join(lacks)}. Leave that level out. With no levels given, "
                "`robotrial world` runs what each model supports."
            )


def intervene(episode: Episode, trial: Trial, traits: Traits, scene: Scene, spare: Spare) -> None:
    """Make every call of this episode carry the trial's treatment of the future.

    An untreated trial goes through `predict` too, so that it draws the noise of the treated ones.
    """
    if "predict" not in traits.abilities:
        return
    if traits.observes and changes_actions(episode.mapping.steps):
        raise InputError(
            f"{trial.policy!r} remembers the executed actions, which it is told in the "
            "environment's terms, and its mapping changes actions. To probe it, convert them "
            "inside the model and take that step out of the mapping."
        )
    treatment, submit = treatment_of(trial.condition), episode.session.submit
    viewer = Viewer(traits, episode.mapping, trial.task)
    set_up = partial(spare, trial.task, trial.condition)
    if treatment.future == "donor":
        real = _donor(episode, viewer, set_up, trial.start, replace(treatment, future=None))
    elif treatment.future == "true":
        real = partial(_what_would_happen, episode, viewer, partial(set_up, trial.start))
    else:
        episode.session.submit = lambda request: submit(replace(request, treatment=treatment))
        return
    size = episode.session.action_size
    episode.session.submit = partial(_submit_with_real, submit, treatment, real, size)


def _submit_with_real(
    submit: Submit, treatment: Treatment, real: _Real, action_size: int, request: Request
) -> Callable[[], Answer]:
    """Ask once to learn the model's chunk and offsets, then again with a real future."""
    first = submit(replace(request, treatment=replace(treatment, future=None)))()
    if isinstance(first.actions, RobotrialError) or shape_problem(first.actions, action_size):
        return lambda: first
    with globals_restored():  # a reset seeds them, and the trial's environment may draw from them
        seen = real(request.observation, first.actions, first.offsets)
    return submit(replace(request, seen=(), treatment=replace(treatment, real=tuple(seen))))


def _what_would_happen(
    episode: Episode,
    viewer: Viewer,
    set_up: Callable[[], tuple[Environment, Scene]],
    observation: Observation,
    chunk: Array,
    offsets: Sequence[int],
) -> list[Observation]:
    """Play the trial so far in the spare environment, then the chunk, then hold still."""
    past, now = episode.trace.steps(), observation.step

    def walk() -> Walk:
        env, scene = set_up()
        executed = None
        for step in range(now + offsets[-1]):
            yield step, env, scene
            if past is not None and step < now:
                action = past.mapped[step]
            else:
                state = np.array(env.state(), dtype=np.float64)
                if step == now:
                    at_call = _same_state(state, episode.env)
                action = (
                    episode.mapping.action(chunk[step - now], state, at_call)
                    if step - now < len(chunk)
                    else env.spec.hold_action(state, executed)
                )
            result = env.step(action.copy())
            episode.clock.tick()
            executed = np.array(result.executed, dtype=np.float64, ndmin=1)
            if result.done:
                break
        yield step + 1, env, scene

    return [observation, *Footage(walk, viewer).at([now + offset for offset in offsets])]


def _same_state(state: Array, env: Environment) -> Array:
    if not np.allclose(state, env.state(), rtol=0, atol=1e-9):
        raise InputError(
            "The true future cannot be found: a second copy of the environment does not repeat "
            "the trial under the same actions. Draw all its randomness from the start's seed."
        )
    return state


def _donor(
    episode: Episode,
    viewer: Viewer,
    set_up: Callable[[Start], tuple[Environment, Scene]],
    own: Start,
    untreated: Treatment,
) -> _Real:
    """The model's own episode from another start, at the same step; a short one starts over."""
    start = Start(abs(own.index - 1), derive_seed("donor", own.seed))
    with globals_restored():
        actions = _rehearse(episode, viewer, *set_up(start), untreated)

    def walk() -> Walk:
        env, scene = set_up(start)
        for step, action in enumerate(actions):
            yield step, env, scene
            env.step(action.copy())
            episode.clock.tick()
        yield len(actions), env, scene

    footage = Footage(walk, viewer)

    def real(observation: Observation, _: Array, offsets: Sequence[int]) -> list[Observation]:
        now = observation.step % max(len(actions), 1)
        footage.forget_before(now)
        return footage.at([now, *(now + offset for offset in offsets)])

    return real


def _rehearse(
    episode: Episode, viewer: Viewer, env: Environment, scene: Scene, untreated: Treatment
) -> list[Array]:
    """The actions of a whole episode, played before the trial's own so that no memory is shared."""
    session = episode.session

    def submit(request: Request) -> Callable[[], Answer]:
        answer = session.submit(replace(request, treatment=untreated, rehearsal=True))()
        return lambda: answer

    other = replace(
        episode,
        env=env,
        senses=viewer.senses(env, scene),
        session=replace(session, submit=submit, seed=derive_seed("donor", session.seed)),
        queue=copy.deepcopy(episode.queue),
        trace=Trace(session.action_size),
    )
    with suppress(PolicyFault):  # what came before it is real enough, and the trial is not to blame
        other.run(_LONGEST_DONOR, stop_at_success=True)
    steps = other.trace.steps()
    return [] if steps is None else list(steps.mapped[~np.isnan(steps.executed).all(axis=1)])
