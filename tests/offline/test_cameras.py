import random
import threading

import numpy as np
import pytest
from offline.recordings import CAMERA, alarms, message, score, wanderings, write

from robotrial import Future, InputError, PolicyEntry, PolicyFault, Prediction, open_dataset
from robotrial.offline import read_ahead
from robotrial.rollout.open_loop import NeedsEnvironment, OpenLoop

LENGTH = 20
LEVELS = [30 * episode + 2 * np.arange(LENGTH) for episode in range(6)]
EPISODES = [
    (states[:LENGTH], np.c_[level, -level] / 100)
    for (states, _), level in zip(wanderings(6), LEVELS, strict=True)
]


def record(folder):
    """A frame's brightness says which action was taken."""
    frames = [np.tile(each.astype(np.uint8)[:, None, None, None], (16, 16, 3)) for each in LEVELS]
    return write(folder / "data", EPISODES, frames=frames)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    return record(tmp_path_factory.mktemp("filmed"))


def level(observation):
    return float(observation.images["front"].mean())


def looks(observation):
    return np.array([1, -1]) * level(observation) / 100


def test_a_policy_that_ignores_its_cameras_is_caught_despite_a_perfect_fit(filmed):
    known = {s.tobytes(): a for pair in EPISODES for s, a in zip(*pair, strict=True)}
    blind, seeing = score(filmed, lambda observation: known[observation.state.tobytes()], looks)
    assert blind.mse == seeing.mse == 0
    assert (alarms(blind), alarms(seeing)) == ({"ignores_cameras"}, set())


def test_continuing_the_recorded_motion_wins_on_mse_and_is_caught_setting_off(tmp_path):
    speeds = np.linspace(-1, 1, 8)
    paths = [speed * np.arange(41.0)[:, None] for speed in speeds]
    frames = [
        np.full((40, 16, 16, 3), 128 + 70 * speed).round().astype(np.uint8) for speed in speeds
    ]
    episodes = [(path[:-1], path[1:]) for path in paths]

    class Continues:
        cameras, history = (), 2

        def act(self, observation):
            return 2 * observation.state - observation.history[0].state

    def steers(observation):
        return observation.state + (level(observation) - 128) / 70 + 0.15 * (-1) ** observation.step

    stays, goes = score(write(tmp_path / "data", episodes, frames=frames), Continues(), steers)
    assert stays.mse < goes.mse
    assert stays.figures["opening_skill"].value == pytest.approx(0)
    assert goes.figures["opening_skill"].value > 0.9
    assert ("continues_motion" in alarms(stays), alarms(goes)) == (True, set())


def test_frames_stay_in_step_when_episodes_are_decoded_in_pieces(filmed, monkeypatch):
    monkeypatch.setattr(read_ahead, "_BYTES", 16 * 16 * 3 * 40)

    class Recalls:
        history = 2

        def act(self, observation):
            before, now = map(level, observation.history)
            assert before == now - 2 * (observation.step > 0)
            return looks(observation)

    [result] = score(filmed, Recalls())
    assert (result.mse, result.frames, result.policy_errors) == (0, 6 * LENGTH, 0)
    assert not [each for each in threading.enumerate() if "decode" in each.name]


def test_an_episode_whose_video_is_damaged_or_missing_is_left_out_for_every_policy(tmp_path):
    dataset = record(tmp_path)
    videos = sorted((tmp_path / "data/videos" / CAMERA).iterdir())
    videos[1].unlink()
    videos[3].write_bytes(videos[3].read_bytes()[:200])

    def blind(observation):
        return np.zeros(2)

    blind.cameras = ()
    results = score(dataset, blind, looks)
    assert [(each.episodes, each.frames) for each in results] == [(4, 4 * LENGTH)] * 2
    assert results[0].baselines == results[1].baselines
    assert any(videos[3].name in each.message for each in results[0].findings)
    assert score(dataset, blind)[0].episodes == 6


class Follower:
    """Must be reset for each episode, and see every step with the action before it."""

    cameras = ()

    def reset(self, seed):
        self._steps = 0

    def observe(self, observation, executed):
        self._steps, self._last = self._steps + 1, executed

    def act(self, observation):
        missed = self._steps - 1 - observation.step
        return np.array(
            [[missed, self._last is None], [0, 0] if self._last is None else self._last]
        )


def test_a_policy_with_memory_is_reset_and_told_every_recorded_action(filmed):
    dataset = open_dataset(filmed)
    with OpenLoop(PolicyEntry(policy=Follower()), dataset) as loop:
        for episode in dataset:
            shown = loop.observations(episode, range(LENGTH))
            chunks = np.array([chunk for _, chunk in loop.follow(episode, shown, 0)])
            assert chunks[:, 0].tolist() == [[0, 1]] + [[0, 0]] * (LENGTH - 1)
            assert np.array_equal(chunks[1:, 1], episode.action[:-1])


def test_act_batch_is_used_and_one_frames_fault_stays_with_that_frame(filmed):
    class Batched:
        sizes = []

        def act(self, observation):
            return looks(observation) / (1 // (observation.step != 3))

        def act_batch(self, observations):
            self.sizes.append(len(observations))
            return list(map(self.act, observations))

    [result] = score(filmed, Batched())
    assert (result.mse, result.policy_errors, max(Batched.sizes)) == (0, 6, LENGTH)


def test_predict_repeats_under_a_seed_and_leaves_the_callers_randomness(filmed):
    def noisy(observation):
        observation.images["front"][:] = 0
        return np.array([random.random(), 1 // (observation.step != 2)])

    dataset, before = open_dataset(filmed), random.getstate()
    with OpenLoop(PolicyEntry(policy=noisy), dataset) as loop:
        first, second = loop.observations(dataset[1], [1, 2])
        a, b, c = (loop.predict(first, seed, first.state)[0, 0] for seed in (1, 2, 1))
        assert a == c != b
        assert level(first) == LEVELS[1][1]
        with pytest.raises(PolicyFault, match="ZeroDivisionError"):
            loop.predict(second, 0, second.state)
    assert random.getstate() == before


def declaring(**traits):
    def policy(observation):
        return np.zeros(traits.get("size", 2))

    vars(policy).update(traits)
    return policy


@pytest.mark.parametrize(
    ("policy", "error", "words"),
    [
        ("expert", NeedsEnvironment, "part of an environment"),
        (declaring(privileged=True), NeedsEnvironment, "simulator's own state"),
        (declaring(cameras=("wrist",)), InputError, "Unknown camera 'wrist'.*front"),
        (declaring(size=3), InputError, r"shape \(3,\)"),
    ],
)
def test_a_policy_that_cannot_be_shown_the_dataset_is_refused(filmed, policy, error, words):
    with pytest.raises(error, match=words):
        score(filmed, policy)


def test_an_expert_among_other_policies_is_left_out_with_a_note(filmed):
    [result] = score(filmed, PolicyEntry(policy="expert"), looks)
    assert "'expert'" in message(result, "not_scored_offline")


class Dreamer:
    """Its latent is the brightness, which it expects to rise by `rate` a step."""

    OFFSETS = (2, 10)

    def __init__(self, rate):
        self._rate = rate

    def act(self, observation):
        return looks(observation)

    def predict(self, observation, seed):
        latent = level(observation) + self._rate * np.array(self.OFFSETS)[:, None]
        return Prediction(looks(observation), Future(self.OFFSETS, latent))

    def encode(self, observation, later):
        return Future(self.OFFSETS, np.array([[level(each)] for each in later]))

    def decode(self, future):
        frames = np.tile(future.latent.astype(np.uint8)[..., None, None], (8, 8, 3))
        return Future(future.offsets, future.latent, {"front": frames})


def test_a_world_models_future_is_scored_beside_copying_the_last_frame(filmed):
    right, frozen, plain = score(filmed, Dreamer(2), Dreamer(0), looks)
    latent, video = right.imagined["latent_mse"], right.imagined["video_mse"]
    assert (latent.offsets, latent.predicted, latent.copied) == ((2, 10), (0, 0), (16, 400))
    assert video.predicted == (0, 0)
    assert video.copied == pytest.approx([(4 / 255) ** 2, (20 / 255) ** 2])
    assert right.imagined["moving_video_mse"].predicted == (None, 0)
    assert frozen.figures["video_mse"].value == frozen.references["video_mse"]
    assert (alarms(right), alarms(frozen)) == (set(), {"future_no_better_than_copying"})
    assert plain.imagined == {}


def test_a_future_larger_than_the_camera_is_not_blamed_for_detail_that_no_frame_has(filmed):
    class Fine(Dreamer):
        def predict(self, observation, seed):
            self._size = observation.images["front"].shape[:2]
            return super().predict(observation, seed)

        def decode(self, future):
            grain = np.tile([[1, -1], [-1, 1]], self._size)[..., None].repeat(3, axis=2)
            frames = (future.latent[..., None, None] + grain).astype(np.uint8)
            return Future(future.offsets, future.latent, {"front": frames})

    assert score(filmed, Fine(2))[0].imagined["video_mse"].predicted == (0, 0)
