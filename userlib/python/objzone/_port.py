# SPDX-License-Identifier: MIT
"""Calls between processes, and the proxies that a host fills."""
from __future__ import annotations

import array
import errno
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _core
from ._node import Node
from ._plain import Record, milliseconds, unsigned
from ._values import Values
from ._views import Lock, node_of

PROXY_SIZE = 16


class Message(NamedTuple):
    """A request or a reply. A request has the @call that its reply is for."""

    op: int
    data: bytes
    object: Any
    sender: int
    call: int


def find_proxy(value: Any) -> tuple[Node, str]:
    """The struct and the field, from either."""
    node = node_of(value)
    outer = node.outer if isinstance(value, Lock) and node.outer else node
    form, _, type_id, _, _ = outer.values.shape(outer.place)
    fields = outer.values.layout(type_id).fields if form == _core.FORM_STRUCT else {}
    names = [name for name, field in fields.items() if field.role == _core.ROLE_PROXY
             and (outer is node or outer.held().get(name) is node)]
    if len(names) != 1:
        raise TypeError("that has to be a field of kind proxy, or a struct that has just one")
    return outer, names[0]


class Port:
    """A named queue of calls. See Zone.port()."""

    def __init__(self, values: Values, name: str):
        self._values = values
        self._client = values.client
        self.name = name

    def _pack(self, op: int, data: bytes, object: Any) -> tuple[int, bytes, int, int]:
        handle = 0 if object is None else self._values.handle_of(object)
        return unsigned(op, "an op"), bytes(memoryview(data)), handle, 0

    def _unpack(self, message: tuple[int, bytes, int, int], call: int) -> Message:
        op, data, handle, sender = message
        return Message(op, data, self._values.link_from(_core.FORM_HANDLE, handle), sender, call)

    def call(self, op: int, data: bytes = b"", object: Any = None, *,
             timeout: float | None = None) -> Message:
        request = self._pack(op, data, object)
        return self._unpack(self._client.port_call(self.name, request, milliseconds(timeout)), 0)

    def read(self, proxy: Any, *, timeout: float | None = None) -> Record:
        """A copy of the fields that follow a proxy, which the host first fills if need be."""
        outer, name = find_proxy(proxy)
        _, _, type_id, _, end = self._values.shape(outer.place)
        fields = outer.values.layout(type_id).fields
        start = fields[name].offset + PROXY_SIZE
        end = min([end] + [field.offset for field in fields.values()
                           if field.offset >= start and field.role >= _core.ROLE_MUTEX])
        copy = self._client.port_read(self.name, outer.place.child(name), end - start,
                                      milliseconds(timeout))
        return self._values.copy_struct(
            copy, [name for name, field in fields.items() if start <= field.offset < end])

    def refresh(self, proxies: Iterable[Any], *, timeout: float | None = None) -> None:
        """Have the host fill many, in one call."""
        found = list(map(find_proxy, proxies))
        if any(outer.values is not self._values for outer, _ in found):
            raise OSError(errno.EXDEV, "a proxy is of another zone")
        handles = array.array("I", [outer.place.child(name).handle() for outer, name in found])
        self._client.port_refresh(self.name, handles.tobytes(), milliseconds(timeout))

    def serve(self) -> None:
        self._client.port_serve(self.name, True)

    def stop(self) -> None:
        self._client.port_serve(self.name, False)

    def receive(self, *, fill: Callable[[Any], object] | None = None,
                timeout: float | None = None) -> Message | None:
        """Take one call. A refresh gives None, once @fill has had each struct that is dirty."""
        call, message = self._client.port_receive(self.name, milliseconds(timeout))
        if message[0] != _core.OP_REFRESH:
            return self._unpack(message, call)

        def fill_proxy(handle: int) -> None:
            if fill is None:
                raise OSError(errno.ENOTSUP, "the host fills no proxies")
            fill(self._values.zone._locate(handle, "proxy")[0])

        self._client.port_answer(self.name, call, message, fill_proxy)
        return None

    def reply(self, request: Message, op: int = 0, data: bytes = b"", object: Any = None) -> None:
        self._client.port_reply(self.name, request.call, self._pack(op, data, object))
