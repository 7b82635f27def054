/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The size of every struct that crosses the device. The module and every build of the library
 * include this, so none of them builds if it sees another layout. No struct has padding, so one
 * size means one set of offsets. The includer provides static_assert().
 */
#ifndef _OBJZONE_LAYOUT_H
#define _OBJZONE_LAYOUT_H

#include <objzone_private.h>

#define SIZE(name, bytes) \
	static_assert(sizeof(struct objzone_##name) == (bytes), #name)

SIZE(header, 16);
SIZE(bind, 280);
SIZE(publish, 264);
SIZE(name, 256);
SIZE(zone, 288);
SIZE(client, 16);
SIZE(info, 336);
SIZE(mint, 16);
SIZE(alloc, 24);
SIZE(free, 16);
SIZE(batch, 16);
SIZE(want, 4);
SIZE(run, 8);
SIZE(refill, 272);
SIZE(lease, 8);
SIZE(mark, 8);
SIZE(resize, 16);
SIZE(owner, 8);
SIZE(block, 24);
SIZE(walk, 16);
SIZE(stat, 128);
SIZE(extent, 8);
SIZE(range, 8);
SIZE(entry, 280);
SIZE(status, 16);
SIZE(anchor, 3112);
SIZE(wait, 24);
SIZE(wake, 16);
SIZE(placing, 24);
SIZE(changes, 64);
SIZE(cell, 24);
SIZE(packed_name, 10);
SIZE(names, 280);
SIZE(freeze, 8);
SIZE(piece, 16);
SIZE(arena, 12);
SIZE(thaw, 16);

#undef SIZE

#endif /* _OBJZONE_LAYOUT_H */
