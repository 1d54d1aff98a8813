"""robotrial's own protocol: msgpack over a WebSocket.

The server speaks first, with a `Greeting`. Then each `Question` gets one `Reply`. A trial begins
with its first question, and ends with `END_OF_TRIAL`, which gets no reply, or with the connection.
A question may name a method of a world action model: see world.py.
"""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat

from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.core.inference import Answer, Traits
from robotrial.core.policy import Calibration, Observation
from robotrial.core.records import Factor
from robotrial.policies.remote.codecs import WireArray, to_array

SUBPROTOCOL = "robotrial.1"
END_OF_TRIAL = b"\xc0"
"""msgpack's nil."""
FAULTS = {"policy": PolicyFault, "rig": RigFault, "input": InputError}


class Greeting(BaseModel):
    traits: Traits
    identity: str | None
    checkpoint_hash: str | None
    dataset_revision: str | None
    factors: dict[str, Factor]


class _Calibration(BaseModel):
    intrinsics: WireArray
    camera_to_world: WireArray


class WireObservation(BaseModel):
    state: WireArray
    images: dict[str, WireArray]
    instruction: str
    step: int
    task: str
    raw: Any
    history: tuple[WireObservation, ...]
    depth: dict[str, WireArray]
    calibration: dict[str, _Calibration]

    def build(self) -> Observation:
        return Observation(
            state=self.state,
            images=self.images,
            instruction=self.instruction,
            step=self.step,
            task=self.task,
            raw=_with_arrays(self.raw),
            history=tuple(step.build() for step in self.history),
            depth=self.depth,
            calibration={name: Calibration(**vars(c)) for name, c in self.calibration.items()},
        )


def spell_observation(observation: Observation) -> dict[str, object]:
    """What `WireObservation` reads. Arrays are not copied."""
    return {name: getattr(observation, name) for name in WireObservation.model_fields} | {
        "history": [spell_observation(step) for step in observation.history],
        "calibration": {name: vars(camera) for name, camera in observation.calibration.items()},
    }


def _with_arrays(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_arrays(child) for child in node]
    if not isinstance(node, dict):
        return node
    if "__ndarray__" in node:
        return to_array(node)
    return {key: _with_arrays(child) for key, child in node.items()}


class Question(BaseModel):
    seed: int
    observation: WireObservation
    seen: tuple[tuple[WireObservation, WireArray | None], ...]


class Fault(BaseModel):
    kind: Literal["policy", "rig", "input"]
    message: str


class Reply(BaseModel):
    """Actions, another method's result, or the fault that came instead."""

    actions: WireArray | None = None
    result: Any = None
    latency_ms: FiniteFloat = 0.0
    fault: Fault | None = None


def spell_answer(answer: Answer) -> dict[str, object]:
    """What `Reply` reads."""
    if not isinstance(answer.actions, Exception):
        return {"actions": answer.actions, "latency_ms": answer.latency_ms}
    kind = next((k for k, fault in FAULTS.items() if isinstance(answer.actions, fault)), "rig")
    return {"fault": {"kind": kind, "message": str(answer.actions)}}
