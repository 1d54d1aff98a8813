"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from robotrial.core.errors import InputError


def option(help: str, metavar: str | None = None, name: str | None = None) -> Any:
    return typer.Option(*([name] if name else []), help=help, metavar=metavar, show_default=False)


ENV_HELP = "tabletop, metaworld:MT10, libero:SUITE, gym:MODULE:ID, FILE.py:NAME, …"
POLICY_HELP = "FILE.py:NAME, lerobot:PATH, openpi://HOST:PORT, reference:camera, expert, …"

Texts = list[str] | None
Json = Annotated[bool, option("Print one JSON summary on standard output.", name="--json")]
Baseline = Annotated[str | None, option("The policy to compare with. Default: the first.", "NAME")]
MinRate = Annotated[float | None, option("Gate: the success rate is at least this.", "0..1")]
Margin = Annotated[float | None, option("Gate: at most this far below the baseline.", "0..1")]
Markdown = Annotated[Path | None, option("Also write Markdown; - for standard output.", "FILE")]
EnvArgs = Annotated[Texts, option("A setting of the environment.", "KEY=VALUE")]
PolicyArgs = Annotated[Texts, option("An argument of the policy's class.", "KEY=VALUE")]
Checkpoint = Annotated[Path | None, option("The policy's weights, to hash and pass on.", "PATH")]
Identity = Annotated[str | None, option("Names the model behind a server, for resuming.", "TEXT")]
Mapping = Annotated[Texts, option("A preset, or transforms in YAML; [] for none.", "STEP")]
Tasks = Annotated[Texts, option("Only this task. May be repeated.", "NAME")]
ActionSteps = Annotated[int | None, option("Actions to execute of each chunk.", "N")]
Threads = Annotated[int | None, option("CPU threads for each copy of a policy. Default: 1.", "N")]
Axes = Annotated[Texts, option("An axis, a family, all, or a pair A*B. May be repeated.", "AXIS")]
Dataset = Annotated[str | None, option("Demonstrations: a file, folder or hub id.", "DATA")]
TestDataset = Annotated[str | None, option("Held-out demonstrations.", "DATA")]
Horizon = Annotated[int | None, option("Steps of each chunk to score offline.", "N")]
Copies = Annotated[int | None, option("Copies of each model. Default: by size.", "N")]
Env = Annotated[str | None, option(ENV_HELP, "NAME")]
MaxSteps = Annotated[int | None, option("The step limit. Default: the task's.", "N")]
RunFolder = Annotated[Path | None, option("The run folder. Default: under runs/.", "DIR")]
Seed = Annotated[int | None, option("Decides the starts. Default: 0.", "N")]
Timeout = Annotated[float | None, option("For one policy call. Default: 60.", "SECONDS")]
Video = Annotated[str | None, option("Which trials to film.", "sample|all|none")]
Workers = Annotated[int | None, option("Simulator processes. Default: one a core.", "N")]
Devices = Annotated[str | None, option("GPUs to put a copy of the model on each of.", "0,1")]


def pairs(texts: Texts, flag: str) -> dict[str, str]:
    """Repeated KEY=VALUE flags."""
    found: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or key.strip() in found:
            raise InputError(f"{flag} takes KEY=VALUE, once for each key, not {text!r}.")
        found[key.strip()] = value
    return found


def values(texts: Texts, flag: str) -> dict[str, Any] | None:
    """The same, with each value read as YAML, so that 224 is a number and [0, 0] a list."""
    from robotrial.api.study_file import parse_yaml

    return {key: parse_yaml(text, flag) for key, text in pairs(texts, flag).items()} or None


def listed(texts: Texts | str) -> list[str] | None:
    """Repeated flags, each of which may hold several values between commas."""
    joined = texts if isinstance(texts, str) else ",".join(texts or ())
    return [each.strip() for each in joined.split(",")] if joined else None


def policy_entries(
    policies: Texts, args: Texts, checkpoint: Path | None, identity: str | None, mapping: Texts
) -> list[dict[str, Any]]:
    """The policies that the flags describe, as a study lists them."""
    from robotrial.api.study_file import parse_yaml

    settings: dict[str, Any] = {
        "args": values(args, "--policy-arg"),
        "checkpoint": checkpoint,
        "identity": identity,
        "mapping": None,
    }
    if mapping:
        parsed = [parse_yaml(text, "--mapping") for text in mapping]
        settings["mapping"] = [s for p in parsed for s in (p if isinstance(p, list) else [p])]
    given = {key: value for key, value in settings.items() if value is not None}
    if given and len(policies or ()) != 1 and not (policies and list(given) == ["mapping"]):
        raise InputError(
            "--policy-arg, --checkpoint and --identity go with a single --policy, and --mapping "
            "with at least one. To set them for each policy, use a study file: robotrial init."
        )
    return [{"policy": policy, **given} for policy in policies or ()]
