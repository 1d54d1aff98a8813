"""A policy as a run uses it: the study's entry, with everything settled that it left open."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from robotrial.core.inference import Traits
from robotrial.core.study import PolicyEntry
from robotrial.rollout.carryover import Precaution

Stamp = tuple[tuple[Path, int, int], ...]


@dataclass(frozen=True)
class Player:
    entry: PolicyEntry
    """With its mapping, `action_steps`, `ensemble` and `stateless` filled in."""
    traits: Traits
    copies: int | None = None
    """How many copies serve all workers. None: each worker has its own."""
    warm_latency_ms: float = 0.0
    stamp: Stamp = ()
    """Of its files when they were hashed, so that a later copy cannot load other weights."""
    announced: str | None = None
    """Likewise, the identity that its server gave."""
    precaution: Precaution = None


def stamp_of(files: Iterable[Path]) -> Stamp:
    stats = ((file, file.stat()) for file in files if file.exists())
    return tuple((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats)
