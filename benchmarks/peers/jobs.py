"""A tool, its configuration and its work, as handed to the process that runs a peer."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from rows import Work
from setups import Setup


@dataclass(frozen=True)
class Job:
    tool: str
    setup: Setup
    work: Work
    folder: Path

    def save(self) -> Path:
        path = self.folder / "job.json"
        path.write_text(json.dumps(asdict(self), default=str))
        return path

    @classmethod
    def load(cls, path: str) -> Job:
        saved = json.loads(Path(path).read_text())
        setup, work = Setup(**saved["setup"]), Work(**saved["work"])
        return cls(saved["tool"], setup, work, Path(saved["folder"]))
