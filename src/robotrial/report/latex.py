"""A table as a LaTeX float, for booktabs and graphicx."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from robotrial.report.table import Cell, Table
from robotrial.report.wording import printable

_MOST_ROWS = 36
_MOST_FIGURES = 6
"""A float cannot break across pages, so a larger table becomes several."""
_WIDEST = 40
"""Characters in a column that is not wrapped."""
_SPECIAL = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after \\ they would be its options
    | {letter: rf"\ensuremath{{{name}}}" for letter, name in zip("<>|−", "<>|-", strict=True)}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "×": r"\ensuremath{\times}",
        "→": r"\ensuremath{\rightarrow}",
        "≤": r"\ensuremath{\leq}",
        "≥": r"\ensuremath{\geq}",
        "≈": r"\ensuremath{\approx}",
        "±": r"\ensuremath{\pm}",
        "π": r"\ensuremath{\pi}",
        "σ": r"\ensuremath{\sigma}",
        "–": "--",
    }
)


def to_latex(table: Table, label: str) -> str:
    """The first float has the label `tab:<label>`. One too wide for the line is scaled down."""
    parts = [
        (part, part.rows[begin : begin + _MOST_ROWS])
        for part in table.split(_MOST_FIGURES)
        for begin in range(0, len(part.rows), _MOST_ROWS)
    ]
    title = escape(table.title.rstrip("."))
    first = rf"\caption{{{f'{title}. {escape(table.caption)}'.strip()}}}\label{{tab:{label}}}"
    floats = (
        "\n".join(_float(part, rows, rf"\caption{{{title}, continued.}}" if number else first))
        for number, (part, rows) in enumerate(parts)
    )
    return "\n\n".join(floats) + "\n"


def escape(text: str) -> str:
    """Text that typesets as it reads."""
    spaced = re.sub(r"-(?=-)", "-\0", printable(text))  # two hyphens would become a dash
    return spaced.translate(_SPECIAL).replace("\0", "{}")


def _float(table: Table, rows: Sequence[Sequence[Cell]], caption: str) -> Iterator[str]:
    columns = zip(table.header, *rows, strict=True)
    form = "".join(_column(cells, at < table.labels) for at, cells in enumerate(columns))
    yield from (r"\begin{table}[htbp]", r"\centering", caption, r"\smallskip")
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield from (rf"\begin{{tabular}}{{{form}}}", r"\toprule")
    yield _row(table.header, len(table.header))
    yield r"\midrule"
    yield from (_row(row, table.labels) for row in rows)
    yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _column(cells: Sequence[Cell], is_label: bool) -> str:
    texts = [str(cell) for cell in cells]
    if any(len(text) > _WIDEST and " " in text for text in texts):
        return rf"p{{{0.4 if is_label else 0.55}\linewidth}}"
    return "l" if is_label else "r"


def _row(cells: Sequence[Cell], labels: int) -> str:
    texts = [escape(str(cell)) for cell in cells]
    texts[labels:] = [re.sub(r"(?<![^ (])-(?=\d)", "$-$", text) for text in texts[labels:]]
    return rf"{' & '.join(texts)} \\"
