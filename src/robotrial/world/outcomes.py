"""What the closed-loop trials of one model say: action quality, and success under each setting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from robotrial import stats
from robotrial.core.probes import ActionQuality, Modes, Success
from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL, Condition

_ALPHA = 0.05


class Outcomes:
    """Differences from nominal are the report's own, with its correction for their number."""

    def __init__(
        self, policy: str, summary: Summary, trials: pl.DataFrame, conditions: Sequence[Condition]
    ) -> None:
        self._results = {each.condition: each for each in summary.results if each.policy == policy}
        self._effects = {each.condition: each for each in summary.effects if each.policy == policy}
        self._trials = trials.filter(policy=policy, status="scored")
        self._conditions = [each for each in conditions if each.name in self._results]

    @property
    def nominal(self) -> Success:
        return self._success(NOMINAL.name)

    def along(self, axis: str) -> dict[float | str | None, Success]:
        """By level, where only that axis changed."""
        alone = (each for each in self._conditions if each.axis == axis and not each.parts)
        return {each.level: self._success(each.name) for each in alone}

    def action_quality(self, *, supported: bool) -> ActionQuality:
        if not (skipping := self.along("future").get("action-only")):
            why = "was not among the levels run" if supported else "is not supported"
            return ActionQuality(sentence=f"action-only inference {why}.", modes=())
        modes = (Modes(joint=self.nominal, action_only=skipping), *self._crossed())
        sentence = f"with action-only inference, {told_against(skipping, self.nominal)}."
        if crossed := modes[1:]:
            apart = [m.joint.condition for m in crossed if m.action_only.verdict != "undecided"]
            under = ", ".join(apart) or "none"
            sentence += f" Of {len(crossed)} other conditions, the modes differ under {under}."
        return ActionQuality(sentence=sentence, modes=modes)

    def _success(self, condition: str) -> Success:
        result, effect = self._results[condition], self._effects.get(condition)
        tested = {"difference", "difference_interval", "p_value", "verdict"}
        return Success(
            condition=condition,
            trials=result.trials,
            successes=result.successes,
            interval=result.interval,
            **(effect.model_dump(include=tested) if effect else {}),
        )

    def _crossed(self) -> Iterator[Modes]:
        """Action-only under another axis has that axis alone for its control, not nominal."""
        pairs = [
            (other.name, crossed.name, cells)
            for crossed in self._conditions
            if len(crossed.parts) == 2 and crossed.level_of("future") == "action-only"
            for other in crossed.parts
            if other.axis != "future" and (cells := self._cells(other.name, crossed.name))[2]
        ]
        p_values = stats.holm([stats.mcnemar(*cells[:2]) for *_, cells in pairs]) if pairs else []
        for (joint, skipping, (lost, won, starts)), p in zip(pairs, p_values, strict=True):
            tested = {
                "difference": (won - lost) / starts,
                "difference_interval": stats.tango(lost, won, starts),
                "p_value": p,
                "verdict": "undecided" if p >= _ALPHA else "better" if won > lost else "worse",
            }
            action_only = self._success(skipping).model_copy(update=tested)
            yield Modes(joint=self._success(joint), action_only=action_only)

    def _cells(self, control: str, treated: str) -> tuple[int, int, int]:
        """Starts that only the control solved, that only the other did, and all shared ones."""
        first, second = (
            self._trials.filter(condition=name).select("task", "start", "success")
            for name in (control, treated)
        )
        both = first.join(second, on=["task", "start"])
        one, other = both["success"], both["success_right"]
        return int((one & ~other).sum()), int((other & ~one).sum()), len(both)


def told_against(treated: Success, control: Success) -> str:
    """A clause on two rates from the same starts."""
    counts = (
        f"{treated.successes} of {treated.trials} trials succeed, against {control.successes} of "
        f"{control.trials}"
    )
    if treated.difference is None or treated.difference_interval is None:
        return counts
    middle, low, high = (
        f"{100 * each:+.0f}" if each else "0"
        for each in (treated.difference, *treated.difference_interval)
    )
    verdict = (treated.verdict or "").replace("_", " ")
    if (
        verdict == "undecided"
        and treated.difference_interval[0] * treated.difference_interval[1] > 0
    ):
        verdict = "but the test, corrected for all conditions, is undecided"
    return f"{counts}: {middle} points ({low} to {high}), {verdict}"
