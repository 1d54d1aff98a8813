"""All probes of one model, on the nominal trials of a run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.evidence import Evidence
from robotrial.core.layers import Measured
from robotrial.core.probes import Clip, WorldResult
from robotrial.core.records import Finding
from robotrial.core.seeds import derive_seed
from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL
from robotrial.core.words import counted
from robotrial.rollout.plan import trials_of
from robotrial.store import read_steps
from robotrial.world.causal import DONORS, MOMENTS, CausalProbe
from robotrial.world.conformance import Profile
from robotrial.world.drift import DriftProbe
from robotrial.world.efficiency import EfficiencyProbe
from robotrial.world.film import Reel
from robotrial.world.finder import Finder, learn_colours
from robotrial.world.following import Recording
from robotrial.world.objects import StateThings
from robotrial.world.outcomes import Outcomes
from robotrial.world.quality import QualityProbe, quality_findings
from robotrial.world.scoring import Scorer
from robotrial.world.subject import Subject
from robotrial.world.verdicts import causal_findings, causal_use

_TRIALS_TO_LEARN_FROM = 12
_FILMED = 2
_TIMED_MOMENTS = 2

_Fed = Literal["real", "own"]


@dataclass(frozen=True)
class Looking:
    """How objects are looked for. None is the default of each."""

    finder: Finder | None
    camera: str | None


def probe(
    subject: Subject, profile: Profile, looking: Looking, run: Evidence, summary: Summary
) -> Measured:
    """`summary` is the run's own."""
    pass_ = _Pass(subject, profile, looking, run, summary)
    pass_.go()
    return pass_.measured()


class _Pass:
    def __init__(
        self, subject: Subject, profile: Profile, looking: Looking, run: Evidence, summary: Summary
    ) -> None:
        assert run.folder is not None
        self._subject, self._profile, self._run = subject, profile, run
        self._folder: Path = run.folder
        planned = run.trials.filter(policy=subject.name, condition=NOMINAL.name)
        self._trials = planned.filter(pl.col("steps") > 0, status="scored")
        if self._trials.is_empty():
            raise InputError("None of its nominal trials got as far as an action.")
        self._to_film = _drawn(planned["trial"].to_list(), subject)
        self._camera = looking.camera or next(iter(profile.cameras), None)
        self._scorer = Scorer(StateThings(subject.spec.state), self._finder(looking), self._camera)
        self._outcomes = Outcomes(subject.name, summary, run.trials, run.conditions)
        first = self._trials["trial"].head(_TRIALS_TO_LEARN_FROM)
        chunks = np.concatenate([read_steps(self._folder, each).calls.chunks for each in first])
        record = next(each for each in run.policies if each.name == subject.name)
        self._blended = record.ensemble is not None
        self._quality = QualityProbe(subject, self._scorer)
        self._causal = CausalProbe(subject, chunks, record.action_steps)
        self._drift = DriftProbe(subject, self._scorer)
        self._efficiency = EfficiencyProbe(subject, self._outcomes)
        self._clips: dict[Clip, bytes] = {}
        self._faults: list[str] = []
        self._calls = self._unrepeated = 0

    def go(self) -> None:
        # Each trial takes its donors from those just before it, and the first from the last.
        lenders = self._trials.tail(DONORS if self._subject.imaginer.can("inject") else 0)
        for visit, trials in ((self._borrow, lenders), (self._follow, self._trials)):
            for recording in self._recordings(trials):
                try:
                    visit(recording)
                except PolicyFault as fault:
                    self._faults.append(str(fault))
        if self._unrepeated == self._calls or len(self._faults) >= len(self._trials) + len(lenders):
            raise InputError(next(iter(self._faults), f"It {_UNREPEATED}"))

    def measured(self) -> Measured:
        subject, profile, outcomes = self._subject, self._profile, self._outcomes
        successes = {str(level): each for level, each in outcomes.along("future").items()}
        quality = self._quality.result(profile.offsets[0])
        causal = causal_use(self._causal, subject.traits, successes | {"nominal": outcomes.nominal})
        findings = (
            *profile.findings,
            *self._troubles(),
            *quality_findings(subject.name, quality),
            *causal_findings(subject.name, causal),
        )
        result = WorldResult(
            subject=subject.name,
            policy=subject.name,
            findings=findings,
            provenance=self._run.provenance,
            abilities=tuple(sorted(profile.abilities)),
            offsets=profile.offsets,
            trials=len(self._trials),
            quality=quality,
            actions=outcomes.action_quality(supported="skip" in profile.abilities),
            causal=causal,
            efficiency=self._efficiency.result(),
            drift=self._drift.result(),
            clips=tuple(self._clips),
        )
        drift = [t.table().with_columns(fed=pl.lit(fed)) for fed, t in self._drift.tallies.items()]
        tables = {"quality": self._quality.tally.table(), "causal": self._causal.table()}
        files = {clip.file: video for clip, video in self._clips.items()}
        return Measured(result, tables | {"drift": pl.concat(drift)}, files)

    def _recordings(self, table: pl.DataFrame) -> Iterator[Recording]:
        trials = trials_of(table, self._run.conditions)
        for trial, fingerprint in zip(trials, table["fingerprint"], strict=True):
            yield Recording(self._subject, self._folder, trial, fingerprint, self._camera)

    def _finder(self, looking: Looking) -> Finder | None:
        if self._camera is None or looking.finder:
            return looking.finder
        first = islice(self._recordings(self._trials), _TRIALS_TO_LEARN_FROM)
        return learn_colours([each.at(0)[0].images[self._camera] for each in first])

    def _steps_after(self, calls: list[int]) -> list[int]:
        return [call + offset for call in calls for offset in (0, *self._profile.offsets)]

    def _borrow(self, recording: Recording) -> None:
        chosen = recording.spread_calls(MOMENTS)
        for step in recording.follow(self._steps_after(sorted(chosen))):
            if step in chosen and (moment := recording.moment(step)):
                self._causal.lend(recording, moment)

    def _follow(self, recording: Recording) -> None:
        self._scorer.next_trial()
        filmed = recording.trial.id in self._to_film
        reels: dict[_Fed, Reel] = {"real": Reel(), "own": Reel()} if filmed else {}
        chosen, timed = (recording.spread_calls(most) for most in (MOMENTS, _TIMED_MOMENTS))
        origins = self._drift.origins(recording)
        for step in recording.follow(self._steps_after(recording.calls)):
            if moment := recording.moment(step):
                self._quality.add(recording, moment, reels.get("real"))
                if step in chosen:
                    self._causal.add(recording, moment)
                if step in timed:
                    self._efficiency.add(moment)
                if step in origins:
                    self._drift.begin(recording, moment, reels.get("own") if step == 0 else None)
            self._drift.reach(recording, step, moment)
        self._calls += len(recording.calls)
        self._unrepeated += recording.unrepeated
        for fed, reel in reels.items():
            if video := reel.finish():
                trial = recording.trial.id
                self._clips[Clip(file=f"{fed}-fed-{trial}.mp4", trial=trial, fed=fed)] = video

    def _troubles(self) -> Iterator[Finding]:
        name = self._subject.name
        messages = {
            "probe_faults": self._faults
            and f"{name!r} failed during the probes of {counted(len(self._faults), 'trial')}, "
            f"whose later calls are left out. The first: {self._faults[0]}",
            "calls_not_repeated": self._unrepeated
            and f"At {self._unrepeated} of {self._calls} calls, left out, {name!r} {_UNREPEATED}",
            "chunks_blended": self._blended
            and f"The chunks of {name!r} were averaged before they were executed, so some of its "
            "world error comes from actions that it did not predict.",
        }
        for code, message in messages.items():
            if message:
                yield Finding(code=code, severity="warning", message=str(message))


_UNREPEATED = (
    "did not give again the actions that it gave in the trial, so its future cannot be judged. "
    "`predict` must depend only on the observation, the seed and what `observe` was shown."
)


def _drawn(trials: list[int], subject: Subject) -> set[int]:
    """From the plan by seed: the same starts for every model, whatever happened on them."""
    study = subject.bench.study
    draw = np.random.default_rng(derive_seed("imagined video", study.seed))
    count = {"none": 0, "sample": _FILMED, "all": len(trials)}[study.video]
    return set(draw.permutation(trials)[:count].tolist())
