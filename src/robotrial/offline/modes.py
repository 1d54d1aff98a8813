"""Scores that do not count another valid path as error: best of K, and the energy score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from robotrial.core.offline import FAIR_BASELINES, Modes
from robotrial.core.records import Finding
from robotrial.core.spec import Array
from robotrial.offline import skill
from robotrial.offline.neighbours import Forks
from robotrial.offline.tally import Scored, Sheet, Sum, squares
from robotrial.offline.yardstick import Yardstick

_MANY_FORKS = 0.05
_MOSTLY = 0.5


def sums(draws: Sequence[Scored], forks: Forks | None, yardstick: Yardstick) -> Iterator[Sum]:
    """`draws` and `forks` are all at the same frames."""
    first, weight = draws[0], yardstick.action.weight
    errors = np.stack([squares(each.error).sum(axis=1) for each in draws])
    yield Sum("sample_frames", len(draws) * len(first.rows), len(first.rows))
    yield Sum("sample_mse", errors.mean(axis=0).sum(), first.entries.sum())
    yield Sum("best_of_k", errors.min(axis=0).sum(), first.entries.sum())
    yield Sum("best_of_k/reference", errors.mean(axis=0).sum(), first.entries.sum())
    if weight.any():
        yield Sum("energy_score", _energy_scores(draws, weight).sum(), len(first.rows))
    if forks is None:
        return
    forked = forks.multimodal
    yield Sum("multimodal", forked.sum(), len(forked))
    for name, mask in (("mse_multimodal", forked), ("mse_unimodal", ~forked)):
        yield Sum(name, errors.mean(axis=0)[mask].sum(), first.entries[mask].sum())
    forgiven = np.where(forked, errors.min(axis=0), errors.mean(axis=0)).sum()
    for name, chunks in skill.held_baselines(first, yardstick).items():
        yield Sum(f"forgiven/{name}", forgiven, squares(first.error_of(chunks)).sum())
    across = (forks.across * yardstick.path_weight * first.valid[..., None])[forked]
    offsets = [((each.predicted - forks.middle) * yardstick.path_weight)[forked] for each in draws]
    along = np.abs((np.stack(offsets) * across).sum(axis=(2, 3)))
    yield Sum("between_modes", np.sum(along < squares(across).sum(axis=1) / 2), along.size)


def enter(sheet: Sheet) -> Modes | None:
    tally = sheet.tally
    if (mse := tally.value("sample_mse")) is None:
        return None
    sheet.enter("best_of_k", "Best-of-K MSE, on a sample")
    sheet.enter("energy_score", "Energy score")
    modes = Modes(
        frames=int(tally.count("sample_frames")),
        samples=round(tally.value("sample_frames") or 1),
        mse=mse,
        multimodal_share=tally.value("multimodal"),
        mse_multimodal=tally.value("mse_multimodal"),
        mse_unimodal=tally.value("mse_unimodal"),
        between_modes=tally.value("between_modes"),
    )
    if (modes.multimodal_share or 0) >= _MANY_FORKS:
        message = (
            f"At {modes.multimodal_share:.0%} of the sampled frames, demonstrations from nearly "
            "the same state go two different ways. Unless the cameras tell which, MSE counts a "
            "valid path as error there and rewards their average. Rank by the energy score."
        )
        sheet.findings.append(
            Finding(code="multimodal_actions", severity="warning", message=message)
        )
        if modes.samples > 1:
            _pardon(sheet)
        if (modes.between_modes or 0) > _MOSTLY and not sheet.found("copies_state"):
            sheet.say(
                "averages_modes",
                f"goes midway between two demonstrated paths, where neither goes, at "
                f"{modes.between_modes:.0%} of the frames where they part.",
            )
    return modes


def _pardon(sheet: Sheet) -> None:
    """Drawing one valid path or the other doubles the MSE at a fork, and is no lack of skill."""
    shares = (sheet.tally.value(f"forgiven/{name}") for name in FAIR_BASELINES)
    worst = max((share for share in shares if share is not None), default=1.0)
    if sheet.found("no_skill") and worst < _MOSTLY:
        sheet.findings[:] = [each for each in sheet.findings if each.code != "no_skill"]
        sheet.say(
            "skill_hidden_by_modes",
            "has no lower an MSE than a trivial baseline, but where the demonstrations part it "
            f"draws different paths. Counting the nearest there, its skill is {1 - worst:.2f}.",
            "note",
        )


def _energy_scores(draws: Sequence[Scored], weight: Array) -> Array:
    """E|X − y| − E|X − X'| / 2 at each frame, which no policy makes lower than the true one.

    Distances are root mean squares in normalised units. Pairs are distinct, so K adds no bias.
    """
    entries = draws[0].valid.sum(axis=1) * np.count_nonzero(weight)

    def length(difference: Array) -> Array:
        return np.asarray(np.sqrt(squares(difference * weight).sum(axis=1) / entries))

    apart = [length(one.error - other.error) for one, other in combinations(draws, 2)]
    missed = np.mean([length(each.error) for each in draws], axis=0)
    return np.asarray(missed - (np.mean(apart, axis=0) / 2 if apart else 0))
