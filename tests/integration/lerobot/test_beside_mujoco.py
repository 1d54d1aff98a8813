"""A checkpoint and a MuJoCo simulator in one process."""

import os
import subprocess
import sys

CODE = """
import sys

from robotrial.core.environment import Start
from robotrial.envs import open_benchmark
from robotrial.policies.lerobot import load

env = open_benchmark("tabletop:push", {}).build("push")
env.reset(Start(0, 0))
before = env.render("front")
load(sys.argv[1], {}, None)
assert (env.render("front") == before).all()
"""


def test_a_checkpoint_loads_after_a_frame_was_drawn(opengl, act):
    subprocess.run([sys.executable, "-c", CODE, act], check=True)


def test_an_environment_opens_after_the_users_own_code_has_drawn(opengl):
    code = """
import mujoco.egl

mujoco.egl.GLContext(8, 8).make_current()
from robotrial.envs import open_benchmark

open_benchmark("tabletop:push", {})
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"MUJOCO_GL": "egl"})
