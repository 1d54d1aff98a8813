"""What `plan` says about its figures."""

from __future__ import annotations

import math
from dataclasses import dataclass

from robotrial import stats
from robotrial.core.sample_size import Design, Precision

Designs = tuple[Design, Design, Design]
"""Paired, unpaired and sequential."""


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g}%"


def _points(fraction: float) -> str:
    return f"{100 * abs(fraction):.3g}"


def _chance(design: Design) -> str:
    # Rounded down, so that nothing short of certainty reads as 100%.
    return f"{min(99, math.floor(100 * (design.power or 0)))}%"


def _trials(count: float) -> str:
    return f"{count:,.0f} trial{'' if round(count) == 1 else 's'}"


@dataclass(frozen=True)
class Assumptions:
    """What a plan takes as given, which each of its sentences must state."""

    rate: float
    correlation: float
    power: float
    confidence: float

    def candidate(self, difference: float) -> float:
        return round(self.rate + difference, 12)

    def _labels(self) -> tuple[str, str, str]:
        return (
            f"On shared starts (correlation {self.correlation:g})",
            "On separate starts",
            "Stopping early, on shared starts",
        )

    def describe_precision(self, precision: Precision) -> str:
        trials = precision.trials
        low, high = stats.wilson(self.rate * trials, trials, confidence=self.confidence)
        digits = max(1, 1 - math.floor(math.log10(100 * precision.width)))
        return (
            f"With {_trials(trials)}, a success rate of {percent(self.rate)} has a "
            f"{percent(self.confidence)} interval {_points(precision.width)} points wide: "
            f"{low:.{digits}%} to {high:.{digits}%}."
        )

    def describe_needs(
        self, difference: float, designs: Designs, *, given_trials: bool
    ) -> list[str]:
        task = (
            f"tell {percent(self.candidate(difference))} from {percent(self.rate)} "
            f"at {percent(self.confidence)} confidence"
        )
        if given_trials:
            sentences = [f"The chance that {_trials(designs[0].trials)} a policy will {task}:"]
            answers = [_chance(design) for design in designs]
        else:
            sentences = [f"To {task}, with {percent(self.power)} power:"]
            answers = [f"{_trials(design.trials)} a policy" for design in designs]
            answers[-1] = f"a budget of {answers[-1]}"
        return sentences + self._lines(answers, designs)

    def describe_reach(self, designs: Designs) -> list[str]:
        heading = (
            f"The least gain over {percent(self.rate)} that {_trials(designs[0].trials)} a policy "
            f"can find with {percent(self.power)} power:"
        )
        answers = [
            f"{_points(design.difference)} points" if design.difference else "none, even to 100%"
            for design in designs
        ]
        return [heading, *self._lines(answers, designs)]

    def _lines(self, answers: list[str], designs: Designs) -> list[str]:
        return [
            f"  {label}: {answer}"
            + (f", using {_trials(used)} on average." if (used := design.expected_trials) else ".")
            for label, answer, design in zip(self._labels(), answers, designs, strict=True)
        ]
