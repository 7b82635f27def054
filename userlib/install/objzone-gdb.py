# SPDX-License-Identifier: MIT
"""Print handles, refs and containers as what they lead to.

This only reads memory, so it also works on a stopped or crashed program. It needs none of the
library's debugging information, and knows the layouts of format.rst, of zone/placement.c, and of
the start of struct oz_registry and struct oz_layout. Whatever it cannot read, it leaves to gdb.
"""
import json
import struct
from typing import Any, Callable, Iterator, NamedTuple, Optional

import gdb

SCALARS = dict(enumerate(["b", "B", "h", "H", "i", "I", "q", "Q", "f", "d", "?", "3f"], 1))
STRING, HANDLE, REF, FUNCTION, TEXT, LIST, MAP, STRUCT = range(13, 21)
STORAGE = 0xfe01


class Field(NamedTuple):
    name: str
    kind: int
    offset: int
    size: int
    length: int


class Layout(NamedTuple):
    name: str
    size: int
    fields: list[Field]


class Header(NamedTuple):
    size: int
    type: int
    serial: int


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def unpack(address: int, letters: str) -> tuple[Any, ...]:
    """As struct.unpack(), but each P is one of the program's pointers, aligned to its size."""
    pointer = "Q" if gdb.lookup_type("void").pointer().sizeof == 8 else "I"
    form = "@" + letters.replace("P", pointer)
    return struct.unpack(form, read(address, struct.calcsize(form)))


def name_at(address: int) -> str:
    return str(gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string(errors="replace"))


def quoted(text: bytes) -> str:
    return json.dumps(text.decode(errors="backslashreplace"))


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


class Zone:
    """One mapping, for the printing of one value. Like gdb, that ends after so many elements."""

    def __init__(self, base: int, size: int, types: int) -> None:
        self.base, self.size, self.types = base, size, types
        self.budget = int(gdb.parameter("print elements") or 1 << 32)

    def header(self, handle: int, serial: Optional[int] = None) -> Optional[Header]:
        """That of the live object which starts at the handle."""
        if handle % 16 != 1 or not 16 < handle <= self.size:
            return None
        size, type_id, check, its_serial, state = unpack(self.base + handle - 17, "IHHII")
        right = ((handle + size + its_serial) * 0x9e3779b1 >> 16 ^ type_id) & 0xffff
        is_sound = state >> 30 == 1 and check == right and size <= self.size - handle + 1
        if not is_sound or serial not in (None, its_serial):
            return None
        return Header(size, type_id, its_serial)

    def layout(self, type_id: int) -> Optional[Layout]:
        """A type that the program has used."""
        registry, = unpack(self.types, "P")
        known, by_id = unpack(registry, "IP") if registry else (0, 0)
        if not 0 < type_id <= known:
            return None
        pointer = gdb.lookup_type("void").pointer().sizeof
        item, = unpack(by_id + (type_id - 1) * pointer, "P")
        name, size, parent, count, array = unpack(item, "PIIIP")
        fields = (self.layout(parent) or Layout("", 0, [])).fields
        for index in range(count):
            its_name, *rest = unpack(array + index * (pointer + 24), "PIIII")
            fields.append(Field(name_at(its_name), *rest))
        return Layout(name_at(name), size, fields)

    def size_of(self, kind: int) -> int:
        if kind & 31 == STRUCT:
            return (self.layout(kind >> 16) or Layout("", 1, [])).size
        if kind in SCALARS:
            return struct.calcsize(SCALARS[kind])
        return 4 if kind in (HANDLE, FUNCTION) else 8

    def join(self, items: Iterator[str]) -> str:
        shown = []
        for item in items:
            self.budget -= 1
            shown.append(item if self.budget >= 0 else "...")
            if self.budget < 0:
                break
        return "{" + ", ".join(shown) + "}"

    def row(self, address: int, kind: int, size: int, length: int) -> str:
        return self.join(self.value(address + i * size, kind, size) for i in range(length))

    def fields(self, address: int, layout: Layout) -> str:
        return self.join(
            field.name + " = " +
            (self.row(address + field.offset, field.kind, field.size, field.length) if field.length
             else self.value(address + field.offset, field.kind, field.size))
            for field in layout.fields)

    def entries(self, table: int, room: int, key: int, element: int) -> Iterator[str]:
        key_size, size = self.size_of(key), self.size_of(element)
        key_offset, align = max(key_size, 4), min(size & -size, 16)
        offset = round_up(key_offset + key_size, align)
        stride = round_up(offset + size, max(align, key_offset))
        for index in range(min(unpack(table, "I")[0], (room - 16) // stride)):
            slot = table + 16 + index * stride
            if unpack(slot, "I")[0] > 1:
                yield (f"[{self.value(slot + key_offset, key, key_size)}] = " +
                       self.value(slot + offset, element, size))

    def container(self, ref: int, base: int) -> str:
        header = self.header(ref & 0xffffffff, ref >> 32)
        if not ref:
            return '""' if base == TEXT else "{}"
        head = self.base + (ref & 0xffffffff) - 1
        count, kind = unpack(head + 8, "II") if header and header.type == STORAGE else (0, 0)
        if not header or kind & 31 != base:
            return f"<damaged: {ref:#x}>"
        element, room = kind >> 5 & 31 | kind & ~0xffff, header.size - 16
        if base == TEXT:
            shown = min(count, room, max(self.budget, 0))
            return quoted(read(head + 16, shown)) + ("..." if shown < count else "")
        if base == MAP:
            return self.join(self.entries(head + 16, room, kind >> 10 & 31, element))
        size = self.size_of(element)
        return self.row(head + 16, element, size, min(count, room // size))

    def object(self, handle: int, serial: Optional[int], has_fields: bool) -> str:
        header = self.header(handle, serial)
        if not header:
            return f"{handle:#x}" + " (freed)" * bool(handle and serial is not None)
        layout = self.layout(header.type)
        if not layout or layout.size > header.size:
            return f"{handle:#x} ({header.size} bytes{f', type {header.type}' * bool(header.type)})"
        fields = " " + self.fields(self.base + handle - 1, layout) if has_fields else ""
        return f"{handle:#x} ({layout.name}){fields}"

    def value(self, address: int, kind: int, size: int) -> str:
        """Handles and refs within an object are not followed, since they may lead anywhere."""
        base, layout = kind & 31, self.layout(kind >> 16)
        if base in SCALARS:
            numbers = [f"{n:.9g}" if isinstance(n, float) and size != 8 else str(n).lower()
                       for n in unpack(address, SCALARS[base])]
            return numbers[0] if len(numbers) == 1 else "{" + ", ".join(numbers) + "}"
        if base == STRING:
            return quoted(read(address, size).split(b"\0")[0])
        if base == STRUCT:
            return self.fields(address, layout) if layout else "{...}"
        word = int.from_bytes(read(address, size), "little")
        if base in (HANDLE, REF):
            return self.object(word & 0xffffffff, word >> 32 if base == REF else None, False)
        return f"symbol {word}" if base == FUNCTION else self.container(word, base)


def zones() -> Iterator[Zone]:
    entry, = unpack(int(gdb.parse_and_eval("(unsigned long)&oz_placements_")), "P")
    while entry:
        base, is_open, size, _, _, _, entry, types = unpack(entry, "PPIIIIPP")
        if is_open:
            yield Zone(base, size, types)


class Printer:
    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text


BASES = {
    "oz_handle": HANDLE, "oz_ref": REF, "oz_text": TEXT, "oz_list": LIST, "oz_map": MAP,
    "oz::ptr": HANDLE, "oz::ref": REF, "oz::string": TEXT, "oz::vector": LIST, "oz::map": MAP,
}


def word_of(value: Any) -> int:
    """Each of those types is one integer, perhaps as the first member of a struct."""
    while value.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
        value = value[next(field for field in value.type.fields() if hasattr(field, "bitpos"))]
    return int(value)


def describe(value: Any, base: int) -> str:
    """A value in a zone belongs to that. For any other, it takes the first zone that fits."""
    word, address = word_of(value), int(value.address or 0)
    handle, serial = word & 0xffffffff, None if base == HANDLE else word >> 32
    tests: list[Callable[[Zone], object]] = [
        lambda zone: 0 <= address - zone.base < zone.size,
        lambda zone: zone.header(handle, serial),
        lambda zone: True,
    ]
    zone = next(zone for test in tests for zone in zones() if test(zone))
    if base in (HANDLE, REF):
        return zone.object(handle, serial, True)
    return zone.container(word, base)


def find_printer(value: Any) -> Optional[Printer]:
    kind = value.type.unqualified()
    while kind.code == gdb.TYPE_CODE_TYPEDEF and kind.name not in BASES:
        kind = kind.target().unqualified()
    base = BASES.get((kind.name or "").split("<")[0])
    try:
        return Printer(describe(value, base)) if base else None
    except (gdb.error, StopIteration, RecursionError):
        return None


gdb.pretty_printers.append(find_printer)
