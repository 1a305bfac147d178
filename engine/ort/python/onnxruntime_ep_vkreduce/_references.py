"""Rewrites a model so that its weights are external data, which lies in the model's own file.

ONNX Runtime maps external data. Weights that are inside a model it copies twice, which takes most of a large
model's start. A protobuf library would copy them too, so this walks over the encoded fields.
"""

import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Smaller weights stay in the model, where ONNX's shape inference can read them.
LEAST_BYTES = 1 << 16

# The numbers of ONNX's fields. Each name starts with the message that has the field.
MODEL_GRAPH = 7
GRAPH_INITIALIZER, GRAPH_OUTPUT = 5, 12
VALUE_NAME = 1
TENSOR_NAME, TENSOR_RAW_DATA, TENSOR_EXTERNAL_DATA, TENSOR_DATA_LOCATION = 8, 9, 13, 14
ENTRY_KEY, ENTRY_VALUE = 1, 2

# A tensor's `data_location` if its data is in a file.
EXTERNAL = 1

# Protobuf's wire types, which say how long a field is.
VARINT, FIXED_64, DELIMITED, FIXED_32 = 0, 1, 2, 5


class Field(NamedTuple):
    number: int
    encoded: slice
    # What follows its key and any length.
    content: slice


def with_references(file: Path) -> bytes | None:
    """The model, or None if it would gain nothing. Its references are relative to the file's folder.

    The file is a model that has been decoded without an error.
    """
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        rewriter = Rewriter(data, os.fsencode(file.name))
        model = rewriter.model()
    # External data that was there before is relative to the path that the user gave, which may be a link.
    # Each reference has this key, however deep it lies. A value of that name only loses the gain.
    all_references_are_ours = model.count(delimited(ENTRY_KEY, b"location")) == rewriter.references
    return model if rewriter.references > 0 and all_references_are_ours else None


class Rewriter:
    def __init__(self, data: mmap.mmap, location: bytes) -> None:
        self.data, self.location, self.references = data, location, 0

    def model(self) -> bytes:
        return b"".join(
            delimited(MODEL_GRAPH, self.graph(field.content))
            if field.number == MODEL_GRAPH
            else self.data[field.encoded]
            for field in self.fields(slice(0, len(self.data)))
        )

    def graph(self, message: slice) -> bytes:
        fields = list(self.fields(message))
        # An initializer that is also an output stays on the host, where each run would read the file.
        outputs = {self.text(field.content, VALUE_NAME) for field in fields if field.number == GRAPH_OUTPUT}
        return b"".join(
            delimited(GRAPH_INITIALIZER, self.tensor(field.content))
            if field.number == GRAPH_INITIALIZER and self.text(field.content, TENSOR_NAME) not in outputs
            else self.data[field.encoded]
            for field in fields
        )

    def tensor(self, message: slice) -> bytes:
        raw = self.find(message, TENSOR_RAW_DATA)
        if raw.stop - raw.start < LEAST_BYTES:
            return self.data[message]
        self.references += 1
        replaced = (TENSOR_RAW_DATA, TENSOR_DATA_LOCATION)
        kept = [self.data[field.encoded] for field in self.fields(message) if field.number not in replaced]
        place = {
            b"location": self.location,
            b"offset": b"%d" % raw.start,
            b"length": b"%d" % (raw.stop - raw.start),
        }
        entries = [
            delimited(TENSOR_EXTERNAL_DATA, delimited(ENTRY_KEY, key) + delimited(ENTRY_VALUE, value))
            for key, value in place.items()
        ]
        return b"".join([*kept, *entries, varint(TENSOR_DATA_LOCATION << 3 | VARINT), varint(EXTERNAL)])

    def text(self, message: slice, number: int) -> bytes:
        return self.data[self.find(message, number)]

    def find(self, message: slice, number: int) -> slice:
        """The content of a field. Of several the last counts, and one that is left out is empty."""
        contents = {field.number: field.content for field in self.fields(message)}
        return contents.get(number, slice(0, 0))

    def fields(self, message: slice) -> Iterator[Field]:
        start = message.start
        while start < message.stop:
            key, content = self.read_varint(start)
            number, wire_type = key >> 3, key & 7
            if wire_type == VARINT:
                _, end = self.read_varint(content)
            elif wire_type == DELIMITED:
                length, content = self.read_varint(content)
                end = content + length
            else:
                # The other two types are the marks around a group, which have no content.
                end = content + {FIXED_32: 4, FIXED_64: 8}.get(wire_type, 0)
            yield Field(number, slice(start, end), slice(content, end))
            start = end

    def read_varint(self, offset: int) -> tuple[int, int]:
        """Its value, and the offset after it. The top bit of each byte says that more follow."""
        value = shift = 0
        while True:
            byte = self.data[offset]
            value, shift, offset = value | (byte & 0x7F) << shift, shift + 7, offset + 1
            if byte < 0x80:
                return value, offset


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def delimited(number: int, content: bytes) -> bytes:
    return varint(number << 3 | DELIMITED) + varint(len(content)) + content
