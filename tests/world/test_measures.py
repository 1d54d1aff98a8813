"""Picture measures, the finder and intervals, each against an independent truth."""

import numpy as np
import pytest

from robotrial import InputError, Start
from robotrial.core.pictures import resized
from robotrial.envs import open_benchmark
from robotrial.stats.pictures import moving_region, psnr, ssim
from robotrial.transforms import build_mapping
from robotrial.world.audit import true_pixels
from robotrial.world.finder import centre, learn_colours, users_finder
from robotrial.world.objects import in_pictures
from robotrial.world.tally import Sample, Tally


def test_psnr_of_a_known_error_and_of_none():
    picture = np.full((8, 8, 3), 100, np.uint8)
    darker, corner = picture.copy(), np.zeros((8, 8), bool)
    darker[:4, :4], corner[:4, :4] = 49, True
    assert psnr(picture, darker, corner) == pytest.approx(20 * np.log10(5))
    assert psnr(darker, picture) == pytest.approx(20 * np.log10(10))
    assert psnr(picture, picture) == pytest.approx(58.92, abs=0.01)
    np.testing.assert_array_equal(moving_region(darker, picture), corner)
    assert psnr(picture, darker, moving_region(picture, picture + 5)) is None
    with pytest.raises(ValueError, match=r"\(8, 8, 3\) and \(4, 8, 3\)"):
        psnr(picture, picture[:4])


def test_ssim_of_one_window_follows_the_definition():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 200, (7, 7, 1))
    b = a // 2 + rng.integers(0, 80, a.shape)
    middle = np.zeros((7, 7), bool)
    middle[3, 3] = True
    (var_a, cov), (_, var_b) = np.cov(a.ravel(), b.ravel())
    top = (2 * a.mean() * b.mean() + 6.5025) * (2 * cov + 58.5225)
    bottom = (a.mean() ** 2 + b.mean() ** 2 + 6.5025) * (var_a + var_b + 58.5225)
    assert ssim(a, b, middle) == pytest.approx(top / bottom)
    assert ssim(np.stack([a, b]), np.stack([b, b])) == pytest.approx((ssim(a, b) + 1) / 2)


def test_intervals_cover_the_truth_though_frames_of_a_trial_agree():
    rng, covered, repeats = np.random.default_rng(0), 0, 300
    for _ in range(repeats):
        tally = Tally()
        for trial in range(8):
            frames = rng.normal() + 0.1 * rng.normal(size=rng.integers(3, 9))
            tally.add(trial, 1, [Sample("psnr", value) for value in frames])
        low, high = tally.mean("psnr").interval
        covered += low <= 0 <= high
    assert 0.91 <= covered / repeats <= 0.99


@pytest.mark.usefixtures("opengl")
def test_the_default_finder_agrees_with_the_simulator_in_sharp_blurred_and_noisy_frames():
    env = open_benchmark("tabletop:pick-place", {}).build("pick-place")
    mapping = build_mapping([{"flip": "both"}], env.spec)
    frames, truths = [], []
    for seed in range(6):
        env.reset(Start(seed, seed))
        frames.append(env.render("front")[::-1, ::-1])
        truths.append(true_pixels(env, mapping, "front"))
    assert true_pixels(env, build_mapping([{"flip": "left_right"}], env.spec), "front") == {}
    finder, rng = learn_colours(frames), np.random.default_rng(0)
    for frame, truth in zip(frames, truths, strict=True):
        noisy = (frame + rng.normal(0, 8, frame.shape)).clip(0, 255).astype(np.uint8)
        for shown in (frame, resized(resized(frame, (64, 64)), (128, 128)), noisy):
            masks = finder(shown)
            assert sorted(masks) == ["blue", "green", "purple", "red", "yellow"]
            for name, pixel in truth.items():
                colour, kind = name.split()
                assert np.linalg.norm(centre(masks[colour]) - pixel) < (2 if kind == "block" else 5)


def test_a_grey_scene_has_no_default_finder():
    assert (
        learn_colours([np.random.default_rng(0).integers(90, 110, (32, 32, 3), np.uint8)]) is None
    )


def square(left, right):
    mask = np.zeros((64, 64), bool)
    mask[20:30, left:right] = True
    return mask


def test_an_object_that_the_arm_half_hides_has_not_moved():
    def measures(later):
        return {each.measure for each in in_pictures({"a": square(10, 30)}, later, later)}

    assert "moved_right" not in measures({"a": square(20, 30)})
    assert "moved_right" in measures({"a": square(20, 40)})


def test_contacts_count_hits_misses_and_false_alarms():
    apart, touching = ({"a": square(0, 10), "b": square(left, left + 10)} for left in (30, 10))

    def events(*frames):
        return [each[1:] for each in in_pictures(*frames) if each.measure == "contacts"]

    assert events(apart, touching, touching) == [(1, 0)]
    assert events(apart, touching, apart) == [(0, 0)]
    assert events(apart, apart, touching) == [(0, None)]
    assert events(apart, apart, apart) == []
    assert events(touching, apart, {"a": square(0, 10)}) == [(0, 0)]  # erasing is no parting


@pytest.mark.parametrize(
    ("finder", "message"),
    [
        (lambda frame: [frame], "gave a list"),
        (lambda frame: {"cup": (3, 4)}, r"\(2,\).*\(8, 8\)"),
        (lambda frame: {"cup": np.full((8, 8), 0.3)}, "float64"),
        (lambda frame: frame.nothing, "AttributeError"),
        (3, "A finder is a function"),
    ],
)
def test_a_faulty_finder_is_explained(finder, message):
    with pytest.raises(InputError, match=message):
        users_finder(finder)(np.zeros((8, 8, 3), np.uint8))
