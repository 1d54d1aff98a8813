"""The record is honest, and survives double clicks, stale tabs, kills and the night."""

import json

import av
import polars as pl
import pytest
from real.cell import NAMES, mover, study

import robotrial
from robotrial.core.errors import InputError
from robotrial.store import read_evidence


def logged(folder, kind):
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return [event for event in events if event["event"] == kind]


def test_an_intervention_is_never_an_autonomous_success(console):
    cell = console(study({"only": mover()}, real={"seconds": 3}))
    cell.run(
        (0.5, lambda: cell.do("mark", kind="stage", stage=1)),
        (1.0, lambda: cell.do("mark", kind="intervention")),
        (2.0, lambda: cell.do("mark", kind="stage", stage=2)),
    )
    assert cell.state()["current"]["stage"] == 1
    assert cell.post("score", completed=True, interventions=0).status_code == 409
    cell.do("score", completed=True, interventions=1, stage=1)
    cell.play(True)
    cell.do("unblind")
    rows = read_evidence(cell.folder).trials["success", "failure", "progress"].rows()
    assert rows == [(False, "intervention", 1 / 3), (True, None, 1.0)]
    [conduct] = cell.summary().real[0].conduct
    assert (conduct.assisted, conduct.interventions_per_hour) == (1, pytest.approx(600))
    # The exact Poisson limits for a count of one are 0.0253 and 5.572.
    assert conduct.interventions_per_hour_interval == pytest.approx((15.19, 3343), rel=1e-3)
    kinds = [kind for _, kind, _ in robotrial.read_steps(cell.folder, 0).incidents]
    assert kinds == ["stage", "intervention", "stage"]


def test_a_void_needs_a_reason_is_kept_and_runs_again(console):
    cell = console(study(trials=1, real={"seconds": 0.2}))
    unlucky = cell.policy
    for _ in range(6):
        cell.run()
        assert cell.post("void", reason="  ").status_code == 422
        cell.do("void", reason="bumped the table")
    assert (cell.policy, cell.state()["current"]["attempt"]) == (unlucky, 7)
    cell.finish()
    assert "uneven_voids" not in [f.code for f in cell.summary().findings]
    cell.do("unblind")
    summary = cell.summary()
    assert {c.policy: c.voids for c in summary.real[0].conduct} == dict.fromkeys(NAMES, 0) | {
        unlucky: 6
    }
    assert [result.trials for result in summary.results] == [1, 1]
    assert "uneven_voids" in [finding.code for finding in summary.findings]
    assert len(list(cell.folder.glob("videos/*"))) == 8
    assert len(list(cell.folder.glob("voided/*"))) == 6


def test_a_correction_is_appended_and_a_late_void_reopens_the_study(console):
    cell = console(study(trials=1))
    first = cell.play(True)
    before = (cell.folder / "events.jsonl").read_bytes()
    cell.do("score", first, completed=False, failure="dropped", reason="wrong key")
    assert (cell.folder / "events.jsonl").read_bytes().startswith(before)
    assert read_evidence(cell.folder).trials["failure"][0] == "dropped"
    cell.play(True)
    assert cell.state()["phase"] == "over"
    cell.do("void", first, reason="wrong cup")
    assert (cell.state()["phase"], cell.state()["current"]["trial"]) == ("ready", 0)
    changes = [(each.kind, each.change) for each in cell.summary().real[0].amendments]
    assert changes == [("correction", "success to failure"), ("void", "scored a failure")]


def test_double_clicks_and_stale_tabs_count_nothing_twice(console):
    cell = console(study())
    cell.prepare()
    card = cell.state()["current"]
    cell.do("start", ticked=0)
    cell.do("start", ticked=0)
    cell.timer.after(0.1, lambda: cell.do("mark", kind="collision", request="once"))
    cell.timer.after(0.2, lambda: cell.do("mark", kind="collision"))
    cell.timer.after(0.9, lambda: cell.do("mark", kind="collision", request="once"))
    cell.desk.turn()
    assert cell.state()["current"]["collisions"] == 1
    cell.do("score", card, completed=True, request="verdict")
    assert "scored already" in cell.post("score", card, completed=False).text
    cell = console(study())
    cell.do("score", card, completed=True, request="verdict")
    cell.do("start", card, ticked=0)
    assert cell.post("reset", card).status_code == 409
    cell.desk.turn()
    assert cell.arm.sent == []
    assert [len(logged(cell.folder, kind)) for kind in ("began", "marked", "scored")] == [1, 1, 1]


def test_a_video_lasts_as_long_as_its_trial_and_film_never_replays(console):
    cell = console(study(trials=1))
    cell.play(True)
    sent = len(cell.arm.sent)
    with av.open(robotrial.film(cell.folder, 0)[0]) as video:
        assert video.duration / av.time_base == pytest.approx(1, abs=0.06)
    with pytest.raises(InputError, match="never replayed"):
        robotrial.film(cell.folder, 1)
    assert len(cell.arm.sent) == sent


def test_conditions_that_a_person_sets_up_are_axes_with_a_control(console):
    dim = {"axis": "light", "level": 50, "unit": "lux", "set_up": "Turn the lamp off"}
    tasks = {"cup": {"starts": ["Cup on the left", "Cup on the right"], "checklist": "Cup empty"}}
    real = {"conditions": [dim], "tasks": tasks, "seconds": 0.1}
    cell = console(study({"only": mover()}, trials=None, real=real))
    lists, ghosts = set(), []
    while (state := cell.state())["phase"] == "ready":
        lists.add(tuple(state["checklist"]))
        ghosts.append(state["reference"])
        cell.play(state["current"]["condition"] == "nominal")
    assert ("Cup on the right", "Turn the lamp off", "Cup empty") in lists
    assert ("Cup on the left", "Leave as usual: light", "Cup empty") in lists
    assert ghosts == [None, "0000000.jpg", None, "0000002.jpg"]
    cell.do("unblind")
    [effect] = cell.summary().effects
    assert (effect.axis, effect.level, effect.difference, effect.paired) == ("light", 50, -1, True)


def test_notes_stay_text_and_an_export_reads_back_as_its_study(console, tmp_path):
    cell = console(study())
    cell.run()
    cell.do("void", reason="<script>alert(1)</script>")
    cell.play(cell.policy == NAMES[1], note="=cmd()\nsecond line")
    cell.finish()
    cell.do("unblind")
    direct = robotrial.report(cell.folder)
    assert "<script>alert" not in direct.report.read_text()
    file = robotrial.export(cell.folder, tmp_path / "trials.csv")
    assert pl.read_csv(file)["note"][0] == "'=cmd()\nsecond line"
    again = robotrial.report(file, out=tmp_path / "again")
    assert (again.comparisons[0].paired, again.comparisons[0].difference) == (True, 1)
    assert again.sources[0].layer == "real"


def test_a_changed_study_is_refused_but_a_new_port_is_not(console, tmp_path):
    console(study(env_args={"port": str(tmp_path / "a")})).play(True)
    assert console(study(env_args={"port": str(tmp_path / "b")})).state()["done"] == 1
    with pytest.raises(InputError, match="Adding trials"):
        console(study(trials=5))
    with pytest.raises(InputError, match="different study"):
        console(study({NAMES[0]: mover(speed=3), NAMES[1]: mover(speed=2, chunk=4)}))
    assert console(None).state()["phase"] == "no_robot"
