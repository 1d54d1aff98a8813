"""The `world` command."""

from pathlib import Path
from typing import Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import Texts, listed, option, values
from robotrial.cli.output import check_outputs, finish


def world(
    study: Annotated[Path | None, typer.Argument(help="A YAML study. Flags override it.")] = None,
    env: shared.Env = None,
    policy: Annotated[
        Texts, option("FILE.py:NAME, reference:dreamer, … May be repeated.", "[NAME=]POLICY")
    ] = None,
    trials: Annotated[int | None, option("For each task. Default: 24 in all.", "N")] = None,
    finder: Annotated[
        str | None, option("Finds objects. Default: by colour.", "FILE.py:NAME")
    ] = None,
    camera: Annotated[str | None, option("Where to look. Default: the first.", "NAME")] = None,
    axis: Annotated[Texts, option("Cross the treatments with it, or set levels.", "AXIS")] = None,
    seed: shared.Seed = None,
    out: shared.RunFolder = None,
    task: shared.Tasks = None,
    env_arg: shared.EnvArgs = None,
    policy_arg: shared.PolicyArgs = None,
    checkpoint: shared.Checkpoint = None,
    identity: shared.Identity = None,
    mapping: shared.Mapping = None,
    action_steps: shared.ActionSteps = None,
    max_steps: shared.MaxSteps = None,
    video: shared.Video = None,
    workers: shared.Workers = None,
    copies: shared.Copies = None,
    devices: shared.Devices = None,
    threads: shared.Threads = None,
    timeout: shared.Timeout = None,
    markdown: shared.Markdown = None,
    as_json: shared.Json = False,
) -> None:
    """Probe world action models: is the imagined future right, and is it used?"""
    check_outputs(as_json, markdown)
    summary = robotrial.world(
        study,
        finder=finder,
        camera=camera,
        env=env,
        policies=shared.policy_entries(policy, policy_arg, checkpoint, identity, mapping) or None,
        axes=axis or None,
        trials=trials,
        seed=seed,
        out=out,
        tasks=task or None,
        env_args=values(env_arg, "--env-arg"),
        action_steps=action_steps,
        max_steps=max_steps,
        video=video,
        workers=workers,
        timeout=timeout,
        threads=threads,
        copies=copies,
        devices=listed(devices),
    )
    finish(summary, as_json, markdown)


COMMANDS = (world,)
