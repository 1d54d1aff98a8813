"""How an action or a state is put together from a source's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from robotrial.core.errors import InputError, unknown
from robotrial.core.spec import Array, Layout, Part
from robotrial.datasets.faults import MISSHAPEN, Unreadable
from robotrial.datasets.source import Piece, Source

_SLICED = re.compile(r"(.+)\[(?:(\d{1,9})|(\d{0,9}):(\d{0,9}))\]")


def flat(column: Array) -> Array:
    """Shaped (rows, dims)."""
    return column.reshape(len(column), -1)


@dataclass(frozen=True)
class Vector:
    pieces: tuple[Piece, ...]
    widths: Mapping[str, int]
    layout: Layout
    names: tuple[str, ...]

    @classmethod
    def choose(
        cls,
        role: str,
        source: Source,
        widths: Mapping[str, int],
        chosen: tuple[str, ...] | None,
        parts: tuple[Part, ...],
    ) -> Vector | None:
        """None if the source has no such vector, and none was chosen."""
        usual = source.usual.get(role, ())
        texts = usual if chosen is None else chosen
        pieces = tuple(_piece(text, source, widths) for text in texts)
        if not pieces:
            if parts:
                raise InputError(f"`{role}_parts` needs columns. Name them in `{role}`.")
            return None
        size = sum(len(range(widths[piece.column])[piece.dims]) for piece in pieces)
        layout = source.layouts.get(role) if texts == usual else None
        if layout is None or layout.size != size:
            own = tuple(piece.part for piece in pieces if piece.part)
            layout = Layout(size, own if len(own) == len(pieces) else ())
        if parts:
            if (covered := sum(part.size for part in parts)) != size:
                raise InputError(
                    f"`{role}_parts` add up to {covered}, but the dataset's {role} has size {size}."
                )
            layout = replace(layout, parts=parts)
        names = [
            name
            for piece in pieces
            if len(given := source.names.get(piece.column, ())) == widths[piece.column]
            for name in given[piece.dims]
        ]
        return cls(pieces, widths, layout, tuple(names if len(names) == size else layout.labels()))

    def of(self, columns: Mapping[str, Array], episode: str) -> Array:
        for name in (piece.column for piece in self.pieces):
            if name not in columns:
                raise Unreadable(episode, f"it has no usable {name}", MISSHAPEN)
            if (width := flat(columns[name]).shape[1]) != self.widths[name]:
                why = f"its {name} has size {width}, not {self.widths[name]}"
                raise Unreadable(episode, why, MISSHAPEN)
        pieces = [flat(columns[piece.column])[:, piece.dims] for piece in self.pieces]
        return np.concatenate(pieces, axis=1, dtype=np.float64)

    def whole_columns(self) -> set[str]:
        return {piece.column for piece in self.pieces if piece.dims == slice(None)}

    def misfits(self, stored: Mapping[str, Mapping[str, Array]]) -> list[str]:
        """The columns that have statistics of another size."""
        return [
            piece.column
            for piece in self.pieces
            for kind, values in stored.get(piece.column, {}).items()
            if kind != "count" and values.size != self.widths[piece.column]
        ]

    def statistics(self, stored: Mapping[str, Mapping[str, Array]]) -> dict[str, Array]:
        """Those kinds that are stored, at the right size, for every piece."""
        found = [(piece, stored.get(piece.column, {})) for piece in self.pieces]
        return {
            kind: np.concatenate([each[kind].ravel()[piece.dims] for piece, each in found])
            for kind in found[0][1]
            if kind != "count"
            and all(kind in each and each[kind].size == self.widths[p.column] for p, each in found)
        }


def _piece(text: str, source: Source, widths: Mapping[str, int]) -> Piece:
    piece = source.pieces.get(text, Piece(text))
    if text not in widths and (match := _SLICED.fullmatch(text)):
        column, one, start, stop = match.groups()
        bounds = (int(one), int(one) + 1) if one else (int(start or 0), int(stop) if stop else None)
        piece = Piece(column, slice(*bounds))
    if piece.column not in widths:
        raise unknown("column", piece.column, [*widths, *source.pieces])
    width = widths[piece.column]
    if (piece.dims.stop or 0) > width or not range(width)[piece.dims]:
        raise InputError(f"{text} does not lie within {piece.column}, which has size {width}.")
    return piece
