"""Seeded simulations of the whole path, from a trial table to verdicts and intervals.

The limit leaves room for chance: at a true 5%, more than 7 of 50 comes about once in 300.
"""

import numpy as np
import pytest
from analysis.tables import run

from robotrial.analysis import analyse
from robotrial.core.records import Stopping

STUDIES, MOST_MISSES, TRIALS = 50, 7, 40


def equal_policies(generator, starts=TRIALS):
    """Both have a true rate of one half, and each has starts that suit it."""
    chances = generator.beta(0.3, 0.3, (2, starts))[:, np.arange(TRIALS) % starts]
    return dict(zip("ab", (generator.random((2, TRIALS)) < chances).tolist(), strict=True))


def paired(generator):
    return [run(equal_policies(generator))]


def repeated_starts(generator):
    results = equal_policies(generator, starts=8)
    return [run(results, edit=lambda row: {"fingerprint": str(row["seed"] % 8)})]


def repeated_unshared_starts(generator):
    results = equal_policies(generator, starts=8)
    return [run(results, edit=lambda row: {"fingerprint": f"{row['policy']}{row['seed'] % 8}"})]


def failures_crash_the_rig(generator):
    results = equal_policies(generator)
    results["b"] = [
        ok or ("unscored" if generator.random() < 0.7 else False) for ok in results["b"]
    ]
    return [run(results)]


def interrupted_at_the_best_moment(generator, **facts):
    results = equal_policies(generator)
    lead = np.subtract(results["b"], results["a"], dtype=int).cumsum()
    done = int((lead / np.sqrt(np.arange(1, TRIALS + 1))).argmax()) + 1
    cut = {name: ok[:done] + ["pending"] * (TRIALS - done) for name, ok in results.items()}
    return [run(cut, **facts)]


def sequential_and_interrupted(generator):
    stopping = Stopping(on="success", baseline="a", budget=TRIALS)
    return interrupted_at_the_best_moment(generator, stopping=stopping)


def pooled_unshared_runs(generator):
    return [
        run(
            {name: ok},
            f"{name}{part}",
            part * 1000 + side * 100,
            policies={name: {"identity": name}},
        )
        for part in range(2)
        for side, (name, ok) in enumerate(equal_policies(generator).items())
    ]


@pytest.mark.parametrize(
    "study",
    [
        paired,
        repeated_starts,
        repeated_unshared_starts,
        failures_crash_the_rig,
        interrupted_at_the_best_moment,
        sequential_and_interrupted,
        pooled_unshared_runs,
    ],
)
def test_equal_policies_are_seldom_told_apart(study):
    generator = np.random.default_rng(0)
    misses = []
    for _ in range(STUDIES):
        summary = analyse(study(generator), min_rate=0.5, margin=0).summary
        (found,), baseline = summary.comparisons, summary.results[0]
        low, high = found.difference_interval
        rate_missed = not baseline.interval[0] <= 0.5 <= baseline.interval[1]
        misses.append(
            [
                found.verdict != "undecided",
                not low <= 0 <= high,
                rate_missed and not baseline.unscored,
                *(gate.outcome == "pass" for gate in summary.gates),
            ]
        )
    assert np.sum(misses, axis=0).max() <= MOST_MISSES
