"""LeRobot datasets on the Hugging Face hub. A file is fetched when it is first read."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from robotrial.core.errors import InputError, missing_extra
from robotrial.datasets.faults import Unreadable, brief
from robotrial.datasets.folder import LEROBOT_FOLDERS, Folder

_TIMEOUT_S = 20


class _Snapshot(Folder):
    """One commit, as far as it is in the cache."""

    def revision(self) -> str:
        return self.root.name


class _Repository(Folder):
    """One commit, on the hub."""

    def __init__(self, hub: Any, name: str, commit: str, files: list[str]) -> None:
        self._hub, self._name, self._commit = hub, name, commit
        self.sizes = dict.fromkeys(sorted(files), 0)  # the listing gives no sizes
        super().__init__(Path(name))

    def revision(self) -> str:
        return self._commit

    def path(self, name: str) -> Path:
        super().path(name)
        try:
            fetch = self._hub.hf_hub_download
            return Path(fetch(self._name, name, repo_type="dataset", revision=self._commit))
        except Exception as error:  # the client's errors differ with its HTTP library
            raise Unreadable(name, f"the download failed: {brief(error)}") from None


def find_on_hub(name: str, revision: str | None) -> Folder:
    """Without a revision, a copy in LeRobot's own folder comes first, as it does for LeRobot."""
    home = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "lerobot")
    recorded = Path(os.environ.get("HF_LEROBOT_HOME", home), name).expanduser()
    if revision is None and (recorded / "meta/info.json").exists():
        return Folder(recorded, LEROBOT_FOLDERS)
    not_local = f"There is no file or folder {name}"
    try:
        import huggingface_hub as hub
        from huggingface_hub import constants, errors
    except ImportError as error:
        extra = missing_extra("hub", error)
        raise InputError(f"{not_local}, so it was taken for a hub id. {extra}") from None
    try:
        if constants.HF_HUB_OFFLINE:
            return _cached(hub, name, revision)
        info = hub.HfApi().dataset_info(name, revision=revision, timeout=_TIMEOUT_S)
    except errors.RevisionNotFoundError:
        raise InputError(f"The hub's dataset {name} has no revision {revision!r}.") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{not_local}, and the hub shows no such dataset. Check the name or, if it is "
            "private or gated, run `hf auth login`."
        ) from None
    except errors.LocalEntryNotFoundError:
        raise InputError(
            f"{not_local}, and the hub's cache does not hold it. Check the path, or unset "
            "HF_HUB_OFFLINE."
        ) from None
    except Exception as error:  # as above
        raise InputError(
            f"{not_local}, and the hub could not be asked for it ({brief(error)}). Check the "
            "path, or set HF_HUB_OFFLINE=1 to use the hub's cache."
        ) from None
    files = [each.rfilename for each in info.siblings or ()]
    if "meta/info.json" not in files:
        raise InputError(
            f"The hub's {name} is not a LeRobot dataset. Fetch it with "
            f"`hf download {name} --repo-type dataset --local-dir DIR`, and name that folder."
        )
    # Asking once by name makes the cache remember which commit it means, for use offline.
    _Repository(hub, name, revision or "main", files).path("meta/info.json")
    return _Repository(hub, name, info.sha, files)


def _cached(hub: Any, name: str, revision: str | None) -> Folder:
    found = hub.try_to_load_from_cache(
        name, "meta/info.json", revision=revision, repo_type="dataset"
    )
    if not isinstance(found, str):
        raise hub.errors.LocalEntryNotFoundError(name)
    return _Snapshot(Path(found).parents[1])
