"""Reads a study from YAML, and joins it with flags or keywords."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from robotrial.core.dataset import DatasetEntry
from robotrial.core.errors import InputError
from robotrial.core.study import PolicyEntry, Study, parse_study

_MOST_BYTES = 1 << 20
_MOST_VALUES = 200_000
# A flag that may be repeated is singular, and its key is plural. Both spellings work.
_PLURALS = {"policy": "policies", "axis": "axes"} | {
    name: f"{name}s" for name in ("task", "env_arg", "device")
}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:  # PyYAML would silently keep the last
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{name!r} is given twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)

    def construct_plain_int(self, node: yaml.ScalarNode) -> int | str:
        return node.value if re.match(r"0\d|.*:", node.value) else self.construct_yaml_int(node)


# PyYAML follows YAML 1.1, in which 1e-3 is text, 010 is eight, and 2027-01-02 is not text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d{1,3}$"), list("-+0123456789")
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_plain_int)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """One YAML document, or a message with the line at fault."""
    try:
        value = yaml.load(text, _Loader)
        _limit_size(value, origin)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply.") from None
    return value


def assemble_study(
    study: Study | Mapping[str, Any] | Path | str | None,
    defaults: Mapping[str, Any] | None = None,
    /,
    **keys: Any,
) -> Study:
    """The study, with any `keys` that are not None in place of its own, and `defaults` under it."""
    given = {key: value for key, value in _normalised(keys).items() if value is not None}
    fields = _read(Path(study)) if isinstance(study, str | Path) else _normalised(dict(study or {}))
    if isinstance(fields.get("env_args"), dict) and "env_args" in given:
        given["env_args"] = fields["env_args"] | given["env_args"]
    return parse_study({**(defaults or {}), **fields, **given})


def _read(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise InputError(f"There is no study file {file}. `robotrial init` writes one.")
    if file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{file} is too large for a study: the limit is 1 MB.")
    fields = parse_yaml(file.read_bytes(), str(file))
    if not isinstance(fields, dict):
        raise InputError(f"{file} must hold keys and values, such as `env: tabletop`.")
    fields = {key: value for key, value in _normalised(fields).items() if value is not None}
    # Flags may yet supply these two, and the rest can be checked without them.
    study = parse_study({"env": "", "policies": ["idle"], "baseline": None} | _own_keys(fields))
    return fields | {
        key: value for key, value in _beside(file.parent, study).items() if key in fields
    }


def _own_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """Those that hold paths."""
    keys = ("env", "policies", "out", "failure_classes", "dataset", "test_dataset", "axes", "real")
    return {k: v for k, v in fields.items() if k in keys or k not in Study.model_fields}


def _beside(folder: Path, study: Study) -> dict[str, Any]:
    """A study's paths start from its own folder, wherever it is run from."""

    def reference(text: Any) -> Any:
        if not isinstance(text, str):
            return text
        if text.rpartition(":")[0].endswith(".py"):
            return str(folder / Path(text).expanduser())
        kind, _, place = text.partition(":")
        return (
            f"{kind}:{folder / place}" if kind == "lerobot" and (folder / place).exists() else text
        )

    def entry(policy: PolicyEntry) -> PolicyEntry:
        if policy.live:
            raise InputError(f"A policy is a name such as FILE.py:NAME, not {policy.policy!r}.")
        checkpoint = policy.checkpoint and folder / policy.checkpoint.expanduser()
        return policy.model_copy(
            update={"policy": reference(policy.policy), "checkpoint": checkpoint}
        )

    def data(given: DatasetEntry | None) -> DatasetEntry | None:
        if given is None:
            return None
        beside = folder / Path(given.dataset).expanduser()
        bare = re.sub(r"(@[\w.-]+)?(:[\w.-]+)?$", "", str(beside))  # less its revision and split
        local = beside.exists() or Path(bare).exists()
        return given.model_copy(update={"dataset": str(beside)}) if local else given

    if not isinstance(study.env, str):
        raise InputError("`env` is one name, such as tabletop; its settings go under `env_args`.")
    return {
        "env": reference(study.env),
        "policies": [entry(policy) for policy in study.policies],
        "dataset": data(study.dataset),
        "test_dataset": data(study.test_dataset),
        "axes": [each.relocated(reference) for each in study.axes],
        "real": study.real and study.real.model_copy(update={"env": reference(study.real.env)}),
        "out": study.out and folder / study.out.expanduser(),
        "failure_classes": {name: reference(rule) for name, rule in study.failure_classes.items()},
    }


def _normalised(fields: Mapping[Any, Any]) -> dict[str, Any]:
    normal: dict[str, Any] = {}
    for key, value in fields.items():
        name = str(key).strip().lower().replace("-", "_")
        name = _PLURALS.get(name, name)
        if normal.get(name) is not None:
            raise InputError(f"The study gives `{name}` twice.")
        normal[name] = value
    return normal


def _limit_size(value: object, origin: str) -> None:
    """Aliases let a small file stand for a huge or endless value."""
    waiting = [value]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        item = waiting.pop()
        waiting += (
            item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
        )
        if len(waiting) > _MOST_VALUES:
            break
    raise InputError(f"{origin} expands to more than {_MOST_VALUES:,} values.")
