"""The environment's expert as a control: a level that it fails too is not the policy's fault."""

from __future__ import annotations

from dataclasses import replace

from robotrial.core.errors import InputError
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.rollout.casting import Role, cast
from robotrial.rollout.crew import Crew
from robotrial.rollout.plan import CONTROL


def cast_control(study: Study, crew: Crew, spec: Spec) -> Role:
    """It plays as it was written: the study's chunking and placement are for its policies."""
    if any(entry.name == CONTROL for entry in study.policies):
        raise InputError(f"The name {CONTROL!r} is the control's. Give your policy another.")
    alone = {
        "policies": (PolicyEntry(policy="expert", name=CONTROL, mapping=()),),
        **dict.fromkeys(("action_steps", "ensemble", "copies")),
        **dict.fromkeys(("delay", "devices"), ()),
    }
    (role,) = cast(study.model_copy(update=alone), crew, spec, scored=True)
    return replace(role, record=role.record.model_copy(update={"control": True}), findings=())
