"""Early stopping. A run and its later analysis pass the same trials through the same monitor."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from robotrial import stats
from robotrial.core.errors import InputError, unknown
from robotrial.core.evidence import Evidence
from robotrial.core.records import Stopping
from robotrial.core.summary import Verdict
from robotrial.core.trial import Trial

_TESTS: dict[str, type[stats.SequentialSignTest] | type[stats.BettingTest]] = {
    "success": stats.SequentialSignTest,
    "progress": stats.BettingTest,
}


@dataclass(frozen=True)
class _Outcome:
    """What a trial scored, or the range of what it might have."""

    worst: float
    best: float
    repeat: bool


class Duel:
    """One candidate against the baseline, as two one-sided tests.

    Each is fed the case least kind to its own claim, so a trial with no outcome helps neither.
    """

    def __init__(self, stopping: Stopping, candidates: int) -> None:
        self._shares = 2 * candidates
        self._better, self._worse = (
            _TESTS[stopping.on](
                stopping.budget, alpha=stopping.alpha / self._shares, two_sided=False
            )
            for _ in range(2)
        )

    @property
    def verdict(self) -> Verdict:
        if self._better.decision:
            return "better"
        return "worse" if self._worse.decision else "undecided"

    @property
    def pairs(self) -> int:
        """Counted until the verdict, or so far."""
        return self._better.pairs

    @property
    def p_value(self) -> float:
        """Two-sided, and allowing for the other candidates."""
        return min(1.0, self._shares * min(self._better.p_value, self._worse.p_value))

    def count(self, baseline: _Outcome, candidate: _Outcome) -> None:
        if self._better.finished or self._worse.finished:
            return
        if baseline.repeat or candidate.repeat:  # no new evidence: a tie, which uses up budget
            baseline = candidate = _Outcome(0.0, 0.0, repeat=True)
        self._better.update(baseline.best, candidate.worst)
        self._worse.update(candidate.best, baseline.worst)


class StopMonitor:
    """Says when a run may stop. Give it every finished trial, strictly in plan order."""

    def __init__(self, stopping: Stopping, policies: Sequence[str]) -> None:
        if stopping.baseline not in policies:
            raise unknown("baseline", stopping.baseline, policies)
        candidates = [name for name in policies if name != stopping.baseline]
        if not candidates:
            raise InputError("Stopping early decides a comparison, so it needs a second policy.")
        self._stopping = stopping
        self.duels = {name: Duel(stopping, len(candidates)) for name in candidates}
        self._blocks: dict[Hashable, dict[str, _Outcome]] = {}
        self._seen: set[tuple[str, str, str]] = set()
        self._decided = False

    def add(
        self, trial: Trial, success: bool | None, progress: float | None, fingerprint: str | None
    ) -> bool:
        """Count a trial (`success` is None if unscored). True once every comparison is decided.

        The answer changes only when every policy has had its turn at a start.
        """
        return self._add(trial.policy, trial.task, trial.start, success, progress, fingerprint)

    @classmethod
    def replay(cls, source: Evidence, stopping: Stopping) -> StopMonitor:
        """The monitor as the run left it."""
        monitor = cls(stopping, [policy.name for policy in source.policies])
        columns = "trial", "status", "policy", "task", "start", "seed", "success", "progress"
        table = source.trials.select(*columns, "fingerprint").sort("trial").drop("trial")
        for status, policy, task, start, seed, *outcome in table.iter_rows():
            # Trials beyond a gap finished out of turn, and quick ones are not typical.
            if status in ("pending", "skipped"):
                break
            if monitor._add(policy, task, (start, seed), *outcome):
                break
        return monitor

    def _add(
        self,
        policy: str,
        task: str,
        start: Hashable,
        success: bool | None,
        progress: float | None,
        fingerprint: str | None,
    ) -> bool:
        value = progress if success is not None and self._stopping.on == "progress" else success
        repeat = (policy, task, fingerprint) in self._seen
        if fingerprint is not None:
            self._seen.add((policy, task, fingerprint))
        block = self._blocks.setdefault((task, start), {})
        worst, best = (0.0, 1.0) if value is None else (float(value), float(value))
        block[policy] = _Outcome(worst, best, repeat)
        if len(block) > len(self.duels):
            del self._blocks[task, start]
            for name, duel in self.duels.items():
                duel.count(block[self._stopping.baseline], block[name])
            self._decided = all(duel.verdict != "undecided" for duel in self.duels.values())
        return self._decided
