"""Each class plants one fault in a sound environment, and must get that complaint alone."""

import numpy as np
import pytest

from robotrial.core.environment import Incident, Scene, Step
from robotrial.core.errors import InputError
from robotrial.core.spec import Layout, Part, Spec
from robotrial.envs import check_environment


class Slider:
    spec = Spec(
        action=Layout.of(Part("move", 2, mode="delta"), limit=1),
        state=Layout(2),
        cameras={"top": (4, 6)},
        hold=(0, 0),
    )
    max_steps = 30
    friction = 1.0

    def reset(self, start):
        self.random = np.random.default_rng(start.seed)
        self.position = self.random.uniform(2, 3, 2)
        self.steps = 0

    def step(self, action):
        executed = action.clip(-1, 1)
        self.position += 0.1 * executed * self.friction + self.random.normal(0, 1e-4)
        self.steps += 1
        return self.report(executed)

    def report(self, executed):
        return Step(executed, bool(np.linalg.norm(self.position) < 0.1))

    def state(self):
        return self.position.copy()

    def render(self, camera):
        return np.full((4, 6, 3), int(self.position[0] * 40), np.uint8)


def variant(**members):
    return type("Variant", (Slider,), members)


class Unseeded(Slider):
    def reset(self, start):
        super().reset(start)
        self.position += np.random.default_rng().uniform(0, 0.1)


class OneStart(Slider):
    def reset(self, start):
        super().reset(start)
        self.position[:] = 2


class WearsOut(Slider):
    def step(self, action):
        self.friction *= 0.999
        return super().step(action)


class RenderDrawsRandomNumbers(Slider):
    def reset(self, start):
        super().reset(start)
        return Scene(world=self.state())

    def render(self, camera):
        self.random.random()
        return super().render(camera)


class ReusesStateBuffer(Slider):
    def state(self):
        self.buffer = getattr(self, "buffer", np.zeros(2))
        self.buffer[:] = self.position
        return self.buffer


class ReusesFrameBuffer(Slider):
    def render(self, camera):
        self.frame = getattr(self, "frame", np.zeros((4, 6, 3), np.uint8))
        self.frame[:] = super().render(camera)
        return self.frame


class KeepsItsPaint(Slider):
    paint = 0

    def reset(self, start):
        super().reset(start)
        self.paint += 1
        return Scene(world=self.state())

    def render(self, camera):
        return super().render(camera) + self.paint


class Flickers(Slider):
    def reset(self, start):
        super().reset(start)
        self.frames = 0
        return Scene(world=self.state())

    def render(self, camera):
        self.frames += 1
        return super().render(camera) + self.frames


class GoalOnlyInScene(Slider):
    def reset(self, start):
        super().reset(start)
        goal, self.position = self.position, np.full(2, 2.0)
        return Scene(world=goal)


def reporting(*values, **named):
    return variant(report=lambda self, executed: Step(executed, *values, **named))


FAULTS = {
    "ignores its seed": (Unseeded, "same seed"),
    "has one start": (OneStart, "Different seeds"),
    "keeps state from the last episode": (WearsOut, "depends on earlier"),
    "changes when watched": (RenderDrawsRandomNumbers, "Looking changes"),
    "reuses its state buffer": (ReusesStateBuffer, "later steps overwrite"),
    "reuses its frame buffer": (ReusesFrameBuffer, "uses again"),
    "keeps its looks from the last episode": (KeepsItsPaint, "draw the same moment"),
    "draws one moment in two ways": (Flickers, "Two frames"),
    "is solved at reset": (reporting(True), "doing nothing would succeed"),
    "never signals success": (reporting(None), "No step says"),
    "gives a score for success": (reporting(0.0), "True, False or None"),
    "gives progress in percent": (reporting(False, 50), "from 0 to 1"),
    "gives a NaN reward": (reporting(False, reward=float("nan")), "finite"),
    "has an undeclared incident": (reporting(False, incidents=(Incident("x"),)), "list that kind"),
    "has stages without progress": (variant(stages=("near", "success")), "needs `progress`"),
    "omits the executed action": (variant(report=lambda *_: Step(None, False)), "executed"),
    "steps like Gymnasium": (variant(report=lambda *_: (0, 0, False, False, {})), "not a tuple"),
    "has a 2-D state": (variant(state=lambda _: np.zeros((1, 2))), "1-D float"),
    "has a longer state than declared": (variant(state=lambda _: np.zeros(3)), "always have 2"),
    "has NaN in its state": (variant(state=lambda _: np.full(2, np.nan)), "NaN"),
    "draws floats": (variant(render=lambda *_: np.zeros((4, 6, 3))), "uint8"),
    "swaps height and width": (variant(render=lambda *_: np.zeros((6, 4, 3), "u1")), "(4, 6, 3)"),
    "raises": (variant(step=lambda *_: 1 / 0), "`step` raised ZeroDivisionError"),
    "moves when told to hold": (
        variant(spec=Spec(Slider.spec.action, hold=(0.5, 0.5))),
        "moves under",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_check_names_an_environment_that(fault):
    source, complaint = FAULTS[fault]
    with pytest.raises(InputError) as raised:
        check_environment(source)
    _, line = str(raised.value).splitlines()
    assert complaint in line


@pytest.mark.parametrize(
    "source",
    [
        Slider,
        Slider(),
        GoalOnlyInScene,
        variant(stored_starts=1),
        variant(report=lambda self, executed: Step(executed, False if self.steps == 30 else None)),
        variant(report=lambda self, executed: Step(executed, False, done=self.steps == 2)),
    ],
)
def test_a_sound_environment_raises_no_alarm(source):
    assert check_environment(source) is None


def test_the_built_in_scene_conforms(opengl):
    assert check_environment("tabletop") is None


def test_every_breach_is_listed_at_once():
    class Twice(OneStart):
        stages = ("near", "success")

    with pytest.raises(InputError) as raised:
        check_environment(Twice)
    assert len(str(raised.value).splitlines()) == 3


def test_a_breach_names_the_tasks_that_have_it():
    class Tasks(Slider):
        tasks = ("fine", "trivial")

        def __init__(self, task):
            self.task = task

        def report(self, executed):
            return Step(executed, self.task == "trivial")

    with pytest.raises(InputError, match=r"\n- trivial: The goal holds"):
        check_environment(Tasks)
