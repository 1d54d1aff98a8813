"""The policies of a driven study: loaded, vetted and warm before the robot first moves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from robotrial.core.errors import InputError, PolicyFault, RigFault, RobotrialError
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.words import counted
from robotrial.real.controls import DeviceFault
from robotrial.real.policy_process import PolicyProcess
from robotrial.real.robots import is_tabletop
from robotrial.rollout.vetting import Vetting
from robotrial.transforms import Mapping, build_mapping

Observe = Callable[[Traits, Mapping], list[Observation]]


class Contestant:
    """One policy. It is tried on what the cameras see now, and its answers are sent nowhere."""

    def __init__(self, study: Study, entry: PolicyEntry, spec: Spec, observe: Observe) -> None:
        self._study, self._entry, self._observe = study, entry, observe
        self.mapping = build_mapping(entry.mapping or (), spec)
        self.process: PolicyProcess | None = None
        try:
            vetting = self._load()
        except (PolicyFault, RigFault) as fault:
            raise InputError(f"{entry.name!r} failed before the first trial. {fault}") from None
        self.findings = vetting.findings
        given = (entry.ensemble, study.ensemble, self.traits.ensemble)
        self.ensemble = next((each for each in given if each is not None), None)
        asked = entry.action_steps or study.action_steps
        usual = self.mapping.action_steps or self.traits.action_steps
        self.action_steps = asked or (usual if self.ensemble is None else 1)
        self.record = vetting.identity.record.model_copy(
            update={
                "privileged": self.traits.privileged,
                "action_steps": min(
                    filter(None, (self.action_steps, vetting.chunk_steps)), default=None
                ),
                "ensemble": self.ensemble,
                "mapping": self.mapping.steps,
                "threads": None if self.traits.remote else study.threads,
            }
        )
        if problem := self._problem(vetting.chunk_steps, asked):
            self.close()
            raise InputError(f"{entry.name!r} {problem}")

    def revive(self) -> None:
        """Load it again if it hung or crashed. An error would name it, and so is not shown."""
        if self.process is not None:
            return
        with suppress(RobotrialError):
            if self._load().identity.record.identity == self.record.identity:
                return
        self.close()
        raise DeviceFault("A policy could not be loaded again. End the command, and start it anew.")

    def close(self) -> None:
        if self.process is not None:
            self.process.close()
        self.process = None

    def _load(self) -> Vetting:
        self.process = process = PolicyProcess(self._study.threads)
        try:
            tabletop = is_tabletop(self._study.env)
            self.traits: Traits = process.call("load", self._entry, self.mapping.spec, tabletop)
            vetting: Vetting = process.call("vet", self._observe(self.traits, self.mapping))
        except BaseException:
            self.close()
            raise
        process.output()
        return vetting

    def _problem(self, chunk_steps: int | None, asked: int | None) -> str | None:
        if self.record.identity is None:
            return "cannot be shown to be the same model tomorrow. Give it an `identity`."
        if chunk_steps is None:
            return (
                "failed on every observation of the robot at rest. Try it with `robotrial check`."
            )
        has = f"gives {counted(chunk_steps, 'action')} a call"
        if asked and asked > chunk_steps:
            return f"{has}. Lower its `action_steps`."
        if self.ensemble is not None and (asked or 1) >= chunk_steps:
            return f"{has}, which leaves nothing to `ensemble`."
        return None
