"""World quality: the imagined future against what the executed actions really led to."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial.core.probes import MEASURES, Quality, Score, amount
from robotrial.core.records import Finding
from robotrial.core.words import counted
from robotrial.world.audit import Audit
from robotrial.world.film import Reel
from robotrial.world.following import Moment, Recording
from robotrial.world.scoring import Glimpse, Scorer, latent_sample
from robotrial.world.subject import Subject
from robotrial.world.tally import Tally

_HEADLINES = ("moved_right", "state_moved_right", "state_error", "moving_psnr", "latent_error")
_FEW_RIGHT, _GOOD_PSNR, _MANY_MISSED = 0.25, 20.0, 0.2


class QualityProbe:
    def __init__(self, subject: Subject, scorer: Scorer) -> None:
        self.tally = Tally()
        self._imaginer, self._scorer, self._audit = subject.imaginer, scorer, Audit(scorer)
        self._forms: set[str] = set()
        self._most_executed = 0

    def add(self, recording: Recording, moment: Moment, reel: Reel | None) -> None:
        now, trial, imaginer = moment.now, recording.trial.id, self._imaginer
        self._most_executed = max(self._most_executed, moment.executed)
        if not (offsets := [each for each in moment.future.offsets if each <= moment.executed]):
            return
        future = imaginer.visible(moment.future, now)
        forms = {"images": future.images or None, "states": future.states, "latent": future.latent}
        self._forms |= {name for name, form in forms.items() if form is not None}
        encoded = []
        if future.latent is not None and imaginer.can("encode"):
            encoded = [recording.encoded(now, moment.future, held=held) for held in (None, now)]
        for offset, real in zip(
            offsets, recording.at(*(now.step + o for o in offsets)), strict=True
        ):
            imagined = Glimpse.of(future, offset)
            self.tally.add(trial, offset, self._scorer.compare(now, real, imagined))
            if encoded:
                samples = latent_sample(imagined, *(Glimpse.of(each, offset) for each in encoded))
                self.tally.add(trial, offset, samples)
            if reel:
                reel.add(real, imagined)
        if (camera := self._scorer.camera) is not None and camera in imagined.images:
            shape = imagined.images[camera].shape
            self._audit.add(trial, real, shape, recording.truth.get(real.step, {}))

    def result(self, first_offset: int) -> Quality:
        tally = self.tally
        measured = [name for name in MEASURES if tally.horizons(name)]
        scores = [tally.score(name, h) for name in measured for h in (None, *tally.horizons(name))]
        quality = Quality(
            sentence="",
            headline=next((name for name in _HEADLINES if name in measured), None),
            scores=tuple(scores),
            finder=self._audit.result(),
            not_measurable=tuple(self._gaps(measured, first_offset)),
        )
        return quality.model_copy(update={"sentence": _sentence(quality)})

    def _gaps(self, measured: list[str], first_offset: int) -> Iterator[str]:
        forms = self._forms
        if not forms:
            yield (
                f"Its future begins {counted(first_offset, 'step')} ahead, and at most "
                f"{counted(self._most_executed, 'action')} of a chunk ran. Raise `action_steps`."
            )
            return
        if forms == {"latent"}:
            yield "Objects and pictures: not supported, as it has a latent only and no `decode`."
        if "latent" in forms and "latent_error" not in measured:
            yield "Latent error: not supported, as it has no `encode`."
        if "images" in forms and "object_lost" not in measured:
            yield "Objects in frames: none was found in the real ones. Give a finder (--finder)."
        if "states" in forms and "state_object_lost" not in measured:
            yield "Objects in states: no part of the state's layout is an object's place in metres."
        for prefix in ("", "state_"):
            if f"{prefix}object_lost" in measured and f"{prefix}moved_right" not in measured:
                yield "Moved objects: none moved in these trials."
            if f"{prefix}object_lost" in measured and f"{prefix}contacts" not in measured:
                yield "Contact events: no contact between found things began or ended."


def _sentence(quality: Quality) -> str:
    score = quality.pooled(quality.headline)
    if score is None or score.model is None or score.copying is None:
        why = quality.not_measurable[0] if quality.not_measurable else "Nothing moved."
        return f"its future could not be scored. {why}"
    label, unit, _ = MEASURES[score.measure]
    if unit != "share":
        standing = "better" if score.beats_copying else "not shown to be better"
        return (
            f"{label if label.startswith('PSNR') else label.lower()} is {_told(score)}, {standing} "
            f"than copying the present ({amount(score.copying.value, unit)}). No moved object "
            "could be followed, so this does not show that it gets objects right."
        )
    lost, frozen = (_share(quality, score.measure, fate) for fate in ("lost", "frozen"))
    told = (
        f"it places {_told(score)} of moved objects right, loses {lost:.0%} and freezes "
        f"{frozen:.0%}; copying the present places none."
    )
    if (psnr := quality.pooled("psnr")) and psnr.model and psnr.copying:
        told += f" PSNR is {psnr.model.value:.1f} dB, and copying's {psnr.copying.value:.1f} dB."
    return told


def _told(score: Score) -> str:
    assert score.model is not None
    unit, interval = MEASURES[score.measure].unit, score.model.interval
    span = f" ({amount(interval[0], unit)} to {amount(interval[1], unit)})" if interval else ""
    return amount(score.model.value, unit) + span


def _share(quality: Quality, right: str, fate: str) -> float:
    score = quality.pooled(right.replace("right", fate))
    assert score is not None
    assert score.model is not None
    return score.model.value


def quality_findings(name: str, quality: Quality) -> Iterator[Finding]:
    """Where a good figure would mislead."""

    def warning(code: str, message: str) -> Finding:
        return Finding(code=code, severity="warning", message=message)

    finder, headline, psnr = quality.finder, quality.headline or "", quality.pooled("psnr")
    blind = bool(finder and finder.missed and finder.missed.value > _MANY_MISSED)
    if finder and finder.missed and blind:
        yield warning(
            "finder_misses_objects",
            f"At the size of the frames that {name!r} imagines, the finder misses "
            f"{finder.missed.value:.0%} of objects in true frames too, so a lost object may be "
            "its error.",
        )
    if not headline.endswith("moved_right"):
        if quality.pooled("object_lost") or quality.pooled("state_object_lost"):
            yield warning(
                "nothing_moved",
                f"No object moved in the trials of {name!r}. A still scene is easy to predict, so "
                "its world quality says little.",
            )
        return
    right, lost, frozen = (_share(quality, headline, fate) for fate in ("right", "lost", "frozen"))
    looks_good = psnr is None or (psnr.model is not None and psnr.model.value >= _GOOD_PSNR)
    if right < _FEW_RIGHT and lost + frozen > 0.5 and looks_good and not (blind and lost > frozen):
        despite = f", though its PSNR is {psnr.model.value:.1f} dB" if psnr and psnr.model else ""
        yield warning(
            "moved_objects_not_imagined",
            f"{name!r} erases {lost:.0%} of moved objects and freezes {frozen:.0%}{despite}. "
            "Most of a scene stands still, so an average over all of it hides this.",
        )
