import numpy as np
import pytest
from offline.recordings import Oracle, alarms, jitter, measure, message, score, wanderings, write
from scipy.spatial.transform import Rotation
from scipy.stats import norm

from robotrial import InputError, Part, PolicyEntry
from robotrial.offline.rotations import angles

EPISODES = wanderings()


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write(tmp_path_factory.mktemp("paths") / "data", EPISODES)


def by_hand(episodes, predict, horizon):
    """Each (frame, step) that lies inside its episode, with its signed errors."""
    found = [
        (step, predict(index, row)[step] - actions[row + step])
        for index, (_, actions) in enumerate(episodes)
        for row in range(len(actions))
        for step in range(min(horizon, len(actions) - row))
    ]
    return np.array([step for step, _ in found]), np.array([error for _, error in found])


def test_errors_and_baselines_equal_those_computed_by_hand(paths):
    ramp = np.arange(5)[:, None] * [0.1, -0.03]
    [measured] = measure(paths, lambda observation: 0.9 * observation.state + ramp, horizon=4)
    result = measured.result
    steps, errors = by_hand(EPISODES, lambda i, row: 0.9 * EPISODES[i][0][row] + ramp, 4)
    actions = np.concatenate([actions for _, actions in EPISODES])
    assert result.mse == pytest.approx(np.mean(errors**2))
    assert result.by_dimension == pytest.approx(np.mean(errors**2, axis=0))
    assert result.by_horizon == pytest.approx([np.mean(errors[steps == k] ** 2) for k in range(4)])
    assert [each.bias for each in result.dimensions] == pytest.approx(errors.mean(axis=0))
    for name, expected in {
        "mae": np.abs(errors),
        "normalised_mse": (errors / actions.std(axis=0)) ** 2,
        "normalised_mae": np.abs(errors / actions.std(axis=0)),
    }.items():
        figure = result.figures[name]
        assert figure.interval[0] < figure.value == pytest.approx(expected.mean())
    for name, held in {
        "copy_state": lambda i, row: EPISODES[i][0][row],
        "repeat_last_action": lambda i, row: EPISODES[i][1][row - 1] if row else EPISODES[i][0][0],
        "mean": lambda i, row: actions.mean(axis=0),
    }.items():
        _, errors = by_hand(EPISODES, lambda i, row, held=held: [held(i, row)] * 4, 4)
        assert result.baselines[name] == pytest.approx(np.mean(errors**2))
    assert measured.tables["episodes"]["frames"].to_list() == [len(a) for _, a in EPISODES]


def test_padding_and_steps_past_the_end_are_never_scored(tmp_path):
    padded = [tuple(np.vstack([each, np.full((6, 2), 99.0)]) for each in pair) for pair in EPISODES]
    masks = [np.arange(len(states)) >= len(states) - 6 for states, _ in padded]

    def wild_past_the_end(chunk, episode, row):
        chunk[len(EPISODES[episode][1]) - row :] = -1e6
        return chunk + 0.01

    policy = Oracle(EPISODES, 8, wild_past_the_end)
    [result] = score(write(tmp_path / "data", padded, padding=masks), policy)
    assert result.mse == pytest.approx(1e-4)
    assert result.frames == sum(len(actions) for _, actions in EPISODES)
    assert result.baselines["mean"] < 5


def test_a_constant_dimension_does_not_blow_up_the_normalised_error(tmp_path):
    tremor = np.random.default_rng(0).normal
    episodes = [(s, np.c_[a, np.full(len(a), 0.3), tremor(0, 1e-5, len(a))]) for s, a in EPISODES]
    [result] = score(write(tmp_path / "data", episodes), Oracle(episodes, 1, jitter(0.01)))
    assert [each.normalised_mse is None for each in result.dimensions] == [False, False, True, True]
    assert result.figures["normalised_mse"].value < 1e-3
    assert min(result.by_dimension) > 5e-5


@pytest.mark.parametrize(
    ("convention", "unit", "written"),
    [
        ("axis_angle", "rad", lambda turn: turn.as_rotvec()),
        ("euler_xyz", "deg", lambda turn: turn.as_euler("xyz", degrees=True)),
        ("quat_xyzw", None, lambda turn: turn.as_quat() * 3),
        ("quat_wxyz", None, lambda turn: -turn.as_quat()[:, [3, 0, 1, 2]]),
        ("rot6d", None, lambda turn: turn.as_matrix().transpose(0, 2, 1)[:, :2].reshape(-1, 6)),
    ],
)
def test_rotation_error_is_the_angle_between_the_rotations(convention, unit, written):
    first, second = (Rotation.random(50, seed) for seed in (1, 2))
    found = angles(written(first), written(second), Part("turn", rotation=convention, unit=unit))
    assert found == pytest.approx((first * second.inv()).magnitude())


def test_a_whole_turn_is_a_large_mse_and_no_rotation_error(tmp_path):
    episodes = wanderings(size=3)
    part = Part("turn", 3, "rad", "absolute", "euler_xyz")
    dataset = write(tmp_path / "data", episodes, action_parts=(part,))
    wrapped, tilted = score(
        dataset,
        Oracle(episodes, 1, lambda chunk, *_: np.add(chunk, [0, 0, 2 * np.pi])),
        Oracle(episodes, 1, lambda chunk, *_: np.add(chunk, [0, 0, 0.5])),
    )
    assert wrapped.mse > 100 * tilted.mse
    assert wrapped.figures["rotation_error"].value == pytest.approx(0, abs=1e-6)
    assert tilted.figures["rotation_error"].value == pytest.approx(np.degrees(0.5))
    assert "100.0%" in message(wrapped, "rotation_wraps_around")
    assert all(each.code != "rotation_wraps_around" for each in tilted.findings)


class Gaussian:
    cameras = ()

    def act(self, observation):
        chunk = np.tile(observation.state, (3, 1))
        observation.state[:] = 0  # its own to change, which must not reach log_prob
        return chunk

    def log_prob(self, observation, actions):
        return -0.5 * ((actions - observation.state) / 0.2) ** 2 - np.log(0.2 * np.sqrt(2 * np.pi))


class BrokenDensity(Gaussian):
    def log_prob(self, observation, actions):
        return -np.inf if observation.step == 20 else 0.0


def test_nll_is_per_unpadded_number_and_absent_unless_every_frame_has_one(paths):
    sound, broken = score(paths, Gaussian(), BrokenDensity())
    _, errors = by_hand(EPISODES, lambda i, row: [EPISODES[i][0][row]] * 3, 3)
    assert sound.figures["nll"].value == pytest.approx(-norm.logpdf(errors, scale=0.2).mean())
    assert "nll" not in broken.figures
    assert "step 20" in message(broken, "no_nll")


def test_roughness_shows_a_trembling_policy(paths):
    exact, trembling = score(paths, Oracle(EPISODES, 4), Oracle(EPISODES, 4, jitter(0.05)))
    variances = np.concatenate([actions for _, actions in EPISODES]).var(axis=0)
    for name in ("roughness", "chunk_roughness"):
        assert exact.figures[name].value == pytest.approx(exact.references[name])
        added = trembling.figures[name].value - exact.references[name]
        assert added == pytest.approx(np.mean(6 * 0.05**2 / variances), rel=0.2)


def test_policies_share_the_shortest_chunk_and_a_longer_horizon_is_refused(paths):
    policies = Oracle(EPISODES, 8), Oracle(EPISODES, 3)
    assert [each.horizon for each in score(paths, *policies)] == [3, 3]
    with pytest.raises(InputError, match="'p1' gives 3 actions a call"):
        score(paths, *policies, horizon=4)


def test_a_policys_faults_are_counted_and_shown(paths):
    def fails(chunk, episode, row):
        if row == 3:
            raise KeyError("wrist")
        return {4: chunk * np.nan, 5: chunk[:1], 6: chunk[:, :1], 7: chunk * 1e200}.get(row, chunk)

    [result] = score(paths, Oracle(EPISODES, 2, fails))
    assert (result.policy_errors, result.mse, alarms(result)) == (40, 0, {"policy_errors"})
    assert "step 3: KeyError" in message(result, "policy_errors")
    with pytest.raises(InputError, match="failed at every frame"):
        score(paths, lambda observation: 1 / 0)


def test_frames_with_nan_are_left_out_and_not_blamed_on_the_policy(tmp_path):
    episodes = [(states.copy(), actions.copy()) for states, actions in EPISODES]
    episodes[0][0][7, 0] = episodes[1][1][9, 1] = np.nan
    [result] = score(write(tmp_path / "data", episodes), Oracle(EPISODES, 4))
    assert (result.mse, result.policy_errors) == (0, 0)
    assert "2 frames" in message(result, "frames_not_scored")


def test_a_large_dataset_is_sampled_in_whole_episodes_and_says_so(paths):
    [result] = score(paths, Oracle(EPISODES), frames=100)
    assert 100 <= result.frames < 150
    assert f"{result.episodes} of the 8 episodes" in message(result, "dataset_sampled")


def test_a_mapping_brings_actions_into_the_datasets_terms(tmp_path):
    dataset = write(
        tmp_path / "data",
        EPISODES,
        state_parts=(Part("at", 2),),
        action_parts=(Part("to", 2, mode="absolute", measured_by="at"),),
    )
    relative = Oracle(EPISODES, 4, lambda chunk, episode, row: chunk - EPISODES[episode][0][row])
    mapping = [{"delta": {"parts": ["to"], "since": "call"}}]
    [result] = score(dataset, PolicyEntry(policy=relative, mapping=mapping))
    assert result.mse == pytest.approx(0)
