"""Keeps simulators' greetings out of the terminal, and their questions off standard input."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def quietly() -> Iterator[None]:
    """Errors still get through. LIBERO's first import asks about a custom folder, and hears no."""
    stdin, silenced = sys.stdin, logging.root.manager.disable
    sys.stdin = io.StringIO("n\nn\n")
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        sys.stdin = stdin
        logging.disable(silenced)
