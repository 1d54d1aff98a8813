"""The whole command, on models whose truth is known."""

import io
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import av
import numpy as np
import polars as pl
import pytest
from rich.console import Console
from world import wams
from world.wams import Carry, Flincher, Onlooker, Painter, Planner, Reckoner, Wanderer, Watcher

import robotrial
from robotrial import InputError
from robotrial.core.inference import Traits
from robotrial.core.probes import Success
from robotrial.report.sections.world import ranked
from robotrial.report.terminal import print_summary
from robotrial.world.efficiency import EfficiencyProbe
from robotrial.world.verdicts import causal_use

TRIALS = 6


class OtherSampler(Onlooker):
    """Injection takes another code path, as in a joint model, but what is injected is not read."""

    coupling = None

    def predict(self, observation, seed, future="own", sampling=None):
        given = super().predict(observation, seed, future)
        return replace(given, actions=given.actions + 0.2 * isinstance(future, robotrial.Future))


class Unsteady(Onlooker):
    """Rounds differently at each call, which a second action that hardly varies magnifies."""

    def reset(self, seed):
        super().reset(seed)
        self.rounding = np.random.default_rng(seed)

    def choose(self, plan, future, rng):
        return plan * (1, 0) + self.rounding.uniform(-5e-4, 5e-4, plan.shape)


class LeavesLateTrace(Onlooker):
    """Its cache fills only once the episode is under way, which the first checks do not reach."""

    def reset(self, seed):
        super().reset(seed)
        self.trace = 0

    def predict(self, observation, seed, future="own", sampling=None):
        given = super().predict(observation, seed, future)
        given = replace(given, actions=given.actions + self.trace)
        if observation.step >= 8 and isinstance(future, robotrial.Future):
            self.trace = 0.3
        return given


def declaring(model, coupling):
    return type(model.__name__, (model,), {"coupling": coupling, "sampling": {}})()


def probed(out, policies, page=False, **keys):
    keys = {"trials": TRIALS, "workers": 1, "progress": False, "video": "none", **keys}
    with pytest.MonkeyPatch.context() as patch:
        if not page:  # drawing its charts takes longer than the probes
            patch.setattr(import_module("robotrial.report.page"), "write_report", lambda *_: None)
        summary = robotrial.world(env=Carry, policies=policies, out=out, **keys)
    return summary, {result.policy: result for result in summary.world}


def codes(result):
    return {finding.code for finding in result.findings}


def value(result, measure, side="model"):
    return getattr(result.quality.pooled(measure), side).value


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    out = tmp_path_factory.mktemp("planner") / "run"
    summary, results = probed(out, {"planner": f"{wams.__file__}:Planner"}, True, video="sample")
    return summary, results["planner"]


@pytest.fixture(scope="module")
def users(tmp_path_factory):
    """Who acts from the future, under true and false declarations."""
    models = {
        "user, says none": declaring(Watcher, "none"),
        "onlooker": Onlooker(),
        "onlooker, says sequential": declaring(Onlooker, "sequential"),
        "flincher": Flincher(),
        "other sampler": OtherSampler(),
        "unsteady": Unsteady(),
    }
    out = tmp_path_factory.mktemp("users") / "run"
    return probed(out, models, axes=["future=action-only"], max_steps=8, trials=5)[1]


@pytest.fixture(scope="module")
def painters(tmp_path_factory):
    """Models with few abilities, and an ordinary policy, beside one with more."""
    models = {
        "eraser": Painter("erased"),
        "freezer": Painter("frozen"),
        "grainy": Painter(grain=10),
        "tiny": Painter(side=8),
        "reckoner": Reckoner(off=0.01),
        "wanderer": Wanderer(),
        "mute": wams.Mute(),
        "decoder": wams.Decoder(),
        "idle": "idle",
        "onlooker": type("Skipper", (Onlooker,), {"supports": ("skip",)})(),
    }
    out = tmp_path_factory.mktemp("painters") / "run"
    return probed(out, models, max_steps=16, trials=5)


def test_a_perfect_imagination_has_no_error_and_beats_copying(planner):
    _, result = planner
    for measure in ("moved_right", "moved_overlap", "contacts", "state_contacts", "ssim"):
        assert value(result, measure) == pytest.approx(1)
    for measure in ("moved_error", "object_lost", "state_error", "state_gaps", "latent_error"):
        assert value(result, measure) == pytest.approx(0, abs=1e-9)
    copying = [
        s.copying.value for s in result.quality.scores if s.measure == "state_error" and s.horizon
    ]
    assert len(copying) == 4
    assert copying == sorted(copying)
    assert result.quality.pooled("moved_error").beats_copying
    assert result.quality.finder.objects in (("red", "blue"), ("blue", "red"))
    assert 0 < result.quality.finder.error_px.value < 1
    assert result.findings == ()


def test_a_model_that_acts_from_its_future_follows_the_donor_and_fails_with_it(planner):
    summary, result = planner
    tried = {each.treatment: each for each in result.causal.interventions}
    assert result.causal.verdict == "uses_future"
    assert result.causal.toward_donor.value == pytest.approx(1)
    assert [name for name in tried if tried[name].status == "no_effect"] == ["own", "true"]
    assert tried["donor"].against_seeds > 5
    assert (tried["own"].success.successes, tried["masked"].success.successes) == (TRIALS, 0)
    [modes] = result.actions.modes
    assert (modes.joint.successes, modes.action_only.difference) == (TRIALS, -1)
    assert len([effect for effect in summary.effects if effect.axis == "future"]) == 6


def test_the_sweep_gives_each_step_count_its_cost_and_success(planner):
    settings = planner[1].efficiency.settings
    assert [(each.cost["video_steps"], each.success.successes) for each in settings] == [
        (2, TRIALS),
        (0, 0),
        (1, 0),
        (4, TRIALS),
    ]


def test_the_folder_holds_tables_and_a_video_of_imagined_beside_real(planner):
    summary, result = planner
    sums = pl.read_parquet(result.folder / "quality.parquet").filter(measure="psnr").sum()
    assert sums["copying_sum"][0] / sums["copying_count"][0] == pytest.approx(
        value(result, "psnr", "copying")
    )
    assert sorted(clip.fed for clip in result.clips) == ["own", "own", "real", "real"]
    with av.open(result.folder / result.clips[0].file) as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    assert np.abs(frames[:, :, :192].astype(int) - frames[:, :, -192:]).mean() < 2
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 1
    assert "What planner imagined" in summary.report.read_text()
    print_summary(summary, Console(file=(terminal := io.StringIO()), width=80))
    for dimension in ("Causal use", "World quality", "Action quality", "Efficiency", "Drift"):
        assert dimension in terminal.getvalue()


def test_the_same_call_again_runs_and_probes_nothing(planner):
    summary, result = planner
    policies = {"planner": f"{wams.__file__}:Planner"}
    again = probed(summary.report.parent, policies, video="sample")[1]["planner"]
    assert again == result


@pytest.mark.parametrize(
    ("name", "verdict", "lied"),
    [
        ("user, says none", "uses_future", True),
        ("onlooker", "no_path", False),
        ("onlooker, says sequential", "no_effect", True),
        ("flincher", "sensitive", False),
        ("other sampler", "no_effect", False),
        ("unsteady", "no_path", False),
    ],
)
def test_the_verdict_comes_from_measurement_whatever_is_declared(users, name, verdict, lied):
    assert users[name].causal.verdict == verdict
    assert ("coupling_not_as_declared" in codes(users[name])) == lied


def test_no_effect_says_what_could_have_been_missed(users):
    causal = users["other sampler"].causal
    assert (causal.reach.trials, causal.reach.calls, causal.reach.least_change) == (5, 10, 0.01)
    assert (1 - causal.reach.least_share) ** 5 == pytest.approx(0.05)
    assert "under 1% of their spread, or at under 45% of calls, could have been" in causal.sentence
    assert users["unsteady"].causal.reach.least_change > 0.03


def test_too_few_trials_give_no_verdict_of_no_effect_and_confirm_no_claim(tmp_path):
    models = {"sequential": declaring(Onlooker, "sequential"), "none": Onlooker()}
    results = probed(tmp_path / "run", models, axes=["future=own"], max_steps=4, trials=2)[1]
    assert results["sequential"].causal.verdict == "undecided"
    assert "coupling_not_as_declared" not in codes(results["sequential"])
    assert results["none"].causal.sentence.startswith("no path by design, as declared")


@pytest.mark.parametrize(("own", "verdict"), [("no_effect", "sensitive"), ("changes", "no_effect")])
def test_lost_success_shows_an_effect_that_the_sampled_calls_missed(users, own, verdict):
    quiet = users["onlooker"].causal
    lost = Success(condition="c", trials=24, successes=2, interval=None, verdict="worse")
    changes = {"donor": {"success": lost}, "own": {"status": own}}
    tried = [each.model_copy(update=changes.get(each.treatment)) for each in quiet.interventions]
    probe = SimpleNamespace(**{**dict(quiet), "interventions": lambda _: tried})
    assert causal_use(probe, Traits(), {"nominal": lost}).verdict == verdict


def test_memory_that_changes_late_in_a_trial_gives_no_causal_figure(tmp_path):
    with pytest.raises(InputError, match=r"changes its memory.*at step 8 of trial"):
        probed(tmp_path / "run", [LeavesLateTrace()], axes=["future=own"], max_steps=12, trials=1)


def test_only_a_setting_that_wins_call_after_call_is_called_faster():
    def sentence(latencies):
        imaginer = SimpleNamespace(can=lambda _: True, latency_ms=0)
        times = iter(latencies)

        def predict(*_):
            imaginer.latency_ms = next(times)
            return robotrial.Prediction(np.zeros(2))

        imaginer.predict = predict
        probe = EfficiencyProbe(
            SimpleNamespace(imaginer=imaginer, traits=Traits()),
            SimpleNamespace(nominal=None, along=lambda _: {}),
        )
        for _ in range(len(latencies) // 2):
            probe.add(SimpleNamespace(now=None, seed=0))
        return probe.result().sentence

    assert "The fastest setting (action-only) takes 5 ms" in sentence([10, 5] * 9)
    assert "No other setting is shown to be faster" in sentence([10, 9, 10, 9, 10, 11] * 3)
    assert "busy machine" in sentence([10, 5, 10, 5, 90, 5] * 3)
    assert "busy machine" not in sentence([10, 5] * 9)


def test_high_psnr_with_the_moved_object_erased_or_frozen_ranks_below_a_noisy_right_one(painters):
    _, results = painters
    eraser, freezer, grainy = (results[name] for name in ("eraser", "freezer", "grainy"))
    assert min(value(eraser, "psnr"), value(freezer, "psnr")) > value(grainy, "psnr") + 3
    assert ranked([eraser, freezer, grainy])[0] is grainy
    assert value(grainy, "moved_right") > 0.95
    assert (value(eraser, "moved_lost"), value(freezer, "moved_frozen")) == (1, 1)
    alarmed = [name for name in results if "moved_objects_not_imagined" in codes(results[name])]
    assert alarmed == ["eraser", "freezer"]


def test_frames_too_small_for_the_finder_are_not_blamed_on_the_model(painters):
    _, results = painters
    assert "finder_misses_objects" in codes(results["tiny"])
    assert "finder_misses_objects" not in codes(results["grainy"])


def test_a_known_error_in_states_is_measured_in_metres(painters):
    result = painters[1]["reckoner"]
    assert value(result, "state_moved_error") == pytest.approx(0.01)
    assert value(result, "state_object_error") == pytest.approx(0.005)
    assert result.quality.pooled("psnr") is None


def test_a_missing_ability_is_not_supported_and_the_rest_is_measured(painters):
    summary, results = painters
    grainy = results["grainy"]
    assert grainy.causal.verdict == "not_supported"
    assert {each.status for each in grainy.causal.interventions} == {"not_supported"}
    assert grainy.actions.modes == ()
    assert all(curve.real_fed and not curve.own_fed for curve in grainy.drift.curves)
    assert results["wanderer"].causal.verdict == "not_supported"  # it declares "none"
    assert results["onlooker"].actions.modes[0].action_only.difference == 0
    assert results["onlooker"].causal.verdict == "no_path"
    assert "idle" not in results
    assert "idle" in {result.policy for result in summary.results}


def test_drift_finds_the_depth_at_which_dreams_stop_beating_copying(painters):
    def curve(name):
        return next(
            each for each in painters[1][name].drift.curves if each.measure == "state_error"
        )

    assert (curve("onlooker").useful_steps, curve("onlooker").horizon) == (16, None)
    sliding = curve("wanderer")
    assert (sliding.useful_steps, sliding.horizon) == (4, 8)
    assert [score.model.value for score in sliding.own_fed] == pytest.approx([0, 0.3, 0.6, 0.9])
    assert max(score.model.value for score in sliding.real_fed) < 1e-9


def test_a_latent_is_judged_through_decode_and_not_at_all_without(painters):
    decoder, mute = (painters[1][name] for name in ("decoder", "mute"))
    assert value(decoder, "moved_right") == 1
    assert mute.quality.scores == ()
    assert "no `decode`" in mute.quality.sentence


def test_only_executed_steps_are_scored_with_a_users_finder_and_a_crossed_axis(tmp_path):
    def finder(frame):
        return {"thing": (frame == wams.RED).all(axis=-1)}

    axes = ["future=action-only", "blur=2"]
    keys = {"action_steps": 2, "finder": finder, "axes": axes, "max_steps": 24}
    result = probed(tmp_path / "run", {"p": declaring(Planner, None)}, **keys)[1]["p"]
    assert {score.horizon for score in result.quality.scores} == {None, 1, 2}
    assert (result.quality.finder.name, result.quality.finder.objects) == ("finder", ("thing",))
    blurred = result.actions.modes[1]
    assert blurred.joint.condition.startswith("blur 2")
    assert (blurred.action_only.difference, blurred.action_only.verdict) == (-1, "worse")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"policy": "idle"}, "No policy here is a world action model"),
        ({"policy": Planner(), "dataset": "demos"}, "no use for `dataset`"),
        ({"policy": Planner(), "camera": "tip"}, "Did you mean 'top'"),
        ({"policy": Reckoner(), "finder": lambda frame: {}}, "no model here gives any"),
        ({"policy": Planner(), "finder": lambda frame: 1}, "The finder gave"),
    ],
)
def test_bad_input_is_refused_before_any_trial(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        robotrial.world(env=Carry, out=tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()
