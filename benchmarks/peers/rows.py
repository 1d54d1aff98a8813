"""The workloads: what every tool is asked to do."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
CHECKPOINTS = PROJECT / "runs" / "peers" / "checkpoints"
DATA = Path(os.environ.get("ROBOTRIAL_TEST_DATA", PROJECT.parent / "shared" / "data")).resolve()
LIBERO_ASSETS = DATA / "libero_assets"
CORES = len(os.sched_getaffinity(0))
FIRST_SEED = 1000
METAWORLD_TASK = "reach-v3"
"""Its reward follows the hand at every step, so a wrong action shows in the sum."""


@dataclass(frozen=True)
class Simulator:
    """The inputs and outputs of its policies, in LeRobot's terms."""

    cameras: tuple[str, ...]
    frame: tuple[int, int]
    state: tuple[float, ...]
    """A typical state."""
    state_spread: float
    action: tuple[float, ...]
    """A policy's actions lie around this."""
    action_spread: float
    """The unit in which actions are compared."""
    chunk: int
    hz: int
    rewards: bool = True
    """Whether an untrained policy earns any."""


_ALOHA_REST = (0.0, -0.96, 1.16, 0.0, -0.3, 0.0, 0.1)
_ALOHA_AT_CUBE = (0.22, 0.17, 0.58, 0.0, 0.8, 0.0, 0.5)
"""Puts the right fingers among the cube's starts. Touching it is what earns a reward."""

SIMULATORS = {
    "metaworld": Simulator(
        ("observation.image",), (480, 480), (0, 0.6, 0.2, 1), 0.2, (0,) * 4, 0.3, 10, 80
    ),
    "aloha": Simulator(
        ("observation.images.top",),
        (480, 640),
        _ALOHA_REST * 2,
        1.0,
        _ALOHA_REST + _ALOHA_AT_CUBE,
        0.01,
        100,
        50,
    ),
    "libero": Simulator(
        ("observation.images.image", "observation.images.image2"),
        (256, 256),
        (-0.2, 0, 1.2, 3.1, 0, -0.1, 0.04, -0.04),
        0.5,
        (0,) * 7,
        0.1,
        5,
        20,
        rewards=False,
    ),
    "pusht": Simulator(("observation.image",), (96, 96), (256, 256), 150, (256, 256), 100, 8, 10),
}


@dataclass(frozen=True)
class Work:
    """One job, the same for every tool. Episode i is reset with the seed FIRST_SEED + i."""

    simulator: str
    policy: str
    """`act`, `numpy` or `waiting`."""
    episodes: int
    steps: int
    filmed: int = 0

    @property
    def seeds(self) -> range:
        return range(FIRST_SEED, FIRST_SEED + self.episodes)

    @property
    def checkpoint(self) -> Path:
        return CHECKPOINTS / self.simulator

    def resized(self, episodes: int, steps: int) -> Work:
        """The same share of the episodes is filmed."""
        filmed = -(-self.filmed * episodes // self.episodes)
        return replace(self, episodes=episodes, steps=steps, filmed=filmed)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    target: float
    work: Work
    check: tuple[int, int]
    """Episodes and steps of the job that tests agreement."""
    tune: tuple[int, int]
    """Episodes and steps of the job that ranks a peer's configurations."""
    guess: tuple[float, float] = field(compare=False)
    """Seconds of robotrial and of a peer on two cores, for the estimate before any run."""
    fixed_episodes: bool = False

    def scaled(self, work: Work, scale: float) -> Work:
        """More or fewer episodes, in whole rounds of the cores; or else steps, in whole chunks."""
        episodes, steps = work.episodes, work.steps
        if self.fixed_episodes:
            return work.resized(episodes, _whole(steps * scale, self.simulator.chunk))
        return work.resized(_whole(episodes * scale, CORES), steps)

    @property
    def simulator(self) -> Simulator:
        return SIMULATORS[self.work.simulator]


def _whole(amount: float, unit: int) -> int:
    return unit * max(1, round(amount / unit))


ROWS = (
    Row(
        "metaworld",
        "Meta-World with camera, ACT, chunk 10, no video",
        4,
        Work("metaworld", "act", 14, 100),
        check=(2, 12),
        tune=(4, 50),
        guess=(27, 135),
    ),
    Row(
        "aloha",
        "ALOHA, ACT, chunk 100, no video",
        10,
        Work("aloha", "act", 4, 400),
        check=(2, 25),
        tune=(4, 40),
        guess=(8, 200),
    ),
    Row(
        "libero",
        "LIBERO, two cameras, ACT, chunk 5",
        3,
        Work("libero", "act", 4, 120),
        check=(4, 7),
        tune=(4, 30),
        guess=(31, 77),
    ),
    Row(
        "pusht-numpy",
        "PushT, NumPy policy, chunk 8",
        3,
        Work("pusht", "numpy", 160, 300),
        check=(8, 40),
        tune=(48, 300),
        guess=(8, 56),
    ),
    Row(
        "pusht-act",
        "PushT, ACT, chunk 8",
        2,
        Work("pusht", "act", 96, 300),
        check=(8, 24),
        tune=(96, 300),  # on a shorter job, a second process does not repay its imports
        guess=(27, 70),
    ),
    Row(
        "waiting",
        "Meta-World with camera, a policy that waits 100 ms a batch, chunk 10",
        2,
        Work("metaworld", "waiting", 24, 80),
        check=(2, 12),
        tune=(24, 30),
        guess=(25, 185),
    ),
    Row(
        "ten-filmed",
        "Meta-World, ACT, 50 trials, ten of them filmed",
        2,
        Work("metaworld", "act", 50, 20, filmed=10),
        check=(2, 12),
        tune=(10, 20),
        guess=(35, 105),
        fixed_episodes=True,
    ),
    Row(
        "all-filmed",
        "Meta-World, ACT, every frame filmed",
        1.3,
        Work("metaworld", "act", 4, 80, filmed=4),
        check=(2, 12),
        tune=(4, 40),
        guess=(34, 41),
    ),
)
