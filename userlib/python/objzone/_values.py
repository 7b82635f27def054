# SPDX-License-Identifier: MIT
"""Converting between a zone's values and Python's, by the form and the role of each."""
from __future__ import annotations

import dataclasses
import enum
import errno
import threading
from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._core import Place, View
from ._link import Symbol
from ._node import Key, Node, Shape, WeakNodes, gone, roll_back
from ._plain import AXES, Point, Record, decode, encode, enum_class, frozen, unsigned
from ._views import Array, List, Lock, Map, Object, ObjectArray, Struct, Vec3, copy_of

if TYPE_CHECKING:
    from ._zone import Zone

HANDLE_MASK = 2**32 - 1
VIEWS: dict[int, type[View]] = {
    _core.FORM_VEC3: Vec3, _core.FORM_STRUCT: Struct, _core.FORM_ARRAY: Array,
    _core.FORM_LIST: List, _core.FORM_MAP: Map,
}


class FieldLayout(NamedTuple):
    offset: int
    tag: str | None
    role: int


class Layout(NamedTuple):
    """@fields has inherited ones too. @lineage has the type's name, and those of its ancestors."""

    lineage: list[str]
    flags: int
    fields: dict[str, FieldLayout]


class MapCopy(dict[Any, Any]):
    by_stored_key: dict[Key, Any]


class Transaction(threading.local):
    """The nodes that this thread's transaction has changed, each with its children of before.

    @copies has what those were that it has attached.
    """

    changed: dict[Node, dict[Key, Node]] | None = None
    copies: dict[Node, Any]


class Values:
    """What a zone keeps for its values."""

    def __init__(self, zone: Zone, client: _core.Client):
        self.client = client
        self.zone = zone
        self.defaults: dict[str, dict[str, Any]] = {}
        self.transaction = Transaction()
        self.timeout: float | None = None
        self.roots = WeakNodes()
        self.layouts: dict[int, Layout] = {}
        self.enums: dict[int, Any] = {}

    def layout(self, type_id: int) -> Layout:
        if type_id not in self.layouts:
            name, _, parent, flags, own = self.client.describe(type_id)
            base = self.layout(parent) if parent else Layout([], 0, {})
            fields = {name: FieldLayout(offset, tag, role) for name, _, offset, tag, role in own}
            self.layouts[type_id] = Layout([name] + base.lineage, flags, base.fields | fields)
        return self.layouts[type_id]

    def shape(self, place: Place) -> Shape:
        shape = place.shape()
        if shape is None:
            raise gone()
        if shape[0] == _core.FORM_STRUCT and not shape[4] and place.kind().rstrip('"')[-2:] == "[]":
            return (_core.FORM_ARRAY, *shape[1:])
        return shape

    def kind(self, place: Place) -> str:
        return place.kind() if self.shape(place)[0] else "an object with no type"

    def unwrap(self, place: Place, shape: Shape | None, key: object) -> tuple[Place, Shape | None]:
        """Go through any optionals. An empty one has no shape."""
        if shape is None:
            raise KeyError(key)
        while shape and shape[:2] == (_core.FORM_STRUCT, _core.ROLE_OPTIONAL):
            place = place.child(None)
            shape = place.shape()
        return place, shape

    def view(self, node: Node, role: int) -> Any:
        if role >= _core.ROLE_MUTEX:
            return Lock(node, node.place)
        return VIEWS[node.form](node, node.place)

    def object_of(self, ref: int) -> Any:
        if not ref:
            return None
        place = self.client.place(ref)
        node = self.roots.get((ref, place.type))
        if node is None:
            shape = self.shape(place) if place.type > 0 else (0, 0, 0, 0, 0)
            node = self.roots.add((ref, place.type), Node(self, None, place, place, shape))
        if node.form == _core.FORM_ARRAY:
            return ObjectArray(node, node.place)
        return Object(node, node.place)

    def root_of(self, value: Any) -> Node:
        node: Node = _core.node_of(value)
        if node.outer or not node.place.ref:
            raise TypeError("that is a part of an object, and not a whole one")
        return node

    def handle_of(self, value: Any) -> int:
        """Of an object of this zone, which lives."""
        node = self.root_of(value)
        if node.values is not self:
            raise OSError(errno.EXDEV, "that object is of another zone")
        return node.place.handle()

    def enum_of(self, place: Place, shape: Shape) -> Any:
        """The names that Python keeps for itself are left as numbers."""
        if shape[3] not in self.enums:
            flat, is_flags = place.enumerators(), shape[1] == _core.ROLE_FLAGS
            members = tuple((name, number % 256**shape[4] if is_flags else number)
                            for name, number in zip(flat[::2], flat[1::2])
                            if name != "mro" and not (name[0] == name[-1] == "_"))
            label = place.kind().partition(":")[0]
            self.enums[shape[3]] = enum_class(label, members, is_flags) if members else int
        return self.enums[shape[3]]

    def link_from(self, form: int, number: int) -> Any:
        if form == _core.FORM_FUNCTION:
            return Symbol(self, number) if number else None
        if form == _core.FORM_HANDLE and number:
            ref = self.client.object_around(number)
            return self.object_of(ref) if ref & HANDLE_MASK == number else number
        return self.object_of(number)

    def link_to(self, form: int, value: Any, kind: str = "handle") -> int:
        if value is None:
            return 0
        if form == _core.FORM_FUNCTION:
            if not isinstance(value, Symbol):
                raise TypeError("a function has to be what zone.import_() gives, or None")
            return value.number_in(self)
        if form == _core.FORM_HANDLE and isinstance(value, int):
            return unsigned(value, "a handle")

        node: Node = self.root_of(value) if form == _core.FORM_REF else _core.node_of(value)
        link = node.place.ref if form == _core.FORM_REF else node.place.handle()
        if node.values is self:
            return link
        kind = "ref" if form == _core.FORM_REF else kind if kind.startswith("handle") else "handle"
        return self.client.translate(node.values.client, kind, link)

    def read_scalar(self, place: Place, shape: Shape) -> Any:
        value = place.read()
        if shape[0] == _core.FORM_BYTES:
            return decode(value)
        if shape[0] > _core.FORM_BYTES:
            return self.link_from(shape[0], value)
        if shape[1] in (_core.ROLE_ENUM, _core.ROLE_FLAGS):
            try:
                return self.enum_of(place, shape)(value)
            except ValueError:
                pass
        return value

    def write_scalar(self, place: Place, shape: Shape, value: Any) -> None:
        if shape[0] == _core.FORM_BYTES:
            value = encode(value)
        elif shape[0] > _core.FORM_BYTES:
            is_foreign = isinstance(value, View) and _core.node_of(value).values is not self
            value = self.link_to(shape[0], value, place.kind() if is_foreign else "handle")
        elif shape[1] in (_core.ROLE_ENUM, _core.ROLE_FLAGS):
            # Another zone or the script itself may number it differently.
            if isinstance(value, enum.Enum) and not isinstance(value, self.enum_of(place, shape)):
                value = value.name or value.value
            elif isinstance(value, (list, tuple, Set)):
                value = "|".join(str(getattr(name, "name", name)) for name in value) or 0
        place.write(value)

    def key_from(self, map_place: Place, stored: int | bytes) -> Any:
        """A struct is a tuple, so that it can be a key in Python too."""
        content = stored if isinstance(stored, bytes) else (stored % 2**64).to_bytes(8, "little")
        key = map_place.key(content)
        return decode(content) if key is None else frozen(self.copy(key))

    def key_to(self, map_place: Place, value: Any) -> Key:
        key = map_place.key()
        if key is None:
            return encode(value)
        self.fill(key, self.plain(value))
        stored: Key = key.read()
        return stored if isinstance(stored, bytes) else int(stored)

    def copy(self, place: Place) -> Any:
        """It leaves locks out."""
        place, shape = self.unwrap(place, self.shape(place), None)
        if shape is None or shape[0] < _core.FORM_VEC3:
            return self.read_scalar(place, shape) if shape and shape[0] else None
        if shape[0] == _core.FORM_VEC3:
            return Point(place.read())
        if shape[0] == _core.FORM_STRUCT:
            return self.copy_struct(place, map(decode, place.keys()))
        if shape[0] != _core.FORM_MAP:
            return [self.copy(place.child(index)) for index in range(place.length())]

        keys = {stored: self.key_from(place, stored) for stored in place.keys()}
        copy = MapCopy((key, self.copy(place.child(stored))) for stored, key in keys.items())
        copy.by_stored_key = keys
        return copy

    def copy_struct(self, place: Place, names: Iterable[str]) -> Record:
        parts = ((name, place.child(name)) for name in names)
        record = Record((name, self.copy(part)) for name, part in parts
                        if (shape := part.shape()) and shape[1] < _core.ROLE_MUTEX)
        if gaps := place.gaps():
            record._gaps = (place.kind(), gaps)
        return record

    def try_copy(self, place: Place) -> Any:
        return self.copy(place) if place.shape() else None

    def plain(self, value: Any) -> Any:
        """A copy that lasts while its source is overwritten. An object in it stays a link."""
        if isinstance(value, View):
            node = _core.node_of(value)
            if node.copy is not None:
                return node.copy
            return copy_of(value) if node.outer else value
        if value is None or isinstance(value, (int, float, str, bytes, bytearray, Set, enum.Enum)):
            return value
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Record):
            record = Record((key, self.plain(item)) for key, item in dict.items(value))
            if gaps := getattr(value, "_gaps", None):
                record._gaps = gaps
            return record
        if isinstance(value, Mapping):
            return {key: self.plain(item) for key, item in value.items()}
        return [self.plain(item) for item in value] if isinstance(value, Iterable) else value

    def replace(self, place: Place, plain: Any) -> None:
        """The old value waits in private memory, in case the new one does not fit."""
        if isinstance(plain, View) and self.shape(place)[1] != _core.ROLE_OPTIONAL:
            plain = copy_of(plain)
        old = place.take()
        try:
            self.fill(place, plain)
        except BaseException:
            place.clear()
            place.put_back(old)
            raise
        finally:
            old.clear()

    def fill(self, place: Place, plain: Any) -> None:
        """The value is all zeros."""
        shape = self.shape(place)
        form = shape[0]
        if shape[1] >= _core.ROLE_MUTEX:
            return
        if form < _core.FORM_VEC3:
            return self.write_scalar(place, shape, plain)
        if form == _core.FORM_STRUCT and shape[1] == _core.ROLE_OPTIONAL:
            if plain is not None:
                place.engage()
                self.fill(place.child(None), plain)
            return
        if isinstance(plain, View):
            plain = copy_of(plain)

        if form == _core.FORM_STRUCT:
            self.fill_struct(place, self.layout(shape[2]), plain)
        elif form == _core.FORM_MAP and isinstance(plain, dict):
            self.fill_map(place, plain)
        elif form == _core.FORM_VEC3 and isinstance(plain, dict) and plain.keys() <= AXES.keys():
            self.fill_sequence(place, form, [plain.get(axis, 0) for axis in AXES])
        elif form != _core.FORM_MAP and isinstance(plain, (list, bytes, bytearray)):
            self.fill_sequence(place, form, list(plain))
        else:
            raise TypeError(f"{place.kind()} cannot take {type(plain).__name__}")

    def fill_part(self, outer: Place, key: Key, plain: Any) -> None:
        try:
            self.fill(outer.child(key), plain)
        except (TypeError, OverflowError, OSError) as error:
            error.add_note(f"at {key!r}")
            raise

    def fill_sequence(self, place: Place, form: int, items: list[Any]) -> None:
        if form == _core.FORM_LIST:
            place.resize(len(items))
        elif len(items) > place.length() or form == _core.FORM_VEC3 and len(items) < len(AXES):
            raise TypeError(f"{place.kind()} cannot take {len(items)} elements")
        for index, item in enumerate(items):
            self.fill_part(place, index, item)
        for index in range(len(items), place.length()):
            self.give_defaults(place.child(index))

    def fill_map(self, place: Place, items: dict[Any, Any]) -> None:
        for given, item in dict.items(items):
            key = self.key_to(place, given)
            if place.child(key).shape():
                raise TypeError(f"{given!r} is given twice, by two keys that mean the same")
            place.add(key)
            self.fill_part(place, key, item)

    def fill_struct(self, place: Place, layout: Layout, plain: Any) -> None:
        """The order is the type's, and not the script's, since it shows in the handles."""
        if isinstance(plain, list) and len(plain) <= len(layout.fields):
            plain = dict(zip(layout.fields, plain))
        if not isinstance(plain, dict):
            raise TypeError(f"{place.kind()} cannot take that {type(plain).__name__}")
        if unknown := dict.keys(plain) - layout.fields.keys():
            raise TypeError(f"{place.kind()} has no field {min(map(repr, unknown))}")

        defaults = {name: default for type_name in layout.lineage
                    for name, default in self.defaults.get(type_name, {}).items()}
        for name in sorted(layout.fields, key=lambda name: bool(layout.fields[name].tag)):
            is_selected = not layout.fields[name].tag or place.child(name).shape()
            if name in plain and not is_selected and plain[name] is not None:
                raise TypeError(f"'{name}' is in a union whose tag does not select it")
            if is_selected and (name in plain or name in defaults):
                self.fill_part(place, name, plain[name] if name in plain else defaults[name])
            elif is_selected and layout.flags & _core.HAS_DEFAULTS:
                self.give_defaults(place.child(name))
        kind, gaps = getattr(plain, "_gaps", ("", b""))
        if gaps and kind == place.kind():
            place.write_gaps(gaps)

    def give_defaults(self, place: Place) -> None:
        form, role, type_id, _, _ = self.shape(place)
        if form in (_core.FORM_STRUCT, _core.FORM_ARRAY) and type_id and not role:
            if self.layout(type_id).flags & _core.HAS_DEFAULTS:
                self.fill(place, [])

    def note_change(self, node: Node) -> None:
        changed = self.transaction.changed
        if changed is not None and node not in changed:
            changed[node] = node.held()

    def note_copy(self, node: Node) -> None:
        if self.transaction.changed is not None:
            self.transaction.copies.setdefault(node, node.copy)

    def follow_transaction(self, event: str) -> None:
        """At the end, the extension holds one_at_a_time."""
        changed = self.transaction.changed
        self.transaction.changed = {} if event == "begin" else None
        if event == "rollback" and changed:
            roll_back(changed, self.transaction.copies)
        self.transaction.copies = {}
