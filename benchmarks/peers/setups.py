"""Each peer's plausible configurations. The first is used until `--tune` finds a faster one."""

from __future__ import annotations

from dataclasses import dataclass

from rows import CORES, Work

OURS, LEROBOT, VLA, TUNED = "robotrial", "lerobot-eval", "vla-eval", "vla-eval, hand-tuned"
SHIPPED = (LEROBOT, VLA)
TOOLS = (OURS, *SHIPPED, TUNED)


@dataclass(frozen=True)
class Setup:
    processes: int = 1
    """Copies of lerobot-eval, each with its own seeds; or vla-eval's shards."""
    batch: int = 1
    """The most observations in a call of the model."""
    workers: bool = False
    """lerobot-eval: each simulator has a process of its own."""
    soft_reset: bool = False
    """lerobot-eval: LIBERO keeps its compiled model between episodes."""
    shared_server: bool = False
    """vla-eval: one server for all shards. Otherwise each serves itself, as `evaluate` does."""
    model_threads: int = 1
    render_threads: int = 0
    """Mesa's LP_NUM_THREADS. With 0, a process draws on its own thread."""

    @property
    def name(self) -> str:
        parts = (
            (self.processes > 1, f"{self.processes} processes"),
            (self.shared_server, "one server"),
            (self.batch > 1, f"batch {self.batch}"),
            (self.workers, "async workers"),
            (self.soft_reset, "soft resets"),
            (self.model_threads > 1, f"{self.model_threads} model threads"),
            (self.render_threads > 0, f"{self.render_threads} render threads"),
        )
        return ", ".join(text for shown, text in parts if shown) or "one process"


def candidates(tool: str, work: Work) -> list[Setup]:
    if tool == OURS:
        return [Setup()]
    return _lerobot(work) if tool == LEROBOT else _vla(work, tuned=tool == TUNED)


def _lerobot(work: Work) -> list[Setup]:
    pooled = Setup(batch=CORES, workers=True, model_threads=CORES)
    alone = Setup(model_threads=CORES, render_threads=CORES)
    if work.simulator == "pusht":
        return [
            Setup(processes=CORES, batch=64),
            Setup(batch=32, model_threads=CORES),
            Setup(processes=CORES, batch=16),
            Setup(batch=8, workers=True, model_threads=CORES),
        ]
    if work.policy == "waiting":  # a second process would be a second GPU
        return [Setup(batch=n * CORES, workers=True) for n in (2, 1, 4)]
    if work.simulator == "libero":  # a second process would repeat the first one's stored starts
        soft = Setup(batch=CORES, workers=True, soft_reset=True, model_threads=CORES)
        # Soft resets change every start after a worker's first, which tuning shows.
        return [pooled, alone, soft]
    return [Setup(processes=CORES), pooled, Setup(batch=CORES, workers=True), alone]


def _vla(work: Work, tuned: bool) -> list[Setup]:
    def served(shards: int, batch: int = 1, threads: int = 1) -> Setup:
        return Setup(shards * CORES, batch, shared_server=True, model_threads=threads)

    if work.policy == "waiting":  # a second server would be a second GPU
        return [served(2, 2 * CORES), served(1, CORES), served(4, 4 * CORES)]
    if work.policy == "numpy":
        return [Setup(CORES), served(1), served(2), Setup(2 * CORES)]
    if work.simulator == "pusht":
        return [served(4, 4 * CORES), served(8, 8 * CORES), served(2), Setup(CORES)]
    apart, together = Setup(CORES), served(1, threads=CORES)
    # Where drawing is nearly all the work, one model keeps up with every shard.
    first = (apart, together) if tuned or work.simulator == "libero" else (together, apart)
    return [*first, served(1), served(2)]
