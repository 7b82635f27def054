/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The size of every ABI struct and the offset of every field. The module and
 * both builds of the library include this, so none of them builds if it sees
 * another layout. The includer provides offsetof() and static_assert().
 */
#ifndef _OBJZONE_LAYOUT_H
#define _OBJZONE_LAYOUT_H

#include <objzone_private.h>

#define SIZE(name, bytes) \
	static_assert(sizeof(struct objzone_##name) == (bytes), #name)
#define FIELD(name, field, offset) \
	static_assert(offsetof(struct objzone_##name, field) == (offset), #name "." #field)

SIZE(header, 16);
FIELD(header, size, 0);
FIELD(header, type, 4);
FIELD(header, check, 6);
FIELD(header, word, 8);

SIZE(bind, 280);
FIELD(bind, size, 0);
FIELD(bind, flags, 8);
FIELD(bind, reserved, 12);
FIELD(bind, last_client, 16);
FIELD(bind, last_serial, 20);
FIELD(bind, name, 24);

SIZE(publish, 264);
FIELD(publish, flags, 0);
FIELD(publish, reserved, 4);
FIELD(publish, name, 8);

SIZE(name, 256);
FIELD(name, name, 0);

SIZE(zone, 288);
FIELD(zone, id, 0);
FIELD(zone, size, 8);
FIELD(zone, resident_bytes, 16);
FIELD(zone, flags, 24);
FIELD(zone, clients, 28);
FIELD(zone, name, 32);

SIZE(client, 16);
FIELD(client, id, 0);
FIELD(client, flags, 4);
FIELD(client, pid, 8);
FIELD(client, width, 12);

SIZE(info, 336);
FIELD(info, zone, 0);
FIELD(info, client, 288);
FIELD(info, map_version, 304);
FIELD(info, map_bytes, 308);
FIELD(info, max_batch, 312);
FIELD(info, reserved, 316);

SIZE(mint, 16);
FIELD(mint, flags, 0);
FIELD(mint, reserved, 4);
FIELD(mint, fd, 8);
FIELD(mint, client, 12);

SIZE(alloc, 24);
FIELD(alloc, size, 0);
FIELD(alloc, flags, 8);
FIELD(alloc, type, 12);
FIELD(alloc, reserved, 14);
FIELD(alloc, handle, 16);
FIELD(alloc, serial, 20);

SIZE(free, 16);
FIELD(free, handle, 0);
FIELD(free, serial, 4);
FIELD(free, flags, 8);
FIELD(free, reserved, 12);

SIZE(batch, 16);
FIELD(batch, items, 0);
FIELD(batch, count, 8);
FIELD(batch, reserved, 12);

SIZE(bin, 24);
FIELD(bin, handles, 0);
FIELD(bin, count, 8);
FIELD(bin, length, 12);
FIELD(bin, tag, 16);
FIELD(bin, flags, 20);

SIZE(lease, 8);
FIELD(lease, first, 0);
FIELD(lease, count, 4);

SIZE(mark, 8);
FIELD(mark, offset, 0);
FIELD(mark, length, 4);

SIZE(reserve, 8);
FIELD(reserve, held, 0);
FIELD(reserve, wanted, 4);

SIZE(resize, 16);
FIELD(resize, handle, 0);
FIELD(resize, serial, 4);
FIELD(resize, length, 8);
FIELD(resize, reserved, 12);

SIZE(owner, 8);
FIELD(owner, handle, 0);
FIELD(owner, owner, 4);

SIZE(block, 24);
FIELD(block, handle, 0);
FIELD(block, length, 4);
FIELD(block, size, 8);
FIELD(block, serial, 12);
FIELD(block, owner, 16);
FIELD(block, type, 20);
FIELD(block, status, 22);

SIZE(walk, 16);
FIELD(walk, blocks, 0);
FIELD(walk, count, 8);
FIELD(walk, offset, 12);

SIZE(stat, 128);
FIELD(stat, size, 0);
FIELD(stat, blocks, 8);
FIELD(stat, block_bytes, 16);
FIELD(stat, free_blocks, 24);
FIELD(stat, largest_free, 32);
FIELD(stat, high_water, 40);
FIELD(stat, resident_bytes, 48);
FIELD(stat, metadata_bytes, 56);
FIELD(stat, last_client, 64);
FIELD(stat, last_serial, 68);
FIELD(stat, reserved, 72);

SIZE(extent, 8);
FIELD(extent, handle, 0);
FIELD(extent, length, 4);

SIZE(range, 8);
FIELD(range, offset, 0);
FIELD(range, length, 4);

SIZE(entry, 280);
FIELD(entry, deadline, 0);
FIELD(entry, handle, 8);
FIELD(entry, serial, 12);
FIELD(entry, space, 16);
FIELD(entry, flags, 20);
FIELD(entry, name, 24);

SIZE(status, 16);
FIELD(status, departures, 0);
FIELD(status, last_joined, 4);
FIELD(status, last_saved, 8);
FIELD(status, last_spare, 12);

SIZE(anchor, 32);
FIELD(anchor, status, 0);
FIELD(anchor, parking, 16);
FIELD(anchor, arenas_ended, 20);
FIELD(anchor, reserved, 24);

SIZE(wait, 24);
FIELD(wait, deadline, 0);
FIELD(wait, handle, 8);
FIELD(wait, value, 12);
FIELD(wait, departures, 16);
FIELD(wait, reserved, 20);

SIZE(wake, 16);
FIELD(wake, handle, 0);
FIELD(wake, count, 4);
FIELD(wake, flags, 8);
FIELD(wake, reserved, 12);

#undef SIZE
#undef FIELD

#endif /* _OBJZONE_LAYOUT_H */
