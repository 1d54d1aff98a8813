"""Next experiments, with their commands. Words in capitals are for the reader to fill in."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from robotrial.core.evidence import Evidence
from robotrial.core.overview import Experiment, ExperimentKind
from robotrial.core.words import counted

_BLANKS = ("DATA", "ENV", "POLICY", "STUDY.yaml", "NEW_RESULTS")


def shell(*words: object) -> str:
    return shlex.join(["robotrial", *map(str, words)])


def _blanks_in(command: str | None) -> tuple[str, ...]:
    words = shlex.split(command or "")
    return tuple(blank for blank in _BLANKS if blank in words)


@dataclass(frozen=True)
class Rerun:
    """A new study with the environment, policies and protocol of an earlier run."""

    source: Evidence
    others: Sequence[Evidence]
    """Every source of the report, whose starts are all used up."""

    @property
    def tasks(self) -> int:
        return self.source.trials["task"].n_unique()

    @property
    def policies(self) -> int:
        return sum(not record.control for record in self.source.policies)

    @property
    def stored_starts(self) -> int | None:
        """For each task, where starts come from a list, which another seed would only repeat."""
        tasks = self.source.protocol.tasks or ()
        return min((task.stored_starts for task in tasks if task.stored_starts), default=None)

    @property
    def used_starts(self) -> int:
        environment = self.source.protocol.environment
        same = (each for each in self.others if each.protocol.environment == environment)
        last = pl.col("start").cast(pl.Int64, strict=False).max().fill_null(-1)
        return 1 + max(int(each.trials.select(last).item()) for each in same)

    def per_task(self, trials: int) -> int:
        return math.ceil(trials / self.tasks)

    def has_fresh(self, trials: int) -> bool:
        stored = self.stored_starts
        return stored is None or self.used_starts + self.per_task(trials) <= stored

    def fresh_starts(self) -> tuple[object, ...]:
        """The flags that give starts which no source here has had."""
        seed = 1 + max((each.recipe.seed for each in self.others if each.recipe), default=0)
        skip = ("--first-start", self.used_starts) if self.stored_starts else ()
        return "--seed", seed, *skip

    def command(self, verb: str, *flags: object) -> str | None:
        """None where the study held a Python object, which no command can name."""
        if (recipe := self.source.recipe) is None:
            return shell(verb, "STUDY.yaml", *flags)
        return shell(verb, recipe.setup, *flags) if recipe.has_env else None


def proposal(
    kind: ExperimentKind,
    sentence: str,
    command: str | None,
    each: int | None = None,
    policies: int = 1,
) -> Experiment:
    """`each` is the trials of one policy, or None where the step takes no trial."""
    total = (each or 0) * policies
    cost = counted(total, "trial") if total else "no trials"
    return Experiment(
        kind=kind,
        sentence=sentence,
        trials=total,
        trials_each=each,
        cost=f"{cost}, {each:,} for each policy" if each and policies > 1 else cost,
        command=command,
        blanks=_blanks_in(command),
    )
