"""Policies as people write them: with state and no reset, and with names that we also use."""

import numpy as np
import pytest
from running import assert_same_run, study
from toys import toward

from robotrial import InputError
from robotrial.core.inference import Request, Traits
from robotrial.core.policy import Observation
from robotrial.core.study import PolicyEntry
from robotrial.policies.identity import identify
from robotrial.policies.model import Model

QUEUED = """
queue = []
def act(o):
    if not queue:
        queue.extend([o.state[2:]] * 40)
    return queue.pop()
"""
FORGETFUL_RESET = """
class act:
    steps = 0
    def reset(self, seed):
        pass
    def act(self, o):
        self.steps += 1
        return o.state[2:] * (1 - self.steps / 40)
"""
OWN_NOISE = """
import numpy as np
generator = np.random.default_rng(0)
def act(o):
    return generator.normal(size=2)
"""


def in_file(folder, source):
    folder.mkdir(exist_ok=True)
    (folder / "p.py").write_text(source)
    return f"{folder.name}={folder}/p.py:act"


@pytest.mark.parametrize("source", [QUEUED, FORGETFUL_RESET], ids=["queue", "counter"])
def test_a_policy_that_keeps_state_is_loaded_anew_for_each_trial(tmp_path, source):
    policy = in_file(tmp_path, source)
    run = study(tmp_path / "one", policy, trials=4)
    assert (run.result.successes, run.codes) == (4, {"policy_keeps_state"})
    assert_same_run(run, study(tmp_path / "shared", policy, trials=4, workers=2, copies=1))


def test_a_policy_with_its_own_generator_is_not_given_the_same_noise_in_every_trial(tmp_path):
    run = study(tmp_path / "run", in_file(tmp_path, OWN_NOISE), trials=2)
    assert "policy_not_repeatable" in run.codes
    assert (run.steps(0).proposed[0] != run.steps(1).proposed[0]).all()


def test_a_live_policy_with_a_queue_and_no_reset_is_refused(tmp_path):
    queue = list(np.linspace(0, 1, 99))
    with pytest.raises(InputError, match=r"keeps state.*reset\(seed\)"):
        study(tmp_path, lambda observation: [queue.pop(), 0])


class Phases:
    """No first observation moves it on to the next phase."""

    arrived = False

    def act(self, observation):
        self.arrived |= observation.state[0] > 0.2
        return toward(observation) / (2 if self.arrived else 1)


def test_state_that_only_a_whole_trial_brings_out_stops_the_run(tmp_path):
    class Cleared(Phases):
        def reset(self):
            self.arrived = False

    class Overlooked(Phases):
        def reset(self, seed):
            pass

    for policy in Phases, Overlooked:
        with pytest.raises(InputError, match="carries state from one trial into the next"):
            study(tmp_path / policy.__name__, policy(), trials=3)
    run = study(tmp_path / "cleared", Cleared(), trials=3)
    assert (run.result.successes, run.codes) == (3, set())


def test_two_checkouts_with_modules_of_one_name_never_run_the_same_code(tmp_path):
    source = "from model import SIGN\ndef act(o):\n    return SIGN * o.state[2:]\n"
    old, new = (in_file(tmp_path / name, source) for name in ("old", "new"))
    (tmp_path / "old/model.py").write_text("SIGN = -1")
    (tmp_path / "new/model.py").write_text("SIGN = 1")
    with pytest.raises(InputError, match="have a module 'model'"):
        study(tmp_path / "run", old, new)
    run = study(tmp_path / "run", new, new.replace("new=", "again="), trials=1)
    assert [result.successes for result in run.summary.results] == [1, 1]


@pytest.mark.parametrize(
    ("name", "codes"), [("path", {"checkpoint_not_read"}), ("checkpoint", set())]
)
def test_a_checkpoint_that_never_reaches_the_policy_is_named(tmp_path, name, codes):
    for file in "old.npy", "new.npy":
        np.save(tmp_path / file, np.zeros(2))
    source = f"import numpy\ndef act(o, {name}='{tmp_path}/old.npy'):\n"
    policy = in_file(tmp_path, f"{source}    return numpy.load({name})")
    entry = {"policy": policy, "checkpoint": tmp_path / "new.npy"}
    assert study(tmp_path / "run", entry, trials=1).codes == codes


def test_a_file_that_exits_on_import_gets_its_line_named(tmp_path):
    with pytest.raises(InputError, match=r"SystemExit: 2 \(p.py, line 1\)"):
        study(tmp_path / "run", in_file(tmp_path, "raise SystemExit(2)"))


class Layer:
    training = True

    def forward(self):
        raise AssertionError

    __call__ = forward


class Dropout(Layer):
    def __init__(self):
        self.p = 0.5


class Network(Layer):
    """Has what matters of a torch.nn.Module."""

    named_modules = None

    def __init__(self):
        self.act, self.dropout = Layer(), Dropout()

    def modules(self):
        return [self, self.act, self.dropout]

    def __call__(self, observation):
        return toward(observation)


@pytest.mark.parametrize(
    ("training", "codes"), [(True, {"policy_in_training_mode"}), (False, set())]
)
def test_a_network_left_in_training_mode_is_named(tmp_path, training, codes):
    network = Network()
    network.dropout.training = training
    run = study(tmp_path, network, trials=1)
    assert (run.result.successes, run.codes) == (1, codes)


def test_members_that_only_share_a_name_with_ours_ask_for_nothing():
    class Chance:
        cameras, depth, history, spec = 2, [64, 64], [], {"obs": 3}
        ensemble, action_steps, privileged = [object()], "all", np.ones(3)
        observe, reset, close, remote = True, False, 0.02, print
        identity, checkpoint = "left arm", ""
        act = staticmethod(toward)

    model = Model(Chance())
    assert model.traits == Traits()
    record = identify(PolicyEntry(policy=model.policy), model).record
    assert (record.identity, record.checkpoint_hash) == (None, None)
    model.close()
    Chance.ensemble = 5
    with pytest.raises(InputError, match="write it as a float"):
        Model(Chance())


@pytest.mark.parametrize(
    ("signature", "given"),
    [("x", 7), ("", 0), ("x=0", 0), ("x=0, *, seed=0", 7), ("*seed", 7)],
)
def test_reset_is_given_the_seed_only_where_it_asks_for_one(signature, given):
    def policy(observation):
        return [sum(np.sum(value) for value in seen.values())]

    seen = {}
    policy.reset = eval(f"lambda {signature}: seen.update(locals())", {"seen": seen})
    [answer] = Model(policy).answer([Request("trial", 7, Observation(np.zeros(1)))])
    assert answer.actions == given
