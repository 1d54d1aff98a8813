"""The base install alone runs the demo, at both ends of the ranges of Python and MuJoCo."""

import json

from integration.install.installing import ROOT, output_of


def assert_tells_its_story(summary):
    """The policy with the lower offline error is the worse one, whatever the versions."""
    rate = {r["policy"]: r["rate"] for r in summary["results"] if r["condition"] == "nominal"}
    error = {result["policy"]: result["mse"] for result in summary["offline"]}
    assert rate["copycat"] < rate["camera"]
    assert error["copycat"] < error["camera"]
    conflicts = [conflict["kind"] for conflict in summary["overview"]["conflicts"]]
    assert "lower_error_lower_success" in conflicts


def assert_runs_the_demo(environment, folder):
    command = [environment.bin / "robotrial", "demo", "--out", "demo", "--json"]
    summary = json.loads(output_of(*command, cwd=folder))
    assert summary["complete"]
    assert [layer["present"] for layer in summary["layers"]] == [True, True, True, False]
    assert all(summary[part] for part in ("checks", "offline", "axes", "world"))
    assert [each for each in summary["findings"] if each["severity"] == "error"] == []
    assert_tells_its_story(summary)
    assert (folder / "demo/study.yaml").is_file()
    assert (folder / summary["report"]).stat().st_size
    assert list((folder / "demo").rglob("*.mp4"))
    assert "torch" not in environment.versions()


def test_from_the_wheel_with_the_newest_of_everything(environment, wheel, tmp_path, opengl):
    newest = environment("3.13")
    newest.uv_install(wheel, "mujoco>=4")
    assert_runs_the_demo(newest, tmp_path)


def test_from_a_git_url_with_the_oldest_python_and_mujoco(environment, tmp_path, opengl):
    """This installs the last commit, not the working tree."""
    oldest = environment("3.10")
    oldest.pip_install(f"git+{ROOT.as_uri()}", "mujoco==3.3.0")
    assert_runs_the_demo(oldest, tmp_path)
