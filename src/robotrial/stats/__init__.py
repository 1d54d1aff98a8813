"""Statistics on counts and arrays. docs/statistics.md says which method fits which question.

Rates are fractions. The baseline's arguments come first, and every contrast is candidate minus
baseline. Intervals are (low, high), 95% and two-sided unless `confidence` says otherwise; for a
one-sided limit pass `confidence=one_sided(0.95)`. Bad input raises ValueError.

Write `import scipy`, then `scipy.special.NAME`: SciPy loads a subpackage at its first use, so a run
neither waits for it nor holds it until the report.
"""

from robotrial.stats._sequential import Decision, SequentialTest
from robotrial.stats._shared import Contrast, Estimate, Interval, one_sided
from robotrial.stats.agreement import FEWEST_FOR_INTERVAL, Correlation, mmrv, pearson, spearman
from robotrial.stats.betting import BettingTest
from robotrial.stats.levels import detectable_drop, relabelling_test
from robotrial.stats.means import (
    bounded_mean,
    paired_mean_difference,
    restricted_mean_time,
    unpaired_mean_difference,
)
from robotrial.stats.multiple import holm, letter_groups
from robotrial.stats.paired import mcnemar, paired_lift, tango
from robotrial.stats.planning import (
    MOST_TRIALS,
    correlation_range,
    detectable_difference,
    fixed_power,
    interval_width,
    trials_for_difference,
    trials_for_width,
)
from robotrial.stats.quantiles import quantile, quantile_interval
from robotrial.stats.raters import cohen_kappa, kappa_interval
from robotrial.stats.rates import (
    clopper_pearson,
    clustered_interval,
    effective_counts,
    standard_error,
    task_weighted_rate,
    wald,
    wilson,
)
from robotrial.stats.replicates import replicate_difference
from robotrial.stats.sequences import anytime_p_value, mean_sequence, paired_sequence, rate_sequence
from robotrial.stats.sequential_planning import (
    SequentialPlan,
    sequential_detectable_difference,
    sequential_performance,
    sequential_plan,
)
from robotrial.stats.sign_flip import sign_flip_test
from robotrial.stats.sign_test import SequentialSignTest
from robotrial.stats.unpaired import (
    UnpairedTest,
    miettinen_nurminen,
    newcombe,
    unpaired_lift,
    unpaired_test,
)

__all__ = [
    "FEWEST_FOR_INTERVAL",
    "MOST_TRIALS",
    "BettingTest",
    "Contrast",
    "Correlation",
    "Decision",
    "Estimate",
    "Interval",
    "SequentialPlan",
    "SequentialSignTest",
    "SequentialTest",
    "UnpairedTest",
    "anytime_p_value",
    "bounded_mean",
    "clopper_pearson",
    "clustered_interval",
    "cohen_kappa",
    "correlation_range",
    "detectable_difference",
    "detectable_drop",
    "effective_counts",
    "fixed_power",
    "holm",
    "interval_width",
    "kappa_interval",
    "letter_groups",
    "mcnemar",
    "mean_sequence",
    "miettinen_nurminen",
    "mmrv",
    "newcombe",
    "one_sided",
    "paired_lift",
    "paired_mean_difference",
    "paired_sequence",
    "pearson",
    "quantile",
    "quantile_interval",
    "rate_sequence",
    "relabelling_test",
    "replicate_difference",
    "restricted_mean_time",
    "sequential_detectable_difference",
    "sequential_performance",
    "sequential_plan",
    "sign_flip_test",
    "spearman",
    "standard_error",
    "tango",
    "task_weighted_rate",
    "trials_for_difference",
    "trials_for_width",
    "unpaired_lift",
    "unpaired_mean_difference",
    "unpaired_test",
    "wald",
    "wilson",
]
