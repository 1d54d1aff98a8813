"""Short views of imported evidence."""

from collections import defaultdict


def tally(evidence, by="policy"):
    """(successes, scored trials) for each value of a column."""
    counts = defaultdict(lambda: (0, 0))
    for key, status, success in evidence.trials.select(by, "status", "success").iter_rows():
        assert (status == "scored") == (success is not None)
        if status == "scored":
            counts[key] = (counts[key][0] + success, counts[key][1] + 1)
    return dict(counts)


def total(evidence):
    (counts,) = tally(evidence).values()
    return counts


def findings(evidence):
    return {finding.code: finding for finding in evidence.findings}
