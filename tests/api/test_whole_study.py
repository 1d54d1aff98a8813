"""One study file through `run`, `real` and `report`, and the commands that the report gives."""

import shlex
from functools import partial
from pathlib import Path

import pytest
import yaml
from real.cell import DEVICES, NAMES, FakeTimer, InlinePolicy, mover, opened
from real.cell import study as robot_study
from running import TOYS, invoke, toy

import robotrial
from robotrial.api.recipes import keep_study, read_recipe
from robotrial.api.sides import on_robot
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError, RunStopped
from robotrial.real import players
from robotrial.store import read_evidence

QUIET = {"workers": 1, "video": "none"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(summary):
    """Runs the suggested command as a shell would, and returns the summary that it prints."""
    done = invoke(*shlex.split(summary.overview.next.command)[1:], "--json")
    assert done.returncode == 0, done.stderr
    return robotrial.Summary.model_validate_json(done.stdout)


def seeds(summary):
    return set(read_evidence(summary.sources[0].folder).trials["seed"])


def test_the_next_command_runs_the_same_policies_on_fresh_starts_at_the_stated_cost():
    policies = [toy("away"), toy("Noisy", noise=0.01) | {"name": "1e-3", "action_steps": 1}]
    keys = {"env": f"{TOYS}:TwoWalks", "policies": policies, "delay": [100], "out": "my run"}
    first = robotrial.run(trials=1, progress=False, **keys, **QUIET)
    second = follow(first)
    assert first.overview.next.kind == "decide"
    assert sum(result.trials for result in second.results) == first.overview.next.trials
    assert second.comparisons[0].verdict == "better"
    assert not seeds(first) & seeds(second)
    before, after = (each.sources[0] for each in (first, second))
    assert (before.policies, before.protocol) == (after.policies, after.protocol)


def test_the_next_command_finishes_an_interrupted_run(monkeypatch):
    def interrupt(*_):
        raise RunStopped("interrupted")

    monkeypatch.setattr("robotrial.api.progress.RunProgress.on_trial", interrupt)
    with pytest.raises(RunStopped):
        robotrial.run(env=f"{TOYS}:Walk", policy=toy("toward"), trials=40, out="cut", **QUIET)
    monkeypatch.setattr("robotrial.api.progress.RunProgress.on_trial", lambda *_: None)
    cut = robotrial.report("cut")
    assert (cut.overview.next.kind, cut.overview.next.trials) == ("finish", cut.results[0].unscored)
    assert follow(cut).results[0].trials == 40


@pytest.mark.parametrize("args", [{"api_key": "hunter2"}, {"loads": object()}])
def test_a_secret_or_an_object_among_the_arguments_is_not_kept(args):
    keep_study(Path(), assemble_study(None, env="tabletop", policies=[toy("Noisy", **args)]))
    assert [file.name for file in Path("again").iterdir()] == ["recipe.json"]
    assert read_recipe(Path()).setup is None


def test_one_file_serves_run_and_real_and_their_folders_join(monkeypatch):
    real = robot_study()["real"] | {"env": f"{DEVICES}:ToyArm", "trials": 1}
    policies = dict(zip(NAMES, (f"{TOYS}:away", f"{TOYS}:toward"), strict=True))
    fields = {"env": f"{TOYS}:Walk", "policies": policies, "trials": 8, "out": "both", "real": real}
    Path("study.yaml").write_text(yaml.safe_dump(fields | QUIET))
    simulated = robotrial.run("study.yaml", progress=False)
    assert simulated.overview.next.command == "robotrial real study.yaml"
    assert not any("ToyArm" in file.read_text() for file in Path("both/again").iterdir())

    side = on_robot(assemble_study("study.yaml", policies=dict.fromkeys(NAMES, mover())))
    assert (side.env, side.trials, side.out.name) == (real["env"], 1, "both-real")
    timer = FakeTimer()
    monkeypatch.setattr(players, "PolicyProcess", partial(InlinePolicy, timer, lambda _: 0))
    with opened(side, side.out, timer) as cell:
        cell.finish()
    blind = robotrial.report("both-real", "both")
    assert [layer.number for layer in blind.layers if layer.present] == [3, 4]
    assert [result.policy for result in blind.results] == ["all policies", *NAMES]
    assert len(blind.comparisons) == 1
    assert [result.policy for result in follow(blind).results] == list(NAMES)


@pytest.mark.parametrize("keys", [{}, {"dataset": "demos", "env": "pusht"}])
def test_run_says_why_it_makes_no_trial_on_a_robot(keys):
    with pytest.raises(InputError, match=r"real\.env"):
        robotrial.run(robot_study(), **keys)
