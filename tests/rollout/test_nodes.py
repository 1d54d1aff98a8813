"""What a run on a cluster rests on, as far as it can be shown without one."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from running import TOYS, toy
from toys import Walk

from robotrial import InputError
from robotrial.core.errors import RunStopped
from robotrial.core.evidence import trial_table
from robotrial.core.study import parse_study
from robotrial.core.trial import NOMINAL
from robotrial.rollout.casting import cast
from robotrial.rollout.crew import Crew
from robotrial.rollout.ledger import Ledger, Listeners
from robotrial.rollout.own_code import pack
from robotrial.rollout.plan import make_plan, trials_of
from robotrial.rollout.process import NODE_LOST
from robotrial.rollout.run import survey_environment
from robotrial.rollout.scoring import Attempt
from robotrial.rollout.terms import Terms
from robotrial.store import RunWriter

STUDY = {"env": f"{TOYS}:Walk", "policies": [toy("toward")], "video": "none"}


@pytest.mark.parametrize("address", ["local", "auto", "", "head", "ray://head:10001", "head:99999"])
def test_an_address_that_could_start_or_find_another_cluster_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_study(STUDY | {"ray": address})


def test_ray_is_not_imported_unless_asked_for():
    code = "import sys, robotrial.api.run; sys.exit('robotrial.rollout.cluster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_users_code_is_packed_and_nothing_else(tmp_path, monkeypatch):
    files = {
        "lab/__init__.py": "from . import setup",
        "lab/setup.py": "",
        "lab/model.py": "import numpy, robotrial, helper",
        "helper.py": "",
        "rules.py": "",
    }
    for name, text in (files | {"unused.py": "", "weights.pt": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    keys = {"env": Walk, "policies": ["lab.model:Model", "expert:0.3", "json:loads"]}
    cargo = pack(parse_study(keys | {"failure_classes": {"high": "rules.py:high"}}))
    assert set(cargo.files) == {TOYS, *(Path(name).resolve() for name in files)}
    assert {TOYS.parent, Path.cwd()} <= set(cargo.import_folders)


def test_a_node_that_joins_with_another_policy_or_simulator_is_refused():
    study = parse_study(STUDY)
    with Crew(study, 1) as crew:
        survey = survey_environment(crew)
        attempt = Attempt(next(trials_of(make_plan(study, [survey.tasks[0].name]), [NOMINAL])), 1)
        [role] = cast(study, crew, survey.spec, scored=True)

        def play(simulator, identity):
            crew.enrol([role.player], survey.spec, Terms(simulator, {"toward": identity}))
            return crew.start_worker().call("play", attempt)

        assert play({}, role.record.identity).verdict.success
        with pytest.raises(InputError, match="differ from those that the run began with"):
            play({}, "other weights")
        with pytest.raises(InputError, match=r"missing there, and 3\.0 on another node"):
            play({"the version of mujoco": "3.0"}, role.record.identity)


def test_a_lost_node_with_many_trials_does_not_stop_the_run_as_a_broken_rig_does(tmp_path):
    plan = make_plan(parse_study(STUDY), ["Walk"])
    stored = trial_table(plan.with_columns(success=None, status=pl.lit("pending")))
    with RunWriter(tmp_path) as writer:
        ledger = Ledger(writer, stored, trials_of(plan, [NOMINAL]), {}, Listeners(print))

        def fail_all(error):
            attempts = [ledger.next_attempt(lambda trial: 0) for _ in range(8)]
            for attempt in attempts:
                ledger.record_fault(attempt, error)
            return {attempt.key for attempt in attempts}

        for number in range(1, 6):
            assert fail_all(f"{NODE_LOST}: a node.") == {(trial, number) for trial in range(8)}
        with pytest.raises(RunStopped, match="5 trials in a row"):
            fail_all("A worker crashed.")
