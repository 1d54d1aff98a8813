"""Drift: the error of predictions from predictions, beside that of predictions from real frames."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from robotrial.core.policy import Observation, Prediction
from robotrial.core.probes import MEASURES, Drift, DriftCurve
from robotrial.world.film import Reel
from robotrial.world.following import Moment, Recording
from robotrial.world.scoring import Glimpse, Scorer, latent_sample
from robotrial.world.subject import Subject
from robotrial.world.tally import FEWEST_TRIALS, Tally

DEPTH = 8
_STARTS = 3
_MEASURES = ("moved_overlap", "state_moved_error", "moving_psnr", "state_error", "latent_error")


@dataclass(frozen=True)
class _Link:
    """One prediction of a chain, waiting for the real trial to reach the step that it starts at."""

    origin: Observation
    offset: int
    dreamed: Glimpse | None
    reel: Reel | None


class DriftProbe:
    """All three curves are scored on what changed since the chain's real first frame."""

    def __init__(self, subject: Subject, scorer: Scorer) -> None:
        self.tallies = {"real": Tally(), "own": Tally()}
        self._imaginer, self._scorer = subject.imaginer, scorer
        self._waiting: dict[int, list[_Link]] = defaultdict(list)
        self._replans = False

    def origins(self, recording: Recording) -> list[int]:
        """Where the chains of a trial begin. This also drops any left from the last trial."""
        self._waiting.clear()
        calls = recording.calls
        return sorted({calls[len(calls) * n // _STARTS] for n in range(_STARTS)} if calls else ())

    def begin(self, recording: Recording, moment: Moment, reel: Reel | None) -> None:
        imaginer, now, prediction = self._imaginer, moment.now, moment.prediction
        if not imaginer.can("dream"):
            executed = [offset for offset in moment.future.offsets if offset <= moment.executed]
            for offset in executed[-1:]:
                for step in range(now.step, recording.length - offset + 1, offset)[:DEPTH]:
                    self._waiting[step].append(_Link(now, offset, None, None))
            return
        for depth in range(DEPTH):
            if depth:
                prediction = imaginer.predict(now, recording.seed(now.step))
            following = imaginer.dream(now, prediction)
            if following.step > recording.length:
                break
            offset = following.step - now.step
            self._replans |= depth == 0 and offset != moment.executed
            dreamed = self._glimpse(prediction, now, offset)
            self._waiting[now.step].append(_Link(moment.now, offset, dreamed, reel))
            now = following

    def reach(self, recording: Recording, step: int, moment: Moment | None) -> None:
        """Score the links that start here, where the model's memory is that of the real trial."""
        if not (links := self._waiting.pop(step, None)):
            return
        imaginer, [now] = self._imaginer, recording.at(step)
        prediction = moment.prediction if moment else imaginer.predict(now, recording.seed(step))
        future = prediction.future
        assert future is not None
        for link in (each for each in links if each.offset in future.offsets):
            [real] = recording.at(step + link.offset)
            fed = self._glimpse(prediction, now, link.offset)
            encoded = []
            if not fed.images and fed.state is None and imaginer.can("encode"):
                futures = (recording.encoded(now, future, held=h) for h in (None, link.origin))
                encoded = [Glimpse.of(each, link.offset) for each in futures]
            for kind, imagined in (("real", fed), ("own", link.dreamed)):
                if imagined is None:
                    continue
                samples = [*self._scorer.compare(link.origin, real, imagined, with_ssim=False)]
                samples += latent_sample(imagined, *encoded) if encoded else ()
                kept = (sample for sample in samples if sample.measure in _MEASURES)
                self.tallies[kind].add(recording.trial.id, real.step - link.origin.step, kept)
            if link.reel and link.dreamed:
                link.reel.add(real, link.dreamed)

    def result(self) -> Drift:
        curves = [self._curve(name) for name in _MEASURES if self.tallies["real"].horizons(name)]
        return Drift(sentence=self._sentence(curves), curves=tuple(curves))

    def _glimpse(self, prediction: Prediction, now: Observation, offset: int) -> Glimpse:
        assert prediction.future is not None
        return Glimpse.of(self._imaginer.visible(prediction.future, now), offset)

    def _curve(self, measure: str) -> DriftCurve:
        real, own = (
            tuple(tally.score(measure, steps) for steps in tally.horizons(measure))
            for tally in self.tallies.values()
        )
        judged = [score for score in own if score.trials >= FEWEST_TRIALS]
        lost = next((at for at, score in enumerate(judged) if not score.beats_copying), None)
        useful = [0, *(score.horizon for score in judged[:lost])][-1]
        return DriftCurve(
            measure=measure,
            real_fed=real,
            own_fed=own,
            useful_steps=useful if judged else None,
            horizon=None if lost is None else judged[lost].horizon,
        )

    def _sentence(self, curves: list[DriftCurve]) -> str:
        if not self._imaginer.can("dream"):
            return "feeding it its own predictions is not supported, as it has no `dream`."
        judged = [curve for curve in curves if curve.useful_steps is not None][:2]
        if not judged:
            return f"not measurable: it takes {FEWEST_TRIALS} trials with something to compare."
        caveat = (
            " It dreams ahead by other steps than it executes, so some error is a change of plan."
        )
        told = f"fed its own predictions, it {', and '.join(map(_told, judged))}."
        return told + caveat * self._replans


def _told(curve: DriftCurve) -> str:
    label = MEASURES[curve.measure].label
    measure = (label if label.startswith("PSNR") else label.lower()).replace(", ", " on ")
    if curve.horizon is None:
        return f"beats copying in {measure} for at least {curve.useful_steps} steps"
    if not curve.useful_steps:
        return f"is not shown to beat copying in {measure} even {curve.horizon} steps ahead"
    return f"beats copying in {measure} for {curve.useful_steps} steps, but not at {curve.horizon}"
