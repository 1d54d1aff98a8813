"""The manual's Python examples, run from the pages' own text as a user's script."""

import json
import re
import subprocess
import sys
from pathlib import Path

from running import cli

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def output_of(folder, *blocks):
    (folder / "script.py").write_text("\n".join(blocks))
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_prints_a_result(folder, page):
    printed = output_of(folder, *examples(page))
    rate, low, high, report = re.fullmatch(r"(\S+) \((\S+), (\S+)\) (\S+)\n", printed).groups()
    assert float(low) <= float(rate) <= float(high)
    assert (folder / report).is_file()
    assert '"warning"' not in (folder / report).with_name("events.jsonl").read_text()


def test_the_readme_evaluates_a_live_policy(tmp_path, opengl):
    assert_prints_a_result(tmp_path, "README.md")


def test_the_page_on_policies_evaluates_its_own_policy(tmp_path, opengl):
    assert_prints_a_result(tmp_path, "docs/policies.md")


def test_the_example_environment_passes_its_check_and_can_be_solved(tmp_path):
    blocks = examples("docs/environments.md")
    [reach] = [block for block in blocks if "class Reach" in block]
    [check] = [block for block in blocks if "check_environment(" in block]
    (tmp_path / "reach.py").write_text(f"{reach}\ndef act(o):\n    return 20 * o.state\n")
    output_of(tmp_path, check)
    policies = ["--policy", "idle", "--policy", "reach.py:act"]
    done = cli("run", "--env", "reach.py:Reach", *policies, "--trials", 5, "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert [result["rate"] for result in json.loads(done.stdout)["results"]] == [0, 1]
