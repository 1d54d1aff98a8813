"""The sequential sign test against STEP, the best published peer, at a budget of 200.

One-sided 0.05; an undecided run costs the whole budget. STEP's exact figures are read from
reference/step_trials.csv under ROBOTRIAL_TEST_DATA. Ours are exact for each pattern of tied
pairs, and averaged over seeded patterns. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse

import numpy as np
import polars as pl
from harness import DATA

from robotrial import stats

BUDGET = 200
TARGETS = {0.0: 1.02, 0.3: 0.82, 0.6: 0.55}
BATCHES = 5


def step_grid() -> pl.DataFrame:
    """STEP's mean trials and power at the budget, by the two rates and their correlation."""
    path = DATA / "reference" / "step_trials.csv"
    if not path.is_file():
        raise SystemExit(f"No reference figures at {path}; set ROBOTRIAL_TEST_DATA.")
    return pl.read_csv(path).filter(pl.col("budget") == BUDGET)


def measure(baseline: float, candidate: float, rho: float, patterns: int) -> np.ndarray:
    """Mean trials and power, a row for each independent batch of patterns."""
    settings = {"correlation": rho, "two_sided": False, "patterns": patterns // BATCHES}
    return np.array(
        [
            stats.sequential_performance(baseline, candidate, BUDGET, seed=seed, **settings)[1:]
            for seed in range(BATCHES)
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patterns", type=int, default=1000, help="of ties, for each row")
    patterns = parser.parse_args().patterns
    print("baseline  candidate  rho  trials   STEP  ratio  power   STEP")
    lines, missed = [], False
    for (rho,), rows in step_grid().sort("rho").group_by("rho", maintain_order=True):
        ratios, powers = [], []
        for _, baseline, candidate, _, step_trials, step_power in rows.iter_rows():
            batches = measure(baseline, candidate, rho, patterns)
            trials, power = batches.mean(axis=0)
            ratios.append(batches[:, 0] / step_trials)
            powers.append(power)
            print(
                f"{baseline:8.2f}  {candidate:9.2f}  {rho:3.1f}  {trials:6.1f}  {step_trials:5.1f}"
                f"  {trials / step_trials:5.3f}  {power:5.3f}  {step_power:5.3f}"
            )
        by_batch = np.mean(ratios, axis=0)
        ratio, target = by_batch.mean(), TARGETS.get(rho)
        met = target is None or ratio <= target
        missed |= not met
        lines.append(
            f"rho {rho:.1f}: mean ratio {ratio:.3f} ± {by_batch.std(ddof=1) / BATCHES**0.5:.3f}, "
            f"power {np.mean(powers):.3f} against STEP's {rows['step_power'].mean():.3f}"
            + (f"; target {target} {'met' if met else 'MISSED'}" if target else "")
        )
    print("", *lines, sep="\n")
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
