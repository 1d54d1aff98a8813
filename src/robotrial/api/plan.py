"""`plan`: the trials that a study needs, or what a budget can show."""

from __future__ import annotations

import math

from robotrial import stats
from robotrial.api.plan_sentences import Assumptions, Designs, percent
from robotrial.core.errors import InputError
from robotrial.core.sample_size import Design, Precision, SampleSize

_HARDEST_RATE = 0.5


def plan(
    *,
    rate: float | None = None,
    width: float | None = None,
    difference: float | None = None,
    trials: int | None = None,
    correlation: float = 0.0,
    power: float = 0.8,
    confidence: float = 0.95,
) -> SampleSize:
    """Size a study before it runs. Trials are for each policy, over all tasks together.

    Args:
        rate: The expected success rate; in a comparison, the baseline's. If not given, the one
            that needs the most trials.
        width: Asks for the trials that give an interval this wide: 0.1 is about ±5 points.
        difference: Asks for the trials that find this gain (or drop, if negative): 0.12 is 12
            points. With `trials`, asks for the chance of finding it.
        trials: Asks what this many trials can show.
        correlation: Of two policies' outcomes on a shared start. 0 is the cautious choice.
        power: The chance of finding a true difference that the study should have.
        confidence: Of the intervals. Tests are two-sided, at 1 - confidence.
    """
    for name, value in ("width", width), ("power", power), ("confidence", confidence):
        _check_fraction(name, value, ends=False)
    _check_fraction("rate", rate, ends=True)
    _check_question(width, difference, trials)
    _check_settings(correlation, power, confidence, compares=width is None or bool(difference))
    assumed = _HARDEST_RATE - (difference or 0) / 2 if rate is None else rate
    planner = _Planner(assumed, correlation, power, confidence)
    try:
        precision = planner.precision(width, trials)
        designs = planner.designs(difference, trials)
    except ValueError as error:
        raise InputError(str(error)) from None
    sentences = [planner.describe_precision(precision)] if precision else []
    if designs and difference:
        sentences += planner.describe_needs(difference, designs, given_trials=trials is not None)
    elif designs:
        sentences += planner.describe_reach(designs)
    if rate is None:
        sentences.append("No rate was given, so this assumes the one that needs the most trials.")
    sentences.append("Trials are counted over all tasks together, and starts must not repeat.")
    paired, unpaired, sequential = designs or (None, None, None)
    return SampleSize(
        rate=assumed,
        correlation=correlation,
        confidence=confidence,
        precision=precision,
        paired=paired,
        unpaired=unpaired,
        sequential=sequential,
        sentences=tuple(sentences),
    )


def _check_fraction(name: str, value: float | None, *, ends: bool) -> None:
    if value is None or 0 < value < 1 or (ends and value in (0, 1)):
        return
    fix = f" For {value:g}%, give {value / 100:g}." if 1 <= value < 100 else ""
    raise InputError(f"{name} must be a fraction between 0 and 1, not {value:g}.{fix}")


def _check_question(width: float | None, difference: float | None, trials: int | None) -> None:
    if width is None and difference is None and trials is None:
        raise InputError(
            "Say what to plan for: a width (0.1 is ±5 points), a difference (0.12 is 12 points) "
            "or a number of trials."
        )
    if width is not None and trials is not None:
        raise InputError("The number of trials sets the width, so give only one of the two.")
    if trials is not None and not (1 <= trials <= stats.MOST_TRIALS and trials % 1 == 0):
        raise InputError(
            f"trials must be a whole number from 1 to {stats.MOST_TRIALS:,}, not {trials}."
        )
    if difference is not None and not 0 < abs(difference) <= 1:
        meant = difference if 1 < abs(difference) <= 100 else 12
        raise InputError(
            f"difference must be a fraction from -1 to 1 other than 0, not {difference:g}. "
            f"For {meant:g} points, give {meant / 100:g}."
        )


def _check_settings(correlation: float, power: float, confidence: float, *, compares: bool) -> None:
    if not -1 <= correlation <= 1:
        raise InputError(f"correlation must lie from -1 to 1, such as 0.25, not {correlation:g}.")
    for name, value, usual in ("power", power, 0.8), ("confidence", confidence, 0.95):
        if not 0.5 <= value <= 0.999999:
            raise InputError(
                f"{name} must lie from 0.5 to 0.999999, not {value:g}. It is the chance of being "
                f"right, such as {usual}, and not the error rate."
            )
    if not compares and (correlation, power) != (0, 0.8):
        raise InputError(
            "correlation and power belong to a comparison, and do not change one rate's width. "
            "Leave them out, or give a difference as well."
        )


class _Planner(Assumptions):
    def precision(self, width: float | None, trials: int | None) -> Precision | None:
        if width is not None:
            trials = stats.trials_for_width(self.rate, width, confidence=self.confidence)
        if trials is None:
            return None
        reached = stats.interval_width(self.rate, trials, confidence=self.confidence)
        return Precision(trials=trials, width=reached)

    def designs(self, difference: float | None, trials: int | None) -> Designs | None:
        if difference is None and trials is None:
            return None
        if difference is not None:
            self._check_possible(difference)
        paired = self._fixed(difference, trials, self.correlation)
        return paired, self._fixed(difference, trials, None), self._sequential(difference, trials)

    def _check_possible(self, difference: float) -> None:
        candidate = self.candidate(difference)
        if not 0 <= candidate <= 1:
            raise InputError(
                f"A rate of {self.rate:g} and a difference of {difference:g} make {candidate:g}, "
                f"which is no rate. Give a difference from {0 - self.rate:g} to {1 - self.rate:g}."
            )
        least, most = stats.correlation_range(self.rate, candidate)
        if not least <= self.correlation <= most:
            raise InputError(
                f"Policies at {percent(self.rate)} and {percent(candidate)} cannot have a "
                f"correlation of {self.correlation:g}. Give one from "
                f"{math.ceil(100 * least) / 100:g} to {math.floor(100 * most) / 100:g}."
            )

    def _fixed(
        self, difference: float | None, trials: int | None, correlation: float | None
    ) -> Design:
        rate = self.rate
        settings = {"power": self.power, "confidence": self.confidence}
        if trials is None:
            assert difference is not None
            trials = stats.trials_for_difference(
                rate, self.candidate(difference), correlation=correlation, **settings
            )
        if difference is None:
            difference = stats.detectable_difference(
                rate, trials, correlation=correlation, **settings
            )
        if difference is None:
            return Design(trials=trials, difference=None, power=None)
        candidate = self.candidate(difference)
        power = stats.fixed_power(
            rate, candidate, trials, correlation=correlation, confidence=self.confidence
        )
        return Design(trials=trials, difference=difference, power=power)

    def _sequential(self, difference: float | None, trials: int | None) -> Design:
        rate = self.rate
        settings = {"correlation": self.correlation, "confidence": self.confidence}
        if trials is None:
            assert difference is not None
            candidate = self.candidate(difference)
            trials = stats.sequential_plan(rate, candidate, power=self.power, **settings).budget
        if difference is None:
            difference = stats.sequential_detectable_difference(
                rate, trials, power=self.power, **settings
            )
        if difference is None:
            return Design(trials=trials, difference=None, power=None)
        _, expected, power = stats.sequential_performance(
            rate,
            self.candidate(difference),
            trials,
            correlation=self.correlation,
            alpha=1 - self.confidence,
        )
        return Design(trials=trials, difference=difference, power=power, expected_trials=expected)
