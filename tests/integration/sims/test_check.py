"""`check` on real PushT and robosuite demonstrations, in their real simulators."""

import dataclasses
import re

import numpy as np
import pytest
from checks.planted import PUSHT, Sighted, alarms, demonstrations, edited, examine

import robotrial
from robotrial.checks import suite
from robotrial.checks.notes import Notes
from robotrial.checks.replay import check_replay
from robotrial.checks.sample import QUICK
from robotrial.checks.stage import Stage
from robotrial.core.environment import Start
from robotrial.envs import open_benchmark
from robotrial.envs.pusht import PushT
from robotrial.transforms import build_mapping

OBJECTS = {"state": "objects"}


@pytest.fixture
def pusht(data):
    return demonstrations(data / "datasets" / PUSHT)


def replay(data, env="pusht", effort=QUICK):
    stage, notes = Stage(env, {}, None), Notes(env)
    check_replay(notes, stage, data, build_mapping((), stage.spec), effort, harmful=False)
    stage.close()
    return notes.checked


def test_human_demonstrations_replay_and_a_copy_of_the_state_is_flagged(
    data, tmp_path, monkeypatch
):
    monkeypatch.setattr(suite, "FULL", dataclasses.replace(suite.FULL, seconds=600))

    def copy(seen):
        return seen.state[:2]

    copy.cameras = ()
    zarr = data / "datasets" / "pusht_zarr"
    summary = robotrial.check(
        dataset=zarr, policy=copy, env="pusht", env_args=OBJECTS, out=tmp_path
    )
    [finding] = alarms(summary).values()
    assert finding.code == "policy_copies_state"
    assert float(re.search(r"R² is ([\d.]+)\.", finding.message)[1]) == pytest.approx(
        0.96, abs=0.015
    )
    good, tried = map(
        int, re.match(r"(\d+) of (\d+)", summary.checks[-1].checks[-1].evidence).groups()
    )
    assert tried == 206
    assert good >= 195


def test_a_restore_leaves_later_trials_as_they_were(pusht):
    def rewards(env):
        env.reset(Start(0, 3))
        return [env.step(np.array([256.0, 256.0])).reward for _ in range(20)]

    used = PushT(True, (96, 96))
    used.restore(pusht.episodes[0])
    assert rewards(used) == rewards(PushT(True, (96, 96)))
    assert max(rewards(used)) > 0


def test_demonstrations_without_the_block_replay_the_agent(pusht):
    [check] = replay(edited(pusht, lambda e: {"state": e.state[:, :2], "columns": {}})).checks
    assert check.evidence.startswith("4 of 4")


@pytest.mark.parametrize(
    ("action", "code", "said"),
    [
        (
            lambda e: np.vstack([e.action[:1]] * 2 + [e.action[:-2]]),
            "replay_shifted",
            "2 steps earlier",
        ),
        (lambda e: np.vstack([e.action[1:], e.action[-1:]]), "replay_shifted", "1 step later"),
        (lambda e: e.action - e.state[:, :2], "replay_convention", "delta: {parts: [target]"),
        (lambda e: e.action[:, ::-1], "replay_convention", "action: [1, 0]"),
        (lambda e: e.action / 256 - 1, "replay_convention", "action's bounds"),
    ],
)
def test_a_replay_finds_the_shift_or_the_convention(pusht, action, code, said):
    found = alarms(replay(edited(pusht, lambda episode: {"action": action(episode)})))
    assert set(found) == {code}
    assert said in found[code].message


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        (lambda x: x, set()),
        (lambda x: x[::-1, ::-1], {"image_flipped"}),
        (lambda x: x[:, ::-1], {"image_flipped"}),
        (lambda x: x[..., ::-1], {"image_bgr"}),
    ],
)
def test_the_simulators_frames_against_the_recorded_video(pusht, fault, codes):
    class Faulty(PushT):
        max_steps = 300

        def __init__(self):
            super().__init__(True, (96, 96))

        def render(self, camera):
            return fault(super().render(camera))

    assert set(alarms(examine(pusht, Sighted(pusht), Faulty))) == codes


def test_a_mapping_for_changes_works_on_a_dataset_that_declares_no_parts(pusht):
    policy = Sighted(pusht, lambda action, state: action - state[:2])
    advice = alarms(examine(pusht, policy, "pusht", OBJECTS))["delta_for_absolute"].message
    assert "delta: {parts: [target], since: call}" in advice
    mapping = [{"delta": {"parts": ["target"], "since": "call"}}]
    assert not alarms(examine(pusht, policy, "pusht", OBJECTS, mapping=mapping))


def test_robosuite_replays_from_simulator_states(data):
    """The human's actions are recorded anew, as robosuite 1.0 moved its arm otherwise."""
    human = demonstrations(data / "datasets" / "robosuite_hdf5" / "lift" / "panda" / "demo.hdf5")
    actions = human.episodes[0].action[40:80]
    env = open_benchmark("robosuite:Lift", {}).build("Lift")
    env.reset(Start(0, 5))
    states = []
    for action in actions:
        states.append(env._env.sim.get_state().flatten())
        env.step(action)
    env.close()

    def recorded(actions):
        columns = {"states": np.array(states)}
        return edited(
            human, lambda _: {"action": actions, "state": None, "columns": columns, "length": 40}
        )

    hasty = dataclasses.replace(QUICK, attempts=0)
    [check] = replay(recorded(actions), "robosuite:Lift", hasty).checks
    assert check.outcome == "pass", check.evidence
    assert alarms(replay(recorded(-actions), "robosuite:Lift", hasty))
