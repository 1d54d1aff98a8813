"""Next steps that add a kind of evidence."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial import stats
from robotrial.analysis.overview import sizes
from robotrial.analysis.overview.commands import Rerun, proposal, shell
from robotrial.analysis.overview.dossier import Dossier, Group
from robotrial.analysis.overview.mending import HOPELESS
from robotrial.analysis.wording import points
from robotrial.core.overview import Experiment

_PROBE_TRIALS = 24


def first_trials(dossier: Dossier) -> Iterator[Experiment]:
    """Where nothing has run in closed loop, which alone can show that a policy works."""
    if dossier.groups or dossier.robot_study:
        return
    summary = dossier.summary
    recipe = next((each for each in dossier.recipes if each.setup), None)
    policies = {each.policy for each in summary.offline}
    policies |= {each.policy.name for each in summary.checks if each.policy}
    if not policies:
        data = (recipe.study,) if recipe else ("--dataset", "DATA")
        text = "Score a policy on this data, beside baselines that have learned nothing."
        yield proposal("offline", text, shell("offline", *data, "--policy", "POLICY"))
        return
    each = stats.trials_for_width(0.5, sizes.FIRST_LOOK)
    study = (recipe.setup,) if recipe else ("--policy", "POLICY")
    env = () if recipe and recipe.has_env else ("--env", "ENV")
    text = (
        "Run in closed loop, which alone shows whether a policy does the task. The size below "
        f"gives each rate to ±{points(sizes.FIRST_LOOK / 2)}."
    )
    command = shell("run", *study, *env, "--trials", each)
    step = proposal("closed_loop", text, command, each, len(policies))
    yield step.model_copy(update={"cost": f"{step.cost}, on each task"})


def probe(dossier: Dossier) -> Iterator[Experiment]:
    for source in dossier.evidence if not dossier.summary.world else ():
        if any(finding.code == "world_model" for finding in source.findings):
            rerun = Rerun(source, dossier.evidence)
            per_task = rerun.per_task(_PROBE_TRIALS)
            text = "Probe the world action model: is the future that it imagines right, and used?"
            step = proposal("probe", text, rerun.command("world", "--trials", per_task))
            yield _by_condition(step, per_task * rerun.tasks, "treatment of the future")


def axes(dossier: Dossier) -> Iterator[Experiment]:
    group = dossier.group("simulation")
    if dossier.summary.axes or not (group and group.scored) or group.scored[0].rate < HOPELESS:
        return
    best = group.scored[0]
    rerun = Rerun(best.source, dossier.evidence)
    per_task = rerun.per_task(sizes.for_halving(best.rate))
    capped = min(per_task, rerun.stored_starts or per_task)
    text = f"Find what {best.name} depends on, by changing one thing at a time."
    text += " The size below finds an axis that halves its success." * (capped == per_task)
    command = rerun.command("run", "--axis", "all", "--trials", capped)
    text += "" if command else ' Call robotrial.run as before, with axes="all".'
    yield _by_condition(proposal("axes", text, command), capped * rerun.tasks, "level of an axis")


def _by_condition(step: Experiment, each: int, condition: str) -> Experiment:
    cost = f"{each:,} trials for each policy and {condition}"
    return step.model_copy(update={"trials": None, "trials_each": each, "cost": cost})


def robot(dossier: Dossier) -> Iterator[Experiment]:
    group = dossier.group("simulation") or dossier.group("rehearsal")
    recipe = dossier.robot_study
    if dossier.group("real") or not (group or recipe):
        return
    if group and group.topic == "rehearsal" and recipe:  # which kept the study's design
        text = "Run this study on the robot. Whether its trials are enough, `robotrial plan` says."
        planned = group.entries[0].source.trials.height
        step = proposal("robot", text, shell("real", recipe.robot), planned)
        yield step.model_copy(update={"trials_each": None})
        return
    each, policies, why = _on_the_robot(group if group and group.topic == "simulation" else None)
    study = recipe.robot if recipe else "STUDY.yaml"
    setting = "Set the trials in the study" if recipe else "Describe the robot in a study file"
    text = f"{why} {setting}, and afterwards report its folder together with this one."
    yield proposal("robot", text, shell("real", study), each, policies)


def _on_the_robot(group: Group | None) -> tuple[int, int, str]:
    """The trials of each policy, the number of policies, and what that buys."""
    able = [each for each in group.scored if not each.record.privileged] if group else []
    contest = group.contest if group else None
    if group and contest and contest.verdict in ("better", "worse"):
        pair = group.entry(contest.candidate), group.entry(contest.baseline)
        if all(not e.record.privileged and e.rate >= HOPELESS for e in pair):
            # Gaps tend to shrink on a robot, so the size is for the least that simulation allows.
            least = min(map(abs, contest.difference_interval or (0,)))
            gap = max(sizes.BY_HAND.least_gap, min(least, 0.5))
            why = (
                f"Try {pair[0].name} against {pair[1].name} on the robot, blind. The size below "
                f"finds a gap of {points(round(gap, 2))} four times in five."
            )
            return sizes.for_gap(0.5 - round(gap, 2) / 2, round(gap, 2), 1), 2, why
    who, width = able[0].name if able else "a policy", sizes.BY_HAND.width
    why = f"Try {who} on the robot. The size below gives its rate to ±{points(width / 2)}."
    return stats.trials_for_width(0.5, width), 1, why


def new_conditions(dossier: Dossier) -> Iterator[Experiment]:
    """Always applies: there is always a condition that has not been tried."""
    scored = [entry for group in dossier.groups for entry in group.scored]
    rate = max(scored[0].rate, HOPELESS) if scored else 0.5
    each = sizes.for_gap(rate, -rate / 2, 1)
    text = (
        f"Try {scored[0].name if scored else 'the policy'} on the robot with one thing changed, "
        "such as the light, listed under real.conditions. The size below finds a change that "
        "halves its success."
    )
    step = proposal("robot", text, shell("real", "STUDY.yaml"), each, 2)
    cost = f"{2 * each:,} trials, half of them with nothing changed"
    yield step.model_copy(update={"cost": cost})
