# SPDX-License-Identifier: MIT
"""What stands behind each struct, array and container that a script holds.

Such a value acts as Python's own would. It follows its element when a list shifts, and once it has
been replaced or removed, it goes on as a copy. So a swap, a sort or a pop loses nothing.
"""
from __future__ import annotations

import contextlib
import errno
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _core
from ._core import Place, View
from ._plain import AXES

if TYPE_CHECKING:
    from ._values import Values

Key = int | str | bytes
Shape = tuple[int, int, int, int, int]


def gone() -> OSError:
    return OSError(errno.ESTALE, "the value is gone: what held it has lost it")


class Node:
    """@step is the part that its outer value has. @place is that, or the value of that optional."""

    __slots__ = ("values", "outer", "step", "place", "form", "children", "copy", "__weakref__")

    def __init__(self, values: Values, outer: Node | None, step: Place, place: Place, form: int):
        self.values = values
        self.outer = outer
        self.step = step
        self.place = place
        self.form = form
        self.children: weakref.WeakValueDictionary[Key, Node] | None = None
        self.copy: Any = None

    def held(self) -> dict[Key, Node]:
        return dict(self.children) if self.children else {}

    def get(self, key: Key) -> Any:
        """Raises KeyError if there is no such part."""
        step = self.place.child(key)
        place, shape = self.values.unwrap(step, step.shape(), key)
        if shape is None or shape[0] < _core.FORM_VEC3 and shape[1] < _core.ROLE_MUTEX:
            return None if shape is None else self.values.read_scalar(place, shape)

        if self.children is None:
            self.children = weakref.WeakValueDictionary()
        node = self.children.get(key)
        if node is None:
            node = self.children[key] = Node(self.values, self, step, place, shape[0])
        return self.values.view(node, shape[1])

    def set(self, key: Key, value: Any) -> None:
        """All or nothing."""
        if self.children and isinstance(value, View):
            if _core.node_of(value) is self.children.get(key):
                return
        step = self.place.child(key)
        shape = step.shape()
        if shape is None:
            raise KeyError(key)
        if shape[1] >= _core.ROLE_MUTEX:
            raise TypeError("a lock cannot be assigned")
        if shape[0] < _core.FORM_VEC3:
            return self.values.write_scalar(step, shape, value)
        plain = self.values.plain(value)
        with self.losing(key):
            self.values.replace(step, plain)

    def get_field(self, name: str) -> Any:
        """For the extension, as is the next."""
        if self.copy is not None and not name.startswith("__"):
            return getattr(self.copy, name)
        key = self.key_of_field(name)
        try:
            return self.get(key)
        except KeyError:
            return None

    def set_field(self, name: str, value: Any) -> None:
        if self.copy is not None:
            return setattr(self.copy, name, value)
        key = self.key_of_field(name)
        if self.place.child(key).shape() is None:
            raise TypeError(f"'{name}' is in a union whose tag does not select it: set that first")
        self.set(key, value)

    def key_of_field(self, name: str) -> Key:
        if self.form == _core.FORM_VEC3 and name in AXES:
            return AXES[name]
        if not name.startswith("__") and self.form in (0, _core.FORM_STRUCT):
            shape = self.values.shape(self.place)
            if shape[0] and name in self.values.layout(shape[2]).fields:
                return name
            raise AttributeError(f"{self.values.kind(self.place)} has no field '{name}'")
        raise AttributeError(name)

    def detach(self, copy: Any) -> None:
        """With no copy, it is just gone."""
        self.copy = copy
        self.step.is_detached = self.place.is_detached = True
        for key, child in self.held().items():
            child.detach(None if copy is None else self.part_of_copy(key))

    def part_of_copy(self, key: Key) -> Any:
        try:
            return self.copy[self.copy.by_stored_key[key] if self.form == _core.FORM_MAP else key]
        except LookupError:
            return None

    def attach(self) -> None:
        self.copy = None
        self.step.is_detached = self.place.is_detached = False
        for child in self.held().values():
            child.attach()

    def regroup(self, children: dict[Key, Node]) -> None:
        for key, child in children.items():
            child.step.move(key)
        self.children = weakref.WeakValueDictionary(children)

    @contextlib.contextmanager
    def losing(self, *keys: Key) -> Iterator[None]:
        """Around a change that replaces or removes those parts."""
        self.values.note_change(self)
        lost = {key: node for key in keys if self.children and (node := self.children.get(key))}
        copies = {key: self.values.try_copy(node.place) for key, node in lost.items()}
        yield
        for key, node in lost.items():
            node.detach(copies[key])
            if self.children:
                del self.children[key]

    def shift(self, start: int, by: int) -> None:
        if self.children:
            self.regroup({key + by if isinstance(key, int) and key >= start else key: child
                          for key, child in self.held().items()})

    def roll_back(self, children: dict[Key, Node]) -> None:
        """@children are those that it had before the transaction's first change."""
        kept = {id(child) for child in children.values()}
        for child in self.held().values():
            if id(child) not in kept:
                child.detach(None)
        self.regroup(children)
        for child in children.values():
            child.attach()
