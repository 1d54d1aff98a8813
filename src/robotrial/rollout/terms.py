"""What every node of a cluster must have alike, since a trial may run on any of them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from robotrial.core.errors import InputError
from robotrial.core.files import files_under, hash_files
from robotrial.core.study import Study
from robotrial.rollout.survey import package_versions


@dataclass(frozen=True)
class Terms:
    """As the nodes that ran the checks before the first trial had them."""

    simulator: Mapping[str, str]
    """See `simulator_facts`."""
    identities: Mapping[str, str | None]
    """By policy."""


def simulator_facts(study: Study, packages: Iterable[str]) -> dict[str, str]:
    """This machine's versions, and its hashes of the files that `env_args` names."""
    texts = (value for value in study.env_args.values() if isinstance(value, str))
    versions = {f"the version of {k}": v for k, v in package_versions(*packages).items()}
    return versions | file_facts(map(Path, filter(os.path.isfile, texts)))


def file_facts(places: Iterable[Path]) -> dict[str, str]:
    """Of those files and folders that this machine has."""
    found = (place for place in places if place.exists())
    return {f"the hash of {each}": (hash_files(files_under([each])) or "")[:12] for each in found}


def require_alike(expected: Mapping[str, str], found: Mapping[str, str], where: str) -> None:
    """`found` is a node's, and `where` says whose `expected` is."""
    for name, value in expected.items():
        if found.get(name) != value:
            raise InputError(
                f"{name[0].upper()}{name[1:]} is {found.get(name, 'missing')} there, and {value} "
                f"{where}. Make them the same on every machine."
            )
