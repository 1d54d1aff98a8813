"""The four layers of evidence, and which of them the sources supply."""

from __future__ import annotations

from collections.abc import Sequence

from robotrial.core.summary import Layer, Source

_LAYERS = (
    ("Data and pipeline", "shapes, masks, un-normalisation, replay", "that the policy is capable"),
    ("Offline, open loop", "action error, NLL, video loss", "recovery in closed loop"),
    ("Simulation, closed loop", "success, progress, collisions", "real vision and contact"),
    ("Real robot", "success, safety, latency", "anything about untested conditions"),
)
_NUMBERS = {"simulation": 3, "real": 4}


def layers(sources: Sequence[Source]) -> tuple[Layer, ...]:
    """A source that does not say where its trials ran supplies no layer."""
    present = {_NUMBERS[source.layer] for source in sources if source.layer}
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
