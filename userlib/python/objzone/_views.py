# SPDX-License-Identifier: MIT
"""The classes of what scripts hold. None has state: see _node.py."""
from __future__ import annotations

import contextlib
import copy
import importlib
import operator
from collections.abc import Callable, Iterable, Iterator, MutableMapping, MutableSequence, Sequence
from typing import Any, SupportsIndex, cast

from . import _core
from ._core import BufferView, View
from ._node import Key, Node, changes, one_at_a_time, reads
from ._plain import frozen


def node_of(view: object) -> Node:
    node: Node = _core.node_of(view)
    return node


def copy_of(view: object) -> Any:
    """A plain copy of a value, in which links stay links."""
    node = node_of(view)
    with one_at_a_time:
        return node.values.copy(node.place) if node.copy is None else node.values.plain(node.copy)


class Value:
    """It compares, prints and pickles as its copy does."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, View) and not isinstance(other, Object):
            other = copy_of(other)
        if isinstance(other, tuple):
            return bool(frozen(copy_of(self)) == frozen(list(other)))
        return bool(copy_of(self) == other)

    def __repr__(self) -> str:
        try:
            return repr(copy_of(self))
        except OSError as error:
            return f"<{error.strerror}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (copy_of(self),)

    def __deepcopy__(self, memo: object) -> Any:
        return copy_of(self)


class Fields(View):
    """Fields are attributes. Those whose names are no identifiers can be had as keys."""

    __slots__ = ()

    def __getitem__(self, name: str) -> Any:
        if name not in dir(self):
            raise KeyError(name)
        return getattr(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in dir(self):
            raise KeyError(name)
        setattr(self, name, value)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("a struct is no sequence: zone.copy() gives a dictionary of it")

    def __contains__(self, name: str) -> bool:
        return name in dir(self)

    def __dir__(self) -> list[str]:
        node = node_of(self)
        if node.copy is not None:
            return list(node.copy)
        form, _, type_id, _, _ = node.values.shape(node.place)
        return list(node.values.layout(type_id).fields) if form else []


class Struct(Value, Fields):
    """A struct inside an object or a container."""

    __slots__ = ()


class Whole:
    """An object goes to a worker as itself. A copy of that would not be one."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_object, (node_of(self).values.zone, node_of(self).place.ref)

    def __copy__(self) -> Any:
        raise TypeError("copy an object with zone.copy(), or with zone.new(type, object)")

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()


class Object(Whole, Fields):
    """An object. Two are equal if they are the same one, so it can be a key."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Object) and identity(self) == identity(other)

    def __hash__(self) -> int:
        return hash(identity(self))

    def __repr__(self) -> str:
        node = node_of(self)
        try:
            return f"<{node.values.kind(node.place)} at {node.place.handle():#x}>"
        except OSError as error:
            return f"<{error.strerror}>"


def identity(view: object) -> tuple[int, int]:
    return id(node_of(view).values), node_of(view).place.ref


def unpickle_object(zone: Any, ref: int) -> Any:
    return zone._values.object_of(ref)


class Lock(View):
    """A mutex, a transaction's lock or a proxy, for the zone's calls."""

    __slots__ = ()


class Elements(Value, BufferView, Sequence[Any]):
    __slots__ = ()

    __contains__ = reads(Sequence.__contains__)
    count = reads(Sequence.count)
    index = reads(Sequence.index)

    @reads
    def __len__(self) -> int:
        node = node_of(self)
        return node.place.length() if node.copy is None else len(node.copy)

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __array__(self, dtype: Any = None, **options: Any) -> Any:
        """NumPy comes here if it has got no buffer. It must not take a copy for one."""
        with contextlib.suppress(TypeError):
            if node_of(self).copy is None:
                memoryview(cast(bytes, self)).release()
        return importlib.import_module("numpy").array(copy_of(self), dtype)

    def _index(self, index: SupportsIndex) -> int:
        number, length = operator.index(index), len(self)
        if not -length <= number < length:
            raise IndexError(f"there are {length} elements, and so no element {number}")
        return number % length

    @reads
    def __getitem__(self, index: Any) -> Any:
        node = node_of(self)
        if node.copy is not None:
            return node.copy[index]
        if isinstance(index, slice):
            return [node.get(each) for each in range(len(self))[index]]
        return node.get(self._index(index))

    @changes
    def __setitem__(self, index: Any, value: Any) -> None:
        node = node_of(self)
        if node.copy is not None:
            node.copy[index] = value
        elif isinstance(index, slice):
            items, given = copy_of(self), list(map(node.children.get, range(len(self))))
            items[index], given[index] = node.values.plain(value), value
            if node.form != _core.FORM_LIST and len(items) != len(self):
                raise TypeError("an array cannot change its length")
            with node.losing(*node.held()):
                node.values.replace(node.place, items)
            for at, item in enumerate(given):
                node.adopt(at, item) if isinstance(item, Node) else node.take_in(at, item)
        else:
            node.set(self._index(index), value)


class Array(Elements):
    """An array of a fixed length."""

    __slots__ = ()


class ObjectArray(Whole, Array):
    """It equals another object only if it is that one, and else compares as an array does."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Whole):
            return identity(self) == identity(other)
        return super().__eq__(other)

    def __hash__(self) -> int:
        return hash(identity(self))


class Vec3(Elements):
    """It has x, y and z too."""

    __slots__ = ()


class List(Elements, MutableSequence[Any]):
    __slots__ = ()

    @changes
    def insert(self, index: int, value: Any) -> None:
        node = node_of(self)
        if node.copy is not None:
            node.copy.insert(index, value)
            return
        at = slice(index, None).indices(len(self))[0]
        add_part(node, at, value)
        node.shift(at, 1)
        node.take_in(at, value)

    @changes
    def append(self, value: Any) -> None:
        super().append(value)

    @changes
    def pop(self, index: int = -1) -> Any:
        return super().pop(index)

    @changes
    def remove(self, value: Any) -> None:
        super().remove(value)

    @changes
    def extend(self, values: Iterable[Any]) -> None:
        """All or nothing."""
        node, given, length = node_of(self), list(values), len(self)
        items = node.values.plain(given)
        try:
            for item in items:
                self.append(item)
        except BaseException:
            del self[length:]
            raise
        for at, item in enumerate(given if node.copy is None else (), length):
            node.take_in(at, item)

    @changes
    def __delitem__(self, index: Any) -> None:
        node = node_of(self)
        if node.copy is not None:
            del node.copy[index]
            return
        chosen = range(len(self))[index] if isinstance(index, slice) else [self._index(index)]
        if isinstance(chosen, range) and chosen and abs(chosen.step) == 1:
            if max(chosen) == len(self) - 1:
                with node.losing(*(key for key in node.held() if key in chosen)):
                    node.place.resize(min(chosen))
                return
        for at in sorted(chosen, reverse=True):
            with node.losing(at):
                node.place.remove(at)
            node.shift(at, -1)

    @changes
    def clear(self) -> None:
        del self[:]

    @changes
    def sort(self, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        ranks = [key(item) if key else item for item in self]
        self._reorder(sorted(range(len(ranks)), key=ranks.__getitem__, reverse=reverse))

    @changes
    def reverse(self) -> None:
        self._reorder(range(len(self))[::-1])

    def _reorder(self, order: Sequence[int]) -> None:
        node = node_of(self)
        if node.copy is not None:
            node.copy[:] = [node.copy[old] for old in order]
            return
        items, held = copy_of(self), node.held()
        node.values.note_change(node)
        node.values.replace(node.place, [items[old] for old in order])
        node.regroup({new: held[old] for new, old in enumerate(order) if old in held})


def add_part(node: Node, key: Key, value: Any) -> None:
    plain = node.values.plain(value)
    node.values.note_change(node)
    node.place.add(key)
    try:
        node.values.fill(node.place.child(key), plain)
    except BaseException:
        node.place.remove(key)
        raise


class Map(Value, View, MutableMapping[Any, Any]):
    __slots__ = ()

    update = changes(MutableMapping.update)

    @reads
    def __len__(self) -> int:
        node = node_of(self)
        return node.place.length() if node.copy is None else len(node.copy)

    @reads
    def __iter__(self) -> Iterator[Any]:
        """Over the keys that there are now."""
        node = node_of(self)
        if node.copy is not None:
            return iter(node.copy)
        return iter([node.values.key_from(node.place, key) for key in node.place.keys()])

    def _find(self, key: Any) -> Key:
        node = node_of(self)
        try:
            stored = node.values.key_to(node.place, key)
        except (TypeError, OverflowError):
            raise KeyError(key) from None
        if node.place.child(stored).shape() is None:
            raise KeyError(key)
        return stored

    @reads
    def __getitem__(self, key: Any) -> Any:
        node = node_of(self)
        return node.get(self._find(key)) if node.copy is None else node.copy[key]

    @changes
    def __setitem__(self, key: Any, value: Any) -> None:
        node = node_of(self)
        if node.copy is not None:
            node.copy[key] = value
            return
        stored = node.values.key_to(node.place, key)
        if node.place.child(stored).shape():
            node.set(stored, value)
        else:
            add_part(node, stored, value)
            node.take_in(stored, value)

    @changes
    def pop(self, key: Any, *default: Any) -> Any:
        return super().pop(key, *default)

    @changes
    def popitem(self) -> tuple[Any, Any]:
        return super().popitem()

    def __ior__(self, other: Any) -> Map:
        self.update(other)
        return self

    @changes
    def __delitem__(self, key: Any) -> None:
        node = node_of(self)
        if node.copy is not None:
            del node.copy[key]
            return
        stored = self._find(key)
        with node.losing(stored):
            node.place.remove(stored)

    @changes
    def setdefault(self, key: Any, default: Any = None) -> Any:
        """It gives what the map has, so that a change to that is a change to the map."""
        if key not in self:
            self[key] = default
        return self[key]

    @changes
    def clear(self) -> None:
        node = node_of(self)
        if node.copy is not None:
            node.copy.clear()
            return
        with node.losing(*node.held()):
            node.place.clear()
