"""Faults of a policy's actions, planted in real demonstrations, and policies that are only poor."""

from functools import cache

import numpy as np
import pytest
from checks.planted import (
    BRIDGE,
    G1,
    GR1,
    PUSHT,
    Recall,
    alarms,
    blind,
    demonstrations,
    edited,
    examine,
    outcome,
    playback,
)

from robotrial.checks import actions
from robotrial.checks.fit import Fit
from robotrial.checks.notes import Notes, Picture
from robotrial.checks.sample import Moment


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    """Drawing takes most of the time. The command's tests look at real ones."""
    monkeypatch.setattr(actions, "_scatter", lambda *_: Picture(b"", ""))


@pytest.fixture
def load(data):
    """Without instructions, which none of these policies reads."""
    return lambda name: _wordless(data / "datasets" / name)


@cache
def _wordless(folder):
    return edited(demonstrations(folder), lambda _: {"instruction": ""})


def only(checked):
    [finding] = alarms(checked).values()
    return finding


def ends(values, low, high):
    a, b = np.quantile(values, [low, high], axis=0)
    return (a + b) / 2, (b - a) / 2


@pytest.mark.parametrize("name", [PUSHT, BRIDGE, G1, GR1])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_healthy_policy_raises_no_alarm_however_noisy(load, name, noise):
    data = load(name)
    checked = examine(data, Recall(data, noise=noise, seed=len(name)))
    assert not alarms(checked)
    assert outcome(checked, "Action scale").outcome == "pass"


@pytest.mark.parametrize("name", [PUSHT, BRIDGE, G1])
def test_no_cause_is_invented_for_untrained_weak_or_very_noisy_policies(load, name):
    data = load(name)
    mean, spread = data.actions.mean(axis=0), data.actions.std(axis=0)
    centre, width = data.states.mean(axis=0), data.states.std(axis=0) + 1e-6
    for seed in range(2):
        weights = np.random.default_rng(seed).normal(size=(len(centre), len(mean)))

        def network(seen, weights=weights):
            return np.tanh((seen.state - centre) / width @ weights / np.sqrt(len(centre)))

        untrained = [network, lambda seen, network=network: mean + spread * network(seen)]
        for policy in untrained:
            assert set(alarms(examine(data, blind(policy)))) <= {"policy_does_not_fit"}
    weak = Recall(data, lambda action, _: mean + 0.4 * (action - mean), noise=1.2)
    for policy in (weak, Recall(data, noise=3)):
        assert set(alarms(examine(data, policy))) <= {"policy_does_not_fit"}


@pytest.mark.parametrize("name", [G1, GR1])
def test_no_cause_is_invented_for_a_learner_on_the_few_episodes_it_has_not_seen(load, name):
    data = load(name)
    for seed in range(4):
        draw = np.random.default_rng(seed)
        episodes = [data.episodes[i] for i in draw.permutation(len(data.episodes))]
        states, targets = (
            np.vstack([getattr(e, key) for e in episodes[2:]]) for key in ("state", "action")
        )
        moments = [
            Moment(e, row, targets[np.abs(states - e.state[row]).sum(axis=1).argmin()])
            for e in episodes[:2]
            for row in draw.choice(e.length, 16)
        ]
        notes = Notes("learner")
        actions.check_actions(notes, Fit(data, moments), data.dataset.spec.action, lambda: True)
        assert set(alarms(notes.checked)) <= {"policy_does_not_fit"}


def test_a_constant_policy_does_not_fit_and_ignores_its_state(load):
    data = load(PUSHT)
    found = alarms(examine(data, blind(lambda _: np.zeros(2))))
    assert set(found) == {"policy_does_not_fit", "policy_ignores_state"}


@pytest.mark.parametrize("name", [PUSHT, BRIDGE, G1])
def test_actions_left_normalised(load, name):
    data = load(name)
    mean, spread = data.actions.mean(axis=0), data.actions.std(axis=0)
    found = only(examine(data, Recall(data, lambda a, _: (a - mean) / spread, noise=0.2)))
    assert (found.code, found.severity) == ("actions_left_normalised", "error")
    assert "mean and std" in found.message


@pytest.mark.parametrize("name", [PUSHT, BRIDGE])
def test_min_and_max_used_for_quantiles(load, name):
    data = load(name)
    (centre, width), (middle, reach) = ends(data.actions, 0.01, 0.99), ends(data.actions, 0, 1)
    found = only(examine(data, Recall(data, lambda a, _: (a - centre) / width * reach + middle)))
    assert found.code == "wrong_statistics"
    assert "as if un-normalised with min and max" in found.message
    assert "with the quantiles" in found.message


def test_another_datasets_statistics_are_described_and_not_named(load):
    data = load(PUSHT)
    found = only(examine(data, Recall(data, lambda a, _: a * 0.6 + 300)))
    assert (found.code, found.severity) == ("actions_off_scale", "warning")


@pytest.mark.parametrize(
    ("fault", "code", "step"),
    [
        (lambda g: 1 - g, "gripper_reversed", "open: 1, closed: 0"),
        (lambda g: 2 * g - 1, "gripper_range", "open: -1, closed: 1"),
        (lambda g: 1 - 2 * g, "gripper_reversed", "open: 1, closed: -1"),
    ],
)
def test_gripper_reversed_or_on_another_range(load, fault, code, step):
    data = load(BRIDGE)
    found = only(examine(data, Recall(data, lambda a, _: np.append(a[:6], fault(a[6])))))
    assert (found.code, found.severity) == (code, "error")
    assert step in found.message


def test_another_convention_is_no_error_where_the_environment_may_want_it(load):
    data = load(BRIDGE)
    policy = Recall(data, lambda a, _: np.append(a[:6], 1 - 2 * a[6]))
    found = only(examine(data, policy, playback(data)))
    assert (found.code, found.severity) == ("gripper_reversed", "warning")


def test_changes_given_for_absolute_targets(load):
    data = load(PUSHT)
    found = only(examine(data, Recall(data, lambda a, state: a - state[:2])))
    assert (found.code, found.severity) == ("delta_for_absolute", "error")


def test_absolute_targets_given_for_changes(load):
    data = edited(load(PUSHT), lambda e: {"action": (e.action - e.state[:, :2]) / 50})
    found = only(examine(data, Recall(data, lambda a, state: 50 * a + state[:2])))
    assert (found.code, found.severity) == ("absolute_for_delta", "error")
    assert float(found.message.split("scale: ")[1].split("}")[0]) == pytest.approx(50, rel=0.05)


def test_degrees_for_radians(load):
    data = load(G1)
    found = only(examine(data, Recall(data, lambda a, _: np.degrees(a))))
    assert (found.code, found.severity) == ("action_units", "error")
    assert "in degrees" in found.message


def test_two_faults_at_once_are_both_named(load):
    data = load(BRIDGE)
    policy = Recall(data, lambda a, _: np.r_[a[:3], np.degrees(a[3:6]), 1 - a[6]])
    found = alarms(examine(data, policy))
    assert set(found) == {"action_units", "gripper_reversed"}
    assert "[3], [4], [5] are in degrees" in found["action_units"].message


@pytest.mark.parametrize(
    ("name", "order"),
    [(PUSHT, [1, 0]), (BRIDGE, [3, 4, 5, 0, 1, 2, 6]), (G1, [2, 0, 1, *range(3, 26)])],
)
def test_reordered_dimensions_and_the_mapping_that_fixes_them(load, name, order):
    data = load(name)
    policy = Recall(data, lambda a, _: a[order])
    found = only(examine(data, policy))
    assert found.code == "action_order"
    assert f"action: {order}" in found.message
    assert not alarms(examine(data, policy, mapping=[{"action": order}]))


def test_an_axis_of_the_opposite_sign(load):
    data = load(BRIDGE)
    found = only(examine(data, Recall(data, lambda a, _: a * [1, -1, 1, 1, 1, 1, 1])))
    assert found.code == "action_sign"
    assert "in [1] are" in found.message


@pytest.mark.parametrize(("shift", "said"), [(2, "2 steps later"), (-1, "1 step earlier")])
def test_actions_shifted_in_time(load, shift, said):
    data = load(PUSHT)
    found = only(examine(data, Recall(data, noise=0.01, shift=shift)))
    assert found.code == "actions_shifted"
    assert said in found.message


def test_a_timid_policy_is_not_called_late(load):
    data = load(PUSHT)
    assert not alarms(examine(data, Recall(data, lambda a, s: (a + s[:2]) / 2, noise=0.01)))


@pytest.mark.parametrize(("name", "size"), [(PUSHT, 2), (G1, 26)])
def test_a_copy_of_the_state_is_flagged_despite_its_small_error(load, name, size):
    found = only(examine(load(name), blind(lambda seen: seen.state[:size])))
    assert found.code == "policy_copies_state"
    assert float(found.message.split("R² is ")[1][:4]) > 0.85


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        (lambda a, _: a, None, ""),
        (lambda a, _: a / 256 - 1, "actions_left_normalised", "min and max"),
        (lambda a, _: a[::-1], "action_order", "[1, 0]"),
        (lambda a, _: a / 512, "actions_off_scale", "another scale"),
        (lambda a, _: a * [1, -1] + [0, 512], "actions_off_scale", "runs the other way"),
        (lambda a, state: a - state[:2], "policy_does_not_fit", "Changes from the state"),
    ],
)
def test_faults_of_a_learner_that_is_worse_than_a_copy_of_the_state(load, fault, code, said):
    data = load(PUSHT)
    others = [each for each in data.dataset if int(each.id) % 2]
    states, targets = (np.vstack([getattr(e, k) for e in others]) for k in ("state", "action"))

    def nearest(seen):
        apart = np.linalg.norm(states[:, :2] - seen.state[:2], axis=1)
        return fault(targets[apart.argsort()[1:4]].mean(axis=0), seen.state)

    found = alarms(examine(data, blind(nearest)))
    assert list(found) == ([code] if code else [])
    assert not code or said in found[code].message
