"""A study: everything that is decided before the first trial. Its keys are the flags' names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from robotrial.core.axes import AxisEntry
from robotrial.core.dataset import DatasetEntry
from robotrial.core.environment import SuccessRule
from robotrial.core.errors import InputError, unknown
from robotrial.core.fields import Amount, Count, Listed, Seed, as_list
from robotrial.core.real import RealSetup
from robotrial.core.records import Factor, Record

MOST_TRIALS = 2_000_000
MOST_WORKERS = 256
_LEROBOT_FOLDERS = ("", ".", "..", "outputs", "train", "checkpoints", "pretrained_model")
"""The parts of a checkpoint's path that do not tell it from another."""


class Shard(NamedTuple):
    """One of `count` parts of a plan. `number` counts from 1."""

    number: int
    count: int  # type: ignore[assignment]

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


def parse_shard(text: object) -> Shard:
    parts = re.fullmatch(r"\s*([0-9]{1,7})\s*/\s*([0-9]{1,7})\s*", str(text))
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise InputError(
            f"A shard is I/N with I from 1 to N, such as 1/8, not {str(text)[:40]!r}. "
            "In SLURM, use --array=1-N."
        )
    return Shard(int(parts[1]), int(parts[2]))


class PolicyEntry(Record):
    """One policy of a study. Settings left out come from the study, then from the policy."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    policy: Any
    """A name such as `expert` or `FILE.py:NAME`, or a live object."""
    name: str = ""
    args: dict[str, Any] = {}
    checkpoint: Path | None = None
    dataset_revision: str | None = None
    factors: dict[str, Factor] = {}
    identity: str | None = None
    """Vouches for the model behind a server or in a live object, so that a run can resume."""
    mapping: Annotated[tuple[JsonValue, ...] | None, Listed] = None
    action_steps: Count | None = None
    ensemble: Amount | None = None
    stateless: bool | None = None

    @property
    def live(self) -> bool:
        """Whether it is an object of the calling process, where it then stays."""
        return not isinstance(self.policy, str)

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        fields = dict(value) if isinstance(value, Mapping) else {"policy": value}
        policy = fields.get("policy")
        if isinstance(policy, str) and (named := re.fullmatch(r"([^=:/]+)=(.+)", policy)):
            fields = {"name": named[1].strip(), **fields, "policy": named[2].strip()}
        if fields.get("name") in (None, "") and policy is not None:
            fields["name"] = _default_name(fields["policy"])
        return fields


def _default_name(policy: object) -> str:
    if not isinstance(policy, str):
        return str(getattr(policy, "__name__", type(policy).__name__))
    if policy.startswith("lerobot:"):
        parts = policy.removeprefix("lerobot:").split("/")
        return "/".join([part for part in parts if part not in _LEROBOT_FOLDERS][-2:]) or policy
    place, _, name = policy.rpartition(":")
    return f"{Path(place).stem}:{name}" if place.endswith(".py") else policy


class Study(Record):
    """What to run. Only `env` and `policies` are needed; docs/study.md explains every key."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    env: Any
    policies: Annotated[tuple[PolicyEntry, ...], Field(min_length=1)]
    env_args: dict[str, JsonValue] = {}
    tasks: Annotated[Annotated[tuple[str, ...], Field(min_length=1)] | None, Listed] = None
    trials: Count | None = None
    seed: Seed = 0
    first_start: Seed = 0
    start_seeds: Annotated[Annotated[tuple[Seed, ...], Field(min_length=1)] | None, Listed] = None

    max_steps: Count | None = None
    success: SuccessRule | None = None
    run_on: bool = False
    action_steps: Count | None = None
    ensemble: Amount | None = None
    delay: Annotated[tuple[Amount | Literal["measured"], ...], Listed] = ()
    overlap: bool = False
    failure_classes: dict[str, Any] = {}
    axes: Annotated[tuple[AxisEntry, ...], Listed] = ()
    paraphrases: dict[str, Annotated[tuple[str, ...], Listed]] = {}
    expert_control: bool = True

    dataset: DatasetEntry | None = None
    test_dataset: DatasetEntry | None = None
    horizon: Count | None = None
    real: RealSetup | None = None

    baseline: str | None = None
    stop_early: Literal["success", "progress"] | None = None

    video: Literal["sample", "all", "none"] = "sample"
    video_sample: Count | None = None
    video_stride: Count | None = None
    workers: Annotated[Count, Field(le=MOST_WORKERS)] | None = None
    copies: Count | None = None
    devices: Annotated[tuple[str, ...], Listed] = ()
    threads: Count = 1
    timeout: Annotated[Amount, Field(gt=0)] = 60.0
    out: Path | None = None
    shard: str | None = None
    ray: str | None = None

    @property
    def starts(self) -> int:
        """For each task."""
        return self.trials or len(self.start_seeds or ()) or 50

    @field_validator("policies", mode="before")
    @classmethod
    def _list_policies(cls, value: object) -> object:
        if isinstance(value, Mapping) and "policy" not in value:
            return [
                {"name": name, **(entry if isinstance(entry, Mapping) else {"policy": entry})}
                for name, entry in value.items()
            ]
        return as_list(value)

    @field_validator("shard")
    @classmethod
    def _check_shard(cls, text: str | None) -> str | None:
        return None if text is None else str(parse_shard(text))

    @field_validator("ray")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        """Ray takes some other words as orders to start a cluster, or to look for one."""
        parts = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", address or "")
        if address is not None and not (parts and 0 < int(parts[1]) < 2**16):
            raise InputError(
                f"`ray` is the HOST:PORT of a running cluster's head, not {address[:80]!r}."
            )
        return address

    @field_validator("failure_classes")
    @classmethod
    def _check_rules(cls, rules: dict[str, Any]) -> dict[str, Any]:
        for name, rule in rules.items():
            if not (isinstance(rule, str) or callable(rule)):
                raise InputError(f"The failure class {name!r} needs a function, or FILE.py:NAME.")
        return rules

    @model_validator(mode="after")
    def _check_keys_together(self) -> Study:
        names = [entry.name for entry in self.policies]
        for kind, values in (("policy", names), ("task", self.tasks or ()), ("delay", self.delay)):
            if twice := next((value for value, n in Counter(values).items() if n > 1), None):
                hint = " Name each one: NAME=POLICY." if kind == "policy" else ""
                raise InputError(f"The {kind} {twice!r} is listed twice.{hint}")
        if self.baseline is not None and self.baseline not in names:
            raise unknown("baseline", self.baseline, names)
        for broken, message in self._rules():
            if broken:
                raise InputError(message)
        return self

    def _rules(self) -> list[tuple[bool, str]]:
        seeds = self.start_seeds
        return [
            (
                seeds is not None and len(seeds) != self.starts,
                "`trials` and the length of `start_seeds` differ. Leave `trials` out.",
            ),
            (
                bool(self.first_start) and (seeds is not None or self.real is not None),
                "`first_start` cannot go with `start_seeds` or `real`, which list their starts.",
            ),
            (self.overlap and not self.delay, "`overlap` says how to spend a delay: set `delay`."),
            (0 in self.delay, "A delay of 0 is the nominal condition, which always runs."),
            (
                self.stop_early is not None and len(self.policies) < 2,
                "Stopping early decides a comparison, so it needs two policies or more.",
            ),
            (
                self.stop_early is not None and bool(self.delay),
                "Stopping early would cut the delay conditions short. Run them in another study.",
            ),
            (
                self.stop_early is not None and bool(self.axes),
                "Stopping early would cut the axes' levels short. Run them in another study.",
            ),
            (
                self.stop_early is not None and self.shard is not None,
                "Stopping early counts every trial in order, so it cannot be split into shards. "
                "Leave out one of the two.",
            ),
            (
                self.real is not None and bool(self.shard or self.ray),
                "Trials on a real robot run at one console. Leave out `shard` and `ray`.",
            ),
            (
                self.ray is not None and bool(self.devices),
                "On a cluster, Ray hands out the GPUs. Give `copies` in place of `devices`.",
            ),
            (
                not self.axes and (bool(self.paraphrases) or not self.expert_control),
                "`paraphrases` and `expert_control` go with `axes`, and this study has none.",
            ),
            (
                self.video == "none" and bool(self.video_sample or self.video_stride),
                "With `video: none` nothing is filmed. Leave out `video_sample` and "
                "`video_stride`.",
            ),
            (
                bool(self.devices) and self.copies is not None,
                "`devices` puts one copy on each device. Leave `copies` out.",
            ),
        ]


def parse_study(fields: Mapping[str, Any]) -> Study:
    """A study from plain values, or one short message on the first thing wrong with them."""
    try:
        return Study.model_validate(fields)
    except ValidationError as error:
        # A mistyped key also shows up as a missing one, and is the better explanation.
        first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    place = [part for part in first["loc"] if isinstance(part, str) and "[" not in part]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        raise cause
    if first["type"] == "extra_forbidden":
        if place[0] == "axes":
            raise unknown("key of an axis", place[-1], AxisEntry.model_fields)
        if len(place) > 1:
            raise unknown("key of a policy", place[-1], PolicyEntry.model_fields)
        raise unknown("study key", place[-1], Study.model_fields)
    key = ".".join(place[:2])
    if first["type"] == "missing":
        flag = {"env": " (--env)", "policies": " (--policy)"}.get(key, "")
        raise InputError(f"The study needs `{key}`{flag}.")
    raise InputError(f"`{key}` cannot be {str(first['input'])[:80]!r}: {cause or first['msg']}.")
