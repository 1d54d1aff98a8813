"""All that can be observed of one start under fixed actions, and how two such records differ."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.axes.perturbed import simulation_of
from robotrial.core.errors import PolicyFault
from robotrial.core.spec import Array, Image
from robotrial.physics.opengl import choose_backend
from robotrial.rollout.senses import checked_frame
from robotrial.rollout.wardrobe import Prepared

ASPECTS = ("images", "instruction", "state", "start", "motion", "goal")
# A graphics card may round a few pixels differently from one frame to the next.
_SAME_GREY, _FEWEST_PIXELS = 2, 3
_DYNAMICS = (
    *("body_mass", "body_inertia", "geom_friction", "pair_friction", "dof_damping"),
    *("dof_frictionloss", "jnt_stiffness", "actuator_gainprm", "actuator_biasprm"),
)


@dataclass(frozen=True)
class Observed:
    images: Mapping[str, Image]
    instruction: str
    state: Array
    start: Array
    dynamics: Mapping[str, Array]
    """The model's physical constants, which act only once something is touched."""
    actions: tuple[Array, ...]
    path: tuple[Array, ...]
    successes: tuple[bool, ...]

    @property
    def blew_up(self) -> bool:
        return len(self.path) < len(self.actions)

    def signature(self) -> str:
        arrays = (*self.images.values(), self.state, self.start, *self.dynamics.values())
        content = b"".join(array.tobytes() for array in (*arrays, *self.path))
        words = repr((self.instruction, self.successes)).encode()
        return hashlib.sha256(content + words).hexdigest()[:16]


def observe(prepared: Prepared, actions: Iterable[Array], draws: bool) -> Observed:
    """Look at the start, then apply the actions, until they end or the episode does."""
    env, bare, scene = prepared.env, prepared.bare, prepared.scene
    simulation = simulation_of(bare)

    def position() -> Array:
        own = np.array(bare.state(), dtype=np.float64)
        return own if simulation is None else np.concatenate([own, simulation.data.qpos])

    cameras = env.spec.cameras if draws else ()
    images = {name: checked_frame(env.render(name), f"render({name!r})") for name in cameras}
    state = np.array(env.state(), dtype=np.float64)
    start = np.concatenate([position(), () if scene.world is None else np.ravel(scene.world)])
    taken, path, successes = [], [], []
    for action in actions:
        taken.append(action)
        try:
            step = env.step(action.copy())
        except PolicyFault:
            break
        path.append(position())
        successes.append(bool(step.success))
        if step.done or step.success:
            break
    dynamics = {} if simulation is None else _dynamics(simulation.model)
    facts = (tuple(taken), tuple(path), tuple(successes))
    return Observed(images, scene.instruction, state, start, dynamics, *facts)


def can_draw(prepared: Prepared) -> bool:
    return simulation_of(prepared.bare) is None or choose_backend() is not None


def differences(nominal: Observed, other: Observed) -> dict[str, str]:
    """Each aspect that differs, with the size of the difference in words."""
    found = {
        "images": ", ".join(
            f"{share:.1%} of the pixels of {name}"
            for name, frame in other.images.items()
            if (share := changed_share(nominal.images[name], frame))
        ),
        "instruction": "" if other.instruction == nominal.instruction else repr(other.instruction),
        "state": _numbers(nominal.state, other.state),
        "start": _numbers(nominal.start, other.start),
        "motion": _motion(nominal, other),
        "goal": _verdicts(nominal, other),
    }
    return {aspect: words for aspect, words in found.items() if words}


def changed_share(one: Image, other: Image) -> float:
    if one.shape != other.shape:
        return 1.0
    changed = (np.abs(one.astype(np.int16) - other) > _SAME_GREY).any(axis=2)
    return float(changed.mean()) if changed.sum() >= _FEWEST_PIXELS else 0.0


def _dynamics(model: Any) -> dict[str, Array]:
    return {name: getattr(model, name).copy() for name in _DYNAMICS} | {
        "gravity": model.opt.gravity.copy()
    }


def _numbers(one: Array, other: Array) -> str:
    if one.shape != other.shape:
        return f"{len(other)} numbers in place of {len(one)}"
    if one.tobytes() == other.tobytes():  # nearly every step of a check, and far quicker
        return ""
    differs = ~np.isclose(one, other, rtol=0, atol=1e-9, equal_nan=True)
    if not differs.any():
        return ""
    return f"{differs.sum()} of {len(one)} numbers, by up to {abs(one - other)[differs].max():.3g}"


def _motion(nominal: Observed, other: Observed) -> str:
    if other.blew_up and not nominal.blew_up:
        return f"the physics blows up at step {len(other.actions)}"
    for step, pair in enumerate(zip(nominal.path, other.path, strict=False), start=1):
        if _numbers(*pair):
            return f"the same actions lead elsewhere from step {step}"
    # A variant may have more bodies, and the arrays of another shape that go with them.
    edited = [
        name
        for name, array in other.dynamics.items()
        if array.shape == nominal.dynamics[name].shape and (array != nominal.dynamics[name]).any()
    ]
    return f"the model's {', '.join(edited)}" if edited else ""


def _verdicts(nominal: Observed, other: Observed) -> str:
    for step, (was, now) in enumerate(zip(nominal.successes, other.successes, strict=False), 1):
        if was != now:
            return f"the same actions {'no longer ' if was else ''}succeed at step {step}"
    return ""
