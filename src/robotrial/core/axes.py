"""Axes of generalisation, as a study asks for them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import model_validator

from robotrial.core.fields import Listed
from robotrial.core.records import Record


class AxisEntry(Record):
    """One item of a study's `axes`."""

    axis: Any
    """An axis, a family, "all", a crossed pair "A*B", FILE.py:NAME, or a live axis."""
    levels: Annotated[tuple[float | str, ...] | None, Listed] = None
    args: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        return value if isinstance(value, Mapping | cls) else {"axis": value}
