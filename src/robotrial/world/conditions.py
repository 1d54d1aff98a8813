"""The closed-loop conditions that a model's abilities allow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from robotrial.core.axes import AxisEntry
from robotrial.core.world import MODE_AXES, STEP_COUNTS, TREATMENTS
from robotrial.world.conformance import Profile


def axes_for(profile: Profile | None, asked: Sequence[AxisEntry]) -> tuple[AxisEntry, ...]:
    """The study's own axes, each crossed with `future`, and defaults for the modes it leaves open.

    An ordinary policy, with no profile, runs only the axes that are not modes of a model.
    """
    plain = [entry for entry in asked if not any(name in MODE_AXES for name, _ in entry.factors())]
    if profile is None:
        return tuple(plain)
    settled = {
        name
        for entry in asked
        for name, levels in entry.factors()
        if name in MODE_AXES and (levels or entry.levels)
    }
    defaults = [entry for entry in _defaults(profile) if entry.axis not in settled]
    alone = [entry.factors()[0][0] for entry in plain if len(entry.factors()) == 1]
    crossed = [AxisEntry(axis=("future", name)) for name in alone if "skip" in profile.abilities]
    return (*defaults, *asked, *crossed)


def _defaults(profile: Profile) -> Iterator[AxisEntry]:
    futures = tuple(
        name
        for name, needs in TREATMENTS.items()
        if profile.abilities.issuperset(needs) and (name != "shuffled" or len(profile.offsets) > 1)
    )
    if futures:
        yield AxisEntry(axis="future", levels=futures)
    for axis in STEP_COUNTS:
        if usual := profile.sampling.get(axis):
            yield AxisEntry(
                axis=axis, levels=tuple(sorted({1, usual // 2, 2 * usual} - {0, usual}))
            )
