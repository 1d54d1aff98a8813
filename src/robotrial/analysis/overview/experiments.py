"""The one most useful next experiment.

The order is that of `next_experiment`: mend what makes the figures wrong, finish what was planned,
settle what was asked, and only then add a kind of evidence. No step adds trials to a study whose
outcomes have been seen: each is a new study, on fresh starts, of a size fixed beforehand.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from robotrial.analysis.overview import extending, mending, settling
from robotrial.analysis.overview.dossier import Dossier
from robotrial.core.overview import Conflict, Experiment


def next_experiment(dossier: Dossier, conflicts: Sequence[Conflict]) -> Experiment:
    """Each step yields only where it applies, and is not worked out unless it is reached."""
    robot_next = dossier.robot_study is not None
    misleading = any(each.layers == (3, 4) for each in conflicts)  # so no more of that simulator
    return next(
        chain(
            mending.fix_errors(dossier),
            mending.finish(dossier),
            mending.fix_crashes(dossier),
            mending.explain_failure(dossier),
            settling.confirm(dossier),
            settling.same_protocol(dossier),
            settling.decide_gate(dossier),
            settling.decide(dossier),
            settling.narrow(dossier),
            extending.first_trials(dossier),
            extending.probe(dossier),
            extending.robot(dossier) if robot_next else (),
            () if misleading else extending.axes(dossier),
            extending.robot(dossier),
            mending.check(dossier),
            extending.new_conditions(dossier),
        )
    )
