"""Whether a dataset needs a policy's mapping, as its environment does, or is already converted.

`check` and `offline` both decide it here, on the same frames, and so read a dataset alike.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

import numpy as np

from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.records import Finding, Severity
from robotrial.core.spacing import midpoints, spread
from robotrial.core.spec import Array, Spec
from robotrial.core.study import PolicyEntry
from robotrial.datasets.scale import Scale
from robotrial.rollout.open_loop import NeedsEnvironment, OpenLoop, usable_rows
from robotrial.transforms import terms

_EPISODES_READ, _EPISODES, _FRAMES_AN_EPISODE = 24, 8, 8
_SAME, _CLEARLY = 1.02, 1.5
"""Ratios of two errors: below the first they are equal, and above the second one is lower."""

_RECORDING = "as a recording of its environment, through its whole mapping"
_CONVERTED = "as already in its own terms, so its mapping at most named and sized the pictures"

_Errors = dict[tuple[str, int], float]


@dataclass(frozen=True)
class Reading:
    """One way to show a dataset to a policy. The entry has only the steps that apply."""

    entry: PolicyEntry
    dataset: Dataset
    converted: bool = False
    """Whether steps were left out, so that the mapping leads to the dataset's terms."""
    rival: Reading | None = None
    """The other reading, where the policy's error does not rule it out."""
    findings: tuple[Finding, ...] = ()


class Loader:
    """Holds one policy at a time, and loads it again only for another reading. Close it."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._stack = ExitStack()
        self._held: tuple[PolicyEntry, OpenLoop] | None = None

    def load(self, reading: Reading) -> OpenLoop:
        if self._held is None or self._held[0] is not reading.entry:
            self.close()
            free_memory(reading.entry)
            loop = OpenLoop(reading.entry, reading.dataset, self._timeout)
            self._held = reading.entry, self._stack.enter_context(loop)
        return self._held[1]

    def close(self) -> None:
        self._held = None
        self._stack.close()


def free_memory(entry: PolicyEntry) -> None:
    """Two models may not fit, and cycles keep one alive after its last use."""
    if not entry.live:
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()


def choose_reading(
    entry: PolicyEntry, dataset: Dataset, env: Spec | None, loader: Loader
) -> Reading:
    """The one that the policy fits better, on a few frames. A finding says which that is."""
    steps = terms.expanded(entry.mapping or ())
    framing = terms.framing(steps, dataset.spec)
    if framing == steps:
        return Reading(entry, dataset)
    whole = Reading(entry, terms.as_recording_of(dataset, env) if env else dataset)
    converted = Reading(entry.model_copy(update={"mapping": framing}), dataset, converted=True)
    episodes = _sample(dataset)
    raw, own = (_try(each, episodes, loader) for each in (whole, converted))
    if isinstance(own, InputError):
        if isinstance(raw, InputError):
            raise raw
        return _told(whole, "It cannot be run on the data as it is.")
    if isinstance(raw, InputError):
        # Without the environment's parts, a true recording may not take the mapping either.
        why = f"If the data does need the mapping, what was measured is wrong. {raw}"
        return _told(converted, why, "note" if env else "warning")
    return _better(whole, raw, converted, own)


def _better(whole: Reading, raw: _Errors, converted: Reading, own: _Errors) -> Reading:
    if not raw and not own:
        why = "No sampled frame could be answered either way, so that is a guess."
        return _told(replace(whole, rival=converted), why, "warning")
    if not (frames := sorted(raw.keys() & own.keys())):
        reading = converted if len(own) > len(raw) else whole
        return _told(reading, "The other way, it gives no usable chunk.")
    mapped, unmapped = (float(np.mean([errors[at] for at in frames])) for errors in (raw, own))
    reading, other = (converted, whole) if _SAME * unmapped < mapped else (whole, converted)
    why = (
        f"On {len(frames)} frames, its normalised MSE is {mapped:.3g} with the whole mapping and "
        f"{unmapped:.3g} without."
    )
    low, high = sorted((mapped, unmapped))
    if high > _CLEARLY * low:
        return _told(reading, why)
    if high > _SAME * low:
        return _told(
            replace(reading, rival=other), f"{why} That is too close to be sure.", "warning"
        )
    return _told(replace(reading, rival=other), why)


def _told(reading: Reading, why: str, severity: Severity = "note") -> Reading:
    how = _CONVERTED if reading.converted else _RECORDING
    code = "dataset_in_policy_terms" if reading.converted else "dataset_mapped"
    message = f"{reading.entry.name!r} was shown {reading.dataset.record.name} {how}. {why}"
    return replace(reading, findings=(Finding(code=code, severity=severity, message=message),))


def _sample(dataset: Dataset) -> list[Episode]:
    episodes = []
    for index in spread(range(len(dataset)), _EPISODES_READ):
        with suppress(InputError):  # the dataset keeps the finding
            episodes.append(dataset[index])
    usable = [each for each in episodes if each.action is not None and len(usable_rows(each))]
    return spread(usable, _EPISODES)


def _try(reading: Reading, episodes: Sequence[Episode], loader: Loader) -> _Errors | InputError:
    """The normalised error at each frame that was answered, or why none can be shown."""
    try:
        loop = loader.load(reading)
    except NeedsEnvironment:
        raise
    except InputError as error:
        return InputError(str(error))  # its traceback would keep the model in memory
    if not episodes:
        return {}
    scale = Scale.of(np.concatenate([_recorded(each, usable_rows(each)) for each in episodes]))
    weight = scale.weight if scale.varies.any() else np.ones_like(scale.weight)
    errors: _Errors = {}
    for episode in episodes:
        usable = usable_rows(episode)
        with suppress(InputError):  # an unreadable video, which the dataset keeps a finding of
            for observation in loop.observations(episode, midpoints(usable, _FRAMES_AN_EPISODE)):
                [(row, chunk)] = loop.follow(episode, [observation], seed=0)
                if not isinstance(chunk, PolicyFault):
                    rows = usable[(row <= usable) & (usable < row + len(chunk))]
                    gaps = (chunk[rows - row] - _recorded(episode, rows)) * weight
                    errors[episode.id, row] = float(np.mean(gaps[:, weight > 0] ** 2))
    return errors


def _recorded(episode: Episode, rows: Array) -> Array:
    assert episode.action is not None
    return np.asarray(episode.action[rows])
