"""The commands, as a user types them."""

import csv
import json
import subprocess
import sys

import av
import numpy as np
import pytest
from running import TOYS, cli, invoke, study, toy

import robotrial

WALK = ["--env", f"{TOYS}:Walk"]


def frames(video):
    with av.open(video) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """A project under git, with a noisy policy that prints, run against a good one."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "mine.py").write_text("def act(o):\n    print('chatter')\n    return [1, 0.5]\n")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *command], cwd=folder, check=True, capture_output=True)
    policies = ["--policy", "@old=mine.py:act", "--policy"]
    args = ["run", *WALK, *policies, f"new={TOYS}:toward", "--trials", 20, "--out", "run", "--json"]
    done = cli(*args, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout)


def test_json_is_the_only_thing_on_standard_output(ran):
    folder, summary = ran
    new = summary["results"][1]
    assert (new["policy"], new["condition"], new["rate"]) == ("new", "nominal", 1)
    assert new["interval"] == pytest.approx([0.838875, 1], abs=1e-6)
    assert (summary["complete"], summary["comparisons"][0]["verdict"]) == (True, "better")
    assert (folder / summary["report"]).is_file()


def test_provenance_is_gathered_unasked_and_what_is_unknown_stays_so(ran):
    folder, summary = ran
    [source] = summary["sources"]
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()
    old = source["policies"][0]
    assert (old["code_commit"], old["code_dirty"], old["action_steps"]) == (head, False, 1)
    assert (old["checkpoint_hash"], old["dataset_revision"]) == (None, None)
    assert source["provenance"]["packages"]["numpy"] == np.__version__
    assert source["protocol"]["control_hz"] == 10
    assert all((folder / "run" / file).is_file() for file in old["first_frames"].values())


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        (["--min-rate", 0.8], 0),
        (["--min-rate", 0.95], 3),
        (["--baseline", "new", "--margin", 0.1], 1),
    ],
)
def test_each_outcome_of_a_gate_has_its_own_exit_status(ran, tmp_path, gate, status):
    done = invoke(
        "compare", ran[0] / "run", *gate, "--markdown", tmp_path / "pr.md", "--out", tmp_path
    )
    assert done.returncode == status
    assert "20/20" in (tmp_path / "pr.md").read_text()


def test_a_summary_prints_in_an_ascii_locale(ran, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = cli("report", ran[0] / "run", "--out", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_export_keeps_names_as_text_and_gives_the_same_comparison(ran, tmp_path):
    folder, summary = ran
    assert invoke("export", folder / "run", tmp_path / "trials.csv").returncode == 0
    with (tmp_path / "trials.csv").open(encoding="utf-8-sig") as file:
        assert {row["policy"] for row in csv.DictReader(file)} == {"'@old", "new"}
    [again] = robotrial.compare(tmp_path / "trials.csv", out=tmp_path).comparisons
    assert (again.paired, again.p_value) == (True, summary["comparisons"][0]["p_value"])


def test_a_replayed_video_equals_the_one_filmed_live(tmp_path):
    live = study(tmp_path / "live", toy("Noisy"), trials=2, video="all")
    later = study(tmp_path / "later", toy("Noisy"), trials=2)
    done = invoke("film", later.folder, 1)
    assert done.returncode == 0, done.stderr
    np.testing.assert_equal(
        frames(done.stdout.strip()), frames(live.folder / live.trials["video"][1])
    )


def test_film_refuses_a_replay_that_diverges(tmp_path):
    run = study(tmp_path, trials=1, max_steps=9, env="Walk")
    (tmp_path.parent / "slower.py").write_text(
        TOYS.read_text().replace("executed / 10", "executed / 11")
    )
    with pytest.raises(robotrial.InputError, match="departs from the stored one at step 1"):
        robotrial.film(run.folder, 0, env=f"{tmp_path.parent}/slower.py:Walk")
    assert not (tmp_path / "videos").exists()


def test_a_comparison_that_is_refused_leaves_no_page(tmp_path):
    (tmp_path / "one.csv").write_text("policy,success\na,1\na,0\n")
    with pytest.raises(robotrial.InputError, match="needs two policies"):
        robotrial.compare(tmp_path / "one.csv", out=tmp_path / "page")
    assert not (tmp_path / "page").exists()


def test_the_study_that_init_writes_runs_and_is_never_overwritten(tmp_path):
    assert invoke("init", cwd=tmp_path).returncode == 0
    assert invoke("init", cwd=tmp_path).returncode == 2
    done = invoke("run", "study.yaml", "--trials", 1, "--video", "none", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(
        word in done.stdout for word in ("steadier", "pick-place", "only in noise", "report.html")
    )


def test_without_opengl_a_run_goes_on_unfilmed_and_names_the_package(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    keys = {"env": "tabletop:push", "trials": 1, "workers": 1}
    summary = robotrial.run(policy="expert", out=tmp_path / "a", **keys)
    assert any("libegl1" in finding.message for finding in summary.findings)
    with pytest.raises(robotrial.InputError, match="libegl1"):
        robotrial.run(policy=lambda observation: [0] * 5, out=tmp_path / "b", **keys)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", "--env", "tabeltop", "--policy", "idle"], "Did you mean 'tabletop'"),
        (["run", "--env", "tabletop:stak", "--policy", "idle"], "Did you mean 'stack'"),
        (["run", "--policy", "idle"], "needs `env`"),
        (["run", *WALK, "--policy", "idle", "--policy", "idle"], "NAME=POLICY"),
        (["run", *WALK, "--policy", "idle", "--video", "some"], "'sample', 'all' or 'none'"),
        (["run", *WALK, "--policy", "idle", "--min-rate", 80], "0.8 for 80%"),
        (["run", *WALK, "--policy", "idle", "--json", "--markdown", "-"], "both want"),
        (["run", *WALK, "--policy", "idle", "--markdown", "."], "is a folder"),
        (["film", "run", "--limit", 0], "1 or more"),
        (["report", "nowhere"], "no file or folder nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, args, message):
    done = cli(*args, cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    [line] = done.stderr.splitlines()
    assert message in line


def test_help_imports_nothing_heavy():
    code = "import sys, robotrial.cli; print({'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_is_there_and_report_stays_a_function():
    from robotrial.report.page import write_report

    assert all(callable(getattr(robotrial, name)) for name in robotrial.__all__)
    assert robotrial.report.__module__ == "robotrial.api.results" != write_report.__module__
