"""What can be checked of the manual without running it."""

import ast
import doctest
import json
import re
from importlib import import_module

import pytest
import typer
from docs.manual import EXAMPLES, PAGES, ROOT, Example, prose_of, text_of

import robotrial
from robotrial.api.study_file import assemble_study, parse_yaml
from robotrial.cli import app

PROGRAM = typer.main.get_command(app)
SMALLEST = {"env": "tabletop", "policies": ["idle"]}
SHOWN = ("", "text", "csv", "latex", "markdown")


class Accepted(Exception):
    pass


def accept_a_study(study, **keys):
    own = {key: value for key, value in keys.items() if key in robotrial.Study.model_fields}
    assemble_study(None, SMALLEST, **own)
    raise Accepted


def parse_command(example):
    if example.arguments is None:
        assert example.why_not_run, "give a reason above the fence: <!-- not run: REASON -->"
        scripts = [word for word in example.words if re.match("(training|benchmarks)/.*py", word)]
        assert all((ROOT / script).is_file() for script in scripts)
        return
    name, *rest = example.arguments
    command = PROGRAM.commands[name]
    context = command.make_context(name, rest)
    if name == "run":
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(vars(robotrial), "run", accept_a_study)
            with pytest.raises(Accepted):
                command.invoke(context)


def parse_python(example):
    session = doctest.DocTestParser().get_examples(example.text)
    for node in ast.walk(ast.parse("".join(each.source for each in session) or example.text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("robotrial"):
            for each in node.names:
                getattr(import_module(node.module), each.name)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "robotrial":
            getattr(robotrial, node.attr)


PARSERS = {
    "sh": parse_command,
    "python": parse_python,
    "yaml": lambda each: each.marked or assemble_study(parse_yaml(each.text, str(each)), SMALLEST),
    "toml": lambda each: pytest.importorskip("tomllib").loads(each.text),
    "json": lambda each: json.loads(each.text),
}


def parse(example):
    if example.language in SHOWN:
        commands = "|".join(PROGRAM.commands)
        assert not re.match(rf"(\$ )?robotrial ({commands})\b", example.text), "tag the fence sh"
    else:
        PARSERS[example.language](example)


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_an_example_is_valid(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parse(example)


@pytest.mark.parametrize(
    ("language", "text", "named"),
    [
        ("sh", "robotrial run --env libero:libero_goal --episodes 5", "--episodes"),
        ("sh", "robotrial run --env libero:libero_goal --video some", "video"),
        ("sh", "sbatch --wrap 'robotrial run --part 1/2'", "--part"),
        ("sh", "robotrial evaluate", "evaluate"),
        ("sh", "curl localhost", "give a reason"),
        ("", "robotrial run", "tag the fence"),
        ("bash", "robotrial run", "bash"),
        ("yaml", "episodes: 5", "episodes"),
        ("python", "robotrial.evaluate()", "evaluate"),
        ("python", "from robotrial.stats import guess", "guess"),
    ],
)
def test_an_outdated_example_is_caught(language, text, named):
    with pytest.raises(Exception, match=named):
        parse(Example(PAGES[0], 1, language, text, None))


def flags_of(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_flags_in_the_prose_exist(page):
    assert "```" not in prose_of(page), "a fence was not understood"
    scripts = [*ROOT.glob("training/*.py"), *ROOT.glob("benchmarks/**/*.py")]
    anywhere = {"--help", "--version"}.union(
        *map(flags_of, PROGRAM.commands.values()),
        *(re.findall(r'"(--[\w.-]+)', text_of(script)) for script in scripts),
    )
    for code in re.findall(r"`([^`]+)`", prose_of(page)):
        flags = set(re.findall(r"(?<!\S)--[a-z][\w.-]*", code))
        if named := re.match(r"robotrial\s+([a-z]+)", code):
            assert flags <= flags_of(PROGRAM.commands[named[1]]) | {"--help"}, code
        elif code.startswith("--"):
            assert flags <= anywhere, code


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links_of(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`[^`]*`", "", prose_of(page))):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in links_of(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors_of(file), f"{file.name}#{anchor}"


def test_the_readme_leads_to_every_page_and_to_every_command():
    assert set(PAGES[1:]) - {file for file, _ in links_of(PAGES[0])} == set()
    assert [name for name in PROGRAM.commands if f"`{name}`" not in text_of(PAGES[0])] == []


def test_pages_that_the_code_cites_exist():
    for source in (ROOT / "src").rglob("*.py"):
        for page in re.findall(r"\bdocs/[\w-]+\.md", text_of(source)):
            assert (ROOT / page).is_file(), f"{source.name} cites {page}"


def test_the_tour_names_only_headings_and_keys_that_the_product_has():
    files = [file for file in (ROOT / "src").rglob("*") if file.suffix in (".py", ".html")]
    source, tour = "".join(map(text_of, files)), prose_of(ROOT / "docs" / "tour.md")
    headings = [" ".join(each.split()) for each in re.findall(r"\*([A-Z][^*]+)\*", tour)]
    assert len(headings) > 20
    assert [name for name in headings + re.findall(r"`(\w+)`", tour) if name not in source] == []


def test_each_fault_has_a_test_that_plants_it_and_a_clean_twin():
    page = ROOT / "docs" / "faults.md"
    rows = [row for row in text_of(page).splitlines() if re.search(r"\| (Immune|Detects)\b", row)]
    assert len(rows) >= 33
    for row in rows:
        *_, planted, twin, _ = (cell.strip() for cell in row.split("|"))
        assert "::" in planted, row
        assert "::" in twin or twin == "the same test", row
        for file, name in re.findall(r"`([\w/]+)::(\w+)`", planted + twin):
            folder, module = file.rsplit("/", 1)
            source = text_of(ROOT / "tests" / folder / f"test_{module}.py")
            assert f"\ndef test_{name}(" in source, f"{file}::{name}"
