"""Reads a dataset, and puts every question to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from robotrial.checks.data.answers import Answer
from robotrial.checks.data.cameras import Cameras
from robotrial.checks.data.lag import Lag
from robotrial.checks.data.rows import Rows
from robotrial.checks.data.splits import Duplicates, check_leakage
from robotrial.checks.data.values import Values
from robotrial.core.checks import Checked
from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.core.spacing import spread
from robotrial.core.words import counted

_SAMPLE, _FEWEST = 32, 4
_QUICK_ROWS = 4000
"""A quick check stops sampling at so many, since one episode can be of any length."""
_FILES, _METADATA, _SHAPES = "Files", "Metadata", "Shapes and types"
_CHECK_OF = {
    **dict.fromkeys(("false_total", "odd_metadata", "wrong_codec", "wrong_flag"), _METADATA),
    **dict.fromkeys(("wrong_shape", "misshapen_episode", "wrong_length"), _SHAPES),
    **dict.fromkeys(("frame_count", "frame_offset", "frame_rate"), "Video against table"),
    "wrong_statistics": "Stored statistics",
    "time_unit": "Timestamps",
    "zero_padding": "Padding",
    "leaked_episode": "Leakage",
}
"""Where the readers' findings belong. The others are about files."""


@np.errstate(all="ignore")  # numbers that overflow are reported, not warned about
def check_dataset(dataset: Dataset, test: Dataset | None = None, *, quick: bool = False) -> Checked:
    """Checks whatever can be read. With no `test`, the dataset's own splits are compared.

    `quick` reads a sample, and says so in a note. Of `test`, only its files and its overlap with
    `dataset` are checked.
    """
    sample = _sample(dataset, quick)
    rows, values, lag = Rows(dataset), Values(dataset), Lag(dataset, sample.values())
    cameras, duplicates = Cameras(dataset, list(sample.values()), quick), Duplicates()
    splits: defaultdict[str | None, list[int]] = defaultdict(list)

    def read(indices: Iterable[int]) -> Iterable[Episode]:
        return (sample[i] for i in indices) if quick else (e for _, e in _read(dataset, indices))

    for index, episode in sample.items() if quick else _read(dataset, range(len(dataset))):
        splits[episode.split].append(index)
        for each in (rows, values, lag, cameras, duplicates):
            each.add(episode)
    seen = sorted(index for indices in splits.values() for index in indices)
    if test is None:
        leakage = check_leakage(splits, read, quick)
    else:
        tested = _sample(test, quick).values() if quick else test
        leakage = check_leakage({"train": seen}, read, quick, tested)
    answers = [
        *_file_answers(dataset, len(seen), rows.count),
        *rows.answers(),
        *values.answers(whole=dataset.whole and len(seen) == len(dataset)),
        *cameras.answers(),
        lag.answer(),
        duplicates.answer(read(seen)),
        leakage,
    ]
    checked = _gather(answers, dataset, test)
    if quick:
        message = (
            f"These quick checks sampled {len(seen):,} of {counted(len(dataset), 'episode')}, and "
            "few of their frames. `robotrial check` reads them all."
        )
        checked.findings.append(Finding(code="sampled", severity="note", message=message))
    return checked


def _read(dataset: Dataset, indices: Iterable[int]) -> Iterator[tuple[int, Episode]]:
    for index in indices:
        with suppress(InputError):  # the dataset keeps the finding
            yield index, dataset[index]


def _sample(dataset: Dataset, quick: bool) -> dict[int, Episode]:
    """Coarse to fine, so that a sample that is cut short still spans the dataset."""
    chosen = spread(range(len(dataset)), _SAMPLE)
    order = dict.fromkeys(i for count in (_FEWEST, 8, 16, _SAMPLE) for i in spread(chosen, count))
    sample, rows = {}, 0
    for index, episode in _read(dataset, order):
        sample[index], rows = episode, rows + episode.length
        if quick and len(sample) >= _FEWEST and rows >= _QUICK_ROWS:
            break
    return dict(sorted(sample.items()))


def _file_answers(dataset: Dataset, episodes: int, rows: int) -> list[Answer]:
    spec = dataset.spec
    empty = Finding(
        code="no_episodes",
        severity="error",
        message="No episode can be read: there is nothing to check or to score.",
    )
    read = f"Read {counted(episodes, 'episode')} and {counted(rows, 'row')}."
    sizes = [
        f"{name} of {layout.size}" if layout else f"no {name.lower()}"
        for name, layout in (("Action", spec.action), ("state", spec.state))
    ]
    sizes += [f"{name} at {height} × {width}" for name, (height, width) in spec.cameras.items()]
    shapes = Answer(_SHAPES, f"{', '.join(sizes)}.")
    return [
        Answer(_FILES, read, () if episodes else (empty,)),
        Answer(_METADATA, f"The format is {dataset.record.format}."),
        shapes if episodes else Answer.skipped(_SHAPES, "a readable episode"),
    ]


def _gather(answers: list[Answer], dataset: Dataset, test: Dataset | None) -> Checked:
    found = list(dataset.findings)
    if test is not None:
        found += [
            each.model_copy(update={"message": f"In the test set, {_lower_first(each.message)}"})
            for each in test.findings
            if each.severity == "error"
        ]
    checked = Checked()
    for answer in answers:
        own = [each for each in found if _CHECK_OF.get(each.code, _FILES) == answer.name]
        findings = [*own, *answer.findings]
        checked.checks.append(Answer(answer.name, answer.evidence, findings, answer.asked).check())
        checked.findings += findings
    return checked


def _lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]
