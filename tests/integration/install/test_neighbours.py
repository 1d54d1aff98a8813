"""Installing robotrial moves no package of an environment whose results someone has published."""

import pytest
from integration.install.installing import output_of


def moved_by(wheel, environment):
    before = environment.versions()
    assert "robotrial" not in before
    environment.pip_install(wheel)
    after = environment.versions()
    assert "robotrial" in after
    return {name for name, version in before.items() if after.get(name) != version}


@pytest.mark.parametrize(
    ("python", "requirement", "constraints"),
    [
        ("3.12", "lerobot[dataset,libero,pusht,smolvla]", "constraints/lerobot.txt"),
        ("3.11", "hf-libero", "constraints/libero.txt"),
    ],
    ids=["lerobot", "libero"],
)
def test_an_existing_environment_keeps_its_versions(
    environment, wheel, tmp_path, python, requirement, constraints
):
    theirs = environment(python)
    theirs.uv_install(requirement, "--constraint", constraints)
    assert {"mujoco", "numpy", "robosuite", "torch"} <= set(theirs.versions())
    assert moved_by(wheel, theirs) == set()
    run = ["run", "--env", "tabletop:push", "--policy", "expert", "--trials", 1, "--video", "none"]
    assert "1/1" in output_of(theirs.bin / "robotrial", *run, "--workers", 1, cwd=tmp_path)


def test_a_package_older_than_robotrial_allows_is_seen_to_move(environment, wheel):
    theirs = environment("3.11")
    theirs.uv_install("--requirement", "pyproject.toml")
    theirs.uv_install("cloudpickle==2.0.0")
    assert moved_by(wheel, theirs) == {"cloudpickle"}
