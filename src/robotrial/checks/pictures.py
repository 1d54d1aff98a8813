"""The pictures that go with the evidence."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import PIL.Image

from robotrial.core.pictures import to_png
from robotrial.core.spec import Array, Image

_HEIGHT = 192
_GAP = 8
_COLOURS = ("#7f8894", "#d55e00", "#0072b2")


def side_by_side(frames: Sequence[Image]) -> bytes:
    panels = []
    for frame in frames:
        width = max(round(frame.shape[1] * _HEIGHT / frame.shape[0]), 1)
        panels.append(np.asarray(PIL.Image.fromarray(frame).resize((width, _HEIGHT))))
        panels.append(np.full((_HEIGHT, _GAP, 3), 128, dtype=np.uint8))
    return to_png(np.hstack(panels[:-1]))


def chart(
    series: Mapping[str, tuple[Array, Array]], across: str, up: str, style: Literal["-", "."]
) -> bytes:
    """The first series is the reference, which is drawn as a grey line."""
    from matplotlib.figure import Figure

    drawing = Figure(figsize=(4.6, 2.8), dpi=110, layout="constrained")
    axes = drawing.subplots()
    for index, (name, (x, y)) in enumerate(series.items()):
        axes.plot(x, y, style if index else "-", color=_COLOURS[index], label=name, markersize=4)
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    axes.locator_params(nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize="small")
    png = io.BytesIO()
    drawing.savefig(png, format="png")
    return png.getvalue()
