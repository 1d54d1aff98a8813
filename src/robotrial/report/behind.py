"""The trials behind a figure, as an address within the page.

An address is the list's filters. Where filters cannot say which trials count, such as those with
a partner, it also names a set of rows that the page carries. The analysis's own code picks them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import TypedDict
from urllib.parse import quote, urlencode

import numpy as np
import polars as pl

from robotrial.analysis import Analysis
from robotrial.analysis.axes import axis_contrast
from robotrial.analysis.levels import Level, declared, level_of
from robotrial.analysis.pairing import Contrast, choose_design
from robotrial.analysis.real_drift import timed_starts
from robotrial.analysis.samples import Integers, Sample
from robotrial.core.events import Take
from robotrial.core.seeds import digest
from robotrial.core.trial import NOMINAL
from robotrial.report import links
from robotrial.report.links import Basis, Link
from robotrial.report.wording import spaced

Filters = list[tuple[str, str]]
AtConsole = links.Attempts | links.Reviewed | links.Spell | links.Numbered


class RowSet(TypedDict):
    """Values of the `row` column, which are either the only ones kept or the only ones dropped."""

    label: str
    keep: bool
    rows: list[int]


class Behind:
    """Gives addresses, and gathers in `sets` the rows that they name."""

    def __init__(self, analysis: Analysis) -> None:
        self.sets: dict[str, RowSet] = {}
        self._analysis = analysis
        self._known: dict[Basis | None, Filters | None] = {None: []}

    def address(self, link: Link | None) -> str | None:
        """None where there is nothing to show."""
        if isinstance(link, links.Place):
            return f"#{link.anchor}"
        if link is None:
            return None
        if link.basis and link.basis not in self._known:
            self._known[link.basis] = self._filters(link.basis)
        if (filters := self._known[link.basis]) is None:
            return None
        return f"#trials?{urlencode([*filters, *link.filters], quote_via=quote)}"

    def _filters(self, basis: Basis) -> Filters | None:
        if isinstance(basis, AtConsole):
            rows = self._at_console(basis)
            return [self._set(_label(basis), rows, keep=True)] if rows else None
        counted = np.concatenate([np.empty(0, int), *(s.rows for s in self._samples(basis))])
        if not len(counted):
            return None
        keys = list(self._analysis.arms)
        sides = [keys[at] for at in np.flatnonzero(np.bincount(self._arm_of_row[counted]))]
        policies, conditions = (dict.fromkeys(names) for names in zip(*sides, strict=True))
        filters = [("policy", name) for name in policies] + [("condition", c) for c in conditions]
        filters.append(("outcome", "scored"))
        passing = [
            arm.success.scored.rows
            for (policy, condition), arm in self._analysis.arms.items()
            if policy in policies and condition in conditions
        ]
        listed = np.concatenate(passing)
        dropped = listed[~np.isin(listed, counted, kind="table")]
        if len(dropped):
            label = f"without {len(dropped):,} that the figure does not count"
            keep = len(counted) < len(dropped)
            filters.append(self._set(label, (counted if keep else dropped).tolist(), keep))
        return filters

    @cached_property
    def _arm_of_row(self) -> Integers:
        found = np.zeros(len(self._analysis.trials), np.int64)
        for index, arm in enumerate(self._analysis.arms.values()):
            found[arm.success.rows] = index
        return found

    def _set(self, label: str, rows: list[int], keep: bool) -> tuple[str, str]:
        """Named by its content, so that an address from an older page cannot mean other trials."""
        key = digest(label, rows)[:10]
        self.sets[key] = RowSet(label=label, keep=keep, rows=rows)
        return "set", key

    def _samples(
        self, basis: links.Pair | links.Level | links.Axis | links.Alias
    ) -> Sequence[Sample]:
        arms = self._analysis.arms
        if isinstance(basis, links.Alias):
            return self._of_alias(basis)
        if isinstance(basis, links.Axis):
            return self._of_axis(basis)
        if isinstance(basis, links.Level):
            level = self._level(basis.policy, basis.condition)
            return _sides(level.contrast) if basis.with_control else [level.sample.scored]
        pair, _ = choose_design(arms[basis.baseline].success, arms[basis.candidate].success)
        if basis.solved_only_by is None:
            return _sides(pair)
        baseline, candidate = _sides(pair)
        lead = 1 if basis.solved_only_by == basis.candidate[0] else -1
        won = candidate.values - baseline.values == lead
        return baseline.take(won), candidate.take(won)

    def _level(self, policy: str, condition: str) -> Level:
        # The keys are the names as shown, in which a secret may have been hidden.
        arms = self._analysis.arms
        return level_of(
            arms[policy, condition], {(a.policy, a.condition): a for a in arms.values()}
        )

    def _of_axis(self, basis: links.Axis) -> Sequence[Sample]:
        arms, nominal = self._analysis.arms, self._analysis.arms[basis.policy, NOMINAL.name].success
        levels = [
            self._level(policy, condition)
            for (policy, condition), arm in arms.items()
            if policy == basis.policy and declared(arm).axis == basis.axis
        ]
        if basis.part == "interaction":
            return list(self._corners(basis.policy, nominal, levels))
        contrast = axis_contrast(nominal, levels)
        if basis.part == "control":
            sides = [contrast.baseline] if contrast else [level.control for level in levels]
            return [side.scored for side in sides]
        return _sides(contrast) if contrast else ()

    def _corners(self, policy: str, nominal: Sample, crossed: list[Level]) -> Iterator[Sample]:
        """Neither change, each alone, and both, on the starts that have all four outcomes."""
        for both in crossed:
            parts = [(policy, part.name) for part in both.condition.parts]
            levels = [both, *(self._level(*part) for part in parts if part in self._analysis.arms)]
            if len(levels) == 3 and all(level.solvable is not False for level in levels):
                corners = [nominal.scored, *(level.sample.scored for level in levels)]
                shared = reduce(np.intersect1d, (corner.starts for corner in corners))
                yield from (corner.take(np.isin(corner.starts, shared)) for corner in corners)

    def _of_alias(self, alias: links.Alias) -> Sequence[Sample]:
        analysis, arms = self._analysis, self._analysis.arms
        names = {
            shown.name
            for read, source in zip(analysis.evidence, analysis.summary.sources, strict=True)
            if alias.layer in (None, source.layer)
            and (not alias.within or (source.folder and _holds(source.folder, alias.within)))
            for own, shown in zip(read.policies, source.policies, strict=True)
            if alias.name in (own.name, shown.name)
        }
        found = [
            result.policy
            for result in analysis.summary.results
            if result.policy in names and result.condition == alias.condition
            if alias.rate in (None, result.rate)
        ]
        if len(found) != 1:
            return ()
        own, control = (found[0], alias.condition), (found[0], alias.control or "")
        if alias.control is None:
            return [arms[own].success.scored]
        if alias.control == NOMINAL.name:
            return self._samples(links.Level(*own, with_control=True))
        return self._samples(links.Pair(control, own)) if control in arms else ()

    def _at_console(self, basis: AtConsole) -> list[int]:
        analysis = self._analysis
        index = [source.name for source in analysis.summary.sources].index(basis.source)
        read, trials = analysis.evidence[index], analysis.trials.filter(source=index)
        takes = read.console.takes if read.console else ()
        if isinstance(basis, links.Attempts):
            trials = trials.filter(policy=basis.policy)
            numbers = [take.began.trial for take in takes if _is_such(take, basis)]
        elif isinstance(basis, links.Reviewed):
            reviews = (each for take in takes for each, stood in take.reviews if stood is not None)
            numbers = [review.trial for review in reviews if review.by == basis.scorer]
        elif isinstance(basis, links.Spell):
            in_order = [n for start in timed_starts(read.trials, takes)["numbers"] for n in start]
            numbers = in_order[basis.begin : basis.end]
        else:
            numbers = list(basis.trials)
        return trials.filter(pl.col("trial").is_in(numbers))["row"].to_list()


def _sides(contrast: Contrast) -> tuple[Sample, Sample]:
    scored = contrast.scored()
    return scored.baseline, scored.candidate


def _holds(folder: Path, inner: Path) -> bool:
    return inner.resolve().is_relative_to(folder.resolve())


def _is_such(take: Take, asked: links.Attempts) -> bool:
    if asked.ended_by:
        return take.ended is not None and take.ended.cause == asked.ended_by
    return {
        "any": True,
        "intervention": take.count("intervention") > 0,
        "collision": take.count("collision") > 0,
        "help": take.success is False and take.scores[-1].completed,
        "void": take.voided is not None,
        "correction": len(take.scores) > 1,
    }[asked.having]


def _label(basis: AtConsole) -> str:
    if isinstance(basis, links.Attempts):
        if basis.ended_by:
            return f"with an attempt ended by {spaced(basis.ended_by)}"
        what = {"any": "an attempt", "intervention": "an intervention", "help": "help"}
        return f"of {basis.policy}, with {what.get(basis.having, f'a {basis.having}')}"
    if isinstance(basis, links.Reviewed):
        return f"scored again by {basis.scorer}"
    return "in this spell" if isinstance(basis, links.Spell) else "named in the table"
