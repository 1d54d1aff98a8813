"""A study from its checks to its last trial."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

import polars as pl
from pydantic import JsonValue

from robotrial.axes.catalogue import is_own
from robotrial.core.axes import AxisChecks, AxisEntry
from robotrial.core.errors import InputError, RigFault, RunStopped
from robotrial.core.events import Noted, Started
from robotrial.core.randomness import globals_restored
from robotrial.core.records import Finding, PolicyRecord, Provenance, Stopping
from robotrial.core.seeds import digest
from robotrial.core.study import Shard, Study, parse_shard
from robotrial.core.trial import Condition, Trial
from robotrial.rollout import futures
from robotrial.rollout.casting import Role, cast
from robotrial.rollout.control import cast_control
from robotrial.rollout.crew import Crew, open_crew
from robotrial.rollout.dispatch import Dispatcher
from robotrial.rollout.ledger import Ledger, Listeners, StopRule
from robotrial.rollout.own_code import hash_object, hash_rule, refuse_clashing_imports
from robotrial.rollout.plan import conditions_of, make_plan, trials_of
from robotrial.rollout.provenance import gather_provenance
from robotrial.rollout.survey import Survey
from robotrial.rollout.sweep import CHECKS_FILE, Sweep, check_axes, check_inputs, never_reaches
from robotrial.rollout.terms import Terms, simulator_facts
from robotrial.store import Manifest, RunWriter, paths, read_evidence, shards

_SMOKE_TEST_TRIALS = 10


class Watcher(Protocol):
    """Is told how a run is going."""

    def begin(self, folder: Path, trials: pl.DataFrame) -> None:
        """The checks have passed. `trials` is the table so far, or a shard's part of it."""

    def on_trial(self, trial: Trial, success: bool | None) -> None: ...


def run_study(
    study: Study, watcher: Watcher, stop_rule: Callable[[Stopping, Sequence[str]], StopRule]
) -> Path:
    """Run or resume, and return the run folder."""
    if study.real is not None:
        raise InputError("This study has `real`, so it needs an operator. Use `robotrial real`.")
    refuse_clashing_imports(study)
    shard = parse_shard(study.shard) if study.shard else None
    out = shards.shard_folder(study.out, shard) if study.out and shard else study.out
    with ExitStack() as stack:
        stack.enter_context(globals_restored())
        # A named folder is locked at once, before a second copy of a large model is loaded.
        writer = stack.enter_context(RunWriter(out)) if out else None
        crew = stack.enter_context(open_crew(study))
        survey = survey_environment(crew)
        simulator = _check_simulator(study, crew, survey) if crew.cluster else None
        study = _resolve(study, survey)
        tasks = [task.name for task in survey.tasks]
        sweep = check_axes(crew, tasks) if study.axes else None
        levels = sweep.conditions if sweep else ()
        control = bool(sweep and sweep.checks and study.expert_control and survey.has_expert)
        filmable = study.model_copy(update={"video": "none"}) if survey.no_video else study
        plan = make_plan(filmable, tasks, levels, control)
        if shard:
            _check_split(plan, shard)
        roles = cast(study, crew, survey.spec, scored=True)
        checks = _check_policies(crew, sweep, roles) if sweep else None
        if all(role.keeps_workers_waiting for role in roles):
            crew.cover_waits(len(plan) // (shard.count if shard else 1))
        roles += [cast_control(study, crew, survey.spec)] if control else []
        identities = {role.record.name: role.record.identity for role in roles}
        terms = None if simulator is None else Terms(simulator, identities)
        crew.enrol([role.player for role in roles], survey.spec, terms)
        manifest = _manifest(study, survey, roles, levels, _provenance(crew, survey, roles))
        writer = writer or stack.enter_context(RunWriter(_default_folder(manifest, shard)))
        if shard:
            _check_part(shards.Part(writer.folder, shard, manifest))
        writer.begin(manifest, plan)
        stack.callback(_write_trial_table, writer)
        writer.log(Started(provenance=manifest.provenance), *_notes(study, survey, roles))
        if sweep and checks:
            _store_checks(writer, sweep, checks)

        stored = read_evidence(writer.folder).trials
        if shard:
            stored = stored.filter(shards.shard_numbers(shard.count) == shard.number)
        watcher.begin(writer.folder, stored)
        listeners = Listeners(watcher.on_trial)
        if manifest.stopping and "skipped" not in stored["status"]:
            listeners.stop_rule = stop_rule(manifest.stopping, [r.record.name for r in roles])
        trials = trials_of(stored, manifest.conditions, film_all=study.video == "all")
        policies = {
            record.name: (record, role.warmup_ms)
            for record, role in zip(manifest.policies, roles, strict=True)
        }
        ledger = Ledger(writer, stored, trials, policies, listeners)
        Dispatcher(crew, roles, {task.name: task for task in survey.tasks}, ledger).run()
        return writer.folder


def survey_environment(crew: Crew) -> Survey:
    try:
        survey: Survey = crew.workers[0].call("survey")
    except RigFault as fault:
        raise InputError(f"The environment could not be started. {fault}") from None
    return survey


def _check_simulator(study: Study, crew: Crew, survey: Survey) -> dict[str, str]:
    """A node's simulator must be this machine's, as far as this one has it. Returns the node's."""
    ours = simulator_facts(study, survey.protocol.simulator_versions or ())
    try:
        return dict(crew.workers[0].call("require_simulator", ours, "here"))
    except RigFault as fault:
        raise InputError(f"The environment could not be started. {fault}") from None


def _provenance(crew: Crew, survey: Survey, roles: Sequence[Role]) -> Provenance:
    renderer = next(filter(None, (survey.renderer, *(role.renderer for role in roles))), None)
    if crew.cluster is None:
        return gather_provenance(renderer, len(crew.workers))
    # The packages and GPU that matter are those of a node with a model.
    hosts = (host.process for role in roles for host in role.hosts if host.process)
    provenance: Provenance = next(hosts, crew.workers[0]).call(
        "provenance", renderer, len(crew.workers)
    )
    return provenance


def _resolve(study: Study, survey: Survey) -> Study:
    """Settle the number of starts, which stored lists limit: a repeated start is no new trial."""
    if survey.no_video and study.video == "all":
        raise InputError(f"Trials cannot be filmed. {survey.no_video}")
    end = study.first_start + study.starts
    fewest = min(survey.tasks, key=lambda task: task.stored_starts or end)
    starts = min(end, fewest.stored_starts or end) - study.first_start
    if starts < 1:
        raise InputError(
            f"Task {fewest.name!r} has only {fewest.stored_starts} stored starts, so none is left "
            f"from start {study.first_start} on. Lower `first_start`."
        )
    if starts < study.starts and (study.trials or study.start_seeds):
        later = f" from start {study.first_start} on" if study.first_start else ""
        raise InputError(
            f"Task {fewest.name!r} has only {starts} stored starts{later}, so {study.starts} "
            f"trials would repeat some. Ask for {starts} or fewer."
        )
    return study.model_copy(update={"trials": starts, "success": survey.protocol.success_rule})


def _check_split(plan: pl.DataFrame, shard: Shard) -> None:
    if (blocks := len(plan.select("task", "start").unique())) < shard.count:
        raise InputError(
            f"A shard runs whole starts, and this study has {blocks:,} over all its tasks. "
            f"Use {blocks:,} shards or fewer."
        )


def _check_part(part: shards.Part) -> None:
    """Refuse now what could not be joined after hours of trials."""
    for policy in part.manifest.policies:
        if policy.identity is None:
            raise InputError(
                f"Nothing shows that {policy.name!r} is the same model in every shard. "
                "If it is, give it an `identity`."
            )
    for other in shards.parts_in(part.folder.parent):
        if other.folder != part.folder:
            shards.check_siblings(other, part)


def _check_policies(crew: Crew, sweep: Sweep, roles: Sequence[Role]) -> AxisChecks:
    for role in roles:
        futures.check_treatments(sweep.conditions, role.record.name, role.player.traits)
    inputs = check_inputs(crew, sweep, [role.player for role in roles])
    return AxisChecks(levels=sweep.checks, inputs=tuple(inputs))


def _store_checks(writer: RunWriter, sweep: Sweep, checks: AxisChecks) -> None:
    writer.put(CHECKS_FILE, checks.model_dump_json(indent=2).encode())
    lost = [
        Finding(code="axis_never_seen", severity="warning", message=never_reaches(each))
        for each in checks.inputs
        if each.lost
    ]
    writer.log(*(Noted(finding=finding) for finding in (*sweep.findings(), *lost)))


def _manifest(
    study: Study,
    survey: Survey,
    roles: Sequence[Role],
    levels: Sequence[Condition],
    provenance: Provenance,
) -> Manifest:
    stopping = None
    if study.stop_early:
        if study.stop_early == "progress" and not all(task.stages for task in survey.tasks):
            raise InputError("Not every task here has progress stages. Use --stop-early success.")
        stopping = Stopping(
            on=study.stop_early,
            baseline=study.baseline or study.policies[0].name,
            budget=study.starts * len(survey.tasks),
        )
    protocol = survey.protocol
    if not isinstance(study.env, str):
        whole = digest(protocol.environment_hash, hash_object(study.env))
        protocol = protocol.model_copy(update={"environment_hash": whole})
    return Manifest(
        study=_storable(study, survey, roles),
        protocol=protocol,
        policies=tuple(_with_frames(index, role.record) for index, role in enumerate(roles)),
        conditions=(*conditions_of(study), *levels),
        stopping=stopping,
        provenance=provenance,
    )


def _storable(study: Study, survey: Survey, roles: Sequence[Role]) -> dict[str, JsonValue]:
    live = {"env", "policies", "failure_classes", "axes"}
    fields = study.model_dump(mode="json", exclude=live)
    return fields | {
        "env": _absolute(study.env) if isinstance(study.env, str) else None,
        "policies": [
            {"name": entry.name, "policy": role.record.source, "args": _storable_args(entry.args)}
            for entry, role in zip(study.policies, roles, strict=False)  # not the control
        ],
        "failure_classes": list(survey.failure_rules),
        "axes": [_storable_axis(entry) for entry in study.axes],
        "code of the axes": [
            hash_rule(source)
            for each in study.axes
            for source, _ in each.factors()
            if is_own(source)
        ],
    }


def _storable_axis(entry: AxisEntry) -> JsonValue:
    """`axis` is None where a Python object is part of it."""
    axis = entry.relocated(_absolute).axis
    fields = entry.model_dump(mode="json", exclude={"axis"})
    return {"axis": axis if isinstance(axis, str) else None, **fields}


def _storable_args(args: dict[str, object]) -> dict[str, JsonValue]:
    secret = re.compile("token$|api_?key|secret|password", re.IGNORECASE)
    return {
        key: "(hidden)" if secret.search(key) else str(value)[:200] for key, value in args.items()
    }


def _absolute(env: str) -> str:
    """So that `film` finds the file from any folder."""
    place, _, name = env.rpartition(":")
    return f"{Path(place).resolve()}:{name}" if place.endswith(".py") else env


def _with_frames(index: int, record: PolicyRecord) -> PolicyRecord:
    cameras = enumerate(record.cameras or ())
    frames = {camera: paths.frame_file(index, number) for number, camera in cameras}
    return record.model_copy(update={"first_frames": frames})


def _default_folder(manifest: Manifest, shard: Shard | None) -> Path:
    """Named after all that decides the results, so the same command resumes and no other does."""
    facts = manifest.deciding_facts()
    facts["shard"] = shard.count if shard else None
    if len(manifest.policies) > 1 and facts["trials"] * len(facts["tasks"]) > _SMOKE_TEST_TRIALS:
        # A comparison asked for again with more trials then meets its first folder, which refuses.
        del facts["trials"]
    known = all(policy.identity for policy in manifest.policies)
    key = digest(facts) if known else uuid.uuid4().hex
    words = re.sub(r"[^A-Za-z0-9]+", "-", manifest.protocol.environment or "")[:40].strip("-")
    folder = paths.RUNS / f"{words or 'run'}-{key[:8]}"
    return shards.shard_folder(folder, shard) if shard else folder


def _notes(study: Study, survey: Survey, roles: Sequence[Role]) -> list[Noted]:
    findings = [finding for role in roles for finding in role.findings]
    findings += futures.unprobed(study, [role.player for role in roles])
    if survey.no_video:
        message = f"No trial was filmed. {survey.no_video}"
        severity = "warning" if survey.spec.cameras else "note"
        findings.append(
            Finding.model_validate({"code": "no_video", "severity": severity, "message": message})
        )
    return [Noted(finding=finding) for finding in findings]


def _write_trial_table(writer: RunWriter) -> None:
    with suppress(RunStopped):  # on a full disk, the log already holds everything
        writer.put_table(paths.TRIALS, read_evidence(writer.folder).trials)
