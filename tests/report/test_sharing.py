"""The single file, and the tables and figures for a paper."""

import inspect
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from urllib.parse import parse_qs
from xml.etree import ElementTree

import polars as pl
import pytest
from real.cell import NAMES
from report import studies
from report.made_up import HOSTILE, outcomes, sheet, write_run
from typer.testing import CliRunner

import robotrial
from robotrial.analysis import analyse
from robotrial.cli import app
from robotrial.core.errors import InputError
from robotrial.core.records import ProtocolRecord
from robotrial.report import latex, single_file
from robotrial.report.page import write_report
from robotrial.report.paper import write_paper
from robotrial.report.single_file import write_single_file
from robotrial.report.table import Cell, Table

WORKED_EXAMPLE = analyse([sheet({"old": outcomes(60, 100), "new": outcomes(72, 100)})])


def packed(analysis, path):
    write_single_file(analysis, path)
    page = path.read_text(encoding="utf-8")
    films = json.loads(re.search(r'id="trial-data">(.*?)</script>', page, re.DOTALL)[1])["films"]
    return page, set(map(int, films))


def texts(folder):
    return {file.name: file.read_text(encoding="utf-8") for file in folder.rglob("*.*")}


def test_past_the_limit_the_sample_loses_its_last_starts_whole_and_says_so(tmp_path, monkeypatch):
    analysis = write_run(tmp_path / "run", filmed=lambda *_: True)
    # The third start is large, and the fourth would fit in its place.
    with (tmp_path / "run" / "videos" / "0000017.mp4").open("ab") as video:
        video.write(bytes(300_000))
    page, films = packed(analysis, tmp_path / "one.html")
    assert (len(films), 'id="notice"' in page) == (40, False)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    monkeypatch.setattr(single_file, "LIMIT", 300_000)
    page, films = packed(analysis, tmp_path / "one.html")
    assert len(page.encode()) <= 300_000
    assert films == {8, 9, 10, 11}
    assert "leaves out 36 of 40 trial videos. Of the random sample it holds 2 of 4 starts" in page
    assert re.search(
        r'data-row="16">\s*<span class="blank">left out for size.*?failure', page, re.S
    )


def test_a_file_filled_to_its_limit_stays_under_it(tmp_path, monkeypatch):
    analysis = write_run(tmp_path / "run", filmed=lambda *_: True)
    limit = len(packed(analysis, tmp_path / "one.html")[0].encode()) - 1
    monkeypatch.setattr(single_file, "LIMIT", limit)
    page, films = packed(analysis, tmp_path / "one.html")
    assert len(page.encode()) <= limit
    assert 30 < len(films) < 40


def test_what_is_passed_on_holds_no_secret_and_the_same_figures(tmp_path):
    name = "openpi://me:hunter2@robot.lab:8000"
    error = ["401 for key sk-0123456789 at /act?token=abc&x=1 with Bearer xyzzy"] * 8

    def source(name, key, pin):
        arguments = {"api_key": key, "arm": {"password": pin}, "size": 224}
        protocol = ProtocolRecord(environment="lab", environment_args=arguments)
        return replace(
            sheet({name: outcomes(6, 8)}, f"{len(key)}.csv", error=error), protocol=protocol
        )

    analysis = analyse([source(name, "sk-0123456789", 98761), source("b", "tiny1", 98761)])
    secrets = ("hunter2", "sk-0123456789", "token=abc", "xyzzy", "98761", "tiny1")
    write_report(analysis, tmp_path / "own.html")
    assert all(secret in (tmp_path / "own.html").read_text("utf-8") for secret in secrets)
    write_paper(analysis, tmp_path / "out")
    page, _ = packed(analysis, tmp_path / "out" / "one.html")
    shared = "".join(texts(tmp_path / "out").values())
    assert [secret for secret in secrets if secret in shared] == []
    assert "openpi://(hidden)@robot.lab:8000" in page
    assert "224" in page
    assert page.count(">6/8<") == 2


def test_a_blind_study_stays_blind_in_what_is_passed_on(tmp_path):
    run = studies.at_the_console(tmp_path / "run")
    forms = {"single_file": tmp_path / "out" / "one.html", "paper": tmp_path / "out"}
    robotrial.report(run, **forms)
    shared = "".join(texts(tmp_path / "out").values())
    assert "data:video/mp4" in shared
    for sealed in (*NAMES, "Mover", "data:text/javascript", "Latency P50"):
        assert sealed not in shared
    studies.without_pages(robotrial.unblind, run=run, by="first")
    page, _ = packed(studies.read(run), forms["single_file"])
    assert all(shown in page for shown in (*NAMES, "data:text/javascript", "Latency P50"))


def test_tables_keep_their_counts_and_intervals(tmp_path):
    write_paper(WORKED_EXAMPLE, tmp_path)
    files = texts(tmp_path)
    assert r"old & 60/100 & 60.0\% (50.2--69.1) \\" in files["success.tex"]
    assert r"+12.0 points ($-$1.1 to +24.6) & 0.077 & undecided \\" in files["new-vs-old.tex"]
    assert "| old | 60/100 | 60.0% (50.2–69.1) |" in files["tables.md"]


def test_a_forest_file_draws_each_difference_where_its_axis_says(tmp_path):
    write_paper(WORKED_EXAMPLE, tmp_path)
    figure = ElementTree.parse(tmp_path / "comparisons.svg")
    ticks = {each.text: float(each.get("x")) for each in figure.iterfind("{*}text")}
    [bar] = (each for each in figure.iterfind("{*}line") if each.get("stroke-width") == "1.5")
    places = figure.find("{*}circle").get("cx"), bar.get("x1"), bar.get("x2")
    points = [20 * (float(x) - ticks["0"]) / (ticks["+20"] - ticks["0"]) for x in places]
    assert points == pytest.approx([12, -1.1, 24.6], abs=0.06)


def test_every_figure_of_the_page_is_a_file_with_real_text_and_fixed_colours(tmp_path):
    analysis = write_run(tmp_path / "run", HOSTILE[:2], HOSTILE[1:], delays=(50,), lost=(0,))
    write_report(analysis, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    write_paper(analysis, tmp_path / "paper")
    files = texts(tmp_path / "paper")
    figures = {name: text for name, text in files.items() if name.endswith(".svg")}
    assert len(figures) == page.count('class="chart"') + page.count('class="table forest"') + 1
    assert not any("var(" in text for text in figures.values())
    labels = {
        name: ElementTree.fromstring(text).findall(".//{*}text") for name, text in figures.items()
    }
    assert HOSTILE[0] in [label.text for label in labels["success-against-delay.svg"]]
    assert "Incomplete: no outcome for 1 planned trial" in files["success.tex"]


def test_only_untouched_files_of_an_earlier_call_are_replaced_or_removed(tmp_path):
    write_paper(WORKED_EXAMPLE, tmp_path)
    shutil.copy(tmp_path / "success.tex", tmp_path / "copy.tex")
    (tmp_path / "main.tex").write_text("mine")
    other = analyse([sheet({"old": outcomes(1, 2)})])
    write_paper(other, tmp_path)
    assert set(texts(tmp_path)) == {
        "success.tex",
        "success.svg",
        "tables.md",
        "copy.tex",
        "main.tex",
    }
    edited = (tmp_path / "success.tex").read_text("utf-8").replace("old", "Ours")
    (tmp_path / "success.tex").write_text(edited, "utf-8")
    before = texts(tmp_path)
    with pytest.raises(InputError, match=r"success\.tex exists"):
        write_paper(WORKED_EXAMPLE, tmp_path)
    assert texts(tmp_path) == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--single-file mine.html", "mine.html exists"),
        ("--out mine.html", "mine.html exists"),
        ("--markdown a.csv", "a.csv exists"),
        ("--single-file a.csv", "HTML"),
        ("--paper a.csv", "is a file"),
        ("--out r.html --single-file r.html", "ordinary page"),
    ],
)
def test_no_output_takes_the_place_of_another_file(tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("policy,success\na,1\nb,0\n")
    (tmp_path / "mine.html").write_text("<title>Mine</title>")
    before = texts(tmp_path)
    assert words in str(CliRunner().invoke(app, ["report", "a.csv", *flags.split()]).exception)
    assert texts(tmp_path) == before


def test_both_commands_write_every_form_and_can_be_run_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"policy": ["a", "b"], "success": [1, 0]}).write_csv("a.csv")
    for command in ("report", "compare"):
        words = f"{command} a.csv --single-file one.html --paper paper --markdown pr.md"
        result = CliRunner().invoke(app, words.split())
        assert result.output.endswith("Single file: one.html\nPaper: paper\n")
        assert next(iter(inspect.signature(getattr(robotrial, command)).parameters)) == "sources"
    assert (tmp_path / "paper" / "b-vs-a.tex").is_file()


def test_a_disagreement_with_the_robot_leads_to_the_trials_of_both_layers(tmp_path):
    def source(layer, a, b):
        trials = sheet({"a": outcomes(a, 50), "b": outcomes(b, 50)}, layer)
        return replace(trials, layer=layer)

    write_report(
        analyse([source("simulation", 45, 10), source("real", 10, 45)]), tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    address = re.search(r'<dd class="conflicts">.*?#trials\?(.*?)"', page, re.DOTALL)[1]
    names = {f"{name} ({layer})" for name in "ab" for layer in ("simulation", "real")}
    assert set(parse_qs(unescape(address))["policy"]) == names


NAMES_IN_LATEX = (r"\input{x} 50% a_b & $c$ #1", "[x] *y* ~z^ <a|b> --flag", '"q" `t`')


def test_users_text_is_escaped_in_latex():
    assert latex.escape(NAMES_IN_LATEX[0]) == r"\textbackslash{}input\{x\} 50\% a\_b \& \$c\$ \#1"
    assert latex.escape("[a] --b\n\x00") == r"{[}a{]} -{}-b \textbackslash{}x00"


def test_a_large_table_becomes_several_floats_and_loses_no_cell():
    rows = tuple(tuple(Cell(f"c{row}x{column}y") for column in range(9)) for row in range(51))
    text = latex.to_latex(Table("Many", rows[0], rows[1:]), "many")
    assert (text.count(r"\begin{table}"), text.count(r"\label{")) == (4, 1)
    assert all(cell.text in text for row in rows for cell in row)


def test_the_tables_compile(tmp_path, missing):
    if not shutil.which("pdflatex"):
        missing("no pdflatex on PATH")
    write_paper(analyse([sheet(dict.fromkeys(NAMES_IN_LATEX, outcomes(3, 4)))]), tmp_path)
    tables = "".join(rf"\input{{{file.name}}}" for file in tmp_path.glob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "main.tex").write_text(rf"{preamble}\begin{{document}}{tables}\end{{document}}")
    words = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
