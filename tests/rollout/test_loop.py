"""Chunks, history, delay, rendering and recording, checked against sequences worked out by hand."""

import time

import av
import numpy as np
import pytest
from running import study, toy
from toys import toward

ONE = {"start_seeds": [5]}
HOLD = None


def origins(steps, count):
    """For each step: (the step that its chunk observed, its row in the chunk), or HOLD."""
    rows = steps.proposed[:count] * 1000
    return [HOLD if np.isnan(row[0]) else tuple(row.round().astype(int)) for row in rows]


def test_only_the_first_action_steps_of_each_chunk_run_and_the_whole_chunk_is_kept(tmp_path):
    steps = study(tmp_path, toy("Counting"), action_steps=3, **ONE).steps()
    assert origins(steps, 7) == [(0, 0), (0, 1), (0, 2), (3, 0), (3, 1), (3, 2), (6, 0)]
    assert steps.call[:7].tolist() == [0, 0, 0, 1, 1, 1, 2]
    assert steps.calls.observed_step.tolist() == list(range(0, 30, 3))
    assert steps.calls.chunk_steps.tolist() == [8] * 10
    np.testing.assert_allclose(steps.calls.chunks[8:16] * 1000, [(3, row) for row in range(8)])
    np.testing.assert_allclose(steps.time[:3], [0, 0.1, 0.2])


def test_queued_actions_do_not_run_on_into_the_next_episode(tmp_path):
    run = study(tmp_path, toy("Counting", length=8), trials=3)  # 30 steps leave two queued
    assert [origins(run.steps(trial), 1) for trial in range(3)] == [[(0, 0)]] * 3
    assert not run.codes & {"policy_not_repeatable"}


def test_temporal_ensembling_weighs_the_oldest_prediction_most(tmp_path):
    steps = study(tmp_path, toy("Counting", length=3), ensemble=0.5, **ONE).steps()
    weights = np.exp([0, -0.5, -1])
    expected = weights @ np.array([(3, 2), (4, 1), (5, 0)]) / weights.sum() / 1000
    np.testing.assert_allclose(steps.proposed[5], expected)


def test_a_blocking_delay_holds_the_robot_and_has_a_control_on_the_same_start(tmp_path):
    run = study(tmp_path, toy("Counting", length=2), delay=[150], **ONE)
    assert run.trials["condition"].to_list() == ["nominal", "delay 150 ms"]
    assert run.trials["fingerprint"].n_unique() == 1
    steps = run.steps(1)
    assert origins(steps, 7) == [HOLD, HOLD, (0, 0), (0, 1), HOLD, HOLD, (4, 0)]
    assert steps.call[:4].tolist() == [-1, -1, 0, 0]
    assert not steps.executed[4:6].any()
    assert steps.calls.arrived_step.tolist() == [2, 6, 10, 14, 18, 22, 26, -1]


def test_an_overlapped_delay_keeps_moving_and_drops_stale_actions(tmp_path):
    run = study(tmp_path, toy("Counting", length=6), delay=[200], overlap=True, **ONE)
    expected = [HOLD, HOLD, (0, 2), (0, 3), (0, 4), (0, 5), (4, 2), (4, 3), (4, 4), (4, 5), (8, 2)]
    assert origins(run.steps(1), 11) == expected


def test_a_slow_policy_looks_perfect_until_the_world_stops_waiting_for_it(tmp_path):
    def slow(observation):
        time.sleep(0.101)
        return np.tile(observation.state[2:], (10, 1))

    run = study(tmp_path, slow, delay=["measured"], max_steps=11, trials=8)
    nominal, delayed = run.summary.results
    assert (nominal.successes, delayed.successes) == (8, 0)
    assert run.summary.effects[0].verdict == "worse"


def test_history_is_the_last_consecutive_steps_padded_with_the_first(tmp_path):
    seen = []

    def policy(observation):
        seen.append([(each.step, int(each.images["top"][0, 0, 0])) for each in observation.history])
        for each in observation.history:
            each.images["top"][:] = 255
        return np.zeros((2, 2))

    policy.history, policy.cameras = 3, ("top",)
    study(tmp_path, policy, max_steps=5, **ONE)
    assert seen[-3:] == [[(n, n) for n in steps] for steps in ((0, 0, 0), (0, 1, 2), (2, 3, 4))]


def test_observe_is_shown_every_step_with_the_action_before_it(tmp_path):
    class Watching:
        cameras = ()

        def reset(self, seed):
            self.log = []

        def observe(self, observation, executed):
            self.log.append((observation.step, None if executed is None else executed[0]))

        def act(self, observation):
            return np.full((3, 2), 7.0)

    policy = Watching()
    study(tmp_path, policy, max_steps=4, **ONE)
    assert policy.log == [(0, None), (1, 1.0), (2, 1.0), (3, 1.0)]


@pytest.mark.parametrize(
    ("policy", "video", "expected"),
    [
        ({}, "none", []),
        ({"cameras": ["side"]}, "none", [f"side 0 {step}" for step in (0, 8)]),
        ({"cameras": ["side"], "history": 2}, "none", [f"side 0 {step}" for step in (0, 7, 8)]),
        ({"cameras": ["top"]}, "all", [f"top 0 {step}" for step in range(11)]),
    ],
)
def test_a_frame_is_rendered_once_and_only_if_someone_sees_it(tmp_path, policy, video, expected):
    log = tmp_path / "renders"
    log.touch()
    keys = {"env_args": {"renders": str(log)}, "max_steps": 10, "video": video}
    run = study(tmp_path / "run", toy("Counting", **policy), **keys, **ONE)
    assert log.read_text().splitlines() == expected
    if video == "all":
        with av.open(run.folder / run.trials["video"][0]) as file:
            shades = [frame.to_ndarray(format="rgb24").mean() for frame in file.decode(video=0)]
            assert file.streams.video[0].average_rate == 10
        np.testing.assert_allclose(shades, range(11), atol=2.5)


def test_the_size_of_the_video_sample_and_its_stride_can_be_chosen(tmp_path):
    keys = {"max_steps": 10, "video": "sample", "video_sample": 9, "video_stride": 5}
    run = study(tmp_path, toy("Counting"), trials=12, **keys)
    videos = run.trials.filter("sampled")["video"]
    assert len(videos) == run.trials["video"].count() == 9
    with av.open(run.folder / videos[0]) as file:
        shades = [frame.to_ndarray(format="rgb24").mean() for frame in file.decode(video=0)]
        assert file.streams.video[0].average_rate == 2
    np.testing.assert_allclose(shades, [0, 5, 10], atol=2.5)


def test_the_action_is_stored_as_proposed_as_mapped_and_as_executed(tmp_path):
    def target(observation):
        return observation.state[2:] * 5

    entry = {"policy": target, "mapping": [{"action": ["move[1]", "move[0]"]}]}
    steps = study(tmp_path, entry, **ONE).steps()
    np.testing.assert_allclose(steps.proposed[0], steps.state[0, 2:] * 5)
    np.testing.assert_allclose(steps.mapped[0], steps.proposed[0][::-1])
    np.testing.assert_allclose(steps.executed[0], [1, 1])


def test_no_step_is_taken_after_the_end(tmp_path):
    run = study(tmp_path, env="EndsItself", trials=3)
    assert run.result.successes == 0
    assert run.trials.select("steps", "end_reason").unique().rows() == [(4, "terminated")]
    assert run.trials["progress"].to_list() == [0, 0, 0]


@pytest.mark.parametrize(
    ("keys", "row"),
    [
        ({}, (True, True, None, "success", 10)),
        ({"run_on": True}, (True, True, False, "timeout", 30)),
        ({"success": "last_step"}, (False, True, False, "timeout", 30)),
    ],
)
def test_the_protocol_names_which_success_counts(tmp_path, keys, row):
    def overshoot(observation):
        return observation.state[2:]

    trials = study(tmp_path, overshoot, **keys, **ONE).trials
    columns = ("success", "success_any_step", "success_last_step", "end_reason", "steps")
    assert trials.select(columns).row(0) == row


def test_what_cannot_be_measured_is_null_and_what_can_is_counted(tmp_path):
    run = study(tmp_path, toy("away"), **ONE)
    assert run.trials.select("collisions", "interventions", "failure").row(0) == (
        25,
        None,
        "collision",
    )
    assert run.steps().incidents[0] == (5, "collision", "wall")


def test_users_add_their_own_failure_classes(tmp_path):
    rules = {"went backwards": lambda steps: steps.state[-1, 0] < 0}
    run = study(tmp_path, toy("away"), "idle", toward, failure_classes=rules, **ONE)
    assert run.trials["failure"].to_list() == ["went backwards", "timeout", None]


def test_latency_leaves_out_compilation_and_steps_that_come_from_the_queue(tmp_path):
    run = study(tmp_path, toy("SlowToStart"), trials=6, workers=2)
    latency = run.result.latency_ms
    assert 2 <= latency.p50 <= max(run.trials["latency_ms"].explode()) < 500 <= latency.warmup
    assert run.trials["calls"].to_list() == [-(-steps // 4) for steps in run.trials["steps"]]
