"""Every check of one policy: against the dataset and, where there is one, the environment."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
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
from robotrial.core.dataset import ENVIRONMENT_STATE
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.study import PolicyEntry
from robotrial.policies.loading import load_model
from robotrial.rollout.open_loop import NeedsEnvironment, OpenLoop
from robotrial.rollout.reading import Loader, Reading, choose_reading, free_memory
from robotrial.transforms import Mapping, build_mapping, terms, with_default_preset

_EVERYTHING = "policy"


@dataclass(frozen=True)
class Examined:
    notes: Notes
    record: PolicyRecord
    ran: bool = False
    fits: bool = False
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
        notes, env, live_mapping = Notes(entry.name), None, None
        if self.stage:
            entry, env = with_default_preset(entry, self.stage.source), self.stage.spec
            live_mapping = build_mapping(entry.mapping or (), env)
        try:
            with closing(Loader(self.timeout)) as loader:
                reading = choose_reading(entry, self.data.dataset, env, loader)
                return self._examine(entry, reading, loader.load(reading), live_mapping)
        except NeedsEnvironment:
            notes.skipped(_EVERYTHING, "It runs only in an environment, so no dataset can test it.")
        except InputError as error:
            evidence = f"It could not be checked. {error}"
            notes.found(_EVERYTHING, "policy_not_checked", "warning", evidence, self._how_to_show())
        finally:
            free_memory(entry)
        if notes.alarms:
            _require_loadable(entry)
        return Examined(notes, PolicyRecord(name=entry.name))

    def _how_to_show(self) -> str:
        if ENVIRONMENT_STATE in self.data.episodes[0].columns:
            name = self.data.dataset.record.name
            keys = f"dataset: {name}, state: [observation.state, {ENVIRONMENT_STATE}]"
            return f"If it needs the objects' state, write in a study `dataset: {{{keys}}}`."
        return "In a study, a dataset's `state`, `action` and `cameras` choose what it shows."

    def _examine(
        self, entry: PolicyEntry, reading: Reading, loop: OpenLoop, live_mapping: Mapping | None
    ) -> Examined:
        data, to_dataset = self.data, live_mapping if reading.converted else None
        record = loop.record.model_copy(update={"mapping": terms.expanded(entry.mapping or ())})
        findings = [*loop.findings, *_findings_of(reading)]
        notes = Notes(entry.name, Checked(findings=findings), bool(record.mapping))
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
        fits = self._check_actions(notes, answers, to_dataset)
        try:
            used = check_reactions(notes, loop, data, answers.probes)
        except PolicyFault as fault:
            notes.skipped("reacts to its inputs", f"It failed on mixed inputs. {fault}")
            used = set()
        if sides:
            compare = partial(
                check_live,
                cameras=record.cameras or (),
                used=used if fits else (),
                prefers=partial(prefers, loop, data, answers.probes),
            )
            notes = _compared(notes, sides, reading.rival, compare)
        return Examined(notes, record, True, fits, to_dataset)

    def _check_actions(self, notes: Notes, answers: Answers, to_dataset: Mapping | None) -> bool:
        """Whether the policy fits the data."""
        if not answers.moments:
            notes.skipped(ACTIONS, "Needs recorded steps that the policy answers.")
            return False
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

        return check_actions(notes, fit, layout, binding)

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


def _findings_of(reading: Reading) -> list[Finding]:
    """A close call is only a note here, as `_compared` blames nothing on it."""
    update = {"severity": "note"} if reading.rival else {}
    return [each.model_copy(update=update) for each in reading.findings]


def _compared(
    notes: Notes, sides: Sides, rival: Reading | None, compare: Callable[[Notes, Sides], None]
) -> Notes:
    """With the live checks. A mismatch that the rival reading would explain is not named."""
    chosen = deepcopy(notes)
    compare(chosen, sides)
    if rival is None or chosen.alarms == notes.alarms:
        return chosen
    mapping = build_mapping(rival.entry.mapping or (), rival.dataset.spec)
    if mapping.spec.cameras.keys() != sides.data_mapping.spec.cameras.keys():
        return chosen
    compare(notes, replace(sides, data_mapping=mapping))
    return notes if notes.alarms < chosen.alarms else chosen


def _require_loadable(entry: PolicyEntry) -> None:
    """A policy that does not load is bad input, while one that does not suit the data is news."""
    model = load_model(entry)
    if not entry.live:
        model.close()
    del model
    free_memory(entry)
