"""One filmed trial's state and actions, as a script that the page loads when the trial is opened.

A page opened from disk may not fetch a file, but may load a script.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from robotrial.core.records import ProtocolRecord
from robotrial.core.spec import Array, Layout, Spec
from robotrial.core.steps import Steps
from robotrial.video import ASSUMED_HZ

_MOST_DIMENSIONS = 64
_DIGITS = 4


@dataclass(frozen=True)
class Panel:
    """A strip for each label. Each of `lines` holds a list of values for each label."""

    title: str
    labels: list[str]
    lines: dict[str, list[list[float | None]]]


def trace_script(steps: Steps, protocol: ProtocolRecord) -> str:
    """A script that hands the trace to the element that loaded it."""
    trace = {
        "hz": protocol.control_hz or ASSUMED_HZ,
        "steps": len(steps.executed),
        "incidents": steps.incidents,
        "panels": [asdict(panel) for panel in _panels(steps, protocol.spec or Spec())],
    }
    return f"document.currentScript.trace={json.dumps(trace, separators=(',', ':'))};\n"


def _panels(steps: Steps, spec: Spec) -> list[Panel]:
    if not len(steps.executed):
        return []
    asked = steps.call >= 0
    if np.array_equal(steps.proposed[asked], steps.mapped[asked]):
        panels = [_panel("Action", spec.action, executed=steps.executed, proposed=steps.proposed)]
    else:  # a mapping lies between them, so their dimensions need not mean the same
        panels = [
            _panel("Action as the policy gave it", None, proposed=steps.proposed),
            _panel(
                "Action after mapping", spec.action, executed=steps.executed, mapped=steps.mapped
            ),
        ]
    panels.append(_panel("State", spec.state, state=steps.state))
    if np.isfinite(steps.progress).any():
        progress = Panel("Progress", ["progress"], {"state": _columns(steps.progress[:, None])})
        panels.insert(0, progress)
    return [panel for panel in panels if panel.labels]


def _panel(title: str, layout: Layout | None, **lines: Array) -> Panel:
    size = next(iter(lines.values())).shape[1]
    labels = (layout if layout and layout.size == size else Layout(size)).labels()
    if size > _MOST_DIMENSIONS:
        title += f" (the first {_MOST_DIMENSIONS} of {size} dimensions)"
    shown = {name: _columns(values[:, :_MOST_DIMENSIONS]) for name, values in lines.items()}
    return Panel(title, labels[:_MOST_DIMENSIONS], shown)


def _columns(values: Array) -> list[list[float | None]]:
    flat = np.where(np.isfinite(values), values, np.nan).T.ravel()
    rounded = pl.Series(flat, dtype=pl.Float64).fill_nan(None).round_sig_figs(_DIGITS).to_list()
    return [rounded[at : at + len(values)] for at in range(0, len(rounded), len(values))]
