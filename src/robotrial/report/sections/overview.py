"""The first screen as headed lines, which the terminal, Markdown and the page each draw."""

from __future__ import annotations

from dataclasses import dataclass

from robotrial.core.overview import Experiment, Topic
from robotrial.core.summary import Summary

_TOPICS: dict[Topic, tuple[str, str]] = {
    "real": ("Robot", ""),
    "simulation": ("Simulation", ""),
    "rehearsal": ("Rehearsal", "real"),
    "trials": ("Imported", ""),
    "axes": ("Axes", "axes"),
    "world": ("World model", "world"),
    "offline": ("Offline", "offline"),
    "checks": ("Checks", "checks"),
}
"""Each with its label, and the section that has the rest of it."""
_LAYERS = ("data checks", "offline", "simulation", "real robot")
_BLANKS = {
    "DATA": "the demonstrations",
    "ENV": "the simulator",
    "POLICY": "the policy",
    "STUDY.yaml": "your study file",
    "NEW_RESULTS": "the file of new trials",
}


@dataclass(frozen=True)
class Line:
    text: str
    label: str = ""
    tone: str = ""
    section: str = ""
    policies: tuple[str, ...] = ()
    """As in `Claim`."""
    conflict: str = ""
    """The kind of disagreement, if it is one."""


@dataclass(frozen=True)
class Part:
    id: str
    heading: str
    lines: tuple[Line, ...]
    command: str | None = None


def first_screen(summary: Summary) -> list[Part]:
    """Only the parts that have something to say."""
    if (overview := summary.overview) is None:
        return []
    conflicts = tuple(
        Line(each.sentence, tone="warning", policies=each.policies, conflict=each.kind)
        for each in overview.conflicts
    )
    found = tuple(
        Line(each.sentence, label, each.tone or "", section, each.policies)
        for each in overview.found
        for label, section in [_TOPICS[each.topic]]
    )
    sure = (Line(" ".join(overview.sure)),) if overview.sure else ()
    parts = (
        Part("conflicts", "Disagreement", conflicts),
        Part("found", "Found", found),
        Part("sure", "How sure", sure),
        Part("layers-here", "Layers", (Line(_layers(summary)),)),
        Part("limits", "Cannot prove", tuple(map(Line, overview.cannot_prove))),
        Part("next", "Next", _next(overview.next), overview.next.command),
    )
    return [part for part in parts if part.lines]


def _layers(summary: Summary) -> str:
    named = [
        (each.present, f"{_LAYERS[each.number - 1]} ({each.number})") for each in summary.layers
    ]
    here, missing = (", ".join(name for has, name in named if has == it) for it in (True, False))
    return " ".join([f"Here: {here}."] * bool(here) + [f"Missing: {missing}."] * bool(missing))


def _next(step: Experiment) -> tuple[Line, ...]:
    blanks = "".join(f" {blank} is {_BLANKS[blank]}." for blank in step.blanks)
    return Line(step.sentence), Line(f"{step.cost}.{blanks}", "Cost")
