"""The page and its files as written. tests/integration/browser opens them."""

import json
import re
import warnings
from dataclasses import replace
from urllib.parse import unquote

import matplotlib
import polars as pl
import pytest
from report.made_up import HOSTILE, outcomes, sheet, write_run

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.report import beside, charts, curves, gallery, provenance, trial_list
from robotrial.report.page import write_report


def written(analysis, path):
    """The page's main element, and its trial data."""
    write_report(analysis, path)
    page = path.read_text(encoding="utf-8")
    data = re.search(r'id="trial-data">(.*?)</script>', page, re.DOTALL)[1]
    return page[page.index("<main>") : page.index("</main>")], json.loads(data)


def files_of(data, folder):
    return [folder / unquote(address) for film in data["films"].values() for address in film]


def sections(main):
    return re.findall(r'<section id="(\w+)"', main)


def test_a_run_has_every_section_and_a_sheet_only_those_with_something_to_show(tmp_path):
    main, _ = written(write_run(tmp_path / "run", delays=(100,)), tmp_path / "run.html")
    assert " ".join(sections(main)) == (
        "overview comparisons tasks conditions progress failures latency trials evidence provenance"
    )
    assert main.count(">missing<") == 3
    main, data = written(analyse([sheet({"a": outcomes(3, 4)})]), tmp_path / "sheet.html")
    assert sections(main) == ["overview", "trials", "evidence", "provenance"]
    assert "a scores 3/4 (75%, 95% interval 30.1 to 95.4)." in main
    assert "None" not in main
    assert re.search(r"GPU</th><td><span[^>]*>unknown<", main)
    assert "progress" not in data["columns"]
    assert not (tmp_path / "sheet_files").exists()


def test_the_sample_is_the_same_starts_whatever_the_outcomes(tmp_path):
    def rows(name, solves):
        analysis = write_run(tmp_path / name, solves=solves, filmed=lambda *_: True)
        lineups = gallery.random_sample(analysis)
        return [(lineup.label, [clip.row for clip in lineup.clips]) for lineup in lineups]

    assert rows("a", lambda policy, start: start == 2) == rows(
        "b", lambda policy, start: start != 2
    )
    assert rows("c", lambda *_: False) == [
        ("pick, start 2", [8, 9]),
        ("push, start 2", [10, 11]),
        ("pick, start 4", [16, 17]),
        ("push, start 4", [18, 19]),
    ]


def test_a_sampled_trial_that_left_no_video_keeps_its_place(tmp_path):
    main, _ = written(write_run(tmp_path, lost=(8,)), tmp_path / "report.html")
    assert re.search(r'data-row="8">\s*<span class="blank">no video.*?unscored', main, re.DOTALL)


def test_disagreements_are_marked_as_selected_or_come_with_the_way_to_film_them(tmp_path):
    main, _ = written(write_run(tmp_path / "both"), tmp_path / "both.html")
    assert "selected on outcome" in main
    assert "--film" not in main
    one_side = write_run(tmp_path / "one", filmed=lambda policy, start: policy == 0)
    main, _ = written(one_side, tmp_path / "one.html")
    assert "selected on outcome" not in main
    assert "--film" in main
    assert "solved by old alone: 0; by new alone: 12." in re.sub("<.*?>", "", main)


def test_videos_are_linked_inside_the_run_and_copied_outside(tmp_path):
    analysis = write_run(tmp_path / "run")
    _, inside = written(analysis, tmp_path / "run" / "pages" / "report.html")
    assert inside["films"]["8"][0] == "../videos/0000008.mp4"
    assert not list((tmp_path / "run" / "pages").rglob("*.mp4"))
    _, outside = written(analysis, tmp_path / "out" / "a #1?.html")
    files = files_of(outside, tmp_path / "out")
    assert len(files) == 16
    assert set(files) == set((tmp_path / "out" / "a #1?_files").iterdir())


def test_past_the_limit_only_the_galleries_videos_are_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(beside, "MOST_COPIED", 2)
    main, data = written(write_run(tmp_path / "run", filmed=lambda *_: True), tmp_path / "r.html")
    assert set(data["films"]) == set(re.findall(r'data-row="(\d+)"', main))
    assert f"Not copied beside this page: {40 - len(data['films'])} more videos" in main


def test_a_new_page_drops_the_old_ones_files_and_nobody_elses(tmp_path):
    _, old = written(write_run(tmp_path / "one"), tmp_path / "r.html")
    (tmp_path / "r_files" / "mine.mp4").touch()
    _, new = written(write_run(tmp_path / "two"), tmp_path / "r.html")
    assert not any(path.exists() for path in files_of(old, tmp_path))
    assert all(path.exists() for path in files_of(new, tmp_path))
    assert (tmp_path / "r_files" / "mine.mp4").exists()


def test_lost_files_and_files_outside_the_run_are_left_out(tmp_path):
    analysis = write_run(tmp_path / "run")
    (tmp_path / "private.mp4").touch()
    (tmp_path / "run" / "videos" / "0000008.mp4").unlink()
    (tmp_path / "run" / "steps" / "0000" / "0000010.parquet").unlink()
    video = pl.col("video").replace("videos/0000009.mp4", "../private.mp4")
    analysis = replace(analysis, trials=analysis.trials.with_columns(video))
    main, data = written(analysis, tmp_path / "r.html")
    assert "Not found in the run folder: 2 videos" in main
    assert not {"8", "9"} & set(data["films"])
    assert data["films"]["10"][1] is None


def test_a_failure_while_writing_leaves_the_earlier_page(tmp_path, monkeypatch):
    analysis, path = analyse([sheet({"a": [True]})]), tmp_path / "r.html"
    write_report(analysis, path)
    earlier = path.read_bytes()
    monkeypatch.setattr(provenance, "rig", lambda source: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(analysis, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]


def test_a_page_must_be_named_as_one(tmp_path):
    with pytest.raises(InputError, match="HTML"):
        write_report(analyse([sheet({"a": [True]})]), tmp_path / "results.csv")


def test_a_capped_list_says_so_and_keeps_every_policy_and_video(tmp_path, monkeypatch):
    analysis = write_run(tmp_path)
    assert "This list holds" not in written(analysis, tmp_path / "r.html")[0]
    monkeypatch.setattr(trial_list, "MOST_LISTED", 4)
    main, data = written(analysis, tmp_path / "r.html")
    assert "holds 12 of the 40 trials" in main
    assert data["columns"]["trial"]["values"] == [0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19]


def test_success_against_delay_starts_from_nominal_and_follows_the_theme(tmp_path):
    summary = write_run(tmp_path, delays=(200, 50)).summary
    plot = curves.success_against_delay(summary)
    svg = charts.draw(plot, {"old": 0, "new": 1}, lambda link: None)
    assert [(line.name, line.x, line.y) for line in plot.series] == [
        ("old", (0, 50, 200), (0.3, 0, 0)),
        ("new", (0, 50, 200), (0.9, 0, 0)),
    ]
    assert "var(--series-1)" in svg
    assert not re.search(r"(fill|stroke): #", svg)


def test_neither_names_nor_the_users_plot_style_upset_the_charts(tmp_path):
    analysis = write_run(tmp_path, HOSTILE[:2], HOSTILE[1:], delays=(50,), text=HOSTILE[0])
    with warnings.catch_warnings(), matplotlib.rc_context({"text.usetex": True}):
        warnings.simplefilter("error")
        main, data = written(analysis, tmp_path / "r.html")
    assert main.count("<svg xmlns") == 2
    assert "<img src=x" not in main
    assert data["columns"]["policy"]["values"] == list(HOSTILE[:2])


def test_a_run_with_no_outcome_yet_shows_no_rate(tmp_path):
    main, _ = written(write_run(tmp_path, delays=(50,), lost=range(80)), tmp_path / "r.html")
    assert "Incomplete: no outcome for 80 planned trials" in main
    assert re.search(r"0/0</td><td>n/a<", main)
    assert 'class="bar"' not in main
    assert "None" not in main
