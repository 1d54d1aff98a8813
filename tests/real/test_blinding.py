"""Until the logged unblinding, nothing that is shown or written maps a trial to a policy."""

import io
import json
from collections import Counter

import polars as pl
import pytest
from real.cell import NAMES, mover, study
from typer.testing import CliRunner

import robotrial
from robotrial.api.study_file import assemble_study
from robotrial.cli import app
from robotrial.core.errors import InputError
from robotrial.real.design import secret_plan, settle
from robotrial.store import RunWriter, read_evidence

TELLTALES = (*NAMES, "telltale", "Mover")


def readable(folder):
    """Every file but the manifest, which lists the policies and knows nothing of trials."""
    for file in folder.rglob("*"):
        content = file.read_bytes() if file.is_file() and file.name != "manifest.json" else b""
        if content[:4] == b"PAR1":
            content = pl.read_parquet(io.BytesIO(content)).write_json().encode()
        yield str(file.relative_to(folder)).encode() + content


def leaks(contents):
    return {word for content in contents for word in TELLTALES if word.encode() in content}


def test_no_response_command_output_or_file_tells_until_unblinding(console, tmp_path, capfd):
    policies = {
        NAMES[0]: mover(fault="raise", at=1, says=NAMES[0]),
        NAMES[1]: mover(chunk=40, says=NAMES[1]),
    }
    cell = console(
        study(policies, real={"seconds": 3000, "patience": 3000}, timeout=3000), inline=False
    )
    while cell.state()["phase"] == "ready":
        policy, moved = cell.policy, len(cell.arm.sent)

        def stop_once_moving(policy=policy, moved=moved):
            cell.desk.hear("page")
            cell.desk.driver.players[policy].process.answered(60)
            if len(cell.arm.sent) > moved + 6:
                cell.desk.stop()

        cell.timer.each_tick = stop_once_moving
        cell.play(policy == NAMES[1])
    assert cell.get("run/report.html").status_code == 200
    console.close()

    run, shown = str(cell.folder), []
    for words in (
        ["report", run],
        ["report", run, "--json"],
        ["report", run, "--markdown", "-", "--out", str(tmp_path / "elsewhere")],
        ["report", run, "--baseline", "wrong"],
        ["compare", run],
        ["export", run, str(tmp_path / "trials.csv")],
        ["export", run, str(tmp_path / "trials.parquet")],
        ["film", run, "--failures"],
        ["film", run, "--policy", "wrong"],
    ):
        result = CliRunner().invoke(app, words)
        assert result.exit_code == 0 or isinstance(result.exception, InputError)
        shown.append(f"{result.output}{result.exception}".encode())
    with pytest.raises(InputError, match="sealed"):
        robotrial.read_steps(run, 0)
    terminal = "".join(capfd.readouterr()).encode()
    assert leaks([*cell.heard, *shown, terminal, *readable(tmp_path)]) == set()
    blind = read_evidence(cell.folder).trials
    assert blind.select("calls", "latency_ms", "warmup_ms", "error").null_count().row(0) == (4,) * 4
    assert "latency" not in (cell.folder / "events.jsonl").read_text()
    [pooled] = robotrial.report(run).results
    assert (pooled.successes, pooled.trials, pooled.distinct_starts) == (2, 4, 2)

    summary = robotrial.unblind(run, by="first")
    assert {each.policy: each.successes for each in summary.results} == {NAMES[0]: 0, NAMES[1]: 2}
    assert summary.comparisons[0].paired
    assert [layer.number for layer in summary.layers if layer.present] == [4]
    assert leaks(readable(cell.folder)) >= {*NAMES, "telltale"}
    for trial, policy in pl.read_parquet(cell.folder / "plan.parquet")["trial", "policy"].rows():
        assert policy in (cell.folder / f"output/{trial:07d}-1.txt").read_text()
    assert not (cell.folder / "sealed").exists()


def test_the_order_is_balanced_and_does_not_follow_from_the_seed():
    conditions = [{"axis": "cup", "level": "glass"}]
    settled = settle(assemble_study(study(trials=400, real={"conditions": conditions})))
    one, other = secret_plan(*settled), secret_plan(*settled)
    assert one["start", "seed"].equals(other["start", "seed"])
    assert one.n_unique(["start", "condition", "policy"]) == len(one) == 1600
    assert (one["condition"][::2] == one["condition"][1::2]).all()
    # Each bound is seven standard deviations out.
    assert 300 < (one["policy"][::2] == other["policy"][::2]).sum() < 500
    assert 300 < Counter(one["policy"][::2])[NAMES[0]] < 500
    assert 130 < Counter(one["condition"][::4])["nominal"] < 270


def test_the_next_day_keeps_the_order_and_every_attempt_has_its_own_code(console):
    cell = console(study(trials=30))
    order, first = [trial.policy for trial in cell.desk.logbook.trials], cell.play(True)
    cell = console(study(trials=30))
    assert [trial.policy for trial in cell.desk.logbook.trials] == order
    assert cell.state()["history"][0]["code"] == first["code"]
    assert len({cell.desk.logbook.code((trial, 1)) for trial in range(60)}) > 55


def test_an_early_stop_says_only_that_the_study_is_over_and_a_correction_can_undo_it(console):
    cell = console(study(trials=30, stop_early="success", real={"seconds": 0.1}))
    cell.finish()
    state = cell.state()
    assert state["phase"] == "over"
    assert state["done"] == state["total"] < 30
    assert not cell.summary().comparisons
    assert leaks([*cell.heard, *readable(cell.folder)]) == set()

    won = next(card for card in state["history"] if card["success"])
    cell.do("score", won, completed=False, reason="the cup fell")
    assert (cell.state()["phase"], cell.state()["total"]) == ("ready", 60)
    cell.finish()
    cell.do("unblind")
    [comparison] = cell.summary().comparisons
    assert (comparison.verdict, 2 * comparison.stopped_after) == ("better", cell.state()["done"])


def test_after_unblinding_trials_are_refused_and_corrections_are_flagged(console):
    cell = console(study())
    first, upcoming = cell.play(False), cell.state()["current"]
    assert "Give a reason" in cell.post("unblind").text
    cell.do("unblind", reason="the arm broke")
    assert cell.post("reset", upcoming).status_code == 409
    assert cell.post("void", first, reason="unlucky").status_code == 409
    assert cell.post("review", first, role="scorer", by="second", success=True).status_code == 409
    assert "corrected_after_unblinding" not in [f.code for f in cell.summary().findings]
    cell.do("score", first, completed=True, reason="looked again")
    summary = cell.summary()
    assert "corrected_after_unblinding" in [finding.code for finding in summary.findings]
    assert (summary.complete, summary.real[0].unblinded.reason) == (False, "the arm broke")
    assert console(study()).desk.driver is None


def test_an_unblinding_that_is_cut_short_is_logged_once_and_can_be_finished(console, monkeypatch):
    cell = console(study(trials=1))
    cell.finish()
    console.close()
    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "put_table", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            robotrial.unblind(cell.folder, by="first")
    assert len(robotrial.unblind(cell.folder, by="second").results) == 2
    log = [json.loads(line) for line in (cell.folder / "events.jsonl").read_text().splitlines()]
    assert [event["by"] for event in log if event["event"] == "unblinded"] == ["first"]
    assert Counter(event["event"] for event in log)["rollout"] == 2


def test_a_second_scorer_sees_no_verdict_and_the_report_gives_the_agreement(console):
    cell = console(study(trials=3))
    cell.finish()
    verdicts = {card["trial"]: card["success"] for card in cell.state()["history"]}
    assert cell.get("state?by=First", "scorer").json()["left"] == 0
    while card := cell.get("state?by=second", "scorer").json()["next"]:
        assert (card["score"], card["success"], card["ended"]) == (None, None, None)
        assert cell.get(f"run/videos/{card['trial']:07d}-1.mp4", "scorer").content[4:8] == b"ftyp"
        success = verdicts[card["trial"]] != (card["trial"] == 0)
        cell.do("review", card, role="scorer", by="second", success=success)
        assert (
            cell.post("review", card, role="scorer", by="second", success=True).status_code == 409
        )
    # Giving in to the second scorer afterwards does not improve the agreement.
    cell.do("score", {"trial": 0, "attempt": 1}, completed=not verdicts[0], reason="persuaded")
    [agreement] = cell.summary().real[0].agreement
    assert (agreement.trials, agreement.agreed, agreement.disputed) == (6, 5, (0,))
    assert agreement.kappa == pytest.approx((5 / 6 - 1 / 2) / (1 - 1 / 2))
