"""The contract's `column` as it lies in memory, for code that handles whole buffers."""

from __future__ import annotations

import struct
from typing import NamedTuple

import _mrhost_native as native

LAYOUT = struct.Struct("<B3xIIBB?xIIIIIIII")


class Head(NamedTuple):
    """`Column` in native/columns.h. A list is an address and a length."""

    tag: int
    name: int = 0
    name_length: int = 0
    precision: int = 0
    scale: int = 0
    nullable: bool = False
    children: int = 0
    length: int = 0
    presence: int = 0
    presence_length: int = 0
    ends: int = 0
    ends_length: int = 0
    data: int = 0
    data_length: int = 0


class Column(NamedTuple):
    """A column from the host. Its buffers hold until it is released."""

    address: int
    head: Head
    name: str
    children: list[Column]


def heads_at(address: int, count: int) -> list[Head]:
    return [*map(Head._make, LAYOUT.iter_unpack(native.peek(address, count * LAYOUT.size)))]


def columns_at(address: int, count: int) -> list[Column]:
    """Returns the top-level columns of a key or a value."""
    flat = enumerate(heads_at(address, count))

    def nest(index: int, head: Head) -> Column:
        name = native.peek(head.name, head.name_length).decode()
        children = [nest(*next(flat)) for _ in range(head.children)]
        return Column(address + index * LAYOUT.size, head, name, children)

    return [nest(*top) for top in flat]
