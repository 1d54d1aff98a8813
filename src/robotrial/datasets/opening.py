"""From a dataset's name to its reader."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError

from robotrial.core.dataset import Dataset, DatasetEntry
from robotrial.core.errors import InputError, missing_extra, unknown
from robotrial.core.words import first_few
from robotrial.datasets.faults import brief
from robotrial.datasets.folder import LEROBOT_FOLDERS, Folder
from robotrial.datasets.selection import Selection
from robotrial.datasets.source import Source

_SHORT_FORM = re.compile(
    r"(?P<dataset>.+?)(@(?P<revision>[\w./-]+))?(:(?P<split>[\w.-]+))?", re.DOTALL
)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HDF5 = (".hdf5", ".h5")
_MARKS = {
    "lerobot": ("meta/info.json",),
    "rlds": ("dataset_info.json",),
    "zarr": (".zgroup", "zarr.json"),
}
_DEEPEST, _MOST_FOLDERS = 3, 2000


def open_dataset(
    source: DatasetEntry | Mapping[str, object] | str | Path, **entry_keys: object
) -> Dataset:
    """Opens a file, a folder or a hub id, written `NAME[@REVISION][:SPLIT]`.

    `entry_keys` are those of `DatasetEntry`. Damage that leaves something to read is in the
    dataset's `findings`; anything else raises `InputError`.
    """
    entry = _entry(source, entry_keys)
    path = Path(entry.dataset).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 - pathlib raises on a name that is too long
        if isinstance(source, Path) or not _may_be_hub_id(entry):
            raise _no_such_path(path)
        from robotrial.datasets.hub import find_on_hub
        from robotrial.datasets.lerobot import LeRobot

        return Selection(LeRobot(find_on_hub(entry.dataset, entry.revision)), entry)
    try:
        dataset = Selection(_read(*_recognise(path)), entry)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {brief(error)}.") from None
    if entry.revision not in (None, dataset.record.revision):
        raise InputError(
            f"{path} has the fingerprint {dataset.record.revision}, not {entry.revision}. "
            "Its files have changed, or it is another dataset: correct or remove `revision`."
        )
    return dataset


def _entry(source: object, extra: Mapping[str, object]) -> DatasetEntry:
    if isinstance(source, DatasetEntry):
        source = {key: getattr(source, key) for key in DatasetEntry.model_fields}
    keys = dict(source) if isinstance(source, Mapping) else {"dataset": source}
    keys |= {key: value for key, value in extra.items() if value is not None}
    for key in keys.keys() - DatasetEntry.model_fields.keys():
        raise unknown("dataset key", str(key), DatasetEntry.model_fields)
    name = str(keys.get("dataset") or "")
    match = _SHORT_FORM.fullmatch(name)
    if match is None:
        raise InputError("Name the dataset: a file, a folder or a hub id.")
    keys["dataset"] = _longest_that_exists(name, match)
    for key in ("revision", "split"):
        if match[key] and match.start(key) > len(str(keys["dataset"])):
            if keys.get(key) not in (None, match[key]):
                raise InputError(f"{name} and `{key}: {keys[key]}` disagree. Give only one.")
            keys[key] = match[key]
    try:
        return DatasetEntry.model_validate(keys)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"The dataset's `{place}`: {first['msg']}.") from None


def _longest_that_exists(name: str, match: re.Match[str]) -> str:
    """A real path may itself hold an @ or a colon."""
    unsplit = name[: match.start("split") - 1] if match["split"] else name
    paths = (each for each in (name, unsplit) if os.path.exists(Path(each).expanduser()))  # noqa: PTH110
    return next(paths, match["dataset"])


def _may_be_hub_id(entry: DatasetEntry) -> bool:
    name = entry.dataset
    if not _HUB_ID.fullmatch(name) or name.endswith((*_HDF5, ".zarr", ".zip")):
        return False
    return entry.revision is not None or not Path(name).parent.is_dir()


def _no_such_path(path: Path) -> InputError:
    beside = [each.name for each in path.parent.glob("*")] if os.path.isdir(path.parent) else []  # noqa: PTH112
    nearest = get_close_matches(path.name, beside, n=1)
    hint = (
        f"Did you mean {path.parent / nearest[0]}?"
        if nearest
        else "For a dataset on the hub, write ORG/NAME@main."
    )
    return InputError(f"There is no dataset at {path}. {hint}")


def _recognise(path: Path) -> tuple[str, Path, list[str]]:
    """The format, the root, and for HDF5 the files. A folder may wrap one dataset."""
    if path.is_file() and path.suffix in (*_HDF5, ".zip"):
        return "zarr" if path.suffix == ".zip" else "hdf5", path.parent, [path.name]
    found: list[tuple[str, Path]] = []
    files: list[Path] = []
    level = [path] if path.is_dir() else []
    for _ in range(_DEEPEST + 1):
        inside: list[Path] = []
        for folder in level[:_MOST_FOLDERS]:
            kinds = [k for k, marks in _MARKS.items() if any((folder / m).exists() for m in marks)]
            found += [(kind, folder) for kind in kinds[:1]]
            inside += [] if kinds else sorted(folder.glob("[!.]*"))
        files += [each for each in inside if each.suffix in _HDF5]
        level = [each for each in inside if each.is_dir()]
    if len(found) == 1 and not files:
        return *found[0], []
    if found:
        names = first_few([str(each) for each in [*(root for _, root in found), *files]])
        raise InputError(f"{path} holds several datasets: {names}. Name one of them.")
    if not files:
        raise InputError(
            f"{path} is not a dataset. Give a LeRobot folder (with meta/info.json), an RLDS folder "
            "(with dataset_info.json), a zarr store, or an HDF5 file or a folder of them."
        )
    return "hdf5", path, [file.relative_to(path).as_posix() for file in files]


def _read(kind: str, root: Path, files: list[str]) -> Source:
    if kind == "lerobot":
        from robotrial.datasets.lerobot import LeRobot

        return LeRobot(Folder(root, LEROBOT_FOLDERS))
    folder = Folder(root, files or ("",))
    if kind == "zarr":
        with _needs(kind):
            from robotrial.datasets.replay_buffer import ReplayBuffer
        return ReplayBuffer(folder)
    if kind == "rlds":
        with _needs(kind):
            from robotrial.datasets.rlds import Rlds
        return Rlds(folder)
    with _needs(kind):
        from robotrial.datasets.hdf5 import open_hdf5
    return open_hdf5(folder)


@contextmanager
def _needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_extra(extra, error) from None
