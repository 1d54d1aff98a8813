"""Errors, split by who has to act on them."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_SHOWN = 60


class RobotrialError(Exception):
    """An error whose message is meant to be read without a traceback."""


class InputError(RobotrialError, ValueError):
    """The study, a file or an adapter is wrong. The message names the cause and the fix."""


class CheckFailed(InputError):
    """The checks before a run found a fault of the pipeline that would make its trials wrong."""


class PolicyFault(RobotrialError):
    """The policy raised, hung, gave an unusable action or blew up the physics: a failed trial."""


class RigFault(RobotrialError):
    """Something other than the policy broke, such as a server: the trial is run again."""


class RunStopped(RobotrialError):
    """A run could not go on. Its finished trials are stored, and the same command resumes it."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest and the valid choices."""
    valid = list(choices)
    nearest = get_close_matches(name, valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    shown = ", ".join(valid[:_MOST_CHOICES_SHOWN]) or "none"
    hidden = len(valid) - _MOST_CHOICES_SHOWN
    more = f" and {hidden} more" if hidden > 0 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choices: {shown}{more}.")


def missing_extra(extra: str, error: ImportError) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(
        f"This needs robotrial's {extra!r} extra ({error}). "
        f'In your robotrial checkout, run: pip install ".[{extra}]"'
    )
