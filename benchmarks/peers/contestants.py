"""Starts a tool on a job, and reads back what it did."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import polars as pl
from episodes import Episode, read_episodes
from jobs import Job
from measuring import Cost, RunFailed, covered, measure
from rows import CHECKPOINTS, HERE, LIBERO_ASSETS, METAWORLD_TASK, SIMULATORS, Work
from setups import LEROBOT, OURS

from robotrial.store import paths

_ENVIRONMENTS = {
    "metaworld": ["--env", f"metaworld:{METAWORLD_TASK}", "--env-arg", "protocol=lerobot"],
    "aloha": ["--env", "aloha:transfer_cube"],
    "pusht": ["--env", "pusht"],
    "libero": [
        *("--env", "libero:libero_spatial", "--env-arg", "task_ids=0"),
        *("--env-arg", f"assets={LIBERO_ASSETS}"),
    ],
}
_MAPPINGS = {"metaworld": ["lerobot-metaworld"], "libero": ["lerobot-libero"]}
_NOT_INHERITED = ("_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Run:
    cost: Cost
    episodes: dict[int, Episode]
    imports_s: float | None
    """For robotrial: the wall time during which any of its processes was importing."""


def our_command(work: Work, folder: Path, mirrored: bool = False) -> list[str]:
    """Nothing but the work is set. `mirrored` plants a wrong picture."""
    plain = f"{HERE / 'plain_policies.py'}:{work.policy.title()}"
    mapping = _MAPPINGS.get(work.simulator, []) + ["{flip: left_right}"] * mirrored
    if not work.filmed:
        video = ["--video", "none"]
    elif work.filmed == work.episodes:
        video = ["--video", "all", "--video-stride", "1"]
    else:
        video = ["--video-sample", str(work.filmed), "--video-stride", "1"]
    return [
        *(str(Path(sys.executable).with_name("robotrial")), "run"),
        *_ENVIRONMENTS[work.simulator],
        *("--policy", f"lerobot:{work.checkpoint}" if work.policy == "act" else plain),
        *(("--mapping", f"[{', '.join(mapping)}]") if mapping else ()),
        *("--max-steps", str(work.steps), *video, "--out", str(folder / "run")),
        *("--start-seeds", ",".join(map(str, work.seeds))),
    ]


def environment() -> dict[str, str]:
    """What every tool gets. Bytecode is written, so the check job compiles what a timing needs."""
    return {
        **{name: text for name, text in os.environ.items() if not name.endswith(_NOT_INHERITED)},
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "MUJOCO_GL": os.environ.get("MUJOCO_GL", "egl"),
        "LIBERO_CONFIG_PATH": str(CHECKPOINTS.parent / "libero"),
    }


def run(job: Job, mirrored: bool = False, prefix: Sequence[str] = ()) -> Run:
    """`prefix` is a program to run it under. Raises RunFailed unless all the work was done."""
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir(parents=True)
    imports = job.folder / "imports.txt"
    if job.tool == OURS:
        command = our_command(job.work, job.folder, mirrored)
        settings = {"PYTHONPATH": str(HERE / "probe"), "BENCH_IMPORT_LOG": str(imports)}
    else:
        script = "run_lerobot_eval.py" if job.tool == LEROBOT else "run_vla_eval.py"
        command = [sys.executable, str(HERE / script), str(job.save())]
        settings = {
            "OMP_NUM_THREADS": str(job.setup.model_threads),
            "OPENBLAS_NUM_THREADS": "1",
            "LP_NUM_THREADS": str(job.setup.render_threads),
        }
    cost = measure([*prefix, *command], environment() | settings, job.folder / "log.txt")
    episodes = episodes_of(job)
    if sorted(episodes) != list(job.work.seeds):
        raise RunFailed(f"it finished {len(episodes)} of {job.work.episodes}; see {job.folder}")
    _require_videos(job, episodes)
    return Run(cost, episodes, covered(np.loadtxt(imports).tolist()) if imports.exists() else None)


def episodes_of(job: Job) -> dict[int, Episode]:
    if job.tool != OURS:
        return read_episodes(job.folder)
    folder = job.folder / "run"
    trials = pl.read_parquet(folder / paths.TRIALS).select("trial", "seed", "reward")
    return {
        seed: Episode(
            reward, np.array(pl.read_parquet(folder / paths.steps_file(trial))["mapped"].to_list())
        )
        for trial, seed, reward in trials.iter_rows()
    }


def _require_videos(job: Job, episodes: dict[int, Episode]) -> None:
    """As many as the job says, at the policy's frame size, with a frame for every step."""
    videos = list(job.folder.rglob("*.mp4"))
    if len(videos) != job.work.filmed:
        raise RunFailed(f"it filmed {len(videos)} episodes, not {job.work.filmed}")
    shortest = min(len(episode.actions) for episode in episodes.values())
    for path in videos:
        with av.open(path) as video:
            [stream] = video.streams.video
            size = stream.height, stream.width
            if size != SIMULATORS[job.work.simulator].frame or stream.frames < shortest:
                raise RunFailed(f"{path} has {stream.frames} frames of {size}")
