"""Content hashes of code and weights."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from robotrial.core.seeds import digest


def files_under(paths: Iterable[Path]) -> list[Path]:
    """The given files, and those in the given folders apart from hidden ones and bytecode."""
    found = []
    for path in paths:
        inside = (
            file
            for file in sorted(path.rglob("*"))
            if not any(
                part.startswith((".", "__pycache__")) for part in file.relative_to(path).parts
            )
        )
        found += [file for file in inside if file.is_file()] if path.is_dir() else [path]
    return list(dict.fromkeys(file.resolve() for file in found))


def hash_files(files: list[Path]) -> str | None:
    """One file's SHA-256, or a hash of the hashes of several. Names and places play no part."""
    hashes = [_sha256(file) for file in files]
    return digest(*hashes) if len(hashes) > 1 else next(iter(hashes), None)


def source_files(module_file: Path) -> list[Path]:
    """A Python file and the neighbours that it imports, directly or not."""
    root = module_file = module_file.resolve()
    while (root.parent / "__init__.py").exists():
        root = root.parent
    # Among installed packages, only the file's own is its code.
    scope = root if "site-packages" in root.parts else root.parent
    found = [module_file]
    for file in found:
        found += {
            neighbour: None
            for neighbour in _imported_files(file, (root.parent, file.parent))
            if neighbour not in found and neighbour.is_relative_to(scope)
        }
    return found


def _imported_files(file: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # not importable, so it imports nothing
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, bases = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
            bases = tuple(file.parents[node.level - 1 : node.level]) if node.level else roots
        else:
            continue
        for stem in (base.joinpath(*name.split(".")) for base in bases for name in names):
            yield from filter(Path.is_file, (Path(f"{stem}.py"), stem / "__init__.py"))


def _sha256(file: Path) -> str:
    hasher = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()
