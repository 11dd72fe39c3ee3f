"""Edits a Parquet footer, to make the files of writers that can no longer be installed.

A struct is a dict from a field's number to `[type, value]`, and a list is `[type, items]`.
"""

import io
import struct

I32, I64, BINARY, LIST, STRUCT = 5, 6, 8, 9, 12


def read_varint(stream):
    number = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def decode(stream, kind):
    if kind <= 3:
        return stream.read(kind == 3)
    if kind <= I64:
        number = read_varint(stream)
        return (number >> 1) ^ -(number & 1)
    if kind == BINARY:
        return stream.read(read_varint(stream))
    if kind == LIST:
        count, item = divmod(stream.read(1)[0], 16)
        count = read_varint(stream) if count == 15 else count
        return [item, [decode(stream, item) for _ in range(count)]]
    fields, number = {}, 0
    while header := stream.read(1)[0]:
        number = number + (header >> 4) if header >> 4 else decode(stream, I32)
        fields[number] = [header & 15, decode(stream, header & 15)]
    return fields


def encode(kind, value):
    if kind <= 3:
        return value
    if kind <= I64:
        return varint((value << 1) ^ (value >> 63))
    if kind == BINARY:
        return varint(len(value)) + value
    if kind == LIST:
        item, items = value
        head = bytes([0xF0 | item]) + varint(len(items))
        return head + b"".join(encode(item, it) for it in items)
    fields = (bytes([it[0]]) + encode(I32, n) + encode(*it) for n, it in sorted(value.items()))
    return b"".join(fields) + b"\0"


def edit(path, change):
    """Calls `change` with the footer and the file's bytes, and saves the footer."""
    content = path.read_bytes()
    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    footer = decode(io.BytesIO(content[start:]), STRUCT)
    change(footer, content)
    encoded = encode(STRUCT, footer)
    path.write_bytes(content[:start] + encoded + struct.pack("<I", len(encoded)) + b"PAR1")


def items(fields, number):
    return fields[number][1][1]


def chunks(footer):
    """Every ColumnChunk."""
    return [chunk for group in items(footer, 4) for chunk in items(group, 1)]


def columns(footer):
    """Every ColumnMetaData."""
    return [chunk[3][1] for chunk in chunks(footer)]
