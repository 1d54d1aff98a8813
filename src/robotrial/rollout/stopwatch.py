"""Times one policy on the observations of real rollouts, with nothing else running."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.core.randomness import globals_restored
from robotrial.core.records import Provenance
from robotrial.core.seeds import derive_seed
from robotrial.core.steps import Calls
from robotrial.core.study import Study
from robotrial.core.trial import NOMINAL, Trial
from robotrial.rollout.casting import Role, cast
from robotrial.rollout.crew import Crew
from robotrial.rollout.dispatch import Dispatcher
from robotrial.rollout.footprint import Footprint, measure_footprint
from robotrial.rollout.provenance import gather_provenance
from robotrial.rollout.run import survey_environment
from robotrial.rollout.scoring import Attempt, Outcome
from robotrial.rollout.survey import Survey


@dataclass(frozen=True)
class Measurement:
    role: Role
    calls: list[Calls]
    control_hz: float | None
    footprint: Footprint
    provenance: Provenance


@dataclass
class _Tally:
    """Hands out trials until enough calls have been timed."""

    policy: str
    survey: Survey
    wanted: int
    calls: list[Calls] = field(default_factory=list)
    decided: bool = False
    _numbers: count[int] = field(default_factory=count)
    _timed: int = 0
    _running: bool = False

    def next_attempt(self, cost: Callable[[Trial], float]) -> Attempt | None:
        if self._running or self._timed >= self.wanted:
            return None
        self._running, number = True, next(self._numbers)
        task = self.survey.tasks[number % len(self.survey.tasks)]
        start = Start(number % (task.stored_starts or number + 1), derive_seed("timing", number))
        return Attempt(Trial(number, self.policy, task.name, NOMINAL, start), 1)

    def record(self, attempt: Attempt, outcome: Outcome) -> None:
        if outcome.rollout.error or outcome.steps is None:
            self.record_fault(attempt, outcome.rollout.error or "")
        else:
            self.calls.append(outcome.steps.calls)
            self._timed += int((~outcome.steps.calls.warmup).sum())
            self._running = False

    def record_fault(self, attempt: Attempt, error: str) -> None:
        raise InputError(f"{self.policy!r} could not be timed. {error}")


def measure(study: Study, calls: int) -> Measurement:
    """One worker, so the simulator always stands still while the policy is timed."""
    with globals_restored(), Crew(study, 1) as crew:
        survey = survey_environment(crew)
        [role] = cast(study, crew, survey.spec, scored=False)
        crew.enrol([role.player], survey.spec)
        tally = _Tally(role.record.name, survey, calls)
        Dispatcher(crew, [role], {task.name: task for task in survey.tasks}, tally).run()
        holder = role.hosts[0].process if role.hosts else crew.workers[0]
        footprint = holder.call("footprint") if holder else measure_footprint()
        provenance = gather_provenance(role.renderer, 1)
        return Measurement(role, tally.calls, survey.spec.control_hz, footprint, provenance)
