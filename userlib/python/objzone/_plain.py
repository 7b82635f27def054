# SPDX-License-Identifier: MIT
"""Copies of values, which belong to no zone, and arguments in the library's terms."""
import enum
import functools
import math
import operator
from typing import Any, SupportsIndex

AXES = {"x": 0, "y": 1, "z": 2}
LONGEST_MS = 2**31 - 1


class Record(dict[str, Any]):
    """A copy of a struct. Its fields are keys, and attributes too."""

    __slots__ = ("_gaps",)
    _gaps: tuple[str, bytes]

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in self else super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self:
            self[name] = value
        else:
            super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A field may hide the method that pickle would call."""
        gaps = getattr(self, "_gaps", None)
        return Record, (list(dict.items(self)),), gaps and (None, {"_gaps": gaps})


class Point(list[float]):
    """A copy of a vec3."""

    __slots__ = ()

    def __getattr__(self, name: str) -> float:
        if name not in AXES:
            raise AttributeError(name)
        return self[AXES[name]]

    def __setattr__(self, name: str, value: float) -> None:
        if name not in AXES:
            raise AttributeError(name)
        self[AXES[name]] = value


def decode(text: bytes) -> str:
    """Bytes that are not UTF-8 come back from encode() as they were."""
    return text.decode(errors="surrogateescape")


def encode(text: object) -> bytes:
    if isinstance(text, str):
        return text.encode(errors="surrogateescape")
    if isinstance(text, (bytes, bytearray)):
        return bytes(text)
    raise TypeError(f"that has to be text, and not {type(text).__name__}")


def milliseconds(timeout: float | None) -> int:
    """A negative timeout does not wait, so that a script can pass what is left of its time."""
    if timeout is None or timeout * 1000 > LONGEST_MS:
        return -1
    return max(math.ceil(timeout * 1000), 0)


def unsigned(number: int, what: str, bits: int = 32) -> int:
    """The extension would cut a larger one."""
    if not 0 <= operator.index(number) < 2**bits:
        raise OverflowError(f"{number} cannot be {what}")
    return operator.index(number)


def frozen(plain: Any) -> Any:
    """With tuples for its records and lists."""
    items = dict.values(plain) if isinstance(plain, dict) else plain
    return tuple(map(frozen, items)) if isinstance(plain, (dict, list)) else plain


@functools.cache
def enum_class(label: str, members: tuple[tuple[str, int], ...], is_flags: bool) -> Any:
    """No module has such a class, so its values are pickled with its description."""
    base: Any = enum.IntFlag if is_flags else enum.IntEnum
    made = base(label, members)
    made.__reduce_ex__ = lambda self, _: (enum_value, (label, members, is_flags, int(self)))
    return made


def enum_value(label: str, members: tuple[tuple[str, int], ...], is_flags: bool, value: int) -> Any:
    return enum_class(label, members, is_flags)(value)
