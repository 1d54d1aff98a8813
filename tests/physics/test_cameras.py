import gc
import os
import subprocess
import sys

import numpy as np
import pytest

from robotrial.core.errors import InputError
from robotrial.physics.cameras import Cameras
from robotrial.physics.simulator import mujoco

BALL = (0.3, 0.2, 0.5)
SCENE = """
<mujoco>
  <visual><quality shadowsize="0" offsamples="0"/><headlight ambient="1 1 1"/></visual>
  <worldbody>
    <geom type="plane" size="5 5 1" rgba=".2 .2 .2 1"/>
    <body pos=".3 .2 .5"><freejoint/><geom size=".04" rgba="{rgba}"/></body>
    <camera name="above" pos="0 0 2"/>
    <camera name="aslant" pos="1.5 -.4 1.6" xyaxes=".3 1 0 -.7 .2 .7" fovy="55"/>
    <camera name="off-centre" pos="0 0 2" resolution="200 120" sensorsize=".01 .008"
            focal=".008 .009" principal=".001 -.0007"/>
  </worldbody>
</mujoco>
"""


def world(rgba="1 0 0 1"):
    model = mujoco.MjModel.from_xml_string(SCENE.format(rgba=rgba))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


@pytest.mark.parametrize("size", [(48, 64), (500, 700)])
def test_frames_equal_those_of_mujocos_own_renderer(opengl, size):
    model, data = world()
    ours = Cameras(model, data).render("aslant", *size)
    model.vis.global_.offheight, model.vis.global_.offwidth = size
    with mujoco.Renderer(model, *size) as renderer:
        renderer.update_scene(data, "aslant")
        np.testing.assert_array_equal(ours, renderer.render())


@pytest.mark.parametrize("camera", ["above", "aslant", "off-centre"])
def test_calibration_projects_a_ball_onto_its_pixels(opengl, camera):
    cameras = Cameras(*world())
    image = cameras.render(camera, 240, 400).astype(int)
    rows, columns = np.nonzero(image[..., 0] > image[..., 1] + 50)
    calibration = cameras.calibration(camera, 240, 400)
    seen = calibration.intrinsics @ (np.linalg.inv(calibration.camera_to_world) @ (*BALL, 1))[:3]
    assert seen[:2] / seen[2] == pytest.approx((columns.mean(), rows.mean()), abs=0.3)


def test_depth_and_calibration_put_the_floor_at_height_zero(opengl):
    cameras = Cameras(*world())
    depth = cameras.depth("aslant", 60, 80)
    calibration = cameras.calibration("aslant", 60, 80)
    for row, column in [(5, 5), (55, 10), (50, 75)]:
        point = np.linalg.inv(calibration.intrinsics) @ (column, row, 1) * depth[row, column]
        assert (calibration.camera_to_world @ (*point, 1))[2] == pytest.approx(0, abs=1e-3)


def test_closing_or_dropping_one_set_of_cameras_leaves_the_others_intact(opengl):
    red, green, blue = (Cameras(*world(rgba)) for rgba in ("1 0 0 1", "0 1 0 1", "0 0 1 1"))
    first = [cameras.render("above", 64, 64) for cameras in (red, green, blue)]
    assert not np.array_equal(first[0], first[1])
    green.close()
    del blue
    gc.collect()
    red.render("above", 600, 800)
    np.testing.assert_array_equal(red.render("above", 64, 64), first[0])
    np.testing.assert_array_equal(green.render("above", 64, 64), first[1])


def test_looking_does_not_change_the_physics(opengl):
    (model, watched), (_, unwatched) = world(), world()
    cameras = Cameras(model, watched)
    for _ in range(10):
        mujoco.mj_step(model, watched, 30)
        mujoco.mj_step(model, unwatched, 30)
        cameras.render("above", 16, 16)
        cameras.depth("aslant", 16, 16)
    np.testing.assert_array_equal(watched.qpos, unwatched.qpos)


def test_a_mistyped_camera_or_an_empty_frame_is_refused():
    cameras = Cameras(*world())
    with pytest.raises(InputError, match="Did you mean 'above'"):
        cameras.render("abov", 8, 8)
    with pytest.raises(InputError, match="sides"):
        cameras.render("above", 0, 8)


def draw_in_a_new_process(**environment):
    script = f"""
from robotrial.physics.cameras import Cameras, mujoco
model = mujoco.MjModel.from_xml_string({SCENE.format(rgba="1 0 0 1")!r})
kept = [Cameras(model, mujoco.MjData(model)) for _ in range(3)]
print(kept[0].calibration("above", 8, 8).intrinsics.shape)
for cameras in kept:
    cameras.render("above", 8, 8)
"""
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_cameras_left_open_are_silent_at_exit(opengl):
    result = draw_in_a_new_process()
    assert (result.returncode, result.stderr) == (0, "")


def test_without_opengl_only_drawing_fails_and_names_the_package():
    result = draw_in_a_new_process(MUJOCO_GL="disable")
    assert result.stdout == "(3, 3)\n"
    assert "libegl1" in result.stderr
