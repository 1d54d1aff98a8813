"""A whole blind study, played in Chromium against the real command, with a kill in the middle."""

import json
import re
import signal
import subprocess
import sys

import polars as pl
import pytest
import yaml
from integration.browser.looks import look
from playwright.sync_api import expect
from real.cell import NAMES, mover
from real.cell import study as toy_study

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
NOTE = "<img src=x onerror=alert(1)> slipped"
# The test ends each trial itself, however slow the machine is.
PATIENT = dict.fromkeys(("seconds", "patience", "lost_after", "stale_after"), 300)
REHEARSAL = {
    "env": "tabletop:pick-place",
    "policies": {NAMES[0]: "idle", NAMES[1]: "random"},  # neither ends its own trial
    "trials": 2,
    "real": PATIENT | {"checklist": ["Nobody is within reach", "The scene matches its ghost"]},
}

expect.set_options(timeout=60_000)


class Lab:
    """Starts the command and opens its pages, keeping all that either shows."""

    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        self.commands, self.contexts, self.problems, self.seen = [], [], [], []

    def start(self, fields):
        (self.folder / "study.yaml").write_text(yaml.safe_dump(fields))
        words = ["real", "study.yaml", "--out", "cups", "--port", "0"]
        self.commands.append(
            command := subprocess.Popen(
                [sys.executable, "-m", "robotrial", *words],
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        lines = command.stdout.readline() + command.stdout.readline()
        self.seen.append(lines.encode())
        links = re.findall(r"http://127\.0\.0\.1:\S+", lines)
        assert len(links) == 2, lines
        return links

    def end(self, how):
        self.commands[-1].send_signal(how)
        return self.commands[-1].communicate(timeout=120)[0]

    def open(self, url, **options):
        def relay(route):
            if not route.request.url.startswith("http://127.0.0.1:"):
                self.problems.append(route.request.url)
                return route.abort()
            try:
                reply = route.fetch()
                self.seen.append(f"{reply.url}{reply.headers}".encode() + reply.body())
                return route.fulfill(response=reply)
            except Exception:  # the command has been ended
                return route.abort()

        self.contexts.append(context := self.browser.new_context(**options))
        context.set_default_timeout(60_000)
        context.route("**/*", relay)
        page = context.new_page()
        page.on("pageerror", lambda error: self.problems.append(error.message))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Policy" in said.text and self.problems.append(said.text))
        page.goto(url)
        return page

    def leave(self):
        while self.contexts:
            context = self.contexts.pop()
            context.unroute_all(behavior="ignoreErrors")
            context.close()

    def events(self, kind):
        lines = (self.folder / "cups" / "events.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == kind]


@pytest.fixture
def lab(browser, tmp_path):
    yield (lab := Lab(browser, tmp_path))
    lab.leave()
    for command in lab.commands:
        command.kill()
        command.communicate()
    assert lab.problems == []


def set_up(page, press):
    expect(page.locator("#reset")).to_be_enabled()
    press("r", "#reset")
    expect(page.locator("#reset")).to_contain_text("Reset again")
    expect(page.locator("#start")).to_be_disabled()
    press("a", "#all")
    expect(page.locator("#start")).to_be_enabled()


def test_a_blind_study_from_its_first_trial_through_a_kill_to_the_report(lab, opengl):
    console, _ = lab.start(REHEARSAL)
    page = lab.open(console, **LAPTOP)
    keys = page.keyboard
    expect(page.locator("#mode")).to_contain_text("Rehearsal")
    page.fill("#by", "first")
    keys.press("Enter")

    def begin():
        set_up(page, lambda key, button: keys.press(key))
        keys.press("Enter")
        expect(page.locator("#intervention")).to_be_visible()

    begin()
    for key in ("1", "i", "c"):
        keys.press(key)
    expect(page.locator("#collision")).to_contain_text("×1")
    page.reload()
    expect(page.locator("#intervention")).to_contain_text("×1")
    expect(page.locator("#marks button").first).to_have_attribute("aria-pressed", "true")
    look(page, "laptop-running")
    keys.press("Space")
    expect(page.locator("#yes")).to_contain_text("Done with help")
    for key in ("f", "ArrowRight", "ArrowRight", "n"):
        keys.press(key)
    keys.type(NOTE)
    look(page, "laptop-scoring")
    keys.press("Enter")
    keys.press("Enter")
    expect(page.locator("#history")).to_contain_text(f"dropped · {NOTE}")
    expect(page.locator("#ghost")).to_be_visible()

    begin()
    lab.seen.append(lab.end(signal.SIGKILL).encode())
    expect(page.locator("#offline")).to_contain_text("emergency stop")
    lab.leave()

    console, scorer = lab.start(REHEARSAL)
    page = lab.open(console, **PHONE, color_scheme="dark")
    expect(page.locator("#ending")).to_contain_text("killed")
    page.tap("#void")
    look(page, "phone-void")
    page.tap("#confirm")
    expect(page.locator("#place")).to_contain_text("attempt 2")
    for done, verdict in ((2, "#yes"), (3, "#no"), (4, "#yes")):
        set_up(page, lambda key, button: page.tap(button))
        look(page, f"phone-ready-{done}")
        page.tap("#start")
        for button in ("#stop", "#intervention"):
            expect(page.locator(button)).to_be_in_viewport()
        look(page, "phone-running")
        page.tap("#stop")
        page.tap(verdict)
        look(page, f"phone-scoring-{done}")
        page.locator("#save").evaluate("button => { button.click(); button.click(); }")
        expect(page.locator("#count")).to_have_text(f"{done} of 4")
    expect(page.locator("#unblind")).to_be_visible()
    lab.leave()

    page = lab.open(scorer, **LAPTOP, color_scheme="dark")
    page.fill("#by", "second")
    page.keyboard.press("Enter")
    for left in (4, 3, 2, 1):
        expect(page.locator("#count")).to_have_text(f"{left} to score")
        page.wait_for_function("() => document.getElementById('replay').readyState > 0")
        look(page, "laptop-review")
        page.click("#no")
    expect(page.locator("#idle")).to_contain_text("Nothing is left")

    page = lab.open(console + "run/report.html", **LAPTOP)
    expect(page.locator("body")).to_contain_text("still blind")
    page.goto(console)
    page.locator(".take button").first.click()
    page.click("#no")
    page.fill("#reason", "wrong key")
    look(page, "laptop-correcting")
    page.click("#save")
    page.click("#unblind")
    assert len(lab.seen) > 50
    assert not [name for name in NAMES for seen in lab.seen if name.encode() in seen]
    page.click("#confirm")
    page.click("#results")
    for text in (*NAMES, "Second scoring", "wrong key", "no part of layer 4"):
        expect(page.locator("body")).to_contain_text(text)
    look(page, "report")
    lab.leave()

    assert NAMES[1] in lab.end(signal.SIGINT)
    assert lab.commands[-1].returncode == 0
    counts = {kind: len(lab.events(kind)) for kind in ("began", "scored", "voided", "reviewed")}
    assert counts == {"began": 5, "scored": 5, "voided": 1, "reviewed": 4}
    trials = pl.read_parquet(lab.folder / "cups" / "trials.parquet")
    assert trials["success"].to_list() == [False, True, False, False]
    assert trials["interventions"].to_list() == [1, 0, 0, 0]


def test_closing_the_page_holds_the_arm(lab):
    real = PATIENT | {"lost_after": 5, "checklist": ["One", "Two"]}
    console, _ = lab.start(toy_study({"only": mover()}, real=real))
    page = lab.open(console, **LAPTOP)
    set_up(page, lambda key, button: page.click(button))
    page.dblclick("#start")
    expect(page.locator("#intervention")).to_be_visible()
    lab.leave()
    expect(lab.open(console).locator("#ending")).to_contain_text("The console was lost")
    assert len(lab.events("began")) == 1


def test_a_stop_that_overtakes_the_start_still_stops_the_arm(lab):
    real = PATIENT | {"checklist": ["One", "Two"]}
    console, _ = lab.start(toy_study({"only": mover()}, real=real))
    page, delayed = lab.open(console, **LAPTOP), []
    set_up(page, lambda key, button: page.keyboard.press(key))
    page.route("**/start", lambda route: delayed.append(route))
    page.keyboard.press("Enter")
    with page.expect_response("**/stop"):
        page.keyboard.press("Space")
    delayed[0].fallback()
    expect(page.locator("#ending")).to_contain_text("Stopped")


def test_manual_mode_says_that_it_cannot_stop_the_robot(lab):
    real = {"mode": "manual", "tasks": {"towel": "Fold the towel"}, "command": "sleep {policy}"}
    console, _ = lab.start({"env": "our cell", "policies": ["50", "60"], "real": real})
    page = lab.open(console, **LAPTOP, color_scheme="dark")
    expect(page.locator("#mode")).to_contain_text("robotrial cannot stop the robot")
    page.click("#start")
    expect(page.locator("#stop")).to_contain_text("End the trial")
    look(page, "laptop-manual")
    page.keyboard.press("Escape")
    expect(page.locator("#save")).to_be_visible()
