"""Driven trials: the one loop, against the wall clock, behind the guard."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from robotrial.core.environment import Task
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.events import ON_TIME_MS, Cause, Ended, Event, Guarded
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.core.real import RealSetup
from robotrial.core.spec import Array, Image, Spec
from robotrial.core.steps import Steps
from robotrial.core.study import Study
from robotrial.core.trial import Trial
from robotrial.core.user_code import explain
from robotrial.envs.user import close
from robotrial.real.cameras import Webcams
from robotrial.real.controls import Controls, DeviceFault, Played, Show
from robotrial.real.design import Brief, briefs_of
from robotrial.real.guard import HELD, Guard, device_faults
from robotrial.real.limits import Envelope
from robotrial.real.pictures import Recorder
from robotrial.real.players import Contestant
from robotrial.real.robots import Robot, at_rate
from robotrial.rollout.chunks import HardwareQueue
from robotrial.rollout.clock import Metronome, RealClock, Timer
from robotrial.rollout.loop import Episode
from robotrial.rollout.scoring import Attempt, Rules, policy_error
from robotrial.rollout.senses import Senses
from robotrial.rollout.session import Session
from robotrial.rollout.trace import Trace
from robotrial.rollout.vetting import PROBES
from robotrial.transforms import Mapping

_HOMING_PACE = 0.25
"""Of the largest step."""
_HOMING_SECONDS, _SETTLING_SECONDS = 60.0, 0.5
_LAST_CALL_SECONDS = 10.0
_SEALED = "The policy's process or server failed. The details are sealed until unblinding."


class DrivenRobot:
    """Connects, loads the policies, and moves nothing until it is asked to."""

    resets = True

    def __init__(self, study: Study, setup: RealSetup, robot: Robot, timer: Timer) -> None:
        self._study, self._setup, self._robot, self._timer = study, setup, robot, timer
        self._simulated = setup.mode == "rehearsal"
        self._devices = ExitStack()
        self.players: dict[str, Contestant] = {}
        if robot.check:
            self._envelope(robot.check())
        try:
            self.reconnect()
            self.protocol = robot.described(self._guard.spec)
            for entry in study.policies:
                self.players[entry.name] = Contestant(study, entry, self._guard.spec, self._probes)
        except BaseException:
            self.close()
            raise

    def reconnect(self) -> None:
        setup = self._setup
        with device_faults():
            self._devices.close()
            env = self._robot.connect()
        self._devices.callback(close, env)
        spec, envelope, self._home = self._envelope(getattr(env, "spec", None))
        self._guard = Guard(env, spec, envelope, self._timer, setup.stale_after, self._simulated)
        self._webcams = Webcams(setup, self._timer)
        self._devices.callback(self._webcams.close)

    def close(self) -> None:
        try:
            with device_faults():
                self._devices.close()
        finally:
            for player in self.players.values():
                player.close()

    def look(self) -> Sequence[Image]:
        self._guard.state()
        return self._frames()

    def reset(self, trial: Trial, controls: Controls, show: Show) -> str:
        for player in self.players.values():
            player.revive()
        if controls.must_hold():
            return ""
        with self._guard.moving(controls):
            if self._home is not None:
                self._go_home(self._home, controls, show)
                return ""
            scene = self._guard.reset(trial.start)
        return scene.instruction if scene else ""

    def play(self, attempt: Attempt, brief: Brief, controls: Controls, show: Show) -> Played:
        player, task = self.players[attempt.trial.policy], brief.task(self._hz)
        recorder, process = Recorder(self._hz), player.process
        assert process is not None, "the reset revived it"
        episode = self._episode(attempt, brief, player, controls, recorder, show)
        cause, shown, sealed = self._run(episode, task, controls)
        seconds, steps = controls.elapsed(), episode.trace.steps()
        video = recorder.finish()
        usable = process.end_trial(
            self._setup.patience + (0 if cause == "policy_fault" else _LAST_CALL_SECONDS)
        )
        output = process.output()
        if not usable:
            player.close()
        trial, number = attempt.key
        ended = Ended(trial=trial, attempt=number, cause=cause, seconds=seconds, error=shown)
        if steps is None:
            rollout = policy_error(attempt, task, sealed or "").rollout
            return Played(ended, video, [rollout] if sealed else [], output)
        sensed = [
            (kind, float(steps.time[step]))
            for step, kind, detail in steps.incidents
            if kind in task.incidents and detail != "operator"
        ]
        events = self._sealed_events(attempt, task, steps, sealed)
        return Played(_timed(ended, steps, self._hz), video, events, output, steps, sensed)

    @property
    def _hz(self) -> float:
        assert self._guard.spec.control_hz
        return self._guard.spec.control_hz

    def _envelope(self, declared: object) -> tuple[Spec, Envelope, Array | None]:
        spec = at_rate(declared, self._setup)
        envelope = Envelope(spec, self._setup.limits)
        homes = self._robot.homes or self._setup.home
        return spec, envelope, envelope.pose(self._setup.home) if homes else None

    def _frames(self) -> Sequence[Image]:
        return [*self._guard.frames(), *self._webcams.frames()]

    def _probes(self, traits: Traits, mapping: Mapping) -> list[Observation]:
        if traits.privileged and not hasattr(self._guard, "raw"):
            raise InputError("A privileged policy needs the robot's raw(), which it lacks.")
        brief, observations = next(iter(briefs_of(self._setup).values())), []
        for _ in range(PROBES):
            senses = Senses(self._guard, traits, mapping, brief.name, brief.instruction)
            senses.look(0, None)
            observations.append(senses.observe()[0])
        return observations

    def _go_home(self, pose: Array, controls: Controls, show: Show) -> None:
        guard, beat = self._guard, Metronome(self._hz, self._timer, controls.halt)
        toward = partial(guard.envelope.toward, pose, pace=_HOMING_PACE)
        sent, on_the_way = guard.hold(guard.state()), 0.0
        while not controls.must_hold() and beat.elapsed() < on_the_way + _SETTLING_SECONDS:
            guard.state()
            sent = guard.step(toward(sent)).executed
            # Within a step of it, since a driver may round what it sends to its encoder's ticks.
            if not np.array_equal(toward(sent), pose):
                on_the_way = beat.elapsed()
            if on_the_way > _HOMING_SECONDS:
                raise DeviceFault("The arm did not reach `real.home`. Is something in its way?")
            show(self._frames())
            beat.tick()

    def _episode(
        self,
        attempt: Attempt,
        brief: Brief,
        player: Contestant,
        controls: Controls,
        recorder: Recorder,
        show: Show,
    ) -> Episode:
        guard, mapping, process = self._guard, player.mapping, player.process
        assert process is not None
        assert mapping.spec.action is not None
        size, steps = mapping.spec.action.size, itertools.count()

        def film() -> None:
            if next(steps) % recorder.stride == 0:
                frames = self._frames()
                recorder.add(frames)
                show(frames)

        def answered(seconds: float) -> bool:
            return process.answered(0.0 if controls.halt.is_set() else seconds)

        queue = HardwareQueue(player.action_steps, player.ensemble)
        patience = self._study.timeout, self._setup.patience
        beat = Metronome(self._hz, self._timer, controls.halt)
        return Episode(
            env=guard,
            senses=Senses(guard, player.traits, mapping, brief.name, brief.instruction),
            session=Session(process.submit, attempt.key, attempt.trial.policy_seed, size),
            queue=queue,
            mapping=mapping,
            clock=RealClock(beat, queue, answered, patience, film),
            trace=Trace(size),
            hold=guard.hold,
        )

    def _run(
        self, episode: Episode, task: Task, controls: Controls
    ) -> tuple[Cause, str | None, str | None]:
        """Why it ended, the error that may be shown, and the one that may not."""
        try:
            with (
                nullcontext() if self._simulated else self._timer.punctual(),
                self._guard.moving(controls),
            ):
                episode.run(task.max_steps, stop_at_success=True)
        except DeviceFault as fault:
            return fault.cause, str(fault), None
        except PolicyFault as fault:
            return "policy_fault", None, str(fault)
        except Exception as error:
            return "rig_fault", _SEALED, explain(error)
        steps = episode.trace.steps()
        assert steps is not None
        if controls.cause and any(kind == HELD for _, kind, _ in steps.incidents):
            return controls.cause, None, None
        ran_out = len(steps.time) == task.max_steps and not episode.trace.done
        return "time_limit" if ran_out else "finished", None, None

    def _sealed_events(
        self, attempt: Attempt, task: Task, steps: Steps, error: str | None
    ) -> list[Event]:
        # A robot waits for the whole round trip, and its outcome is for a person to judge.
        calls = replace(steps.calls, latency_ms=steps.calls.latency_ms + steps.calls.transit_ms)
        unjudged = replace(steps, calls=calls, success=np.zeros(len(steps.time)))
        rollout = Rules("last_step", False).judge(attempt, task, unjudged, False, error).rollout
        unknown = ("success_any_step", "success_last_step", "solved_at_start")
        moving = np.maximum.accumulate(steps.call) >= 0
        guarded = Guarded(
            trial=attempt.trial.id,
            attempt=attempt.number,
            clipped_steps=self._guard.clipped_steps,
            waiting_steps=int((moving & (steps.call < 0)).sum()),
        )
        return [rollout.model_copy(update=dict.fromkeys(unknown)), guarded]


def _timed(ended: Ended, steps: Steps, hz: float) -> Ended:
    """A stop's hold goes out at once, and is no tick."""
    stopped = any(kind == HELD for _, kind, _ in steps.incidents)
    gaps = np.diff(steps.time[: -1 if stopped else None])
    return ended.model_copy(
        update={
            "steps": len(steps.time),
            "ticks": len(gaps),
            "ticks_seconds": float(gaps.sum()),
            "ticks_on_time": int((np.abs(gaps - 1 / hz) <= ON_TIME_MS / 1000).sum()),
        }
    )
