"""The `check` command."""

from pathlib import Path
from typing import Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import Texts, option, values
from robotrial.cli.output import check_outputs, finish


def check(
    study: Annotated[Path | None, typer.Argument(help="A YAML study. Flags override it.")] = None,
    dataset: shared.Dataset = None,
    test_dataset: shared.TestDataset = None,
    policy: Annotated[
        Texts, option(f"{shared.POLICY_HELP} May be repeated.", "[NAME=]POLICY")
    ] = None,
    env: Annotated[str | None, option(shared.ENV_HELP, "NAME")] = None,
    task: shared.Tasks = None,
    env_arg: shared.EnvArgs = None,
    policy_arg: shared.PolicyArgs = None,
    checkpoint: shared.Checkpoint = None,
    mapping: shared.Mapping = None,
    quick: Annotated[bool, option("Look at a small sample only.", name="--quick")] = False,
    out: Annotated[Path | None, option("For the results. Default: under runs/.", "DIR")] = None,
    markdown: shared.Markdown = None,
    as_json: shared.Json = False,
) -> None:
    """Find faults in a dataset, and between it, a policy and an environment."""
    check_outputs(as_json, markdown)
    summary = robotrial.check(
        study,
        dataset=dataset,
        test_dataset=test_dataset,
        policies=shared.policy_entries(policy, policy_arg, checkpoint, None, mapping) or None,
        env=env,
        env_args=values(env_arg, "--env-arg"),
        tasks=task or None,
        quick=quick,
        out=out,
    )
    finish(summary, as_json, markdown)


COMMANDS = (check,)
