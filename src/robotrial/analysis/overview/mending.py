"""Next steps for evidence that is faulty or unfinished."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from robotrial.analysis.overview.commands import Rerun, proposal, shell
from robotrial.analysis.overview.dossier import Dossier
from robotrial.core.evidence import Evidence
from robotrial.core.layers import LayerResult
from robotrial.core.overview import Experiment
from robotrial.core.records import Finding
from robotrial.core.summary import Summary

HOPELESS = 0.2
"""Below this rate, there is more to learn from the failures than from another trial."""
_MANY_CRASHES = 0.1
_ENOUGH_IN_VAIN = 6
"""Trials with no success at all. One policy needs as many to be surely low."""


def fix_errors(dossier: Dossier) -> Iterator[Experiment]:
    """A fault of the data alone takes nothing from trials that have been run, so it can wait."""
    summary = dossier.summary
    of_checks, of_offline = _errors(summary.checks), _errors(summary.offline)
    elsewhere = of_checks | of_offline | _errors(summary.world)
    if dossier.pipeline_errors or (of_checks and not dossier.groups):
        what = "pipeline" if dossier.pipeline_errors else "data"
        stale = " The trials here measured the fault, so run them afresh." * bool(dossier.groups)
        text = f"Fix the {what} as the errors say, and check it again.{stale}"
        yield _after_fixing(text, "check", summary.checks)
    if of_offline and not dossier.groups:
        yield _after_fixing(
            "Fix what the errors name, and score again.", "offline", summary.offline
        )
    if _errors([summary]) - elsewhere:
        text = "Fix what the errors name, and run the study afresh."
        planned = sum(result.trials + result.unscored for result in summary.results)
        verb = "real" if dossier.group("real") else "run"
        yield _after_fixing(text, verb, dossier.evidence if verb == "run" else (), planned)


def _errors(results: Iterable[LayerResult | Summary]) -> set[Finding]:
    return {f for result in results for f in result.findings if f.severity == "error"}


def _after_fixing(
    text: str, verb: str, stored: Iterable[LayerResult | Evidence], trials: int | None = None
) -> Experiment:
    study = next((each.recipe.study for each in stored if each.recipe and each.recipe.study), None)
    where = " A fix to the study goes in the copy below too." * bool(study)
    step = proposal("fix", text + where, shell(verb, study or "STUDY.yaml"), trials)
    return step.model_copy(update={"trials_each": None})


def finish(dossier: Dossier) -> Iterator[Experiment]:
    if not dossier.summary.complete:
        for source in dossier.evidence:
            if missing := int(source.trials["status"].is_in(("pending", "unscored")).sum()):
                text, command = _finishing(dossier, source)
                step = proposal("finish", text, command, missing)
                yield step.model_copy(update={"trials_each": None})
    for source in dossier.evidence:
        if source.blind:
            text = "Every trial is scored. Make any corrections first, then unblind the study."
            yield proposal("unblind", text, shell("unblind", source.folder))


def _finishing(dossier: Dossier, source: Evidence) -> tuple[str, str | None]:
    recipe = source.recipe
    if source.console:
        study = dossier.robot_study.robot if dossier.robot_study else "STUDY.yaml"
        if source.console.unblinded:
            return "It was unblinded unfinished, so run it afresh.", shell("real", study)
        if source.console.mode == "rehearsal":
            return "Finish the rehearsal: the same command resumes it.", None
        return "Finish the study at the console.", shell("real", study, "--out", source.folder)
    if recipe and recipe.shards:
        return "Run or resume every shard, then join them.", shell("report", recipe.shards)
    broken = (source.trials["status"] == "unscored").any()
    text = "Mend the rig, and finish the run." if broken else "Finish the run."
    if recipe and recipe.study:
        return text, shell("run", recipe.study, "--out", source.folder)
    return f"{text} Whatever started it resumes it." if source.folder else text, None


def fix_crashes(dossier: Dossier) -> Iterator[Experiment]:
    for group in (each for each in dossier.groups if each.topic == "simulation"):
        for entry in group.scored:
            if entry.result.policy_errors > _MANY_CRASHES * entry.result.trials:
                text = (
                    f"Fix {entry.name}: its own errors ended {entry.result.policy_errors:,} of its "
                    f"{entry.result.trials:,} trials. Then try it on a few."
                )
                rerun = Rerun(entry.source, dossier.evidence)
                command = rerun.command("run", "--trials", 1)
                yield proposal("fix", text, command, rerun.tasks, rerun.policies)


def explain_failure(dossier: Dossier) -> Iterator[Experiment]:
    """Where no policy works, a fault of the pipeline is the likeliest cause."""
    for group in dossier.groups:
        scored = [each for each in group.scored if not each.record.privileged]
        surely_low = all((e.result.interval or (0, 1))[1] <= 2 * HOPELESS for e in scored)
        in_vain = sum(e.result.trials for e in scored) * (not any(e.rate for e in scored))
        if not scored or not (surely_low or in_vain >= _ENOUGH_IN_VAIN):
            continue
        if (best := scored[0]).rate >= HOPELESS:
            continue
        yield from check(dossier, "So few successes often come from a fault of the pipeline. ")
        if group.topic == "simulation" and best.source.folder:
            text = f"Watch {best.name} fail: at so low a rate, more trials would teach less."
            flags = "--policy", best.record.name, "--failures"
            yield proposal("watch", text, shell("film", best.source.folder, *flags))


def check(dossier: Dossier, why: str = "") -> Iterator[Experiment]:
    if any(each.policy for each in dossier.summary.checks):
        return
    study: tuple[object, ...] = ("--policy", "POLICY")
    for source in dossier.evidence:
        if source.recipe and source.recipe.setup and not source.recipe.shards:
            # Into the run's own folder, so that its report gains the layer.
            study = source.recipe.setup, "--out", source.folder
            break
    text = f"{why}Check the policies against the demonstrations that they were trained on."
    yield proposal("check", text, shell("check", *study, "--dataset", "DATA"))
