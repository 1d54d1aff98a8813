import json
from pathlib import Path

import PIL.Image
import polars as pl
import pytest
from axes.fittings import Room, looks, smudge
from running import invoke, study, toy

from robotrial.core.axes import AxisChecks
from robotrial.core.errors import InputError
from robotrial.envs.tabletop import benchmark as tabletop
from robotrial.rollout.plan import CONTROL
from robotrial.rollout.replay import film_trials
from robotrial.rollout.sweep import CHECKS_FILE
from robotrial.store import read_manifest

OWN = Path(__file__).with_name("fittings.py")


def test_only_the_policy_that_looks_depends_on_the_light(tmp_path):
    axes = [f"{OWN}:lamp", "language"]
    run = study(tmp_path, toy("toward"), looks, env=Room, trials=4, axes=axes)
    arm = pl.concat_str("policy", "condition", separator=": ")
    rates = dict(run.trials.group_by(arm).agg(pl.mean("success")).rows())
    assert (rates["toward: lamp 0.5"], rates["looks: lamp 0.5"]) == (1, 0)
    assert rates["looks: lamp 0.9"] == rates["looks: nominal"] == 1
    assert run.trials["fingerprint"].n_unique() == 4

    checks = AxisChecks.model_validate_json((tmp_path / CHECKS_FILE).read_bytes())
    inputs = {each.policy: each.changed for each in checks.inputs if each.condition == "lamp 0.5"}
    assert inputs == {"toward": (), "looks": ("top", "side")}
    [note] = [each.message for each in run.summary.findings if each.code == "axes_left_out"]
    assert "paraphrase (the study gives no `paraphrases`" in note
    assert "composition, negation (the environment does not provide it)" in note

    dark = run.trials.filter(policy="looks", condition="lamp 0.5")["trial"][0]
    assert film_trials(tmp_path, [dark], Room)[0].stat().st_size


def test_a_perturbation_that_the_mapping_cuts_away_is_caught(tmp_path):
    def cropped(side):
        return {"policy": looks, "mapping": [{"crop": {"size": [side, side]}}]}

    with pytest.raises(InputError, match="mapping of 'looks' removes the change"):
        study(tmp_path, cropped(12), env=Room, trials=1, axes=[smudge()])
    assert study(tmp_path, cropped(14), env=Room, trials=1, axes=[smudge()]).summary.complete


def test_the_expert_controls_what_it_can_feel_and_tasks_without_a_level_are_named(tmp_path, opengl):
    keys = {"env_args": {"image_size": 32}, "tasks": ["pick-place", "open-drawer"], "trials": 1}
    axes = ["noise=20", "size=3*chain=2"]
    run = study(tmp_path, "expert", env=tabletop, axes=axes, workers=2, **keys)
    control = run.trials.filter(policy=CONTROL)
    assert control["success"].all()
    assert control["condition"].to_list().count("size 3 cm + chain 2 goals") == 1
    assert "noise 20 grey levels" not in control["condition"]
    assert [each.control for each in run.policies] == [False, True]
    conditions = {each.name: each for each in read_manifest(tmp_path).conditions}
    assert conditions["size 3 cm"].tasks == ("pick-place",)
    assert "Not on open-drawer: size, size × chain." in str(run.summary.findings)
    assert all(effect.difference == 0 for effect in run.summary.effects)


def test_an_axis_that_the_environment_lacks_is_refused_with_those_that_it_has(tmp_path):
    env = ["--env", "tabletop:open-drawer", "--env-arg", "image_size=32", "--workers", 1]
    done = invoke("run", *env, "--policy", "idle", "--axis", "container", cwd=tmp_path)
    said = " ".join(done.stderr.split())
    assert done.returncode == 2
    assert "cannot vary container: the task is not about bowls. It can vary: colour," in said
    assert "size" not in said


def test_the_command_lists_what_is_supported_and_draws_it(tmp_path, opengl):
    flags = ["--axis", "lighting", "--axis", "task", "--sheet", "levels.png", "--json"]
    done = invoke(
        "axes", "--env", "tabletop:push", "--env-arg", "image_size=32", *flags, cwd=tmp_path
    )
    found = {each["name"]: each for each in json.loads(done.stdout)["axes"]}
    assert found["lighting"]["levels"] == [0.7, 0.4, 0.15]
    assert (found["drop"]["tasks"], found["drop"]["left_out"]) == ([], "nothing is held")
    sheet = PIL.Image.open(tmp_path / "levels.png").convert("L")
    shades = [sheet.getpixel((30 + 298 * column, 180)) for column in range(4)]
    assert shades == sorted(set(shades), reverse=True)


def test_a_study_for_a_real_robot_is_sent_to_its_command(tmp_path):
    with pytest.raises(InputError, match="robotrial real"):
        study(tmp_path, real={})
