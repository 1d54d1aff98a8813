"""The machine and the software of a run, gathered without being asked."""

from __future__ import annotations

import platform
import subprocess
from datetime import datetime, timezone

from robotrial.core.records import Provenance
from robotrial.rollout.survey import package_versions

_PACKAGES = ("robotrial", "numpy", "scipy", "mujoco", "gymnasium", "torch", "jax", "lerobot")


def gather_provenance(renderer: str | None, workers: int) -> Provenance:
    return Provenance(
        created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        platform=f"{platform.system()} {platform.machine()}",
        packages={"python": platform.python_version()} | package_versions(*_PACKAGES),
        renderer=renderer,
        gpu=_gpu_names(),
        workers=workers,
    )


def _gpu_names() -> str | None:
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, check=True, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    return ", ".join(listed.stdout.splitlines()) or None
