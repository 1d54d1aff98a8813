"""Every check of one policy: against the dataset and, where there is one, the environment."""

from __future__ import annotations

import gc
import math
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from robotrial.checks.actions import ACTIONS, check_actions
from robotrial.checks.fit import Fit
from robotrial.checks.live import Sides, check_live, mapped_states, state_names, thinned
from robotrial.checks.normalisation import Vector, check_normalisation
from robotrial.checks.notes import Notes
from robotrial.checks.reactions import check_reactions, prefers
from robotrial.checks.replay import reproduces
from robotrial.checks.sample import Answers, Demonstrations, Effort, ask
from robotrial.checks.stage import Live, Stage
from robotrial.core.checks import Checked
from robotrial.core.dataset import ENVIRONMENT_STATE, Dataset
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.records import PolicyRecord
from robotrial.core.study import PolicyEntry
from robotrial.policies.loading import load_model
from robotrial.rollout.open_loop import NeedsEnvironment, OpenLoop
from robotrial.transforms import Mapping, build_mapping, default_preset, terms

_EVERYTHING = "policy"


@dataclass(frozen=True)
class Examined:
    notes: Notes
    record: PolicyRecord
    ran: bool = False
    fits: bool = False
    error: float = math.inf
    to_dataset: Mapping | None = None
    """Its mapping, where that leads from the environment's terms to the dataset's."""


@dataclass(frozen=True)
class Examiner:
    data: Demonstrations
    effort: Effort
    stage: Stage | None = None
    live: Live | None = None
    timeout: float = 60.0

    def examine(self, entry: PolicyEntry) -> Examined:
        """Raises `InputError` if the policy cannot be loaded, or its mapping is wrong."""
        mapping, notes = self._live_mapping(entry), Notes(entry.name)
        try:
            if mapping is None:
                return self._one_way(entry, self.data.dataset, None)
            return self._both_ways(entry, mapping)
        except NeedsEnvironment:
            notes.skipped(_EVERYTHING, "It runs only in an environment, so no dataset can test it.")
        except InputError as error:
            evidence = f"It could not be checked. {error}"
            notes.found(_EVERYTHING, "policy_not_checked", "warning", evidence, self._how_to_show())
        finally:
            _release(entry)
        if notes.alarms:
            _require_loadable(entry)
        return Examined(notes, PolicyRecord(name=entry.name))

    def _how_to_show(self) -> str:
        if ENVIRONMENT_STATE in self.data.episodes[0].columns:
            name = self.data.dataset.record.name
            keys = f"dataset: {name}, state: [observation.state, {ENVIRONMENT_STATE}]"
            return f"If it needs the objects' state, write in a study `dataset: {{{keys}}}`."
        return "In a study, a dataset's `state`, `action` and `cameras` choose what it shows."

    def _live_mapping(self, entry: PolicyEntry) -> Mapping | None:
        if self.stage is None:
            return None
        steps, env = entry.mapping, self.stage.source
        if steps is None and isinstance(env, str) and not entry.live:
            steps = (preset,) if (preset := default_preset(env, entry.policy)) else ()
        return build_mapping(steps or (), self.stage.spec)

    def _both_ways(self, entry: PolicyEntry, mapping: Mapping) -> Examined:
        """The policy's own error tells whether the dataset is in its terms or the environment's."""
        assert self.stage is not None
        dataset = self.data.dataset
        framing = terms.framing(mapping.steps, dataset.spec)
        converted = entry.model_copy(update={"mapping": framing})
        if framing == mapping.steps:
            return self._one_way(converted, dataset, mapping)
        raw = None
        with suppress(InputError):
            whole = entry.model_copy(update={"mapping": mapping.steps})
            raw = self._one_way(whole, terms.as_recording_of(dataset, self.stage.spec), mapping)
        try:
            found = self._one_way(converted, dataset, mapping, to_dataset=mapping)
        except InputError:
            if raw is None:
                raise
            return raw
        if raw is None or terms.CLEARLY * found.error < raw.error:
            return found
        if terms.CLEARLY * raw.error < found.error or raw.notes.alarms <= found.notes.alarms:
            return raw
        return found

    def _one_way(
        self,
        entry: PolicyEntry,
        dataset: Dataset,
        live_mapping: Mapping | None,
        to_dataset: Mapping | None = None,
    ) -> Examined:
        data = self.data
        _release(entry)
        with OpenLoop(entry, dataset, self.timeout) as loop:
            record = loop.record.model_copy(
                update={"mapping": (live_mapping or loop.mapping).steps}
            )
            notes = Notes(entry.name, Checked(findings=list(loop.findings)), bool(record.mapping))
            answers = ask(loop, data, self.effort)
            if answers.faults:
                calls = len(answers.faults) + len(answers.moments)
                evidence = f"It failed on {len(answers.faults)} of {calls} recorded steps."
                fix = f"{answers.faults[0]} {'' if answers.moments else self._how_to_show()}"
                notes.found("answers", "policy_fails", "warning", evidence, fix.strip())
            sides = None
            if live_mapping and self.live:
                sides = Sides(self.live, live_mapping, data, loop.mapping)
            self._check_normalisation(notes, loop, sides)
            fits, error = self._check_actions(notes, answers, to_dataset)
            try:
                used = check_reactions(notes, loop, data, answers.probes)
            except PolicyFault as fault:
                notes.skipped("reacts to its inputs", f"It failed on mixed inputs. {fault}")
                used = set()
            if sides:
                preference = partial(prefers, loop, data, answers.probes)
                check_live(notes, sides, record.cameras or (), used if fits else (), preference)
            return Examined(notes, record, True, fits, error, to_dataset)

    def _check_actions(
        self, notes: Notes, answers: Answers, to_dataset: Mapping | None
    ) -> tuple[bool, float]:
        """Whether the policy fits the data, and its error."""
        if not answers.moments:
            notes.skipped(ACTIONS, "Needs recorded steps that the policy answers.")
            return False, math.inf
        fit, stage, dataset = Fit(self.data, answers.moments), self.stage, self.data.dataset
        layout = (terms.as_recording_of(dataset, stage.spec) if stage else dataset).spec.action
        assert layout is not None

        @cache
        def binding() -> bool:
            """A policy may rightly leave the dataset's convention for the environment's."""
            if stage is None:
                return True
            mapping = to_dataset or build_mapping((), stage.spec)
            return reproduces(stage, self.data, mapping, self.effort)

        return check_actions(notes, fit, layout, binding), float(fit.error(fit.predicted).mean())

    def _check_normalisation(self, notes: Notes, loop: OpenLoop, sides: Sides | None) -> None:
        data, mapping = self.data, loop.mapping
        stored, action = data.dataset.statistics, None
        if not terms.changes_actions(mapping.steps):
            names = data.dataset.action_names
            action = Vector("action", thinned(data.actions), names, stored.get("action", {}))
        state = Vector(
            "state",
            mapped_states(mapping, thinned(data.states)),
            state_names(data, mapping),
            stored.get("state", {}),
            sides.live_states if sides else None,
        )
        check_normalisation(notes, loop.model.policy, action, state)


def _require_loadable(entry: PolicyEntry) -> None:
    """A policy that does not load is bad input, while one that does not suit the data is news."""
    model = load_model(entry)
    if not entry.live:
        model.close()
    del model
    _release(entry)


def _release(entry: PolicyEntry) -> None:
    """Frees a model that is no longer in use, before the next one is loaded."""
    if not entry.live:
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
