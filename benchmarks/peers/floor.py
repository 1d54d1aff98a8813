"""Where robotrial's CPU time goes, from py-spy's samples of all its processes."""

from __future__ import annotations

import re
import sys
from collections import Counter
from pathlib import Path

START_UP, REST = "Imports and loading", "The rest"
_PATTERNS = {
    START_UP: r"importlib\._bootstrap|policies/loading\.py|from_pretrained",
    "Rendering": r"physics/cameras\.py|robosuite/frames\.py|;(render|film|_draw) \(",
    "Encoding": r"robotrial/video/",
    "Physics and resets": r"robotrial/envs/|metaworld/|robosuite/|dm_control/|gym_pusht/|pymunk/",
    "Inference": r"policies/lerobot/|torch/|plain_policies\.py",
}
"""A sample goes to the first part that matches anywhere in its stack."""
PARTS = (*_PATTERNS, REST)


def sampler(output: Path) -> list[str]:
    """What to put before a command. It samples only threads that are running."""
    spy = str(Path(sys.executable).with_name("py-spy"))
    flags = ["--subprocesses", "--nonblocking", "--full-filenames", "--rate=25", "--format=raw"]
    return [spy, "record", *flags, f"--output={output}", "--"]


def shares(samples: str) -> dict[str, float]:
    """From py-spy's lines of `process;…;frame;frame COUNT`."""
    counts = Counter(dict.fromkeys(PARTS, 0))
    for line in samples.splitlines():
        stack, _, count = line.rpartition(" ")
        # A process is named by its command line, which mentions the policy and the simulator.
        frames = stack.rpartition('";')[2]
        found = (part for part, pattern in _PATTERNS.items() if re.search(pattern, frames))
        counts[next(found, REST)] += int(count)
    return {part: count / counts.total() for part, count in counts.items()}
