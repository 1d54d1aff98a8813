"""What the user says about a sheet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """`--column`, `--success-value`, `--failure-value` and `--sheet`."""

    columns: Mapping[str, str]
    success_values: tuple[str, ...]
    failure_values: tuple[str, ...]
    sheet: str | None

    @property
    def any_given(self) -> bool:
        """Whether the user said anything."""
        return bool(self.columns or self.success_values or self.failure_values or self.sheet)
