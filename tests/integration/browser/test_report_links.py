"""Every link of every kind of page is followed, and its figure worked out again from the list."""

import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect
from report.made_up import write_run

FOLLOW = """async () => {
  document.body.hidden = true;  // drawing each list would take most of the time
  const lists = new Map(), found = [], names = ["policy", "task", "condition", "start",
    "outcome", "failure", "progress", "collisions", "interventions", "attempts", "trial"];
  for (const link of document.querySelectorAll("main a[href^='#trials?']")) {
    const address = link.getAttribute("href");
    if (!lists.has(address)) {
      link.dispatchEvent(new MouseEvent("click"));
      await new Promise((done) => addEventListener("hashchange", done, { once: true }));
      lists.set(address, {
        shown: document.getElementById("shown").textContent,
        trials: JSON.stringify(matches.map((i) => names.map((name) => field(name, i)))),
      });
    }
    const cell = link.closest("td, th"), spot = link.querySelector("circle");
    const box = spot?.ownerSVGElement.querySelector("clipPath rect");
    const at = (part, name) => Number(part.getAttribute(name));
    found.push({
      text: link.textContent,
      title: link.closest(".table, .chart")?.querySelector("h3")?.textContent
        ?? link.closest("details")?.firstElementChild.textContent ?? "",
      row: cell?.parentElement.cells[0].textContent ?? "",
      column: cell?.closest("table").tHead?.rows[0].cells[cell.cellIndex].textContent ?? "",
      caption: Boolean(link.closest(".caption")),
      height: spot && 1 - (at(spot, "cy") - at(box, "y")) / at(box, "height"),
      ...lists.get(address),
      names,
    });
  }
  return found;
}"""
UNLINKED = """() => [...document.querySelectorAll(".table:not(.facts, [id]) td")]
  .filter((cell) => /^[-+]?[0-9.]*[1-9]/.test(cell.textContent) && !cell.querySelector("a"))
  .map((cell) => cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent)"""
WON = (pl.col("outcome") == "success").cast(pl.Float64)


def number(text):
    return float(re.match(r"[-+]?[\d.]+", text.replace(",", ""))[0])


def rates(trials, by):
    return dict(trials.group_by(by).agg(WON.mean()).iter_rows())


def difference(figure, trials, order):
    """In points. Each start's mean counts once."""
    if trials["policy"].n_unique() == 2:
        baseline, candidate = sorted(rates(trials, "policy").items(), key=lambda r: order[r[0]])
        return 100 * (candidate[1] - baseline[1])
    weight = pl.when(pl.col("condition") == "nominal").then(-1).otherwise(1)
    if figure["title"].startswith("Interactions"):
        weight = pl.when(pl.col("condition").is_in(["nominal", "both"])).then(1).otherwise(-1)
        return 100 * trials.group_by("start").agg((WON * weight).sum())[:, 1].mean()
    sides = trials.group_by("task", "start", weight.alias("side")).agg(WON.mean())
    assert sides["side"].sum() == 0, "every start has both sides"
    return 200 * (sides["side"] * sides["outcome"]).mean()


def agrees(figure, trials, summary):  # noqa: C901
    """Whether the listed trials give the figure, and the kind of figure that it was."""
    text, title, row, column = (figure[key] for key in ("text", "title", "row", "column"))
    count, won = len(trials), int(trials.select(WON.sum()).item())
    order = {result.policy: at for at, result in reversed(list(enumerate(summary.results)))}
    whole = any((r.trials, r.successes) == (count, won) for r in summary.results)
    if figure["height"] is not None:
        return "point", abs(1.06 * figure["height"] - 0.03 - won / count) < 0.002
    if figure["caption"]:
        return "disagreements", (count, won) == (2 * number(text), number(text))
    if column == "Start":
        return "start", (count, won, set(trials["start"])) == (2, 1, {text})
    if column in ("Trial", "Disputed trials"):
        return "trial", ", ".join(map(str, trials["trial"])) == text
    if title.startswith("Stages"):
        return "stage", count == number(text)
    if title.startswith("Failure classes"):
        classes = {name.replace("_", " ") for name in trials["failure"]}
        return "failure", (count, classes) == (number(text), {row})
    if title == "How failures shift":
        return "shift", {name.replace("_", " ") for name in trials["failure"]} == {row}
    if column == "Agreed":
        return "reviewed", text.endswith(f"/{count}")
    if "/" in text:
        return "rate", text == f"{won:,}/{count:,}"
    if column == "Unscored":
        return "unscored", count == number(text) == (trials["outcome"] == "unscored").sum()
    if counted := {"Collisions", "Interventions"} & {row, column}:
        each = trials[counted.pop().lower()]
        return "incidents", each.sum() == number(text) and each.min() > 0
    if row == "Attempts":
        return "attempts", trials["attempts"].fill_null(1).sum() == number(text)
    if row in ("Voided", "Corrections", "Done only with help"):
        return "conduct", count == number(text)
    if column.startswith(("Difference", "Points")) or title.startswith("Interactions"):
        if row.startswith(("Relative", "Progress", "Time", "Success, task")):
            return "measure", trials["policy"].value_counts()["count"].to_list() == [count // 2] * 2
        rounding = 0.0501 if "." in text else 0.501
        return "difference", abs(difference(figure, trials, order) - number(text)) < rounding
    if column in ("Rate", "Pooled rate", "Success in simulation"):
        return "percent", abs(100 * won / count - number(text)) < 0.0501
    if text == "trials" and not whole:
        return "sentence", trials["policy"].n_unique() * trials["condition"].n_unique() > 1
    return "other", whole


KINDS = {
    "closed_loop": "rate percent difference measure stage failure unscored point disagreements",
    "imported": "rate difference measure failure incidents start",
    "sweep": "rate difference point shift",
    "real": "rate stage incidents attempts conduct trial reviewed point",
    "world": "rate difference trial point",
    "layers": "rate percent point",
}
# What no list of trials would explain: tests, bounds, and costs that were timed apart.
NOT_OF_TRIALS = {"p", "Rate if all fail", "Rate if all succeed", "Warm-up", "Cohen's kappa"}


@pytest.mark.parametrize("name", KINDS)
def test_each_figure_is_what_the_trials_behind_it_give(pages, visit, name):
    path, summary = pages[name]
    page, kinds, wrong = visit(path), set(), []
    for figure in page.evaluate(FOLLOW):
        rows = json.loads(figure.pop("trials"))
        trials = pl.DataFrame(rows, figure.pop("names"), orient="row", infer_schema_length=None)
        assert figure["shown"].endswith(f" of {len(trials):,}"), figure
        kind, right = agrees(figure, trials, summary)
        kinds.add(kind)
        wrong += [] if right else [(kind, figure)]
    assert wrong == []
    assert kinds >= set(KINDS[name].split())
    if name in ("closed_loop", "imported", "real"):
        assert set(page.evaluate(UNLINKED)) <= NOT_OF_TRIALS
    lost = """[...document.querySelectorAll("a[href^='#']")].map(a => a.getAttribute("href"))
        .filter(hash => !document.getElementById(hash.slice(1).split("?")[0]))"""
    assert page.evaluate(lost) == []


def test_back_returns_to_the_figure_and_an_address_can_be_passed_on(show, tmp_path):
    page = show(write_run(tmp_path))
    figure = page.locator("#failures a.figure").first
    figure.click()
    expect(page.locator("#shown")).to_have_text("1–14 of 14")
    expect(page.locator("#filters")).to_be_in_viewport()
    page.select_option("[name=task]", label="push")
    expect(page.locator("#tally")).to_have_text("Succeeded:old 0/7")
    address = page.url
    page.click("#trial-table button >> nth=0")
    page.go_back()
    expect(page.locator("#shown")).to_have_text("1–20 of 40")
    expect(page.locator("#player")).to_be_hidden()
    expect(figure).to_be_in_viewport()
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator("#shown")).to_have_text("1–7 of 7")
    expect(page.locator("#filters")).to_be_in_viewport()
    expect(page.locator("[name=task]")).to_have_value("push")
    page.click(".chip")
    expect(page.locator(".chip")).to_have_count(0)
    for stale in (
        "set=gone",
        "policy=nobody",
        "constructor=1",
        "video=constructor",
        "reached=x&outcome=failure",
    ):
        page.goto(f"{address.partition('#')[0]}#trials?{stale}")
        expect(page.locator("#shown")).to_have_text("No trial matches")


def test_a_correction_shows_what_it_changed(pages, visit):
    expect(visit(pages["real"][0]).locator("#real")).to_contain_text("(failure to success")


def test_a_world_models_figure_is_a_mean_of_the_trials_that_it_leads_to(pages, visit):
    path, summary = pages["world"]
    page = visit(path)
    page.locator("#world tr:has(th:text-is('PSNR')) a").nth(1).click()
    table = page.locator(":target")
    column = table.locator("thead th").all_inner_texts().index("PSNR")
    means = [*map(number, table.locator(f"td:nth-of-type({column})").all_inner_texts())]
    score = summary.world[0].quality.pooled("psnr")
    assert len(means) == score.trials
    assert min(means) - 0.1 <= score.model.value <= max(means) + 0.1


def test_offline_and_check_figures_unfold_their_tables(pages, visit):
    path, summary = pages["layers"]
    page = visit(path)
    page.locator("#offline a.figure").first.click()
    rows = page.locator(":target tbody tr")
    expect(rows.first).to_be_in_viewport()
    frames, errors = (
        [*map(number, rows.locator(f"td:nth-of-type({n})").all_inner_texts())] for n in (1, 2)
    )
    first = summary.offline[0]
    assert (len(frames), sum(frames)) == (first.episodes, first.frames)
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < first.mse < errors[0]
    passed = page.locator("#checks tbody td:nth-of-type(4) a").first
    passed.click()
    expect(page.locator(":target :text-is('pass')")).to_have_count(int(passed.inner_text()))
