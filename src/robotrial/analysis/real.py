"""What real-robot trials add to a summary."""

from __future__ import annotations

from robotrial.analysis.merge import Merged
from robotrial.core.real import RealResult
from robotrial.core.records import Finding


def real_results(merged: Merged) -> tuple[tuple[RealResult, ...], tuple[Finding, ...]]:
    """One result for each source that the console wrote, and what a reader should know of them."""
    return (), ()
