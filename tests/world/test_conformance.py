"""Each breach of the protocol is planted in a model whose twin passes."""

from dataclasses import replace

import numpy as np
import pytest
from world.wams import Carry, Onlooker, Painter, Planner, Reckoner, Watcher

import robotrial
from robotrial import Future, InputError
from robotrial.policies.model import Model


def check(policy):
    return robotrial.check_world_model(policy, env=Carry)


@pytest.mark.parametrize("model", [Planner, Onlooker, Painter, Reckoner, Watcher])
def test_a_sound_model_passes_without_remark(model):
    assert check(model()) == ()


class Deterministic(Onlooker):
    noise = 0.0


def test_a_deterministic_model_is_noted_and_not_faulted():
    [finding] = check(Deterministic())
    assert (finding.code, finding.severity) == ("world_model_deterministic", "note")


class GlobalNoise(Planner):
    def predict(self, observation, seed, **options):
        return super().predict(observation, np.random.randint(2**31), **options)  # noqa: NPY002


class OwnNoise(Planner):
    def predict(self, observation, seed, **options):
        return super().predict(observation, int(self.seeds.integers(2**31)), **options)


class FixedNoise(Planner):
    def act(self, observation):
        return Planner.predict(self, observation, int(self.seeds.integers(2**31)))

    def predict(self, observation, seed, **options):
        return super().predict(observation, 42, **options)


@pytest.mark.parametrize("model", [GlobalNoise, OwnNoise, FixedNoise])
def test_a_model_that_ignores_the_seed_is_caught(model):
    with pytest.raises(InputError, match="ignores the seed"):
        check(model())


class Counts(Planner):
    def reset(self, seed):
        super().reset(seed)
        self.calls = 0

    def predict(self, observation, seed, **options):
        self.calls += 1
        return super().predict(observation, seed + self.calls, **options)


class LeavesCache(Planner):
    """What was injected stays in a cache, which is read only once the robot has moved on."""

    def reset(self, seed):
        super().reset(seed)
        self.cache = 0

    def predict(self, observation, seed, future="own", sampling=None):
        given = super().predict(observation, seed + self.cache * observation.step, future, sampling)
        self.cache += isinstance(future, Future)
        return given


@pytest.mark.parametrize("model", [Counts, LeavesCache])
def test_a_predict_that_changes_memory_is_caught_before_any_trial(model, tmp_path):
    with pytest.raises(InputError, match="changes its memory"):
        robotrial.world(env=Carry, policy=model(), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


class RemembersInAct(Planner):
    acted = 0

    def reset(self, seed):
        super().reset(seed)
        self.acted = 0

    def act(self, observation):
        self.acted += 1
        return super().act(observation)

    def predict(self, observation, seed, **options):
        return super().predict(observation, seed + self.acted, **options)


def test_memory_that_only_act_keeps_is_pointed_out():
    assert [each.code for each in check(RemembersInAct())] == ["act_differs_from_predict"]


@pytest.mark.parametrize(
    ("mode", "message"), [("skip", 'a future for future="skip"'), ("inject", "drops an injected")]
)
def test_a_dropped_future_argument_does_not_pass_for_no_effect(mode, message):
    class Drops(Planner):
        supports = (mode,)

        def predict(self, observation, seed, future="own", sampling=None):
            return super().predict(observation, seed, sampling=sampling)

    with pytest.raises(InputError, match=message):
        check(Drops())


def test_step_counts_that_change_nothing_are_pointed_out():
    [finding] = check(
        type("Idle", (Planner,), {"sampling": {"video_steps": 2, "action_steps": 5}})()
    )
    assert finding.code == "sampling_ignored"
    assert "action_steps 1 as with 5" in finding.message


def altered(method, change):
    def wrong(self, *args):
        return change(getattr(Planner, method)(self, *args))

    return type("Wrong", (Planner,), {method: wrong})()


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        ("encode", lambda f: replace(f, latent=f.latent[:, :1]), r"\(4, 1\).*own.*\(4, 2\)"),
        ("encode", lambda f: replace(f, offsets=(2, 4, 6, 8)), r"\(2, 4, 6, 8\).*\(1, 2, 3, 4\)"),
        ("express", lambda f: replace(f, offsets=(0, 1, 2, 3)), "above 0"),
        ("express", lambda f: replace(f, offsets=(1, 2)), r"\(4, 2\).*offsets \(1, 2\)"),
        ("express", lambda f: replace(f, states=f.states[:, :2]), r"\(4, 2\).*\(4, 6\)"),
        ("express", lambda f: replace(f, states=f.states * np.nan), "NaN"),
        ("express", lambda f: replace(f, images={"top": f.images["top"] / 255}), "float64.*uint8"),
        ("express", lambda f: replace(f, images={"tip": f.images["top"]}), "Did you mean 'top'"),
        ("dream", lambda seen: replace(seen, step=7), r"by 7.*\(1, 2, 3, 4\)"),
        ("dream", lambda seen: seen.state, "not a robotrial.Observation"),
        ("choose", lambda chunk: chunk[:, :1], r"shape \(4, 1\)"),
        ("choose", lambda chunk: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_is_named_beside_what_was_needed(method, change, message):
    with pytest.raises(InputError, match=f"'Wrong' cannot be probed.*{message}"):
        check(altered(method, change))


def test_abilities_are_read_from_methods_unless_the_model_lists_them():
    class Wrapper(Planner):
        abilities = ("predict", "skip")

    class Baselines:
        def act(self, observation):
            return np.zeros(2)

        def predict(self, observation, deterministic=True):
            return np.zeros(2), None

    assert Model(Planner()).traits.abilities == {"predict", "skip", "inject", "encode", "dream"}
    assert Model(Wrapper()).traits.abilities == {"predict", "skip"}
    with pytest.raises(InputError, match="Nothing shows that 'Baselines' is a world action model"):
        check(Baselines())
    with pytest.raises(InputError, match="Did you mean 'inject'"):
        check(type("Typo", (Planner,), {"supports": ("injekt",)})())
