"""Checkpoints of a training run, from the manual's own script to the real trackers."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import TOYS

import robotrial
from robotrial import InputError, Layout, Spec, Step
from robotrial.store import paths

QUICK = {"workers": 1, "video": "none", "progress": False}
PAGE = Path(__file__).parents[3] / "docs" / "training.md"
OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}


def python(folder, *words):
    places = {f"WANDB_{each}DIR": str(folder) for each in ("", "CONFIG_", "CACHE_", "DATA_")}
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        env=os.environ | OFFLINE | places,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Where the manual's examples ran as one script, and the last metrics that they logged."""
    folder = tmp_path_factory.mktemp("training")
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    ending = "import json; print(json.dumps(metrics)); checkpoints.report()"
    (folder / "train.py").write_text("\n".join([*blocks, ending]))
    *_, sentence, metrics = python(folder, "train.py").splitlines()
    assert re.match(r"Step 300 succeeds in \d+/50 .* is optimistic", sentence)
    assert 0 < json.loads(metrics)["eval/success_rate"] < 1
    return folder, json.loads(metrics)


def test_weights_and_biases_stores_every_metric(logged):
    folder, metrics = logged
    history = json.loads(python(folder, "-m", "wandb", "leet", "history", "--keys", "*", "wandb"))
    [row] = history["rows"]
    assert row["_step"] == 300
    assert {name: value for name, value in row.items() if not name.startswith("_")} == metrics


def test_tensorboard_stores_every_metric(logged):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    folder, metrics = logged
    events = EventAccumulator(str(folder / "logs")).Reload()
    stored = {tag: events.Tensors(tag)[0] for tag in events.Tags()["tensors"]}
    assert {event.step for event in stored.values()} == {300}
    values = {tag: float(make_ndarray(event.tensor_proto)) for tag, event in stored.items()}
    assert values == pytest.approx(metrics)


def test_the_page_over_all_checkpoints_calls_the_best_score_optimistic(logged):
    page = (logged[0] / "runs" / "reach" / paths.REPORT).read_text()
    assert "the best score on them is optimistic" in page
    assert "Step 300 succeeds in" in page


class Lottery:
    """Whatever the action is, it wins on exactly half of all starts, and each on other ones."""

    spec, max_steps = Spec(action=Layout(1)), 1

    def reset(self, start):
        self.phase = np.random.default_rng(start.seed).random(1)

    def step(self, action):
        return Step(action, bool((self.phase[0] * 1000 * action[0]) % 1 > 0.5))

    def state(self):
        return self.phase


def test_the_best_of_equal_checkpoints_is_inflated_and_its_confirmation_is_not(tmp_path):
    def given(step):
        action = np.array([step + 1.0])
        return {"policy": lambda observation: action, "weights": action}

    checkpoints = robotrial.Checkpoints(tmp_path, env=Lottery, trials=10, seed=1, **QUICK)
    rates = [checkpoints.evaluate(n, **given(n))["eval/success_rate"] for n in range(10)]
    best = checkpoints.best()
    confirmed = checkpoints.confirm(**given(best.step), trials=200)
    low, high = confirmed.interval
    assert low < 0.5 < high < best.rate == max(rates)
    assert "optimistic" in best.sentence
    assert confirmed.metrics["confirmed/optimistic_selection_rate"] == best.rate

    log = confirmed.folder / paths.LOG
    assert checkpoints.confirm(**given(best.step)) == confirmed
    assert log.read_text().count('"event":"rollout"') == 200
    other = (best.step + 1) % 10
    with pytest.raises(InputError, match=f"already confirms step {best.step}"):
        checkpoints.confirm(**given(other), step=other)
    with pytest.raises(InputError, match="Only the same call"):
        checkpoints.confirm(**given(other))


def test_a_saved_checkpoint_resumes_and_is_not_confirmed_once_overwritten(tmp_path):
    (tmp_path / "saved.py").write_text(
        "import numpy as np\n"
        "class Saved:\n"
        "    cameras = ()\n"
        "    def __init__(self, checkpoint): self.gain = np.load(checkpoint)\n"
        "    def act(self, o): return self.gain * (o.state[2:] - o.state[:2])\n"
    )
    file, policy = tmp_path / "last.npy", f"{tmp_path}/saved.py:Saved"
    np.save(file, 5.0)
    checkpoints = robotrial.Checkpoints(tmp_path / "out", env=f"{TOYS}:TwoWalks", trials=3, **QUICK)
    metrics = checkpoints.evaluate(1, policy, checkpoint=file)
    assert metrics["eval/task/far/successes"] == 3
    assert checkpoints.evaluate(1, policy, checkpoint=file) == metrics  # latencies too
    assert checkpoints.best().checkpoint == file
    np.save(file, 6.0)
    with pytest.raises(InputError, match="overwritten"):
        checkpoints.confirm(policy, checkpoint=file)
    np.save(file, 5.0)
    assert checkpoints.confirm(policy, checkpoint=file, trials=2).successes == 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_seeds_that_give_the_same_states_confirm_nothing(tmp_path):
    checkpoints = robotrial.Checkpoints(tmp_path, env=f"{TOYS}:FewStarts", trials=3, **QUICK)
    checkpoints.evaluate(1, f"{TOYS}:toward")
    with pytest.raises(InputError, match="nothing is confirmed"):
        checkpoints.confirm(f"{TOYS}:toward", trials=6)


def test_repeats_of_selection_starts_are_left_out_of_the_confirmed_rate(tmp_path):
    checkpoints = robotrial.Checkpoints(tmp_path, env=f"{TOYS}:FewStarts", trials=2, **QUICK)
    checkpoints.evaluate(1, f"{TOYS}:toward")
    confirmed = checkpoints.confirm(f"{TOYS}:toward", trials=3)
    assert (confirmed.trials, confirmed.left_out) == (1, 2)


def test_an_environment_that_ignores_its_seed_gives_a_warning(tmp_path):
    checkpoints = robotrial.Checkpoints(tmp_path, env=f"{TOYS}:Unseeded", trials=2, **QUICK)
    with pytest.warns(UserWarning, match="seed") as caught:  # noqa: PT031
        checkpoints.evaluate(1, "idle")
        checkpoints.evaluate(2, "idle")
    assert sum("did not get the same starts" in str(each.message) for each in caught) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_and_an_axis_add_their_own_metrics(tmp_path):
    keys = {"env": f"{TOYS}:Walk", "trials": 6, **QUICK}
    robotrial.run(policy=f"{TOYS}:toward", seed=1, out=tmp_path / "expert", **keys)
    dataset = robotrial.export(tmp_path / "expert", tmp_path / "demos", format="lerobot")
    checkpoints = robotrial.Checkpoints(tmp_path / "out", dataset=dataset, axes="gain=0.1", **keys)
    metrics = checkpoints.evaluate(1, f"{TOYS}:toward")
    assert metrics["eval/offline/mse"] == pytest.approx(0, abs=1e-9)
    [slowed] = [name for name in metrics if re.fullmatch("eval/condition/gain.*/successes", name)]
    assert (metrics["eval/successes"], metrics[slowed]) == (6, 0)
    confirmed = checkpoints.confirm(f"{TOYS}:toward", trials=2)
    assert (confirmed.successes, confirmed.trials, confirmed.left_out) == (2, 2, 0)
