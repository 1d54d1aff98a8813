import shutil

import pytest
from playwright.sync_api import sync_playwright
from report import studies

from robotrial.report.page import write_report

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def browser(missing):
    chromium = shutil.which("chromium") or missing("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    """The page and the summary of a study of each kind, made when first asked for."""

    class Pages(dict):
        def __missing__(self, name):
            folder = tmp_path_factory.mktemp(name)
            analysis = getattr(studies, name)(folder / "run")
            write_report(analysis, folder / "report.html")
            return self.setdefault(name, (folder / "report.html", analysis.summary))

    return Pages()


@pytest.fixture
def visit(browser):
    """Open a page from disk. The test fails on any error, alert or request to the network."""
    problems, contexts = [], []

    def visit(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        local = ("file:", "data:")
        page.on("request", lambda sent: sent.url.startswith(local) or problems.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def show(visit, tmp_path):
    """Write an analysis's report and open it."""

    def show(analysis, **options):
        write_report(analysis, tmp_path / "report.html")
        return visit(tmp_path / "report.html", **options)

    return show
