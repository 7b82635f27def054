# SPDX-License-Identifier: MIT
"""A game's world in one heap that processes of both widths share, with saves and rewinding.

    with objzone.load("old.ozs", private=True) as zone:
        guild = zone.find("smiths")
        with zone.transaction(guild.lock):
            guild.bag.append({"weight": 1, "name": "nail"})
"""
from ._core import VERSION as __version__, Guard
from ._link import Symbol
from ._open import Migration, label, load, open, open_fd, remove, rename
from ._plain import Record
from ._port import Message, Port
from ._views import Array, List, Lock, Map, Object, Struct, Vec3
from ._zone import Field, Type, Zone

__all__ = [
    "Array", "Field", "Guard", "List", "Lock", "Map", "Message", "Migration", "Object", "Port",
    "Record", "Struct", "Symbol", "Type", "Vec3", "Zone", "__version__", "label", "load", "open",
    "open_fd", "remove", "rename",
]
