import numpy as np
import pytest
from axes.fittings import Fitting


def test_light_and_camera_pass_their_checks(opengl, assets):
    args = assets | {"task_ids": 0, "image_size": 48}
    fitting = Fitting("libero:spatial", "lighting=0.4", "camera_position=5", env_args=args)
    light, camera = fitting.check()
    assert (light.undone, camera.undone) == (True, True)
    assert "agentview" in light.changed["images"]
    assert "wrist" in light.changed["images"]
    assert "wrist" not in camera.changed["images"]
    fitting.wardrobe.close()


def test_only_the_bowl_that_the_task_is_about_is_knocked(assets):
    fitting = Fitting("libero:spatial", "disturbance=0.6", env_args=assets | {"task_ids": 0})
    env = fitting.reset().env
    before = env.raw()
    for _ in range(10):
        env.step(np.array([0, 0, 0, 0, 0, 0, -1.0]))
    target, other = (
        np.linalg.norm(env.raw()[key] - before[key])
        for key in ("akita_black_bowl_1_pos", "akita_black_bowl_2_pos")
    )
    assert target > 0.005
    assert other == pytest.approx(0, abs=1e-3)
