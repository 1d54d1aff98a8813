"""Whether a dataset needs a policy's mapping, as its environment does, or is already converted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import JsonValue

from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.records import Finding
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry
from robotrial.offline.material import gather
from robotrial.offline.tally import Scored, spread, squares
from robotrial.offline.yardstick import Scale, tables
from robotrial.rollout.open_loop import NeedsEnvironment, OpenLoop, usable_rows
from robotrial.transforms import terms

_EPISODES, _FRAMES_AN_EPISODE = 8, 8
_FRAMES_GATHERED = 5000
_SAME = 1.02
_RECORDING = "as a recording of its environment, through its whole mapping"
_CONVERTED = "as already in its own terms, so its mapping at most named and sized the pictures"

_Errors = dict[tuple[str, int], float]


@dataclass(frozen=True)
class Reading:
    """One way to show a dataset to a policy. The entry has only the steps that apply."""

    entry: PolicyEntry
    dataset: Dataset
    findings: tuple[Finding, ...] = ()


def choose_reading(
    entry: PolicyEntry, dataset: Dataset, env: Spec | None, load: Callable[[Reading], OpenLoop]
) -> Reading:
    """The one that the policy fits better, on a few frames. A finding says which that is."""
    steps = terms.expanded(entry.mapping or ())
    framing = terms.framing(steps, dataset.spec)
    if framing == steps:
        return Reading(entry, dataset)
    whole = Reading(entry, terms.as_recording_of(dataset, env) if env else dataset)
    converted = Reading(_with_steps(entry, framing), dataset)
    episodes = gather(dataset, _FRAMES_GATHERED).episodes
    raw, own = (_try(each, episodes, load) for each in (whole, converted))
    if isinstance(own, InputError):
        if isinstance(raw, InputError):
            raise raw
        return _told(whole, _RECORDING, "It cannot be run on the data as it is.")
    if isinstance(raw, InputError):
        # Without the environment's parts, a true recording may not take the mapping either.
        why = f"If the data does need the mapping, this error is wrong. {raw}"
        return _told(converted, _CONVERTED, why, "note" if env else "warning")
    return _better(whole, raw, converted, own)


def _with_steps(entry: PolicyEntry, steps: Sequence[JsonValue]) -> PolicyEntry:
    return entry.model_copy(update={"mapping": tuple(steps)})


def _better(whole: Reading, raw: _Errors, converted: Reading, own: _Errors) -> Reading:
    if not (frames := sorted(raw.keys() & own.keys())):
        reading, how = (converted, _CONVERTED) if len(own) > len(raw) else (whole, _RECORDING)
        return _told(reading, how, "The other way, it gives no usable chunk.")
    mapped, unmapped = (float(np.mean([errors[at] for at in frames])) for errors in (raw, own))
    reading, how = (converted, _CONVERTED) if _SAME * unmapped < mapped else (whole, _RECORDING)
    why = (
        f"On {len(frames)} frames, its normalised MSE is {mapped:.3g} with the whole mapping and "
        f"{unmapped:.3g} without."
    )
    low, high = sorted((mapped, unmapped))
    if _SAME * low < high < terms.CLEARLY * low:
        return _told(reading, how, f"{why} That is too close to be sure.", "warning")
    return _told(reading, how, why)


def _told(
    reading: Reading, how: str, why: str, severity: Literal["warning", "note"] = "note"
) -> Reading:
    message = f"{reading.entry.name!r} was shown {reading.dataset.record.name} {how}. {why}"
    code = "dataset_mapped" if how is _RECORDING else "dataset_in_policy_terms"
    return replace(reading, findings=(Finding(code=code, severity=severity, message=message),))


def _try(
    reading: Reading, episodes: Sequence[Episode], load: Callable[[Reading], OpenLoop]
) -> _Errors | InputError:
    """The normalised error at each frame that was answered, or why none can be shown."""
    try:
        loop = load(reading)
    except NeedsEnvironment:
        raise
    except InputError as error:
        return InputError(str(error))  # its traceback would keep the model in memory
    scale = Scale.of(np.concatenate([tables(each)[0] for each in episodes]))
    weight = scale.weight if scale.varies.any() else np.ones_like(scale.weight)
    errors: _Errors = {}
    for index in spread(np.arange(len(episodes)), _EPISODES):
        episode = episodes[index]
        rows = spread(usable_rows(episode), _FRAMES_AN_EPISODE)
        with suppress(InputError):  # an unreadable episode is reported when it is scored
            for observation in loop.observations(episode, rows):
                [(row, chunk)] = loop.follow(episode, [observation], seed=0)
                if not isinstance(chunk, PolicyFault):
                    one = Scored(episode, np.array([row]), chunk[None])
                    entries = one.valid.sum() * np.count_nonzero(weight)
                    errors[episode.id, row] = squares(one.error * weight).sum() / entries
    return errors
