"""The user's own code in a study: what identifies it, and whether its files can run together."""

from __future__ import annotations

import hashlib
import io
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from robotrial.core.errors import InputError
from robotrial.core.files import hash_files, source_files
from robotrial.core.seeds import digest
from robotrial.core.study import Study
from robotrial.core.user_code import split_reference


def module_files(name: str) -> list[Path]:
    """The source of an imported module, unless it is a library's."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or "-packages" in file or name.partition(".")[0] == "robotrial":
        return []
    return [] if file.startswith(sysconfig.get_path("stdlib")) else source_files(Path(file))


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
