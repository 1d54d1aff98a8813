"""What checks, offline metrics and probes leave in a folder, besides any trials."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from robotrial.core.overview import Recipe
from robotrial.core.records import Finding, Provenance, Record

if TYPE_CHECKING:
    import polars as pl


class LayerResult(Record):
    """One measurement of one subject. A newer one of the same kind and subject replaces it."""

    kind: ClassVar[str]
    """The subfolder that holds results of this class."""

    subject: str
    """What was measured, such as a policy's name."""
    inputs: str | None = None
    """A hash of all that decides it, where that is known: equal inputs need no second pass."""
    findings: tuple[Finding, ...] = ()
    provenance: Provenance = Provenance()
    folder: Path | None = None
    """Where its tables and pictures lie, once it has been stored."""
    recipe: Recipe | None = Field(default=None, exclude=True)


@dataclass(frozen=True)
class Measured:
    """A result that is yet to be stored, with the files that go beside it, by plain file name."""

    result: LayerResult
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
