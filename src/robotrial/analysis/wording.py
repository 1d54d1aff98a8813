"""Numbers in sentences. Points and relative lift are always labelled."""

from __future__ import annotations

from collections.abc import Iterable

from robotrial.core.summary import Interval
from robotrial.core.trial import NOMINAL

_MOST_LISTED = 6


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
    """One decimal, or more where rounding would turn "nearly" into none or all."""
    value = round(100 * fraction, 9) + 0.0
    digits = 1
    while digits < 4 and abs(value) not in (0, 100) and abs(round(value, digits)) in (0, 100):
        digits += 1
    return f"{value:.{digits}f}".rstrip("0").rstrip(".")
