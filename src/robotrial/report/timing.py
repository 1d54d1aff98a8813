"""A policy's timing, for the terminal."""

from __future__ import annotations

from rich.console import Console
from rich.table import Table
from rich.text import Text

from robotrial.core.timing import Quantile, Timing
from robotrial.report.wording import milliseconds, printable


def print_timing(timing: Timing, console: Console) -> None:
    console.print(
        Text(
            f"{printable(timing.policy)}: {timing.calls:,} calls, with nothing else running", "bold"
        )
    )
    table = Table("In ms (95% interval)", "P50", "P95", "P99", box=None, pad_edge=False)
    rows = {"call": timing.latency_ms}
    if timing.transit_ms:
        rows |= {"  model": timing.model_ms, "  network, queue": timing.transit_ms}
    for label, spread in rows.items():
        table.add_row(label, *map(_quantile, (spread.p50, spread.p95, spread.p99)))
    console.print(table, "")
    for line in _sentences(timing):
        console.print(Text(line))


def _quantile(quantile: Quantile) -> Text:
    if quantile.interval is None:
        return Text(f"{_ms(quantile.value)} (too few)")
    low, high = quantile.interval
    return Text(f"{_ms(quantile.value)} ({_ms(low)}–{_ms(high)})")


def _ms(value: float) -> str:
    return milliseconds(value).removesuffix(" ms")


def _sentences(timing: Timing) -> list[str]:
    lines = [f"Warm-up, not counted: {', '.join(map(_ms, timing.warmup_ms)) or 'none'} ms."]
    if timing.deadline_ms is None:
        lines.append("The control rate is unknown. Give --control-hz for deadlines and buffers.")
    else:
        lines += [
            f"At {timing.control_hz:g} Hz, executing {timing.action_steps} of "
            f"{timing.chunk_steps} actions a call:",
            f"  waiting for each call, the robot reaches {timing.blocking_hz:.1f} Hz;",
            f"  {timing.deadline_misses} of {timing.calls} calls missed the deadline of "
            f"{_ms(timing.deadline_ms)} ms;",
            f"  the action buffer needs {timing.buffer_p95} to cover P95, "
            f"and {timing.buffer_p99} to cover P99.",
        ]
    if timing.peak_memory_mb is not None:
        gpu = (
            f", and {timing.peak_gpu_memory_mb:,.0f} MB on the GPU"
            if timing.peak_gpu_memory_mb
            else ""
        )
        lines.append(f"Peak memory: {timing.peak_memory_mb:,.0f} MB for the whole process{gpu}.")
    return lines
