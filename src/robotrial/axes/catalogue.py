"""Every axis that a study could ask for: the general ones, the environment's and the user's."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from robotrial.axes.actions import action_axes
from robotrial.axes.dynamics import PHYSICS_AXES
from robotrial.axes.images import image_axes
from robotrial.axes.language import language_axes
from robotrial.axes.optics import CAMERA_AXES, LIGHT_AXES
from robotrial.axes.surfaces import SURFACE_AXES
from robotrial.core.environment import Benchmark
from robotrial.core.errors import InputError, unknown
from robotrial.core.perturbation import FAMILIES, Axis
from robotrial.core.spec import Spec
from robotrial.core.study import Study
from robotrial.core.user_code import call_with, load_object

_mode = partial(Axis, alters="policy", about="acts on the policy, so only a run can check it")
_POLICY_MODES = (
    _mode(
        "future", levels=("action-only",), choices=("own", "donor", "masked", "shuffled", "true")
    ),
    _mode("video_steps", levels=(), limits=(1, 10_000), whole=True),
    _mode("action_steps", levels=(), limits=(1, 10_000), whole=True),
)
NEED_SUPPORT = {
    "object": ("instance", "category", "material"),
    "layout": ("position", "orientation", "container", "size", "large_size"),
    "scene": ("distractors", "person"),
    "language": ("composition", "negation"),
    "task": ("combination", "chain", "drop"),
    "embodiment": ("arm", "controller"),
}
"""The axes that only an environment itself can provide."""


def catalogue(
    study: Study,
    benchmark: Benchmark,
    spec: Spec,
    other_instruction: Callable[[str, str], str | None],
) -> tuple[dict[str, Axis], Callable[[object], str]]:
    """The axes by name, and a function from an axis as the study writes it to that name."""
    tasks = [task.name for task in benchmark.tasks]
    for task in study.paraphrases:
        if task not in tasks:
            raise unknown("task in `paraphrases`:", task, tasks)
    general = (
        *SURFACE_AXES,
        *PHYSICS_AXES,
        *LIGHT_AXES,
        *CAMERA_AXES,
        *image_axes(spec),
        *language_axes(study.paraphrases or benchmark.paraphrases, other_instruction),
        *action_axes(spec),
    )
    axes = {axis.name: axis for axis in (*general, *benchmark.axes, *_POLICY_MODES)}
    order = (*FAMILIES, None)
    axes = dict(sorted(axes.items(), key=lambda item: order.index(item[1].family)))
    names: dict[object, str] = {}
    for source, axis in _own_axes(study):
        if axis.name in (*axes, *FAMILIES, "all", "delay", "nominal"):
            raise InputError(f"The name {axis.name!r} is taken. Give your axis another.")
        axes[axis.name], names[_key(source)] = axis, axis.name
    return axes, lambda source: names.get(_key(source), str(source))


def is_own(source: object) -> bool:
    """Whether it is the user's: a live axis, FILE.py:NAME or MODULE:NAME."""
    return not isinstance(source, str) or ":" in source


def _key(source: object) -> object:
    return source if isinstance(source, str) else id(source)


def _own_axes(study: Study) -> list[tuple[object, Axis]]:
    load = cache(load_object)
    found: dict[object, tuple[object, Axis]] = {}
    # Those with arguments first, so that a crossed pair can refer to them without.
    for entry in sorted(study.axes, key=lambda each: not each.args):
        sources = [source for source, _ in entry.factors() if is_own(source)]
        if entry.args and (len(sources) != 1 or not isinstance(sources[0], str)):
            raise InputError("An axis's `args` go to one FILE.py:NAME that makes an axis.")
        for source in sources:
            if _key(source) in found and not entry.args:
                continue
            axis = load(source) if isinstance(source, str) else source
            if callable(axis):
                axis = call_with(axis, entry.args, f"the axis {source}")
            elif entry.args:
                raise InputError(f"The axis {source} is already built, so it cannot take `args`.")
            if not isinstance(axis, Axis):
                raise InputError(f"{source} is no robotrial.Axis, nor a function that makes one.")
            if _key(source) in found:
                raise InputError(f"The axis {source} is given `args` twice.")
            found[_key(source)] = source, axis
    return list(found.values())
