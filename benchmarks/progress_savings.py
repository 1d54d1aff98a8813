"""What stopping on progress saves, on real `tabletop` trials of experts with added noise.

One run gives every policy's outcome on the same starts. Studies with a budget of 200 are then
drawn from those starts with replacement, and both sequential tests (one-sided 0.05) judge each.
STEP is not run: its figure is that of the nearest row of its grid, in rates and correlation.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sequential import BUDGET, step_grid

import robotrial
from robotrial import stats

PAIRS = (("0.6", "0.52"), ("0.52", "0.43"), ("0.6", "0.43"), ("0.37", "0.28"), ("0.85", "0.43"))
"""The baseline's and the candidate's noise, chosen for success rates near those of STEP's grid."""
STUDIES = 1000
NEAR = 0.08
"""A grid row stands for a pair only if both of its rates are this close."""


def run_trials(trials: int, out: Path) -> pl.DataFrame:
    policies = [f"noise-{noise}=expert:{noise}" for noise in sorted(set().union(*PAIRS))]
    robotrial.run(env="tabletop", policies=policies, trials=trials, video="none", out=out)
    return pl.read_parquet(out / "trials.parquet")


def outcomes(table: pl.DataFrame, column: str, noises: tuple[str, str]) -> np.ndarray:
    """A row for each start, and a column for each policy."""
    wide = table.pivot("policy", index=["task", "start"], values=column).sort("task", "start")
    return (
        wide.select(f"noise-{noise}" for noise in noises).drop_nulls().cast(pl.Float64).to_numpy()
    )


def cost(kind: type[stats.SequentialTest], pairs: np.ndarray) -> tuple[float, float]:
    """Mean trials and power."""
    tests = []
    for study in np.random.default_rng(0).choice(pairs, (STUDIES, BUDGET)).tolist():
        tests.append(test := kind(BUDGET, two_sided=False))
        for pair in study:
            if test.update(*pair):
                break
    used, power = np.mean([(test.pairs, test.decision == "better") for test in tests], axis=0)
    return used, power


def nearest_step(grid: pl.DataFrame, rates: np.ndarray, rho: float) -> tuple | None:
    off = pl.max_horizontal(
        (pl.col("p_baseline") - rates[0]).abs(), (pl.col("p_candidate") - rates[1]).abs()
    )
    near = grid.filter(off <= NEAR).sort(off, (pl.col("rho") - rho).abs())
    return near.row(0)[1:] if near.height else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=75, help="for each task and policy")
    parser.add_argument("--out", type=Path, help="a run folder to keep, or to use again")
    arguments, grid = parser.parse_args(), step_grid()
    with tempfile.TemporaryDirectory() as scratch:
        table = run_trials(arguments.trials, arguments.out or Path(scratch) / "run")
    for noises in PAIRS:
        success, progress = (outcomes(table, name, noises) for name in ("success", "progress"))
        rates, rho = success.mean(axis=0), np.corrcoef(success.T)[0, 1]
        means = progress.mean(axis=0)
        on_success, success_power = cost(stats.SequentialSignTest, success)
        on_progress, progress_power = cost(stats.BettingTest, progress)
        print(
            f"noise {' to '.join(noises)}: success {rates[0]:.2f} to {rates[1]:.2f} "
            f"(rho {rho:.2f}), progress {means[0]:.2f} to {means[1]:.2f}\n"
            f"  on success   {on_success:5.1f} trials, power {success_power:.2f}\n"
            f"  on progress  {on_progress:5.1f} trials, power {progress_power:.2f}, "
            f"{on_progress / on_success:.2f} of the trials on success"
        )
        if step := nearest_step(grid, rates, rho):
            print(
                f"  STEP         {step[3]:5.1f} trials, power {step[4]:.2f}, at {step[0]} to "
                f"{step[1]} (rho {step[2]}): progress takes {on_progress / step[3]:.2f} of them"
            )


if __name__ == "__main__":
    main()
