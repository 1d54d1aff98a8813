"""The first screen, from a summary that holds everything else."""

from __future__ import annotations

from robotrial.analysis.overview.claims import claims
from robotrial.analysis.overview.conflicts import conflicts
from robotrial.analysis.overview.dossier import Dossier
from robotrial.analysis.overview.doubts import cannot_prove, how_sure
from robotrial.analysis.overview.experiments import next_experiment
from robotrial.core.overview import Overview

__all__ = ["Dossier", "overview"]


def overview(dossier: Dossier) -> Overview:
    found = tuple(conflicts(dossier))
    return Overview(
        conflicts=found,
        found=tuple(claims(dossier)),
        sure=tuple(how_sure(dossier)),
        cannot_prove=tuple(cannot_prove(dossier)),
        next=next_experiment(dossier, found),
    )
