"""Messages as msgpack, and the four ways in which servers spell an array inside one.

A message is unpacked to plain maps and lists first. Only the fields that a client reads become
arrays, so whatever else a server sends along is never interpreted.
"""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Annotated, Any, TypeVar

import msgpack  # type: ignore[import-untyped, unused-ignore]
import numpy as np
from pydantic import BaseModel, PlainValidator, ValidationError

from robotrial.core.spec import Array

MOST_ITEMS = 100_000
"""In all the lists and maps of a message. An array's elements do not count."""
MOST_LEVELS = 32

Spelling = Callable[[Array], Mapping[Any, object]]
Record = TypeVar("Record", bound=BaseModel)

_PLAIN_DTYPE = re.compile(r"[<>|=]?(b1|[iu][1248]|f[248])")


class Malformed(ValueError):
    """Bytes that are not the message that the protocol calls for."""


def text_keys(array: Array) -> Mapping[Any, object]:
    """The spelling of vla-eval and of robotrial."""
    return {
        "__ndarray__": True,
        "dtype": array.dtype.str,
        "shape": array.shape,
        "data": _raw(array),
    }


def byte_keys(array: Array) -> Mapping[Any, object]:
    """The spelling of openpi."""
    return {key.encode(): value for key, value in text_keys(array).items()}


def msgpack_numpy(array: Array) -> Mapping[Any, object]:
    """The spelling of GR00T since 2026."""
    dtype, shape = array.dtype.str, array.shape
    return {b"nd": True, b"type": dtype, b"kind": b"", b"shape": shape, b"data": _raw(array)}


def npy_file(array: Array) -> Mapping[Any, object]:
    """The spelling of GR00T up to N1.6."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def _raw(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def packer(spelling: Spelling = text_keys) -> Callable[[object], bytes]:
    """A function from messages to bytes, for one thread. It keeps its buffer, which saves time.

    It raises TypeError for anything but plain values, lists, maps and arrays of numbers.
    """

    def spell(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic) and _PLAIN_DTYPE.fullmatch(value.dtype.str):
            return spelling(value) if isinstance(value, np.ndarray) else value.item()
        if isinstance(value, Mapping):
            return dict(value)
        kind = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value)
        raise TypeError(f"{kind} cannot cross a socket")

    pack: Callable[[object], bytes] = msgpack.Packer(default=spell).pack
    return pack


def unpack(frame: bytes | str) -> Any:
    """Plain values, lists and maps, within the limits on items and nesting."""
    if isinstance(frame, str):
        raise Malformed("text where msgpack was due")
    items = 0

    def count(container: Any) -> Any:
        # Counted while unpacking: one byte on the wire can cost a hundred in memory.
        nonlocal items
        items += 1 + len(container)
        if items > MOST_ITEMS:
            raise ValueError(f"more than {MOST_ITEMS} items")
        return container

    try:
        tree = msgpack.unpackb(
            frame,
            list_hook=count,
            object_hook=count,
            max_array_len=MOST_ITEMS,
            max_map_len=MOST_ITEMS,
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise Malformed(f"unreadable as msgpack: {str(error) or 'bad format or nesting'}") from None
    _check_nesting(tree)
    return tree


def _check_nesting(tree: object) -> None:
    level: list[Any] = [tree]
    for _ in range(MOST_LEVELS + 1):
        nests = [n.values() if type(n) is dict else n for n in level if type(n) in (dict, list)]
        if not nests:
            return
        level = list(chain.from_iterable(nests))
    raise Malformed(f"nested more than {MOST_LEVELS} deep")


def to_array(node: Any) -> Array:
    """A writable array of booleans, integers or floats, from any spelling or from nested lists."""
    try:
        if isinstance(node, list):
            array = np.array(node) if _all_numbers(node) else None
        elif "__ndarray__" in node:
            array = _from_bytes(node["dtype"], node["shape"], node["data"])
        elif b"__ndarray__" in node:
            array = _from_bytes(node[b"dtype"], node[b"shape"], node[b"data"])
        elif b"nd" in node and not node.get(b"kind"):
            array = _from_bytes(node[b"type"], node[b"shape"], node[b"data"])
        else:
            array = _from_npy(node["as_npy"])
    except Malformed:
        raise
    except Exception:  # NumPy's parser of .npy headers alone raises five kinds.
        array = None
    if array is None:
        raise Malformed("not an array of numbers")
    return array


def _all_numbers(node: object) -> bool:
    if isinstance(node, list):
        return all(map(_all_numbers, node))
    return isinstance(node, int | float)


def _from_bytes(dtype: str, shape: Any, data: bytes) -> Array:
    if not _PLAIN_DTYPE.fullmatch(dtype):
        raise Malformed(f"an array of {dtype[:20]!r}, not of booleans, integers or floats")
    kind = np.dtype(dtype)
    sound = len(shape) <= MOST_LEVELS and all(type(n) is int and n >= 0 for n in shape)
    if not sound or math.prod(shape) * kind.itemsize != len(data):
        raise Malformed(f"an array whose {len(data)} bytes do not fit its shape")
    return np.frombuffer(data, kind).reshape(shape).astype(kind.newbyteorder("="))


def _from_npy(data: bytes) -> Array:
    # Not np.load, which allocates whatever the header claims before it looks at the data.
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) != (1, 0):
        raise Malformed("an array in a .npy format that plain numbers never need")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    array = _from_bytes(dtype.str, shape[::-1] if by_column else shape, file.read())
    return array.T if by_column else array


WireArray = Annotated[Array, PlainValidator(to_array)]


def read(record: type[Record], node: object) -> Record:
    """An unpacked message as a typed record."""
    try:
        return record.model_validate(node)
    except ValidationError as error:
        raise Malformed(first_problem(error)) from None


def first_problem(error: ValidationError) -> str:
    """Which field is wrong and how, without its value."""
    problem = error.errors()[0]
    what = "not a map" if problem["type"] == "model_type" else problem["msg"]
    field = ".".join(map(str, problem["loc"]))[:100]
    return f"{field}: {what.removeprefix('Value error, ')}".removeprefix(": ")
