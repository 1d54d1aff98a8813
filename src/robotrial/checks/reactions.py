"""Whether a policy's action changes at all when one input is taken from another moment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robotrial.checks.fit import action_scale
from robotrial.checks.notes import Notes
from robotrial.checks.sample import Demonstrations, Moment
from robotrial.core.errors import PolicyFault
from robotrial.core.policy import Observation
from robotrial.core.records import Severity
from robotrial.core.spec import Array, Image
from robotrial.rollout.open_loop import OpenLoop

STATE, INSTRUCTION = "state", "instruction"

_SEED = 1
_FAINT, _NOISY = 0.001, 0.05
"""Shares of the actions' spread."""

Swap = Callable[[Observation, Observation], Observation]


@dataclass(frozen=True)
class _Prober:
    loop: OpenLoop
    probes: Sequence[tuple[Observation, Moment]]
    scale: Array

    def chunks(self, shown: Sequence[Observation], seed: int = _SEED) -> list[Array]:
        """Each under its own moment's state, which a mapping may add to the action."""
        pairs = enumerate(zip(shown, self.probes, strict=True))
        return [self.loop.predict(each, seed + 2 * n, at.state) for n, (each, (_, at)) in pairs]

    def change(self, before: Sequence[Array], after: Sequence[Array]) -> float:
        gaps = [
            (a[: len(b)] - b[: len(a)]) / self.scale for a, b in zip(before, after, strict=True)
        ]
        return float(np.sqrt(np.mean(np.vstack(gaps) ** 2)))


def camera_input(camera: str) -> str:
    return f"camera {camera}"


def check_reactions(
    notes: Notes, loop: OpenLoop, data: Demonstrations, probes: Sequence[tuple[Observation, Moment]]
) -> set[str]:
    """Returns the inputs that it was seen to use.

    Both calls of a pair have one seed, so a sampler draws the same noise in both. Noise that
    ignores the seed is measured by asking twice, and an input has to do more than that.
    """
    if len(probes) < 2:
        notes.skipped("reacts to its inputs", "Needs two readable steps.")
        return set()
    prober, shown = _Prober(loop, probes, action_scale(data)), [each for each, _ in probes]
    usual = prober.chunks(shown)
    noise = prober.change(usual, prober.chunks(shown))
    sampling = prober.change(usual, prober.chunks(shown, _SEED + 1))
    effects = {
        name: None if altered is None else prober.change(usual, prober.chunks(altered))
        for name, altered in _alterations(shown, data).items()
    }
    least = max(1.75 * noise, min(max(_FAINT, 0.02 * sampling), 10 * _FAINT))
    used = {name for name, effect in effects.items() if effect is not None and effect > least}
    for name, effect in effects.items():
        check = f"reacts to {name}"
        if effect is None:
            notes.skipped(check, f"Needs a dataset whose {name.split()[0]} varies.")
            continue
        evidence = f"With another moment's {name}, its actions move by {effect:.1%} of their spread"
        evidence += f"; its own noise moves them by {sampling:.1%}." if sampling else "."
        if name in used:
            notes.passed(check, evidence)
        elif noise > _NOISY:
            notes.skipped(check, f"{evidence} Needs noise that follows the seed given to `reset`.")
        else:
            severity, fix = _meaning(name, used, loop.model.traits.cameras is not None)
            code = f"policy_ignores_{name.split()[0]}"
            notes.found(check, code, severity, f"It ignores the {name}. {evidence}", fix)
    return used


def prefers(
    loop: OpenLoop,
    data: Demonstrations,
    probes: Sequence[tuple[Observation, Moment]],
    camera: str,
    change: Callable[[Image], Image],
) -> bool:
    """Whether it predicts the recorded actions clearly better from frames that were changed."""

    def swap(own: Observation, _: Observation) -> Observation:
        return replace(own, images={**own.images, camera: change(own.images[camera]).copy()})

    prober, shown = _Prober(loop, probes, action_scale(data)), [each for each, _ in probes]
    recorded = [moment.recorded()[None] for _, moment in probes]
    try:
        changed = prober.chunks([_all_steps(swap, each, each) for each in shown])
        return prober.change(recorded, changed) < 0.8 * prober.change(
            recorded, prober.chunks(shown)
        )
    except PolicyFault:
        return False


def _meaning(name: str, used: set[str], declares_cameras: bool) -> tuple[Severity, str]:
    if name == STATE:
        if used:
            return "note", "That is right for a policy that works from its other inputs."
        return "warning", "Check that the state reaches the model, and that its weights are loaded."
    if name == INSTRUCTION:
        return "warning", "The dataset has several. Check that the text reaches the model."
    if not declares_cameras and any(each.startswith(camera_input("")) for each in used):
        return "note", "List the cameras that it needs in `cameras`, and no other is rendered."
    return "warning", (
        "Check that the picture reaches the model; if it does, training found a shortcut. A policy "
        "that needs no camera should set `cameras = ()`."
    )


def _alterations(
    shown: list[Observation], data: Demonstrations
) -> dict[str, list[Observation] | None]:
    """For each input, the observations with that one changed, or None if it never varies."""
    swaps: dict[str, Swap] = {
        camera_input(name): partial(_camera, name) for name in shown[0].images
    }
    if len(shown[0].state):
        swaps[STATE] = lambda own, other: replace(own, state=other.state)
    donors = shown[len(shown) // 2 :] + shown[: len(shown) // 2]
    altered = {
        name: list(map(partial(_all_steps, swap), shown, donors)) for name, swap in swaps.items()
    }
    texts = sorted({each.instruction for each in (*data.episodes, *shown)})
    altered[INSTRUCTION] = [
        _all_steps(partial(_text, texts[texts.index(each.instruction) - step]), each, each)
        for index, each in enumerate(shown)
        for step in [1 + index % (len(texts) - 1) if len(texts) > 1 else 0]
    ]
    return {
        name: each if any(map(_differ, shown, each)) else None for name, each in altered.items()
    }


def _camera(name: str, own: Observation, other: Observation) -> Observation:
    return replace(own, images={**own.images, name: other.images[name]})


def _text(instruction: str, own: Observation, _: Observation) -> Observation:
    return replace(own, instruction=instruction)


def _all_steps(swap: Swap, own: Observation, other: Observation) -> Observation:
    return replace(swap(own, other), history=tuple(map(swap, own.history, other.history)))


def _differ(a: Observation, b: Observation) -> bool:
    same_images = all(np.array_equal(image, b.images[name]) for name, image in a.images.items())
    return not (same_images and np.array_equal(a.state, b.state) and a.instruction == b.instruction)
