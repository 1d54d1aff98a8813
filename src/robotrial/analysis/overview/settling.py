"""Next steps for a question that the trials were meant to answer, and did not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from robotrial import stats
from robotrial.analysis.overview import sizes
from robotrial.analysis.overview.commands import Rerun, proposal, shell
from robotrial.analysis.overview.dossier import Dossier, Entry, Group
from robotrial.analysis.wording import points
from robotrial.core.evidence import Evidence
from robotrial.core.overview import Experiment, ExperimentKind
from robotrial.core.selection import SELECTION_STARTS

_MOST_FOR_A_GATE = 10_000
_WIDE = 1.5
"""How many times the wanted width an interval must have to be worth a new study."""


def confirm(dossier: Dossier) -> Iterator[Experiment]:
    """A training loop holds the model, so only that loop can run it again."""
    codes = {finding.code for finding in dossier.summary.findings}
    group = dossier.group("simulation")
    if SELECTION_STARTS in codes and "confirmed" not in codes and group and group.scored:
        width = sizes.SIMULATED.width
        text = (
            "Confirm the checkpoint that you pick on fresh starts, with Checkpoints.confirm. The "
            f"size below gives the rate to publish to ±{points(width / 2)}."
        )
        yield proposal("confirm", text, None, stats.trials_for_width(0.5, width))


def same_protocol(dossier: Dossier) -> Iterator[Experiment]:
    for group in _asking(dossier):
        if group.contest is None and any(c.verdict == "not_comparable" for c in group.comparisons):
            gap, count = sizes.scale_of(group).least_gap * 2, len(group.entries)
            each = sizes.for_gap(group.entries[0].rate, gap, count - 1)
            text = (
                "Put the policies in one study, so that they meet the same rules and starts. "
                f"The size below finds a gap of {points(gap)} four times in five."
            )
            verb = "real" if group.topic == "real" else "run"
            yield proposal("same_protocol", text, shell(verb, "STUDY.yaml"), each, count)


def decide_gate(dossier: Dossier) -> Iterator[Experiment]:
    """Both gates must pass, so the study is sized for the harder."""
    gates = {"--min-rate": dossier.min_rate, "--margin": dossier.margin}
    flags = [word for flag, value in gates.items() if value is not None for word in (flag, value)]
    failed = {gate.policy for gate in dossier.summary.gates if gate.outcome == "fail"}
    open_ = {gate.policy for gate in dossier.summary.gates if gate.outcome == "undecided"} - failed
    for group in _asking(dossier):
        for entry in (each for each in group.scored if each.result.policy in open_):
            needs = list(_gate_needs(dossier, group, entry))
            if needs and None not in needs and (each := max(filter(None, needs))):
                aim = f"Decide the gate on {entry.name}"
                why = (
                    "If the rates are as seen, the size below decides it about four times in five."
                )
                if each <= _MOST_FOR_A_GATE:
                    yield from _afresh(
                        dossier, group, [entry], "decide_gate", aim, why, each, flags
                    )


def _gate_needs(dossier: Dossier, group: Group, entry: Entry) -> Iterator[int | None]:
    if dossier.min_rate is not None:
        yield sizes.for_rate_gate(entry.rate, dossier.min_rate)
    for found in group.comparisons if dossier.margin is not None else ():
        if found.candidate == entry.result.policy and found.difference is not None:
            yield sizes.for_margin_gate(found, entry.result.trials, dossier.margin or 0)


def decide(dossier: Dossier) -> Iterator[Experiment]:
    for group in _asking(dossier):
        contest = group.contest
        if contest is None or contest.verdict != "undecided" or contest.stopped_after:
            continue
        if size := sizes.for_verdict(group, contest):
            gap, each = size
            pair = group.entry(contest.candidate), group.entry(contest.baseline)
            aim = f"Decide {pair[0].name} against {pair[1].name}"
            why = f"The size below finds a gap of {points(gap)} four times in five."
            yield from _afresh(dossier, group, pair, "decide", aim, why, each)


def narrow(dossier: Dossier) -> Iterator[Experiment]:
    for group in _asking(dossier):
        if len(group.entries) > 1:
            continue
        entry, width = group.entries[0], sizes.scale_of(group).width
        low, high = entry.result.interval or (0, 1)
        if high - low > _WIDE * width:
            # So few trials may be far from the truth, so plan for the hardest rate that they allow.
            each = stats.trials_for_width(min(max(0.5, low), high), width)
            aim = f"Measure {entry.name} more closely"
            why = f"The size below gives about ±{points(width / 2)}."
            yield from _afresh(dossier, group, [entry], "narrow", aim, why, each)


def _asking(dossier: Dossier) -> list[Group]:
    """Once the robot has been tried, a question left open in simulation no longer matters."""
    groups = [each for each in dossier.groups if each.topic != "rehearsal" and not each.blind]
    return groups[:1] if groups and groups[0].topic == "real" else groups


def _afresh(
    dossier: Dossier,
    group: Group,
    entries: Sequence[Entry],
    kind: ExperimentKind,
    aim: str,
    why: str,
    each: int,
    gates: Sequence[object] = (),
) -> Iterator[Experiment]:
    """A new study of `each` trials a policy. Nothing, if the benchmark has too few starts left."""
    source = entries[0].source
    rerun = Rerun(source, dossier.evidence)
    if not rerun.has_fresh(each):
        return
    per_task, policies = rerun.per_task(each), max(rerun.policies, len(entries))
    size = f"{per_task:,} trials a task"
    command: str | None
    if source.console:
        study = dossier.robot_study.robot if dossier.robot_study else "STUDY.yaml"
        how = f" Set {size} in the study first."
        command = shell("real", study, "--out", f"{source.folder}-again")
    elif source.folder is None:
        how = " Run them as you ran these, and judge them alone, read with the same options."
        command = shell("report", "NEW_RESULTS", *gates)
    elif any(entry.source is not source for entry in entries):
        how, policies = " List both policies in one study file.", len(entries)
        command = shell("run", "STUDY.yaml", "--trials", per_task, *rerun.fresh_starts(), *gates)
    else:
        flags = "--trials", per_task, *rerun.fresh_starts(), *_baseline(group, source), *gates
        command = rerun.command("run", *flags)
        how = "" if command else f" Call robotrial.run as before, with {size} and another seed."
    honest = "; adding to trials already seen would raise false alarms" * (kind != "narrow")
    text = f"{aim} in a new study on fresh starts{honest}. {why}{how}"
    yield proposal(kind, text, command, per_task * rerun.tasks, policies)


def _baseline(group: Group, source: Evidence) -> tuple[str, ...]:
    """The flag for a baseline that the report was given, and the study was not."""
    if not group.comparisons:
        return ()
    chosen = group.entry(group.comparisons[0].baseline)
    usual = source.baseline or source.policies[0].name
    named = chosen.source is source and chosen.record.name != usual
    return ("--baseline", chosen.record.name) if named else ()
