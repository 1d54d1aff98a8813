"""HDF5 files in the layouts of robomimic, LIBERO and ALOHA."""

from __future__ import annotations

from robotrial.core.errors import InputError
from robotrial.datasets.faults import Unreadable
from robotrial.datasets.folder import Folder
from robotrial.datasets.hdf5.aloha import Aloha
from robotrial.datasets.hdf5.files import opened
from robotrial.datasets.hdf5.robomimic import Robomimic
from robotrial.datasets.source import Source


def open_hdf5(folder: Folder) -> Source:
    """The first file that can be read decides the layout."""
    failures: list[InputError] = []
    for name in folder.sizes:
        try:
            with opened(folder, name) as file:
                demos, episode = "data" in file, "observations" in file and "action" in file
            if demos or episode:
                return Robomimic(folder, name) if demos else Aloha(folder, name)
        except Unreadable as error:
            failures.append(error)
    layouts = "data/demo_N (robomimic, LIBERO) or action and observations (ALOHA)"
    raise next(iter(failures), InputError(f"No HDF5 file in {folder.root} has either {layouts}."))
