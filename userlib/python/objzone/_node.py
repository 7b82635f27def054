# SPDX-License-Identifier: MIT
"""What stands behind each struct, array and container that a script holds.

Such a value acts as Python's own would. It follows its element when a list shifts, and once it has
been replaced or removed, it goes on as a copy. So a swap, a sort or a pop loses nothing.
"""
from __future__ import annotations

import contextlib
import errno
import functools
import os
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _core
from ._core import Place, View
from ._plain import AXES

if TYPE_CHECKING:
    from ._values import Values

Key = int | str | bytes
Shape = tuple[int, int, int, int, int]
Method = TypeVar("Method", bound=Callable[..., Any])

# What takes several calls is one step to other threads, as it is on Python's own containers.
one_at_a_time = _core.one_at_a_time
os.register_at_fork(before=one_at_a_time.acquire, after_in_parent=one_at_a_time.release,
                    after_in_child=one_at_a_time.release)
os.register_at_fork(after_in_child=_core.disown_transactions)


def reads(method: Method) -> Method:
    @functools.wraps(method)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        with one_at_a_time:
            return method(*args, **keywords)
    return cast(Method, wrapper)


def changes(method: Method) -> Method:
    """For a method of a node or a view. All that could wait for another thread comes first."""
    @functools.wraps(method)
    def wrapper(self: Any, /, *args: Any, **keywords: Any) -> Any:
        given = [list(arg) if isinstance(arg, Iterator) else arg for arg in args]
        (self if isinstance(self, Node) else _core.node_of(self)).place.reach()
        with one_at_a_time:
            return method(self, *given, **keywords)
    return cast(Method, wrapper)


def gone() -> OSError:
    return OSError(errno.ESTALE, "the value is gone: what held it has lost it")


class WeakNodes:
    """A WeakValueDictionary runs Python when a value ends, and would swallow a Ctrl-C then."""

    __slots__ = ("refs",)

    def __init__(self) -> None:
        self.refs: dict[Any, weakref.ref[Node]] = {}

    def get(self, key: Any) -> Node | None:
        ref = self.refs.get(key)
        return ref() if ref else None

    def add(self, key: Any, node: Node) -> Node:
        self.refs[key] = weakref.ref(node, functools.partial(self.refs.pop, key))
        return node


class Node:
    """@step is the part that its outer value has. @place is that, or the value of that optional.

    @twin is the key of the sibling that it was last assigned to, as in the first half of a swap.
    """

    __slots__ = ("values", "outer", "step", "place", "shape", "form", "children", "copy", "twin",
                 "__weakref__")

    def __init__(self, values: Values, outer: Node | None, step: Place, place: Place, shape: Shape):
        self.values = values
        self.outer = outer
        self.step = step
        self.place = place
        self.shape = shape
        self.form = shape[0]
        self.children = WeakNodes()
        self.copy: Any = None
        self.twin: Key | None = None

    def held(self) -> dict[Key, Node]:
        return {key: node for key, ref in self.children.refs.copy().items() if (node := ref())}

    def get(self, key: Key) -> Any:
        """Raises KeyError if there is no such part."""
        with one_at_a_time:
            step = self.place.child(key)
            place, shape = self.values.unwrap(step, step.shape(), key)
            if shape is None or shape[0] < _core.FORM_VEC3 and shape[1] < _core.ROLE_MUTEX:
                return None if shape is None else self.values.read_scalar(place, shape)

            node = self.children.get(key) or self.children.add(
                key, Node(self.values, self, step, place, shape))
            return self.values.view(node, shape[1])

    @changes
    def set(self, key: Key, value: Any) -> None:
        """All or nothing."""
        old = self.children.get(key)
        given = _core.node_of(value) if isinstance(value, View) else None
        if old and given is old:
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

        self.take_in(key, value)
        if given and given.outer is self and given.copy is None:
            given.twin = key
        if old and old.twin is not None and old.copy is not None:
            if self.values.try_copy(self.place.child(old.twin)) == old.copy:
                self.adopt(old.twin, old)

    def take_in(self, key: Key, value: Any) -> None:
        """@value has been stored at @key. What in it had been removed is attached again."""
        if isinstance(value, View):
            self.adopt(key, _core.node_of(value))
        elif isinstance(value, (list, tuple)) and any(isinstance(item, View) for item in value):
            node = _core.node_of(self.get(key))
            for index, item in enumerate(value if node.form >= _core.FORM_ARRAY else ()):
                node.take_in(index, item)

    def adopt(self, key: Key, node: Node) -> None:
        if node.copy is None or node.step is not node.place or self.children.get(key):
            return
        if node.shape == self.place.child(key).shape() and node.step.move(self.place, key):
            self.values.note_change(self)
            self.values.note_copy(node)
            self.children.add(key, node)
            node.outer, node.twin = self, None
            node.attach()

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
        self.regroup(self.held())
        for child in self.held().values():
            child.attach()

    def regroup(self, children: dict[Key, Node]) -> None:
        self.children.refs.clear()
        for key, child in children.items():
            self.children.add(key, child)
            child.step.move(self.place, key)
            child.outer = self

    @contextlib.contextmanager
    def losing(self, *keys: Key) -> Iterator[None]:
        """Around a change that replaces or removes those parts."""
        self.values.note_change(self)
        lost = {key: node for key in keys if (node := self.children.get(key))}
        copies = {key: self.values.try_copy(node.place) for key, node in lost.items()}
        yield
        for key, node in lost.items():
            node.detach(copies[key])
            del self.children.refs[key]

    def shift(self, start: int, by: int) -> None:
        if self.children.refs:
            self.regroup({key + by if isinstance(key, int) and key >= start else key: child
                          for key, child in self.held().items()})


def roll_back(changed: dict[Node, dict[Key, Node]], copies: dict[Node, Any]) -> None:
    """Give each node the children that it had before a transaction. Others were @copies, or new."""
    kept = {child for children in changed.values() for child in children.values()}
    for node, children in reversed(changed.items()):
        for child in node.held().values():
            if child not in kept:
                child.detach(copies.get(child))
        node.regroup(children)
        for child in children.values():
            child.attach()
