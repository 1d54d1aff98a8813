"""The user's own code in a study: what identifies it, and whether its files can run together."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from robotrial.core.errors import InputError
from robotrial.core.files import hash_files, source_files
from robotrial.core.seeds import digest
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.user_code import split_reference
from robotrial.rollout.cargo import Cargo


def module_files(name: str) -> list[Path]:
    """The source of an imported module, unless it is a library's."""
    file = getattr(sys.modules.get(name), "__file__", None)
    return source_files(Path(file)) if file and _is_users(name, file) else []


def _is_users(module: str, file: str) -> bool:
    installed = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return not installed and module.partition(".")[0] != "robotrial"


def hash_rule(rule: object) -> str:
    """Of a function, or of a reference to one that is loaded already."""
    if not isinstance(rule, str):
        return hash_object(rule)
    place, name = split_reference(rule)
    files = source_files(Path(place)) if place.endswith(".py") else module_files(place)
    return digest(name, hash_files(files))


def hash_object(value: object) -> str:
    """Of a class, function or instance: its code and all that it holds, in any process alike."""
    stream = io.BytesIO()
    pickler = _Describer(stream)
    pickler.dump(value)
    files = [file for name in sorted(pickler.modules) for file in module_files(name)]
    return digest(hashlib.sha256(stream.getvalue()).hexdigest(), hash_files(files))


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes what a worker is sent, less what varies by process or notebook cell. Never read."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules: set[str] = set()

    def persistent_id(self, value: object) -> str | None:
        return repr(sorted(map(repr, value))) if isinstance(value, set | frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return tuple, (value.co_code, value.co_consts, value.co_names)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        reduced = super().reducer_override(value)
        if not isinstance(value, type | FunctionType):
            return reduced
        if reduced is NotImplemented or len(reduced) < 3:  # sent by name
            self.modules.add(value.__module__ or "")
            return reduced
        body = value.__bases__ if isinstance(value, type) else value.__code__
        caches = ("_cloudpickle_submodules", "__slotnames__", "__firstlineno__")
        state = [{k: v for k, v in part.items() if k not in caches} for part in reduced[2]]
        return str, (value.__qualname__, body), state


def pack(study: Study) -> Cargo:
    """The Python files that the study names or its objects come from, and those they import."""
    parts = [study.env, *study.failure_classes.values()]
    parts += [source for entry in study.axes for source, _ in entry.factors()]
    parts += [each for e in study.policies if not e.live for each in (e.policy, e.args)]
    pickler = _Describer(io.BytesIO())
    with suppress(pickle.PicklingError, TypeError, AttributeError):  # sending it says what is wrong
        pickler.dump(parts)
    places = [each.rpartition(":")[0] for each in parts if isinstance(each, str)]
    files = [Path(place) for place in places if place.endswith(".py") and Path(place).is_file()]
    folders = [Path(each).resolve() for each in (*sys.path, ".")]
    for name in {*pickler.modules, *(place.removeprefix("gym:") for place in places)} - {
        "__main__"
    }:
        files += _find_module(name, folders)
    sources = {source for file in files for source in source_files(file)}
    # Importing a module of a package runs every __init__.py above it.
    inits = {each / "__init__.py" for source in sources for each in source.parents}
    sources |= {source for init in inits if init.is_file() for source in source_files(init)}
    used = [each for each in folders if any(source.is_relative_to(each) for source in sources)]
    return Cargo({file: file.read_bytes() for file in sources}, Path.cwd(), tuple(used))


def _find_module(name: str, folders: list[Path]) -> list[Path]:
    """Without importing it, since what it needs may be only on the nodes."""
    if not all(part.isidentifier() for part in name.split(".")):
        return []
    stems = (folder.joinpath(*name.split(".")) for folder in folders)
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    found = next(filter(Path.is_file, files), None)
    return [found] if found and _is_users(name, str(found)) else []


def carried_study(study: Study) -> Study:
    """With its files named so that a node finds them among the `Cargo`."""
    moved = {
        "env": _carried(study.env),
        "policies": tuple(map(carried_entry, study.policies)),
        "failure_classes": {name: _carried(rule) for name, rule in study.failure_classes.items()},
        "axes": tuple(entry.relocated(_carried) for entry in study.axes),
    }
    return study.model_copy(update=moved)


def carried_entry(entry: PolicyEntry) -> PolicyEntry:
    return entry.model_copy(update={"policy": _carried(entry.policy)})


def _carried(reference: Any) -> Any:
    place, _, name = reference.rpartition(":") if isinstance(reference, str) else ("", "", "")
    if not (place.endswith(".py") and Path(place).is_file()):
        return reference
    return f"{os.path.relpath(Path(place).resolve())}:{name}"


def refuse_clashing_imports(study: Study) -> None:
    """Python keeps one module of each name, so two checkouts would both run the first's code."""
    references = (study.env, *(e.policy for e in study.policies), *study.failure_classes.values())
    places = [Path(each.rpartition(":")[0]) for each in references if isinstance(each, str)]
    homes: dict[str, Path] = {}
    for place in (each.resolve() for each in places if each.suffix == ".py" and each.is_file()):
        for file in source_files(place)[1:]:
            folder = next(each for each in place.parents if file.is_relative_to(each))
            top = file.relative_to(folder).parts[0]
            name = top.removesuffix(".py")
            if top != "__init__.py" and homes.setdefault(name, folder) != folder:
                raise InputError(
                    f"Both {homes[name]} and {folder} have a module {name!r} that is imported, "
                    "and Python would use one of them for both. Rename one, or run each policy "
                    "alone and `robotrial compare` the two folders."
                )
