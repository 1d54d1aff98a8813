"""LeRobot's own SO followers, motor bus class and OpenCV camera, under the console.

Only the servos at the far end of the serial line and the capture device are simulated.
"""

import gc
import json
import time
from collections import defaultdict

import cv2
import numpy as np
import pytest
from integration.lerobot.checkpoints import ACT, STATE, save
from lerobot.motors import SerialMotorsBus
from real.cell import FakeTimer, opened

import robotrial
from robotrial import Hardware
from robotrial.core.errors import InputError
from robotrial.envs.arm import Arm

MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
IDS = range(1, 7)
MIDDLE, PER_DEGREE = 2048, 4095 / 360
CAMERA = {"type": "opencv", "index_or_path": 0, "width": 64, "height": 48, "fps": 30, "warmup_s": 1}
REACH = """
import numpy as np

class Reach:
    cameras = ("front",)

    def act(self, observation):
        assert observation.images["front"][..., 0].min() > 200, "red comes first"
        return np.tile([40, -40, 0, 0, 0, 10], (30, 1))
"""


class Servos:
    """Six STS3215s. With torque on, each goes half way to its goal whenever it is read."""

    def __init__(self):
        start = {"model_number": 777, "present_position": MIDDLE + 200, "goal_position": 0}
        limits = {"min_position_limit": 1024, "max_position_limit": 3072}
        self.registers = {each: defaultdict(int, start | limits) for each in IDS}
        self.goals, self.drops = [], 0

    def column(self, name):
        return np.array([self.registers[each][name] for each in IDS])

    def read_register_with_error(self, motor, name, retries):
        own = self.registers[motor]
        if name == "present_position" and own["torque_enable"]:
            own[name] += round((own["goal_position"] - own[name]) / 2)
        return own[name], 0

    def sync_read_register_with_error(self, motors, name, retries):
        return [self.read_register_with_error(motor, name, retries) for motor in motors]

    def write_register_with_error(self, motor, name, value, retries):
        self.registers[motor][name] = value
        return 0

    def sync_write_register(self, motors, name, values, retries):
        for motor, value in zip(motors, values, strict=True):
            self.registers[motor][name] = value
        self.goals.append((np.array(values), self.column("present_position")))

    def set_torque(self, motors, enabled, retries):
        for motor in motors:
            self.drops += self.registers[motor]["torque_enable"] and not enabled
            self.registers[motor]["torque_enable"] = int(enabled)
        return {}

    def close(self):
        pass


class Capture:
    """Stands in for cv2.VideoCapture: a noisy red picture, in OpenCV's own order."""

    plugged = True

    def __init__(self, *_):
        self.settings = {cv2.CAP_PROP_FRAME_WIDTH: 64, cv2.CAP_PROP_FRAME_HEIGHT: 48}
        self.noise = np.random.default_rng(0)

    def isOpened(self):
        return Capture.plugged

    def set(self, key, value):
        self.settings[key] = value
        return True

    def get(self, key):
        return self.settings.get(key, 30)

    def read(self):
        time.sleep(0.01)
        return True, self.noise.integers(0, 30, (48, 64, 3), np.uint8) + np.uint8([0, 0, 220])

    def release(self):
        pass


@pytest.fixture
def servos(monkeypatch, tmp_path):
    lines = defaultdict(Servos)
    monkeypatch.setattr(SerialMotorsBus, "_open_bus", lambda bus: lines[bus.port])
    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr(Capture, "plugged", True)
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("it asked to calibrate"))
    ranges = {"drive_mode": 0, "homing_offset": 0, "range_min": 1024, "range_max": 3072}
    calibration = {name: {"id": each} | ranges for each, name in zip(IDS, MOTORS, strict=True)}
    for name in ("arm", "arm_left", "arm_right"):
        (tmp_path / f"{name}.json").write_text(json.dumps(calibration))
    return lines


def arguments(tmp_path, **more):
    own = {"port": "line", "id": "arm", "calibration_dir": str(tmp_path), "use_degrees": True}
    return {key: value for key, value in (own | more).items() if value is not None}


def arm(tmp_path, kind="so101_follower", **more):
    with Hardware.unlocked():
        return Arm(kind, arguments(tmp_path, **more), 30)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "reach.py").write_text(REACH)
    limits = {name: {"low": -30, "high": 30, "step": 4} for name in MOTORS}
    return {
        "env": "lerobot:so101_follower",
        "env_args": arguments(tmp_path, cameras={"front": CAMERA}, max_relative_target=3.0),
        "policies": [f"{tmp_path / 'reach.py'}:Reach"],
        "trials": 1,
        "real": {
            "tasks": {"reach": "Reach out"},
            "control_hz": 30,
            "seconds": 1,
            "stale_after": 600,
            "limits": limits | {"gripper": {"low": 0, "high": 100, "step": 20}},
            "home": dict.fromkeys(MOTORS, 0) | {"gripper": 50},
        },
    }


def in_step_with_the_policy(cell):
    [player] = cell.desk.driver.players.values()
    cell.timer.each_tick = lambda: (cell.desk.hear("page"), player.process.answered(60))


def assert_held(line):
    goal, present = line.goals[-1]
    assert np.abs(goal - present)[:5].max() <= 1, "at the measured position"
    assert goal[5] == line.goals[-2][0][5], "with the gripper as it was"
    assert (line.drops, line.column("torque_enable").tolist()) == (0, [1] * 6)


def test_a_whole_trial_is_homed_limited_recorded_and_held(servos, study, tmp_path):
    line = servos["line"]
    with opened(study, tmp_path / "run", FakeTimer()) as cell:
        in_step_with_the_policy(cell)
        cell.desk.turn()
        assert (line.column("present_position") == MIDDLE + 200).all()
        cell.prepare()
        assert np.abs(line.column("present_position") - MIDDLE).max() <= 3
        assert cell.run()["cause"] == "time_limit"
        cell.do("score", completed=True)
    gc.collect()
    assert_held(line)
    degrees = (line.column("present_position")[:2] - MIDDLE) / PER_DEGREE
    assert degrees == pytest.approx([30, -30], abs=0.5)

    summary = robotrial.unblind(tmp_path / "run", by="first")
    assert summary.layers[3].present
    assert summary.sources[0].protocol.spec.action.parts[0].unit == "deg"
    steps = robotrial.read_steps(tmp_path / "run", 0)
    first = np.flatnonzero(steps.call >= 0)[0]
    assert steps.proposed[first, 0] == 40
    # Tighter than ours, so this is what LeRobot's own send_action says that it sent.
    assert steps.executed[first, 0] - steps.state[first, 0] == pytest.approx(3, abs=0.2)


def test_a_lerobot_checkpoint_drives_the_arm_within_its_limits(servos, study, tmp_path):
    inputs = {STATE: (6,), "observation.images.front": (3, 48, 64)}
    checkpoint = save(tmp_path / "act", "act", ACT, inputs, action=6)
    study["policies"] = {"act": f"lerobot:{checkpoint}"}
    with opened(study, tmp_path / "run", FakeTimer()) as cell:
        in_step_with_the_policy(cell)
        assert cell.run()["cause"] == "time_limit"
        cell.do("score", completed=False)
    assert_held(servos["line"])
    summary = robotrial.unblind(tmp_path / "run", by="first")
    assert summary.sources[0].policies[0].action_steps == ACT["n_action_steps"]
    steps = robotrial.read_steps(tmp_path / "run", 0)
    assert set(steps.calls.chunk_steps) == {ACT["chunk_size"]}
    # Its statistics are PushT's, so it asks for far more than the arm may do.
    assert steps.proposed[steps.call >= 0, :5].min() > 30
    assert steps.executed[:, :5].max() == 30
    assert "actions_clipped" in {finding.code for finding in summary.findings}


def test_an_unplugged_camera_holds_the_arm_and_reconnecting_keeps_it_up(servos, study, tmp_path):
    line = servos["line"]
    with opened(study, tmp_path / "run", FakeTimer()) as cell:
        in_step_with_the_policy(cell)
        ended = cell.run((0.3, lambda: setattr(Capture, "plugged", False)))
        assert ended["cause"] == "rig_fault"
        assert "emergency stop" not in ended["error"]
        # The motors could not be read without the camera, so it is the reading of one tick ago.
        assert (line.goals[-1][0][:5] != line.goals[-2][0][:5]).any()
        assert np.abs(line.goals[-1][0] - line.goals[-1][1])[:5].max() <= 3 * PER_DEGREE
        cell.do("void", reason="camera")
        Capture.plugged, sent = True, len(line.goals)
        cell.do("reconnect")
        cell.desk.turn()
        assert (cell.state()["problem"], len(line.goals)) == (None, sent)
        assert cell.run()["cause"] == "time_limit"
    assert_held(line)


def test_lerobot_alone_would_jump_on_connect_and_drop_the_arm(servos, tmp_path):
    """Shows that the simulated servos can reveal what the other tests rule out."""
    robot = arm(tmp_path).robot
    robot.config.disable_torque_on_disconnect = True
    robot.connect()
    robot.get_observation()
    assert (servos["line"].column("present_position") < MIDDLE).all()
    robot.disconnect()
    assert servos["line"].drops == 6


def test_an_uncalibrated_arm_is_refused_and_left_limp(servos, tmp_path):
    with pytest.raises(InputError, match="lerobot-calibrate"):
        arm(tmp_path, id="another").connect()
    assert not servos["line"].column("torque_enable").any()


def test_the_unit_follows_use_degrees(servos, tmp_path):
    normalised = arm(tmp_path, use_degrees=False).connect()
    assert normalised.spec.action.parts[0].unit == "%"
    assert normalised.state()[0] == pytest.approx(100 * 200 / 1024)
    normalised.close()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"use_degrees": None}, "Set `use_degrees`"),
        ({"disable_torque_on_disconnect": True}, "would drop the arm"),
        ({"prot": "line"}, "prot"),
        ({"kind": "so101_folower"}, "Did you mean 'so101_follower'"),
    ],
)
def test_unsafe_or_mistyped_settings_are_refused(servos, tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        arm(tmp_path, **more)


def test_no_device_is_opened_without_limits_or_by_another_command(servos, study, tmp_path):
    for key, message in (("limits", "Nothing moves without limits"), ("home", "real.home")):
        fields = study | {"real": study["real"] | {key: {}}}
        with (
            pytest.raises(InputError, match=message),
            opened(fields, tmp_path / "run", FakeTimer()),
        ):
            pass
    with pytest.raises(InputError):
        robotrial.run(study, out=tmp_path / "other", progress=False, workers=1)
    assert not servos


def test_both_arms_of_a_pair_keep_their_pose_and_their_torque(servos, tmp_path):
    sides = {
        f"{side}_arm_config": {"port": side, "use_degrees": True} for side in ("left", "right")
    }
    for _ in range(2):
        pair = arm(tmp_path, "bi_so_follower", port=None, use_degrees=None, **sides).connect()
        assert pair.spec.action.size == len(pair.state()) == 12
        pair.close()
    for line in servos.values():
        assert (line.column("present_position") == MIDDLE + 200).all()
        assert (line.drops, line.column("torque_enable").all()) == (0, True)
