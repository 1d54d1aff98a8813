"""Wording that messages on every floor share."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """A count with its noun, which must take a plain -s."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """The first names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
