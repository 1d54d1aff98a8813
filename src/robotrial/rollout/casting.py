"""Loads and vets each policy, and decides where its copies live."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.words import counted
from robotrial.envs.registry import has_more_cameras, hides_objects
from robotrial.policies.loading import load_model
from robotrial.rollout.clock import delay_steps
from robotrial.rollout.crew import Crew, is_loaded_by_us, without_object
from robotrial.rollout.hosts import Host, LiveHost, ProcessHost, answer_live
from robotrial.rollout.own_code import carried_entry
from robotrial.rollout.player import Player, stamp_of
from robotrial.rollout.process import Process
from robotrial.rollout.terms import file_facts
from robotrial.rollout.vetting import Vetting, check_spec, vet
from robotrial.transforms import Mapping, build_mapping, with_default_preset

T = TypeVar("T")

_ADD_OBJECTS = "--env-arg state=objects adds the objects' poses to the state."
_NOTICEABLE_WAIT_MS = 10
_BLIND_BY_DESIGN = ("idle", "random", "reference:copycat")


@dataclass(frozen=True)
class Role:
    """All that the run knows of one policy."""

    player: Player
    record: PolicyRecord
    hosts: tuple[Host, ...]
    warmup_ms: tuple[float, ...]
    findings: tuple[Finding, ...]
    renderer: str | None

    @property
    def keeps_workers_waiting(self) -> bool:
        """For a shared copy that would answer more of them in the same time."""
        player = self.player
        slow = player.warm_latency_ms >= _NOTICEABLE_WAIT_MS
        return bool(player.copies) and player.traits.batches and slow


def cast(study: Study, crew: Crew, spec: Spec, *, scored: bool) -> list[Role]:
    """`scored` is false where trials are only timed."""
    roles = []
    for entry in study.policies:
        try:
            roles.append(_Audition(study, crew, spec, entry, scored).role())
        except (PolicyFault, RigFault) as fault:
            raise InputError(f"{entry.name!r} failed before the first trial. {fault}") from None
    if (study.copies or study.devices) and not any(map(is_loaded_by_us, study.policies)):
        raise InputError("`copies` and `devices` place models that robotrial loads; none is here.")
    return roles


class _Audition:
    def __init__(
        self, study: Study, crew: Crew, spec: Spec, entry: PolicyEntry, scored: bool
    ) -> None:
        self._scored = scored
        entry = with_default_preset(entry, study.env)
        self._source = entry.policy
        entry = carried_entry(entry) if crew.cluster else entry
        self._study, self._crew, self._spec, self._entry = study, crew, spec, entry
        self._mapping: Mapping = build_mapping(entry.mapping or (), spec)
        self._renderer: str | None = None

    def role(self) -> Role:
        return self._live_role() if self._entry.live else self._loaded_role()

    def _live_role(self) -> Role:
        model = load_model(self._entry, None, self._mapping.spec)
        answer = partial(answer_live, model, self._study.timeout)
        probes = self._probes(model.traits)
        vetting = vet(self._entry, model, answer, self._mapping.spec, probes, self._scored)
        if not vetting.stateless:
            model.forbid_sharing()
        player = self._player(model.traits, vetting, copies=1)
        torch = sys.modules.get("torch")
        host = LiveHost(player, model, self._study.timeout)
        return self._role(player, vetting, (host,), torch.get_num_threads() if torch else None)

    def _loaded_role(self) -> Role:
        study, crew, entry = self._study, self._crew, self._entry
        cluster = crew.cluster if is_loaded_by_us(entry) else None
        devices = study.devices if is_loaded_by_us(entry) else ()
        process = crew.start(*devices[:1]) if devices or cluster else crew.workers[-1]
        before = process.call("footprint")
        traits: Traits = process.call("load", entry, self._spec)
        probes = self._probes(traits)
        mapped = self._mapping.spec
        vetting: Vetting = process.call("vet", entry, mapped, probes, self._scored)
        heavy = process.call("footprint").is_heavy_since(before)
        on_gpus = cluster.copies if cluster else len(devices)
        batches = traits.batches and vetting.stateless
        copies = on_gpus or self._copies(heavy or (batches and not vetting.computes))
        if copies and batches and not process.call("vet_batches", entry, mapped, probes):
            vetting = replace(vetting, stateless=False)
        if cluster:
            self._require_our_weights(process, vetting)
            if not copies:
                process.kill()
        player = self._player(traits, vetting, copies)
        if copies and process in crew.workers:  # it has the model, so it stays on as the host
            crew.workers[-1] = crew.start_worker()
        starts = [partial(crew.start, device) for device in devices or [None] * (copies or 0)]
        loaded: list[Process | None] = [process, *[None] * len(starts)]
        hosts = tuple(map(partial(ProcessHost, player, remote=cluster is not None), starts, loaded))
        return self._role(player, vetting, hosts, None if traits.remote else study.threads)

    def _require_our_weights(self, process: Process, vetting: Vetting) -> None:
        """Where this machine has the files too, they are the ones that the user means."""
        checkpoint = self._entry.checkpoint
        places = [checkpoint] if checkpoint else []
        places += [f for f in vetting.identity.files if checkpoint not in (f, *f.parents)]
        process.call("require_files", places, file_facts(places))

    def _copies(self, share: bool) -> int | None:
        """A small model is fastest inside each worker, with a core of its own and no round trip.

        One that only waits, for a device or a server, gains more from batches.
        """
        workers = len(self._crew.workers)
        wanted = self._study.copies or (1 if share else workers)
        return wanted if wanted < workers and is_loaded_by_us(self._entry) else None

    def _probes(self, traits: Traits) -> list[Observation]:
        if traits.spec is not None:
            check_spec(self._entry.name, traits.spec, self._mapping.spec)
        entry = without_object(self._entry)
        try:
            observations, self._renderer = self._crew.workers[0].call("probes", entry, traits)
        except InputError as error:
            lacking = set(traits.cameras or ()) - set(self._mapping.spec.cameras)
            hint = " --env-arg camera=NAME, or 'camera=[A, B]', chooses this simulator's others."
            hint *= bool(lacking) and has_more_cameras(self._study.env)
            raise InputError(f"Cannot observe for {entry.name!r}. {error}{hint}") from None
        return list(observations)

    def _player(self, traits: Traits, vetting: Vetting, copies: int | None) -> Player:
        study, entry = self._study, self._entry
        ensemble = _first(entry.ensemble, study.ensemble, traits.ensemble)
        asked = entry.action_steps or study.action_steps
        usual = self._mapping.action_steps or traits.action_steps
        action_steps = asked or (1 if ensemble is not None else usual)
        if vetting.chunk_steps is None:  # its 0% would measure the set-up, not the policy
            raise PolicyFault(f"{vetting.fault}\n{self._what_it_saw(traits)}")
        self._check_chunks(vetting.chunk_steps, asked, ensemble)
        settled = {
            "action_steps": action_steps,
            "ensemble": ensemble,
            "stateless": vetting.stateless,
        }
        return Player(
            entry=without_object(entry).model_copy(update=settled),
            traits=traits if vetting.stateless else replace(traits, stateless=False, batches=False),
            copies=copies,
            warm_latency_ms=vetting.warm_latency_ms,
            stamp=stamp_of(vetting.identity.files),
            announced=vetting.identity.announced,
            precaution=vetting.precaution,
        )

    def _what_it_saw(self, traits: Traits) -> str:
        spec, study = self._mapping.spec, self._study
        cameras = spec.cameras if traits.cameras is None else traits.cameras
        images = ", ".join(map(repr, cameras)) or "no camera"
        state = f"`observation.state` is {spec.state.in_words()}, and " if spec.state else ""
        hint = f" {_ADD_OBJECTS}" * hides_objects(study.env, study.env_args)
        return f"Here {state}`observation.images` has {images}.{hint}"

    def _blindness(self, traits: Traits) -> tuple[Finding, ...]:
        """The simulator's own observation has the objects, so its users expect them."""
        study = self._study
        sees = traits.cameras != () or traits.depth or traits.privileged
        by_design = not self._entry.live and self._source in _BLIND_BY_DESIGN
        if sees or by_design or not (self._scored and hides_objects(study.env, study.env_args)):
            return ()
        message = (
            f"{self._entry.name!r} takes no camera, and the state holds only the robot, so it "
            f"cannot know where anything is. {_ADD_OBJECTS}"
        )
        return (Finding(code="policy_sees_no_objects", severity="warning", message=message),)

    def _check_chunks(self, length: int, asked: int | None, ensemble: float | None) -> None:
        has = f"{self._entry.name!r} gives {counted(length, 'action')} a call"
        if asked and asked > length:
            raise InputError(f"{has}, so it cannot execute {asked}. Lower its `action_steps`.")
        if ensemble is not None and (asked or 1) >= length:
            raise InputError(f"{has}, so its chunks never overlap and `ensemble` would do nothing.")
        for delay in self._study.delay if self._study.overlap else ():
            if delay != "measured" and delay_steps(delay, self._spec.control_hz or 0) >= length:
                raise InputError(
                    f"{has}, all of which would be out of date after {delay:g} ms. "
                    "Use longer chunks, or leave out `overlap`."
                )

    def _role(
        self, player: Player, vetting: Vetting, hosts: tuple[Host, ...], threads: int | None
    ) -> Role:
        traits, entry = player.traits, player.entry
        lengths = [steps for steps in (entry.action_steps, vetting.chunk_steps) if steps]
        record = vetting.identity.record.model_copy(
            update={
                "source": vetting.identity.record.source if self._entry.live else self._source,
                "privileged": traits.privileged,
                "cameras": _first(traits.cameras, tuple(self._mapping.spec.cameras)),
                "action_steps": min(lengths, default=None),
                "ensemble": entry.ensemble,
                "mapping": self._mapping.steps,
                "threads": threads,
                "copies": None if traits.remote else player.copies or len(self._crew.workers),
            }
        )
        findings = (*vetting.findings, *self._blindness(traits))
        return Role(player, record, hosts, vetting.warmup_ms, findings, self._renderer)


def _first(*values: T | None) -> T | None:
    return next((value for value in values if value is not None), None)
