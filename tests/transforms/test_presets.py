"""Each preset against what its project's evaluation script computes from raw LIBERO output."""

import math

import numpy as np
import pytest
from PIL import Image
from transforms.libero import LIBERO, raw_and_ours

from robotrial.core.errors import InputError
from robotrial.transforms import build_mapping, default_preset


def turned(frame):
    return np.rot90(frame, 2)


def turned_and_shrunk(frame):
    return np.array(Image.fromarray(turned(frame)).resize((224, 224), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("w", [0.04, -0.04])
@pytest.mark.parametrize(
    ("preset", "names", "picture"),
    [
        ("openpi-libero", ["observation/image", "observation/wrist_image"], turned_and_shrunk),
        ("openvla-libero", ["agentview", "wrist"], turned),
        ("groot-libero", ["image", "wrist_image"], turned),
        ("lerobot-libero", ["image", "image2"], turned),
    ],
)
def test_the_model_sees_what_its_own_script_shows_it(preset, names, picture, w):
    raw, ours = raw_and_ours(w)
    mapping = build_mapping([preset], LIBERO)
    seen = mapping.observation(ours)
    assert list(seen.images) == list(mapping.spec.cameras) == names
    for name, frame in zip(names, (raw["front"], raw["hand"]), strict=True):
        np.testing.assert_array_equal(seen.images[name], picture(frame))
        assert seen.images[name].shape[:2] == mapping.spec.cameras[name]
    *axis, w = raw["quaternion"]
    rotation = np.array(axis) / math.sqrt(1 - w * w) * 2 * math.acos(w)
    np.testing.assert_allclose(seen.state, [*raw["position"], *rotation, *raw["fingers"]])
    assert mapping.spec.state.size == 8
    assert (seen.instruction, seen.step) == ("pick up the bowl", 3)
    assert mapping.source_cameras(names[::-1]) == ("wrist", "agentview")


@pytest.mark.parametrize("grip", [-1.02, -0.3, 0.2, 0.5, 0.51, 1.0])
@pytest.mark.parametrize(
    ("preset", "command"),
    [
        ("openpi-libero", lambda grip: grip),
        ("lerobot-libero", lambda grip: grip),
        ("openvla-libero", lambda grip: -1 if grip < 0 else 1),
        ("groot-libero", lambda grip: -np.sign(2 * grip - 1)),
    ],
)
def test_libero_gets_the_action_that_the_script_gives_it(preset, command, grip):
    arm, state = [0.1, -0.2, 0.3, 0.04, -0.05, 0.06], raw_and_ours(0.04)[1].state
    mapped = build_mapping([preset], LIBERO).action(np.array([*arm, grip]), state, state)
    np.testing.assert_array_equal(mapped, [*arm, command(grip)])


def test_a_preset_carries_how_often_its_script_plans_again():
    steps = [
        build_mapping([f"{name}-libero", {"crop": 200}], LIBERO).action_steps
        for name in ("openpi", "groot", "lerobot")
    ]
    assert steps == [5, 8, None]


@pytest.mark.parametrize(
    ("env", "source", "preset"),
    [
        ("libero:libero_spatial", "openpi://localhost:8000", "openpi-libero"),
        ("libero:libero_10", "groot://localhost:5555", "groot-libero"),
        ("libero:libero_goal", "lerobot:lab/model", "lerobot-libero"),
        ("libero:libero_goal", "robotrial://localhost:8000", None),
        ("libero:libero_goal", "openpi.py:Policy", None),
        ("pusht", "lerobot:lab/model", None),
        ("libero.py:Mine", "openpi://localhost:8000", None),
    ],
)
def test_a_default_is_given_only_where_the_convention_is_known(env, source, preset):
    assert default_preset(env, source) == preset


def test_a_vla_eval_server_on_libero_must_be_given_its_mapping():
    with pytest.raises(InputError, match="openvla-libero"):
        default_preset("libero:libero_goal", "vla-eval://localhost:8000")


def test_a_lerobot_checkpoint_on_meta_world_must_say_whose_camera_it_knows():
    with pytest.raises(InputError, match="protocol=lerobot --mapping lerobot-metaworld"):
        default_preset("metaworld:MT10", "lerobot:outputs/act")
    assert default_preset("metaworld:MT10", "expert") is None
