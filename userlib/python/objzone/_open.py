# SPDX-License-Identifier: MIT
"""Opening zones, and loading saves under today's types."""
from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable
from typing import Any

from . import _core
from ._plain import unsigned
from ._views import node_of
from ._zone import Path, Zone

Entry = tuple[str, str | None, str | None]
OPTIONS = {
    "create": _core.CREATE, "exclusive": _core.CREATE | _core.EXCL, "private": _core.PRIVATE,
    "keep": _core.KEEP, "readonly": _core.RDONLY, "commit": _core.COMMIT, "exact": _core.EXACT,
    "anywhere": _core.ANYWHERE, "module": _core.MODULE, "keeper": _core.KEEPER,
    "local_zone": _core.LOCAL,
}


def flags_of(options: dict[str, bool]) -> int:
    flags = 0
    for name, is_on in options.items():
        if name not in OPTIONS:
            raise TypeError(f"there is no option '{name}'; there are {', '.join(OPTIONS)}")
        flags |= OPTIONS[name] if is_on else 0
    return flags


def open(name: str | None = None, *, size: int = 0, address: int = 0, **options: bool) -> Zone:
    """Open or create a zone. With no name, that is the default zone, or a private or local one."""
    client = _core.Client()
    client.open(name, unsigned(size, "a size", 64), flags_of(options),
                unsigned(address, "an address", 64))
    return Zone(client)


def open_fd(fd: int, **options: bool) -> Zone:
    client = _core.Client()
    client.open_fd(fd, flags_of(options))
    return Zone(client)


def remove(name: str | None = None) -> None:
    _core.remove(name)


def label(path: Path) -> bytes:
    """Only the head of the save is read."""
    return _core.label(os.fsencode(path))


def rename(type: str = "", field: str | None = None, *, to: str | None = None,
           swap: str | None = None, handles: bool = True) -> list[Entry]:
    """An entry for load(). With none of the keywords, it allows a loss."""
    if (to is not None) + (swap is not None) + (not handles) > 1 or field and not handles:
        raise TypeError("an entry does one thing")
    if not handles:
        return [(type, "", "")]
    if swap is None:
        return [(type, field, to)]
    if field is None:
        return [(type, None, swap), (swap, None, type), (type, None, type)]
    return [(type, field, swap), (type, swap, field), (type, field, field)]


class Migration:
    """What a hook is given. Its zones close when the load ends."""

    def __init__(self, old: _core.Client, new: _core.Client, schema: Zone):
        self.old = Zone(old)
        self.new = Zone(new)
        self.new._values.defaults = schema._values.defaults

    def migrated(self, old: Any) -> Any:
        """Where an object or a handle of the save has gone, or None."""
        if isinstance(old, int):
            handle = unsigned(old, "a handle")
            return self.new._client.translate(self.old._client, "handle", handle) or None
        return self.new.object(self.new._values.link_to(_core.FORM_HANDLE, old))

    def _give_defaults(self, object: Any) -> None:
        name = self.new.type_of(object) or ""
        if name not in self.new._values.defaults:
            raise OSError(errno.EPROTOTYPE, f"only another client knows the defaults of type "
                          f"'{name}': define it in the schema, or load with defaults=False")
        for field, default in self.new._values.defaults[name].items():
            node_of(object).set(field, default)


def load(path: Path, name: str | None = None, *, size: int = 0, schema: Zone | None = None,
         renames: Iterable[list[Entry]] = (),
         convert: Callable[[Any, Any, Migration], object] | None = None,
         finish: Callable[[Migration], object] | None = None, defaults: bool = True,
         **options: bool) -> Zone:
    """Make a zone of a save. With a @schema, it gets that zone's types."""
    if not isinstance(schema, Zone | None) or isinstance(renames, dict):
        raise TypeError("a schema is a zone that has today's types, and renames is a list of "
                        "what objzone.rename() gives")
    migrations: dict[_core.Client, Migration] = {}

    def run_hook(hook: str, old: _core.Client, new: _core.Client, was: int, handle: int) -> None:
        assert schema
        if new not in migrations:
            migrations[new] = Migration(old, new, schema)
        migration = migrations[new]
        object = migration.new.object(handle)
        if hook == "defaults":
            migration._give_defaults(object)
        elif hook == "convert" and convert and object is not None:
            convert(migration.old.object(was), object, migration)
        elif hook == "finish" and finish:
            finish(migration)

    zone = Zone(_core.Client())
    args = (os.fsencode(path), name, flags_of(options), unsigned(size, "a size", 64),
            tuple(entry for entries in renames for entry in entries), run_hook,
            convert is not None, finish is not None, defaults)
    if schema is None:
        zone._client.load(*args)
    else:
        zone._client.load(*args, schema._client)
        zone._values.defaults = dict(schema._values.defaults)
    return zone
