"""Wording that messages on every floor share."""


def counted(number: int, noun: str) -> str:
    """A count with its noun, which must take a plain -s."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
