"""robosuite's manipulation tasks, under its operational-space pose controller."""

from __future__ import annotations

from importlib import import_module

from robotrial.core.environment import Benchmark, Task
from robotrial.core.perturbation import NotApplicable
from robotrial.envs.options import frame_size, one_of, shows_objects
from robotrial.envs.quiet import quietly
from robotrial.envs.robosuite.environment import CAMERAS, UNWATCHED, Robosuite
from robotrial.envs.robosuite.robots import Robot

_INSTRUCTIONS = {
    "Lift": "lift the cube",
    "Stack": "stack the red cube on the green cube",
    "Door": "turn the handle and open the door",
    "PickPlace": "put each object in its compartment",
    "PickPlaceBread": "put the bread in its compartment",
    "PickPlaceCan": "put the can in its compartment",
    "PickPlaceCereal": "put the cereal in its compartment",
    "PickPlaceMilk": "put the milk in its compartment",
    "NutAssembly": "put each nut on its peg",
    "NutAssemblyRound": "put the round nut on the round peg",
    "NutAssemblySquare": "put the square nut on the square peg",
    "ToolHang": "fit the hook into the stand and hang the wrench on it",
    "Wipe": "wipe the marks off the table",
    "TwoArmLift": "lift the pot by its handles and keep it level",
    "TwoArmHandover": "hand the hammer to the other arm",
    "TwoArmPegInHole": "put the peg through the hole",
    "TwoArmTransport": "move the hammer to the far bin and the cube to the rubbish bin",
}
_MAX_STEPS = 1000  # robosuite's own default horizon


def benchmark(
    variant: str | None,
    /,
    *,
    robot: object = "Panda",
    gripper: object = None,
    controller: object = "osc",
    starts_of: object = None,
    state: object = "robot",
    camera: object = CAMERAS,
    image_size: object = 256,
) -> Benchmark:
    """`variant` is a task. Tasks for two arms get two of `robot`.

    `starts_of` names another arm, whose objects' places each seed is then to give.
    """
    with quietly():
        robosuite = import_module("robosuite")
    installed = [name for name in _INSTRUCTIONS if name in robosuite.ALL_ENVIRONMENTS]
    task = one_of("robosuite task", variant, installed)
    arm = Robot.checked(task, robot, gripper, controller, starts_of)
    objects, size = shows_objects(state), frame_size(image_size)

    def build(_: str) -> Robosuite:
        try:
            with quietly():
                env = robosuite.make(task, **arm.settings(robosuite), **UNWATCHED)
        except ValueError as error:  # some of its robots' meshes are refused by later MuJoCos
            raise NotApplicable(
                f"MuJoCo cannot compile robosuite's {task} with a {robot}: {error}. "
                "Choose another robot, or other versions of the two."
            ) from error
        arm.align_starts(env)
        return Robosuite(env, _INSTRUCTIONS[task], objects, camera, size)

    packages = ("robosuite", "mujoco")
    return Benchmark((Task(task, _MAX_STEPS),), build, packages=packages, axes=arm.axes())
