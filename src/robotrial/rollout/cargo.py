"""The user's Python files, carried to a machine that shares no disk with this one.

There they lie under a scratch folder as they lie here under the root, so a path that starts from
the working folder means the same on both.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_NOT_LINKED = (".git", "__pycache__")  # they describe other code than that which was carried


@dataclass(frozen=True)
class Cargo:
    files: Mapping[Path, bytes]
    working_folder: Path
    import_folders: tuple[Path, ...]

    def unpack(self, root: Path) -> None:
        """Make this process, and so its children, work among the files.

        Whatever else this machine has in their folders, such as weights, is linked beside them.
        """
        folders = {self.working_folder, *self.working_folder.parents}
        folders |= {folder for file in self.files for folder in file.parents}
        for folder in folders:
            _under(root, folder).mkdir(parents=True, exist_ok=True)
        for file, content in self.files.items():
            _under(root, file).write_bytes(content)
        for entry in (entry for folder in folders for entry in _entries(folder)):
            if entry not in folders and entry not in self.files and entry.name not in _NOT_LINKED:
                _under(root, entry).symlink_to(entry)
        os.chdir(_under(root, self.working_folder))
        sys.path[:0] = [str(_under(root, folder)) for folder in self.import_folders]


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])


def _entries(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from folder.iterdir()
