"""What is wrong with a dataset, gathered into one finding for each kind of fault."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from robotrial.core.errors import InputError
from robotrial.core.records import Finding, Severity
from robotrial.core.words import counted, first_few


@dataclass(frozen=True)
class Fault:
    """A kind of fault."""

    code: str
    severity: Severity
    what: str
    """The start of a sentence. `{}` stands for the count of `noun`."""
    noun: str
    fix: str

    def finding(self, places: Iterable[str]) -> Finding:
        found = list(places)
        what = self.what.format(counted(len(found), self.noun))
        message = f"{what}: {first_few(found)}. {self.fix}".strip()
        return Finding(code=self.code, severity=self.severity, message=message)


class Faults:
    """Meeting the same fault in the same place again adds nothing."""

    def __init__(self) -> None:
        self._found: dict[Fault, dict[str, str]] = {}

    def add(self, fault: Fault, place: str, detail: str = "") -> None:
        shown = f"{place} ({detail})" if detail else place
        self._found.setdefault(fault, {}).setdefault(place, shown)

    def add_all(self, fault: Fault, places: Iterable[str]) -> None:
        for place in places:
            self.add(fault, place)

    def has(self, fault: Fault, place: str) -> bool:
        return place in self._found.get(fault, ())

    def note(self, error: Unreadable) -> None:
        self.add(error.fault, error.place, error.why)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Within it, what is `Unreadable` becomes a finding and ends only the block."""
        try:
            yield
        except Unreadable as error:
            self.note(error)

    @property
    def findings(self) -> list[Finding]:
        return [fault.finding(places.values()) for fault, places in list(self._found.items())]


_COPY_AGAIN = "Download or copy the dataset again."
UNREADABLE = Fault("unreadable_file", "error", "Cannot read {}", "file", _COPY_AGAIN)
LFS_POINTER = Fault(
    "lfs_pointer",
    "error",
    "A Git LFS pointer stands in for {}",
    "file",
    "Run `git lfs pull` in the dataset's folder.",
)
MISSING_DATA = Fault(
    "missing_data", "error", "The dataset lacks {} that its metadata lists", "file", _COPY_AGAIN
)
MISSING_VIDEO = Fault("missing_video", "error", "The dataset lacks {}", "video file", _COPY_AGAIN)
ABSENT_CAMERA = Fault(
    "absent_camera",
    "warning",
    "There are no files at all for {}",
    "declared camera",
    "Fetch the videos, or take the camera out of meta/info.json.",
)
FALSE_TOTAL = Fault(
    "false_total",
    "warning",
    "The metadata is wrong in {}",
    "count",
    "robotrial goes by what is there; other loaders may not.",
)
ODD_METADATA = Fault(
    "odd_metadata", "warning", "The metadata departs from the format in {}", "place", ""
)
WRONG_CODEC = Fault(
    "wrong_codec", "note", "The declared codec is wrong for {}", "camera", "This does no harm."
)
FEW_KEYFRAMES = Fault(
    "few_keyframes",
    "note",
    "Keyframes are over 100 frames apart for {}",
    "camera",
    "Reading frames at random, as training does, will be slow.",
)
WRONG_SHAPE = Fault(
    "wrong_shape",
    "warning",
    "The declared shape or type is wrong for {}",
    "column",
    "Check that the conversion kept every number, and correct the metadata.",
)
MISSHAPEN = Fault(
    "misshapen_episode",
    "error",
    "Columns are missing or do not fit together in {}",
    "episode",
    "Convert them again, or remove them.",
)
OTHER_DATASET = Fault(
    "other_dataset",
    "warning",
    "The actions have another size than the rest in {}",
    "file",
    "Such a file is left out, as a dataset of its own. Name it alone to use it.",
)
WRONG_LENGTH = Fault(
    "wrong_length",
    "error",
    "The rows are not as many as the metadata says in {}",
    "episode",
    "Rows were lost or added after it was written. Convert the dataset again.",
)
FRAME_COUNT = Fault(
    "frame_count",
    "error",
    "The frames are not as many as the rows in {}",
    "video",
    "Frames were dropped or added, so pictures and actions may be out of step. Encode them again.",
)
FRAME_OFFSET = Fault(
    "frame_offset",
    "warning",
    "The timestamps start later than the video in {}",
    "episode",
    "A loader that finds frames by time, as LeRobot's does, gives each row a later frame, and has "
    "none for the last. robotrial pairs row n with frame n. Subtract the first timestamp.",
)
FRAME_RATE = Fault(
    "frame_rate",
    "warning",
    "There is one frame a row, but at another rate, in {}",
    "video",
    "A loader that finds frames by time gets the wrong ones. robotrial pairs row n with frame n. "
    "Encode them again at the dataset's rate.",
)
TIME_UNIT = Fault(
    "time_unit",
    "error",
    "The timestamps are not in seconds in {}",
    "episode",
    "A loader that finds frames by time, as LeRobot's does, fails on them. robotrial pairs row n "
    "with frame n. Convert the `timestamp` column to seconds.",
)
ZERO_PADDING = Fault(
    "zero_padding",
    "warning",
    "Rows of zeros, which no mask marks, end {}",
    "episode",
    "robotrial takes them for padding and does not score them. Cut them off before training.",
)
WRONG_FLAG = Fault(
    "wrong_flag",
    "warning",
    "The data contradicts {}",
    "flag",
    "robotrial goes by the data; a loader that trusts the flag will not.",
)
SHARED_EPISODE = Fault(
    "leaked_episode",
    "error",
    "The metadata puts {} in more than one split",
    "episode",
    "Offline error on them measures memory, not skill. Keep each in one split.",
)
MISFIT_STATISTICS = Fault(
    "wrong_statistics",
    "error",
    "The stored statistics have the wrong size for {}",
    "column",
    "They belong to other data. Compute them again.",
)
ASSUMED = Fault("assumed", "note", "How the dataset was read", "", "")


class Unreadable(InputError):
    """A file or an episode cannot be read. The rest of the dataset may still be."""

    def __init__(self, place: str, why: str = "", fault: Fault = UNREADABLE) -> None:
        super().__init__(place, why, fault)
        self.place, self.why, self.fault = place, why, fault

    def __str__(self) -> str:
        return f"Cannot read {self.place}: {self.why}. {self.fault.fix}"


def brief(error: BaseException) -> str:
    """A library's complaint, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:120].rstrip(".")
