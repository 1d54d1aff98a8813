"""The files of a dataset, on this machine."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from robotrial.core.spacing import spread
from robotrial.datasets.faults import LFS_POINTER, Unreadable, brief

T = TypeVar("T")

LEROBOT_FOLDERS = ("meta", "data", "videos", "images")

_HASHED_WHOLE = 64 << 20
_BLOCK, _BLOCKS = 16 << 10, 512
_MOST_METADATA = 1 << 30
_POINTER_SIZES = range(120, 145)


class Folder:
    """Only files that were listed are ever opened, whatever paths the metadata holds."""

    def __init__(self, root: Path, within: Sequence[str] = ("",)) -> None:
        """`within` names the files and folders under `root` that belong to the dataset."""
        self.root, self._within = root, within

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Each file's path from the root, with forward slashes, to its size in bytes."""
        return dict(sorted(each for name in self._within for each in _walk(self.root, name, set())))

    def __contains__(self, name: str) -> bool:
        return name in self.sizes

    def path(self, name: str) -> Path:
        if name not in self:
            raise Unreadable(name, "it is missing")
        return self.root / name

    def revision(self) -> str:
        """A hash of all content or, above 64 MB, of every name and size and 8 MB of samples."""
        hasher = hashlib.sha256(repr(list(self.sizes.items())).encode())
        whole = sum(self.sizes.values()) <= _HASHED_WHOLE
        names = list(self.sizes) if whole else spread(list(self.sizes), _BLOCKS // 2)
        for name in names:
            blocks = range(0, self.sizes[name], _BLOCK)
            try:
                with self.path(name).open("rb") as stream:
                    for offset in blocks if whole else spread(blocks, _BLOCKS // len(names)):
                        stream.seek(offset)
                        hasher.update(stream.read(_BLOCK))
            except OSError:  # whoever needs the file reports it
                continue
        return hasher.hexdigest()[:16]

    def pointers(self) -> list[str]:
        """The files that Git LFS has not fetched."""
        return [name for name in self.sizes if self._is_pointer(name)]

    def unreadable(self, name: str, why: str | BaseException) -> Unreadable:
        if self._is_pointer(name):
            return Unreadable(name, "it is a Git LFS pointer", LFS_POINTER)
        return Unreadable(name, why if isinstance(why, str) else brief(why))

    def json(self, name: str, shape: type[T], *, lines: bool = False) -> T:
        """A JSON file's content, or with `lines` the list of a JSON Lines file's."""
        if self.sizes.get(name, 0) > _MOST_METADATA:
            raise Unreadable(name, "it is larger than 1 GB")
        try:
            text = self.path(name).read_bytes()
            if lines:
                text = b"[%b]" % b",".join(line for line in text.splitlines() if line.strip())
            return TypeAdapter(shape).validate_json(text)
        except OSError as error:
            raise self.unreadable(name, error) from None
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"{key}: " for key in first["loc"])
            raise self.unreadable(name, place + first["msg"]) from None

    def _is_pointer(self, name: str) -> bool:
        if self.sizes.get(name, 0) not in _POINTER_SIZES:
            return False
        path = self.path(name)
        return os.access(path, os.R_OK) and path.read_bytes().startswith(b"version https://git-lfs")


def _walk(root: Path, name: str, above: set[Path]) -> Iterator[tuple[str, int]]:
    path = root / name
    if path.is_file():
        yield name, path.stat().st_size
    elif path.is_dir() and (real := path.resolve()) not in above:  # a link may lead back up
        with os.scandir(path) as entries:
            for entry in entries:
                inner = f"{name}/{entry.name}" if name else entry.name
                if entry.name.startswith(".") and not entry.name.startswith(".z"):
                    continue  # hidden, and not zarr's metadata
                if entry.is_file():
                    yield inner, entry.stat().st_size
                else:
                    yield from _walk(root, inner, above | {real})
