"""Runs vla-eval's own orchestrator and server on a job: `run_vla_eval.py JOB.json [SHARD]`.

The first process starts the others, and is the shared server or else shard 0. Everything loads at
the same time: a shard imports its simulator while the server loads the model, and is then told the
address. There is no container, pictures travel raw, and nothing is recorded but the job's videos.
"""

from __future__ import annotations

import subprocess
import sys
from importlib import import_module

import anyio
from episodes import write_episodes
from jobs import Job
from libero_assets import use_test_assets
from rows import FIRST_SEED, SIMULATORS
from setups import TUNED
from vla_adapters import PLAYED
from vla_eval.api import ServerHandle, serve_background
from vla_eval.orchestrator import Orchestrator
from vla_eval.protocol.numpy_codec import set_image_format

BENCHMARKS = {
    "metaworld": ("vla_adapters:MetaWorld", "metaworld"),
    "aloha": ("vla_adapters:Aloha", "gym_aloha.env"),
    "pusht": ("vla_adapters:PushT", "gym_pusht.envs"),
    "libero": ("vla_libero:Libero", "libero.libero.envs"),
}
"""The class, and the module whose import takes the time."""


def configuration(job: Job, url: str) -> dict[str, object]:
    """vla-eval films all of an entry or none, so the filmed episodes are an entry of their own."""
    work = job.work
    entries = [
        {
            "name": "filmed" if filmed else "unfilmed",
            "benchmark": BENCHMARKS[work.simulator][0],
            "max_tasks": 1,
            "episodes_per_task": count,
            "max_steps": work.steps,
            "params": {
                "first_seed": FIRST_SEED + skipped,
                "steps": work.steps,
                "tuned": job.tool == TUNED,
                "filmed": filmed,
            },
            "recording": {
                "record_step": False,
                "record_video": filmed,
                "video_fps": SIMULATORS[work.simulator].hz,
            },
        }
        for filmed, skipped, count in (
            (True, 0, work.filmed),
            (False, work.filmed, work.episodes - work.filmed),
        )
        if count
    ]
    server = {"url": url, "timeout": 600}
    return {"server": server, "output_dir": str(job.folder), "benchmarks": entries}


def serve(job: Job) -> ServerHandle:
    from vla_servers import make_server

    return serve_background(make_server(job), host="127.0.0.1")


def play(job: Job, shard: int, url: str) -> None:
    set_image_format("raw")
    orchestrator = Orchestrator(
        configuration(job, url),
        shard_id=shard,
        num_shards=job.setup.processes,
        eval_id="bench",
        no_save=not job.work.filmed,
    )
    anyio.run(orchestrator.run)
    write_episodes(job.folder, PLAYED)


def run_shard(job: Job, shard: int) -> None:
    if job.setup.shared_server:
        if job.work.simulator == "libero":
            use_test_assets()
        import_module(BENCHMARKS[job.work.simulator][1])
        play(job, shard, input())
    else:
        with serve(job) as server:
            play(job, shard, server.url)


def run_all(job: Job, path: str) -> None:
    shards = [
        subprocess.Popen([sys.executable, __file__, path, str(shard)], stdin=subprocess.PIPE)
        for shard in range(0 if job.setup.shared_server else 1, job.setup.processes)
    ]
    if job.setup.shared_server:
        with serve(job) as server:
            for shard in shards:
                shard.stdin.write(server.url.encode())
                shard.stdin.close()
            for shard in shards:
                shard.wait()
    else:
        run_shard(job, 0)
    sys.exit(max((abs(shard.wait()) for shard in shards), default=0))


if __name__ == "__main__":
    if sys.argv[2:]:
        run_shard(Job.load(sys.argv[1]), int(sys.argv[2]))
    else:
        run_all(Job.load(sys.argv[1]), sys.argv[1])
