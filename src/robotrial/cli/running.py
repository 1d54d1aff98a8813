"""The commands that run a policy."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import Texts, listed, option, values
from robotrial.cli.output import INCOMPLETE, check_outputs, finish

_INTERRUPTED = 130


def init(file: Annotated[Path, typer.Argument()] = Path("study.yaml")) -> None:
    """Write a commented study file to start from."""
    path = robotrial.init(file)
    print(f"Wrote {path}. Run it with: robotrial run {path}")


def run(
    study: Annotated[Path | None, typer.Argument(help="A YAML study. Flags override it.")] = None,
    env: shared.Env = None,
    policy: Annotated[
        Texts, option(f"{shared.POLICY_HELP} May be repeated.", "[NAME=]POLICY")
    ] = None,
    trials: Annotated[int | None, option("For each task. Default: 50.", "N")] = None,
    seed: shared.Seed = None,
    first_start: Annotated[int | None, option("Skip each task's earlier starts.", "N")] = None,
    workers: shared.Workers = None,
    video: shared.Video = None,
    video_sample: Annotated[int | None, option("Starts to film. Default: 2 to 6.", "N")] = None,
    video_stride: Annotated[int | None, option("Steps between a video's frames.", "N")] = None,
    out: shared.RunFolder = None,
    task: shared.Tasks = None,
    env_arg: shared.EnvArgs = None,
    policy_arg: shared.PolicyArgs = None,
    checkpoint: shared.Checkpoint = None,
    identity: shared.Identity = None,
    mapping: shared.Mapping = None,
    start_seeds: Annotated[str | None, option("Exact reset seeds.", "1000,1001,…")] = None,
    max_steps: shared.MaxSteps = None,
    success: Annotated[str | None, option("When success counts.", "any_step|last_step")] = None,
    run_on: Annotated[bool, option("Go on after the first success.", name="--run-on")] = False,
    action_steps: shared.ActionSteps = None,
    ensemble: Annotated[float | None, option("Temporal ensembling, as in ACT.", "0.01")] = None,
    delay: Annotated[Texts, option("Add a condition with this delay.", "MS|measured")] = None,
    axis: shared.Axes = None,
    dataset: shared.Dataset = None,
    test_dataset: shared.TestDataset = None,
    horizon: shared.Horizon = None,
    despite_checks: Annotated[
        bool, option("Run even if one fails.", name="--despite-checks")
    ] = False,
    overlap: Annotated[bool, option("Keep moving during a delay.", name="--overlap")] = False,
    stop_early: Annotated[str | None, option("Stop once decided.", "success|progress")] = None,
    baseline: shared.Baseline = None,
    min_rate: shared.MinRate = None,
    margin: shared.Margin = None,
    copies: shared.Copies = None,
    devices: shared.Devices = None,
    threads: shared.Threads = None,
    timeout: shared.Timeout = None,
    shard: Annotated[str | None, option("Run part I of N. I counts from 1.", "I/N")] = None,
    ray: Annotated[str | None, option("Run on this Ray cluster.", "HOST:PORT")] = None,
    markdown: shared.Markdown = None,
    as_json: shared.Json = False,
) -> None:
    """Evaluate policies in closed loop. The same command again resumes."""
    check_outputs(as_json, markdown)
    policies = shared.policy_entries(policy, policy_arg, checkpoint, identity, mapping)
    try:
        summary = robotrial.run(
            study,
            env=env,
            env_args=values(env_arg, "--env-arg"),
            policies=policies or None,
            tasks=task or None,
            trials=trials,
            seed=seed,
            first_start=first_start,
            start_seeds=listed(start_seeds),
            max_steps=max_steps,
            success=success,
            run_on=run_on or None,
            action_steps=action_steps,
            ensemble=ensemble,
            delay=listed(delay),
            overlap=overlap or None,
            axes=axis or None,
            dataset=dataset,
            test_dataset=test_dataset,
            horizon=horizon,
            despite_checks=despite_checks,
            stop_early=stop_early,
            baseline=baseline,
            min_rate=min_rate,
            margin=margin,
            video=video,
            video_sample=video_sample,
            video_stride=video_stride,
            workers=workers,
            copies=copies,
            devices=listed(devices),
            threads=threads,
            timeout=timeout,
            out=out,
            shard=shard,
            ray=ray,
        )
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are kept; the same command resumes.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    try:
        finish(summary, as_json, markdown)
    except typer.Exit as status:
        # A shard has done its part although the study is incomplete, and its job must not fail.
        if status.exit_code != INCOMPLETE or all(f.code != "one_shard" for f in summary.findings):
            raise


def latency(
    env: Annotated[str, option(shared.ENV_HELP, "NAME")],
    policy: Annotated[str, option(shared.POLICY_HELP, "POLICY")],
    calls: Annotated[int, option("Calls to time after warm-up. Default: 400.", "N")] = 400,
    control_hz: Annotated[float | None, option("Default: the environment's.", "HZ")] = None,
    task: shared.Tasks = None,
    env_arg: shared.EnvArgs = None,
    policy_arg: shared.PolicyArgs = None,
    checkpoint: shared.Checkpoint = None,
    mapping: shared.Mapping = None,
    action_steps: shared.ActionSteps = None,
    devices: shared.Devices = None,
    threads: shared.Threads = None,
    as_json: shared.Json = False,
) -> None:
    """Time a policy with nothing else running."""
    from rich.console import Console

    from robotrial.report.timing import print_timing

    [entry] = shared.policy_entries([policy], policy_arg, checkpoint, None, mapping)
    timing = robotrial.latency(
        entry,
        env=env,
        calls=calls,
        control_hz=control_hz,
        env_args=values(env_arg, "--env-arg"),
        tasks=task or None,
        action_steps=action_steps,
        devices=listed(devices),
        threads=threads,
    )
    if as_json:
        print(timing.model_dump_json(indent=2))
    else:
        print_timing(timing, Console())
