"""The four layers of evidence, and which of them the sources supply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from robotrial.analysis.agreement import agreements
from robotrial.analysis.settings import Setting
from robotrial.analysis.training import trainings
from robotrial.core.agreement import Training
from robotrial.core.checks import CheckResult
from robotrial.core.layers import LayerResult
from robotrial.core.offline import OfflineResult
from robotrial.core.probes import WorldResult
from robotrial.core.records import Finding
from robotrial.core.summary import Layer, Summary

_LAYERS = (
    ("Data and pipeline", "shapes, masks, un-normalisation, replay", "that the policy is capable"),
    ("Offline, open loop", "action error, NLL, video loss", "recovery in closed loop"),
    ("Simulation, closed loop", "success, progress, collisions", "real vision and contact"),
    ("Real robot", "success, safety, latency", "anything about untested conditions"),
)
_NUMBERS = {"simulation": 3, "real": 4}
_SEVERITIES = ("error", "warning", "note")


def with_layers(
    summary: Summary, measured: Sequence[LayerResult], tried: Sequence[Setting] = ()
) -> Summary:
    """Join the trials' summary with what was measured besides. The gravest findings come first."""
    offline = tuple(each for each in measured if isinstance(each, OfflineResult))
    training = trainings(offline, tried)
    besides = (finding for each in measured for finding in each.findings)
    findings = dict.fromkeys((*summary.findings, *besides, *_unstable(training)))
    joined = summary.model_copy(
        update={
            "checks": tuple(each for each in measured if isinstance(each, CheckResult)),
            "offline": offline,
            "world": tuple(each for each in measured if isinstance(each, WorldResult)),
            "agreement": agreements(offline, tried),
            "training": training,
            "findings": tuple(sorted(findings, key=_urgency)),
        }
    )
    return joined.model_copy(update={"layers": _layers(joined)})


def _urgency(finding: Finding) -> tuple[int, bool]:
    """What may take the credit matters less than whether a figure is right."""
    return _SEVERITIES.index(finding.severity), finding.code == "several_factors"


def _unstable(runs: Sequence[Training]) -> Iterator[Finding]:
    for run in (run for run in runs if run.unstable):
        which = f" ({run.name})" if len(runs) > 1 else ""
        yield Finding(
            code="unstable_training",
            severity="warning",
            message=f"Training{which} is unstable: {' and '.join(run.unstable)}, by more than "
            "chance. Do not assume that the last checkpoint is the best.",
        )


def _layers(summary: Summary) -> tuple[Layer, ...]:
    """A source that does not say where its trials ran supplies no layer."""
    present = {_NUMBERS[source.layer] for source in summary.sources if source.layer}
    present |= {number for number, found in ((1, summary.checks), (2, summary.offline)) if found}
    return tuple(
        Layer(
            number=number,
            name=name,
            present=number in present,
            measures=measures,
            cannot_prove=cannot_prove,
        )
        for number, (name, measures, cannot_prove) in enumerate(_LAYERS, 1)
    )
