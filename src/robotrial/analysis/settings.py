"""Which results were measured under the same terms, and which of them are of one policy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from robotrial.core.offline import OfflineResult
from robotrial.core.records import PolicyRecord
from robotrial.core.summary import Result, Summary
from robotrial.core.trial import NOMINAL

Target = Literal["simulation", "real"]


@dataclass(frozen=True)
class Tried:
    """A policy's nominal result in one setting, under the name that its own source gave it."""

    name: str
    record: PolicyRecord
    result: Result


@dataclass(frozen=True)
class Setting:
    """Policies whose rates were measured under one protocol."""

    layer: Target
    environment: str | None
    tried: list[Tried]

    def find(self, name: str, record: PolicyRecord) -> Result | None:
        """By identity where both have one, so that another checkpoint of that name is not it."""
        same = [
            each
            for each in self.tried
            if (each.record.identity == record.identity if record.identity else False)
            or (each.name == name and not (each.record.identity and record.identity))
        ]
        weights = record.checkpoint_hash
        same = [e for e in same if not weights or e.record.checkpoint_hash in (None, weights)]
        named = [each for each in same if each.name == name] or same
        return named[0].result if len(named) == 1 else None


def settings(summary: Summary, own_names: Sequence[dict[str, str]]) -> list[Setting]:
    """`own_names` gives, for each source, its own name for a policy to the summary's."""
    nominal = {r.policy: r for r in summary.results if r.condition == NOMINAL.name and r.trials}
    manual = {each.source for each in summary.real if each.mode == "manual"}
    rehearsed = {each.source for each in summary.real if each.mode == "rehearsal"}
    groups: list[tuple[object, Setting]] = []
    for source, names in zip(summary.sources, own_names, strict=True):
        if source.layer is None or source.name in rehearsed:
            continue
        key = source.layer, source.protocol.model_copy(update={"spec": None})
        setting = next((each for known, each in groups if known == key), None)
        if setting is None:
            groups.append((key, setting := Setting(source.layer, source.protocol.environment, [])))
        own = {new: old for old, new in names.items()}
        seen = {each.result.policy for each in setting.tried}
        # A lab's own stack loads the policy, so its identity says nothing of the model's.
        unknown = {"identity": None} if source.name in manual else {}
        setting.tried.extend(
            Tried(own[record.name], record.model_copy(update=unknown), nominal[record.name])
            for record in source.policies
            if record.name in nominal and record.name not in seen
        )
    return [setting for _, setting in groups]


def comparable_errors(offline: Sequence[OfflineResult]) -> list[list[OfflineResult]]:
    """The results in groups that scored the same numbers."""
    alike: dict[object, list[OfflineResult]] = {}
    for each in offline:
        alike.setdefault(each.terms, []).append(each)
    return list(alike.values())
