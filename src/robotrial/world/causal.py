"""Causal use: what the actions do when only the future changes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.policy import Future
from robotrial.core.probes import Intervention, Mean, Reach, Success
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array
from robotrial.core.world import TREATMENTS
from robotrial.policies.imagining import Given, masked, mismatch, shuffled
from robotrial.rollout.carryover import same
from robotrial.world.following import ROUNDING, Moment, Recording
from robotrial.world.scoring import rms
from robotrial.world.subject import Subject
from robotrial.world.tally import Sample, Tally, mean_of

MOMENTS = 4
"""Calls of each trial at which the future is changed."""
DONORS = 2

_NEGLIGIBLE, _NEGLIGIBLE_ONCE = 0.01, 0.05
"""In standard deviations of the actions, on average and at worst: room for a GPU's rounding."""
_LEAST_SCALE = 0.01
_REPEAT, _TIMES_REPEAT = "repeat", 2
"""The usual call made again. An effect must also exceed this multiple of what that changes."""


class _Gift(NamedTuple):
    """A future from another episode, and the actions that were chosen there."""

    future: Future
    actions: Array


class CausalProbe:
    def __init__(self, subject: Subject, chunks: Array, executed: int | None) -> None:
        """`chunks` are actions of the model, which set each dimension's scale."""
        spread = chunks.std(axis=0)
        self._scale = np.maximum(spread, _LEAST_SCALE * spread.max() or 1.0)
        self._executed = executed
        self._imaginer = subject.imaginer
        self._tally = Tally()
        self._largest: dict[str, float] = {}
        self._donors: deque[tuple[int, list[_Gift]]] = deque(maxlen=DONORS + 1)
        self._toward: dict[int, Array] = {}

    def lend(self, recording: Recording, moment: Moment) -> Future | None:
        """Keep this moment for later trials. Returns its true future, if it has a whole one."""
        trial, future, true = recording.trial.id, moment.future, None
        if not self._donors or self._donors[-1][0] != trial:
            self._donors.append((trial, []))
        if self._imaginer.can("encode"):
            if moment.now.step + future.offsets[-1] > recording.length:
                return None
            future = true = recording.encoded(moment.now, future)
        self._donors[-1][1].append(_Gift(future, moment.prediction.actions))
        return true

    def add(self, recording: Recording, moment: Moment) -> None:
        """Raises InputError if the treatments left a trace, which would pass for their effect."""
        self._treat(recording, moment)
        usual = moment.prediction.actions
        again = self._imaginer.predict(moment.now, moment.seed).actions
        if not same(usual, again, ROUNDING):
            raise InputError(
                f"Its `predict` changes its memory or ignores the seed: at step {moment.now.step} "
                f"of trial {recording.trial.id}, the same observation and seed gave other actions "
                "after other calls. Keep memory in `observe`, and draw all noise from `seed`."
            )
        self._note(recording.trial.id, _REPEAT, again, usual)

    def _treat(self, recording: Recording, moment: Moment) -> None:
        trial, usual = recording.trial.id, moment.prediction.actions

        def acted(future: Given, seed: int = moment.seed) -> Array:
            return self._imaginer.predict(moment.now, seed, future).actions

        self._note(trial, "seed", acted("own", derive_seed("another", moment.seed)), usual)
        if self._imaginer.can("skip"):
            self._note(trial, "action-only", acted("skip"), usual)
        if not self._imaginer.can("inject"):
            return
        # A model that denoises both together need not give its usual actions for its own future,
        # so every other future is read against that control.
        control = acted(moment.future)
        self._note(trial, "own", control, usual)
        self._note(trial, "masked", acted(masked(moment.future)), control)
        if len(moment.future.offsets) > 1:
            self._note(trial, "shuffled", acted(shuffled(moment.future, moment.seed)), control)
        if true := self.lend(recording, moment):
            self._note(trial, "true", acted(true), control)
        gifts = list(self._gifts(trial, moment))
        swapped = [acted(gift.future) for gift in gifts]
        for actions in swapped:
            self._note(trial, "donor", actions, control)
        if len(gifts) == DONORS:
            # Between two donors, since mere damage shrinks actions toward any one of them.
            steps = min(len(each) for each in (*swapped, *(gift.actions for gift in gifts)))
            moved = self._gap(*swapped)[:steps]
            wanted = self._gap(gifts[0].actions, gifts[1].actions)[:steps]
            sums = self._toward.setdefault(trial, np.zeros(2))
            sums += (moved * wanted).sum(), (wanted * wanted).sum()

    @property
    def seed_spread(self) -> Mean | None:
        return self._tally.mean("seed")

    @property
    def toward_donor(self) -> Mean | None:
        return mean_of(np.array(list(self._toward.values())).reshape(-1, 2))

    @property
    def reach(self) -> Reach | None:
        trials, calls = self._tally.counts(_REPEAT)
        if not trials or self._largest.keys().isdisjoint(TREATMENTS):
            return None
        return Reach(
            trials=trials,
            calls=calls,
            least_change=_NEGLIGIBLE + _TIMES_REPEAT * self._tally.value(_REPEAT),
            # Calls of one trial are alike, so each trial counts as one chance to meet an effect.
            least_share=1 - 0.05 ** (1 / trials),
        )

    def interventions(self, successes: Mapping[str, Success]) -> Iterator[Intervention]:
        """`successes` are the closed-loop results, by treatment."""
        spread, reach = self.seed_spread, self.reach
        for name, needs in TREATMENTS.items():
            if reach is None or (change := self._tally.mean(name)) is None:
                able = all(map(self._imaginer.can, needs[:1] if name == "donor" else needs))
                yield Intervention(
                    treatment=name,
                    status="not_measurable" if able else "not_supported",
                    success=successes.get(name),
                )
                continue
            largest = self._largest[name]
            once = _NEGLIGIBLE_ONCE + _TIMES_REPEAT * self._largest[_REPEAT]
            small = change.value < reach.least_change and largest < once
            yield Intervention(
                treatment=name,
                status="no_effect" if small else "changes",
                change=change,
                largest=largest,
                against_seeds=change.value / spread.value
                if spread and spread.value > 1e-9
                else None,
                success=successes.get(name),
            )

    def table(self) -> pl.DataFrame:
        columns = {"measure": "treatment", "model_sum": "change_sum", "model_count": "calls"}
        return self._tally.table().select("trial", *columns).rename(columns)

    def _gifts(self, trial: int, moment: Moment) -> Iterator[_Gift]:
        draw = np.random.default_rng(moment.seed)
        for _, gifts in [each for each in self._donors if each[0] != trial][-DONORS:]:
            if fitting := [gift for gift in gifts if not mismatch(gift.future, moment.future)]:
                yield fitting[draw.integers(len(fitting))]

    def _gap(self, one: Array, other: Array) -> Array:
        """Over the actions that would be executed."""
        steps = min(len(one), len(other), self._executed or len(one))
        return np.asarray((one[:steps] - other[:steps]) / self._scale)

    def _note(self, trial: int, name: str, actions: Array, control: Array) -> None:
        change = rms(self._gap(actions, control))
        self._largest[name] = max(self._largest.get(name, 0.0), change)
        self._tally.add(trial, 0, [Sample(name, change)])
