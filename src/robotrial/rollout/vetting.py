"""A few calls of a policy before any trial, to catch what would make its rate wrong."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from robotrial.core.errors import InputError, PolicyFault, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.core.policy import Observation
from robotrial.core.records import Finding
from robotrial.core.spec import Array, Layout, Spec
from robotrial.core.study import PolicyEntry
from robotrial.policies.identity import Identity, identify, watch_weights
from robotrial.policies.model import Model
from robotrial.rollout.session import shape_problem

PROBES = 3
_SEED = 1
# Wide enough for a GPU's reordered sums, and far below a mix-up between trials.
_TOLERANCE = 5e-3

_Fact = tuple[str, object, object]


@dataclass(frozen=True)
class Vetting:
    identity: Identity
    stateless: bool
    chunk_steps: int | None
    """None if every probe ended in the policy's own fault, which the trials will show."""
    warmup_ms: tuple[float, ...]
    warm_latency_ms: float
    findings: tuple[Finding, ...]


@dataclass
class _Prober:
    name: str
    answer: Callable[[Sequence[Request]], list[Answer]]
    observes: bool
    action_size: int
    answers: list[Answer] = field(default_factory=list)
    _trials: count[int] = field(default_factory=count)

    def new_trial(self) -> tuple[str, int]:
        return "probe", next(self._trials)

    def ask(self, *observations: Observation, trial: object = None, seed: int = _SEED) -> Array:
        """The chunks of one batch, stacked. Each is a new trial unless `trial` is given."""
        requests = [
            Request(trial or self.new_trial(), seed, copy.deepcopy(observation), seen)
            for observation in observations
            for seen in [((copy.deepcopy(observation), None),) if self.observes else ()]
        ]
        chunks = []
        for answer in self.answer(requests):
            if isinstance(answer.actions, RobotrialError):
                raise answer.actions
            if problem := shape_problem(answer.actions, self.action_size):
                raise InputError(
                    f"{self.name!r} does not fit this environment. {problem} "
                    "Check that it was built for it, or give it a `mapping`."
                )
            chunks.append(answer.actions)
            self.answers.append(answer)
        return np.stack([chunk[0] for chunk in chunks])


def vet(
    entry: PolicyEntry,
    model: Model,
    answer: Callable[[Sequence[Request]], list[Answer]],
    spec: Spec,
    observations: Sequence[Observation],
) -> Vetting:
    """`answer` is the model's, under a watch for hangs. `spec` is as the policy sees it."""
    assert spec.action is not None
    prober = _Prober(entry.name, answer, model.traits.observes, spec.action.size)
    stateless = model.traits.stateless
    findings: list[Finding] = []
    with watch_weights() as opened:  # some policies load on their first call
        usable = [each for each in observations if _answers(prober, each)]
    model.weights += opened
    model.end_trial()
    if len(usable) == len(observations) and not model.traits.remote:
        try:
            stateless, findings = _check_isolation(prober, entry, model, *usable)
        except PolicyFault:
            stateless = False  # unproven, and one trial at a time is always right
    warm = [each.latency_ms + each.transit_ms for each in prober.answers if not each.warmup]
    return Vetting(
        identity=identify(entry, model),
        stateless=stateless,
        chunk_steps=max((len(np.asarray(each.actions)) for each in prober.answers), default=None),
        warmup_ms=tuple(round(each.latency_ms, 3) for each in prober.answers if each.warmup),
        warm_latency_ms=float(np.median(warm or [0.0])),
        findings=tuple(findings),
    )


def check_spec(name: str, expected: Spec, offered: Spec) -> None:
    """Refuse what both sides declare and disagree on. What either leaves unknown passes."""
    facts: list[_Fact] = [("control rate", expected.control_hz, offered.control_hz)]
    facts += _layout_facts("action", expected.action, offered.action)
    facts += _layout_facts("state", expected.state, offered.state)
    sizes = [
        (f"size of camera {camera!r}", tuple(size), tuple(offered.cameras[camera]))
        for camera, size in expected.cameras.items()
        if camera in offered.cameras
    ]
    for what, wanted, given in (*facts, *sizes):
        if wanted is not None and given is not None and wanted != given:
            raise InputError(
                f"{name!r} expects the {what} to be {wanted}, but here it is {given}. "
                "Set the environment's --env-arg to match, or give the policy a `mapping`."
            )


def _layout_facts(kind: str, wanted: Layout | None, given: Layout | None) -> list[_Fact]:
    if wanted is None or given is None:
        return []
    facts: list[_Fact] = [(f"{kind} size", wanted.size, given.size)]
    theirs, ours = ([part.name for part in layout.parts] for layout in (wanted, given))
    if sorted(theirs) == sorted(ours):
        facts.append((f"order of the {kind}", theirs, ours))
    at = {(place.start, place.stop): part for part, place in given.slices()}
    for part, place in wanted.slices():
        if twin := at.get((place.start, place.stop)):
            facts += [
                (f"{key} of {kind} part {twin.name!r}", getattr(part, key), getattr(twin, key))
                for key in ("unit", "mode", "rotation", "gripper")
            ]
    return facts


def _answers(prober: _Prober, observation: Observation) -> bool:
    try:
        prober.ask(observation)
    except PolicyFault:
        return False
    return True


def _same(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() <= _TOLERANCE * max(np.abs(first).max(), 1e-6))


def _check_isolation(
    prober: _Prober,
    entry: PolicyEntry,
    model: Model,
    a: Observation,
    b: Observation,
    c: Observation,
) -> tuple[bool, list[Finding]]:
    """Whether trials may share the model, and anything found on the way."""
    trial = prober.new_trial()
    first = prober.ask(a, trial=trial)
    prober.ask(b, trial=trial)
    if model.traits.stateless and not _same(first, prober.ask(a, trial=trial)):
        message = (
            f"{entry.name!r} is declared stateless or has act_batch, but its answers depend on "
            "earlier calls, so it served one trial at a time."
        )
        return False, [Finding(code="policy_not_stateless", severity="warning", message=message)]
    if not _same(first, prober.ask(a)):
        message = (
            f"{entry.name!r} answers the same observation differently after the same reset: it "
            "keeps state between trials, such as queued actions, or has unseeded randomness. "
            "Clear and seed both in reset(seed)."
        )
        return False, [Finding(code="policy_not_repeatable", severity="warning", message=message)]
    if model.traits.batches:
        _check_batches(prober, first, a, b, c)
    return model.traits.stateless, []


def _check_batches(
    prober: _Prober, alone: Array, a: Observation, b: Observation, c: Observation
) -> None:
    # A sampler draws other noise in a batch than alone, but never other noise for other neighbours.
    ab, ac, cb = prober.ask(a, b), prober.ask(a, c), prober.ask(c, b)
    agree = _same(ab[0], ac[0]) and _same(ab[1], cb[1])
    if _same(alone, prober.ask(a, seed=_SEED + 1)):
        agree = agree and _same(alone[0], ab[0]) and _same(prober.ask(b)[0], ab[1])
    if not agree:
        raise InputError(
            f"In act_batch of {prober.name!r}, a trial's action depends on the rest of its batch, "
            "or differs from act's. Look for a shared instruction, a mixed-up index or a model "
            "left in training mode; or set `stateless: false` to call act alone."
        )
