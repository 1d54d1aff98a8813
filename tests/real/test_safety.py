"""Each rule that holds the arm, with its fault planted. The clock is the test's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from real.cell import DEVICES, LIMITS, mover, study
from real.devices import ToyArm

import robotrial
from robotrial.core.errors import InputError
from robotrial.core.real import Limit
from robotrial.real.limits import Envelope

TICK = 0.05


def one(real=None, **args):
    return study({"only": mover(**args)}, trials=1, real=real)


def assert_held(arm):
    """At the measured joints, with no motion of the slide, and the grip as it was."""
    action, measured = arm.sent[-1]
    assert measured[0] > 0, "it was never moving"
    assert action[:2] == pytest.approx(measured[:2])
    assert action[2:].tolist() == [0.0, 1.0]


def unblinded(cell):
    cell.do("score", completed=False)
    cell.do("unblind")
    return cell.summary(), robotrial.read_steps(cell.folder, 0)


def test_a_healthy_trial_raises_no_alarm_and_ends_in_a_hold(console):
    cell = console(one())
    ended = cell.run()
    assert (ended["cause"], ended["steps"], ended["ticks_on_time"]) == ("time_limit", 20, 19)
    assert_held(cell.arm)
    summary, steps = unblinded(cell)
    [conduct] = summary.real[0].conduct
    assert (conduct.holds, conduct.clipped_share, conduct.waiting_share) == ({}, 0, 0)
    assert conduct.control_hz == pytest.approx(20)
    assert (steps.proposed == steps.executed).all()
    assert not [finding for finding in summary.findings if finding.severity != "note"]


def test_nothing_moves_or_resets_until_the_operator_asks(console):
    cell = console(one(real={"checklist": ["Area clear"]}))
    for _ in range(3):
        cell.desk.turn()
    assert "Reset the robot first" in cell.post("start", ticked=1).text
    assert (cell.arm.sent, cell.arm.resets) == ([], 0)
    cell.prepare()
    assert "checklist" in cell.post("start", ticked=0).text
    cell.desk.turn()
    assert cell.arm.resets == 1
    assert [action.tolist() for action, _ in cell.arm.sent] == [[0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({}, "lacks joints, slide, gripper"),
        (LIMITS | {"elbow": LIMITS["joints"]}, "Unknown part"),
        (LIMITS | {"joints": {"low": -1, "high": 1}}, "needs `real.limits`"),
        (LIMITS | {"joints": {"low": None, "high": None, "step": 1}}, "needs numbers"),
        (LIMITS | {"joints": {"low": 1, "high": -1, "step": 1}}, "above its `high`"),
        (LIMITS | {"joints": {"low": [0, 0, 0], "high": 1, "step": 1}}, "3 numbers, not 2"),
        (LIMITS | {"joints": {"low": 0, "high": 1, "step": float("inf")}}, "finite"),
    ],
)
def test_a_robot_without_whole_limits_is_refused(console, limits, message):
    with pytest.raises(InputError, match=message):
        console(one(real={"limits": limits}))


def test_a_wild_action_is_clipped_and_shown_against_what_was_proposed(console):
    limits = LIMITS | {
        "joints": {"low": -20, "high": [20, 10], "step": 5},
        "slide": {"low": 0, "high": 0.055, "step": 0.01},
    }
    cell = console(one(real={"limits": limits}, speed=1000))
    cell.run()
    summary, steps = unblinded(cell)
    assert (steps.proposed[:, 0] >= 1000).all()
    assert np.abs(steps.executed[:, :2] - steps.state[:, :2]).max() == 5
    assert steps.executed.max(axis=0)[:3].tolist() == [20, 10, 0.01]
    assert cell.arm.position[2] == pytest.approx(0.055)
    assert steps.incidents == ((0, "clipped", "joints[0], joints[1], slide"),)
    assert summary.real[0].conduct[0].clipped_share == 1
    assert "actions_clipped" in [finding.code for finding in summary.findings]


@given(st.lists(st.floats(-1e9, 1e9), min_size=8, max_size=8))
def test_no_action_steps_too_far_or_further_out_of_range(numbers):
    asked, state = np.array(numbers[:4]), np.array(numbers[4:]) % 400 - 200
    envelope = Envelope(ToyArm.spec, {name: Limit(**each) for name, each in LIMITS.items()})
    safe = envelope.clip(asked, state, None)
    assert np.abs(safe[:2] - state[:2]).max() <= 5 + 1e-9
    assert (np.abs(safe[:2]) <= np.maximum(90, np.abs(state[:2]))).all()
    assert abs(safe[2]) <= 0.01
    assert abs(state[2] + safe[2]) <= max(0.5, abs(state[2])) + 1e-12


@pytest.mark.parametrize("fault", ["nan", "raise"])
def test_a_policys_fault_holds_the_arm_and_is_a_failure(console, fault):
    cell = console(one(fault=fault))
    assert cell.run()["cause"] == "policy_fault"
    assert np.isfinite([action for action, _ in cell.arm.sent]).all()
    assert_held(cell.arm)
    assert cell.post("score", completed=True).status_code == 409
    summary, _ = unblinded(cell)
    assert summary.results[0].failures == {"policy_error": 1}
    assert summary.real[0].conduct[0].holds == {"policy_fault": 1}


def test_the_stop_key_holds_the_arm_before_the_next_tick(console):
    cell = console(one())
    ended = cell.run((0.51, lambda: cell.do("stop")))
    assert (ended["cause"], ended["steps"]) == ("operator", 12)
    assert ended["seconds"] == pytest.approx(0.51)
    assert_held(cell.arm)
    assert unblinded(cell)[1].incidents == ((11, "held", "operator"),)


def test_a_lost_console_holds_the_arm_even_if_another_tab_is_open(console):
    cell = console(one(real={"seconds": 10}))

    def switch_tabs():
        cell.timer.each_tick = lambda: cell.get("pulse?page=another")

    ended = cell.run((1.01, switch_tabs))
    assert ended["cause"] == "console_lost"
    assert ended["seconds"] == pytest.approx(2.5, abs=1.1 * TICK)
    assert_held(cell.arm)


def test_a_late_policy_holds_the_arm_where_it_was_measured_and_then_goes_on(console):
    cell = console(one(), latency=lambda step: 0.3 if step == 5 else 0.0)
    assert cell.run()["cause"] == "time_limit"
    summary, steps = unblinded(cell)
    assert (steps.call[5:11] == -1).all()
    assert (steps.executed[5:11] == [*steps.state[5, :2], 0, 1]).all()
    assert steps.call[11] >= 0
    assert "policy_late" in [finding.code for finding in summary.findings]


def test_a_hold_does_not_follow_an_arm_that_sags(console):
    cell = console(one(), latency=lambda step: 0.3 if step == 5 else 0.0)

    def sag():
        cell.arm.position = cell.arm.position - [1, 1, 0, 0]

    cell.run((0.31, sag))
    steps = unblinded(cell)[1]
    assert steps.state[7, 0] < steps.state[5, 0] == steps.executed[7, 0]


def test_a_policy_that_stays_silent_ends_the_trial(console):
    cell = console(one(real={"seconds": 10}), latency=lambda step: 99 if step == 5 else 0.0)
    ended = cell.run()
    assert ended["cause"] == "policy_fault"
    assert ended["seconds"] == pytest.approx(5 * TICK + 2, abs=1.1 * TICK)
    assert_held(cell.arm)


def test_inference_overlaps_motion_and_the_first_chunk_is_played_from_its_start(console):
    cell = console(one(real={"seconds": 3}, chunk=10), latency=lambda step: 0.1)
    ended = cell.run()
    summary, steps = unblinded(cell)
    assert steps.call[:3].tolist() == [-1, -1, 0]
    assert (steps.proposed[2] == steps.calls.chunks[0]).all()
    assert (steps.call[2:] >= 0).all()
    assert ended["ticks_on_time"] == ended["ticks"]
    assert summary.real[0].conduct[0].latency_ms.p99 == 100


def test_a_slow_policy_without_chunks_still_gets_every_action_executed(console):
    cell = console(one(), latency=lambda step: 0.1)
    cell.run()
    steps = unblinded(cell)[1]
    assert steps.call[:9].tolist() == [-1, -1, 0, -1, -1, 1, -1, -1, 2]


def break_camera(cell):
    def unplugged(camera):
        raise OSError("no such device")

    cell.arm.render = unplugged


def freeze_camera(cell):
    frame = cell.arm.render("front")
    cell.arm.render = lambda camera: frame


def stall_once(cell):
    def slow():
        del cell.arm.state
        cell.timer.time += 0.6
        return cell.arm.position

    cell.arm.state = slow


def garble_once(cell):
    def garbled():
        del cell.arm.state
        return np.full(4, np.nan)

    cell.arm.state = garbled


@pytest.mark.parametrize(
    ("plant", "cause", "message"),
    [
        (break_camera, "rig_fault", "no such device"),
        (freeze_camera, "stale_observation", "'front' has frozen"),
        (stall_once, "stale_observation", "over 0.5 s"),
        (garble_once, "rig_fault", "finite numbers"),
    ],
)
def test_a_bad_observation_holds_the_arm(console, plant, cause, message):
    cell = console(one(real={"seconds": 5}))
    ended = cell.run((0.31, lambda: plant(cell)))
    assert ended["cause"] == cause
    assert message in ended["error"]
    assert ended["seconds"] < 1
    assert_held(cell.arm)
    assert cell.state()["current"]["filmed"]


def test_a_broken_device_is_left_alone_until_the_operator_reconnects(console):
    cell = console(one())
    cell.run((0.31, lambda: break_camera(cell)))
    cell.do("void", reason="camera unplugged")
    broken = cell.arm
    del broken.render
    cell.desk.turn()
    assert "no such device" in cell.state()["problem"]
    assert "Reconnect first" in cell.post("reset").text
    cell.do("reconnect")
    cell.desk.turn()
    assert cell.arm is not broken
    assert (cell.state()["problem"], cell.arm.sent) == (None, [])
    assert cell.run()["attempt"] == 2


def test_an_interrupt_in_the_loop_holds_the_arm(console):
    cell = console(one())

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cell.run((0.31, interrupt))
    assert_held(cell.arm)


def test_a_hold_that_cannot_be_sent_calls_for_the_emergency_stop(console):
    cell = console(one())
    ended = cell.run((0.31, lambda: setattr(cell.arm, "step", None)))
    assert "use its emergency stop" in ended["error"]


def test_going_home_is_slow_and_obeys_the_stop_key(console):
    cell = console(one(real={"home": {"joints": [30, -10], "gripper": 0.5}}))
    cell.do("reset")
    cell.timer.after(0.21, lambda: cell.do("stop"))
    cell.desk.turn()
    assert 0 < cell.arm.position[0] < 10
    assert cell.state()["needs_reset"]
    cell.prepare()
    assert cell.arm.position == pytest.approx([30, -10, 0, 0.5], abs=0.01)
    assert np.diff([action[0] for action, _ in cell.arm.sent]).max() <= 1.25
    assert cell.arm.resets == 0


@pytest.mark.parametrize("command", ["run", "latency", "check_environment"])
def test_no_other_command_can_build_a_real_robot(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = {"env": f"{DEVICES}:ToyArm", "policy": "idle"}
    calls = {
        "run": lambda: robotrial.run(**keys, workers=1, progress=False),
        "latency": lambda: robotrial.latency(**keys),
        "check_environment": lambda: robotrial.check_environment(ToyArm),
    }
    with pytest.raises(InputError, match="only `robotrial real` may move"):
        calls[command]()


def test_a_class_that_other_commands_could_move_is_not_taken_for_a_robot(console):
    with pytest.raises(InputError, match="derived from Hardware"):
        console(study(env=f"{DEVICES}:Mover"))
