# SPDX-License-Identifier: MIT
"""An open zone."""
from __future__ import annotations

import contextlib
import enum
import errno
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from multiprocessing import reduction, resource_sharer
from typing import Any, NamedTuple

from . import _core, _link
from ._node import Key
from ._plain import decode, encode, milliseconds, unsigned
from ._port import Port, find_proxy
from ._values import Values
from ._views import Lock, copy_of, node_of

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Names = Iterable[str] | Mapping[str, int] | type[enum.Enum]
BACKENDS = {_core.MODULE: "module", _core.KEEPER: "keeper", _core.LOCAL: "local"}

# By what a pickle calls each, so that objects that come back from a worker are this process's own.
zones: weakref.WeakValueDictionary[bytes, Zone] = weakref.WeakValueDictionary()


class Field(NamedTuple):
    """With no @offset, it lies where a C compiler would put it."""

    name: str
    kind: str
    default: Any = None
    offset: int | None = None


class Type(NamedTuple):
    """What Zone.define() takes."""

    name: str
    fields: list[Field]
    extends: str | None
    size: int
    padding: bool


class Zone:
    """See open(), load() and Documentation/python.rst. Timeouts are in seconds."""

    def __init__(self, client: _core.Client):
        self._client = client
        self._values = Values(self, client)
        self._token = os.urandom(16)
        zones[self._token] = self

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Zone:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _about(self) -> tuple[int, int, int]:
        about = self._client.about()
        if about is None:
            raise OSError(errno.EBADF, "the zone is closed")
        return about

    def client_id(self) -> int:
        return self._about()[0]

    def backend(self) -> str | None:
        """A snapshot has none."""
        return BACKENDS.get(self._about()[1])

    def share(self, *, readonly: bool = False) -> int:
        """A descriptor for open_fd(), which the caller closes."""
        return self._client.share(_core.RDONLY if readonly else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a zone and its objects go only through multiprocessing; use zone.copy()")

    def define(self, name: str, fields: Mapping[str, str] | Iterable[tuple[Any, ...]], *,
               extends: str | None = None, size: int = 0, padding: bool = False) -> str:
        """Add a type, or confirm that the zone has the same one."""
        listed = [Field(*field) for field in
                  (fields.items() if isinstance(fields, Mapping) else fields)]
        defaults = {field.name: self._values.plain(field.default)
                    for field in listed if field.default is not None}
        parent = self._type_id(extends) if extends else 0
        inherits = any(self._values.defaults.get(other) is not None for other in
                       [extends or "", *(field.kind.partition("[")[0] for field in listed)])
        specs = tuple((field.name, field.kind,
                       _core.AUTO if field.offset is None else unsigned(field.offset, "an offset"))
                      for field in listed)
        self._client.define(name, specs, unsigned(size, "a size"), parent,
                            padding * _core.WHOLE | bool(defaults or inherits) * _core.HAS_DEFAULTS)
        self._values.layouts.clear()
        if defaults or inherits:
            self._values.defaults[name] = defaults
        return name

    def _define_enum(self, name: str, names: Names, kind: str, flags: int) -> None:
        if isinstance(names, type):
            names = {key: member.value for key, member in names.__members__.items()}
        if not isinstance(names, Mapping):
            names = {key: 1 << index if flags else index for index, key in enumerate(names)}
        if not all(-2**63 <= number < 2**64 for number in names.values()):
            raise OverflowError("an enumerator has at most 64 bits")
        self._client.define_enum(name, kind, flags, tuple(names.items()))

    def enum(self, name: str, names: Names, kind: str = "i32") -> None:
        self._define_enum(name, names, kind, 0)

    def flags(self, name: str, names: Names, kind: str = "u32") -> None:
        self._define_enum(name, names, kind, _core.ENUM_FLAGS)

    def _type_id(self, name: str) -> int:
        with missing_is_key_error(name):
            return self._client.find_type(name)

    def type(self, name: str) -> Type:
        name, size, parent, flags, fields = self._client.describe(self._type_id(name))
        return Type(name, [Field(key, kind, None, offset) for key, kind, offset, _, _ in fields],
                    self._client.describe(parent)[0] if parent else None, size,
                    bool(flags & _core.WHOLE))

    def type_of(self, object: Any) -> str | None:
        self._values.handle_of(object)
        type_id = node_of(object).place.type
        return self._client.describe(type_id)[0] if 0 < type_id <= _core.TYPE_MAX else None

    def _new(self, type: str, count: int, values: Any, owned: bool, arena: int | None) -> Any:
        """It is this client's until it is whole, so that no kill can leave half of it."""
        plain = self._values.plain(values)
        ref = self._client.alloc(self._type_id(type), count, _core.OWNED)
        try:
            object = self._values.object_of(ref)
            if count:
                self._values.fill(node_of(object).place, plain)
            if arena is not None or not owned:
                self.move(object, arena)
        except BaseException:
            self._client.free(ref)
            raise
        return object

    def new(self, type: str, values: Any = None, *, owned: bool = False,
            arena: int | None = None) -> Any:
        return self._new(type, -1, {} if values is None else values, owned, arena)

    def new_array(self, type: str, count: int, *, owned: bool = False,
                  arena: int | None = None) -> Any:
        return self._new(type, unsigned(count, "a count"), [], owned, arena)

    def free(self, object: Any) -> None:
        self._values.handle_of(object)
        self._client.free(node_of(object).place.ref)

    def alive(self, object: Any) -> bool:
        try:
            return object is not None and bool(self._values.handle_of(object))
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return False

    def new_arena(self, *, transient: bool = False) -> int:
        return self._client.new_arena(_core.TRANSIENT if transient else 0)

    def free_arena(self, arena: int) -> None:
        self._client.free_arena(unsigned(arena, "an arena"))

    def move(self, object: Any, arena: int | None) -> None:
        """None takes it out of its arena."""
        self._client.give(self._values.handle_of(object), unsigned(arena or 0, "an arena"))

    def owner(self, object: Any) -> int | None:
        return self._client.owner(self._values.handle_of(object)) or None

    def objects(self, type: str | None = None) -> Iterator[Any]:
        """Those that there are now, less any that is freed before its turn."""
        refs = self._client.objects(self._type_id(type) if type else 0)
        return filter(self.alive, map(self._values.object_of, refs))

    def publish(self, name: str, object: Any) -> None:
        self._client.publish(name, self._values.handle_of(object))

    def unpublish(self, name: str) -> None:
        with missing_is_key_error(name):
            self._client.publish(name, 0)

    def names(self) -> dict[str, Any]:
        flat = self._client.names()
        return {decode(name): self._values.object_of(ref)
                for name, ref in zip(flat[::2], flat[1::2]) if ref}

    def find(self, name: str) -> Any:
        with missing_is_key_error(name):
            return self._values.object_of(self._client.find(name))

    def wait(self, name: str, timeout: float | None = None) -> Any:
        return self._values.object_of(self._client.wait(name, milliseconds(timeout)))

    def find_or_create(self, name: str, type: str, values: Any = None) -> Any:
        plain = self._values.plain({} if values is None else values)
        return self._values.object_of(self._client.find_or_create(
            name, self._type_id(type),
            lambda ref: self._values.fill(self._client.place(ref), plain)))

    def _place(self, value: Any, key: Key | None) -> _core.Place:
        node = node_of(value)
        if node.values is not self._values:
            raise OSError(errno.EXDEV, "that value is of another zone")
        if key is not None and node.place.child(key).shape() is None:
            raise KeyError(key)
        return node.place if key is None else node.place.child(key)

    def handle(self, value: Any, key: str | int | None = None) -> int:
        """Of an object or a part of one, or of its field or element."""
        return self._place(value, key).handle()

    def object(self, handle: int) -> Any:
        """The one that starts there, or None."""
        found = self._values.link_from(_core.FORM_HANDLE, unsigned(handle, "a handle"))
        return None if isinstance(found, int) else found

    def _locate(self, handle: int, kind: str | None) -> tuple[Any, Key]:
        """The innermost part that starts at a handle, or one of that kind: its holder and key."""
        outer = self._values.object_of(self._client.object_around(unsigned(handle, "a handle")))
        while outer is not None and (key := node_of(outer).place.seek(handle)) is not None:
            key = decode(key) if isinstance(key, bytes) else key
            part = node_of(outer).place.child(key)
            form, role, _, _, _ = self._values.shape(part)
            is_whole = not _core.FORM_VEC3 <= form < _core.FORM_LIST or role >= _core.ROLE_OPTIONAL
            if part.handle() == handle and (is_whole or part.kind() == kind):
                return outer, key
            outer = None if is_whole else node_of(outer).get(key)
        raise KeyError(f"no field or element starts at {handle:#x}")

    def get(self, handle: int, kind: str | None = None) -> Any:
        outer, key = self._locate(handle, kind)
        return node_of(outer).get(key)

    def set(self, handle: int, value: Any, kind: str | None = None) -> None:
        outer, key = self._locate(handle, kind)
        node_of(outer).set(key, value)

    def copy(self, value: Any) -> Any:
        """Lists, dictionaries and records that belong to no zone. Links in them stay links."""
        return copy_of(value)

    def lock(self, mutex: Any, field: str | None = None, *, timeout: float | None = None,
             repair: Callable[[], Any] | None = None) -> _core.Guard:
        """For "with". If its last holder has died, that raises until a @repair has returned."""
        def after_death(_: str) -> None:
            if repair is None:
                raise OSError(errno.EOWNERDEAD, "the mutex's last holder has died, so what it "
                              "guards may be half changed: give lock() a function that repairs")
            repair()

        return self._place(mutex, field).guard(False, milliseconds(timeout), after_death)

    def transaction(self, lock: Lock, *, timeout: float | None = None) -> _core.Guard:
        """For "with". An exception, or a kill, undoes all that the thread has changed in it."""
        return self._place(lock, None).guard(True, milliseconds(timeout),
                                             self._values.follow_transaction)

    def save(self, path: Path, *, label: str | bytes = b"", timeout: float | None = 1) -> None:
        self._client.save(os.fsencode(path), encode(label), milliseconds(timeout) or 1)

    def snapshot(self, old: Zone | None = None) -> Zone:
        """A read-only copy. It takes the memory of an @old one, which that closes."""
        client = _core.Client()
        if old is None:
            client.open_snapshot(self._client)
        else:
            client.open_snapshot(self._client, old._client)
        return Zone(client)

    def restore(self, copy: Zone | Path, *, replay: bool = False,
                timeout: float | None = None) -> None:
        """Give the zone the world of a snapshot, another zone or a save."""
        source = copy._client if isinstance(copy, Zone) else _core.Client()
        if not isinstance(copy, Zone):
            source.open_save(os.fsencode(copy))
        self._client.restore(source, replay * _core.REPLAY, milliseconds(timeout))

    def checksum(self, root: Any = None) -> int:
        return self._client.checksum(0 if root is None else self._values.handle_of(root))

    def changes_since(self, copy: Zone) -> tuple[list[Any], list[Any], list[Any]]:
        """This zone's objects that have been made, freed and changed."""
        with contextlib.ExitStack() as stack:
            before, after = (stack.enter_context(zone.snapshot()) if zone.backend() else zone
                             for zone in (copy, self))
            flat = after._client.changes_since(before._client)
        changes = list(zip(flat[::2], flat[1::2]))
        made, freed, changed = (
            [self._values.object_of(ref) for ref, change in changes if change == it]
            for it in (_core.OBJECT_MADE, _core.OBJECT_FREED, _core.OBJECT_CHANGED))
        return made, freed, changed

    def import_(self, name: str, signature: str | None = None) -> _link.Symbol:
        return _link.Symbol(self._values, self._client.import_(name, signature))

    def unimport(self, name: str) -> None:
        with missing_is_key_error(name):
            self._client.unimport(name)

    def export(self, name: str, signature: str, function: Callable[..., Any]) -> None:
        """Other clients' calls run in serve(), or while this one waits for a call of its own."""
        _link.export(self._values, name, signature, function)

    def export_variable(self, name: str, object: Any, field: str) -> None:
        place = self._place(object, field)
        self._client.export_variable(name, place.kind(), place.handle())

    def withdraw(self, name: str) -> None:
        with missing_is_key_error(name):
            self._client.withdraw(name)

    def link(self) -> None:
        if missing := self._client.link():
            raise OSError(errno.ENOLINK, f"nobody exports {', '.join(map(repr, missing))}")

    def serve(self, timeout: float | None = None) -> bool:
        """Run one call from another client, and say whether there was one."""
        return self._client.serve(milliseconds(timeout))

    def set_timeout(self, timeout: float | None) -> None:
        """Limit the wait of each linked call."""
        self._values.timeout = timeout

    def port(self, name: str) -> Port:
        return Port(self._values, name)

    def mark(self, proxy: Any) -> None:
        """In a host: the state behind a proxy has changed."""
        outer, name = find_proxy(proxy)
        outer.place.child(name).mark()


@contextlib.contextmanager
def missing_is_key_error(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise KeyError(name) from None


def pickle_zone(zone: Zone) -> Any:
    flags = zone._about()[2] & (_core.RDONLY | _core.EXACT)
    fd = zone._client.share(flags & _core.RDONLY)
    try:
        return unpickle_zone, (zone._token, resource_sharer.DupFd(fd), flags, zone._values.defaults)
    finally:
        os.close(fd)


def unpickle_zone(token: bytes, passed: Any, flags: int, defaults: dict[str, Any]) -> Zone:
    zone = zones.get(token)
    if zone and zone._client.about():
        # The sender may have ended by now.
        with contextlib.suppress(OSError, EOFError):
            os.close(passed.detach())
        return zone

    zone = zones[token] = Zone(_core.Client())
    zone._token, zone._values.defaults = token, defaults
    fd = passed.detach()
    try:
        zone._client.open_fd(fd, flags)
    finally:
        os.close(fd)
    return zone


reduction.ForkingPickler.register(Zone, pickle_zone)
