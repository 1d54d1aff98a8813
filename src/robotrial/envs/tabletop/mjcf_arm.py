"""The arm and its gripper, as MuJoCo bodies and actuators."""

from __future__ import annotations

from itertools import pairwise
from math import cos, sin
from xml.etree.ElementTree import Element

from robotrial.envs.tabletop.elements import HAND, SHELL, TRIM, add
from robotrial.envs.tabletop.robot import Arm, Controller, Gripper
from robotrial.envs.tabletop.snapshot import FINGERS


def add_arm(world: Element, actuators: Element, arm: Arm, controller: Controller) -> Element:
    """Returns the hand. Links are only drawn: the workspace keeps them clear of everything."""
    body = world
    add(world, "geom", type="cylinder", size=(0.085, 0.02), pos=(0, 0, 0.02), rgba=TRIM)
    for number, link in enumerate(arm.links, start=1):
        name = f"joint {number}"
        offset = (link.a, -sin(link.alpha) * link.d, cos(link.alpha) * link.d)
        corners = [(0, 0, 0), (0.0, 0.75 * offset[1], 0.75 * offset[2]), offset]
        if link.a < 0:
            corners[1] = (link.a, 0.25 * offset[1], 0.25 * offset[2])
        for begin, end in pairwise(corners if link.a and link.d else corners[::2]):
            if any(end):
                add(
                    body,
                    "geom",
                    type="capsule",
                    fromto=(*begin, *end),
                    size=link.radius,
                    rgba=SHELL,
                )
        body = add(body, "body", pos=offset, euler=(link.alpha, 0, 0), gravcomp=1)
        add(body, "inertial", pos=(0, 0, 0), mass=link.mass, diaginertia=[link.mass / 200] * 3)
        if not link.d:
            add(
                body,
                "geom",
                type="cylinder",
                size=(0.85 * link.radius, link.radius + 0.012),
                rgba=TRIM,
            )
        stiffness = controller.stiffness * link.torque
        add(
            body,
            "joint",
            name=name,
            range=link.limits,
            armature=0.2,
            damping=stiffness * controller.lag,
        )
        add(
            actuators,
            "position",
            joint=name,
            kp=stiffness,
            ctrlrange=link.limits,
            forcerange=(-link.torque, link.torque),
        )
    add(
        body,
        "geom",
        type="cylinder",
        fromto=(0, 0, 0, 0, 0, arm.flange),
        size=arm.links[-1].radius,
        rgba=SHELL,
    )
    return _gripper(body, actuators, arm.flange, arm.gripper)


def _gripper(wrist: Element, actuators: Element, flange: float, gripper: Gripper) -> Element:
    hand = add(
        wrist, "body", name="palm", pos=(0, 0, flange), euler=(0, 0, gripper.twist), gravcomp=1
    )
    stroke = gripper.opening / 2
    add(
        hand,
        "geom",
        size=(0.022, stroke + 0.025, 0.022),
        pos=(0, 0, 0.028),
        mass=0.5,
        rgba=SHELL,
        **HAND,
    )
    add(hand, "geom", type="cylinder", size=(0.04, 0.006), mass=0, rgba=TRIM)
    add(hand, "site", name="hand", pos=(0, 0, gripper.reach), group=3)
    length = gripper.reach + 0.009 - 0.05
    for name, side in zip(FINGERS, (1, -1), strict=True):
        finger = add(hand, "body", name=name, gravcomp=1)
        add(
            finger,
            "joint",
            name=name,
            type="slide",
            axis=(0, side, 0),
            armature=0.5,  # enough to keep the pads from chattering at this timestep
            range=(-0.002, stroke + 0.002),
            damping=gripper.stiffness * 0.05,
        )
        add(
            finger,
            "geom",
            size=(0.01, 0.005, length / 2),
            pos=(0, side * 0.005, 0.05 + length / 2),
            mass=0.03,
            friction=gripper.friction,
            rgba=TRIM,
            **HAND,
        )
        add(actuators, "position", joint=name, kp=gripper.stiffness, ctrlrange=(0, stroke))
    return hand
