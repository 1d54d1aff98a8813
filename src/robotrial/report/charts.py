"""Plots as inline SVG.

Legends are HTML, and no label is read as mathtext. Colours are placeholders, swapped for the
page's variables so as to follow its theme.
"""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from robotrial.report.blocks import Plot, Series
from robotrial.report.wording import printable

COLOURS = 8
"""How many `--series-N` colours the style sheet has."""

_INK, _GRID = "#aaaa01", "#aaaa02"
_NUDGE = 4
_SIZE = (6.4, 3.3)
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10.5,
    "text.parse_math": False,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}


@dataclass(frozen=True)
class Pen:
    """How one series is drawn, in the plot and in its legend."""

    colour: int | None
    """None for grey."""
    dash: str

    @property
    def css(self) -> str:
        return "var(--muted)" if self.colour is None else f"var(--series-{self.colour})"


def pens(plot: Plot, colours: Mapping[str, int]) -> dict[str, Pen]:
    """By name. A policy keeps its colour, and other series take those that are left."""
    names = {series.name: series for series in plot.series}
    taken = {colours[name] for name in names if name in colours}
    free = (index for index in range(len(names) + len(taken)) if index not in taken)
    greys = iter(("dashed", "dotted", "solid") * len(names))
    found = {}
    for name, series in names.items():
        if series.style == "reference":
            found[name] = Pen(None, next(greys))
        else:
            index = colours[name] if name in colours else next(free)
            found[name] = Pen(index % COLOURS, ("solid", "dashed", "dotted")[index // COLOURS % 3])
    return found


def draw(plot: Plot, colours: Mapping[str, int]) -> Markup:
    # Imported here: it takes half a second, and imported results often have no curve to draw.
    from matplotlib import style
    from matplotlib.figure import Figure

    # Over the default style: a user's own, such as LaTeX text, must not reach the page.
    salt = {"svg.hashsalt": plot.title + plot.across}
    with style.context(["default", _STYLE | salt]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(_SIZE)
        axes = figure.add_axes((0.125, 0.15, 0.845, 0.8))
        axes.set(xlabel=printable(plot.across), ylabel=printable(plot.up))
        if plot.log_x:
            axes.set_xscale("log")
        by_name = pens(plot, colours)
        for series, nudge in zip(plot.series, _nudges(plot), strict=True):
            _draw_series(axes, series, by_name[series.name], nudge)
        _finish(axes, plot)
        document = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(document, format="svg", transparent=True, metadata=metadata)
    return _themed(document.getvalue())


def _nudges(plot: Plot) -> list[float]:
    """Points by which to move curves with bars apart, so that equal rates hide nothing."""
    barred = [each for each in plot.series if len(each.intervals) and each.style == "joined"]
    gaps = len(barred) - 1
    moved = {id(each): (place / max(1, gaps) - 0.5) for place, each in enumerate(barred)}
    return [_NUDGE * min(gaps, 4) * moved.get(id(each), 0.0) for each in plot.series]


def _draw_series(axes: Any, series: Series, pen: Pen, nudge: float) -> None:
    from matplotlib.transforms import offset_copy

    colour = _INK if pen.colour is None else f"#bbbb0{pen.colour}"
    drawn = axes.plot(
        series.x,
        series.y,
        color=colour,
        marker="o" if series.style in ("points", "joined") else "",
        markersize=5,
        linestyle="none" if series.style == "points" else pen.dash,
        drawstyle="steps-post" if series.style == "steps" else "default",
    )
    if len(series.intervals):
        low, high = zip(*series.intervals, strict=True)
        if series.style in ("points", "joined"):
            drawn.append(axes.vlines(series.x, low, high, color=colour, lw=1))
        else:
            axes.fill_between(series.x, low, high, color=colour, alpha=0.15, lw=0)
    for artist in drawn if nudge else ():
        artist.set_transform(offset_copy(axes.transData, axes.figure, x=nudge, units="points"))


def _finish(axes: Any, plot: Plot) -> None:
    from matplotlib import ticker

    plain = ticker.FuncFormatter(lambda value, _: f"{round(value, 12):,.6g}")
    axes.xaxis.set_major_formatter(plain)
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0) if plot.rates else plain)
    if plot.rates:
        axes.set_ylim(-0.03, 1.03)
    if plot.ticks:
        axes.set_xticks(range(len(plot.ticks)), [printable(tick)[:22] for tick in plot.ticks])
        axes.set_xlim(-0.4, len(plot.ticks) - 0.6)
    elif plot.log_x:
        low, high = axes.get_xlim()
        axes.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
        )
        axes.xaxis.set_minor_locator(ticker.NullLocator())
        if high < 5 * low:
            axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    elif all(float(x).is_integer() for series in plot.series for x in series.x):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True, steps=(1, 2, 5, 10)))
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)


def _themed(document: str) -> Markup:
    svg = document[document.index("<svg") :]
    svg = svg.replace(_INK, "var(--muted)").replace(_GRID, "var(--line)")
    svg = re.sub(r"#bbbb0(\d)\b", r"var(--series-\1)", svg)
    # Group ids would repeat from chart to chart, and nothing refers to them.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))
