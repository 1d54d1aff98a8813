"""What each Meta-World task asks for, and which of its flags can be believed.

Every task reports `near_object` and `grasp_success`, but in many they are constants, rewards, or
say only that the gripper is open. A stage is declared where the flag is a real test that the
task's expert passes on its way to success.
"""

from __future__ import annotations

from collections.abc import Mapping

from robotrial.core.environment import Incident, Task

_NONE: tuple[str, ...] = ()
_REACH = ("reached", "success")
_LIFT = ("reached", "lifted", "success")
_INCIDENTS = {_NONE: (), _REACH: ("reached",), _LIFT: ("reached", "grasped", "dropped")}
_MAX_STEPS = 500

TASKS: dict[str, tuple[str | None, str, tuple[str, ...]]] = {
    "assembly-v3": ("nut", "put the nut over the peg", _NONE),
    "basketball-v3": ("ball", "put the ball through the hoop", _LIFT),
    "bin-picking-v3": ("cube", "move the cube to the other bin", _REACH),
    "box-close-v3": ("lid", "put the lid on the box", _NONE),
    "button-press-topdown-v3": ("button", "press the button from above", _REACH),
    "button-press-topdown-wall-v3": (
        "button",
        "press the button behind the wall from above",
        _REACH,
    ),
    "button-press-v3": ("button", "press the button", _NONE),
    "button-press-wall-v3": ("button", "press the button behind the wall", _REACH),
    "coffee-button-v3": ("button", "press the coffee machine's button", _NONE),
    "coffee-pull-v3": ("mug", "pull the mug away from the coffee machine", _REACH),
    "coffee-push-v3": ("mug", "push the mug under the coffee machine", _REACH),
    "dial-turn-v3": ("dial", "turn the dial", _REACH),
    "disassemble-v3": ("nut", "lift the nut off the peg", _NONE),
    "door-close-v3": ("door", "close the door", _NONE),
    "door-lock-v3": ("lock", "lock the door", _NONE),
    "door-open-v3": ("door", "open the door", _NONE),
    "door-unlock-v3": ("lock", "unlock the door", _REACH),
    "drawer-close-v3": ("drawer", "close the drawer", _NONE),
    "drawer-open-v3": ("drawer", "open the drawer", _REACH),
    "faucet-close-v3": ("faucet", "turn the faucet off", _NONE),
    "faucet-open-v3": ("faucet", "turn the faucet on", _NONE),
    "hammer-v3": ("hammer", "drive the nail in with the hammer", _NONE),
    "hand-insert-v3": ("block", "put the block down into the hole", _REACH),
    "handle-press-side-v3": ("handle", "press the sideways handle down", _REACH),
    "handle-press-v3": ("handle", "press the handle down", _NONE),
    "handle-pull-side-v3": ("handle", "pull the sideways handle up", _REACH),
    "handle-pull-v3": ("handle", "pull the handle up", _REACH),
    "lever-pull-v3": ("lever", "raise the lever", _NONE),
    "peg-insert-side-v3": ("peg", "insert the peg into the hole in the box", _REACH),
    "peg-unplug-side-v3": ("peg", "pull the peg out of the box", _REACH),
    "pick-out-of-hole-v3": ("puck", "lift the puck out of the hole to the goal", _LIFT),
    "pick-place-v3": ("puck", "carry the puck to the goal", _LIFT),
    "pick-place-wall-v3": ("puck", "carry the puck over the wall to the goal", _LIFT),
    "plate-slide-v3": ("plate", "slide the plate into the goal", _NONE),
    "plate-slide-back-v3": ("plate", "slide the plate back out of the goal", _NONE),
    "plate-slide-back-side-v3": ("plate", "slide the plate sideways out of the goal", _NONE),
    "plate-slide-side-v3": ("plate", "slide the plate sideways into the goal", _NONE),
    "push-v3": ("puck", "push the puck to the goal", _REACH),
    "push-back-v3": ("puck", "pull the puck back to the goal", _REACH),
    "push-wall-v3": ("puck", "push the puck round the wall to the goal", _REACH),
    "reach-v3": (None, "move the gripper to the goal", _NONE),
    "reach-wall-v3": (None, "move the gripper over the wall to the goal", _NONE),
    "shelf-place-v3": ("block", "put the block on the shelf", _LIFT),
    "soccer-v3": ("ball", "push the ball into the goal", _NONE),
    "stick-pull-v3": ("stick", "pull the flask to the goal with the stick", _LIFT),
    "stick-push-v3": ("stick", "push the flask to the goal with the stick", _LIFT),
    "sweep-v3": ("block", "sweep the block to the edge of the table", _REACH),
    "sweep-into-v3": ("block", "sweep the block into the hole", _REACH),
    "window-close-v3": ("window", "slide the window shut", _REACH),
    "window-open-v3": ("window", "slide the window open", _REACH),
}
"""From a task's name to its object, its instruction and its stages."""


def describe(task: str) -> Task:
    stages = TASKS[task][2]
    return Task(task, _MAX_STEPS, stages, _INCIDENTS[stages])


class Milestones:
    """Turns one episode's flags into progress and incidents."""

    def __init__(self, task: str) -> None:
        self._stages = TASKS[task][2]
        self._reached = self._holding = self._succeeded = False

    def update(self, info: Mapping[str, float]) -> tuple[float | None, tuple[Incident, ...]]:
        if not self._stages:
            return None, ()
        near = info["near_object"]
        # One task calls a ball that bounces "grasped", so the hand has to be there too.
        lifted = self._stages is _LIFT and near and info["grasp_success"]
        self._succeeded = self._succeeded or bool(info["success"])
        incidents: tuple[Incident, ...] = ()
        if near and not self._reached:
            self._reached = True
            incidents += (Incident("reached"),)
        if lifted and not self._holding:
            self._holding = True
            incidents += (Incident("grasped"),)
        elif self._holding and not (near or info["grasp_success"] or self._succeeded):
            self._holding = False
            incidents += (Incident("dropped"),)
        stage = 2 if lifted else 1 if near else 0
        return 1.0 if info["success"] else stage / len(self._stages), incidents
