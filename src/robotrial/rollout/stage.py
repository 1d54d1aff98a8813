"""Where a trial is played: sets up the loop for one attempt, and has the result judged."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from robotrial.core.environment import Benchmark, Environment, Scene, Start
from robotrial.core.errors import InputError, PolicyFault, RobotrialError
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.core.randomness import globals_restored, with_own_globals
from robotrial.core.spec import Spec
from robotrial.core.steps import Steps
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.trial import Condition, Trial
from robotrial.core.user_code import load_object
from robotrial.rollout.chunks import ActionQueue
from robotrial.rollout.clock import SimulatedClock
from robotrial.rollout.futures import calls_predict, intervene
from robotrial.rollout.loop import Episode
from robotrial.rollout.player import Player
from robotrial.rollout.pulse import Phase, Pulse
from robotrial.rollout.scoring import Attempt, Outcome, Rules, policy_error
from robotrial.rollout.senses import Senses, WithViews, video_frame
from robotrial.rollout.session import Session, Submit
from robotrial.rollout.survey import chosen_tasks
from robotrial.rollout.trace import NEVER_ARRIVED, Trace
from robotrial.rollout.wardrobe import Prepared, Wardrobe
from robotrial.transforms import Mapping, build_mapping
from robotrial.video import Video, usual_stride


class Stage:
    """One worker's simulators, and the rules of the study."""

    def __init__(self, study: Study, benchmark: Benchmark, pulse: Pulse) -> None:
        self.benchmark = benchmark
        self._pulse = pulse
        self._tasks = chosen_tasks(study, benchmark)
        self.wardrobe = Wardrobe(study, benchmark, self._tasks)
        self.rig = self.wardrobe.rig
        self._spares = Wardrobe(study, benchmark, self._tasks)
        self._has_axes = bool(study.axes)
        self._stride, self._first_start = study.video_stride, study.first_start
        self._calls_predict = calls_predict(study)
        self._mappings: dict[tuple[str, str], Mapping] = {}
        self._rules = Rules(
            study.success or benchmark.success_rule,
            study.run_on,
            {
                name: load_object(rule) if isinstance(rule, str) else rule
                for name, rule in study.failure_classes.items()
            },
        )

    def play(self, attempt: Attempt, player: Player, submit: Submit) -> Outcome:
        """A policy's fault is part of the outcome. Any other is raised."""
        trial = attempt.trial
        prepared = self._reset(trial, filmed=trial.filmed)
        env, scene, task = prepared.env, prepared.scene, prepared.task
        video = self._video(env) if trial.filmed else None
        if prepared.rig.draws_globally(trial.task):  # or its noise would follow the policy's
            submit = globals_restored()(with_own_globals(submit))
        episode = self._episode(attempt, player, submit, env, scene, video)
        if self._calls_predict:
            intervene(episode, trial, player.traits, scene, self.spare)
        error = None
        try:
            episode.run(task.max_steps, self._rules.stop_at_success)
        except PolicyFault as fault:
            error = str(fault)
        finally:
            _collect_last_call(episode)
        if (steps := episode.trace.steps()) is None:
            outcome = policy_error(attempt, task, error or "")
        else:
            outcome = self._rules.judge(attempt, task, steps, episode.trace.done, error)
        if video is not None:
            if error is None:
                video.add(video_frame(env))
            outcome.video = video.finish()
        outcome.rollout = outcome.rollout.model_copy(
            update={"fingerprint": prepared.fingerprint, "instruction": scene.instruction or None}
            | {"object": scene.object, "scene": scene.name, "camera": scene.camera}
        )
        outcome.findings = prepared.rig.take_findings()
        if trial.start.index == self._first_start and not self.wardrobe.axes_of(trial.condition):
            outcome.first_images = episode.senses.first_images
        return outcome

    def probes(self, entry: PolicyEntry, traits: Traits, count: int) -> list[Observation]:
        """First observations of starts outside the plan, from several tasks where there are any."""
        observations = []
        names = list(self._tasks)
        for number in range(count):
            self._pulse.beat(Phase.SETTING_UP)
            task = names[number % len(names)]
            env, scene, _ = self.rig.probe(task, number, partial(self.rig.reset, task))
            _check_senses(entry.name, traits, env)
            mapping = self._mapping(entry, task, env.spec)
            senses = Senses(env, traits, mapping, task, scene.instruction)
            senses.look(0, None)
            observations.append(senses.observe()[0])
        return observations

    def walk(
        self, trial: Trial, fingerprint: str, steps: Steps
    ) -> Iterator[tuple[int, Environment, Scene]]:
        """Apply a stored trial's actions again, pausing before each and after the last.

        Any departure from what was stored is refused.
        """
        prepared = self._reset(trial, filmed=True)
        env, scene, start = prepared.env, prepared.scene, prepared.fingerprint
        for step, (state, action) in enumerate(zip(steps.state, steps.mapped, strict=True)):
            self._pulse.beat(Phase.SETTING_UP)
            now = np.asarray(env.state(), dtype=np.float64)
            same = now.shape == state.shape and np.allclose(now, state, rtol=0, atol=1e-9)
            if start != fingerprint or not same:
                raise _diverged(trial, step)
            yield step, env, scene
            if np.isnan(steps.executed[step]).all():  # this action blew up the physics
                return
            if bool(env.step(action.copy()).success) != (steps.success[step] == 1):
                raise _diverged(trial, step)
        yield len(steps.state), env, scene

    def replay(self, trial: Trial, fingerprint: str, steps: Steps) -> bytes:
        """Film a stored trial."""
        video = None
        for step, env, _ in self.walk(trial, fingerprint, steps):
            video = video or self._video(env)
            if step % video.stride == 0 or step == len(steps.state):
                video.add(video_frame(env))
        assert video is not None
        return video.finish()

    def spare(self, task: str, condition: Condition, start: Start) -> tuple[Environment, Scene]:
        """A second environment at this start, in which to try things while a trial is running."""
        prepared = self._spares.reset(task, condition, start)
        return prepared.env, prepared.scene

    def discard(self, task: str) -> None:
        """After a fault, nothing says what state an environment is in."""
        self.wardrobe.discard(task)
        self._spares.discard(task)

    def close(self) -> None:
        self.wardrobe.close()
        self._spares.close()

    def _reset(self, trial: Trial, filmed: bool) -> Prepared:
        self._pulse.beat(Phase.SETTING_UP)
        prepared = self.wardrobe.reset(trial.task, trial.condition, trial.start)
        self._pulse.fingerprint = prepared.fingerprint
        env = prepared.env
        if filmed and self._has_axes and hasattr(env, "film") and env.spec.cameras:
            return replace(prepared, env=WithViews(env))
        return prepared

    def _video(self, env: Environment) -> Video:
        """A study with axes has a video for each, so these get half as many frames."""
        hz = env.spec.control_hz
        return Video(hz, self._stride or usual_stride(hz) * (2 if self._has_axes else 1))

    def _mapping(self, entry: PolicyEntry, task: str, spec: Spec) -> Mapping:
        if (entry.name, task) not in self._mappings:
            self._mappings[entry.name, task] = build_mapping(entry.mapping or (), spec)
        return self._mappings[entry.name, task]

    def _episode(
        self,
        attempt: Attempt,
        player: Player,
        submit: Submit,
        env: Environment,
        scene: Scene,
        video: Video | None,
    ) -> Episode:
        trial, entry, delay = attempt.trial, player.entry, attempt.trial.condition.delay
        mapping = self._mapping(entry, trial.task, env.spec)
        assert mapping.spec.action is not None
        size = mapping.spec.action.size
        beat: Callable[[], None] = partial(self._pulse.beat, Phase.SIMULATING)
        return Episode(
            env=env,
            senses=Senses(env, player.traits, mapping, trial.task, scene.instruction, video),
            session=Session(submit, attempt.key, trial.policy_seed, size),
            queue=ActionQueue(entry.action_steps, entry.ensemble, bool(delay and delay.overlapped)),
            mapping=mapping,
            clock=SimulatedClock(env.spec.control_hz, delay, player.warm_latency_ms, beat),
            trace=Trace(size),
        )


def _collect_last_call(episode: Episode) -> None:
    """An answer still on its way must not be left for the next trial to find."""
    if episode.pending is not None:
        with suppress(RobotrialError):
            episode.pending.actions()
            episode.trace.add_call(episode.pending, NEVER_ARRIVED)


def _check_senses(name: str, traits: Traits, env: Environment) -> None:
    needs = {"raw": traits.privileged, "depth": traits.depth, "calibration": traits.depth}
    for method, needed in needs.items():
        if needed and not hasattr(env, method):
            raise InputError(f"{name!r} needs the environment's {method}(), which it lacks.")


def _diverged(trial: Trial, step: int) -> InputError:
    return InputError(
        f"The replay of trial {trial.id} departs from the stored one at step {step}, so a video "
        "would not show what happened. Use the same simulator version and machine type, or run "
        "the study with --video all."
    )
