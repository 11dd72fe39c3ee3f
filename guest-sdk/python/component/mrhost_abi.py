"""Calls between Python and the host, in the component model's canonical ABI.

The linker describes each function of guest.wit in wit.json. A function's name is its interface's
and its own, as in `context#status`. Values are:

    record, tuple         a tuple of the fields, in order
    variant, result       (case, payload), where a result's cases are "ok" and "err"
    enum                  the case, as a str
    option                None, or the value
    list<u8>              bytes; any bytes-like object may be passed
    a list of numbers     array.array; any iterable of numbers may be passed
    a list of columns     (address, length), which the C code makes and reads
    another list          list
"""

from __future__ import annotations

import json
import struct
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any

import _mrhost_native as native

NUMBERS = {
    **{"bool": "?", "u8": "B", "s8": "b", "u16": "H", "s16": "h", "u32": "I", "s32": "i"},
    **{"u64": "Q", "s64": "q", "f32": "f", "f64": "d"},
}
SLOT = struct.Struct("Q")


def aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


class Type:
    """`kept` gathers the objects whose memory the host is going to read."""

    size: int
    alignment: int
    slots: int

    def paths(self, path: str) -> tuple[str, list[str]] | None:
        """For a type of nothing but u32, returns the code that lifts it and that of its slots."""
        return None

    def load(self, memory: Any, offset: int) -> Any:
        raise NotImplementedError

    def store(self, memory: bytearray, offset: int, value: Any, kept: list[Any]) -> None:
        raise NotImplementedError

    def lift(self, slots: Iterator[int]) -> Any:
        raise NotImplementedError

    def lower(self, value: Any, kept: list[Any]) -> list[int]:
        raise NotImplementedError


class Number(Type):
    slots = 1

    def __init__(self, code: str) -> None:
        self.code = code
        self.format = struct.Struct(code)
        self.size = self.alignment = self.format.size

    def paths(self, path: str) -> tuple[str, list[str]] | None:
        return ("next(slots) & 0xFFFFFFFF", [path]) if self.code == "I" else None

    def load(self, memory: Any, offset: int) -> Any:
        return self.format.unpack_from(memory, offset)[0]

    def store(self, memory: bytearray, offset: int, value: Any, kept: list[Any]) -> None:
        self.format.pack_into(memory, offset, value)

    def lift(self, slots: Iterator[int]) -> Any:
        return self.load(SLOT.pack(next(slots)), 0)

    def lower(self, value: Any, kept: list[Any]) -> list[int]:
        is_signed = self.code in "bhiq"
        return [int.from_bytes(self.format.pack(value), "little", signed=is_signed) % 2**64]


class List(Type):
    """A string if there is no `item`. Lifting frees the host's copy."""

    size, alignment, slots = 8, 4, 2

    def __init__(self, item: Type | None) -> None:
        self.item = item
        self.code = item.code if isinstance(item, Number) and item.code != "?" else None

    def load(self, memory: Any, offset: int) -> Any:
        return self.lift(iter(struct.unpack_from("II", memory, offset)))

    def store(self, memory: bytearray, offset: int, value: Any, kept: list[Any]) -> None:
        struct.pack_into("II", memory, offset, *self.lower(value, kept))

    def lift(self, slots: Iterator[int]) -> Any:
        address, length = next(slots), next(slots)
        if self.item is None:
            return native.claim(address, length).decode()
        data = native.claim(address, length * self.item.size)
        if self.code:
            return data if self.code == "B" else array(self.code, data)
        return [self.item.load(data, offset) for offset in range(0, len(data), self.item.size)]

    def lower(self, value: Any, kept: list[Any]) -> list[int]:
        if self.item is None:
            value = value.encode()
        elif not self.code:
            items, value = value, bytearray(len(value) * self.item.size)
            for index, item in enumerate(items):
                self.item.store(value, index * self.item.size, item, kept)
        elif self.code != "B" and getattr(value, "typecode", None) != self.code:
            value = array(self.code, value)
        kept.append(value)
        length = memoryview(value).nbytes // (self.item.size if self.item else 1)
        # An empty buffer may have any address, and the host checks alignment even so.
        return [native.address(value) if length else 8, length]


class Record(Type):
    def __init__(self, fields: list[Type]) -> None:
        self.fields = []
        end = 0
        for field in fields:
            offset = aligned(end, field.alignment)
            self.fields.append((offset, field))
            end = offset + field.size
        self.alignment = max((field.alignment for field in fields), default=1)
        self.size = aligned(end, self.alignment)
        self.slots = sum(field.slots for field in fields)
        # Each batch passes through such records, and a loop over their fields is far slower.
        if found := self.paths("value"):
            vars(self)["lift"] = eval(f"lambda slots: {found[0]}")
            vars(self)["lower"] = eval(f"lambda value, kept: [{', '.join(found[1])}]")

    def paths(self, path: str) -> tuple[str, list[str]] | None:
        lifted, slots = "", []
        for place, (_, field) in enumerate(self.fields):
            if not (found := field.paths(f"{path}[{place}]")):
                return None
            lifted += f"{found[0]}, "
            slots += found[1]
        return f"({lifted})", slots

    def load(self, memory: Any, offset: int) -> Any:
        return tuple([field.load(memory, offset + start) for start, field in self.fields])

    def store(self, memory: bytearray, offset: int, value: Any, kept: list[Any]) -> None:
        for (start, field), item in zip(self.fields, value, strict=True):
            field.store(memory, offset + start, item, kept)

    def lift(self, slots: Iterator[int]) -> Any:
        return tuple([field.lift(slots) for _, field in self.fields])

    def lower(self, value: Any, kept: list[Any]) -> list[int]:
        pairs = zip(self.fields, value, strict=True)
        return [slot for (_, field), item in pairs for slot in field.lower(item, kept)]


class Variant(Type):
    """Of at most 256 cases."""

    def __init__(self, cases: dict[str, Type | None]) -> None:
        self.names, self.payloads = list(cases), list(cases.values())
        payloads = [payload for payload in self.payloads if payload]
        self.alignment = max((payload.alignment for payload in payloads), default=1)
        largest = max((payload.size for payload in payloads), default=0)
        self.size = self.alignment + aligned(largest, self.alignment)
        self.slots = 1 + max((payload.slots for payload in payloads), default=0)

    def join(self, number: int, payload: Any) -> Any:
        return self.names[number], payload

    def split(self, value: Any) -> tuple[int, Any]:
        return self.names.index(value[0]), value[1]

    def load(self, memory: Any, offset: int) -> Any:
        payload = self.payloads[memory[offset]]
        return self.join(memory[offset], payload and payload.load(memory, offset + self.alignment))

    def store(self, memory: bytearray, offset: int, value: Any, kept: list[Any]) -> None:
        memory[offset], value = self.split(value)
        if payload := self.payloads[memory[offset]]:
            payload.store(memory, offset + self.alignment, value, kept)

    def lift(self, slots: Iterator[int]) -> Any:
        number, *rest = islice(slots, self.slots)
        payload = self.payloads[number]
        return self.join(number, payload and payload.lift(iter(rest)))

    def lower(self, value: Any, kept: list[Any]) -> list[int]:
        number, value = self.split(value)
        payload = self.payloads[number]
        slots = [number, *(payload.lower(value, kept) if payload else ())]
        return slots + [0] * (self.slots - len(slots))


class Enum(Variant):
    def join(self, number: int, payload: Any) -> Any:
        return self.names[number]

    def split(self, value: Any) -> tuple[int, Any]:
        return self.names.index(value), None


class Option(Variant):
    def join(self, number: int, payload: Any) -> Any:
        return payload

    def split(self, value: Any) -> tuple[int, Any]:
        return int(value is not None), value


def type_of(description: Any) -> Any:
    match description:
        case None:
            return None
        case "string":
            return List(None)
        case ["list", ["record", [["enum", ["unknown", *_]], *_]]]:
            return Record([Number("I"), Number("I")])
        case ["list", item]:
            return List(type_of(item))
        case ["record", fields]:
            return Record([type_of(field) for field in fields])
        case ["variant", cases]:
            return Variant({name: type_of(payload) for name, payload in cases})
        case ["enum", names]:
            return Enum(dict.fromkeys(names))
        case ["option", item]:
            return Option({"none": None, "some": type_of(item)})
    return Number(NUMBERS[description])


with open("/python/sdk/wit.json", encoding="utf-8") as file:
    IMPORTS, EXPORTS = (
        [(name, type_of(["record", types]), type_of(result)) for name, types, result in functions]
        for functions in json.load(file)
    )

# The host reads an export's result after the export has returned.
RESULT: list[Any] = []


def host_function(name: str) -> Callable[..., Any]:
    [(parameters, result)] = [types for found, *types in IMPORTS if found == name]

    def call(*arguments: Any) -> Any:
        kept: list[Any] = []
        slots = parameters.lower(arguments, kept)
        if result and result.slots > 1:
            memory = bytearray(result.size)
            native.call(name, array("Q", [*slots, native.address(memory)]).tobytes())
            return result.load(memory, 0)
        slot = native.call(name, array("Q", slots).tobytes())
        return result and result.lift(iter([slot]))

    return call


@cache
def export_named(name: str) -> Any:
    module = import_module("mrhost_prepare" if name.startswith("prepare#") else "mrhost_entry")
    return module.EXPORTS[name]


def serve(number: int) -> int:
    """Runs an export, which is in the `EXPORTS` of `mrhost_entry` or of `mrhost_prepare`."""
    name, parameters, result = EXPORTS[number]
    arguments = parameters.lift(iter(array("Q", native.slots())))
    RESULT.clear()
    value = export_named(name)(*arguments)
    if not result or result.slots == 1:
        return int(result.lower(value, RESULT)[0]) if result else 0
    memory = bytearray(result.size)
    RESULT.append(memory)
    result.store(memory, 0, value, RESULT)
    return int(native.address(memory))
