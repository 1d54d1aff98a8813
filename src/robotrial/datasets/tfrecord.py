"""TFRecord files of `tf.train.Example`, without TensorFlow."""

from __future__ import annotations

import struct
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_HEADER, _FOOTER = 12, 4
"""A length and its checksum come before each record, and its own checksum after."""
_Field = descriptor_pb2.FieldDescriptorProto


def find_records(path: Path) -> tuple[list[tuple[int, int]], bool]:
    """Each whole record's offset and length, and whether the file ends with the last of them."""
    records, offset, size = [], 0, path.stat().st_size
    with path.open("rb", buffering=0) as stream:
        while offset + _HEADER <= size:
            stream.seek(offset)
            (length,) = struct.unpack("<Q", stream.read(8))
            if not 0 < length <= size - offset - _HEADER - _FOOTER:
                break
            records.append((offset + _HEADER, length))
            offset += _HEADER + length + _FOOTER
    return records, offset == size


def read_example(path: Path, offset: int, length: int) -> dict[str, Any] | None:
    """Each key's bytes, floats or integers, or None if the record is damaged."""
    with path.open("rb") as stream:
        stream.seek(offset)
        try:
            example = _example_type().FromString(stream.read(length))
        except DecodeError:
            return None
    return {
        entry.key: values.value
        for entry in example.features.entries
        for _, values in entry.value.ListFields()
    }


@cache
def _example_type() -> Any:
    one, many = _Field.LABEL_OPTIONAL, _Field.LABEL_REPEATED
    messages: dict[str, list[tuple[str, Any, Any]]] = {
        "Bytes": [("value", many, _Field.TYPE_BYTES)],
        "Floats": [("value", many, _Field.TYPE_FLOAT)],
        "Integers": [("value", many, _Field.TYPE_INT64)],
        "Value": [("bytes", one, "Bytes"), ("floats", one, "Floats"), ("ints", one, "Integers")],
        "Entry": [("key", one, _Field.TYPE_STRING), ("value", one, "Value")],
        "Features": [("entries", many, "Entry")],
        "Example": [("features", one, "Features")],
    }
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field, label, kind) in enumerate(fields, 1):
            added = message.field.add(name=field, number=number, label=label)
            if isinstance(kind, str):
                added.type, added.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = kind
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
