import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.core.errors import InputError
from robotrial.core.policy import Calibration, Observation
from robotrial.core.spec import Spec
from robotrial.transforms import build_mapping

GREY = np.array([[1, 2, 3], [4, 5, 6]], dtype=np.uint8)


def mapped(steps, grey):
    mapping = build_mapping(steps, Spec(cameras={"top": grey.shape}))
    image = mapping.observation(Observation(np.zeros(0), {"top": np.dstack([grey] * 3)})).images
    assert image["top"].shape == (*mapping.spec.cameras["top"], 3)
    assert image["top"].dtype == np.uint8
    assert image["top"].flags.writeable
    assert image["top"].flags.c_contiguous
    return image["top"][..., 0]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"flip": "left_right"}, [[3, 2, 1], [6, 5, 4]]),
        ({"flip": "top_bottom"}, [[4, 5, 6], [1, 2, 3]]),
        ({"flip": "both"}, [[6, 5, 4], [3, 2, 1]]),
        ({"pad": [3, 6]}, [[0, 1, 2, 3, 0, 0], [0, 4, 5, 6, 0, 0], [0] * 6]),
        ({"crop": [2, 1]}, [[2], [5]]),
        ({"crop": {"size": [1, 2], "top": 1, "left": 1}}, [[5, 6]]),
        ({"crop": {"area": 0.25}}, [[2]]),
        ({"resize": {"size": [1, 3], "method": "nearest"}}, [[4, 5, 6]]),
        ({"resize": {"size": [4, 3], "pad": True}}, [[0] * 3, [1, 2, 3], [4, 5, 6], [0] * 3]),
    ],
    ids=str,
)
def test_pixels_land_where_they_should(step, expected):
    assert mapped([step], GREY).tolist() == expected


def test_a_wide_frame_keeps_its_proportions_between_black_bars():
    image = mapped([{"resize": {"size": 224, "pad": True}}], np.full((480, 640), 9, np.uint8))
    assert (image[28:196] == 9).all()
    assert image.sum() == 9 * 168 * 224


@given(st.tuples(*[st.integers(1, 20)] * 4))
def test_cropping_undoes_padding(sizes):
    height, width, taller, wider = sizes
    grey = np.random.default_rng(0).integers(1, 256, (height, width), dtype=np.uint8)
    steps = [{"pad": [height + taller, width + wider]}, {"crop": [height, width]}]
    np.testing.assert_array_equal(mapped(steps, grey), grey)


def test_only_named_cameras_change_and_only_rendered_ones_are_needed():
    spec = Spec(cameras=dict.fromkeys("abc", (2, 3)))
    steps = [
        {"rename": {"a": "b", "b": "a"}},
        {"crop": {"size": 1, "cameras": ["a"]}},
        {"cameras": ["b", "a"]},
    ]
    mapping = build_mapping(steps, spec)
    assert mapping.spec.cameras == {"b": (2, 3), "a": (1, 1)}
    assert mapping.source_cameras(["a"]) == ("b",)
    seen = mapping.observation(Observation(np.zeros(0), {"b": np.dstack([GREY] * 3)}))
    assert {name: image[..., 0].tolist() for name, image in seen.images.items()} == {"a": [[2]]}


def slope_with_a_spot():
    """A camera 2 m from a tilted plane, on which one spot is lit."""
    intrinsics = np.array([[90.0, 0, 41], [0, 80, 27], [0, 0, 1]])
    pose = np.array([[0, 0, 1, 0.3], [-1, 0, 0, 0.1], [0, -1, 0, 0.8], [0, 0, 0, 1.0]])
    rows, columns = np.mgrid[:60, :80]
    depth = 2 / (1 + 0.3 * (columns - 41) / 90 + 0.2 * (rows - 27) / 80)
    spot = 255 * np.exp(-((rows - 22) ** 2 + (columns - 50) ** 2) / 18)
    return Observation(
        np.zeros(0),
        {"top": np.dstack([spot.round().astype(np.uint8)] * 3)},
        depth={"top": depth.astype(np.float32)},
        calibration={"top": Calibration(intrinsics, pose)},
    )


def spot_in_the_world(observation, camera):
    light, calibration = observation.images[camera][..., 0], observation.calibration[camera]
    row, column = (np.average(grid, weights=light) for grid in np.indices(light.shape))
    depth = observation.depth[camera][round(row), round(column)]
    point = np.linalg.solve(calibration.intrinsics, [column, row, 1]) * depth
    return calibration.camera_to_world @ [*point, 1]


@pytest.mark.parametrize(
    "step",
    [
        {"resize": [180, 160]},
        {"resize": {"size": 240, "pad": True}},
        {"pad": [71, 100]},
        {"crop": {"size": [40, 45], "top": 3, "left": 30}},
        {"flip": "both"},
    ],
    ids=str,
)
def test_depth_and_calibration_still_put_a_pixel_at_its_place_in_the_world(step):
    before = slope_with_a_spot()
    mapping = build_mapping([step, {"rename": {"top": "eye"}}], Spec(cameras={"top": (60, 80)}))
    after = mapping.observation(before)
    assert (np.diag(after.calibration["eye"].intrinsics) > 0).all()
    np.testing.assert_allclose(
        spot_in_the_world(after, "eye"), spot_in_the_world(before, "top"), atol=1e-3
    )


def test_depth_is_never_made_up():
    before = slope_with_a_spot()
    steps = [{"resize": {"size": 50, "pad": True}}]
    depth = build_mapping(steps, Spec(cameras={"top": (60, 80)})).observation(before).depth["top"]
    assert np.isnan(depth[0]).all()
    assert np.isin(depth[6:43], before.depth["top"]).all()


def test_a_mirrored_camera_has_no_calibration():
    mapping = build_mapping([{"flip": "left_right"}], Spec(cameras={"top": (60, 80)}))
    with pytest.raises(InputError, match="no true calibration"):
        mapping.observation(slope_with_a_spot())
