"""Every figure that the terminal, the report and `--json` show. Rates are fractions."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from robotrial.core.agreement import Agreement, Training
from robotrial.core.checks import CheckResult
from robotrial.core.offline import OfflineResult
from robotrial.core.overview import Overview
from robotrial.core.probes import WorldResult
from robotrial.core.real import RealResult
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord, Provenance, Record

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "undecided", "not_comparable"]


class Rate(Record):
    """Successes among scored trials. `rate` and `interval` are None where there are none."""

    trials: int
    successes: int
    rate: float | None
    interval: Interval | None
    unscored: int = 0
    """Planned trials with no outcome: rig faults, and trials not run yet."""
    worst_case: float | None = None
    best_case: float | None = None
    """The rate if every unscored trial failed, or succeeded. None if there is none."""


class WeightedRate(Record):
    """The mean of the tasks' rates."""

    rate: float
    interval: Interval


class StageRate(Rate):
    """The trials that got at least this far."""

    stage: str


class TaskResult(Rate):
    """One policy on one task."""

    task: str
    progress: float | None = None
    funnel: tuple[StageRate, ...] = ()
    failures: dict[str, int] = {}


class Latency(Record):
    """Milliseconds a call, warm-up apart."""

    p50: float
    p95: float
    calls: int
    warmup: float | None = None
    """The slowest warm-up call."""
    under_load: bool | None = None
    """Whether other workers ran meanwhile."""


class TimeToSuccess(Record):
    """The restricted mean: a failure counts as the step limit."""

    mean: float
    interval: Interval | None
    unit: Literal["s", "steps"]
    curve: tuple[tuple[float, float], ...] = ()
    """(time, share of trials solved by then), thinned for drawing."""


class Result(Rate):
    """One policy under one condition, pooled over tasks."""

    policy: str
    condition: str
    interval_method: str
    distinct_starts: int | None = None
    task_weighted: WeightedRate | None = None
    progress: float | None = None
    progress_interval: Interval | None = None
    funnel: tuple[StageRate, ...] = ()
    """Pooled, where every task has the same stages; otherwise see `by_task`."""
    failures: dict[str, int] = {}
    policy_errors: int = 0
    collisions: int | None = None
    interventions: int | None = None
    time_to_success: TimeToSuccess | None = None
    latency_ms: Latency | None = None
    by_task: tuple[TaskResult, ...] = ()
    group: str | None = None
    """With three policies or more: those that share a letter cannot be told apart."""


class Difference(Record):
    """Candidate minus baseline. The figures are None where nothing can be compared."""

    difference: float | None
    difference_interval: Interval | None
    p_value: float | None
    verdict: Verdict

    @property
    def direction_only(self) -> bool:
        """Whether the test has decided while the more cautious interval still holds 0."""
        if self.difference_interval is None or self.verdict not in ("better", "worse"):
            return False
        low, high = self.difference_interval
        return low <= 0 <= high


class TaskDifference(Difference):
    """On one task, with Holm's correction over the tasks."""

    task: str


class Disagreement(Record):
    """A shared start on which one policy succeeded and the other failed."""

    task: str
    start: str | None
    winner: str
    baseline_row: int
    candidate_row: int
    """Values of the `row` column of the analysed trial table."""


class Comparison(Difference):
    """A candidate against a baseline on the pooled success rate. `p_value` is Holm-adjusted."""

    baseline: str
    candidate: str
    condition: str = "nominal"
    paired: bool
    design: Literal["paired", "unpaired", "clustered"]
    design_reason: str
    method: str
    sentence: str
    """The verdict in plain words."""
    relative_lift: float | None = None
    relative_lift_interval: Interval | None = None
    task_weighted: Difference | None = None
    progress: Difference | None = None
    time_to_success: Difference | None = None
    """In the unit of the results' `time_to_success`. Better means sooner."""
    by_task: tuple[TaskDifference, ...] = ()
    trials_needed: int | None = None
    """If undecided: trials for each policy in a new study that would detect this difference."""
    differs_in: tuple[str, ...] = ()
    unknown_factors: tuple[str, ...] = ()
    unknown_protocol: tuple[str, ...] = ()
    """Facts of the protocol that are not known to be the same on both sides."""
    attribution: str = ""
    """In plain words: what the difference can, and cannot, be credited to."""
    baseline_only: int | None = None
    candidate_only: int | None = None
    """Shared starts that only this side solved."""
    disagreements: tuple[Disagreement, ...] = ()
    """The first of those starts in plan order, up to a limit."""
    stopped_after: int | None = None
    """Pairs counted when a sequential test decided."""


class TechniqueComparison(Difference):
    """Two groups of checkpoints, with training seeds as the replicates."""

    baseline: tuple[str, ...]
    candidate: tuple[str, ...]
    differs_in: tuple[str, ...]
    sentence: str


class Effect(Difference):
    """A condition against nominal, for one policy."""

    policy: str
    condition: str
    axis: str
    level: float | str | None
    unit: str | None = None
    paired: bool = True


class AxisLevel(Rate):
    """One level, over the trials that count against the policy."""

    condition: str
    level: float | str | None
    left_out: int = 0
    """Starts that the expert solved as they were, and failed at this level."""
    expert: tuple[int, int] | None = None
    """Its successes and trials here, where it was run."""
    solvable: bool | None = None
    """False where the expert lost over half of its successes: the level is then not tested."""


class AxisResult(Difference):
    """Each start's mean over the levels, less nominal. `p_value` is Holm-adjusted over the axes."""

    axis: str
    family: str | None
    unit: str | None
    nominal_level: float | None
    probe: bool
    changed: int
    """How many things changed at once. Above two, the effect is not attributable."""
    paired: bool
    starts: int
    levels: tuple[AxisLevel, ...]
    breaks_at: str | None
    """The mildest condition from which success stays at or below half of nominal."""
    could_have_missed: float | None
    """If undecided: the largest drop that the interval still allows."""
    failures: dict[str, float]
    """The share of the levels' trials in each class."""
    sentence: str = ""


class Interaction(Difference):
    """Both changes together, less the sum of their single effects."""

    axis: str
    sentence: str


class Sweep(Record):
    """One policy on every axis, the largest drop first."""

    policy: str
    nominal_rate: float | None
    nominal_failures: dict[str, float]
    axes: tuple[AxisResult, ...]
    interactions: tuple[Interaction, ...] = ()
    sentences: tuple[str, ...] = ()


class Gate(Record):
    """One requirement on one policy."""

    policy: str
    requirement: str
    outcome: Literal["pass", "fail", "undecided"]
    sentence: str


class Layer(Record):
    """One of the four layers of evidence."""

    number: int
    name: str
    present: bool
    measures: str
    cannot_prove: str


class Source(Record):
    """Where some of the trials came from. `policies` carry the names used in this summary."""

    name: str
    folder: Path | None = None
    layer: Literal["simulation", "real"] | None = None
    policies: tuple[PolicyRecord, ...]
    protocol: ProtocolRecord
    provenance: Provenance


class Summary(Record):
    """Everything found, as a pure function of what was stored."""

    complete: bool
    overview: Overview | None = None
    """The first screen. None for a table of rates, which holds no evidence of its own."""
    results: tuple[Result, ...]
    comparisons: tuple[Comparison, ...] = ()
    techniques: tuple[TechniqueComparison, ...] = ()
    effects: tuple[Effect, ...] = ()
    axes: tuple[Sweep, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    offline: tuple[OfflineResult, ...] = ()
    agreement: tuple[Agreement, ...] = ()
    training: tuple[Training, ...] = ()
    world: tuple[WorldResult, ...] = ()
    real: tuple[RealResult, ...] = ()
    gates: tuple[Gate, ...] = ()
    findings: tuple[Finding, ...] = ()
    layers: tuple[Layer, ...] = ()
    sources: tuple[Source, ...] = ()
    report: Path | None = None
    """The HTML page, where one was written."""
