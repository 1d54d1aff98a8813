"""Runs each page's examples in order, in a folder of its own."""

import doctest
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest
from docs.manual import EXAMPLES, PAGES, examples_of
from integration.manual import reader
from typer.testing import CliRunner

import robotrial
from robotrial.cli import app
from robotrial.core.errors import CheckFailed

# What a page's Python must print, beyond running without an error.
A_RESULT = r"[01]\.\d+ \(\S+, \S+\) \S+report\.html\n"
PRINTS = {
    "README.md": A_RESULT,
    "policies.md": A_RESULT,
    "axes.md": re.escape("[(0.3, 0.6), (5.0, 10.0)]\n"),
}


def runnable(page):
    return [e for e in examples_of(page) if e.language in ("sh", "python") and not e.why_not_run]


def python_of(name):
    return [each.text for each in EXAMPLES if (each.page.name, each.language) == (name, "python")]


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    return reader.Shelf(tmp_path_factory.mktemp("shelf"))


def run_command(example, shelf):
    words = example.arguments
    reader.provide_inputs(words, shelf)
    done = CliRunner().invoke(app, reader.cut_down(words))
    # So few trials decide no gate, a stand-in policy does not fit the data, and its test set leaks.
    allowed = {0, 1, 3} if {"--min-rate", "--margin"} & set(words) else {0}
    if "--test-dataset" in words or (words[0] == "check" and ".py:" in example.text):
        allowed = {0, 1}
    if done.exception and not isinstance(done.exception, SystemExit | CheckFailed):
        raise AssertionError(f"{example}: {example.text}") from done.exception
    assert done.exit_code in allowed, f"{example}: {example.text}\n{done.output}"
    assert done.output.strip()


def run_python(example, script, shelf):
    if example.text.startswith(">>>"):
        parser = doctest.DocTestParser()
        session = parser.get_doctest(example.text, vars(script), "", str(example), example.line)
        assert not doctest.DocTestRunner().run(session, clear_globs=False).failed, example
        vars(script).update(session.globs)
        return
    for folder in re.findall(r'"(runs/\w+)/', example.text):
        if not Path(folder).exists():
            shutil.copytree(shelf.run(reader.OLD, reader.NEW), folder)
    for folder in re.findall(r'dataset[(=]"([\w/]+)"', example.text):
        if not Path(folder).exists():
            shutil.copytree(shelf.dataset(), folder)
    with Path(script.__file__).open("a", encoding="utf-8") as file:
        file.write(example.text)
    exec(compile("\n" * (example.line - 1) + example.text, example.page, "exec"), vars(script))


@pytest.mark.parametrize("page", [*filter(runnable, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, shelf, tmp_path, monkeypatch, capsys, opengl):
    monkeypatch.chdir(tmp_path)
    script = ModuleType("__main__")
    script.__file__ = str(tmp_path / "script.py")
    monkeypatch.setitem(sys.modules, "__main__", script)
    run = robotrial.run
    monkeypatch.setitem(
        vars(robotrial), "run", lambda *study, **keys: run(*study, **keys | reader.SMALL)
    )
    for example in runnable(page):
        reader.provide_code(example.text, python_of(page.name))
        if example.language == "sh":
            run_command(example, shelf)
        else:
            run_python(example, script, shelf)
    assert re.search(PRINTS.get(page.name, ""), capsys.readouterr().out)


def test_the_example_environment_can_be_solved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader.provide_code("reach.py:Reach", python_of("environments.md"))
    policies = ["idle", lambda observation: 20 * observation.state]
    summary = robotrial.run(env="reach.py:Reach", policies=policies, **reader.SMALL)
    assert [result.rate for result in summary.results] == [0, 1]


def test_the_example_world_model_keeps_the_protocol_without_a_remark():
    script = {}
    exec(python_of("world.md")[0].replace("robotrial.check_", "found = robotrial.check_"), script)
    assert script["found"] == ()
