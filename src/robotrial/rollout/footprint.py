"""What a process holds, which decides whether its model may be copied into every worker."""

from __future__ import annotations

import resource
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

_SMALL_MODEL_BYTES = 512 << 20


@dataclass(frozen=True)
class Footprint:
    memory: int
    """Without the pages of files, such as libraries, which every process shares."""
    peak_memory: int
    on_gpu: bool
    peak_gpu_memory: int | None
    """Known for PyTorch on CUDA."""

    def is_heavy_since(self, before: Footprint) -> bool:
        return self.on_gpu or self.memory - before.memory > _SMALL_MODEL_BYTES


def measure_footprint() -> Footprint:
    torch = sys.modules.get("torch")
    cuda = torch is not None and torch.cuda.is_initialized()
    # Every CUDA framework opens this device, and rendering alone does not.
    descriptors = Path("/proc/self/fd").glob("*")
    held = psutil.Process().memory_info()
    return Footprint(
        memory=held.rss - getattr(held, "shared", 0),
        peak_memory=_peak_memory(),
        on_gpu=cuda or any(link.resolve().name == "nvidia-uvm" for link in descriptors),
        peak_gpu_memory=torch.cuda.max_memory_allocated() if torch and cuda else None,
    )


def _peak_memory() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux getrusage would count the parent's peak too.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
