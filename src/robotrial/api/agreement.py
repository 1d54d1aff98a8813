"""`agreement`: how well simulation predicts the robot, from a table of rates alone."""

from __future__ import annotations

from pathlib import Path

from robotrial.analysis.agreement import agreement as measure
from robotrial.core.summary import Summary
from robotrial.importers.rates import read_rates


def agreement(table: Path | str) -> Summary:
    """Correlations, MMRV and the success given up, for each task, in `Summary.agreement`.

    Args:
        table: A CSV file with the columns policy, real, sim and perhaps task. Where the trials
            themselves are at hand, `report` gives the same from them, with more.
    """
    found = (
        measure("simulation", "Success in simulation", "real", task, points)
        for task, points in read_rates(Path(table)).items()
    )
    return Summary(complete=True, results=(), agreement=tuple(found))
