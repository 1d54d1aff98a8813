"""The inside of a child process: it simulates, or holds a model for the others, or both."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from robotrial.axes.selection import Selection, select
from robotrial.core.axes import InputCheck, LevelCheck
from robotrial.core.errors import InputError, RigFault, RobotrialError
from robotrial.core.inference import Answer, Request, Traits
from robotrial.core.policy import Observation
from robotrial.core.records import Provenance
from robotrial.core.spec import Image, Spec
from robotrial.core.steps import Steps
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.trial import Condition, Trial
from robotrial.core.user_code import explain
from robotrial.envs import open_benchmark
from robotrial.physics.opengl import choose_backend, current_renderer
from robotrial.policies.identity import announced_identity, identify
from robotrial.policies.loading import is_built_in, load_model, preload
from robotrial.policies.model import Model
from robotrial.rollout import fitting
from robotrial.rollout.carryover import Answerer, guarded
from robotrial.rollout.footprint import Footprint, measure_footprint
from robotrial.rollout.manipulation import Inspector
from robotrial.rollout.player import Player, stamp_of
from robotrial.rollout.provenance import gather_provenance
from robotrial.rollout.pulse import Phase, Pulse
from robotrial.rollout.scoring import Attempt, Outcome
from robotrial.rollout.stage import Stage
from robotrial.rollout.survey import Survey, survey
from robotrial.rollout.terms import Terms, file_facts, require_alike, simulator_facts
from robotrial.rollout.vetting import PROBES, Vetting, vet, vet_batches
from robotrial.transforms import build_mapping


class Worker:
    """Each public method is a command that the supervisor can send."""

    def __init__(self, study: Study, connection: Connection, pulse: Pulse) -> None:
        self._study = study
        self._connection = connection
        self._pulse = pulse
        self._models: dict[str, Model] = {}
        self._loaders: dict[str, Callable[[], Model]] = {}
        self._answerers: dict[str, Answerer] = {}
        self._players: dict[str, Player] = {}
        self._spec: Spec | None = None
        self._terms: Terms | None = None
        self._simulator_checked = False

    @cached_property
    def _stage(self) -> Stage:
        self._pulse.beat(Phase.LOADING)
        benchmark = open_benchmark(self._study.env, self._study.env_args)
        return Stage(self._study, benchmark, self._pulse)

    def prepare(self) -> None:
        """Import the simulator now, while another worker runs the checks."""
        with suppress(Exception):  # the survey meets the same error, and reports it
            _ = self._stage

    def survey(self) -> Survey:
        stage = self._stage
        return survey(self._study, stage.benchmark, stage.rig, self._loading)

    def select_axes(self) -> Selection:
        return select(self._study.axes, *self._stage.wardrobe.catalogue)

    def applicable_axes(self, tasks: Sequence[str]) -> list[str]:
        return fitting.applicable_axes(self._stage.wardrobe, tasks, self._loading)

    def check_levels(
        self, task: str, conditions: Sequence[Condition], named: set[str]
    ) -> list[LevelCheck]:
        return Inspector(self._stage.wardrobe, task, self._loading).check(conditions, named)

    def check_inputs(
        self, task: str, conditions: Sequence[Condition], players: Sequence[Player]
    ) -> list[InputCheck]:
        return fitting.check_inputs(self._stage.wardrobe, task, conditions, players, self._loading)

    def first_frames(self, task: str, condition: Condition) -> tuple[list[Image], str]:
        self._loading()
        return fitting.first_frames(self._stage.wardrobe, task, condition)

    def load(self, entry: PolicyEntry, spec: Spec) -> Traits:
        benchmark = self._stage.benchmark if is_built_in(entry) else None
        self._pulse.beat(Phase.LOADING)
        if not self._models and entry.policy.startswith("lerobot:"):
            with suppress(Exception):  # loading meets the same error, and reports it
                preload(self._study)
        mapped = build_mapping(entry.mapping or (), spec).spec
        self._loaders[entry.name] = partial(load_model, entry, benchmark, mapped)
        self._models[entry.name] = self._loaders[entry.name]()
        return self._models[entry.name].traits

    def probes(self, entry: PolicyEntry, traits: Traits) -> tuple[list[Observation], str | None]:
        """Observations to vet a policy on, and the renderer that drew them."""
        observations = self._stage.probes(entry, traits, PROBES)
        return observations, current_renderer() if observations[0].images else None

    def vet(
        self, entry: PolicyEntry, spec: Spec, probes: list[Observation], scored: bool
    ) -> Vetting:
        model = self._models[entry.name]
        reload = partial(self._reload, entry.name)
        answer = partial(self._answer, model)
        vetting = vet(entry, model, answer, spec, probes, scored, reload, batched=False)
        if not vetting.stateless:
            model.forbid_sharing()
        return vetting

    def vet_batches(self, entry: PolicyEntry, spec: Spec, probes: list[Observation]) -> bool:
        return vet_batches(entry, partial(self._answer, self._models[entry.name]), spec, probes)

    def footprint(self) -> Footprint:
        return measure_footprint()

    def provenance(self, renderer: str | None, workers: int) -> Provenance:
        return gather_provenance(renderer, workers)

    def require_files(self, places: Sequence[Path], callers: Mapping[str, str]) -> None:
        self._loading()
        require_alike(callers, file_facts(places), "here")

    def require_simulator(self, expected: Mapping[str, str], where: str) -> dict[str, str]:
        """Returns all the facts of this machine's simulator."""
        facts = simulator_facts(self._study, self._stage.benchmark.packages)
        require_alike(expected, facts, where)
        return facts

    def enrol(self, players: Sequence[Player], spec: Spec, terms: Terms | None) -> None:
        """Models are loaded when first needed. Only a cluster has `terms`."""
        self._players = {player.entry.name: player for player in players}
        self._spec, self._terms = spec, terms

    def play(self, attempt: Attempt) -> Outcome:
        if self._terms and not self._simulator_checked:
            self.require_simulator(self._terms.simulator, "on another node")
            self._simulator_checked = True
        player = self._players[attempt.trial.policy]
        submit = self._ask_host if player.copies else partial(_ask_here, self._answerer(player))
        try:
            return self._stage.play(attempt, player, submit)
        except InputError:
            raise
        except Exception as error:
            self._stage.discard(attempt.trial.task)
            raise RigFault(str(error) if isinstance(error, RigFault) else explain(error)) from None
        finally:
            if not player.copies:
                self._models[player.entry.name].end_trial()

    def answer(self, name: str, requests: Sequence[Request]) -> list[Answer]:
        return self._answerer(self._players[name])(requests)

    def replay(self, trial: Trial, fingerprint: str, steps: Steps) -> bytes:
        return self._stage.replay(trial, fingerprint, steps)

    def close(self) -> None:
        for model in self._models.values():
            with suppress(Exception):
                model.close()
        if "_stage" in vars(self):
            self._stage.close()

    def _loading(self) -> None:
        self._pulse.beat(Phase.LOADING)

    def _answerer(self, player: Player) -> Answerer:
        name, spec = player.entry.name, self._spec
        assert spec is not None
        if name not in self._models and self._terms:
            player = self._load_on_node(player, spec, self._terms.identities[name])
        elif name not in self._models:
            self._load_again(player, partial(self.load, player.entry, spec))
        if name not in self._answerers:
            answer = partial(self._answer, self._models[name])
            reload = partial(self._load_again, player, partial(self._reload, name))
            self._answerers[name] = guarded(name, player.precaution, answer, reload)
        return self._answerers[name]

    def _load_on_node(self, player: Player, spec: Spec, expected: str | None) -> Player:
        """Files have other times on another machine, so the first load goes by their content."""
        entry = player.entry
        self.load(entry, spec)
        identity = identify(entry, self._models[entry.name])
        if identity.record.identity != expected:
            raise InputError(
                f"The code, weights or server of {entry.name!r} differ from those that the run "
                "began with. Make them the same on every machine."
            )
        return replace(player, stamp=stamp_of(identity.files))

    def _reload(self, name: str) -> None:
        self._pulse.beat(Phase.LOADING)
        self._models[name].reload(self._loaders[name])

    def _load_again(self, player: Player, load: Callable[[], object]) -> None:
        name = player.entry.name
        try:
            load()
        except InputError as error:  # it loaded before the run, so the machine is at fault
            raise RigFault(str(error)) from None
        announced = announced_identity(self._models[name])
        stamp = stamp_of(file for file, *_ in player.stamp)
        if (stamp, announced) != (player.stamp, player.announced):
            raise InputError(
                f"The code, checkpoint or server of {name!r} changed during the run. "
                "Evaluate a copy that nothing writes to."
            )

    def _answer(self, model: Model, requests: Sequence[Request]) -> list[Answer]:
        if model.traits.remote:  # a stalled server is the rig's fault
            self._pulse.beat(Phase.SETTING_UP)
        else:
            self._pulse.beat(Phase.WARMING_UP if model.warming_up else Phase.ACTING)
        answers = model.answer(requests)
        self._pulse.beat(Phase.SIMULATING)
        return answers

    def _ask_host(self, request: Request) -> Callable[[], Answer]:
        self._connection.send(request)
        return self._await_host

    def _await_host(self) -> Answer:
        self._pulse.beat(Phase.WAITING)
        answer: Answer = self._connection.recv()
        self._pulse.beat(Phase.SIMULATING)
        return answer


def _ask_here(answer: Answerer, request: Request) -> Callable[[], Answer]:
    return answer((request,)).pop


# Sent without waiting, so they must not leave a reply in the pipe.
_NO_REPLY = ("prepare", "enrol")


def main() -> None:
    work(int(sys.argv[1]), int(sys.argv[2]))


def work(pipe: int, shared: int) -> None:
    """Serve the supervisor on these descriptors, and end the process when it hangs up."""
    connection, pulse = Connection(pipe), Pulse(shared)
    del sys.argv[1:]
    threading.Thread(target=_die_with, args=(os.getppid(),), daemon=True).start()
    choose_backend()
    with suppress(EOFError, ConnectionError):
        worker = Worker(pickle.loads(connection.recv()), connection, pulse)
        try:
            _serve(worker, connection, pulse)
        finally:
            worker.close()
    sys.stdout.flush()
    os._exit(0)  # simulators' destructors are slow, and noisy once their contexts are gone


def _serve(worker: Worker, connection: Connection, pulse: Pulse) -> None:
    while True:
        pulse.beat(Phase.WAITING)
        method, args = connection.recv()
        reply: Any
        try:
            reply = getattr(worker, method)(*args)
        except RobotrialError as error:
            reply = error
        except Exception as error:
            reply = InputError(f"The environment raised {explain(error)}")
        pulse.beat(Phase.WAITING)
        if method not in _NO_REPLY:
            connection.send(reply)


def _die_with(parent: int) -> None:
    """After kill -9 of the run, a stuck worker would otherwise keep its GPU for ever."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
