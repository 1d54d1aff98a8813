"""A level's number is what happens, measured apart from the code that makes it happen."""

from dataclasses import replace

import numpy as np
import pytest
from axes.fittings import Fitting, Room
from toys import TwoWalks

from robotrial import Layout, Part, Spec
from robotrial.core.environment import Start
from robotrial.core.perturbation import NotApplicable
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.tasks import TASKS


def poses(axis, camera, seed=3):
    fitting = Fitting("tabletop:push", axis)
    return [fitting.reset(each, seed).env.calibration(camera) for each in (None, -1)]


@pytest.mark.parametrize(
    ("axis", "camera"), [("camera_position", "front"), ("wrist_camera", "wrist")]
)
def test_a_camera_moves_as_far_as_the_level_says_and_does_not_turn(axis, camera):
    before, after = (each.camera_to_world for each in poses(f"{axis}=5", camera))
    shift = np.linalg.inv(before) @ after
    np.testing.assert_allclose(shift[:3, :3], np.eye(3), atol=1e-9)
    assert (np.hypot(*shift[:2, 3]), shift[2, 3]) == pytest.approx((0.05, 0))


def test_a_camera_turns_by_the_level_and_can_be_moved_as_well():
    before, after = (each.camera_to_world for each in poses("camera_angle=7", "front"))
    assert np.degrees(np.arccos(before[:3, 2] @ after[:3, 2])) == pytest.approx(7)
    both = poses("camera_angle=7*camera_position=5", "front")[1].camera_to_world
    np.testing.assert_allclose(both[:3, :3], after[:3, :3], atol=1e-9)
    assert np.linalg.norm(both[:3, 3] - before[:3, 3]) == pytest.approx(0.05)


def test_the_field_of_view_goes_either_way_by_start():
    focals = {poses("field_of_view=8", "front", seed)[1].intrinsics[1, 1] for seed in range(6)}
    views = sorted(2 * np.degrees(np.arctan(64 / focal)) for focal in focals)
    assert views == pytest.approx([38, 54], abs=1e-3)


def test_all_levels_on_a_start_share_a_direction():
    fitting = Fitting("tabletop:push", "camera_position=2,10")
    at = [
        fitting.reset(each).env.calibration("front").camera_to_world[:3, 3] for each in (None, 0, 1)
    ]
    np.testing.assert_allclose(5 * (at[1] - at[0]), at[2] - at[0], atol=1e-9)


def test_an_edited_mass_behaves_as_a_compiled_one():
    design = TASKS["stack"]
    heavy = tuple(replace(thing, mass=10 * thing.mass) for thing in design.things)
    compiled = Tabletop(replace(design, things=heavy))
    compiled.reset(Start(0, 3))
    fitting = Fitting("tabletop:stack", "mass=10")
    edited = fitting.reset()
    for step in fitting.expert_steps(edited):
        compiled.step(step.executed)
    np.testing.assert_allclose(edited.env.data.qpos, compiled.data.qpos, atol=1e-6)
    assert fitting.reset(None).env.model.body("red block").mass == 0.06


def test_noise_has_its_deviation_and_does_not_depend_on_who_looks():
    fitting = Fitting(Room, "noise=20")
    clean = fitting.reset(None).env.render("top").astype(int)
    env = fitting.reset().env
    first = env.render("top")
    assert (first - clean).std() == pytest.approx(20, rel=0.1)
    assert np.array_equal(first, env.render("top"))
    assert not np.array_equal(first, env.render("side"))
    env.step(np.zeros(2))
    assert not np.array_equal(first, env.render("top"))


def test_a_missing_view_has_no_depth_either(opengl):
    env = Fitting("tabletop:push", "missing_view=wrist", env_args={"image_size": 16}).reset().env
    assert [env.render(name).any() for name in ("front", "wrist")] == [True, False]
    assert [env.depth(name).any() for name in ("front", "wrist")] == [True, False]


def test_gain_scales_deltas_and_leaves_the_gripper():
    env = Fitting("tabletop:push", "gain=0.5").reset().env
    assert env.step(np.array([1, -1, 0.4, 0.2, 1])).executed.tolist() == [0.5, -0.5, 0.2, 0.1, 1]


def test_gain_scales_an_absolute_target_about_where_the_robot_is():
    class Aimed(Room):
        spec = Spec(Layout.of(Part("aim", 2, mode="absolute", measured_by="goal")), Room.spec.state)

    env = Fitting(Aimed, "gain=0.5").reset().env
    np.testing.assert_allclose(env.step(env.goal - 0.2).executed, env.goal - 0.1)


def test_a_lower_rate_repeats_actions():
    env = Fitting(Room, "control_rate=4").reset().env
    executed = [env.step(np.full(2, step / 10)).executed[0] for step in range(10)]
    assert executed == [0, 0, 0, 0.3, 0.3, 0.5, 0.5, 0.5, 0.8, 0.8]


def test_a_swapped_instruction_is_another_task_s():
    fitting = Fitting(TwoWalks, "instruction")
    assert [fitting.reset(each).scene.instruction for each in (0, 1)] == ["", "walk far"]
    assert fitting.reset(1).fingerprint == fitting.reset(None).fingerprint


def test_paraphrases_come_from_the_study_and_none_is_made_up():
    fitting = Fitting(TwoWalks, "paraphrase", paraphrases={"near": ["go", "please {instruction}"]})
    assert [fitting.reset(each).scene.instruction for each in (0, 1)] == ["go", "please walk near"]
    with pytest.raises(NotApplicable, match="no `paraphrases`"):
        fitting.reset(0, task="far")
