# SPDX-License-Identifier: MIT
"""Print handles, refs and containers as what they lead to.

This only reads memory, so it also works on a stopped or crashed program. It needs none of the
library's debugging information. It knows the layouts of format.rst, of zone/placement.c, of
type/detail.h, and of the start of struct oz_registry and struct oz_layout. Whatever it cannot
read, it leaves to gdb.
"""
import json
import struct
from typing import Any, Callable, Iterator, NamedTuple, Optional

import gdb

SCALARS = dict(enumerate(["b", "B", "h", "H", "i", "I", "q", "Q", "f", "d", "?", "3f"], 1))
BOOL = 11
STRING, HANDLE, REF, FUNCTION, TEXT, LIST, MAP, STRUCT = range(13, 21)
STORAGE = 0xfe01
ENUM, FLAGS = 1, 2
ELEMENT, OPTIONAL, PAIR, ENTRY = 1, 2, 3, 5


class Detail(NamedTuple):
    element: int = 0
    key: int = 0
    names: int = 0
    target_name: int = 0
    row: int = 0
    role: int = 0
    target: int = 0
    bit_shift: int = 0
    bit_width: int = 0
    is_bool: bool = False
    is_pointer: bool = False


class Kind(NamedTuple):
    """As in struct oz_cursor. The detail is an address."""
    kind: int
    size: int
    length: int
    detail: int


class Field(NamedTuple):
    name: str
    offset: int
    kind: Kind
    choice: int


class Layout(NamedTuple):
    name: str
    size: int
    fields: list[Field]
    element: int = 0
    purpose: int = 0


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


def detail_at(address: int) -> Detail:
    return Detail(*unpack(address, "PPPPIBBBB??")) if address else Detail()


def field_at(address: int) -> Field:
    name, kind, offset, size, length, _, _, _, _, detail, choice = unpack(address, "PIIIIIIPPPP")
    return Field(name_at(name), offset, Kind(kind, size, length, detail), choice)


def integer(address: int, kind: Kind) -> int:
    detail = detail_at(kind.detail)
    width = detail.bit_width or 8 * kind.size
    bits = int.from_bytes(read(address, kind.size), "little") >> detail.bit_shift & (1 << width) - 1
    is_signed = SCALARS[kind.kind].islower() and detail.role != FLAGS
    if detail.bit_width and detail.names:
        is_signed = is_signed and unpack(detail.names, "PI?")[2]
    return bits - (1 << width) if is_signed and bits >> width - 1 else bits


def enumerator(number: int, detail: Detail) -> str:
    """The number's name, or the names of its flags; or else the number."""
    _, count, _, array = unpack(detail.names, "PI?P")
    names = []
    for index in range(count):
        value, name = unpack(array + 16 * index, "QP")
        if detail.role == ENUM and value == number % (1 << 64):
            return name_at(name)
        if detail.role == FLAGS and value and number & value == value:
            names.append(name_at(name))
            number &= ~value
    return "|".join(names + [f"{number:#x}"] * bool(number)) if names else str(number)


def is_selected(field: Field, base: int) -> bool:
    tag, values, count = unpack(field.choice, "PPI") if field.choice else (0, 0, 0)
    if not tag:
        return True
    its = field_at(tag)
    return integer(base + its.offset, its.kind) % (1 << 64) in unpack(values, f"{count}Q")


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
        name, size, parent, count, array, _, element, purpose = unpack(item, "PIIIPIII")
        fields = (self.layout(parent) or Layout("", 0, [])).fields
        fields += [field_at(array + index * (5 * pointer + 24)) for index in range(count)]
        return Layout(name_at(name), size, fields, element, purpose)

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

    def row(self, address: int, each: Kind, length: int) -> str:
        stride = each.size * max(each.length, 1)
        return self.join(self.value(address + i * stride, each) for i in range(length))

    def fields(self, address: int, layout: Layout, detail: Detail) -> str:
        """The details of an implicit type's fields are those of the value that has it."""
        kinds = [field.kind for field in layout.fields]
        if layout.purpose == OPTIONAL:
            if not is_selected(layout.fields[0], address):
                return "none"
            return self.value(address, kinds[0]._replace(detail=detail.element))
        if layout.purpose == PAIR:
            kinds = [kinds[0]._replace(detail=detail.key), kinds[1]._replace(detail=detail.element)]
        return self.join(field.name + " = " + self.value(address + field.offset, kind)
                         for field, kind in zip(layout.fields, kinds)
                         if is_selected(field, address))

    def element(self, kind: int, detail: int) -> Kind:
        layout = self.layout(kind >> 16)
        if layout and layout.purpose == ELEMENT:
            return layout.fields[0].kind._replace(detail=detail)
        return Kind(kind, self.size_of(kind), 0, detail)

    def tables(self, table: int, room: int) -> Iterator[tuple[int, int]]:
        """A map's one table of slots, or the chunks that its index leads to; and their sizes."""
        entries, _, _, chunks = unpack(table, "IIII")
        if not chunks:
            yield table, room
        for index in range(min(chunks, 32)):
            handle, serial = unpack(table + 16 + 8 * (entries + index), "II")
            header = self.header(handle, serial)
            if header:
                yield self.base + handle + 15, header.size - 16

    def entries(self, table: int, room: int, key: Kind, element: Kind) -> Iterator[str]:
        size = element.size * max(element.length, 1)
        key_offset, align = 4 if key.size % 8 else 8, min(size & -size, 16)
        offset = round_up(key_offset + key.size, align)
        stride = round_up(offset + size, max(align, key_offset))
        for index in range(min(unpack(table, "I")[0], (room - 16) // stride)):
            slot = table + 16 + index * stride
            if unpack(slot, "I")[0] > 1:
                yield (f"[{self.value(slot + key_offset, key)}] = " +
                       self.value(slot + offset, element))

    def container(self, ref: int, base: int, detail: Detail = Detail()) -> str:
        header = self.header(ref & 0xffffffff, ref >> 32)
        if not ref:
            return '""' if base == TEXT else "{}"
        head = self.base + (ref & 0xffffffff) - 1
        count, kind = unpack(head + 8, "II") if header and header.type == STORAGE else (0, 0)
        if not header or kind & 31 != base:
            return f"<damaged: {ref:#x}>"
        room = header.size - 16
        if base == TEXT:
            shown = min(count, room, max(self.budget, 0))
            return quoted(read(head + 16, shown)) + ("..." if shown < count else "")
        key_kind, element_kind = kind >> 10 & 31, kind >> 5 & 31 | kind & ~0xffff
        layout = self.layout(kind >> 16)
        if layout and layout.purpose == ENTRY:
            key_kind, element_kind = (field.kind.kind for field in layout.fields)
        element = self.element(element_kind, detail.element)
        if base == MAP:
            key = self.element(key_kind, detail.key)
            return self.join(entry for table in self.tables(head + 16, room)
                             for entry in self.entries(*table, key, element))
        stride = element.size * max(element.length, 1)
        return self.row(head + 16, element, min(count, room // stride))

    def object(self, handle: int, serial: Optional[int], has_fields: bool) -> str:
        header = self.header(handle, serial)
        if not header:
            return f"{handle:#x}" + " (freed)" * bool(handle and serial is not None)
        layout = self.layout(header.type)
        if not layout or layout.size > header.size:
            return f"{handle:#x} ({header.size} bytes{f', type {header.type}' * bool(header.type)})"
        address, fields = self.base + handle - 1, ""
        if has_fields and layout.element:
            each = self.element(STRUCT | layout.element << 16, 0)
            fields = " " + self.row(address, each, header.size // each.size)
        elif has_fields:
            fields = " " + self.fields(address, layout, Detail())
        return f"{handle:#x} ({layout.name}){fields}"

    def number(self, address: int, kind: Kind, detail: Detail) -> str:
        if detail.names:
            return enumerator(integer(address, kind), detail)
        if detail.is_bool or kind.kind == BOOL:
            return str(bool(integer(address, kind))).lower()
        if detail.is_pointer:
            return hex(integer(address, kind))
        if detail.bit_width:
            return str(integer(address, kind))
        numbers = [f"{n:.9g}" if isinstance(n, float) and kind.size != 8 else str(n)
                   for n in unpack(address, SCALARS[kind.kind])]
        return numbers[0] if len(numbers) == 1 else "{" + ", ".join(numbers) + "}"

    def value(self, address: int, kind: Kind) -> str:
        """Handles and refs within an object are not followed, since they may lead anywhere."""
        base, layout, detail = kind.kind & 31, self.layout(kind.kind >> 16), detail_at(kind.detail)
        if kind.length and detail.row:
            each = kind._replace(length=detail.row, detail=detail.element)
            return self.row(address, each, kind.length // detail.row)
        if kind.length:
            return self.row(address, kind._replace(length=0), kind.length)
        if base in SCALARS:
            return self.number(address, kind, detail)
        if base == STRING:
            return quoted(read(address, kind.size).split(b"\0")[0])
        if base == STRUCT:
            return self.fields(address, layout, detail) if layout else "{...}"
        word = int.from_bytes(read(address, kind.size), "little")
        if base in (HANDLE, REF):
            return self.object(word & 0xffffffff, word >> 32 if base == REF else None, False)
        return f"symbol {word}" if base == FUNCTION else self.container(word, base, detail)


def zones() -> Iterator[Zone]:
    entry, = unpack(int(gdb.parse_and_eval("(unsigned long)&oz_placements_")), "P")
    while entry:
        base, is_open, _, size, _, entry, types = unpack(entry, "PPPIIPP")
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


def describe(value: Any, base: int, can_be_local: bool) -> str:
    """A value in a zone belongs to that. For any other, it takes the first zone that fits."""
    word, address = word_of(value), int(value.address or 0)
    handle, serial = word & 0xffffffff, None if base == HANDLE else word >> 32
    tests: list[Callable[[Zone], object]] = [
        lambda zone: 0 <= address - zone.base < zone.size,
        lambda zone: zone.header(handle, serial),
        lambda zone: True,
    ]
    # Outside a zone, a C++ container has its contents on the program's own heap.
    zone = next(zone for test in (tests[:1] if can_be_local else tests)
                for zone in zones() if test(zone))
    if base in (HANDLE, REF):
        return zone.object(handle, serial, True)
    return zone.container(word, base)


def find_printer(value: Any) -> Optional[Printer]:
    kind = value.type.unqualified()
    while kind.code == gdb.TYPE_CODE_TYPEDEF and kind.name not in BASES:
        kind = kind.target().unqualified()
    name = (kind.name or "").split("<")[0]
    base = BASES.get(name)
    can_be_local = name.startswith("oz::") and base in (TEXT, LIST, MAP)
    try:
        return Printer(describe(value, base, can_be_local)) if base else None
    except (gdb.error, StopIteration, RecursionError):
        return None


gdb.pretty_printers.append(find_printer)
