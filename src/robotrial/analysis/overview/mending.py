"""Next steps for evidence that is faulty or unfinished."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial.analysis.overview.commands import Rerun, proposal, shell
from robotrial.analysis.overview.dossier import Dossier
from robotrial.core.evidence import Evidence
from robotrial.core.overview import Experiment

HOPELESS = 0.2
"""Below this rate, there is more to learn from the failures than from another trial."""
_MANY_CRASHES = 0.1


def fix_errors(dossier: Dossier) -> Iterator[Experiment]:
    summary = dossier.summary
    checked = [f for result in summary.checks for f in result.findings if f.severity == "error"]
    for finding in summary.findings:
        if finding.severity == "error" and finding not in checked:
            text = "Fix the error reported, then run the study again in a new folder."
            yield proposal("fix", text, None)
    # A fault of the data alone takes nothing from trials that have been run.
    if dossier.pipeline_errors or (checked and not dossier.groups):
        recipe = next((each.recipe for each in summary.checks if each.recipe), None)
        if recipe and recipe.study:
            command, where = shell("check", recipe.study), " Copy any change of the study there."
        else:
            command, where = shell("check", "STUDY.yaml"), ""
        what = "the pipeline" if dossier.pipeline_errors else "the data"
        stale = " The trials here measured the fault, so run them afresh." * bool(dossier.groups)
        text = f"Fix {what} as the errors say, and check it again.{where}{stale}"
        yield proposal("fix", text, command)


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
    for group in dossier.groups:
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
        if not scored or any((e.result.interval or (0, 1))[1] > 2 * HOPELESS for e in scored):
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
    recipes = (each.recipe for each in dossier.evidence if each.recipe)
    setup = next((each.setup for each in recipes if each.setup), None)
    study = (setup,) if setup else ("--policy", "POLICY")
    text = f"{why}Check the policies against the demonstrations that they were trained on."
    yield proposal("check", text, shell("check", *study, "--dataset", "DATA"))
