"""The terminal and Markdown forms."""

import io
import re
import subprocess
import sys

import pytest
from analysis import tables
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.made_up import HOSTILE, outcomes, sheet, write_run
from rich.cells import cell_len
from rich.console import Console

from robotrial.analysis import analyse
from robotrial.core.records import Stopping
from robotrial.report import wording
from robotrial.report.markdown import to_markdown
from robotrial.report.terminal import print_summary

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
WORKED_EXAMPLE = sheet({"old": outcomes(60, 100), "new": outcomes(72, 100)})


def printed(summary, width=80):
    console = Console(file=io.StringIO(), width=width)
    print_summary(summary, console)
    return console.file.getvalue()


def inline_tokens(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


@pytest.fixture(params=[printed, to_markdown])
def render(request):
    return request.param


def test_rates_come_with_counts_and_intervals_and_differences_with_units(render):
    text = render(analyse([WORKED_EXAMPLE]).summary)
    assert re.search(r"old\W+60/100\W+60\.0% \(50\.2–69\.1\)", text)
    assert re.search(r"Success, pooled\W+12\.0 points \(-1\.1 to \+24\.6\)\W+0\.077\W+undec", text)
    assert re.search(r"Relative lift, pooled\W+20\.0% \(-1\.8 to \+47\.9\)", text)


def test_what_a_sheet_does_not_measure_is_left_out(render):
    text = render(analyse([WORKED_EXAMPLE]).summary)
    for absent in ("Latency", "Progress", "Collisions", "by task", "Failure", "None", "n/a"):
        assert absent not in text


def test_pooled_and_task_weighted_rates_are_labelled_apart(render):
    tasks = ["easy"] * 90 + ["hard"] * 10
    text = render(analyse([sheet({"a": outcomes(90, 100)}, task=tasks)]).summary)
    assert re.search(r"Pooled rate\W+Task-weighted", text)
    assert re.search(r"90/100\W+90\.0% \(.*\)\W+50\.0% \(", text)


def test_an_incomplete_run_says_so_and_gives_both_bounds(render, tmp_path):
    text = render(write_run(tmp_path / "lost", lost=(0, 2)).summary)
    assert "Incomplete: no outcome for 2 planned trials" in text
    assert re.search(r"old\W+2\W+20\.0%\W+30\.0%", text)
    assert "Incomplete" not in render(write_run(tmp_path / "whole").summary)


def test_latency_has_its_warm_up_apart_and_is_labelled_under_load(render, tmp_path):
    text = render(write_run(tmp_path).summary)
    assert re.search(r"old\W+3 ms\W+40 ms\W+400\W+900 ms\W+under load", text)


@pytest.mark.parametrize("width", [60, 80])
def test_many_long_names_fit_the_terminal_with_every_figure_whole(width):
    names = [f"libero_spatial-openvla-int4-ffn-only-repeat-{index}-策略" for index in range(5)]
    evidence = sheet(
        {name: outcomes(1000 + index, 2000) for index, name in enumerate(names)},
        task=["pick up the black bowl between the plate and the ramekin", "push"] * 5000,
    )
    summary = analyse([evidence]).summary
    text = printed(summary, width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert "…" not in text
    for rate in (rate for result in summary.results for rate in (result, *result.by_task)):
        assert f"{wording.percent(rate.rate)} {wording.span(rate.interval)}" in text


def test_names_cannot_drive_the_terminal(tmp_path):
    summary = write_run(tmp_path, HOSTILE[:2], HOSTILE[1:], text=HOSTILE[1]).summary
    text = printed(summary, 400)
    assert "\x1b" not in text
    assert '[bold red]$\\frac{a$ | *"x"* `y` @team #1 \\x1b[2J 策略' in text


def test_the_terminal_does_not_pay_for_the_chart_library():
    code = "import sys, robotrial.report.terminal; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_gates_come_first_in_markdown():
    markdown = to_markdown(analyse([WORKED_EXAMPLE], min_rate=0.5).summary)
    assert markdown.startswith("### Gates\n\n- **Pass.** ")


@given(
    st.sampled_from(HOSTILE) | st.text("ab1 .)-+=\\`*_[]()<>|~&#!$@;", min_size=1).map("{}z".format)
)
def test_any_name_is_plain_text_in_its_own_markdown_cell(name):
    summary = analyse([sheet({"base": [True], name: [False]})]).summary
    tokens = inline_tokens(to_markdown(summary))
    assert {token.type for token in tokens} <= {"text", "strong_open", "strong_close"}
    assert not any(re.search(r"[@#]\w", token.content) for token in tokens)
    texts = [token.content.replace("\u2060", "") for token in tokens]
    assert texts[texts.index(wording.printable(name).strip()) + 1] == "0/1"


@given(st.integers(2, 2_000_000))
def test_one_trial_among_many_is_never_rounded_away(trials):
    assert 0 < float(wording.percent(1 / trials)[:-1]) <= 50
    assert 50 <= float(wording.percent(1 - 1 / trials)[:-1]) < 100


def test_exact_ends_and_float_noise_read_plainly():
    assert wording.span((1e-17, 1 - 1e-16)) == "(0.0–100.0)"
    assert wording.span((-1e-17, float("inf")), signed=True) == "(0.0 to unbounded)"
    assert [wording.p_value(p) for p in (0.0503, 0.0497, 1e-9)] == ["0.0503", "0.0497", "<0.001"]


@pytest.mark.parametrize(("pairs", "open_size"), [(9, True), (60, False)])
def test_a_verdict_beside_an_interval_that_holds_zero_is_explained(pairs, open_size):
    stopping = Stopping(on="progress", baseline="a", budget=100)
    source = tables.run(
        tables.pairs(candidate_only=pairs),
        edit=lambda row: {"progress": 1.0 if row["success"] else 0.3},
        stopping=stopping,
    )
    text = to_markdown(analyse([source]).summary)
    assert "On progress, b is better" in text
    assert ("better (direction only)" in text) == open_size
    assert ("settles the direction but not the size" in text) == open_size
