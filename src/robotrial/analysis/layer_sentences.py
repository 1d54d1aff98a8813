"""The checks and the offline results in plain words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from robotrial.analysis.wording import listing, three_digits
from robotrial.core.checks import CheckResult
from robotrial.core.offline import BASELINES, FAIR_BASELINES, OfflineResult
from robotrial.core.words import counted

_DOUBTS = {
    "policy_errors": "fails at some frames",
    "copies_state": "copies the state",
    "no_skill": "beats no trivial baseline",
    "skill_in_few_dimensions": "beats no trivial baseline in most dimensions",
    "ignores_cameras": "does not use its cameras",
    "continues_motion": "may only continue the recorded motion",
    "averages_modes": "averages different paths",
    "gripper_timing": "mistimes the gripper",
    "action_bias": "errs to one side",
    "leaked_episode": "was scored on episodes of its training set",
    "leaked_scene": "was scored on scenes of its training set",
}
_MOST_NAMED = 4


def checks_sentence(results: Sequence[CheckResult]) -> str:
    outcomes = Counter(check.outcome for result in results for check in result.checks)
    found = Counter[str](finding.severity for result in results for finding in result.findings)
    alarms = listing(counted(found[kind], kind) for kind in ("error", "warning") if found[kind])
    made = counted(outcomes.total() - outcomes["skipped"], "check")
    skipped = f"; {outcomes['skipped']} more could not be made" if outcomes["skipped"] else ""
    return f"{made} gave {alarms or 'no error or warning'}{skipped}."


def offline_doubts(result: OfflineResult) -> str:
    """What its error hides, as the rest of a sentence that begins with the policy. May be empty."""
    codes = {finding.code for finding in result.findings if finding.severity != "note"}
    return listing((words for code, words in _DOUBTS.items() if code in codes), len(_DOUBTS))


def offline_sentences(results: Sequence[OfflineResult]) -> Iterator[str]:
    """For errors that compare. Policies of which the same is to be said share a sentence."""
    alike: dict[tuple[str, bool], list[OfflineResult]] = {}
    for each in results:
        alike.setdefault((offline_doubts(each), each.training is not None), []).append(each)
    for (doubts, held_out), group in alike.items():
        who, errors = _who(group, len(results)), sorted(each.mse for each in group)
        mse = " to ".join(dict.fromkeys(map(three_digits, (errors[0], errors[-1]))))
        if doubts:
            yield f"{who} {doubts}, whatever its MSE of {mse} suggests."
            continue
        where = "held-out episodes" if held_out else "what may be its training data"
        fair = {key: bar for key, bar in group[0].baselines.items() if key in FAIR_BASELINES}
        bar = min(fair, key=fair.__getitem__, default=None)
        against = f", against {three_digits(fair[bar])} for {BASELINES[bar]}" if bar else ""
        yield f"{who} has an MSE of {mse} on {where}{against}."


def _who(group: Sequence[OfflineResult], total: int) -> str:
    names = [each.policy for each in group]
    if len(names) == 1:
        return names[0]
    if len(names) == total > _MOST_NAMED:
        return f"Each of the {total} policies"
    return f"Each of {listing(names, _MOST_NAMED)}"
