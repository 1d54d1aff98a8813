"""A study of every kind, each with the awkward cases that its figures must get right."""

from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import polars as pl
import pytest
from analysis.tables import PROTOCOL, evidence
from offline.recordings import Oracle, jitter, wanderings, write
from real.cell import NAMES, FakeTimer, InlinePolicy, opened, study
from report.made_up import write_run
from world.wams import Carry, Planner

import robotrial
from robotrial.analysis import analyse
from robotrial.core.trial import NOMINAL, Condition
from robotrial.real import players
from robotrial.store import read_evidence
from robotrial.store.layers import read_results

EXPERT = "expert (control)"


def closed_loop(folder):
    """With delays, and trials that the rig lost, whose partners count in no difference."""
    policies = ("old", "a & b = 100%", "new")
    solves = lambda policy, start: start % 9 < (3, 5, 8)[policy] and start != policy  # noqa: E731
    return write_run(folder, policies, delays=(50,), solves=solves, lost=(0, 7, 31))


def imported(folder):
    """Policies that share most of their starts, on tasks of unequal size."""
    draw = np.random.default_rng(0)
    rows = [
        {"policy": policy, "task": "stack" if start % 3 else "pour", "start": str(start)}
        | {"success": bool(won), "failure": None if won else ("slip", "ran_out")[start % 2]}
        | {"collisions": int(draw.poisson(0.4)), "interventions": int(draw.poisson(0.1))}
        for policy, starts, rate in (("a", range(30), 0.4), ("b", range(3, 32), 0.8))
        for start in starts
        for won in [draw.random() < rate]
    ]
    return analyse([evidence("sheet.csv", rows)])


def sweep(folder):
    """Two axes and their pair. The expert loses some starts, which then do not count."""
    camera, light = (
        [Condition(f"{name} {x}", name, x, "cm", ("scene",), nominal_level=0) for x in levels]
        for name, levels in (("camera", (1, 5)), ("light", (1,)))
    )
    both = Condition("both", "camera × light", None, None, ("scene",), parts=(camera[0], light[0]))
    conditions, draw = (NOMINAL, *camera, *light, both), np.random.default_rng(1)
    rates = {
        "a": (0.9, 0.7, 0.1, 0.8, 0.4),
        "b": (0.8, 0.8, 0.6, 0.5, 0.5),
        EXPERT: (1, *[0.85] * 4),
    }
    rows = [
        {"policy": policy, "task": "push", "condition": each.name, "start": str(start)}
        | {"seed": start, "fingerprint": f"{each.name} {start}", "success": bool(won)}
        | {"failure": None if won else ("timeout", "missed_grasp")[start % 2]}
        for policy, chances in rates.items()
        for each, chance in zip(conditions, chances, strict=True)
        for start, won in enumerate(draw.random(20) < chance)
    ]
    facts = {"protocol": PROTOCOL, "layer": "simulation", "conditions": conditions}
    return analyse([evidence("sweep", rows, {EXPERT: {"control": True}}, **facts)])


def at_the_console(folder):
    """Still blind, with help, a collision, a void, a correction and a second scorer."""
    timer = FakeTimer()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(players, "PolicyProcess", partial(InlinePolicy, timer, lambda step: 0.01))
        with opened(study(trials=4, real={"seconds": 0.3}), folder, timer) as cell:
            cell.run()
            cell.do("void", reason="the cup fell over")
            cards = [cell.play(True, interventions=2), cell.play(False, collisions=3)]
            cell.finish(NAMES[1])
            cell.do("score", cards[1], completed=True, collisions=3, reason="wrong key")
            for card in cards:
                cell.do("review", card, role="scorer", by="second", success=False)
    return folder


def without_pages(work, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(import_module("robotrial.report.page"), "write_report", lambda *_: None)
        return work(**options)


def read(folder):
    return analyse([read_evidence(folder)], read_results(folder))


def real(folder):
    without_pages(robotrial.unblind, run=at_the_console(folder), by="first")
    return read(folder)


def world(folder):
    keys = {"trials": 5, "workers": 1, "progress": False, "video": "none", "out": folder}
    without_pages(robotrial.world, env=Carry, policies={"planner": Planner()}, **keys)
    return read(next(folder.rglob("manifest.json")).parent)


def layers(folder):
    """Checks, offline error and success of five checkpoints, and how well they agree."""
    episodes = wanderings(6, 12, size=1)
    dataset = write(folder / "demos", episodes).dataset
    steps = {f"step {n}": {"factors": {"training_steps": n}} for n in range(1, 6)}
    policies = [
        {"name": name, "policy": Oracle(episodes, 2, jitter(0.5 / n)), **facts}
        for n, (name, facts) in enumerate(steps.items(), 1)
    ]
    keys = {"dataset": dataset, "out": folder / "out"}
    without_pages(robotrial.check, **keys)
    without_pages(robotrial.offline, policies=policies, horizon=2, progress=False, **keys)
    rows = pl.DataFrame(
        {"policy": name, "success": trial < 4 * n - 2}
        for n, name in enumerate(steps, 1)
        for trial in range(20)
    )
    trials = replace(evidence("sim.csv", rows, steps), layer="simulation")
    return analyse([trials], read_results(folder / "out"))
