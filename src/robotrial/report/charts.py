"""Plots as SVG, inside the page or as files of their own.

No label is read as mathtext. Colours are placeholders, swapped for the style sheet's variables:
the page follows its theme, and a file takes the light one for good.
"""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from robotrial.core.summary import Summary
from robotrial.report.blocks import Plot, Series
from robotrial.report.links import Link
from robotrial.report.wording import printable

COLOURS = 8
"""How many `--series-N` colours the style sheet has."""

_INK, _GRID = "#aaaa01", "#aaaa02"
_Spot = tuple[Link | None, float, float]
_NUDGE = 4
_SIZE = (6.4, 3.3)
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10.5,
    "axes.labelpad": 7,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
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


def policy_colours(summary: Summary) -> dict[str, int]:
    names = [each.policy for each in summary.results] + [each.policy for each in summary.offline]
    return {policy: index for index, policy in enumerate(dict.fromkeys(names))}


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


def draw(
    plot: Plot, colours: Mapping[str, int], address: Callable[[Link | None], str | None]
) -> Markup:
    """For the page, which has the legend as HTML. Points lead to their trials."""
    svg, spots = _drawn(plot, colours, alone=False)
    spot = Markup(
        '<a href="{}" aria-label="Trials"><circle class="spot" cx="{:.1f}" cy="{:.1f}" r="6"/></a>'
    )
    marks = "".join(spot.format(to, x, y) for link, x, y in spots if (to := address(link)))
    return Markup(svg.replace("</svg>", f"{marks}</svg>"))


def to_file(plot: Plot, colours: Mapping[str, int]) -> str:
    """A whole SVG document, with its legend."""
    svg, _ = _drawn(plot, colours, alone=True)
    about = Markup("<title>{}</title><desc>{}</desc>").format(
        printable(plot.title), printable(plot.caption)
    )
    return light(svg.replace(">", f">{about}", 1))


def light(svg: str) -> str:
    """With the light theme's colours in place of its variables."""
    return re.sub(r"var\(--([\w-]+)\)", lambda found: _light().get(found[1], found[0]), str(svg))


@cache
def _light() -> dict[str, str]:
    sheet = (files("robotrial.report") / "templates" / "report.css").read_text(encoding="utf-8")
    return dict(re.findall(r"--([\w-]+): (#\w+)", sheet[: sheet.index("}")]))


def _drawn(plot: Plot, colours: Mapping[str, int], alone: bool) -> tuple[str, list[_Spot]]:
    # Imported here: it takes half a second, and imported results often have no curve to draw.
    from matplotlib import style
    from matplotlib.figure import Figure

    # Over the default style: a user's own, such as LaTeX text, must not reach the page.
    salt = {"svg.hashsalt": plot.title + plot.across}
    with style.context(["default", _STYLE | salt]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure(_SIZE)
        axes = figure.add_axes((0.155, 0.17, 0.815, 0.78))
        axes.set(xlabel=printable(plot.across), ylabel=textwrap.fill(printable(plot.up), 32))
        if plot.log_x:
            axes.set_xscale("log")
        by_name = pens(plot, colours)
        lines = {
            series.name: _draw_series(axes, series, by_name[series.name], nudge)
            for series, nudge in zip(plot.series, _nudges(plot), strict=True)
        }
        _finish(axes, plot)
        if alone:
            _legend(axes, {name: line for name, line in lines.items() if name})
        document = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        box = "tight" if alone else None
        figure.savefig(
            document, format="svg", transparent=not alone, metadata=metadata, bbox_inches=box
        )
    return _themed(document.getvalue()), list(_spots(axes, plot))


def _legend(axes: Any, lines: Mapping[str, Any]) -> None:
    if lines:
        # Matplotlib drops a label that starts with an underscore.
        names = [re.sub("^_", " _", printable(name)) for name in lines]
        columns = max(1, min(4, 64 // (6 + max(map(len, names)))))
        style = {"frameon": False, "labelcolor": _INK, "ncols": columns}
        axes.legend(lines.values(), names, loc="upper center", bbox_to_anchor=(0.5, -0.2), **style)


def _spots(axes: Any, plot: Plot) -> Iterator[_Spot]:
    """Each linked point, in the document's own coordinates."""
    to_share = axes.transData + axes.figure.transFigure.inverted()
    for series, nudge in zip(plot.series, _nudges(plot), strict=True):
        for link, *point in zip(series.links, series.x, series.y, strict=False):
            x, y = to_share.transform(point)
            yield link, 72 * _SIZE[0] * x + nudge, 72 * _SIZE[1] * (1 - y)


def _nudges(plot: Plot) -> list[float]:
    """Points by which to move curves with bars apart, so that equal rates hide nothing."""
    barred = [each for each in plot.series if len(each.intervals) and each.style == "joined"]
    gaps = len(barred) - 1
    moved = {id(each): (place / max(1, gaps) - 0.5) for place, each in enumerate(barred)}
    return [_NUDGE * min(gaps, 4) * moved.get(id(each), 0.0) for each in plot.series]


def _draw_series(axes: Any, series: Series, pen: Pen, nudge: float) -> Any:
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
    return drawn[0]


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


def _themed(document: str) -> str:
    svg = document[document.index("<svg") :]
    svg = svg.replace(_INK, "var(--muted)").replace(_GRID, "var(--line)")
    svg = re.sub(r"#bbbb0(\d)\b", r"var(--series-\1)", svg)
    # Group ids would repeat from chart to chart, and nothing refers to them.
    return re.sub(r'<g id="[^"]*"', "<g", svg)
