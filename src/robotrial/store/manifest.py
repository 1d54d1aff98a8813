"""The manifest: the resolved study and its provenance, and whether another may resume it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from robotrial.core.errors import InputError
from robotrial.core.real import Mode
from robotrial.core.records import PolicyRecord, ProtocolRecord, Provenance, Record, Stopping
from robotrial.core.trial import Condition
from robotrial.store import paths

FORMAT = 1

# These decide how fast a study runs, or are pinned down better by the protocol and identities.
_FREE_STUDY_KEYS = {
    *("env", "policies", "tasks", "out"),
    *("workers", "copies", "devices", "timeout", "ray"),
}

_NO_PEEKING = (
    "Adding trials to a comparison after seeing it finds differences that are not there. Start a "
    "new study on fresh starts (another --seed and folder); with --stop-early, a large budget "
    "costs only the trials that it needs."
)


class Manifest(Record):
    """Everything about a run that was known before its first trial."""

    format: int = FORMAT
    study: dict[str, JsonValue]
    protocol: ProtocolRecord
    policies: tuple[PolicyRecord, ...]
    conditions: tuple[Condition, ...]
    stopping: Stopping | None = None
    provenance: Provenance
    console: Mode | None = None
    """How the trials were run, if a person ran them at the console."""

    @property
    def baseline(self) -> str | None:
        """The one that the study named in advance."""
        named = self.study.get("baseline")
        return named if isinstance(named, str) else None

    def deciding_facts(self) -> dict[str, Any]:
        """All that can change a result, under names fit for a message."""
        facts = {key: value for key, value in self.study.items() if key not in _FREE_STUDY_KEYS}
        facts |= self.protocol.model_dump(mode="json")
        facts["the console's mode"] = self.console
        facts["robotrial's version"] = self.provenance.packages.get("robotrial")
        facts["the list of policies"] = [policy.name for policy in self.policies]
        for policy in self.policies:
            facts[f"the checkpoint of {policy.name!r}"] = policy.checkpoint_hash
            for key in ("action_steps", "ensemble", "mapping", "factors", "dataset_revision"):
                facts[f"{key} of {policy.name!r}"] = getattr(policy, key)
            facts[_identity_label(policy)] = policy.identity
        return facts


def _identity_label(policy: PolicyRecord) -> str:
    return f"the code, arguments or identity of {policy.name!r}"


def is_run_folder(path: Path) -> bool:
    return (path / paths.MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    file = folder / paths.MANIFEST
    if not file.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {paths.MANIFEST}.")
    try:
        text = file.read_bytes()
        version = json.loads(text)["format"]
        if version <= FORMAT:
            return Manifest.model_validate_json(text)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged, or was not written by robotrial.") from None
    raise InputError(f"{folder} has format {version}, from a newer robotrial. Upgrade to read it.")


def check_resumable(stored: Manifest, wanted: Manifest, folder: Path) -> None:
    """Refuse to add trials that were made under other terms than the folder's."""
    if changes := list(_changes(stored, wanted)):
        extends = len(changes) == 1 and changes[0].startswith("trials") and len(stored.policies) > 1
        advice = _NO_PEEKING if extends else "Choose another --out, or restore the study to resume."
        raise InputError(f"{folder} holds a different study: {changes[0]}. {advice}")
    for policy in wanted.policies:
        if policy.identity is None:
            raise InputError(
                f"{folder} already holds a run, and nothing shows that {policy.name!r} is still "
                "the same model. Choose another --out or, if it is, give it an `identity`."
            )


def _changes(stored: Manifest, wanted: Manifest) -> Iterator[str]:
    before, after = stored.deciding_facts(), wanted.deciding_facts()
    vouched_now = {_identity_label(policy) for policy in stored.policies if not policy.identity}
    for key in after:
        if before.get(key) != after[key] and key not in vouched_now:
            values = f" from {before.get(key)} to {after[key]}"
            yield f"{key} changed{values if len(values) < 80 else ''}"
