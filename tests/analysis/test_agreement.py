import json

import polars as pl
import pytest
from analysis.tables import codes, message, outcomes, run, sheet
from running import invoke

import robotrial
from robotrial.analysis import analyse
from robotrial.core.dataset import DatasetRecord
from robotrial.core.offline import Figure, OfflineResult
from robotrial.core.records import PolicyRecord

DATA = DatasetRecord(name="demos", format="lerobot", revision="1", episodes=9)


def study(successes, errors, identity="same", frames=None):
    facts = {
        f"step {100 * (n + 1)}": {
            "identity": f"same{n}",
            "factors": {"training_steps": 100 * (n + 1)},
        }
        for n in range(len(successes))
    }
    trials = run(
        {name: outcomes(k, 50) for name, k in zip(facts, successes, strict=True)}, policies=facts
    )
    offline = [
        OfflineResult.model_construct(
            subject=name,
            policy=name,
            record=PolicyRecord(name=name, **facts[name] | {"identity": f"{identity}{n}"}),
            dataset=DATA,
            horizon=1,
            frames=frames and frames[n],
            mse=mse,
            figures={"mse": Figure(label="MSE", value=mse, interval=(0.9 * mse, 1.1 * mse))},
        )
        for n, (name, mse) in enumerate(zip(facts, errors, strict=True))
    ]
    return analyse([trials], offline).summary


def test_an_error_that_falls_as_success_rises_predicts_it():
    summary = study([2, 9, 17, 25, 31, 40, 44, 47], [8, 7, 6, 5, 4, 3, 2, 1])
    (found,) = summary.agreement
    assert (found.verdict, found.spearman, found.mmrv, found.given_up) == ("predicts", 1, 0, 0)
    assert "unstable_training" not in codes(summary)
    assert [each.rate for each in summary.training[0].checkpoints][:2] == [0.04, 0.18]


def test_picking_the_lowest_loss_gives_up_success_when_training_collapses():
    summary = study([5, 20, 40, 45, 30, 22, 15, 10], [8, 7, 6, 5, 4, 3, 2, 1])
    (found,) = summary.agreement
    assert (found.verdict, found.picked, found.best) == ("unclear", "step 800", "step 400")
    assert (found.given_up, found.given_up_shown) == (pytest.approx(0.7), True)
    assert "fell from 90% at step 400 to 20% at step 800" in message(summary, "unstable_training")


def test_a_wobble_within_chance_is_not_called_unstable_but_a_jump_in_error_is():
    assert "unstable_training" not in codes(study([40, 43, 41, 42], [1, 1.1, 1, 1.05]))
    assert "MSE rose from 1 at" in message(study([40] * 4, [2, 1, 5, 1]), "unstable_training")


def test_errors_on_other_frames_of_the_dataset_are_not_set_against_each_other():
    summary = study([2, 9, 17, 25, 31, 40], [6, 5, 4, 9, 9, 9], frames=[100] * 3 + [900] * 3)
    assert [len(each.points) for each in summary.agreement] == [3, 3]
    assert "unstable_training" not in codes(summary)


def test_four_checkpoints_are_too_few():
    (found,) = study([5, 20, 30, 45], [4, 3, 2, 1]).agreement
    assert (found.verdict, found.spearman_interval) == ("too_few", None)
    assert "too few" in found.sentence


def test_another_checkpoint_under_the_same_name_is_not_matched():
    assert study([5, 20, 30, 45, 47], [5, 4, 3, 2, 1], identity="other").agreement == ()


def test_simulation_is_set_against_real_trials_of_the_same_policies():
    simulated = run(
        {name: outcomes(k, 20) for name, k in zip("abcde", (2, 6, 10, 14, 18), strict=True)}
    )
    real = {name: outcomes(k, 10) for name, k in zip("abcde", (1, 2, 3, 9, 5), strict=True)}
    assert analyse([simulated, sheet(real)]).summary.agreement == ()
    (found,) = analyse([simulated, sheet(real, layer="real")]).summary.agreement
    assert (found.picked, found.best, found.given_up) == ("e", "d", pytest.approx(0.4))
    assert found.mmrv == pytest.approx(0.8 / 5)


def test_a_sheet_can_be_marked_as_real(tmp_path):
    file = tmp_path / "trials.csv"
    file.write_text("policy,success\na,1\na,0\n")
    summary = robotrial.report(file, real=[file], out=tmp_path / "out")
    assert [layer.number for layer in summary.layers if layer.present] == [4]
    with pytest.raises(robotrial.InputError, match="--real marks an imported source"):
        robotrial.report(file, real=[tmp_path], out=tmp_path / "out")


def test_simplers_table_gives_its_published_values(data):
    folder = data / "results/simpler"
    done = invoke("agreement", folder / "real_vs_sim.csv", "--json")
    found = {each["scope"]: each for each in json.loads(done.stdout)["agreement"]}
    expected = pl.read_csv(folder / "expected.csv")
    assert list(found) == expected["task"].to_list()
    for row in expected.iter_rows(named=True):
        task = found[row["task"]]
        assert (task["mmrv"], task["pearson"]) == pytest.approx(
            (row["mmrv"], row["pearson"]), abs=1e-6
        )
        assert (task["verdict"] == "too_few") == (row["n_policies"] == 3)


def test_a_table_of_rates_as_people_type_it_reads_like_a_clean_one(tmp_path):
    clean, typed = tmp_path / "clean.csv", tmp_path / "typed.csv"
    clean.write_text("policy,real,sim\na,0.5,0.25\nb,0.75,0.5\nc,0.25,0.75\n")
    typed.write_text(
        "Rates\n\nModel;Real;SIM\na;50%;0,25\nb;75 %;0,5\n\nc;25%;0,75\nMean;50%;0,5\n"
    )
    assert robotrial.agreement(typed) == robotrial.agreement(clean)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("policy,real,sim\na,85,0.5\nb,0.1,0.2\n", "Row 2 has '85'"),
        ("policy,real\na,0.5\n", "one column named 'sim'"),
        ("policy,real,sim\na,0.5,0.5\na,0.1,0.2\n", "Row 3 must name"),
        ("policy,real,sim\na,0.5,\nb,0.1,0.2\n", "Row 2 has '' under 'sim'"),
    ],
)
def test_an_ambiguous_table_of_rates_is_refused(tmp_path, text, cause):
    (tmp_path / "rates.csv").write_text(text)
    with pytest.raises(robotrial.InputError, match=cause):
        robotrial.agreement(tmp_path / "rates.csv")
