"""A few calls of a policy before any trial, to catch what would make its rate wrong."""

from __future__ import annotations

import copy
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter, process_time

import numpy as np

from robotrial.core.errors import InputError, PolicyFault, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.core.policy import Observation
from robotrial.core.records import Finding
from robotrial.core.spec import Array, Layout, Spec
from robotrial.core.study import PolicyEntry
from robotrial.policies.identity import Identity, identify, watch_weights
from robotrial.policies.members import has_own_generator, layer_in_training
from robotrial.policies.model import Model
from robotrial.rollout.carryover import ADD_RESET, Answerer, Audit, Precaution, Reload, same
from robotrial.rollout.session import shape_problem

PROBES = 3
_SEED = 1
# Far from both ends, so that a loaded machine does not change the answer.
_BUSY_SHARE = 0.15

_Fact = tuple[str, object, object]


@dataclass(frozen=True)
class Source:
    """Where the observations come from, in the words that messages use."""

    name: str
    unit: str
    setting: str


ENVIRONMENT = Source("environment", "trial", "Set the environment's --env-arg to match")
DATASET = Source(
    "dataset", "episode", "Choose the dataset's `state`, `action` and `cameras` to match"
)


@dataclass(frozen=True)
class Vetting:
    identity: Identity
    stateless: bool
    chunk_steps: int | None
    """None if every probe ended in the policy's own fault."""
    fault: str | None
    """The last such fault, if there was one."""
    warmup_ms: tuple[float, ...]
    warm_latency_ms: float
    findings: tuple[Finding, ...]
    precaution: Precaution
    computes: bool
    """Whether a call keeps a core busy, and does not merely wait."""


@dataclass
class _Prober:
    name: str
    answer: Answerer
    observes: bool
    action: Layout
    source: Source
    answers: list[Answer] = field(default_factory=list)
    fault: str | None = None
    busiest: float = 0.0
    """The most CPU time that a warm call took, as a share of its duration."""
    _trials: count[int] = field(default_factory=count)

    def new_trial(self) -> tuple[str, int]:
        return "probe", next(self._trials)

    def request(self, observation: Observation, trial: object = None, seed: int = _SEED) -> Request:
        seen = ((copy.deepcopy(observation), None),) if self.observes else ()
        return Request(trial or self.new_trial(), seed, copy.deepcopy(observation), seen)

    def ask(self, *observations: Observation, trial: object = None, seed: int = _SEED) -> Array:
        """The chunks of one batch, stacked. Each is a new trial unless `trial` is given."""
        requests = [self.request(observation, trial, seed) for observation in observations]
        chunks = []
        cpu, wall = process_time(), perf_counter()
        answers = self.answer(requests)
        if not answers[0].warmup:
            self.busiest = max(self.busiest, (process_time() - cpu) / (perf_counter() - wall))
        for answer in answers:
            if isinstance(answer.actions, RobotrialError):
                raise answer.actions
            if problem := shape_problem(answer.actions, self.action.size):
                raise InputError(
                    f"{self.name!r} does not fit this {self.source.name}. {problem} "
                    f"An action here is {self.action.in_words()}. "
                    "Check that it was built for it, or give it a `mapping`."
                )
            chunks.append(answer.actions)
            self.answers.append(answer)
        return np.stack([chunk[0] for chunk in chunks])


def vet(
    entry: PolicyEntry,
    model: Model,
    answer: Answerer,
    spec: Spec,
    observations: Sequence[Observation],
    scored: bool = False,
    reload: Callable[[], None] | None = None,
    source: Source = ENVIRONMENT,
    *,
    batched: bool = True,
) -> Vetting:
    """`answer` is the model's, under a watch for hangs. `spec` is as the policy sees it.

    State between trials is looked for only if they are `scored`. `reload` swaps the model's policy
    for a new copy, where that is possible. Without `batched`, `vet_batches` must precede any batch.
    """
    assert spec.action is not None
    prober = _Prober(entry.name, answer, model.traits.observes, spec.action, source)
    stateless = model.traits.stateless
    findings: list[Finding] = []
    precaution: Precaution = None
    with watch_weights() as opened:  # some policies load on their first call
        usable = [each for each in observations if _answers(prober, each)]
    model.weights += opened
    model.end_trial()
    if len(usable) == len(observations) and not model.traits.remote:
        try:
            stateless, findings = _check_sharing(prober, model, *usable[:2])
            if batched and stateless and model.traits.batches:
                _check_batches(prober, *usable)
            if scored and not stateless:
                precaution, found = _check_forgetting(prober, model, reload, *usable)
                findings += found
        except PolicyFault:
            stateless = False  # unproven, and one trial at a time is always right
    warm = [each.latency_ms + each.transit_ms for each in prober.answers if not each.warmup]
    return Vetting(
        identity=identify(entry, model),
        stateless=stateless,
        chunk_steps=max((len(np.asarray(each.actions)) for each in prober.answers), default=None),
        fault=prober.fault,
        warmup_ms=tuple(round(each.latency_ms, 3) for each in prober.answers if each.warmup),
        warm_latency_ms=statistics.median(warm or [0.0]),
        findings=(*findings, *_set_up_warnings(entry, model)),
        precaution=precaution,
        computes=prober.busiest > _BUSY_SHARE,
    )


def vet_batches(
    entry: PolicyEntry, answer: Answerer, spec: Spec, observations: Sequence[Observation]
) -> bool:
    """Raises if a batch mixes up its trials. False if the policy's own fault left that unproven."""
    assert spec.action is not None
    try:
        _check_batches(_Prober(entry.name, answer, False, spec.action, ENVIRONMENT), *observations)
    except PolicyFault:
        return False
    return True


def check_spec(name: str, expected: Spec, offered: Spec, source: Source = ENVIRONMENT) -> None:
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
                f"{source.setting}, or give the policy a `mapping`."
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
    except PolicyFault as fault:
        prober.fault = str(fault)
        return False
    return True


def _warning(code: str, message: str) -> Finding:
    return Finding(code=code, severity="warning", message=message)


def _set_up_warnings(entry: PolicyEntry, model: Model) -> Iterator[Finding]:
    if layer := layer_in_training(model.policy):
        message = f"{entry.name!r} has a {layer} layer in training mode. Call .eval() on its model."
        yield _warning("policy_in_training_mode", message)
    if (named := entry.checkpoint) is not None:
        alike = [file.resolve() for file in model.weights if file.suffix == named.suffix]
        if alike and named.resolve() not in alike:
            message = (
                f"{entry.name!r} read {alike[0].name}, and was not seen to read its checkpoint "
                f"{named}. The path is passed on only to a parameter called `checkpoint`."
            )
            yield _warning("checkpoint_not_read", message)


def _check_sharing(
    prober: _Prober, model: Model, a: Observation, b: Observation
) -> tuple[bool, list[Finding]]:
    """Whether trials may use the model at the same time."""
    if not model.traits.stateless:
        return False, []
    trial = prober.new_trial()
    first = prober.ask(a, trial=trial)
    prober.ask(b, trial=trial)
    if not (same(first, prober.ask(a, trial=trial)) and same(first, prober.ask(a))):
        message = (
            f"{prober.name!r} is declared stateless or has act_batch, but its answers depend on "
            f"earlier calls, so it served one {prober.source.unit} at a time."
        )
        return False, [_warning("policy_not_stateless", message)]
    return True, []


def _check_forgetting(
    prober: _Prober,
    model: Model,
    reload: Callable[[], None] | None,
    a: Observation,
    b: Observation,
    c: Observation,
) -> tuple[Precaution, list[Finding]]:
    """What it takes for a trial to begin as if it were the first."""
    when_new, *others = (np.asarray(answer.actions)[:1] for answer in prober.answers[:PROBES])
    trial = prober.new_trial()
    first = prober.ask(a, trial=trial)
    prober.ask(b, trial=trial)
    forgets = same(first, prober.ask(a)) and same(first, prober.ask(a))
    if forgets and reload and not model.resets and all(same(first, each) for each in others):
        reload()  # it ignores what it sees, as a queue of equal actions would
        forgets = same(first, prober.ask(c))
    # A generator's state is no fault, and a new copy would give every trial the same noise.
    draws = has_own_generator(model.policy)
    if forgets:
        return None if draws else Audit(prober.request(a), first[0]), []
    unit = prober.source.unit
    if reload and not draws:
        reload()
        if same(when_new, prober.ask(a)):
            message = (
                f"{prober.name!r} keeps state between {unit}s, such as queued actions, so it was "
                "loaded anew for each. Any noise that it seeds itself is then the same in all. "
                f"{ADD_RESET}"
            )
            return Reload(), [_warning("policy_keeps_state", message)]
    message = (
        f"{prober.name!r} answers the same observation differently in another {unit}: it keeps "
        f"state, such as queued actions, or has unseeded randomness. {ADD_RESET}"
    )
    if not (draws or model.resets):
        raise InputError(message)
    return None, [_warning("policy_not_repeatable", message)]


def _check_batches(prober: _Prober, a: Observation, b: Observation, c: Observation) -> None:
    alone = prober.ask(a)
    # A sampler draws other noise in a batch than alone, but never other noise for other neighbours.
    ab, ac, cb = prober.ask(a, b), prober.ask(a, c), prober.ask(c, b)
    agree = same(ab[0], ac[0]) and same(ab[1], cb[1])
    if same(alone, prober.ask(a, seed=_SEED + 1)):
        agree = agree and same(alone[0], ab[0]) and same(prober.ask(b)[0], ab[1])
    if not agree:
        raise InputError(
            f"In act_batch of {prober.name!r}, one action depends on the rest of its batch, "
            "or differs from act's. Look for a shared instruction, a mixed-up index or a model "
            "left in training mode; or set `stateless: false` to call act alone."
        )
