"""`Checkpoints`: evaluation inside a training loop."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from robotrial.analysis import analyse, selection
from robotrial.api import confirmation
from robotrial.api.checkpoint_runs import (
    check_same_terms,
    entry_at,
    is_complete,
    note_once,
    run_if,
    undisturbed,
)
from robotrial.api.metrics import flat_metrics
from robotrial.api.offline import offline
from robotrial.api.results import report
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence
from robotrial.core.records import Finding
from robotrial.core.selection import SELECTION_STARTS, Confirmation, Pick
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.summary import Summary
from robotrial.store import Manifest, is_run_folder, read_evidence, read_manifest, series
from robotrial.store.layers import read_results

_TRIALS = 20
_DECIDED_HERE = ("baseline", "stop_early", "start_seeds", "first_start", "shard", "real")
_PLACEHOLDER = PolicyEntry(policy="idle", name="no checkpoint yet")
_OPTIMISTIC = Finding(
    code=SELECTION_STARTS,
    severity="note",
    message="These starts serve to pick a checkpoint, so the best score on them is optimistic. "
    "Publish the pick's score on fresh starts, and never pool the two.",
)


class Checkpoints:
    """Evaluates the checkpoints of one training run, each on the same starts.

        checkpoints = robotrial.Checkpoints("runs/act", env="pusht", trials=20)
        wandb.log(checkpoints.evaluate(step, policy), step=step)
        ...  # after training, load the weights of checkpoints.best().step
        print(checkpoints.confirm(policy).sentence)

    All that it knows is in `out`, so a restarted script makes it again with the same arguments.

    Args:
        out: The folder that gets a run folder for each checkpoint.
        study, progress, keys: As in `run`, without policies. `trials` defaults to 20 a task.
    """

    def __init__(
        self,
        out: Path | str,
        study: Mapping[str, Any] | Path | str | None = None,
        *,
        progress: bool = True,
        **keys: Any,
    ) -> None:
        defaults = {"policies": [_PLACEHOLDER], "trials": _TRIALS}
        whole = assemble_study(study, defaults, **keys)
        if whole.policies != (_PLACEHOLDER,):
            raise InputError("Give each policy to `evaluate`, and leave it out of this study.")
        if unused := [key for key in (*_DECIDED_HERE, "out") if getattr(whole, key)]:
            raise InputError(f"`Checkpoints` has no use for `{unused[0]}`. Leave it out.")
        if whole.dataset is None and (whole.test_dataset or whole.horizon):
            raise InputError("`test_dataset` and `horizon` need a `dataset`.")
        self.folder = Path(out).absolute()
        self._study, self._progress = whole, progress
        self._failures = {name for run in self._runs().values() for name in _failures(run)}

    def evaluate(
        self, step: int, policy: Any, *, weights: Any = None, **keys: Any
    ) -> dict[str, float]:
        """Run one checkpoint, or resume doing so, and return flat metrics under `eval/`.

        The global random generators and each layer's train or eval mode are left as they were.
        A step that comes again with other weights gets a new folder, which then counts.

        Args:
            policy: A live object, or a name such as FILE.py:NAME or lerobot:PATH.
            weights: What training changes in a live policy: arrays or PyTorch modules, or lists or
                dicts of them. Their hash identifies it. Default: the modules that it uses.
            keys: Any key of a policy, such as `checkpoint`, `args` or `action_steps`.
        """
        entry = entry_at(step, policy, weights, keys)
        with series.locked(self.folder), undisturbed(entry, weights):
            folder = self._run_step(int(step), entry)
            run = read_evidence(folder)
            note_once(run, _OPTIMISTIC)
            if self._study.dataset:
                offline(self._with(entry, folder), progress=self._progress)
        summary = analyse([run], read_results(folder)).summary
        for message in self._cautions(run, summary):
            warnings.warn(message, stacklevel=2)
        self._failures |= _failures(run)
        return flat_metrics(summary, "eval", self._failures)

    def best(self) -> Pick:
        """The complete checkpoint with the highest rate; of equals, most progress, then latest."""
        return confirmation.pick(self._complete_runs())

    def confirm(
        self,
        policy: Any,
        *,
        step: int | None = None,
        trials: int | None = None,
        weights: Any = None,
        **keys: Any,
    ) -> Confirmation:
        """Run the pick on fresh starts, once. The same call again resumes, or repeats the answer.

        Args:
            policy, weights, keys: As they were given to `evaluate` at that step.
            step: The pick, if it is not `best()`.
            trials: For each task. Default: as many as in selection and at least 50, as far as
                stored starts allow.

        Raises:
            InputError: These are not the pick's weights, no fresh start is left, or another pick
                or number of trials has been confirmed.
            RunStopped: Some trials have no outcome. The same call tries them again.
        """
        folder = self.folder / series.CONFIRMATION
        with series.locked(self.folder):
            pick = confirmation.pick(self._complete_runs(), step)
            entry = entry_at(pick.step, policy, weights, keys)
            study = self._with(entry, folder, **confirmation.fresh_starts(pick, folder, trials))
            again = is_run_folder(folder)
            try:
                with undisturbed(entry, weights):
                    run_if(partial(confirmation.check_is_pick, pick), study, self._progress)
            except InputError as error:
                if not again:
                    raise
                cause = str(error).partition(" Choose another")[0]  # there is no other to choose
                raise InputError(f"Only the same call can repeat a confirmation. {cause}") from None
            earlier = [read_evidence(self.folder / e.name) for e in series.entries(self.folder)]
            return confirmation.conclude(read_evidence(folder), earlier, pick)

    def report(self) -> Summary:
        """Write one page over all the checkpoints, on the selection starts."""
        folders = [self.folder / entry.name for entry in series.newest(self.folder).values()]
        if not folders:
            raise InputError(f"{self.folder} holds no checkpoint. Call `evaluate` first.")
        return report(*folders, out=self.folder)

    def _with(self, entry: PolicyEntry, folder: Path, **keys: Any) -> Study:
        return assemble_study(self._study, policies=[entry], out=folder, **keys)

    def _run_step(self, step: int, entry: PolicyEntry) -> Path:
        def run(place: series.Entry) -> Path:
            study = self._with(entry, self.folder / place.name)
            return run_if(self._check_terms, study, self._progress)

        if (last := series.newest(self.folder).get(step)) is None:
            return run(series.Entry(step))
        try:
            return run(last)
        except InputError:  # its weights differ; any other cause comes up again
            return run(series.Entry(step, last.version + 1))

    def _check_terms(self, found: Manifest) -> None:
        if found.policies[0].identity is None:
            raise InputError("Nothing shows which model this server holds. Give an `identity`.")
        stored = series.entries(self.folder)
        for entry in {stored[0], stored[-1]}:  # one of them may be the run that is beginning
            check_same_terms(read_manifest(self.folder / entry.name), found)

    def _cautions(self, run: Evidence, summary: Summary) -> Iterator[str]:
        yield from (finding.message for finding in summary.findings if finding.severity != "note")
        first = self.folder / series.entries(self.folder)[0].name
        if confirmation.starts_left(read_manifest(first)) == 0:
            yield confirmation.ALL_STARTS_USED
        ours, theirs = selection.starts_of(run), selection.starts_of(read_evidence(first))
        if not (ours <= theirs or theirs <= ours):  # either may be incomplete
            yield (
                "The environment ignores its seed, so the checkpoints did not get the same starts. "
                "Draw each start from `start.seed` alone."
            )

    def _runs(self) -> dict[int, Evidence]:
        newest = series.newest(self.folder)
        return {step: read_evidence(self.folder / entry.name) for step, entry in newest.items()}

    def _complete_runs(self) -> dict[int, Evidence]:
        runs = self._runs()
        whole = {step: run for step, run in runs.items() if is_complete(run)}
        if not whole:
            raise InputError(f"{self.folder} holds no complete checkpoint. Call `evaluate` first.")
        if unfinished := [str(step) for step in runs if step not in whole]:
            message = f"Not complete, and so left out of the pick: step {', '.join(unfinished)}."
            warnings.warn(message, stacklevel=3)
        return whole


def _failures(run: Evidence) -> set[str]:
    return set(selection.nominal(run)["failure"].drop_nulls())
