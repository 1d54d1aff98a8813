"""Live frames and states against the dataset's. Both are real, from different episodes or rows."""

import numpy as np
import PIL.Image
import pytest
from checks.planted import (
    BRIDGE,
    G1,
    PUSHT,
    Recall,
    Sighted,
    alarms,
    demonstrations,
    examine,
    outcome,
    playback,
)
from scipy.spatial.transform import Rotation

from robotrial.checks.images import check_camera
from robotrial.checks.notes import Notes
from robotrial.checks.states import States, check_states


@pytest.fixture(scope="module")
def load(data):
    return lambda name: demonstrations(data / "datasets" / name)


@pytest.fixture(scope="module")
def frames(load):
    def first(name, camera, count):
        episodes = [each for each in load(name).episodes if camera in each.cameras][:count]
        return [next(each.frames(camera, [0])) for each in episodes]

    pusht = first(PUSHT, "image", 28)
    g1 = [f for e in load(G1).episodes if e.cameras for f in e.frames("cam_high", [0, 30])]
    g1 = [resized(frame, 120, 160) for frame in g1]
    return {
        "pusht": (pusht[:12], pusht[12:]),
        "g1": (g1[1::2], g1[::2]),
        "g1 apart": (g1[:2], g1[2:]),
    }


def compare(live, recorded):
    notes = Notes("policy")
    check_camera(notes, "front", {"front": live}, recorded, harmful=True)
    return alarms(notes.checked)


def resized(frame, height, width):
    return np.asarray(PIL.Image.fromarray(frame).resize((width, height)))


def zoomed(frame):
    height, width = frame.shape[:2]
    cut = frame[
        round(0.15 * height) : -round(0.15 * height), round(0.15 * width) : -round(0.15 * width)
    ]
    return resized(cut, height, width)


@pytest.mark.parametrize("scene", ["pusht", "g1"])
@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        (lambda x: x[::-1], "image_flipped", "direction: top_bottom"),
        (lambda x: x[:, ::-1], "image_flipped", "direction: left_right"),
        (lambda x: x[::-1, ::-1], "image_flipped", "matches the dataset when rotated 180°"),
        (np.rot90, "image_rotated", "90° clockwise"),
        (zoomed, "image_cropped", "middle 50%"),
        (lambda x: resized(x, 224, 224), "image_size", "224 × 224"),
        (lambda x: x * np.uint8(255), "image_levels", "negative"),
        (lambda x: x // 255, "image_black", "missing × 255"),
        (lambda x: x // 3 + np.uint8([0, 0, 150]), "image_unlike_dataset", "does not look like"),
    ],
)
def test_live_frames_that_were_changed(frames, scene, fault, code, said):
    live, recorded = frames[scene]
    found = compare([fault(frame) for frame in live], recorded)
    assert set(found) == {code}
    assert said in found[code].message


@pytest.mark.parametrize("scene", ["pusht", "g1"])
def test_live_frames_in_bgr(frames, scene):
    live, recorded = frames[scene]
    assert set(compare([frame[..., ::-1] for frame in live], recorded)) == {"image_bgr"}


def test_healthy_frames_raise_no_alarm_whichever_starts_are_drawn(frames):
    assert not compare(*frames["g1"])
    assert not compare(*frames["g1 apart"])
    pool = [frame for half in frames["pusht"] for frame in half]
    for seed in range(0, 8, 2):
        order = np.random.default_rng(seed).permutation(len(pool))
        assert not compare([pool[i] for i in order[: 3 + seed]], [pool[i] for i in order[12:]])


def test_a_symmetric_scene_is_not_called_flipped():
    def scene(draw):
        frame = np.full((64, 64, 3), 120, np.uint8)
        frame[24:40, 24:40] = 200
        y, x = draw.integers(0, 52, 2)
        frame[y : y + 12, x : x + 12] = 20
        return frame

    for seed in range(8):
        draw = np.random.default_rng(seed)
        assert not compare(
            [scene(draw) for _ in range(3)], [scene(draw) for _ in range(3 + seed % 8)]
        )


def test_a_flip_is_an_error_only_for_a_policy_that_looks_and_its_mapping_cures_it(load):
    data = load(PUSHT)
    env = playback(data, lambda frames: {"image": frames["image"][::-1, ::-1]})
    checked = examine(data, Sighted(data), env)
    assert alarms(checked)["image_flipped"].severity == "error"
    assert checked.pictures[outcome(checked, "Live camera image").picture].startswith(b"\x89PNG")
    assert not alarms(examine(data, Recall(data), env))
    assert not alarms(examine(data, Sighted(data), env, mapping=[{"flip": "both"}]))


def test_a_policy_that_turns_the_frames_itself_is_not_told_to(load):
    data = load(PUSHT)

    class Turning(Sighted):
        """It is lost unless it finds the goal's green where the dataset has it."""

        def act(self, observation):
            pixel = observation.images["image"][::-1][goal]
            return super().act(observation) + 40 * (pixel.min() > 240)

    backdrop = np.median([next(each.frames("image", [0])) for each in data.episodes[:9]], axis=0)
    only_upright = backdrop[::-1].min(axis=2) - backdrop.min(axis=2)
    goal = np.unravel_index(only_upright.argmax(), only_upright.shape)
    env = playback(data, lambda frames: {"image": frames["image"][::-1]})
    checked = examine(data, Turning(data), env)
    assert outcome(checked, "Live camera image").outcome == "note"


def test_a_mapping_that_applies_to_dataset_and_environment_alike_is_no_fault(load):
    data = load(PUSHT)
    policy = Recall(data, lambda action, _: action[::-1])
    policy.states = policy.states[:, ::-1]
    mapping = [{"state": [4, 3, 2, 1, 0]}, {"action": [1, 0]}]
    assert not alarms(examine(data, policy, playback(data), mapping=mapping))


def test_a_mapping_that_spoils_a_healthy_environment(load):
    data = load(G1)
    mapping = [{"state": [*range(7, 14), *range(7), *range(14, 26)]}]
    found = alarms(examine(data, Recall(data), playback(data), mapping=mapping))
    assert set(found) == {"state_order"}


def test_the_other_camera(load):
    data = load(BRIDGE)

    def swapped(frames):
        return frames | {"image_0": frames["image_1"], "image_1": frames["image_0"]}

    class Front(Sighted):
        cameras = ("image_0",)

    few = slice(0, 8)
    assert "wrong_camera" in alarms(examine(data, Front(data), playback(data, swapped, part=few)))
    assert (
        outcome(examine(data, Front(data), playback(data, part=few)), "Live camera image_0").outcome
        == "pass"
    )


def with_quaternion(states):
    turned = Rotation.from_euler("xyz", states[:, 3:6] * 0.2 + [2.6, 0.5, 0]).as_quat()
    return np.hstack([states[:, :3], turned, states[:, 6:]])


def judge(data, fault, convert=lambda states: states, seed=0):
    firsts = np.unique(convert(np.array([each.state[0] for each in data.episodes])), axis=0)
    firsts = np.random.default_rng(seed).permutation(firsts)
    live, starts = firsts[:3], firsts[3:]
    names = [f"s{index}" for index in range(live.shape[1])]
    notes = Notes("policy")
    check_states(notes, States(fault(live), starts, convert(data.states), names, False), True)
    return alarms(notes.checked)


@pytest.mark.parametrize("name", [PUSHT, BRIDGE, G1])
def test_healthy_states_raise_no_alarm_whichever_starts_are_drawn(load, name):
    for seed in range(12):
        assert not judge(load(name), lambda states: states, seed=seed)


@pytest.mark.parametrize(
    ("name", "fault", "code", "said"),
    [
        (PUSHT, np.zeros_like, "state_all_zeros", "all zeros"),
        (G1, np.zeros_like, "state_all_zeros", "all zeros"),
        (G1, np.degrees, "state_units", "in degrees"),
        (PUSHT, lambda s: s * [1, 1, 1, 1, 180 / np.pi], "state_units", "in s4"),
        (BRIDGE, lambda s: s * [1e3, 1e3, 1e3, 1, 1, 1, 1], "state_units", "millimetres"),
        (PUSHT, lambda s: s[:, [4, 1, 2, 3, 0]], "state_order", "state: [4, 1, 2, 3, 0]"),
        (PUSHT, lambda s: s + np.array([2000, 0, 0, 0, 0]), "state_unlike_dataset", "in s0"),
    ],
)
def test_live_states_that_were_changed(load, name, fault, code, said):
    found = judge(load(name), fault)
    assert set(found) == {code}
    assert said in found[code].message


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        (lambda s: s[:, [0, 1, 2, 6, 3, 4, 5, 7]], "quaternion_order", "state_rotation: quat_xyzw"),
        (lambda s: s[:, [0, 1, 2, 4, 5, 6, 3, 7]], "quaternion_order", "state_rotation: quat_wxyz"),
        (lambda s: s * [1, 1, 1, -1, -1, -1, -1, 1], "quaternion_sign", "shortest"),
    ],
)
def test_a_quaternion_in_another_order_or_negated(load, fault, code, said):
    assert not judge(load(BRIDGE), lambda states: states, with_quaternion)
    found = judge(load(BRIDGE), fault, with_quaternion)
    assert set(found) == {code}
    assert found[code].severity == "error"
    assert said in found[code].message


def test_zeros_are_found_although_they_lie_near_the_range_of_the_starts(load):
    assert set(judge(load(PUSHT), np.zeros_like, lambda s: s[:, :2])) == {"state_all_zeros"}


def test_a_sensor_that_reads_zero_is_found_although_zero_is_in_its_range(load):
    found = judge(load(BRIDGE), lambda states: states * [1, 1, 1, 1, 1, 1, 0])
    assert "starts elsewhere than the dataset's in s6" in found["state_unlike_dataset"].message


def test_a_live_state_of_another_size_is_a_warning(load):
    data = load(PUSHT)
    checked = examine(data, Recall(data), playback(data, state=lambda state: state[:2]))
    assert "5 numbers, and the live one 2" in outcome(checked, "Live state").evidence
    assert set(alarms(checked)) == {"state_size"}
