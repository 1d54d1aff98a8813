import numpy as np
import pytest
from analysis.tables import PROTOCOL, codes, message, outcomes, run, sheet

from robotrial.analysis import analyse
from robotrial.core.environment import Task
from robotrial.core.records import STANDARD_FACTORS

FACTORS = dict.fromkeys(STANDARD_FACTORS, "same")


def under_protocol(**changes):
    old = run({"a": outcomes(29, 100)}, "old")
    new = run({"b": outcomes(75, 100)}, "new", protocol=PROTOCOL.model_copy(update=changes))
    return analyse([old, new], margin=0.05).summary


def with_factors(factors=FACTORS, **changes):
    policies = {
        "a": {"identity": "1", "factors": factors},
        "b": {"identity": "2", "factors": factors | changes.pop("changed", {}), **changes},
    }
    source = run({"a": outcomes(29, 100), "b": outcomes(75, 100)}, policies=policies)
    return analyse([source]).summary


@pytest.mark.parametrize(
    ("changes", "fact", "words"),
    [
        ({"success_rule": "last_step"}, "success_rule", "last_step against any_step"),
        ({"simulator_versions": {"mujoco": "4.2"}}, "simulator_version", "4.2 against 3.3.0"),
        ({"tasks": (Task("push", 300),)}, "step_limit", "300 against 100"),
        ({"tasks": (*PROTOCOL.tasks, Task("lift", 100))}, "tasks", "lift"),
        ({"control_hz": 10.0}, "control_hz", "control rate"),
        ({"environment": "pusht"}, "environment", "pusht against tabletop"),
        ({"environment_args": {"friction": 2}}, "environment_args", "friction 2 against unset"),
    ],
)
def test_results_under_different_rules_are_not_comparable(changes, fact, words):
    summary = under_protocol(**changes)
    (found,) = summary.comparisons
    assert (found.verdict, found.differs_in) == ("not_comparable", (fact,))
    assert (found.difference, found.p_value, found.by_task) == (None, None, ())
    assert words in found.sentence
    assert "run both with the same" in message(summary, "not_comparable")
    assert "differ" not in message(summary, "not_comparable")
    assert summary.gates[0].outcome == "undecided"


def test_an_edited_environment_is_not_comparable():
    sources = [
        run({name: [True]}, name, protocol=PROTOCOL.model_copy(update={"environment_hash": name}))
        for name in "ab"
    ]
    assert analyse(sources).summary.comparisons[0].differs_in == ("environment_hash",)


def test_results_under_the_same_rules_raise_no_alarm():
    summary = under_protocol()
    assert (summary.comparisons[0].verdict, summary.gates[0].outcome) == ("better", "pass")
    assert (summary.findings, summary.comparisons[0].unknown_protocol) == ((), ())


def test_what_the_policy_is_shown_is_a_factor_and_not_a_rule():
    (found,) = under_protocol(environment_args={"image_size": 96}).comparisons
    assert (found.verdict, found.differs_in) == ("better", ("image_size",))


def test_an_unknown_rule_is_reported_as_unknown():
    (found,) = under_protocol(success_rule=None).comparisons
    assert (found.verdict, found.unknown_protocol) == ("better", ("success_rule",))
    assert "Not known to be the same: success rule" in found.attribution


def test_sheets_with_different_tasks_are_not_comparable():
    source = sheet({"a": {"lift": [True], "push": [True]}, "b": {"lift": [True]}})
    assert analyse([source]).summary.comparisons[0].verdict == "not_comparable"


def test_no_technique_gets_the_credit_when_several_factors_changed():
    summary = with_factors(changed={"model": "flow", "data": "more"}, action_steps=8)
    assert summary.comparisons[0].differs_in == ("model", "data", "action_steps")
    assert "cannot be credited" in summary.comparisons[0].attribution
    assert codes(summary) == {"several_factors"}


def test_one_changed_factor_gets_the_credit_for_these_checkpoints():
    summary = with_factors(changed={"model": "flow"})
    assert "differ only in model" in summary.comparisons[0].attribution
    assert "not about a technique" in summary.comparisons[0].attribution
    assert (summary.findings, summary.techniques) == ((), ())


def test_an_undeclared_factor_is_never_taken_as_equal():
    (found,) = with_factors({"model": "act"}, changed={"model": "flow", "loss": "l1"}).comparisons
    assert found.unknown_factors == (*STANDARD_FACTORS[1:], "loss")
    assert "only" not in found.attribution


def test_scripted_experts_have_no_model_or_data_to_be_unknown():
    def credited(*sources):
        policies = {
            name: {"identity": name, "source": source, "privileged": True}
            | {"factors": {"noise": float(source[7:])} if source.startswith("expert:") else {}}
            for name, source in zip("ab", sources, strict=True)
        }
        source = run({"a": [False], "b": [True]}, policies=policies)
        return analyse([source]).summary.comparisons[0].attribution

    assert credited("expert:0.8", "expert:0.3") == "They differ only in noise."
    assert "only" not in credited("expert:0.8", "mine.py:Policy")
    assert credited("old.py:Policy", "new.py:Policy").startswith("What went into the two is not")


def techniques(rates, starts=300):
    generator = np.random.default_rng(0)
    results, policies = {}, {}
    for model, seeds in rates.items():
        for seed, rate in enumerate(seeds):
            results[f"{model}{seed}"] = (generator.random(300) < rate).tolist()
            factors = FACTORS | {"model": model, "training_seed": seed}
            policies[f"{model}{seed}"] = {"identity": f"{model}{seed}", "factors": factors}
    source = run(
        results, policies=policies, edit=lambda r: {"fingerprint": str(r["seed"] % starts)}
    )
    return analyse([source]).summary.techniques


def test_training_seeds_are_the_replicates_of_a_technique():
    steady = {"act": [0.4, 0.42, 0.38], "flow": [0.7, 0.72, 0.68]}
    (found,) = techniques(steady)
    assert (found.verdict, found.differs_in) == ("better", ("model",))
    assert found.candidate == ("flow0", "flow1", "flow2")
    assert techniques({"act": [0.2, 0.4, 0.6], "flow": [0.4, 0.6, 0.9]})[0].verdict == "undecided"
    assert techniques(steady, starts=2)[0].verdict == "undecided"
    assert techniques({"act": [0.4, 0.42], "flow": [0.7]}) == ()
