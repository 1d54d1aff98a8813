"""The commands that need no environment."""

import textwrap
from typing import Annotated

import typer

import robotrial
from robotrial.cli import options as shared
from robotrial.cli.options import option, values

Fraction = float | None


def plan(
    rate: Annotated[Fraction, option("The expected rate, or the baseline's.", "0..1")] = None,
    width: Annotated[Fraction, option("Find the trials for an interval this wide.", "0..1")] = None,
    difference: Annotated[Fraction, option("Find the trials to detect this.", "-1..1")] = None,
    trials: Annotated[int | None, option("Find what this many can detect.", "N")] = None,
    correlation: Annotated[float, option("Of outcomes on shared starts. Default: 0.", "RHO")] = 0.0,
    power: Annotated[float, option("Default: 0.8.", "0..1")] = 0.8,
    confidence: Annotated[float, option("Default: 0.95.", "0..1")] = 0.95,
    as_json: shared.Json = False,
) -> None:
    """Work out how many trials a study needs."""
    size = robotrial.plan(
        rate=rate,
        width=width,
        difference=difference,
        trials=trials,
        correlation=correlation,
        power=power,
        confidence=confidence,
    )
    print(size.model_dump_json(indent=2) if as_json else "\n".join(map(_wrapped, size.sentences)))


def serve(
    policy: Annotated[str, typer.Argument(help="FILE.py:NAME, MODULE:NAME or lerobot:PATH.")],
    host: Annotated[str, option("Off loopback, set ROBOTRIAL_TOKEN.", "127.0.0.1")] = "127.0.0.1",
    port: Annotated[int, option("Default: 8765. 0 takes any free port.", "N")] = 8765,
    policy_arg: shared.PolicyArgs = None,
    checkpoint: shared.Checkpoint = None,
    identity: shared.Identity = None,
    stateless: Annotated[bool, option("Trials may share it at once.", name="--stateless")] = False,
) -> None:
    """Put a policy behind a socket, for robotrial://HOST:PORT."""
    robotrial.serve(
        policy,
        host=host,
        port=port,
        args=values(policy_arg, "--policy-arg"),
        checkpoint=checkpoint,
        identity=identity,
        stateless=stateless or None,
    )


def _wrapped(sentence: str) -> str:
    return textwrap.fill(sentence, 80, subsequent_indent="  ")
