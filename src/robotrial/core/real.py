"""Real-robot trials: what a study says of them, and what they add to a summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, JsonValue, model_validator

from robotrial.core.errors import InputError, unknown
from robotrial.core.fields import Amount, Count, Listed
from robotrial.core.records import Record

Mode = Literal["driven", "manual", "rehearsal"]
BLIND = "all policies"
"""What stands for every trial's policy until the study is unblinded."""

_Finite = Annotated[float, Field(allow_inf_nan=False)]
_Positive = Annotated[Amount, Field(gt=0)]
_Seconds = Annotated[_Positive, Field(le=3600)]
_Text = Annotated[str, Field(min_length=1, max_length=1000)]
_Texts = Annotated[tuple[_Text, ...], Listed, Field(max_length=50)]
_Numbers = Annotated[tuple[_Finite, ...], Listed]
Command = _Text | Annotated[tuple[str, ...], Field(min_length=1)]

_unlocked = ContextVar("unlocked", default=False)


class Hardware:
    """The base of an environment class that moves a real robot. Only `real` can build one.

    Other commands probe, reset and replay their environment with nobody watching.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if not _unlocked.get():
            raise InputError(
                f"{cls.__name__} is a real robot, which only `robotrial real` may move. "
                "Use that command, or name a simulator."
            )
        return super().__new__(cls)

    @staticmethod
    @contextmanager
    def unlocked() -> Iterator[None]:
        """Within this block, such a class can be built by hand."""
        token = _unlocked.set(True)
        try:
            yield
        finally:
            _unlocked.reset(token)


class _Keys(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: object) -> object:
        for key in value if isinstance(value, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key under `real`:", str(key), cls.model_fields)
        return value


class Limit(_Keys):
    """How far one part of the action may go: one number for all its dimensions, or one for each."""

    low: _Numbers | None
    high: _Numbers | None
    """Of the position. None only for a delta whose position the state does not hold."""
    step: Annotated[tuple[_Positive, ...], Listed]


class RealTask(_Keys):
    """One task. What it leaves out comes from `RealSetup`."""

    instruction: Annotated[str, Field(max_length=1000)] = ""
    stages: _Texts | None = None
    checklist: _Texts = ()
    starts: Annotated[tuple[_Text, ...], Listed] = ()
    """How to lay out each start, in words."""
    seconds: _Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        return {"instruction": value} if isinstance(value, str) else value


class ManualCondition(_Keys):
    """A level of an axis that a person sets up."""

    axis: _Text
    level: _Finite | _Text
    unit: _Text | None = None
    family: Literal["object", "layout", "scene", "camera", "task", "embodiment"] | None = None
    set_up: _Text | None = None
    """What the checklist tells the operator to do."""

    @property
    def name(self) -> str:
        level = self.level if isinstance(self.level, str) else f"{self.level:g}"
        return " ".join(filter(None, (self.axis, level, self.unit)))


class RealSetup(_Keys):
    """The `real` key of a study. docs/real.md explains each of its own."""

    mode: Mode = "driven"
    env: Any = None
    """The robot, where the study's own `env` is a simulator for `run`."""
    env_args: dict[str, JsonValue] = {}
    trials: Count | None = None
    tasks: Annotated[dict[_Text, RealTask], Field(max_length=1000)] = {}
    seconds: _Seconds = 60.0
    stages: _Texts = ()
    checklist: _Texts = ()
    failures: _Texts = ("missed_grasp", "dropped", "wrong_object", "collision", "stalled", "other")
    conditions: Annotated[tuple[ManualCondition, ...], Listed, Field(max_length=100)] = ()
    cameras: Annotated[dict[str, _Text], Field(max_length=8)] = {}

    control_hz: Annotated[_Positive, Field(le=1000)] | None = None
    limits: dict[str, Limit] = {}
    home: dict[str, _Numbers] = {}
    patience: _Seconds = 2.0
    stale_after: _Seconds = 0.5
    lost_after: _Seconds = 1.5

    command: Command | dict[str, Command] | None = None
    interrupt: bool = True


class Tail(Record):
    """Milliseconds from asking a policy until its answer is back, warm-up apart."""

    calls: int
    p50: float
    p95: float
    p99: float
    worst: float


class Conduct(Record):
    """How one policy behaved in all its attempts, voided ones too. None is not measured."""

    policy: str
    attempts: int
    hours: float
    interventions: int
    interventions_per_hour: float | None
    interventions_per_hour_interval: tuple[float, float] | None
    assisted: int
    """Trials completed only with a person's help, which count as failures."""
    collisions: int
    voids: int
    corrections: int
    holds: dict[str, int]
    """Attempts that a safety rule ended, by cause."""
    clipped_share: float | None
    waiting_share: float | None
    """Of the steps: those that a limit changed, and those held for want of an action."""
    control_hz: float | None
    on_time_share: float | None
    latency_ms: Tail | None


class Amendment(Record):
    """A void or a correction."""

    kind: Literal["void", "correction"]
    trial: int
    attempt: int
    policy: str
    change: str
    reason: str
    by: str
    after_unblinding: bool = False


class Agreement(Record):
    """A second scorer against the verdicts that stood when they watched the videos."""

    scorer: str
    trials: int
    agreed: int
    kappa: float | None
    kappa_interval: tuple[float, float] | None
    disputed: tuple[int, ...]


class Spell(Record):
    """A run of consecutive starts, with all policies pooled."""

    began: str
    trials: int
    successes: int


class Drift(Record):
    """Success in the later half of each day's starts minus that in the earlier half."""

    difference: float | None
    p_value: float | None
    spells: tuple[Spell, ...]


class Unblinding(Record):
    at: str
    by: str
    reason: str | None = None


class RealResult(Record):
    """What one real-robot study adds to the usual results."""

    source: str
    mode: Mode
    unblinded: Unblinding | None
    planned_hz: float | None
    conduct: tuple[Conduct, ...]
    amendments: tuple[Amendment, ...]
    agreement: tuple[Agreement, ...]
    drift: Drift | None
