"""The run folder: plain files, one writer. docs/run-folder.md describes the format."""

from robotrial.store.manifest import Manifest, is_run_folder, read_manifest
from robotrial.store.reader import read_evidence, read_plan
from robotrial.store.steps import read_steps
from robotrial.store.writer import RunWriter

__all__ = [
    "Manifest",
    "RunWriter",
    "is_run_folder",
    "read_evidence",
    "read_manifest",
    "read_plan",
    "read_steps",
]
