"""Tables of where the trials came from. What is not known is shown as unknown."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from robotrial.core.records import STANDARD_FACTORS, PolicyRecord
from robotrial.core.summary import Source
from robotrial.report.table import Cell, Table, by_policy
from robotrial.report.wording import UNKNOWN, spaced

_SUCCESS_RULES = {"any_step": "succeeded at any step", "last_step": "successful at the last step"}


def rig(source: Source) -> Table:
    """The protocol and the machine."""
    protocol, provenance = source.protocol, source.provenance
    limits = sorted({task.max_steps for task in protocol.tasks or ()})
    arguments = protocol.environment_args
    facts = {
        "Kind": source.layer,
        "Environment": protocol.environment,
        **({"Arguments": _json(arguments)} if arguments else {}),
        **({"Environment hash": protocol.environment_hash} if protocol.environment_hash else {}),
        "Simulator": _versions(protocol.simulator_versions),
        "Success rule": protocol.success_rule and _SUCCESS_RULES[protocol.success_rule],
        "Step limit": ", ".join(map(str, limits)) or None,
        "Control rate": protocol.control_hz and f"{protocol.control_hz:g} Hz",
        "Created": provenance.created,
        "Platform": provenance.platform,
        "Renderer": provenance.renderer,
        "GPU": provenance.gpu,
        "Workers": provenance.workers,
        "Packages": _versions(provenance.packages),
    }
    rows = tuple((Cell(name), _fact(value)) for name, value in facts.items())
    return Table("Protocol and machine", (Cell(""), Cell("")), rows)


def policies(source: Source) -> Table:
    """Each policy's record, with a row for every factor that any of them declares."""
    declared = (name for policy in source.policies for name in policy.factors)
    factors = dict.fromkeys((*STANDARD_FACTORS, *declared))
    columns = {policy.name: _policy(policy, factors) for policy in source.policies}
    return by_policy("Policies", "", columns)


def _policy(policy: PolicyRecord, factors: Iterable[str]) -> dict[str, Cell]:
    # An imported policy has no record of its settings, so having none says nothing about it.
    recorded = policy.identity is not None
    mapping = "\n".join(map(_json, policy.mapping))
    facts = {
        "Source": policy.source,
        "Identity": policy.identity,
        "Checkpoint": policy.checkpoint,
        "Checkpoint hash": policy.checkpoint_hash,
        "Dataset revision": policy.dataset_revision,
        "Code commit": policy.code_commit,
        "Uncommitted changes": policy.code_dirty,
        "Privileged state": policy.privileged,
        "Cameras": None if policy.cameras is None else ", ".join(policy.cameras) or "none",
        "Action steps": policy.action_steps,
        "Temporal ensembling": "off" if recorded and policy.ensemble is None else policy.ensemble,
        "Threads": policy.threads,
        "Model copies": policy.copies,
        "Mapping": mapping or ("none" if recorded else None),
        **{f"Factor: {spaced(name)}": policy.factors.get(name) for name in factors},
    }
    return {name: _fact(value) for name, value in facts.items()}


def _fact(value: object) -> Cell:
    if value is None:
        return Cell(UNKNOWN, tone=UNKNOWN)
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    return Cell(str(value))


def _versions(packages: Mapping[str, str] | None) -> str | None:
    return ", ".join(f"{name} {version}" for name, version in (packages or {}).items()) or None


def _json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
