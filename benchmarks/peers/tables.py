"""The ledger as Markdown. Each row is shown at the size at which it was last timed."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

import floor
from ledger import Ledger, Record, wall
from rows import CORES, Row, Work
from setups import LEROBOT, OURS, SHIPPED, TOOLS, TUNED, VLA

_PACKAGES = ("lerobot", "vla-eval", "torch", "mujoco", "metaworld", "gym-aloha", "hf-libero")
_MOST_IMPORTING = 0.2
_NONE = "–"


def markdown(ledger: Ledger, rows: Sequence[Row]) -> str:
    timed = {
        row: {tool: ledger.timed(row, found[-1].work, tool) for tool in TOOLS}
        for row in rows
        if (found := ledger.find("timed", row, tool=OURS))
    }
    size = "Episodes × steps"
    tables = (
        _table(
            "Wall time, in seconds",
            ("Workload", size, OURS, LEROBOT, VLA, "Times faster than the best", "Target"),
            (_headline(row, runs) for row, runs in timed.items()),
        ),
        _table(
            "Beside an adapter tuned by hand, and robotrial's imports",
            ("Workload", OURS, TUNED, "Times faster", "Imports, s", "Share of our time"),
            (_beside(row, runs) for row, runs in timed.items()),
        ),
        _table(
            "Every figure",
            (
                "Row",
                "Tool",
                "Configuration",
                "Runs",
                "Wall, s",
                "CPU, s",
                "Peak MB",
                "Same reward",
                "Largest gap in an action",
            ),
            (_figures(each) for runs in timed.values() for each in runs.values() if each),
        ),
        _table(
            "Where robotrial's CPU time goes, in seconds",
            ("Workload", "Wall", "CPU", *floor.PARTS),
            (_floor(row, found[-1]) for row in rows if (found := ledger.find("profile", row))),
        ),
        _table(
            "Agreement on the short job, in units of the actions' spread",
            ("Row", size, "Largest gap to a peer's action", "Gap with the picture mirrored"),
            _checks(ledger, rows),
        ),
        _table(
            "Tuning",
            ("Row", "Tool", "Configuration", size, "Wall, s", "CPU, s", ""),
            (_tuning(ledger, row, each) for row in rows for each in ledger.find("tune", row)),
        ),
    )
    return "\n\n".join([_machine(), *filter(None, tables)])


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    processor = model[1] if model else platform.machine()
    return f"{CORES} cores of {processor}; Python {platform.python_version()}, {packages}."


def _table(title: str, heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    body = [f"| {' | '.join(line)} |" for line in lines]
    top = [f"### {title}\n", f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"]
    return "\n".join(top + body) if body else ""


def _size(work: Work) -> str:
    return f"{work.episodes} × {work.steps}"


def _gap(gap: float) -> str:
    return f"{gap:.0e}" if gap else "0"


def _agreed(runs: list[Record]) -> bool:
    return all(run.agreement is None or run.agreement.close for run in runs)


def _seconds(runs: list[Record]) -> str:
    if not runs:
        return _NONE
    notes = ["one run"] * (len(runs) == 1) + ["other episodes"] * (not _agreed(runs))
    return f"{wall(runs):.1f}" + (f" ({', '.join(notes)})" if notes else "")


def _ratio(ours: list[Record], peers: list[list[Record]]) -> str:
    """None until every peer has played our episodes, since the missing one may be the best."""
    if not all(runs and _agreed(runs) for runs in peers):
        return _NONE
    return f"{min(map(wall, peers)) / wall(ours):.2f}"


def _headline(row: Row, runs: dict[str, list[Record]]) -> list[str]:
    return [
        row.title,
        _size(runs[OURS][0].work),
        *(_seconds(runs[tool]) for tool in (OURS, *SHIPPED)),
        _ratio(runs[OURS], [runs[tool] for tool in SHIPPED]),
        f"{row.target:g}",
    ]


def _beside(row: Row, runs: dict[str, list[Record]]) -> list[str]:
    imports = median(run.imports_s for run in runs[OURS])
    share = imports / wall(runs[OURS])
    return [
        row.title,
        *(_seconds(runs[tool]) for tool in (OURS, TUNED)),
        _ratio(runs[OURS], [runs[TUNED]]),
        f"{imports:.1f}",
        f"{share:.0%}" + " (over a fifth)" * (share >= _MOST_IMPORTING),
    ]


def _figures(runs: list[Record]) -> list[str]:
    first, walls = runs[0], [run.cost.wall_s for run in runs]
    compared, agreed = [run.agreement for run in runs if run.agreement], [_NONE, _NONE]
    if compared:
        same, gap = min(a.same_reward for a in compared), max(a.largest_gap for a in compared)
        agreed = [f"{same} of {first.work.episodes}", _gap(gap)]
    return [
        first.row,
        first.tool,
        "defaults" if first.tool == OURS else first.setup.name,
        str(len(runs)),
        f"{wall(runs):.1f}" + f" ({min(walls):.1f}–{max(walls):.1f})" * (len(runs) > 1),
        f"{median(run.cost.cpu_s for run in runs):.1f}",
        f"{median(run.cost.peak_mb for run in runs):,.0f}",
        *agreed,
    ]


def _floor(row: Row, record: Record) -> list[str]:
    cost = record.cost
    parts = (cost.cpu_s * record.shares[part] for part in floor.PARTS)
    return [row.title, *(f"{seconds:.1f}" for seconds in (cost.wall_s, cost.cpu_s, *parts))]


def _checks(ledger: Ledger, rows: Sequence[Row]) -> Iterator[list[str]]:
    for row in rows:
        if checks := ledger.find("check", row):
            gap = max(check.agreement.largest_gap for check in checks)
            mirrored = ledger.find("mirrored", row)
            planted = _gap(mirrored[-1].agreement.first_chunk_gap) if mirrored else _NONE
            yield [row.name, _size(checks[-1].work), _gap(gap), planted]


def _tuning(ledger: Ledger, row: Row, record: Record) -> list[str]:
    chosen = "chosen" if record.setup == ledger.setup(row, record.tool) else ""
    return [
        *(row.name, record.tool, record.setup.name, _size(record.work)),
        *(f"{record.cost.wall_s:.1f}", f"{record.cost.cpu_s:.1f}"),
        chosen if record.agreement.close else "plays other episodes",
    ]
