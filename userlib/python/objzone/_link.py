# SPDX-License-Identifier: MIT
"""Functions and variables by name."""
from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _core
from ._plain import Point, decode, encode, milliseconds

if TYPE_CHECKING:
    from ._values import Values

LINKS = {"handle": _core.FORM_HANDLE, "ref": _core.FORM_REF, "function": _core.FORM_FUNCTION}


def split(signature: str) -> tuple[str, list[str]]:
    """It is in the library's own spelling."""
    result, _, args = signature.rstrip(")").partition("(")
    return result, args.split(", ") if args else []


def from_call(values: Values, kind: str, raw: Any) -> Any:
    if kind in LINKS:
        return values.link_from(LINKS[kind], raw)
    if kind == "string" and raw is not None:
        return decode(raw)
    return Point(raw) if kind == "vec3" else raw


def to_call(values: Values, kind: str, value: Any) -> Any:
    if kind in LINKS:
        return values.link_to(LINKS[kind], value)
    return encode(value) if kind == "string" else tuple(value) if kind == "vec3" else value


def export(values: Values, name: str, signature: str, function: Callable[..., Any]) -> None:
    if not callable(function):
        raise TypeError(f"{function!r} cannot be called")
    # The library spells a signature once it has the symbol.
    known: list[tuple[str, list[str]]] = []
    # The collector cannot see that the client keeps this function.
    weak_values = weakref.ref(values)

    def run(args: list[Any]) -> Any:
        values = weak_values()
        assert values
        if not known:
            known.append(split(values.client.symbol(values.client.find_symbol(name))[1]))
        result, kinds = known[0]
        return to_call(values, result, function(*map(from_call, [values] * len(args), kinds, args)))

    values.client.export(name, signature, run)


class Symbol:
    """A function, which is called as any other, or a variable, which has a value."""

    __slots__ = ("_values", "id", "name", "signature")

    def __init__(self, values: Values, number: int):
        self._values = values
        self.id = number
        self.name, self.signature, _, _ = values.client.symbol(number)

    @property
    def bound(self) -> bool:
        return self._values.client.symbol(self.id)[3] > 0

    @property
    def value(self) -> Any:
        return self._values.zone.get(self._values.client.variable(self.id), self.signature)

    @value.setter
    def value(self, value: Any) -> None:
        self._values.zone.set(self._values.client.variable(self.id), value, self.signature)

    def number_in(self, values: Values) -> int:
        """Each zone numbers its own symbols."""
        if values is self._values:
            return self.id
        return values.client.import_(self.name, self.signature)

    def __call__(self, *args: Any) -> Any:
        values = self._values
        result, kinds = split(self.signature)
        if len(args) != len(kinds):
            raise TypeError(f"{self.name} takes {len(kinds)} arguments, and not {len(args)}")
        raw = tuple(to_call(values, kind, arg) for kind, arg in zip(kinds, args))
        return from_call(values, result,
                         values.client.call(self.id, raw, milliseconds(values.timeout)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.signature}>"
