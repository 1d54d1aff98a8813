"""Drivers as people write them, and what the loop's priority may do to the rest of the machine."""

import os
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from real.cell import mover, study

from robotrial import Step
from robotrial.rollout import clock


def one(**real):
    return study({"only": mover()}, trials=1, real=real)


def answering(arm, answer):
    """The arm moves as ever, and its step() returns `answer(action)`."""
    step = arm.step
    arm.step = lambda action: (step(action), answer(action))[1]


@pytest.mark.parametrize("answer", [None, Step(None, None), Step({"joints": 1}, None)])
def test_a_step_that_does_not_say_what_it_executed_is_the_rigs_fault(console, answer):
    cell = console(one())
    ended = cell.run((0.31, lambda: answering(cell.arm, lambda action: answer)))
    assert ended["cause"] == "rig_fault"
    assert ended["error"].startswith("The robot's step() must give")
    action, measured = cell.arm.sent[-1]
    assert action.tolist() == [*measured[:2], 0, 1]
    cell.do("void", reason="driver")
    cell.prepare()
    assert cell.state()["problem"] == ended["error"]


def test_a_reset_may_return_an_observation(console):
    cell = console(one())
    cell.arm.reset = lambda start: np.zeros(4)
    assert cell.run()["cause"] == "time_limit"


@pytest.mark.parametrize("jammed", [False, True])
def test_a_driver_that_rounds_to_its_encoder_gets_home_unless_it_is_jammed(console, jammed):
    cell = console(one(home={"joints": [30, -10], "gripper": 0.5}))
    answering(cell.arm, lambda action: Step(np.round(action / 0.088) * 0.088, None))
    if jammed:
        cell.arm.state = lambda: np.zeros(4)
    cell.prepare()
    assert cell.state()["needs_reset"] == ("in its way" in str(cell.state()["problem"])) == jammed


@pytest.mark.parametrize("motion", ["reset", "start"])
def test_a_stop_cancels_a_motion_that_was_still_waiting_its_turn(console, monkeypatch, motion):
    cell = console(one())
    cell.prepare()
    card, sent, logbook = cell.state()["current"], len(cell.arm.sent), cell.desk.logbook
    upcoming, fields = logbook.upcoming, {"ticked": 0} if motion == "start" else {}
    with monkeypatch.context() as patch:
        patch.setattr(logbook, "upcoming", lambda: (cell.desk.stop(), upcoming())[1])
        assert "Stopped before" in cell.post(motion, card, **fields).text
    cell.desk.turn()
    assert (len(cell.arm.sent), cell.arm.resets, logbook.book.takes) == (sent, 1, {})
    assert cell.run()["cause"] == "time_limit"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives the loop a priority")
def test_a_loop_that_hogs_its_core_gives_up_its_priority(monkeypatch):
    spent, asked = {"cpu": 0.0, "wall": 0.0}, []
    times = SimpleNamespace(thread_time=lambda: spent["cpu"], perf_counter=lambda: spent["wall"])
    monkeypatch.setattr(clock, "time", times)
    monkeypatch.setattr(os, "sched_setscheduler", lambda _, policy, level: asked.append(policy))
    timer, urgent = clock.Timer(), []
    with timer.punctual():
        for busy, seconds in ((0.01, 0.01), (0.1, 1), (0.9, 1), (1, 1), (0.2, 1)):
            spent.update(cpu=spent["cpu"] + busy, wall=spent["wall"] + seconds)
            timer.sleep(0, threading.Event())
            urgent.append(bool(asked[-1] & os.SCHED_FIFO))
    assert urgent == [True, True, False, False, True]
    assert not asked[-1] & os.SCHED_FIFO
    assert all(policy & os.SCHED_RESET_ON_FORK for policy in asked)
