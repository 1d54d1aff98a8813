"""What a policy does with its inputs: whether it uses them, and how it normalises them."""

import numpy as np
import pytest
from checks.planted import (
    BRIDGE,
    GR1,
    PUSHT,
    Recall,
    Sighted,
    alarms,
    demonstrations,
    examine,
    outcome,
    playback,
)

from robotrial.core.errors import InputError


@pytest.fixture
def pusht(data):
    return demonstrations(data / "datasets" / PUSHT)


class Blindfolded(Recall):
    cameras = ("image",)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_policy_that_ignores_its_camera_however_noisy(pusht, noise):
    checked = examine(pusht, Blindfolded(pusht, noise=noise))
    assert set(alarms(checked)) == {"policy_ignores_camera"}
    assert outcome(checked, "Reacts to state").outcome == "pass"
    assert outcome(checked, "Reacts to instruction").outcome == "skipped"


def test_a_policy_that_uses_its_camera(pusht):
    checked = examine(pusht, Sighted(pusht))
    assert not alarms(checked)
    assert outcome(checked, "Reacts to camera image").outcome == "pass"


def test_a_camera_that_is_used_only_through_history(pusht):
    class Late(Sighted):
        history = 2

        def act(self, observation):
            return super().act(observation.history[0])

    assert outcome(examine(pusht, Late(pusht)), "Reacts to camera image").outcome == "pass"


@pytest.mark.parametrize(("noise", "expected"), [(0.01, "warning"), (0.5, "skipped")])
def test_unseeded_noise_is_no_reaction(pusht, noise, expected):
    class Unseeded(Blindfolded):
        draw = np.random.default_rng(0)

        def reset(self, seed):
            pass

    checked = examine(pusht, Unseeded(pusht, noise=noise))
    assert outcome(checked, "Reacts to camera image").outcome == expected


def test_a_policy_that_ignores_the_instruction(data):
    gr1 = demonstrations(data / "datasets" / GR1)

    class Listening(Recall):
        def act(self, observation):
            return super().act(observation) + self.noise * np.sin(
                sum(observation.instruction.encode())
            )

    assert set(alarms(examine(gr1, Recall(gr1)))) == {"policy_ignores_instruction"}
    assert not alarms(examine(gr1, Listening(gr1)))


class Normalising(Recall):
    def __init__(self, data, floor=0.01, state_shift=0.0):
        super().__init__(data)
        self.of_action = data.actions.mean(axis=0), data.actions.std(axis=0) + floor
        self.back = self.of_action
        self.of_state = data.states.mean(axis=0) + state_shift, data.states.std(axis=0) + floor

    def normalise_action(self, actions):
        return (actions - self.of_action[0]) / self.of_action[1]

    def unnormalise_action(self, values):
        return values * self.back[1] + self.back[0]

    def normalise_state(self, states):
        return (states - self.of_state[0]) / self.of_state[1]


def test_normalisation_that_round_trips(pusht):
    checked = examine(pusht, Normalising(pusht))
    assert not checked.findings
    assert outcome(checked, "Normalisation round trip").outcome == "pass"
    assert "mean and std" in outcome(checked, "State statistics").evidence


def test_normalisation_undone_with_other_statistics(pusht):
    policy = Normalising(pusht)
    policy.back = (256, 256)
    assert alarms(examine(pusht, policy))["normalisation_round_trip"].severity == "error"


def test_statistics_of_another_dataset(pusht):
    assert set(alarms(examine(pusht, Normalising(pusht, state_shift=600)))) == {"other_statistics"}


def test_a_constant_dimension_blows_up_live(data):
    gr1 = demonstrations(data / "datasets" / GR1)
    env = playback(gr1, state=lambda state: state + 1e-3)
    found = alarms(examine(gr1, Normalising(gr1, floor=1e-8), env))["normalisation_blows_up"]
    assert found.severity == "error"
    assert "normalisation_blows_up" not in alarms(examine(gr1, Normalising(gr1), env))


def test_a_division_by_a_spread_of_zero_is_found_without_an_environment(data):
    gr1 = demonstrations(data / "datasets" / GR1)
    assert "normalisation_blows_up" in alarms(examine(gr1, Normalising(gr1, floor=0)))


def test_a_policy_that_fails_on_some_steps(pusht):
    policy = Recall(pusht, lambda action, state: action if state[0] < 300 else action * np.nan)
    assert set(alarms(examine(pusht, policy))) == {"policy_fails"}


def test_a_policy_for_other_data_is_a_finding_and_a_typo_is_bad_input(pusht, data):
    bridge = demonstrations(data / "datasets" / BRIDGE)
    assert set(alarms(examine(bridge, lambda _: np.zeros(2)))) == {"policy_not_checked"}
    with pytest.raises(InputError, match="Unknown policy"):
        examine(pusht, "expertt")
