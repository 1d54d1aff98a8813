"""The results of probing a world action model."""

from __future__ import annotations

from typing import ClassVar

from robotrial.core.layers import LayerResult


class WorldResult(LayerResult):
    """One model on all five dimensions."""

    kind: ClassVar[str] = "world"

    policy: str
