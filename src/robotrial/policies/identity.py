"""Which policy this is: hashes of its code and weights, and what it says of itself."""

from __future__ import annotations

import ast
import functools
import inspect
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robotrial.core.files import files_under, hash_files, source_files
from robotrial.core.records import Factor, PolicyRecord
from robotrial.core.seeds import digest
from robotrial.core.study import PolicyEntry
from robotrial.core.user_code import split_reference
from robotrial.policies.model import Model

# Libraries read these without Python, so nothing sees them opened.
_UNSEEN_SUFFIXES = (".engine", ".gguf", ".h5", ".ocdbt", ".onnx", ".pt", ".safetensors", ".tflite")
_WEIGHT_SUFFIXES = (
    *_UNSEEN_SUFFIXES,
    *(".bin", ".ckpt", ".joblib", ".msgpack", ".npy", ".npz", ".pickle", ".pkl", ".pth", ".zip"),
    *(".json", ".yaml", ".yml"),
)
_CONNECTION_ARGS = ("token", "timeout", "connect_timeout", "retries", "max_megabytes")
_watching: list[list[Path]] = []


@dataclass(frozen=True)
class Identity:
    """A policy's record, and the files on which it rests."""

    record: PolicyRecord
    files: tuple[Path, ...]
    announced: str | None


@contextmanager
def watch_weights() -> Iterator[list[Path]]:
    """Collect the weight and settings files that Python opens, so none need be declared."""
    _install_hook()
    opened: list[Path] = []
    _watching.append(opened)
    try:
        yield opened
    finally:
        _watching.pop()


@functools.cache
def _install_hook() -> None:
    def note_open(event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or not _watching or not isinstance(args[0], str | os.PathLike):
            return
        name = str(args[0])
        read_only = not args[2] & (os.O_WRONLY | os.O_RDWR)
        # Libraries read their own settings and caches, which are no part of the policy.
        library = "-packages/" in name or ("/.cache/" in name and name.endswith(".json"))
        if read_only and name.endswith(_WEIGHT_SUFFIXES) and not library:
            _watching[-1].append(Path(name).absolute())

    sys.addaudithook(note_open)


def identify(entry: PolicyEntry, model: Model) -> Identity:
    """The identity is None where nothing proves which weights answer: a live object, a server."""
    policy = model.policy
    checkpoint = entry.checkpoint or getattr(policy, "checkpoint", None)
    checkpoint = Path(checkpoint) if isinstance(checkpoint, str | Path) and checkpoint else None
    weights = _weight_files(entry, model, checkpoint)
    code = _code_files(entry, policy)
    if code and not entry.live:
        code += [file for file in _weights_named_in(code[0]) if file not in weights]
    weights_hash = hash_files(weights)
    commit, dirty = _git_state(code[0].parent if code else Path.cwd())
    record = PolicyRecord(
        name=entry.name,
        source=f"{type(policy).__name__} (live object)" if entry.live else entry.policy,
        identity=_identity(entry, model, hash_files(code), weights_hash),
        checkpoint=str(checkpoint or ", ".join(map(str, weights[:3]))) or None,
        checkpoint_hash=weights_hash or _text(policy, "checkpoint_hash"),
        dataset_revision=entry.dataset_revision or _text(policy, "dataset_revision"),
        code_commit=commit,
        code_dirty=dirty,
        factors=_declared_factors(policy) | entry.factors,
    )
    return Identity(record, tuple(code + weights), announced_identity(model))


def announced_identity(model: Model) -> str | None:
    """What a server says identifies its model."""
    return _text(model.policy, "identity") if model.traits.remote else None


def _identity(
    entry: PolicyEntry, model: Model, code: str | None, weights: str | None
) -> str | None:
    args = {key: value for key, value in entry.args.items() if key not in _CONNECTION_ARGS}
    if entry.live or model.traits.remote:
        vouched = entry.identity, announced_identity(model)
        return digest(vouched, args) if any(vouched) else None
    place, _, name = entry.policy.rpartition(":")
    source = name if place.endswith(".py") else entry.policy
    return digest(source, entry.args, code, weights, entry.identity)


def _weight_files(entry: PolicyEntry, model: Model, checkpoint: Path | None) -> list[Path]:
    paths = [*([checkpoint] if checkpoint else []), *_weights_in(entry.args), *model.weights]
    for file in model.weights:  # as in a folder that from_pretrained reads
        paths += sorted(file.parent.glob("*.safetensors")) if file.name == "config.json" else ()
    return files_under(path for path in paths if path.exists())


def _weights_in(argument: object) -> list[Path]:
    """The weight files that an argument names, itself or as a folder up to two levels above."""
    if isinstance(argument, dict | list | tuple):
        values = argument.values() if isinstance(argument, dict) else argument
        return [file for value in values for file in _weights_in(value)]
    if not isinstance(argument, str | Path) or not argument:
        return []
    name = os.path.expanduser(argument)  # noqa: PTH111 (unlike Path's, these take any text)
    if not os.path.exists(name):  # noqa: PTH110
        return []
    if name.endswith(_WEIGHT_SUFFIXES):
        return [Path(name)]
    inside = sorted([*Path(name).glob("*"), *Path(name).glob("*/*")])
    return [file for file in inside if file.name.endswith(_UNSEEN_SUFFIXES)]


def _weights_named_in(source: Path) -> list[Path]:
    """Those written out in a policy's file. They may be another policy's, so they count as code."""
    nodes = ast.walk(ast.parse(source.read_bytes())) if source.suffix == ".py" else ()
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    names = [text for text in texts if text.endswith(_UNSEEN_SUFFIXES)]
    places = [place for name in names for place in (name, source.parent / name.lstrip("/"))]
    return files_under(_weights_in(places))


def _code_files(entry: PolicyEntry, policy: Any) -> list[Path]:
    if not entry.live and ".py:" in entry.policy:
        return source_files(Path(split_reference(entry.policy)[0]))
    module = inspect.getmodule(getattr(policy, "__wrapped__", type(policy)))
    file = getattr(module, "__file__", None)
    if module is None or file is None or module.__name__.startswith("robotrial."):
        return []  # our own code is covered by robotrial's version
    return source_files(Path(file)) if Path(file).is_file() else []


def _git_state(folder: Path) -> tuple[str | None, bool | None]:
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch"]
    try:
        status = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return None, None
    lines = status.stdout.decode(errors="replace").splitlines()
    commit = lines[0].split()[-1]
    # Untracked code may be what ran; other untracked files, such as run folders, are not.
    dirty = any(line[0] in "12u" or line.endswith(".py") for line in lines if line[0] != "#")
    return (None, None) if commit == "(initial)" else (commit, dirty)


def _text(policy: Any, attribute: str) -> str | None:
    value = getattr(policy, attribute, None)
    return value if isinstance(value, str) else None


def _declared_factors(policy: Any) -> dict[str, Factor]:
    factors = getattr(policy, "factors", None)
    items = factors.items() if isinstance(factors, dict) else ()
    return {str(key): value for key, value in items if isinstance(value, Factor)}
