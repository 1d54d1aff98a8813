"""A mapping is written for the environment, and a dataset may or may not need it."""

import numpy as np
import pytest
from offline.recordings import Oracle, alarms, message, score, wanderings, write

from robotrial.checks import run_checks
from robotrial.core.errors import InputError
from robotrial.core.records import PolicyRecord, ProtocolRecord, Provenance
from robotrial.core.spec import Layout, Part, Spec
from robotrial.core.study import PolicyEntry
from robotrial.store.manifest import Manifest

EPISODES = wanderings(6, 12)
SWAP = [{"action": [1, 0]}]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write(tmp_path_factory.mktemp("reading") / "data", EPISODES)


def reads_the_left(observation):
    return np.full(2, observation.images["front"][0, 0, 0] / 100)


@pytest.mark.parametrize(
    ("turned", "code"), [(True, "dataset_in_policy_terms"), (False, "dataset_mapped")]
)
def test_frames_that_were_turned_for_training_are_not_turned_again(tmp_path, turned, code):
    levels = np.random.default_rng(0).integers(1, 250, (3, 10))
    frames = np.zeros((3, 10, 16, 16, 3), np.uint8)
    frames[:, :, :, 0 if turned else -1] = levels[..., None, None]
    episodes = [(np.zeros((10, 1)), np.repeat(each[:, None] / 100, 2, axis=1)) for each in levels]
    entry = PolicyEntry(policy=reads_the_left, mapping=[{"flip": "left_right"}])
    [result] = score(write(tmp_path / "data", episodes, frames=list(frames)), entry)
    assert result.mse == pytest.approx(0)
    assert "normalised MSE" in message(result, code)
    assert code not in alarms(result)
    assert bool(result.record.mapping) != turned


def test_each_policy_gets_its_own_reading(paths):
    swapped = Oracle(EPISODES, 3, lambda chunk, *_: chunk[:, ::-1])
    entries = [
        PolicyEntry(name=name, policy=policy, mapping=SWAP)
        for name, policy in (("raw", swapped), ("converted", Oracle(EPISODES, 3)))
    ]
    raw, converted = score(paths, *entries)
    assert raw.mse == converted.mse == 0
    assert message(raw, "dataset_mapped")
    assert message(converted, "dataset_in_policy_terms")


def test_readings_that_fit_nearly_alike_are_a_warning(paths):
    torn = Oracle(EPISODES, 1, lambda chunk, *_: 0.52 * chunk + 0.48 * chunk[:, ::-1])
    [result] = score(paths, PolicyEntry(policy=torn, mapping=SWAP))
    assert "dataset_in_policy_terms" in alarms(result)


def test_a_mapping_that_cannot_be_tried_is_a_warning_and_a_misspelt_one_is_refused(paths):
    [result] = score(paths, PolicyEntry(policy=Oracle(EPISODES), mapping=[{"state": ["eef"]}]))
    assert "dataset_in_policy_terms" in alarms(result)
    assert "state_parts" in message(result, "dataset_in_policy_terms")
    with pytest.raises(InputError, match="flop"):
        score(paths, PolicyEntry(policy=Oracle(EPISODES), mapping=[{"flop": "both"}]))


def test_a_run_lends_its_environments_parts_and_preset(paths):
    env = Spec(action=Layout.of(Part("x"), Part("y")))
    ran = PolicyRecord(name="p0", mapping=({"action": ["y", "x"]},))
    trials = Manifest(
        study={},
        protocol=ProtocolRecord(spec=env),
        policies=(ran,),
        conditions=(),
        provenance=Provenance(),
    )
    [result] = score(paths, Oracle(EPISODES, 1, lambda chunk, *_: chunk[:, ::-1]), trials=trials)
    assert result.mse == 0


def test_a_refusal_speaks_of_the_dataset(paths):
    class Wide:
        spec = Spec(action=Layout(3))

        def act(self, observation):
            return np.zeros(3)

    for policy in (Wide(), Wide().act):
        with pytest.raises(InputError, match="dataset") as refusal:
            score(paths, policy)
        assert "env" not in str(refusal.value)


HEAVY = """
import weakref

HELD = weakref.WeakSet()

class Heavy:
    def __init__(self):
        assert not HELD, "two copies do not fit"
        HELD.add(self)
        self.itself = self

    def act(self, observation):
        return observation.state
"""


def test_one_copy_of_a_policy_is_freed_before_the_next_is_loaded(paths, tmp_path, monkeypatch):
    (tmp_path / "heavy_policy.py").write_text(HEAVY)
    monkeypatch.syspath_prepend(tmp_path)
    [result] = score(paths, PolicyEntry(policy="heavy_policy:Heavy", mapping=SWAP))
    assert "normalised MSE" in message(result, "dataset_in_policy_terms")


@pytest.mark.parametrize("swapped", [0.0, 0.48, 0.5, 0.52, 1.0])
def test_check_and_offline_read_a_dataset_alike_however_close_the_call(paths, swapped):
    torn = Oracle(EPISODES, 1, lambda chunk, *_: (1 - swapped) * chunk + swapped * chunk[:, ::-1])
    entry = PolicyEntry(name="torn", policy=torn, mapping=SWAP)
    code = "dataset_mapped" if swapped >= 0.5 else "dataset_in_policy_terms"
    checked = run_checks(paths, policies=[entry], quick=True)[1].result
    assert message(checked, code) == message(score(paths, entry)[0], code)
