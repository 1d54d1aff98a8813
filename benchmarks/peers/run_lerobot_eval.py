"""Runs lerobot-eval's own `main` on a job: `run_lerobot_eval.py JOB.json [PART]`.

Two things are patched. The number of episodes that it films, always ten as shipped, is the job's,
and each batch's actions are kept for the comparison. Its workers import this file and not the
evaluator, which spares each of them the seconds that the `lerobot-eval` script would cost.
"""

from __future__ import annotations

import json
import subprocess
import sys
from dataclasses import replace

from episodes import Episode, write_episodes
from jobs import Job
from libero_assets import use_test_assets
from rows import FIRST_SEED, METAWORLD_TASK

ENVIRONMENTS = {
    "metaworld": ["--env.type=metaworld", f"--env.task={METAWORLD_TASK}"],
    "aloha": ["--env.type=aloha", "--env.task=AlohaTransferCube-v0"],
    "pusht": ["--env.type=pusht"],
    "libero": [
        *("--env.type=libero", "--env.task=libero_spatial", "--env.task_ids=[0]"),
        *("--env.observation_height=256", "--env.observation_width=256"),
    ],
}


def arguments(job: Job, first_seed: int) -> list[str]:
    work, setup = job.work, job.setup
    # A last batch that is not full would be played in full, and its surplus thrown away.
    batch = max(size for size in range(1, setup.batch + 1) if work.episodes % size == 0)
    if work.policy == "act":
        policy = [f"--policy.path={work.checkpoint}"]
    else:
        policy = ["--policy.type=plain", f"--policy.kind={work.policy}"]
    return [
        *policy,
        "--policy.device=cpu",
        *ENVIRONMENTS[work.simulator],
        *(["--env.hard_reset=false"] if setup.soft_reset else []),
        f"--seed={first_seed}",
        f"--eval.n_episodes={work.episodes}",
        f"--eval.max_episode_steps={work.steps}",
        f"--eval.batch_size={batch}",
        f"--eval.use_async_envs={str(setup.workers).lower()}",
        f"--output_dir={job.folder / str(first_seed)}",
    ]


def evaluate(job: Job, first_seed: int) -> None:
    from lerobot.scripts import lerobot_eval

    if job.work.policy != "act":
        import lerobot_policy_plain  # noqa: F401

    actions = {}
    rollout, evaluate_all = lerobot_eval.rollout, lerobot_eval.eval_policy_all

    def keeping_actions(**settings):
        result = rollout(**settings)
        for seed, own, done in zip(
            settings["seeds"], result["action"], result["done"], strict=True
        ):
            actions[seed] = own[: done.int().argmax() + 1].numpy()
        return result

    lerobot_eval.rollout = keeping_actions
    lerobot_eval.eval_policy_all = lambda **settings: evaluate_all(
        **settings | {"max_episodes_rendered": job.work.filmed}
    )
    sys.argv = ["lerobot-eval", *arguments(job, first_seed)]
    lerobot_eval.main()
    [task] = json.loads((job.folder / str(first_seed) / "eval_info.json").read_text())["per_task"]
    rewards = {each["seed"]: each["sum_reward"] for each in task["metrics"]["per_episode"]}
    write_episodes(job.folder, {seed: Episode(rewards[seed], actions[seed]) for seed in rewards})


def main(path: str, part: int) -> None:
    """Part 0 starts the other parts."""
    job = Job.load(path)
    parts = min(job.setup.processes, job.work.episodes)
    command = [sys.executable, __file__, path]
    others = [subprocess.Popen([*command, str(n)]) for n in range(1, parts) if part == 0]
    before, after = (job.work.episodes * n // parts for n in (part, part + 1))
    filmed = job.work.filmed * (part + 1) // parts - job.work.filmed * part // parts
    share = replace(job.work, episodes=after - before, filmed=filmed)
    evaluate(replace(job, work=share), FIRST_SEED + before)
    sys.exit(max((abs(other.wait()) for other in others), default=0))


if __name__ == "__main__":
    if Job.load(sys.argv[1]).work.simulator == "libero":
        use_test_assets()
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0)
elif "--env.type=libero" in sys.argv:  # a worker, which is given the evaluator's arguments
    use_test_assets()
