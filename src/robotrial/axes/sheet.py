"""A contact sheet: the first frames of every level on one start, a row for each axis."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from robotrial.core.pictures import to_png
from robotrial.core.spec import Image

_TILE, _GAP, _LINE, _TEXT = 144, 10, 16, 13
_LETTER = 6.6
_MOST_COLUMNS, _MOST_LINES = 5, 4
_INK, _FAINT = (25, 28, 34), (105, 110, 120)


@dataclass(frozen=True)
class Shot:
    label: str
    frames: Sequence[Image]
    instruction: str


@dataclass(frozen=True)
class Row:
    """`shots` begin with the nominal one."""

    title: str
    about: str
    shots: Sequence[Shot]


def contact_sheet(rows: Sequence[Row]) -> bytes:
    """A PNG. An instruction is written under the nominal shot, and wherever it differs."""
    strips = [_strip(row, part) for row in rows for part in _parts(row)]
    size = (max(strip.width for strip in strips), sum(strip.height for strip in strips) + _GAP)
    sheet, top = PIL.Image.new("RGB", size, "white"), 0
    for strip in strips:
        sheet.paste(strip, (0, top))
        top += strip.height
    return to_png(np.asarray(sheet))


def _parts(row: Row) -> list[Sequence[Shot]]:
    step = _MOST_COLUMNS - 1
    return [[row.shots[0], *row.shots[at : at + step]] for at in range(1, len(row.shots), step)]


def _strip(row: Row, shots: Sequence[Shot]) -> PIL.Image.Image:
    pictures = [_picture(shot.frames) for shot in shots]
    width = max(pictures[0].width, 2 * _TILE)
    captions = [_caption(shot, shots[0], width) for shot in shots]
    top = _GAP + 2 * _LINE + 6
    bottom = top + pictures[0].height + 2
    size = (_GAP + max(len(shots), 3) * (width + _GAP), bottom + _LINE * max(map(len, captions)))
    strip = PIL.Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(strip), _font("DejaVuSans")
    draw.text((_GAP, _GAP), row.title, _INK, bold := _font("DejaVuSans-Bold"))
    draw.text((2 * _GAP + bold.getlength(row.title), _GAP), row.about, _FAINT, font)
    for column, (shot, picture, lines) in enumerate(zip(shots, pictures, captions, strict=True)):
        left = _GAP + column * (width + _GAP)
        draw.text((left, _GAP + _LINE + 3), shot.label, _INK, font)
        strip.paste(picture, (left, top))
        for number, line in enumerate(lines):
            draw.text((left, bottom + number * _LINE), line, _FAINT, font)
    return strip


def _picture(frames: Sequence[Image]) -> PIL.Image.Image:
    tiles = [
        np.array(PIL.Image.fromarray(frame).resize((_TILE * frame.shape[1] // len(frame), _TILE)))
        for frame in frames
    ]
    return PIL.Image.fromarray(np.hstack(tiles)) if tiles else PIL.Image.new("RGB", (0, 0))


def _caption(shot: Shot, nominal: Shot, width: int) -> list[str]:
    if not nominal.instruction or (shot is not nominal and shot.instruction == nominal.instruction):
        return []
    return textwrap.wrap(f"“{shot.instruction}”", int(width / _LETTER) - 2, max_lines=_MOST_LINES)


def _font(name: str) -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own lacks × and curly quotes."""
    import matplotlib

    return ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/{name}.ttf", _TEXT)
