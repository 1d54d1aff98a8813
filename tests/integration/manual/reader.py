"""A reader of the manual: has the files that an example speaks of, and runs it small."""

import json
import re
import shutil
from functools import cache
from itertools import cycle, pairwise
from pathlib import Path

import polars as pl

import robotrial

POLICY = """
class {name}:
    cameras = ()

    def __init__(self, **settings):
        pass

    def act(self, observation):
        return [[0, 0, -0.2, 0, 1]] * 4
"""
STUDY = "env: tabletop:push\npolicies: [expert, idle]\n"
RATES = "policy,real,sim\na,0.1,0.2\nb,0.3,0.3\nc,0.5,0.6\nd,0.6,0.5\ne,0.9,0.8\n"
OLD, NEW = "old=idle", "new=expert"
SMALL = {"trials": 2, "workers": 1, "video": "none"}
OUTPUTS = ("--out", "--markdown", "--single-file", "--paper")


class Shelf:
    """What is made once, by the product, and copied to wherever an example expects it."""

    def __init__(self, folder):
        self.folder = folder
        self.run = cache(self._run)
        self.dataset = cache(self._dataset)

    def _run(self, *policies):
        out = self.folder / "-".join(name.partition("=")[0] for name in policies)
        robotrial.run(env="tabletop:open-drawer", policies=policies, out=out, **SMALL)
        return out

    def _dataset(self):
        robotrial.export(self.run(NEW), self.folder / "demos", format="lerobot")
        return self.folder / "demos"


def sheet_for(words):
    """Outcomes of two policies, under the usual names and any that `--column` gives."""
    roles = {"success": "success"} | dict(each.split("=") for each in values_of("--column", words))
    success = [*values_of("--success-value", words), "1"][0]
    outcomes = roles.pop("success").split("+")
    columns = {name: [success, "0"] * 4 for name in outcomes}
    columns |= {name: list("abcd") * 2 for names in roles.values() for name in names.split("+")}
    if len(outcomes) == 1:
        columns["policy"] = ["act"] * 4 + ["smolvla"] * 4
    return pl.DataFrame(columns)


def values_of(flag, words):
    return [value for before, value in pairwise(words) if before == flag]


def provide_code(text, blocks):
    """Each FILE.py:NAME: the page's own block where one defines NAME, or else a policy."""
    for file, name in re.findall(r"([\w/]+\.py):(\w+)", text):
        own = [block for block in blocks if re.search(rf"(?m)^(class|def) {name}\b", block)]
        Path(file).write_text(own[0] if own else POLICY.format(name=name))


def provide_inputs(words, shelf):
    """Stand-ins for whatever a command reads and no earlier example of its page has written."""
    command = words[0]
    alone = sum(word.startswith("runs/") for word in words) == 1
    runs = cycle([(OLD, NEW)] if alone and command != "export" else [(NEW,), (OLD,)])
    for before, word in pairwise(words):
        path = Path(word)
        if before in OUTPUTS or path.exists() or command == "init":
            continue
        if before in ("--dataset", "--test-dataset"):
            shutil.copytree(shelf.dataset(), path)
        elif word.startswith("runs/"):
            shutil.copytree(shelf.run(*next(runs)), path)
        elif word.startswith("outputs/eval/"):
            path.mkdir(parents=True)
            episodes = [{"success": True}, {"success": False}]
            (path / "eval_info.json").write_text(json.dumps({"per_episode": episodes}))
        elif path.suffix == ".yaml":
            path.write_text(STUDY)
        elif command == "agreement":
            path.write_text(RATES)
        elif path.suffix == ".csv" and command != "export":
            sheet_for(words).write_csv(path)
        elif path.suffix == ".xlsx":
            sheet_for(words).write_excel(path, *values_of("--sheet", words))


def cut_down(words):
    """The same command with fewer trials, steps and tasks. A later flag overrides an earlier."""
    command, more = words[0], []
    if values_of("--env", words) == ["tabletop"] and "--task" not in words:
        more += ["--task", "open-drawer"]
    if command in ("run", "world"):
        more += ["--trials", "2" if command == "run" else "1", "--workers", "1", "--video", "none"]
        policies = values_of("--policy", words)
        recording = len(policies) == 1 and policies[0].startswith("expert")
        if not recording and "--max-steps" not in words:
            more += ["--max-steps", "16"]
    if command == "axes" and "--axis" not in words:
        more += ["--axis", "lighting"]
    return [*words, *more, *{"latency": ["--calls", "10"], "check": ["--quick"]}.get(command, [])]
