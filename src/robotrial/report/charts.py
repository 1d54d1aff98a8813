"""Line charts as inline SVG.

No name reaches matplotlib: legends are HTML, so names need no glyphs and are never read as
mathtext. Colours are placeholders, swapped for the page's variables so as to follow its theme.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from robotrial.core.summary import Interval, Result, Summary
from robotrial.core.trial import NOMINAL
from robotrial.report.wording import under

COLOURS = 8
"""How many `--series-N` colours the style sheet has."""

_INK, _GRID = "#aaaa01", "#aaaa02"
_NUDGE = 4
_SIZE = (6.4, 3.3)
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10.5,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}


@dataclass(frozen=True)
class Line:
    """Success rates against some quantity. With intervals they are points, without them steps."""

    policy: str
    x: Sequence[float]
    rates: Sequence[float]
    intervals: Sequence[Interval] = ()


@dataclass(frozen=True)
class Chart:
    """A drawn chart and what its legend needs."""

    title: str
    svg: Markup
    lines: Sequence[Line]


def dash(index: int) -> str:
    """The line style that tells apart policies that share a colour."""
    return ("solid", "dashed", "dotted")[index // COLOURS % 3]


def time_to_success(results: Sequence[Result], colours: Mapping[str, int]) -> list[Chart]:
    """The share of trials solved by each time under one condition: a chart for each unit."""
    units: dict[str, list[Line]] = {}
    for result in results:
        if (time := result.time_to_success) and time.curve:
            line = Line(result.policy, *zip(*time.curve, strict=True))
            units.setdefault(time.unit, []).append(line)
    title = under("Trials solved, over time", results[0].condition)
    return [
        Chart(title, _draw(lines, colours, f"Time ({unit})", "Solved"), lines)
        for unit, lines in units.items()
    ]


def success_against_delay(summary: Summary, colours: Mapping[str, int]) -> Chart | None:
    """Each policy's rate at every given delay, with nominal as no delay."""
    lines = list(_delay_lines(summary))
    if not lines:
        return None
    svg = _draw(lines, colours, "Inference delay (ms)", "Success")
    return Chart("Success against delay", svg, lines)


def _delay_lines(summary: Summary) -> Iterator[Line]:
    results = {(result.policy, result.condition): result for result in summary.results}
    sweeps: dict[str, list[tuple[float, str]]] = {}
    for effect in summary.effects:
        # A measured delay has no one level to be drawn at.
        if effect.axis == "delay" and isinstance(effect.level, int | float):
            sweep = sweeps.setdefault(effect.policy, [(0.0, NOMINAL.name)])
            sweep.append((effect.level, effect.condition))
    for policy, sweep in sweeps.items():
        points = [
            (level, result.rate, result.interval)
            for level, condition in sorted(sweep)
            if (result := results[policy, condition]).interval
        ]
        if points:
            yield Line(policy, *zip(*points, strict=True))


def _draw(lines: Sequence[Line], colours: Mapping[str, int], across: str, up: str) -> Markup:
    # Imported here: it takes half a second, and imported results often have no curve to draw.
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter
    from matplotlib.transforms import offset_copy

    # Over the default style: a user's own, such as LaTeX text, must not reach the page.
    with style.context(["default", _STYLE | {"svg.hashsalt": across}]):
        figure = Figure(_SIZE)
        axes = figure.add_axes((0.115, 0.15, 0.865, 0.82), xlabel=across, ylabel=up)
        for place, line in enumerate(lines):
            colour = f"#bbbb0{colours[line.policy] % COLOURS}"
            dashes = dash(colours[line.policy])
            if line.intervals:
                # A few points apart, so that equal rates do not hide each other.
                nudge = _NUDGE * (place / max(1, len(lines) - 1) - 0.5) * min(len(lines) - 1, 4)
                apart = offset_copy(axes.transData, figure, x=nudge, units="points")
                (drawn,) = axes.plot(line.x, line.rates, "o", color=colour, linestyle=dashes)
                bars = axes.vlines(line.x, *zip(*line.intervals, strict=True), color=colour, lw=1)
                drawn.set_transform(apart)
                bars.set_transform(apart)
            else:
                axes.step(line.x, line.rates, where="post", color=colour, linestyle=dashes)
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="y", color=_GRID)
        axes.set_axisbelow(True)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        document = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(document, format="svg", transparent=True, metadata=metadata)
    return _themed(document.getvalue())


def _themed(document: str) -> Markup:
    svg = document[document.index("<svg") :]
    svg = svg.replace(_INK, "var(--muted)").replace(_GRID, "var(--line)")
    svg = re.sub(r"#bbbb0(\d)\b", r"var(--series-\1)", svg)
    # Group ids would repeat from chart to chart, and nothing refers to them.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))
