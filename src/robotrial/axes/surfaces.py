"""Axes that recolour any MuJoCo model. None needs a texture to be sent to OpenGL again."""

from __future__ import annotations

import colorsys
from typing import Any

import numpy as np

from robotrial.axes.bodies import colours, object_bodies, scenery_geoms, visible_geoms
from robotrial.axes.images import require_camera
from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.spec import Array

_RGB_ROLE, _SKYBOX = 1, 2  # of mjtTextureRole and mjtTexture
_TEXELS_SAMPLED = 256
_NO_TEXTURE = "the scenery has no texture to remove or swap"


def _repaint(setup: Setup, percent: float) -> None:
    require_camera(setup)
    model = setup.model
    geoms = scenery_geoms(model)
    paint = [colorsys.hsv_to_rgb(hue, 0.7, 0.7) for hue in setup.rng.random(len(geoms))]
    _blend(setup, geoms, np.array(paint), percent / 100)


def _shade(setup: Setup, percent: float) -> None:
    """The hue stays, so that an instruction which names a colour is still true."""
    require_camera(setup)
    geoms = visible_geoms(setup.model, object_bodies(setup.model))
    # A colour multiplies a texture, so a textured object can only be darkened.
    pale = setup.rng.random() < 0.5 and (_textures(setup.model, geoms) < 0).all()
    _blend(setup, geoms, np.full(3, float(pale)), percent / 100)


def _blend(setup: Setup, geoms: Array, paint: Array, share: float) -> None:
    rgba = colours(setup.model)[geoms]
    rgba[:, :3] += share * (paint - rgba[:, :3])
    # Exactly mid-grey means "no colour of its own" to MuJoCo.
    rgba[(rgba == (0.5, 0.5, 0.5, 1)).all(axis=1), 0] += 1e-4
    setup.edit(setup.model.geom_rgba)[geoms] = rgba


def _retexture(setup: Setup, level: str) -> None:
    require_camera(setup)
    model = setup.model
    geoms = scenery_geoms(model)
    own = _textures(model, geoms)
    textured = geoms[own >= 0]
    if level == "swapped":
        _swap_textures(setup, geoms, own)
        return
    if level == "painted":
        _repaint(setup, 100)
    elif len(textured):
        means = np.array([_mean_colour(model, texture) for texture in own[own >= 0]])
        _blend(setup, textured, means * colours(model)[textured, :3], 1.0)
    else:
        raise NotApplicable(_NO_TEXTURE)
    setup.edit(model.geom_matid)[textured] = -1


def _swap_textures(setup: Setup, geoms: Array, own: Array) -> None:
    model = setup.model
    textures = model.mat_texid[:, _RGB_ROLE]
    materials = np.flatnonzero(textures >= 0)
    materials = materials[model.tex_type[textures[materials]] != _SKYBOX]
    if not len(materials):
        raise NotApplicable(_NO_TEXTURE)
    worn, rgba = setup.edit(model.geom_matid), setup.edit(model.geom_rgba)
    opacity = colours(model)[:, 3]
    for geom, texture, draw in zip(geoms, own, setup.rng.random(len(geoms)), strict=True):
        if len(others := materials[textures[materials] != texture]):
            worn[geom], rgba[geom] = others[int(draw * len(others))], (1, 1, 1, opacity[geom])


def _textures(model: Any, geoms: Array) -> Array:
    """-1 for a geom that has none."""
    return np.asarray(np.append(model.mat_texid[:, _RGB_ROLE], -1)[model.geom_matid[geoms]])


def _mean_colour(model: Any, texture: int) -> Array:
    channels, begin = model.tex_nchannel[texture], model.tex_adr[texture]
    count = int(model.tex_width[texture]) * int(model.tex_height[texture])
    texels = model.tex_data[begin : begin + count * channels].reshape(count, channels)
    sample = texels[:: count // _TEXELS_SAMPLED + 1, :3]
    return np.broadcast_to(sample.mean(axis=0) / 255, 3)


SURFACE_AXES = (
    Axis(
        "colour",
        _shade,
        levels=(20, 40, 60),
        alters="images",
        nominal=0,
        unit="%",
        family="object",
        about="objects keep their hue, and go this far towards white or black",
        limits=(0, 100),
    ),
    Axis(
        "background",
        _repaint,
        levels=(25, 50, 100),
        alters="images",
        nominal=0,
        unit="%",
        family="scene",
        about="the table, floor and walls each go this far towards another colour",
        limits=(0, 100),
    ),
    Axis(
        "texture",
        _retexture,
        levels=("plain", "swapped", "painted"),
        alters="images",
        family="scene",
        about="the scenery loses its textures, wears others of the model's, or is painted over",
    ),
)
