"""Every finished run as a line of JSON, so that a benchmark can stop, resume and be printed."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from agreement import Agreement
from measuring import Cost
from rows import Row, Work
from setups import SHIPPED, Setup, candidates


@dataclass(frozen=True)
class Record:
    kind: str
    """`check`, `mirrored`, `tune`, `timed` or `profile`."""
    row: str
    tool: str
    setup: Setup
    work: Work
    cost: Cost
    imports_s: float | None = None
    agreement: Agreement | None = None
    """With robotrial's episodes."""
    shares: dict[str, float] | None = None
    """A profile's split of the CPU time."""


def wall(records: list[Record]) -> float:
    return median(record.cost.wall_s for record in records)


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self._records = [_parsed(json.loads(line)) for line in lines]

    def add(self, record: Record) -> None:
        self._records.append(record)
        with self._path.open("a") as file:
            file.write(_line(record))

    def forget(self, rows: list[Row], tool: str) -> None:
        """Drop a tool's timed runs of these rows."""
        stale = {("timed", row.name, tool) for row in rows}
        self._records = [r for r in self._records if (r.kind, r.row, r.tool) not in stale]
        self._path.write_text("".join(map(_line, self._records)))

    def find(self, kind: str, row: Row, **fields: object) -> list[Record]:
        wanted = {"kind": kind, "row": row.name, **fields}.items()
        return [r for r in self._records if all(getattr(r, k) == value for k, value in wanted)]

    def setup(self, row: Row, tool: str) -> Setup:
        """The fastest in the latest tuning that played our episodes, or else the first listed."""
        tuned = self.find("tune", row, tool=tool)
        valid = [r for r in tuned if r.work == tuned[-1].work and r.agreement.close]
        if valid:
            return min(valid, key=lambda record: record.cost.wall_s).setup
        return candidates(tool, row.work)[0]

    def timed(self, row: Row, work: Work, tool: str) -> list[Record]:
        return self.find("timed", row, work=work, tool=tool, setup=self.setup(row, tool))

    def is_slower(self, row: Row, work: Work, tool: str) -> bool:
        """Whether this is a shipped peer that the other has beaten."""
        runs = {peer: self.timed(row, work, peer) for peer in SHIPPED}
        if tool not in runs or not all(runs.values()):
            return False
        return wall(runs[tool]) > min(map(wall, runs.values()))


def _line(record: Record) -> str:
    return json.dumps(asdict(record)) + "\n"


def _parsed(saved: dict) -> Record:
    kinds = {"setup": Setup, "work": Work, "cost": Cost, "agreement": Agreement}
    return Record(**saved | {key: kind(**saved[key]) for key, kind in kinds.items() if saved[key]})
