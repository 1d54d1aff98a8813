"""How many trials a second the one writer of a run can take, with no simulator to wait for.

    python benchmarks/writer_rate.py [--seconds 5] [--folder DIR]

One real trial of the built-in scene is played. Its outcome is then unpickled, as if it had come
from a worker, and given to the real ledger and writer again and again. Every file is synced, so
the disk decides much: give --folder on the disk that your runs will use.
"""

import argparse
import pickle
import tempfile
import time
from pathlib import Path

from robotrial.core.study import parse_study
from robotrial.rollout.casting import cast
from robotrial.rollout.crew import Crew
from robotrial.rollout.ledger import Ledger, Listeners
from robotrial.rollout.plan import conditions_of, make_plan, trials_of
from robotrial.rollout.provenance import gather_provenance
from robotrial.rollout.run import survey_environment
from robotrial.rollout.scoring import Attempt
from robotrial.store import Manifest, RunWriter, read_evidence

WORKERS = 1000
MOST_A_SECOND = 20_000


def one_trial(study):
    with Crew(study, 1) as crew:
        survey = survey_environment(crew)
        [role] = cast(study, crew, survey.spec, scored=True)
        crew.enrol([role.player], survey.spec)
        plan = make_plan(study, [survey.tasks[0].name])
        trial = next(trials_of(plan, conditions_of(study)))
        outcome = crew.workers[0].call("play", Attempt(trial, 1))
    manifest = Manifest(
        study={},
        protocol=survey.protocol,
        policies=(role.record,),
        conditions=conditions_of(study),
        provenance=gather_provenance(None, 1),
    )
    return manifest, plan, outcome


def rate(manifest, plan, outcome, seconds, parent):
    """Trials a second, and the share of the time that the processor was busy."""
    message, [policy] = pickle.dumps(outcome), manifest.policies
    with tempfile.TemporaryDirectory(dir=parent) as name, RunWriter(Path(name)) as writer:
        writer.begin(manifest, plan)
        stored = read_evidence(writer.folder).trials
        trials = trials_of(stored, manifest.conditions)
        listeners = Listeners(lambda trial, success: None)
        ledger = Ledger(writer, stored, trials, {policy.name: (policy, ())}, listeners)
        count, began, cpu = 0, time.perf_counter(), time.process_time()
        while (spent := time.perf_counter() - began) < seconds:
            attempt, arrived = ledger.next_attempt(lambda trial: 0), pickle.loads(message)
            own = {"trial": attempt.trial.id}
            arrived.rollout = arrived.rollout.model_copy(update=own)
            arrived.verdict = arrived.verdict.model_copy(update=own)
            ledger.record(attempt, arrived)
            count += 1
        busy = (time.process_time() - cpu) / spent
        assert len(read_evidence(writer.folder).trials.filter(status="scored")) == count
    return count / spent, busy


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--folder", type=Path, default=Path())
    args = parser.parse_args()
    keys = {"env": "tabletop", "policies": ["idle"], "max_steps": 200, "video": "none"}
    study = parse_study(keys | {"trials": int(MOST_A_SECOND * args.seconds) + 1})
    manifest, plan, outcome = one_trial(study)
    per_second, busy = rate(manifest, plan, outcome, args.seconds, args.folder)
    print(f"{per_second:,.0f} trials a second of {outcome.rollout.steps} steps, {busy:.0%} CPU")
    print(
        f"Estimate: it limits {WORKERS:,} workers whose trials take less than "
        f"{WORKERS / per_second:.1f} s."
    )


if __name__ == "__main__":
    main()
