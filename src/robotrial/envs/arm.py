"""A LeRobot `Robot` behind the environment protocol. It never calibrates, and never cuts torque."""

from __future__ import annotations

import dataclasses
import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from robotrial.core.environment import Step
from robotrial.core.errors import InputError, missing_extra, unknown
from robotrial.core.real import Hardware
from robotrial.core.spec import Array, Image, Layout, Part, Spec
from robotrial.core.user_code import explain

_TORQUE_OFF = "disable_torque_on_disconnect"


class Arm(Hardware):
    """Built without touching a device. It has no reset and no success signal: a person is both."""

    def __init__(self, kind: str, args: Mapping[str, Any], control_hz: float) -> None:
        self.robot = robot = _build(kind, args)
        seen = robot.observation_features
        self._readings = [name for name, form in seen.items() if form is float]
        self._commands = list(robot.action_features)
        degrees = {getattr(each, "use_degrees", None) for each, _ in _configs(robot.config, {})}
        unit = (
            None if (True in degrees) == (False in degrees) else "deg" if True in degrees else "%"
        )
        self.spec = Spec(
            action=Layout.of(*(_command(name, self._readings, unit) for name in self._commands)),
            state=Layout.of(*(_part(name, unit) for name in self._readings)),
            cameras={
                name: (form[0], form[1])
                for name, form in seen.items()
                if isinstance(form, tuple) and form[2:] == (3,)
            },
            control_hz=control_hz,
            hold=(0.0,) * len(self._commands),
        )
        self._observation: Mapping[str, Any] = {}

    def connect(self) -> Arm:
        for unit in _units(self.robot):
            unit.configure = partial(_configure_in_place, unit, unit.configure)
            if not hasattr(unit.config, _TORQUE_OFF) and unit is _units(unit)[-1]:
                # Nothing says what its disconnect does to torque, and LeRobot calls it on exit.
                unit.disconnect = partial(_release_cameras, unit)
        try:
            self.robot.connect(calibrate=False)
            if not self.robot.is_calibrated:
                raise InputError(
                    f"The arm {self.robot.id!r} is not calibrated, or not by the file for that "
                    "`id`. Check `id` under `env_args`, or run lerobot-calibrate."
                )
        except BaseException:
            self.close()
            raise
        return self

    def state(self) -> Array:
        """One reading of motors and cameras, which `render` then shares."""
        self._observation = self.robot.get_observation()
        return np.array([self._observation[name] for name in self._readings], dtype=np.float64)

    def render(self, camera: str) -> Image:
        frame: Image = self._observation[camera]
        return frame

    def step(self, action: Array) -> Step:
        asked = dict(zip(self._commands, action.tolist(), strict=True))
        send = self.robot.send_action if self.robot.is_connected else self._send_past_cameras
        sent = send(asked)
        return Step(np.array([sent.get(name, asked[name]) for name in asked]), success=None)

    def close(self) -> None:
        """Torque stays on, so the arm keeps its pose."""
        if self.robot.is_connected:
            self.robot.disconnect()
            return
        for unit in _units(self.robot):  # LeRobot will not disconnect what is half connected
            if hasattr(unit.config, _TORQUE_OFF) and getattr(_bus(unit), "is_connected", False):
                unit.bus.disconnect(False)
            _release_cameras(unit)

    def _send_past_cameras(self, asked: dict[str, float]) -> Mapping[str, float]:
        """LeRobot refuses any action once a camera is gone, even the one that holds the arm."""
        cameras = {unit: unit.cameras for unit in _units(self.robot) if hasattr(unit, "cameras")}
        try:
            for unit in cameras:
                unit.cameras = {}
            sent: Mapping[str, float] = self.robot.send_action(asked)
            return sent
        finally:
            for unit, own in cameras.items():
                unit.cameras = own


def _build(kind: str, args: Mapping[str, Any]) -> Any:
    try:
        import draccus
        from lerobot import cameras, robots
        from lerobot.utils.import_utils import register_third_party_plugins
    except ImportError as error:
        raise missing_extra("lerobot", error) from error
    register_third_party_plugins()
    for package in (robots, cameras):  # each type registers itself when its package is imported
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            with suppress(ImportError):
                importlib.import_module(module.name)
    kinds = sorted(set(robots.RobotConfig.get_known_choices()) - {"sim"})
    if kind not in kinds:
        raise unknown("LeRobot robot type", kind, kinds)
    try:
        config = draccus.decode(robots.RobotConfig, {**args, "type": kind})
        for each, given in _configs(config, args):
            _make_safe(each, given)
        return robots.make_robot_from_config(config)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"`env_args` does not describe a {kind}. {explain(error)}") from error


def _configs(config: Any, given: Mapping[str, Any]) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """A config and those inside it, as of two arms, each with what the study said of it."""
    yield config, given
    for name, value in vars(config).items():
        if dataclasses.is_dataclass(value):
            yield from _configs(value, given.get(name) or {})


def _make_safe(config: Any, given: Mapping[str, Any]) -> None:
    if hasattr(config, "use_degrees") and "use_degrees" not in given:
        raise InputError(
            "Set `use_degrees` under `env_args` to what the policies were trained with. LeRobot's "
            "default has changed between versions, and a mismatch gives no error."
        )
    if given.get(_TORQUE_OFF):
        raise InputError(f"`{_TORQUE_OFF}` would drop the arm at the end. Remove it.")
    if hasattr(config, _TORQUE_OFF):
        setattr(config, _TORQUE_OFF, False)


def _units(robot: Any) -> list[Any]:
    """The robot, and then any robots that it is made of."""
    from lerobot.robots import Robot

    return [robot, *(each for each in vars(robot).values() if isinstance(each, Robot))]


def _bus(unit: Any) -> Any:
    return getattr(unit, "bus", None)


def _configure_in_place(unit: Any, configure: Any) -> None:
    """LeRobot's `configure` turns torque off and on again, toward whichever goal was last set."""
    from lerobot.motors import SerialMotorsBus

    if isinstance(bus := _bus(unit), SerialMotorsBus):
        if not unit.is_calibrated or any(bus.sync_read("Torque_Enable", normalize=False).values()):
            return  # it is about to be refused, or it is holding a pose and so was configured
        here = bus.sync_read("Present_Position", normalize=False)
        bus.sync_write("Goal_Position", here, normalize=False)
    configure()


def _release_cameras(unit: Any) -> None:
    for camera in getattr(unit, "cameras", {}).values():
        with suppress(Exception):  # one that was unplugged, or never opened
            camera.disconnect()


def _part(feature: str, unit: str | None) -> Part:
    name = feature.removesuffix(".pos")
    if name == feature:
        return Part(name)
    if "gripper" in name:
        return Part(name, mode="absolute", gripper="high_opens")
    return Part(name, unit=unit, mode="absolute")


def _command(feature: str, readings: list[str], unit: str | None) -> Part:
    if feature.endswith(".pos") and feature in readings:
        part = _part(feature, unit)
        return dataclasses.replace(part, measured_by=part.name)
    if feature.endswith(".vel"):
        return Part(f"{feature.removesuffix('.vel')}_velocity", mode="delta")
    raise InputError(
        f"The robot's action {feature!r} is neither a measured position nor a velocity, so "
        "robotrial cannot hold it. Wrap the robot in a Hardware class, or use manual mode."
    )
