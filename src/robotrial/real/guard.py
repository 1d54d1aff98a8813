"""The one door to a real robot: every action passes the limits, and any doubt holds the arm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.core.environment import Incident, Scene, Start, Step
from robotrial.core.errors import PolicyFault, RobotrialError
from robotrial.core.spec import Array, Image, Spec
from robotrial.core.user_code import explain
from robotrial.real.cameras import FreezeWatch
from robotrial.real.controls import Controls, DeviceFault, StaleObservation
from robotrial.real.limits import Envelope
from robotrial.rollout.clock import Timer
from robotrial.rollout.senses import checked_frame, video_frame

CLIPPED, HELD = "clipped", "held"


@contextmanager
def device_faults() -> Iterator[None]:
    """Whatever the robot's own code raises is a fault of the rig."""
    try:
        yield
    except DeviceFault:
        raise
    except TimeoutError as error:  # how LeRobot's cameras say that a frame is old
        raise StaleObservation(explain(error)) from error
    except Exception as error:
        own = isinstance(error, RobotrialError)
        raise DeviceFault(str(error) if own else explain(error)) from error


class Guard:
    """An environment around the robot's. Outside `moving`, it can only be looked at."""

    def __init__(
        self,
        env: Any,
        spec: Spec,
        envelope: Envelope,
        timer: Timer,
        stale_after: float,
        simulated: bool,
    ) -> None:
        self.env = env
        self.spec = spec
        self.envelope = envelope
        self.clipped_steps = 0
        self._timer, self._stale_after, self._simulated = timer, stale_after, simulated
        self._freezes = FreezeWatch(timer, stale_after)
        self._controls: Controls | None = None
        self._state: Array | None = None
        self._measured_at = 0.0
        self._last: Array | None = None
        self._held: Array | None = None
        self._clipping = False
        self._drawn: Sequence[Image] = ()

    def __getattr__(self, name: str) -> Any:
        if name in ("raw", "depth", "calibration"):
            return getattr(self.env, name)
        raise AttributeError(name)

    @contextmanager
    def moving(self, controls: Controls) -> Iterator[None]:
        """However the block ends, the last thing that the robot is sent is a hold."""
        self._controls = controls
        self.clipped_steps, self._clipping, self._held = 0, False, None
        try:
            yield
        finally:
            self._controls = None
            self._hold_now()

    def reset(self, start: Start) -> Scene | None:
        assert self._controls is not None, "only the operator resets"
        self._last, self._state, self._drawn = None, None, ()
        with device_faults():
            scene = self.env.reset(start)
        return scene if isinstance(scene, Scene) else None

    def state(self) -> Array:
        assert self.spec.state is not None
        asked_at = self._timer.now()
        with device_faults():
            state = np.array(self.env.state(), dtype=np.float64)
        if state.shape != (self.spec.state.size,) or not np.isfinite(state).all():
            raise DeviceFault(f"The robot's state is not {self.spec.state.size} finite numbers.")
        self._state, self._measured_at = state, asked_at
        return state

    def render(self, camera: str) -> Image:
        with device_faults():
            frame = checked_frame(self.env.render(camera), f"render({camera!r})")
        if not self._simulated:
            self._freezes.check({camera: frame})
        return frame

    def frames(self) -> Sequence[Image]:
        """What people are shown of this moment."""
        if self._simulated and hasattr(self.env, "film"):
            with device_faults():  # a simulator that stands still need not be drawn again
                self._drawn = self._drawn or [video_frame(self.env)]
            return self._drawn
        return [self.render(camera) for camera in self.spec.cameras]

    def hold(self, state: Array, last: Array | None = None) -> Array:
        """Measured once: a target that followed the arm would let it sink under its weight."""
        if self._held is None:
            self._held = self.envelope.hold(state, self._last)
        return self._held

    def step(self, action: Array) -> Step:
        controls, state = self._controls, self._state
        assert controls is not None, "only the operator starts a motion"
        assert state is not None
        if not self._simulated and self._timer.now() - self._measured_at > self._stale_after:
            raise StaleObservation(f"The robot took over {self._stale_after:g} s to observe.")
        if not np.isfinite(action).all():
            raise PolicyFault("The policy's action has NaN or infinite values after its mapping.")
        own = []
        if halted := controls.must_hold():
            safe = self.hold(state)
            own.append(Incident(HELD, str(controls.cause)))
        elif self._held is not None and np.array_equal(action, self._held):
            safe = self._held
        else:
            safe, self._held = self.envelope.clip(action, state, self._last), None
            own += self._note_clipping(action, safe)
        result = self._accept(self._send(safe), safe)
        while controls.incidents:
            own.append(controls.incidents.popleft())
        return replace(result, incidents=(*result.incidents, *own), done=result.done or halted)

    def _note_clipping(self, asked: Array, safe: Array) -> list[Incident]:
        assert self.spec.action is not None
        changed = np.flatnonzero(asked != safe)
        began, self._clipping = len(changed) and not self._clipping, bool(len(changed))
        self.clipped_steps += self._clipping
        labels = self.spec.action.labels()
        return [Incident(CLIPPED, ", ".join(labels[each] for each in changed))] if began else []

    def _send(self, action: Array) -> object:
        self._last, self._drawn = action, ()
        with device_faults():
            return self.env.step(action.copy())

    def _accept(self, result: object, action: Array) -> Step:
        """The next hold and the record both go by what the robot says that it executed."""
        if isinstance(result, Step):
            with suppress(TypeError, ValueError):
                executed = np.array(result.executed, dtype=np.float64, ndmin=1)
                if executed.shape == action.shape and np.isfinite(executed).all():
                    self._last = executed
                    return replace(result, executed=executed)
        raise DeviceFault(
            f"The robot's step() must give a robotrial.Step whose `executed` is {action.size} "
            "finite numbers: the action as it was sent."
        )

    def _hold_now(self) -> None:
        if self._simulated:
            return
        with suppress(DeviceFault):  # then the last good reading, one tick old, has to do
            self.state()
        if self._state is None:
            return
        hold = self.hold(self._state)
        try:
            result = self._send(hold)
        except DeviceFault as fault:
            raise DeviceFault(
                f"The robot could not be told to hold: use its emergency stop. {fault}"
            ) from None
        self._accept(result, hold)
