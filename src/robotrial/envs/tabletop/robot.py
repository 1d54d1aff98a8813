"""The arm, its gripper and its controller, as data. Metres, radians and seconds throughout."""

from __future__ import annotations

from dataclasses import dataclass
from math import pi

Vector = tuple[float, float, float]
Span = tuple[float, float]


@dataclass(frozen=True)
class Link:
    """A revolute joint in modified (Craig) Denavit–Hartenberg form, and the link that it turns."""

    a: float
    d: float
    alpha: float
    limits: Span
    torque: float
    home: float
    radius: float
    mass: float


@dataclass(frozen=True)
class Gripper:
    """Two fingers that slide along the hand's y axis, each on its own spring."""

    twist: float = -pi / 4
    """About the flange's axis."""
    reach: float = 0.1034
    """From the flange to the point between the pads, which is "the hand's position"."""
    opening: float = 0.08
    stiffness: float = 500.0
    friction: float = 1.0


@dataclass(frozen=True)
class Arm:
    """A serial arm whose base is the world's origin, on the table's surface."""

    links: tuple[Link, ...]
    flange: float
    gripper: Gripper = Gripper()


@dataclass(frozen=True)
class Controller:
    """Actions move an aim point, which joint servos follow with the hand pointing down."""

    hz: float = 20.0
    stride: float = 0.02
    """How far an action of 1 moves the aim."""
    turn: float = 0.15
    """How far an action of 1 turns it."""
    lead: float = 2.5
    """The most strides or turns by which the aim may lead the hand, which caps contact force."""
    workspace: tuple[Span, Span, Span] = ((0.28, 0.72), (-0.35, 0.35), (0.0, 0.35))
    yaw: Span = (-pi / 2, pi / 2)
    stiffness: float = 10.0
    """Of each servo: its full torque, times this, for each radian of error."""
    lag: float = 0.045
    """The servos' time constant."""
    relative: bool = False
    """Each action starts from where the hand is, not from the last aim, so errors are kept."""


TOP_DOWN = Controller()
CONTROLLERS = {
    "top-down": TOP_DOWN,
    "sluggish": Controller(stiffness=2.0, lag=0.15),
    "relative": Controller(relative=True),
}

# The Franka Panda's published kinematics and limits. Radii and masses are ours.
PANDA = Arm(
    links=(
        Link(0.0, 0.333, 0.0, (-2.8973, 2.8973), 87, 0.0, 0.058, 2.5),
        Link(0.0, 0.0, -pi / 2, (-1.7628, 1.7628), 87, -0.1, 0.056, 2.0),
        Link(0.0, 0.316, pi / 2, (-2.8973, 2.8973), 87, 0.0, 0.050, 1.5),
        Link(0.0825, 0.0, pi / 2, (-3.0718, -0.0698), 87, -2.4, 0.048, 1.2),
        Link(-0.0825, 0.384, -pi / 2, (-2.8973, 2.8973), 12, 0.0, 0.042, 1.0),
        Link(0.0, 0.0, pi / 2, (-0.0175, 3.7525), 12, 2.3, 0.042, 0.6),
        Link(0.088, 0.0, pi / 2, (-2.8973, 2.8973), 12, pi / 4, 0.038, 0.4),
    ),
    flange=0.107,
)

# The KUKA LBR iiwa 14's and the Universal Robots UR5e's link lengths, with the same gripper.
IIWA = Arm(
    links=(
        Link(0.0, 0.36, 0.0, (-2.967, 2.967), 87, 0.0, 0.068, 2.5),
        Link(0.0, 0.0, -pi / 2, (-2.094, 2.094), 87, 0.545, 0.066, 2.0),
        Link(0.0, 0.42, pi / 2, (-2.967, 2.967), 87, 0.0, 0.060, 1.5),
        Link(0.0, 0.0, pi / 2, (-2.35, 2.35), 87, -1.913, 0.058, 1.2),
        Link(0.0, 0.40, -pi / 2, (-2.967, 2.967), 12, 0.0, 0.050, 1.0),
        Link(0.0, 0.0, -pi / 2, (-2.094, 2.094), 12, 0.683, 0.048, 0.6),
        Link(0.0, 0.0, pi / 2, (-3.054, 3.054), 12, 0.0, 0.042, 0.4),
    ),
    flange=0.126,
    gripper=Gripper(twist=pi),
)
UR5E = Arm(
    links=(
        Link(0.0, 0.1625, 0.0, (-2 * pi, 2 * pi), 87, 2.86, 0.060, 2.5),
        Link(0.0, 0.0, pi / 2, (-2 * pi, 2 * pi), 87, -1.509, 0.058, 2.0),
        Link(-0.425, 0.0, 0.0, (-pi, pi), 87, 2.055, 0.050, 1.5),
        Link(-0.3922, 0.1333, 0.0, (-2 * pi, 2 * pi), 28, -2.117, 0.040, 1.0),
        Link(0.0, 0.0997, pi / 2, (-2 * pi, 2 * pi), 12, -pi / 2, 0.038, 0.6),
        Link(0.0, 0.0, -pi / 2, (-2 * pi, 2 * pi), 12, -1.852, 0.038, 0.4),
    ),
    flange=0.0996,
    gripper=Gripper(twist=0.0),
)
ARMS = {"panda": PANDA, "iiwa": IIWA, "ur5e": UR5E}
