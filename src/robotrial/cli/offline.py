"""The `offline` command."""

from pathlib import Path
from typing import Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import Texts, option
from robotrial.cli.output import check_outputs, finish

_POLICY_HELP = "FILE.py:NAME, lerobot:PATH, openpi://HOST:PORT, … May be repeated."


def offline(
    study: Annotated[Path | None, typer.Argument(help="A YAML study. Flags override it.")] = None,
    dataset: shared.Dataset = None,
    test_dataset: shared.TestDataset = None,
    policy: Annotated[Texts, option(_POLICY_HELP, "[NAME=]POLICY")] = None,
    horizon: shared.Horizon = None,
    frames: Annotated[int | None, option("About the most to score. Default: 100000.", "N")] = None,
    samples: Annotated[int | None, option("Chunks drawn for best-of-K. Default: 8.", "K")] = None,
    seed: Annotated[int | None, option("Decides the policies' noise. Default: 0.", "N")] = None,
    policy_arg: shared.PolicyArgs = None,
    checkpoint: shared.Checkpoint = None,
    identity: shared.Identity = None,
    mapping: shared.Mapping = None,
    timeout: Annotated[float | None, option("For one policy call. Default: 60.", "SECONDS")] = None,
    out: Annotated[Path | None, option("The results folder. Default: under runs/.", "DIR")] = None,
    markdown: shared.Markdown = None,
    as_json: shared.Json = False,
) -> None:
    """Score policies on recorded demonstrations, and show where that error misleads."""
    check_outputs(as_json, markdown)
    summary = robotrial.offline(
        study,
        dataset=dataset,
        test_dataset=test_dataset,
        policies=shared.policy_entries(policy, policy_arg, checkpoint, identity, mapping) or None,
        horizon=horizon,
        frames=frames,
        samples=samples,
        seed=seed,
        timeout=timeout,
        out=out,
    )
    finish(summary, as_json, markdown)


COMMANDS = (offline,)
