"""Intervals for a success rate. Counts may be fractional, as effective counts are."""

from __future__ import annotations

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import (
    Estimate,
    Interval,
    as_counts,
    check_counts,
    critical_z,
    tail,
)


def wilson(successes: float, trials: float, *, confidence: float = 0.95) -> Interval:
    """Wilson's score interval: the default for one rate."""
    check_counts(successes, trials)
    z = critical_z(confidence)
    centre = successes + z * z / 2
    spread = z * math.sqrt(successes * (1 - successes / trials) + z * z / 4)
    return (
        float(centre - spread) / float(trials + z * z) if successes > 0 else 0.0,
        float(centre + spread) / float(trials + z * z) if successes < trials else 1.0,
    )


def clopper_pearson(successes: float, trials: float, *, confidence: float = 0.95) -> Interval:
    """The exact interval, whose coverage is never below `confidence`: the one for a gate."""
    check_counts(successes, trials)
    error, failures = tail(confidence), trials - successes
    low = scipy.special.betaincinv(successes, failures + 1, error) if successes > 0 else 0
    high = scipy.special.betaincinv(successes + 1, failures, 1 - error) if failures > 0 else 1
    return float(low), float(high)


def standard_error(successes: float, trials: float) -> float:
    """The binomial standard error. It is 0 at 0% and 100%, where the rate is still uncertain."""
    check_counts(successes, trials)
    rate = successes / trials
    return math.sqrt(rate * (1 - rate) / trials)


def wald(successes: float, trials: float, *, confidence: float = 0.95) -> Interval:
    """Rate ± z standard errors, cut to [0, 1]. Only for matching papers: it covers far too little.

    At 20 trials and a true rate of 99.5%, this "95%" interval holds the truth 10% of the time.
    """
    spread = critical_z(confidence) * standard_error(successes, trials)
    rate = float(successes / trials)
    return max(0.0, rate - spread), min(1.0, rate + spread)


def task_weighted_rate(
    successes: ArrayLike, trials: ArrayLike, *, confidence: float = 0.95
) -> Estimate:
    """The mean of the tasks' rates, from one count of each for every task.

    With equal trials this is the pooled Wilson interval. Otherwise it takes the outer limits of
    Clopper-Pearson at the effective number of trials, and of the tasks' own Clopper-Pearson
    limits combined by MOVER. For repeated starts, pass each task's `effective_counts`.
    """
    k, n = as_counts(successes, trials)
    rates = k / n
    rate = float(rates.mean())
    if (n == n[0]).all():
        return Estimate(rate, wilson(k.sum(), n.sum(), confidence=confidence))
    effective = n.size**2 / float((1 / n).sum())
    low, high = clopper_pearson(rate * effective, effective, confidence=confidence)
    limits = np.array(
        [clopper_pearson(*task, confidence=confidence) for task in zip(k, n, strict=True)]
    )
    below, above = np.linalg.norm(limits - rates[:, None], axis=0) / n.size
    return Estimate(
        rate,
        (max(0.0, min(low, rate - float(below))), min(1.0, max(high, rate + float(above)))),
    )


def effective_counts(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    tasks: ArrayLike | None = None,
    confidence: float = 0.95,
) -> tuple[float, float]:
    """The independent (successes, trials) that repeated starts are worth, at the same rate.

    Give one count of each for every distinct start, and its task if there are several, so that
    differences between tasks are not taken for dependence between repeats. The result lies
    between one trial a start (also used where the data cannot tell: one start, 0% or 100%) and
    all the trials. It includes a t correction, which is why it depends on `confidence`.
    """
    k, n = as_counts(successes, trials)
    task = np.unique(np.zeros(n.size) if tasks is None else tasks, return_inverse=True)[1]
    if task.shape != n.shape:
        raise ValueError(f"Give one task for each of the {n.size} starts.")
    total, starts = float(n.sum()), np.bincount(task)[task]
    rate = float(k.sum()) / total
    effective = total**2 / float(n @ n)
    freedom = n.size - int(task.max()) - 1
    error = tail(confidence)
    if freedom and 0 < rate < 1:
        task_rates = (np.bincount(task, k) / np.bincount(task, n))[task]
        # A task's only start shows no spread, so its repeats are taken to be copies.
        variance = np.where(
            starts > 1,
            (k - n * task_rates) ** 2 * starts / np.maximum(starts - 1, 1),
            n**2 * rate * (1 - rate),
        ).sum()
        # Near 0% or 100% the spread comes from rare starts, which a small sample often lacks.
        # Allowing for a quarter of one lifts coverage at 10 starts × 50 and 95% from 0.83.
        variance += np.mean((n * (2 * task_rates - 1)) ** 2) / 4
        design_effect = max(1.0, float(variance) / (total * rate * (1 - rate)))
        correction = (critical_z(confidence) / float(scipy.special.stdtrit(freedom, error))) ** 2
        effective = max(effective, total / design_effect * correction)
    return rate * effective, effective


def clustered_interval(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    tasks: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Interval:
    """The interval of a pooled rate when starts repeat: Wilson on the `effective_counts`."""
    counts = effective_counts(successes, trials, tasks=tasks, confidence=confidence)
    return wilson(*counts, confidence=confidence)
