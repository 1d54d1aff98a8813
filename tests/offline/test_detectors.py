"""In each of these, MSE and the truth disagree."""

import numpy as np
import pytest
from offline.recordings import Oracle, alarms, jitter, measure, message, score, wanderings, write

from robotrial import Part
from robotrial.core.dataset import DatasetEntry
from robotrial.datasets import open_dataset

AHEAD = 12


def detour(side, rows):
    """Forward, and from row 10 on around an obstacle at y = 0."""
    return np.stack([rows / 10, side * np.clip(rows - 10, 0, 3) / 3], axis=-1)


def detours(sides, seed=0):
    random = np.random.default_rng(seed)
    paths = [detour(side, np.arange(25)) + random.normal(0, 0.01, (25, 2)) for side in sides]
    return [(path[:-1], path[1:]) for path in paths]


class Driver:
    """Before the fork, it takes the side that `choose` gives."""

    cameras = ()

    def __init__(self, choose):
        self._choose = choose

    def reset(self, seed):
        self._side = self._choose(np.random.default_rng(seed))

    def act(self, observation):
        side = np.sign(observation.state[1]) if observation.step > 10 else self._side
        return detour(side, observation.step + 1 + np.arange(AHEAD))


def test_the_average_of_two_valid_paths_wins_on_mse_and_loses_on_the_energy_score(tmp_path):
    dataset = write(tmp_path / "data", detours([1, -1] * 10))
    crashes, passes = score(dataset, Driver(lambda _: 0), Driver(lambda r: r.choice([-1, 1])))
    assert crashes.mse < passes.mse
    assert passes.figures["energy_score"].value < 0.8 * crashes.figures["energy_score"].value
    assert passes.figures["best_of_k"].value < 0.2 * crashes.figures["best_of_k"].value
    assert (crashes.modes.samples, passes.modes.samples) == (1, 8)
    assert 0.25 < passes.modes.multimodal_share <= 11 / 24
    assert passes.modes.mse_multimodal > 3 * passes.modes.mse_unimodal
    assert "averages_modes" in alarms(crashes)
    assert alarms(passes) == {"multimodal_actions"}


def test_drawing_either_valid_path_is_not_called_a_lack_of_skill(tmp_path):
    random, time = np.random.default_rng(0), np.linspace(0, 1, 12)[:, None]
    episodes = [
        (time + random.normal(0, 0.01, time.shape), side + random.normal(0, 0.01, time.shape))
        for side in [5, -5] * 8
    ]
    either, astray = (
        lambda _, size=size: np.random.choice([-size, size], 1)  # noqa: NPY002
        for size in (5, 12)
    )
    either, astray = score(write(tmp_path / "data", episodes), either, astray)
    assert either.mse > either.baselines["mean"]
    assert alarms(either) == {"multimodal_actions"}
    assert "no_skill" in alarms(astray)


@pytest.mark.parametrize("sides", [[1] * 20, np.random.default_rng(0).normal(1, 0.3, 20)])
def test_demonstrations_that_take_one_side_are_not_multimodal(tmp_path, sides):
    [result] = score(write(tmp_path / "data", detours(sides)), Driver(lambda _: 1))
    assert not alarms(result) & {"multimodal_actions", "averages_modes"}
    assert result.modes.multimodal_share < 0.02


def test_two_paths_that_the_state_tells_apart_are_not_multimodal(tmp_path):
    sides = [1, -1] * 10
    told = [
        (np.c_[s, np.full(len(s), k)], a) for (s, a), k in zip(detours(sides), sides, strict=True)
    ]
    [result] = score(write(tmp_path / "data", told), Oracle(told, AHEAD))
    assert result.modes.multimodal_share == 0


def test_the_energy_score_of_a_normal_sampler_is_its_closed_form(tmp_path):
    random = np.random.default_rng(0)
    episodes = [tuple(random.normal(size=(2, 100, 1))) for _ in range(6)]

    def sampler(observation):
        return np.random.normal(size=1)  # noqa: NPY002

    [result] = score(write(tmp_path / "data", episodes), sampler, samples=3)
    assert result.figures["energy_score"].value == pytest.approx(1 / np.sqrt(np.pi), rel=0.1)


def grasps():
    """The gripper is closed from row 20 to row 39."""
    closed = ((np.arange(60) >= 20) & (np.arange(60) < 40)).astype(float)
    return [(s[:60], np.c_[10 * a[:60], closed]) for s, a in wanderings(length=60)]


def late(episodes, steps):
    def change(chunk, episode, row):
        chunk[0, 2] = episodes[episode][1][max(row - steps, 0), 2]
        return chunk

    return Oracle(episodes, 1, change)


def test_a_late_gripper_is_caught_although_its_mse_is_lower(tmp_path):
    episodes = grasps()
    parts = (Part("hand", 2), Part("fingers", gripper="high_closes"))
    noisy = Oracle(episodes, 1, lambda c, *at: c + jitter(1)(0 * c, *at) * [0.5, 0.5, 0.05])
    never = Oracle(episodes, 1, lambda chunk, *_: chunk * [1, 1, 0])
    dataset = write(tmp_path / "data", episodes, action_parts=parts)
    measured = measure(dataset, late(episodes, 5), noisy, never)
    slow, punctual, idle = (each.result for each in measured)
    assert slow.mse < idle.mse < punctual.mse
    assert [(each.event, each.mean_error) for each in slow.gripper] == [("closes", 5), ("opens", 5)]
    assert [each.figures["gripper_f1"].value for each in (slow, punctual, idle)] == [0.75, 1, 0]
    assert "fingers closes 5.0 steps (0.5 s) late" in message(slow, "gripper_timing")
    assert "not at all in 8 of 8" in message(idle, "gripper_timing")
    assert measured[0].tables["gripper"].row(0)[2:] == ("closes", 20, 25)
    assert alarms(punctual) == set()
    assert punctual.figures["gripper_missed"].interval is None


@pytest.mark.parametrize(("name", "events"), [("left_gripper", ["falls", "rises"]), ("z", [])])
def test_a_gripper_is_known_by_its_name_and_never_by_its_values(tmp_path, name, events):
    episodes = grasps()
    [result] = score(write(tmp_path / "data", episodes, ["x", "y", name]), late(episodes, 5))
    assert [each.event for each in result.gripper] == events
    assert ("gripper_f1" in result.figures) == bool(events)
    assert ("gripper_unknown" in {each.code for each in result.findings}) != bool(events)


def test_an_arm_that_never_moves_is_caught_although_the_gripper_gives_it_skill(data):
    bridge = DatasetEntry(dataset=str(data / "datasets/rlds_bridge"), split="train")
    episodes = [(each.state, each.action) for each in open_dataset(bridge)]
    idle, unturning = (
        Oracle(episodes, 4, lambda chunk, *_, kept=kept: chunk * kept)
        for kept in ([0, 0, 0, 0, 0, 0, 1], [1, 1, 1, 0, 0, 0, 1])
    )
    idle, unturning = score(bridge, idle, unturning)
    assert idle.figures["skill"].value > 0.95
    assert alarms(idle) == {"skill_in_few_dimensions"}
    assert alarms(unturning) == set()


def test_a_small_bias_that_adds_up_is_caught_although_its_mse_is_lower(tmp_path):
    episodes = [(s, a - s) for s, a in wanderings(length=150)]
    dataset = write(tmp_path / "data", episodes, action_parts=(Part("move", 2, mode="delta"),))
    leaning = Oracle(episodes, 1, lambda chunk, *_: np.add(chunk, [0.008, 0]))
    biased, noisy = score(dataset, leaning, Oracle(episodes, 1, jitter(0.012)))
    assert biased.mse < noisy.mse / 4
    ends_off_by = 0.008 * np.mean([len(actions) for _, actions in episodes])
    assert [each.drift for each in biased.dimensions] == pytest.approx([ends_off_by, 0])
    assert biased.figures["drift"].value > 3 * noisy.figures["drift"].value
    assert alarms(biased) == {"action_bias"}
    assert "move[0] by +0.008 a step" in message(biased, "action_bias")
    assert alarms(noisy) == set()


def test_the_offset_of_a_target_is_not_added_up(tmp_path):
    episodes = wanderings(length=150)
    [result] = score(
        write(tmp_path / "data", episodes), Oracle(episodes, 1, lambda c, *_: c + 0.01)
    )
    assert [each.drift for each in result.dimensions] == [None, None]
    assert alarms(result) == set()


class Memoriser:
    """Replays the nearest frame of its training set."""

    cameras = ()

    def __init__(self, episodes):
        self._states, self._actions = map(np.concatenate, zip(*episodes, strict=True))

    def act(self, observation):
        return self._actions[np.abs(self._states - observation.state).sum(axis=1).argmin()]


def test_a_policy_that_only_remembers_wins_on_a_leaked_test_set(tmp_path):
    training, fresh = wanderings(20), wanderings(6, seed=1)
    leaky = training[:18] + fresh[:2]
    dataset = write(tmp_path / "train", training)
    policies = Memoriser(training), Oracle(training + fresh, 1, jitter(0.16))
    remembers, knows = score(dataset, *policies, test=write(tmp_path / "leaky", leaky))
    assert remembers.mse < knows.mse
    assert remembers.figures["clean_mse"].value > knows.figures["clean_mse"].value
    assert (remembers.leakage.duplicates, remembers.leakage.mse_leaked.value) == (18, 0)
    assert {"leaked_episode", "error_without_leaks"} <= alarms(remembers)

    [clean] = score(dataset, Oracle(fresh), test=write(tmp_path / "clean", fresh))
    assert (clean.leakage.duplicates, clean.leakage.mse_leaked, clean.findings) == (0, None, ())
    mean = np.concatenate([actions for _, actions in training]).mean(axis=0)
    held_out = np.concatenate([actions for _, actions in fresh])
    assert clean.baselines["mean"] == pytest.approx(np.mean((held_out - mean) ** 2))


def test_the_bridge_samples_held_out_split_is_scored_and_found_leaked(data):
    pytest.importorskip("google.protobuf")
    dataset = DatasetEntry(dataset=str(data / "datasets/rlds_bridge"))
    [result] = score(dataset, lambda observation: np.zeros(7))
    assert (result.dataset.split, result.training.split) == ("val", "train")
    assert (result.leakage.duplicates, result.leakage.mse_clean) == (25, None)
    assert "leaked_episode" in alarms(result)


def test_copying_the_state_wins_on_mse_where_the_robot_mostly_waits(tmp_path):
    random = np.random.default_rng(0)
    reach = np.clip(np.arange(101) - 45, 0, 10)[:, None] / 10
    paths = [random.normal(size=2) + reach + random.normal(0, 1e-4, (101, 2)) for _ in range(6)]
    episodes = [(path[:-1], path[1:]) for path in paths]
    copies, moves = score(
        write(tmp_path / "data", episodes),
        lambda observation: observation.state,
        Oracle(episodes, 1, jitter(0.04)),
    )
    assert copies.mse < moves.mse
    assert copies.segments["moving"].share == pytest.approx(0.1, abs=0.011)
    assert copies.figures["skill"].value == 0
    assert moves.figures["skill"].interval[0] > 0.7
    assert (alarms(copies), alarms(moves)) == ({"copies_state"}, set())


def test_copying_the_state_is_flagged_on_pusht_despite_its_r_squared(data):
    zarr = pytest.importorskip("zarr")
    [store] = (data / "datasets/pusht_zarr").glob("**/data/action")
    actions, states = (
        zarr.open(str(store.parent / name), mode="r")[:] for name in ("action", "state")
    )

    def copy(observation):
        return observation.state[:2]

    copy.cameras = ()
    [result] = score(DatasetEntry(dataset=str(data / "datasets/pusht_zarr")), copy)
    assert (result.frames, result.episodes) == (25_650, 206)
    assert result.mse == pytest.approx(np.mean((actions - states[:, :2]) ** 2, dtype=float))
    assert result.baselines["copy_state"] == pytest.approx(result.mse)
    assert "R² of 0.96" in message(result, "copies_state")
