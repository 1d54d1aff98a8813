import numpy as np
import pytest

from robotrial.physics.cameras import Cameras
from robotrial.physics.culling import cull
from robotrial.physics.simulator import mujoco

SIZE = (60, 80)
MIRRORS = {
    "none": "",
    "plane": '<geom type="plane" size="2 2 1" material="shiny"/>',
    "box": '<geom type="box" size=".5 .3 .1" euler="20 10 30" material="shiny"/>',
}


def scattered(random, mirror, shadows=False):
    """Long, lopsided meshes all round a camera that looks at the mirror."""

    def numbers(low, high):
        return " ".join(map(str, random.uniform(low, high, 3)))

    geoms = "".join(
        f'<geom type="mesh" mesh="shard" pos="{numbers([-2, -2, 0], 2)}" '
        f'euler="{numbers(0, 360)}" rgba="{numbers(0, 1)} 1"/>'
        for _ in range(60)
    )
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco>
        <visual><quality shadowsize="256"/></visual>
        <asset>
          <mesh name="shard" vertex="0 0 0  .7 0 0  0 .2 0  0 0 .15"/>
          <material name="shiny" reflectance=".8"/>
        </asset>
        <worldbody>
          <light pos="0 0 5" castshadow="{str(shadows).lower()}"/>
          {MIRRORS[mirror]}{geoms}<body name="centre"/>
          <camera name="eye" pos="{numbers([-1, -1, 0.6], 1.4)}" mode="targetbody" target="centre"/>
        </worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def left_out(renderer, model, data):
    scene = renderer.scene
    cull(scene, model, data, *SIZE)
    return sum(geom.type == mujoco.mjtGeom.mjGEOM_NONE for geom in scene.geoms[: scene.ngeom])


@pytest.mark.parametrize(("mirror", "shadows"), [*((m, False) for m in MIRRORS), ("plane", True)])
def test_leaving_out_meshes_changes_no_pixel(opengl, mirror, shadows):
    random = np.random.default_rng(0)
    for _ in range(4):
        model, data = scattered(random, mirror, shadows)
        with mujoco.Renderer(model, *SIZE) as renderer:
            renderer.update_scene(data, "eye")
            whole = renderer.render()
            assert (left_out(renderer, model, data) > 20) != shadows
            np.testing.assert_array_equal(renderer.render(), whole)
        np.testing.assert_array_equal(Cameras(model, data).render("eye", *SIZE), whole)
