"""Whether the gripper is open or closed when it should be, and how late it switches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from robotrial.core.offline import GripperTiming
from robotrial.core.records import Finding
from robotrial.core.spec import Array
from robotrial.offline.tally import Scored, Sheet, Sum
from robotrial.offline.yardstick import Yardstick

Kind = Literal["closes", "opens", "rises", "falls"]

_KINDS: dict[str | None, tuple[Kind, Kind]] = {
    "high_closes": ("opens", "closes"),
    "high_opens": ("closes", "opens"),
    None: ("falls", "rises"),
}
_DEAD_BAND = 0.1
"""Of the range, either side of its middle: a value that trembles there has not switched."""
_LATE_STEPS, _LATE_SECONDS = 2.0, 0.1
_MOST_MISSED, _MOST_EXTRA = 0.1, 0.5


class Switch(NamedTuple):
    """Where a gripper switches. A missed one has no `predicted` row, an extra no `recorded`."""

    episode: str
    gripper: str
    event: Kind
    recorded: int | None
    predicted: int | None


def switches(scored: Scored, yardstick: Yardstick) -> Iterator[Switch]:
    """Read from the first action of each chunk."""
    for index in _grippers(yardstick):
        recorded, predicted = (
            _level(chunks[:, 0, index], yardstick, index)
            for chunks in (scored.recorded, scored.predicted)
        )
        theirs, ours = _crossings(recorded, scored.rows), _crossings(predicted, scored.rows)
        kinds = _KINDS[yardstick.parts[index].gripper]
        for rises, due, came in _matched(theirs, ours):
            yield Switch(scored.episode.id, yardstick.names[index], kinds[rises], due, came)


def sums(scored: Scored, yardstick: Yardstick, found: Sequence[Switch]) -> Iterator[Sum]:
    agreed = positives = 0
    for index in _grippers(yardstick):
        ours, theirs = (
            _level(chunks[..., index][scored.valid], yardstick, index) > 0
            for chunks in (scored.predicted, scored.recorded)
        )
        if _closes_low(yardstick, index):
            ours, theirs = ~ours, ~theirs
        agreed += 2 * int(np.sum(ours & theirs))
        positives += int(ours.sum() + theirs.sum())
    yield Sum("gripper_f1", agreed, positives)
    errors, due = _errors(found), [each for each in found if each.recorded is not None]
    yield Sum("gripper_timing", np.abs(errors).sum(), len(errors))
    yield Sum("gripper_missed", len(due) - len(errors), len(due))


def enter(sheet: Sheet, yardstick: Yardstick, found: Sequence[Switch]) -> list[GripperTiming]:
    sheet.enter("gripper_f1", "Gripper F1", "higher", (0, 1))
    sheet.enter("gripper_timing", "Gripper timing error (steps)")
    sheet.enter("gripper_missed", "Gripper switches missed (share)", bounds=(0, 1))
    if suspects := np.flatnonzero(yardstick.like_grippers).tolist():
        message = (
            "No gripper's timing was measured, as the dataset names none. Dimension "
            f"{yardstick.names[suspects[0]]} switches like one: if it is, declare its `gripper` "
            "in the dataset's `action_parts`."
        )
        sheet.findings.append(Finding(code="gripper_unknown", severity="note", message=message))
    groups: dict[tuple[str, Kind], list[Switch]] = defaultdict(list)
    for each in found:
        groups[each.gripper, each.event].append(each)
    timings = [_timing(*key, group) for key, group in sorted(groups.items())]
    if faults := [told for each in timings if (told := _fault(each, yardstick.control_hz))]:
        sheet.say(
            "gripper_timing",
            f"mistimes the gripper, which MSE hardly shows: {'; '.join(faults[:4])}.",
        )
    return timings


def _grippers(yardstick: Yardstick) -> Array:
    return np.flatnonzero(yardstick.grippers & yardstick.action.varies)


def _level(values: Array, yardstick: Yardstick, index: int) -> Array:
    """From -0.5 to 0.5 over the training set's range."""
    low, high = yardstick.low[index], yardstick.high[index]
    return np.asarray((values - low) / (high - low) - 0.5)


def _closes_low(yardstick: Yardstick, index: int) -> bool:
    """Which side F1 is about. Undeclared, it is the rarer, so that never switching scores 0."""
    if direction := yardstick.parts[index].gripper:
        return direction == "high_opens"
    return bool(_level(yardstick.action.mean[index], yardstick, index) > 0)


def _crossings(levels: Array, rows: Array) -> list[tuple[int, bool]]:
    """Each row at which the level reaches the other side, and whether it rose."""
    clear = np.abs(levels) > _DEAD_BAND
    high, at = levels[clear] > 0, rows[clear]
    return [(int(at[each]), bool(high[each])) for each in np.flatnonzero(np.diff(high)) + 1]


def _matched(
    recorded: list[tuple[int, bool]], predicted: list[tuple[int, bool]]
) -> Iterator[tuple[bool, int | None, int | None]]:
    """A recorded switch takes the nearest like it that lies between the ones before and after."""
    limits = [-np.inf, *(row for row, _ in recorded), np.inf]
    spare = set(predicted)
    for place, (row, rises) in enumerate(recorded):
        near = [at for at, up in spare if up == rises and limits[place] < at < limits[place + 2]]
        came = min(sorted(near), key=lambda at: abs(at - row), default=None)
        if came is not None:
            spare.remove((came, rises))
        yield rises, row, came
    for row, rises in sorted(spare):
        yield rises, None, row


def _errors(found: Sequence[Switch]) -> list[int]:
    return [came - due for *_, due, came in found if came is not None and due is not None]


def _timing(gripper: str, event: Kind, group: Sequence[Switch]) -> GripperTiming:
    errors, recorded = _errors(group), sum(each.recorded is not None for each in group)
    return GripperTiming(
        gripper=gripper,
        event=event,
        recorded=recorded,
        missed=recorded - len(errors),
        extra=len(group) - recorded,
        mean_error=float(np.mean(errors)) if errors else None,
        mean_absolute_error=float(np.abs(errors).mean()) if errors else None,
    )


def _fault(timing: GripperTiming, control_hz: float | None) -> str | None:
    told = []
    off, signed = timing.mean_absolute_error or 0.0, timing.mean_error or 0.0
    if off > max(_LATE_STEPS, _LATE_SECONDS * (control_hz or 0)):
        side = "off" if abs(signed) < 0.8 * off else "late" if signed > 0 else "early"
        seconds = f" ({off / control_hz:.2g} s)" if control_hz else ""
        told.append(f"{off:.1f} steps{seconds} {side}")
    if timing.missed > _MOST_MISSED * timing.recorded:
        told.append(f"not at all in {timing.missed:,} of {timing.recorded:,} cases")
    if timing.extra > _MOST_EXTRA * max(timing.recorded, 2):
        told.append(f"{timing.extra:,} times unasked")
    return f"{timing.gripper} {timing.event} {', and '.join(told)}" if told else None
