"""States and actions. SciPy's rotation matrices are the independent truth."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from transforms.libero import LIBERO

from robotrial.core.errors import PolicyFault
from robotrial.core.policy import Observation
from robotrial.core.spec import Layout, Part, Spec
from robotrial.transforms import build_mapping

WRITE = {
    "axis_angle": lambda turn: turn.as_rotvec(),
    "euler_xyz": lambda turn: turn.as_euler("xyz"),
    "quat_xyzw": lambda turn: turn.as_quat(canonical=True),
    "quat_wxyz": lambda turn: np.roll(turn.as_quat(canonical=True), 1),
    "rot6d": lambda turn: np.concatenate([turn.apply([1, 0, 0]), turn.apply([0, 1, 0])]),
}
conventions = st.sampled_from(list(WRITE))
turns = st.integers(0, 10_000).map(
    lambda seed: Rotation.from_quat(np.random.default_rng(seed).normal(size=4))
)
NO_STATE = np.zeros(0)

ARM = Spec(
    action=Layout.of(
        Part("position", 3, "m", "absolute", measured_by="hand"),
        Part("rotation", 3, "rad", "absolute", "axis_angle", measured_by="turn"),
        Part("gripper", gripper="high_opens"),
    ),
    state=Layout.of(Part("turn", 4, rotation="quat_wxyz"), Part("hand", 3, "m")),
    hold=(0,) * 7,
)


def seen(steps, spec, state):
    mapping = build_mapping(steps, spec)
    state = mapping.observation(Observation(np.array(state, dtype=float))).state
    assert state.shape == (mapping.spec.state.size,)
    return state


def executed(steps, spec, action, state=NO_STATE, at_call=NO_STATE):
    mapping, given_action = build_mapping(steps, spec), np.array(action, dtype=float)
    assert given_action.shape == (mapping.spec.action.size,)
    result = mapping.action(given_action, np.array(state), np.array(at_call))
    np.testing.assert_array_equal(given_action, action)
    return result


def around(convention, values):
    middle = Part("turn", len(values), "rad", "absolute", convention)
    return Layout.of(Part("before"), middle, Part("after"))


@given(conventions, conventions, turns)
def test_every_convention_converts_to_every_other(ours, theirs, turn):
    mine, policys = WRITE[ours](turn), WRITE[theirs](turn)
    spec = Spec(action=around(ours, mine), state=around(ours, mine))
    state = seen([{"state_rotation": theirs}], spec, [7, *mine, 8])
    action = executed([{"action_rotation": theirs}], spec, [7, *policys, 8])
    np.testing.assert_allclose(state, [7, *policys, 8], atol=1e-9)
    np.testing.assert_allclose(action, [7, *mine, 8], atol=1e-9)


def test_the_quaternions_sign_is_kept_unless_the_shortest_turn_is_asked_for():
    state = [0, 0, 0, np.sin(2), 0, 0, np.cos(2), 0, 0]  # 4 radians about x
    assert seen([{"state_rotation": "axis_angle"}], LIBERO, state)[3] == pytest.approx(4)
    shortest = {"state_rotation": {"convention": "axis_angle", "shortest": True}}
    assert seen([shortest], LIBERO, state)[3] == pytest.approx(4 - 2 * np.pi)
    assert not seen([{"state_rotation": "axis_angle"}], LIBERO, [0] * 6 + [1, 0, 0]).any()


def test_a_rotation_delta_is_scaled_and_goes_the_short_way():
    step = {"action_rotation": {"convention": "quat_xyzw", "scale": 0.5}}
    action = executed([step], LIBERO, [0, 0, 0, 0, 0, -np.sin(0.1), -np.cos(0.1), 1])
    np.testing.assert_allclose(action, [0, 0, 0, 0, 0, 0.4, 1], atol=1e-12)


@pytest.mark.parametrize("numbers", [[0] * 6, [1, 0, 0, 2, 0, 0]])
def test_numbers_that_are_no_rotation_are_the_policys_fault(numbers):
    with pytest.raises(PolicyFault, match="no rotation"):
        executed([{"action_rotation": "rot6d"}], ARM, [0, 0, 0, *numbers, 0])


def test_the_state_is_picked_by_part_label_and_index_and_padded():
    step = {"state": ["gripper_qpos[1]", {"padding": 2}, "eef_position", 6]}
    assert seen([step], LIBERO, range(1, 10)).tolist() == [9, 0, 0, 1, 2, 3, 7]
    assert seen([{"state": [2, 0]}], Spec(state=Layout(3)), [5, 6, 7]).tolist() == [7, 5]


@given(st.permutations([0, 1, 2, 3, 4, 5, 6, {"padding": 1}, {"padding": 1}]))
def test_the_action_is_put_back_in_order(order):
    action = [entry if isinstance(entry, int) else 99 for entry in order]
    assert executed([{"action": order}], LIBERO, action).tolist() == list(range(7))


@pytest.mark.parametrize(
    ("options", "grips", "expected"),
    [
        ({"open": 1, "closed": 0}, [1, 0.75, 0], [-1, -0.5, 1]),
        ({"open": 0, "closed": 100, "threshold": 30}, [29, 30, 31, 120], [-1, 0, 1, 1]),
        ({"open": 1, "closed": -1, "threshold": 0}, [0.1, -0.1, np.nan], [-1, 1, np.nan]),
    ],
)
def test_the_gripper_opens_when_the_policy_means_open(options, grips, expected):
    steps = [{"action": ["gripper", "position", "rotation"]}, {"gripper": options}]
    opposite = replace(LIBERO.action.parts[2], gripper="high_opens")
    turned = replace(LIBERO, action=Layout.of(*LIBERO.action.parts[:2], opposite, limit=1))
    for spec, sign in ((LIBERO, 1), (turned, -1)):
        actions = np.array([executed(steps, spec, [grip] + [0.3] * 6) for grip in grips])
        np.testing.assert_allclose(actions[:, 6], sign * np.array(expected))
        assert (actions[:, :6] == 0.3).all()


@given(turns, turns, turns, st.sampled_from(["call", "step"]))
def test_deltas_are_added_to_the_state_at_the_call_or_at_the_step(now, then, change, since):
    states = [[*WRITE["quat_wxyz"](now), 1, 2, 3], [*WRITE["quat_wxyz"](then), 10, 20, 30]]
    steps = [{"delta": {"parts": ["position", "rotation"], "since": since}}, {"state": ["hand"]}]
    action = executed(steps, ARM, [0.5, 0.5, 0.5, *change.as_rotvec(), 0.7], *states)
    origin, position = (then, [10.5, 20.5, 30.5]) if since == "call" else (now, [1.5, 2.5, 3.5])
    assert action[[0, 1, 2, 6]].tolist() == [*position, 0.7]
    np.testing.assert_allclose(
        Rotation.from_rotvec(action[3:6]).as_matrix(),
        change.as_matrix() @ origin.as_matrix(),
        atol=1e-9,
    )


@given(turns, turns)
def test_a_target_becomes_the_change_that_reaches_it_from_the_state_now(now, target):
    steps = [
        {"state": ["eef_quat", "eef_position"]},
        {"state_rotation": "rot6d"},
        {"absolute": {"part": "position", "measured_by": "eef_position", "scale": 0.05}},
        {"absolute": {"part": "rotation", "measured_by": "eef_quat", "scale": 0.5}},
        {"action_rotation": "rot6d"},
    ]
    state, stale = [0.1, 0.2, 0.3, *now.as_quat(), 0, 0], [0] * 6 + [1, 0, 0]
    action = executed(steps, LIBERO, [0.11, 0.2, 0.25, *WRITE["rot6d"](target), 1], state, stale)
    np.testing.assert_allclose(action[[0, 1, 2, 6]], [0.2, 0, -1, 1], atol=1e-9)
    np.testing.assert_allclose(action[3:6] * 0.5, (target * now.inv()).as_rotvec(), atol=1e-9)


def test_the_mapped_spec_keeps_no_claim_that_has_become_false():
    assert build_mapping([{"state": ["eef_position"]}], LIBERO).spec.hold == LIBERO.hold
    spec = build_mapping([{"state": ["hand"]}], ARM).spec
    assert [part.measured_by for part in spec.action.parts] == ["hand", None, None]
    assert spec.hold is None
    spec = build_mapping([{"gripper": {"open": 1, "closed": 0}}], LIBERO).spec
    assert (spec.action.low[5:], spec.action.high[5:], spec.hold) == ((-1, 0), (1, 1), None)
    assert spec.action.parts[2].gripper == "high_opens"
