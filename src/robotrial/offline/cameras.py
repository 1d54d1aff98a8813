"""Whether the fit rests on the cameras: the same states again, with another episode's frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.core.dataset import Episode
from robotrial.core.spacing import midpoints
from robotrial.core.spec import Image
from robotrial.offline.tally import Scored, Sheet, Sum, squares
from robotrial.offline.yardstick import Yardstick
from robotrial.rollout.open_loop import usable_rows

_FRAMES = 32
_LEAST_RISE = 0.05
_NO_CHANGE = 1e-10


class Reel:
    """Frames spread over one episode, decoded once, to be shown in place of others."""

    def __init__(self, episode: Episode, cameras: Sequence[str]) -> None:
        rows = midpoints(usable_rows(episode), _FRAMES).tolist()
        self._frames = {camera: list(episode.frames(camera, rows)) for camera in cameras}

    def dub(self, episode: Episode) -> Episode:
        """The episode with these frames, stretched to its length."""
        end = usable_rows(episode)[-1] + 1

        def frames(camera: str, rows: Sequence[int]) -> Iterator[Image]:
            reel = self._frames[camera]
            return (reel[row * len(reel) // end].copy() for row in rows)

        return replace(episode, frames=frames)


def sums(own: Scored, dubbed: Scored, yardstick: Yardstick) -> Iterator[Sum]:
    own, dubbed, weight = own.at(dubbed.rows), dubbed.at(own.rows), yardstick.action.weight
    before, after = (squares(each.error * weight).sum() for each in (own, dubbed))
    yield Sum("dubbed_error", after, before)
    yield Sum(
        "dubbed_change", squares((own.error - dubbed.error) * weight).sum(), own.entries.sum()
    )


def enter(sheet: Sheet) -> None:
    change = sheet.tally.value("dubbed_change")
    ratio = sheet.tally.figure("dubbed_error", "Error with wrong frames (× own)", "higher")
    if ratio:
        sheet.figures["camera_reliance"] = ratio
    if change is not None and change < _NO_CHANGE:
        sheet.say(
            "ignores_cameras",
            "ignores its cameras: with another episode's frames, its actions stay the same. "
            "If it is meant to need none, set `cameras = ()`, which also skips decoding.",
        )
    elif ratio and ratio.value < 1 + _LEAST_RISE:
        sheet.say(
            "ignores_cameras",
            f"owes its fit to something other than its cameras: with another episode's frames, "
            f"its error is {ratio.value:.2f} times its own.",
        )
