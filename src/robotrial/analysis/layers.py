"""The four layers of evidence, and which of them the sources supply."""

from __future__ import annotations

from collections.abc import Sequence

from robotrial.core.checks import CheckResult
from robotrial.core.layers import LayerResult
from robotrial.core.offline import OfflineResult
from robotrial.core.probes import WorldResult
from robotrial.core.summary import Layer, Summary

_LAYERS = (
    ("Data and pipeline", "shapes, masks, un-normalisation, replay", "that the policy is capable"),
    ("Offline, open loop", "action error, NLL, video loss", "recovery in closed loop"),
    ("Simulation, closed loop", "success, progress, collisions", "real vision and contact"),
    ("Real robot", "success, safety, latency", "anything about untested conditions"),
)
_NUMBERS = {"simulation": 3, "real": 4}
_SEVERITIES = ("error", "warning", "note")


def with_layers(summary: Summary, measured: Sequence[LayerResult]) -> Summary:
    """Join the trials' summary with what was measured besides. The gravest findings come first."""
    findings = dict.fromkeys((*summary.findings, *(f for each in measured for f in each.findings)))
    joined = summary.model_copy(
        update={
            "checks": tuple(each for each in measured if isinstance(each, CheckResult)),
            "offline": tuple(each for each in measured if isinstance(each, OfflineResult)),
            "world": tuple(each for each in measured if isinstance(each, WorldResult)),
            "findings": tuple(sorted(findings, key=lambda f: _SEVERITIES.index(f.severity))),
        }
    )
    return joined.model_copy(update={"layers": _layers(joined)})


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
