"""Figures as text, the same in the terminal, in Markdown and on the page."""

from __future__ import annotations

import re

from robotrial.analysis.wording import ABSENT as ABSENT
from robotrial.analysis.wording import number as number
from robotrial.analysis.wording import p_value as p_value
from robotrial.core.summary import Comparison, Interval, Summary
from robotrial.core.trial import NOMINAL
from robotrial.core.words import counted

UNKNOWN = "unknown"

# Control characters drive terminals, and direction marks reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text on one line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\n", " "))


def percent(share: float | None) -> str:
    """A fraction as a percentage."""
    return ABSENT if share is None else f"{number(100 * share)}%"


def span(
    interval: Interval | None, scale: float = 100, decimals: int = 1, *, signed: bool = False
) -> str:
    """An interval in parentheses, or nothing where there is none."""
    if interval is None:
        return ""
    low, high = (_bound(scale * end, decimals, signed) for end in interval)
    return f"({low} to {high})" if signed else f"({low}–{high})"


def _bound(value: float, decimals: int, signed: bool) -> str:
    return "unbounded" if abs(value) == float("inf") else number(value, decimals, signed=signed)


def milliseconds(value: float | None) -> str:
    """Three digits, as latencies are stored."""
    if value is None:
        return ABSENT
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def spaced(code: str) -> str:
    """One of robotrial's own codes, such as `not_comparable`, as words."""
    return code.replace("_", " ")


def under(name: str, condition: str) -> str:
    """A name with its condition, unless that is the nominal one."""
    return name if condition == NOMINAL.name else f"{name}, under {condition}"


def matchup(comparison: Comparison) -> str:
    """Who is compared with whom."""
    return under(f"{comparison.candidate} vs {comparison.baseline}", comparison.condition)


def incompleteness(summary: Summary) -> str | None:
    """What to say before any figure of an incomplete run."""
    if summary.complete:
        return None
    unscored = counted(sum(result.unscored for result in summary.results), "planned trial")
    return f"Incomplete: no outcome for {unscored}. Rates count the scored trials only."
