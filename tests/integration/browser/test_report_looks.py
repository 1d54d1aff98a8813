"""Every kind of page, light and dark, wide and narrow; and the single file, alone."""

import shutil

import pytest
from integration.browser.looks import FAINT, look
from playwright.sync_api import expect
from report.made_up import write_run

from robotrial.report.paper import write_paper
from robotrial.report.single_file import write_single_file

UNFOLD = "document.querySelectorAll('details').forEach(part => part.open = true)"
HIDDEN_VERDICTS = """[...document.querySelectorAll(".forest .scroll")]
  .filter((part) => part.scrollWidth > part.clientWidth).length"""
CUT_OFF = """() => [...document.querySelectorAll("text")].filter((text) => {
  const [inner, outer] = [text, text.ownerSVGElement].map((part) => part.getBoundingClientRect());
  return inner.left < outer.left - 1 || inner.right > outer.right + 1
    || inner.bottom > outer.bottom + 1;
}).map((text) => text.textContent)"""


@pytest.mark.parametrize("name", ["closed_loop", "imported", "sweep", "real", "world", "layers"])
def test_every_page_is_readable_in_both_themes_and_widths(pages, visit, name):
    page = visit(pages[name][0])
    page.evaluate(UNFOLD)
    for width in (1400, 390):
        page.set_viewport_size({"width": width, "height": 900})
        look(page, f"report-{name}-{width}")
    assert page.evaluate(HIDDEN_VERDICTS) == 0
    page.add_style_tag(content=".caption { color: #555 }")
    assert page.evaluate(FAINT) != []


def test_the_single_file_plays_alone_in_an_empty_folder(visit, tmp_path):
    write_single_file(write_run(tmp_path / "run"), tmp_path / "empty" / "one.html")
    shutil.rmtree(tmp_path / "run")
    assert [each.name for each in (tmp_path / "empty").iterdir()] == ["one.html"]
    page = visit(tmp_path / "empty" / "one.html")
    page.locator("#overview .gallery").scroll_into_view_if_needed()
    page.wait_for_function("[...document.querySelectorAll('#overview video')].every(v => v.ended)")
    page.click('#overview .clip[data-row="9"]')
    expect(page.locator(".now")).to_contain_text("Step 19 of 20")
    expect(page.locator('.label:text-is("hand[0]") + .strip + output')).to_have_text("919")
    look(page, "player")
    assert page.locator(".frames img").first.evaluate("image => image.naturalWidth") == 24


def test_a_figure_file_holds_all_its_text_and_stays_light(visit, tmp_path):
    names = ("_WIDE POLICY NAME WITH CAPITALS, MMMM WWWW, and more", "策略 <new>")
    write_paper(write_run(tmp_path / "run", names, delays=(50,)), tmp_path / "paper")
    first, *others = sorted((tmp_path / "paper").glob("*.svg"))
    page = visit(first, color_scheme="dark")
    for figure in (*others, first):
        page.goto(figure.as_uri())
        assert page.evaluate(CUT_OFF) == [], figure.name
        fill = page.locator("text").first.evaluate("text => getComputedStyle(text).fill")
        assert int(fill[4:].split(",")[0]) < 128
