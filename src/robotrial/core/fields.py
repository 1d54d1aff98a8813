"""The kinds of value that a study's keys take."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, Field


def as_list(value: object) -> object:
    """One value may stand for a list of one."""
    return value if value is None or isinstance(value, list | tuple | range) else [value]


def _refuse_bool(value: object) -> object:
    if isinstance(value, bool):  # YAML reads yes and on as True, which would pass for 1
        raise ValueError("a number is needed")
    return value


Count = Annotated[int, BeforeValidator(_refuse_bool), Field(ge=1)]
Amount = Annotated[float, BeforeValidator(_refuse_bool), Field(ge=0, allow_inf_nan=False)]
Seed = Annotated[int, BeforeValidator(_refuse_bool), Field(ge=0, lt=2**32)]
Listed = BeforeValidator(as_list)
