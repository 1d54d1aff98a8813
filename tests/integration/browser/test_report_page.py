import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from report.made_up import GREY_A_STEP, HOSTILE, STEPS, outcomes, sheet, write_run

import robotrial
from robotrial.analysis import analyse
from robotrial.report.page import write_report
from robotrial.store import read_steps

WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 380, "height": 760}


def open_clip(page, row):
    page.locator(f'#overview .clip[data-row="{row}"]').click()
    page.wait_for_function("video.currentTime > 0.2 && playing")


def colour_of(locator, tmp_path):
    locator.screenshot(path=tmp_path / "shot.png")
    image = Image.open(tmp_path / "shot.png").convert("L")
    return image.getpixel((image.width // 2, 12))


def cursor_step(page):
    return page.locator(".strip").first.evaluate(
        f"""strip => Math.floor({STEPS} * parseFloat(getComputedStyle(strip, '::after').left)
            / strip.clientWidth)"""
    )


def test_the_first_screen_has_the_verdict_and_the_sample_beside_the_table(show, tmp_path):
    page = show(write_run(tmp_path), viewport=WIDE)
    expect(page.locator("dd.found")).to_contain_text("new is better than old")
    table, sample = (page.locator(f"#overview {part}") for part in (".rates", ".gallery"))
    expect(table).to_contain_text("18/20")
    expect(sample).to_contain_text("before any outcome was known")
    expect(sample.locator(".outcome.failure")).to_have_count(2)
    left, right = table.bounding_box(), sample.bounding_box()
    assert left["x"] + left["width"] <= right["x"]
    assert right["y"] + 200 <= WIDE["height"]


def test_the_sample_rests_on_its_last_frames_and_plays_together(show, tmp_path):
    page = show(write_run(tmp_path))
    every = "[...document.querySelectorAll('#overview video')].every"
    page.wait_for_function(f"{every}(clip => clip.ended && clip.readyState >= 2)")
    grey = colour_of(page.locator("#overview video").first, tmp_path)
    assert grey == pytest.approx(GREY_A_STEP * (STEPS - 1), abs=4)
    page.locator("#overview .play").click()
    page.wait_for_function(f"{every}(clip => clip.played.length && clip.played.end(0) > 0.2)")


def test_the_cursor_follows_the_video_and_a_click_seeks_to_that_steps_frame(show, tmp_path):
    page = show(write_run(tmp_path))
    open_clip(page, 9)
    expect(page.locator(".now")).to_contain_text(f"Step {STEPS - 1} of {STEPS}")
    assert cursor_step(page) == STEPS - 1
    strip = page.locator(".strip").first
    for step in (12, 3):
        strip.click(position={"x": strip.bounding_box()["width"] * (step + 0.5) / STEPS, "y": 9})
        expect(page.locator(".now")).to_contain_text(f"Step {step} of")
        expect(page.locator('.label:text-is("hand[0]") + .strip + output')).to_have_text(
            str(900 + step)
        )
        assert cursor_step(page) == step
        page.wait_for_function("!video.seeking")
        grey = colour_of(page.locator("#player video"), tmp_path)
        assert grey == pytest.approx(GREY_A_STEP * step, abs=4)
    expect(page.locator(".strip:has(.proposed):has(.executed)")).to_have_count(3)
    expect(page.locator("#player dl")).to_contain_text(str(2**60 + 2))


def test_an_action_is_not_drawn_over_another_in_different_terms(show, tmp_path):
    page = show(write_run(tmp_path, mapped=True))
    open_clip(page, 8)
    expect(page.locator(".strip:has(.proposed)")).to_have_count(4)
    expect(page.locator(".strip:has(.proposed):has(.executed)")).to_have_count(0)
    expect(page.locator(".strip:has(.mapped):has(.executed)")).to_have_count(3)
    assert page.locator(".frames img").first.evaluate("image => image.naturalWidth") == 24


def test_a_page_outside_its_run_still_plays_once_moved(visit, tmp_path):
    write_report(write_run(tmp_path / "run"), tmp_path / "out" / "对比 #1.html")
    shutil.rmtree(tmp_path / "run")
    page = visit((tmp_path / "out").rename(tmp_path / "moved") / "对比 #1.html")
    open_clip(page, 8)
    expect(page.locator(".strip")).to_have_count(6)


def test_hostile_names_stay_text(show, tmp_path):
    analysis = write_run(tmp_path, HOSTILE[:2], HOSTILE[1:], (50,), mapped=True, text=HOSTILE[0])
    page = show(analysis)
    assert page.locator(".rates .policy").all_text_contents()[:2] == list(HOSTILE[:2])
    assert page.locator(".legend .key").all_text_contents()[:2] == list(HOSTILE[:2])
    assert HOSTILE[2] in page.locator("#trial-table").text_content()
    open_clip(page, 16)
    assert HOSTILE[0] in page.locator(".plots").text_content()
    expect(page.locator(".now")).to_contain_text("<b>cube</b>")
    expect(page.locator("img:not([src^='data:'])")).to_have_count(0)
    expect(page.locator("script")).to_have_count(3)


def test_filters_combine_and_pages_turn(show, tmp_path):
    page = show(write_run(tmp_path))
    shown = page.locator("#shown")
    page.click("#next")
    expect(shown).to_have_text("21–40 of 40")
    expect(page.locator("#next")).to_be_disabled()
    page.select_option("[name=policy]", label="old")
    page.select_option("[name=outcome]", label="failure")
    expect(shown).to_have_text("1–14 of 14")
    page.select_option("[name=video]", label="random sample")
    page.fill("[name=search]", "PUSH")
    assert page.locator("#trial-table td:first-child").all_text_contents() == ["18"]
    page.fill("[name=search]", "nothing like it")
    expect(shown).to_have_text("No trial matches")


def test_all_of_100000_trials_can_be_filtered_in_a_small_page(show, tmp_path):
    tasks = [f"task {number}" for number in np.arange(100_000) % 10]
    evidence = sheet({"a": outcomes(30_000, 50_000), "b": outcomes(31_000, 50_000)}, task=tasks)
    page = show(analyse([evidence]))
    expect(page.locator("#shown")).to_have_text("1–20 of 100,000")
    for name, label in (("policy", "b"), ("task", "task 3"), ("outcome", "failure")):
        page.select_option(f"[name={name}]", label=label)
    expect(page.locator("#shown")).to_have_text("1–20 of 1,900")
    page.fill("[name=search]", "99993")
    page.click("#trial-table button")
    expect(page.locator("#player-title")).to_have_text("Trial 99993 · b · task 3")
    assert page.locator("*").count() < 3000
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_a_phone_gets_the_whole_page_in_its_theme(show, tmp_path):
    names = ("a_policy_with_a_very_long_name_" * 3, "new")
    page = show(write_run(tmp_path, names, delays=(50,)), viewport=NARROW, color_scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
    fill = page.locator(".chart text").first.evaluate("text => getComputedStyle(text).fill")
    assert int(fill[4:].split(",")[0]) > 128


def test_a_real_run_plays_as_long_as_its_steps_even_beside_a_policy_that_crashed(
    visit, tmp_path, opengl
):
    def crashes(observation):
        if observation.step == 8:
            raise RuntimeError("<no weights>")
        return np.zeros(5)

    policies = ["expert", {"name": "broken", "policy": crashes}]
    summary = robotrial.run(
        env="tabletop", tasks="push", policies=policies, trials=1, workers=1, out=tmp_path / "run"
    )
    page = visit(summary.report)
    open_clip(page, 0)
    steps = len(read_steps(tmp_path / "run", 0).executed)
    expect(page.locator(".now")).to_contain_text(f"Step {steps - 1} of {steps}", timeout=30_000)
    hz = summary.sources[0].protocol.control_hz
    assert page.evaluate("video.duration") * hz == pytest.approx(steps, abs=1.5)
    page.keyboard.press("Escape")
    page.click('#overview .clip[data-row="1"]')
    expect(page.locator("#player dl")).to_contain_text("<no weights>")
    expect(page.locator(".now")).to_contain_text(" of 8")
