"""Numbers in sentences. Points and relative lift are always labelled."""

from __future__ import annotations

from collections.abc import Iterable

from robotrial.core.summary import Interval, Rate
from robotrial.core.trial import NOMINAL

ABSENT = "n/a"

_MOST_LISTED = 6
_MOST_DECIMALS = 5


def number(value: float, decimals: int = 1, *, signed: bool = False) -> str:
    """Rounded, but never onto 0 or 100: one failure in 100,000 must not read as none."""
    for places in range(decimals, _MOST_DECIMALS + 1):
        if abs(round(value, places)) not in (0, 100):
            return f"{value:{'+' if signed else ''}.{places}f}"
    return f"{round(value):{'+' if signed and round(value) else ''}.{decimals}f}"


def p_value(p: float | None) -> str:
    """Two digits, or three where two would hide which side of 0.05 it is on."""
    if p is None:
        return ABSENT
    return "<0.001" if p < 0.001 else f"{p:.{3 if 0.0495 <= p < 0.0505 else 2}g}"


def three_digits(value: float) -> str:
    """Three digits of a number on any scale, such as an error in a dataset's units."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def percent(rate: float) -> str:
    return f"{_hundredths(rate)}%"


def signed(fraction: float) -> str:
    """Hundredths with their sign, such as +12."""
    text = _hundredths(fraction)
    return text if text.startswith("-") or text == "0" else f"+{text}"


def points(fraction: float) -> str:
    """The size of a difference between rates."""
    text = _hundredths(abs(fraction))
    return f"{text} point{'' if text == '1' else 's'}"


def change(difference: float, interval: Interval | None) -> str:
    """Such as "+12 points (95% interval -1.1 to +24.6)"."""
    span = f" (95% interval {signed(interval[0])} to {signed(interval[1])})" if interval else ""
    return f"{signed(difference)} points{span}"


def score(result: Rate) -> str:
    """Such as "45/50 (90%, 95% interval 78.6 to 95.7)"."""
    if result.rate is None or result.interval is None:
        return "no outcome"
    low, high = map(_hundredths, result.interval)
    return f"{count(result)} ({percent(result.rate)}, 95% interval {low} to {high})"


def count(result: Rate) -> str:
    return f"{result.successes:,}/{result.trials:,}"


def listing(names: Iterable[str], most: int = _MOST_LISTED) -> str:
    """Such as "a, b and c", with a count in place of a long tail."""
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def under(condition: str) -> str:
    """What follows a policy's name when the condition is not the nominal one."""
    return "" if condition == NOMINAL.name else f" under {condition}"


def _hundredths(fraction: float) -> str:
    return number(100 * fraction).rstrip("0").rstrip(".")
