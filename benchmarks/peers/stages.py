"""Checking, tuning, timing and profiling a row."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

import floor
from agreement import compare
from contestants import episodes_of, run
from jobs import Job
from ledger import Ledger, Record
from measuring import RunFailed
from rows import Row, Work
from setups import OURS, TOOLS, Setup, candidates


class Stages:
    def __init__(self, ledger: Ledger, folder: Path) -> None:
        self._ledger, self._folder = ledger, folder

    def check(self, row: Row, again: bool = False) -> None:
        """Prove on a short job that all play the same episodes, and that a wrong picture shows."""
        ledger, work = self._ledger, row.work.resized(*row.check)
        setups = {tool: ledger.setup(row, tool) for tool in TOOLS if tool != OURS}
        due = [
            t for t, s in setups.items() if again or not ledger.find("check", row, tool=t, setup=s)
        ]
        if not due:
            return
        self._play("check", row, work, OURS)
        episodes = episodes_of(self._job("check", row, work, OURS)).values()
        if row.simulator.rewards and not any(episode.reward for episode in episodes):
            raise RunFailed(f"{row.name}: every reward is zero, so agreement would prove nothing")
        if not work.filmed and not ledger.find("mirrored", row):
            mirrored = self._play("mirrored", row, work, OURS)
            if mirrored.agreement.close:
                raise RunFailed(f"{row.name}: a mirrored picture would go unnoticed")
            ledger.add(mirrored)
        for tool in due:
            record = self._play("check", row, work, tool, setups[tool])
            if not record.agreement.exact:
                raise RunFailed(f"{row.name}: {tool} does not play robotrial's episodes")
            ledger.add(record)

    def tune(self, row: Row, work: Work, tools: list[str]) -> None:
        due = [
            (tool, setup)
            for tool in tools
            if tool != OURS
            for setup in candidates(tool, work)
            if not self._ledger.find("tune", row, work=work, tool=tool, setup=setup)
        ]
        if due:
            self._play("tune", row, work, OURS)
        for tool, setup in due:
            self._ledger.add(self._play("tune", row, work, tool, setup))

    def time(self, row: Row, work: Work, tool: str) -> None:
        """robotrial must have been timed on this work, as its episodes are the reference."""
        record = self._play("timed", row, work, tool, self._ledger.setup(row, tool))
        # Kept either way, since it took minutes. The tables give no ratio against such a run.
        self._ledger.add(record)

    def profile(self, row: Row, work: Work) -> None:
        """The shares come from a sampled run, and the seconds from one that is left alone."""
        timed = self._ledger.timed(row, work, OURS)
        plain = timed[-1] if timed else self._play("profile", row, work, OURS)
        with tempfile.NamedTemporaryFile("r") as samples:
            run(self._job("profile", row, work, OURS), prefix=floor.sampler(Path(samples.name)))
            shares = floor.shares(samples.read())
        self._ledger.add(replace(plain, kind="profile", shares=shares))

    def _job(self, kind: str, row: Row, work: Work, tool: str, setup: Setup | None = None) -> Job:
        size, name = f"{work.episodes}x{work.steps}", tool.replace(", ", "-")
        return Job(tool, setup or Setup(), work, self._folder / row.name / f"{kind}-{size}" / name)

    def _play(
        self, kind: str, row: Row, work: Work, tool: str, setup: Setup | None = None
    ) -> Record:
        job, mirrored = self._job(kind, row, work, tool, setup), kind == "mirrored"
        name = tool if tool == OURS else f"{tool} ({job.setup.name})"
        print(f"{row.name}, {kind}, {work.episodes} × {work.steps}: {name}: ", end="", flush=True)
        done, agreement = run(job, mirrored), None
        if tool != OURS or mirrored:
            ours = episodes_of(self._job("check" if mirrored else kind, row, work, OURS))
            agreement = compare(ours, done.episodes, row.simulator)
        cost = done.cost
        remark = agreement or f"{done.imports_s:.1f} s importing"
        print(f"{cost.wall_s:.1f} s, {cost.cpu_s:.1f} s CPU, {cost.peak_mb:,.0f} MB; {remark}")
        return Record(kind, row.name, tool, job.setup, work, cost, done.imports_s, agreement)
