"""The finder's own error, on true frames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.pictures import resized
from robotrial.core.policy import Observation
from robotrial.core.probes import FinderError
from robotrial.core.spec import Array
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.transforms import Mapping as Transforms
from robotrial.world.finder import centre
from robotrial.world.scoring import Scorer
from robotrial.world.tally import Sample, Tally


def true_pixels(env: Any, mapping: Transforms, camera: str) -> dict[str, Array]:
    """Where the simulator says that each object's centre is, as the policy's camera shows it."""
    if not hasattr(env, "calibration") or not (places := _places(env)):
        return {}
    [source] = mapping.source_cameras([camera])
    try:
        bare = Observation(np.array(env.state()), calibration={source: env.calibration(source)})
        lens = mapping.observation(bare).calibration[camera]
    except InputError:  # a mirrored or orthographic picture has none, and the report says so
        return {}
    projection = lens.intrinsics @ np.linalg.inv(lens.camera_to_world)[:3]
    rays = {name: projection @ (*place, 1.0) for name, place in places.items()}
    return {name: ray[:2] / ray[2] for name, ray in rays.items() if ray[2] > 0}


def _places(env: Any) -> Mapping[str, Any]:
    if hasattr(env, "objects") and callable(env.objects):
        return dict(env.objects())
    raw = env.raw() if hasattr(env, "raw") else None
    return {t.name: t.pose[:3] for t in raw.things} if isinstance(raw, Snapshot) else {}


class Audit:
    """A perfect imagination of this size would show these errors too."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._tally = Tally()
        self._pairs: dict[str, dict[str, str]] = {}
        self._frames = 0

    def add(
        self, trial: int, real: Observation, shape: tuple[int, ...], truth: Mapping[str, Array]
    ) -> None:
        scorer = self._scorer
        if scorer.finder is None or scorer.camera is None:
            return
        frame = real.images[scorer.camera]
        small = scorer.finder(resized(resized(frame, shape), frame.shape))
        self._frames += 1
        samples = []
        for name, mask in scorer.found_in(real).items():
            keys = self._pairs.setdefault(name, {})
            samples.append(Sample("missed", name not in small))
            if name in small:
                place = centre(small[name])
                samples.append(Sample("shift", float(np.linalg.norm(place - centre(mask)))))
                for thing, pixel in truth.items():
                    key = keys.setdefault(thing, repr((name, thing)))
                    samples.append(Sample(key, float(np.linalg.norm(place - pixel))))
        self._tally.add(trial, 0, samples)

    def result(self) -> FinderError | None:
        scorer, tally = self._scorer, self._tally
        if scorer.finder is None or scorer.camera is None:
            return None
        # The finder has names of its own, so each stands for the object that it stays nearest to.
        nearest = [min(keys.values(), key=tally.value) for keys in self._pairs.values() if keys]
        return FinderError(
            name=scorer.finder.name,
            camera=scorer.camera,
            objects=tuple(self._pairs),
            frames=self._frames,
            missed=tally.mean("missed", share=True),
            shift_px=tally.mean("shift"),
            error_px=tally.mean(*nearest),
        )
