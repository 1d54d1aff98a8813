"""Axes on other people's simulators, as they are installed."""

import numpy as np
import pytest
from axes.fittings import Fitting
from running import study

from robotrial.envs import open_benchmark
from robotrial.rollout.plan import CONTROL

SMALL = {"image_size": 48}
ON_ANY_MUJOCO = (
    *("lighting=0.4", "camera_position=5", "camera_angle=5", "texture=painted"),
    *("mass=10", "friction=0.05", "disturbance=1"),
)


def assert_all_pass(fitting):
    checks = fitting.check()
    fitting.wardrobe.close()
    assert [(each.left_out, each.undone) for each in checks] == [(None, True)] * len(checks)
    assert "lead elsewhere" in checks[-1].changed["motion"]


@pytest.mark.parametrize(
    ("env", "args"),
    [
        ("metaworld:pick-place-v3", SMALL),
        ("gym:gymnasium_robotics:FetchPickAndPlace-v4", {"width": 48, "height": 48}),
        ("aloha:transfer_cube", SMALL),
    ],
)
def test_light_camera_texture_physics_and_disturbance_pass_their_checks(opengl, env, args):
    assert_all_pass(Fitting(env, *ON_ANY_MUJOCO, env_args=args))


def test_edits_reach_the_model_that_robosuite_compiles_at_each_reset(opengl):
    axes = ("lighting=0.4", "camera_position=5", "disturbance=1")
    assert_all_pass(Fitting("robosuite:Lift", *axes, env_args=SMALL | {"camera": "agentview"}))


def test_another_robosuite_arm_keeps_the_spec_and_the_objects_places():
    fitting = Fitting("robosuite:Lift", "arm=UR5e", "controller=soft")
    seen = []
    for condition in (None, 0, 1):
        env = fitting.reset(condition).env
        cube, hand = env.raw()["cube_pos"], env.state()[:3]
        assert env.state()[3] == pytest.approx(1, abs=0.02)  # pointing down, with one sign
        for _ in range(3):
            env.step(np.array([0, 0, 1, 0, 0, 0, -1.0]))
        seen.append((len(env.raw()["robot0_joint_pos_cos"]), cube, (env.state()[:3] - hand)[2]))
    (joints, cube, rise), other_arm, soft = seen
    assert (joints, other_arm[0]) == (7, 6)
    np.testing.assert_allclose(other_arm[1], cube)
    assert 0 < soft[2] < 0.6 * rise


def test_a_camera_that_faces_a_target_still_turns_by_the_level():
    fitting = Fitting("aloha:transfer_cube", "camera_angle=7")
    sights = []
    for condition in (None, 0):
        env = fitting.reset(condition).env
        env.step(env.state())
        sights.append(env.calibration("top").camera_to_world[:3, 2])
    assert np.degrees(np.arccos(np.dot(*sights))) == pytest.approx(7)


def test_only_the_objects_are_made_heavier():
    fitting = Fitting("gym:gymnasium_robotics:FetchPush-v4", "mass=3")
    before = fitting.reset(None).env.simulation().model.body_mass.copy()
    model = fitting.reset().env.simulation().model
    assert [model.body(i).name for i in np.flatnonzero(model.body_mass != before)] == ["object0"]


def test_image_and_action_axes_need_no_mujoco():
    checks = Fitting("pusht", "noise=20", "gain=0.5", "lighting=0.5").check()
    assert [each.left_out for each in checks] == [None, None, "it needs a MuJoCo model"]


def test_a_state_only_policy_runs_meta_world_the_same_in_any_light(tmp_path, opengl):
    def reach():
        return open_benchmark("metaworld:reach-v3", {"image_size": 48})

    run = study(tmp_path, "expert", env=reach, trials=2, axes=["lighting=0.3", "gain=0.5"])
    nominal, dim, slow = (
        run.trials.filter(policy="expert", condition=name)
        for name in ("nominal", "lighting 0.3×", "gain 0.5×")
    )
    assert dim["steps"].equals(nominal["steps"])
    assert (slow["steps"] > nominal["steps"]).all()
    assert set(run.trials.filter(policy=CONTROL)["condition"]) == {"nominal", "gain 0.5×"}


def test_the_usual_high_gains_do_not_make_absolute_targets_diverge():
    fitting = Fitting("aloha:insertion", "high_gain")
    env = fitting.reset().env
    target = env.state() + 0.05
    for _ in range(100):
        env.step(target)
    np.testing.assert_allclose(env.state()[:6], target[:6], atol=0.05)
