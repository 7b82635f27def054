/* SPDX-License-Identifier: MIT */
/*
 * The annex is sparse memory beside a zone, for what belongs to its clients and not to its world.
 * Nothing there takes a handle or a serial, so it is never in the way of a restore, and never
 * changes what a replay gets. Any writer can damage it, so each offset is checked before its use.
 */
#ifndef OZ_ZONE_ANNEX_H
#define OZ_ZONE_ANNEX_H

#include "zone/private.h"

/* Where each part begins. */
#define OZ_ANNEX_LOCKS		0U		/* sync/pause/table.h */
#define OZ_ANNEX_TALLIES	0x800000U	/* tally.h */
#define OZ_ANNEX_RECORDS	0x900000U	/* type/registry.c */
#define OZ_ANNEX_PORTS		0x8000000U	/* rpc/port.c */

/* A client maps it in windows of this size, on first use. The lock table is one window. */
#define OZ_ANNEX_WINDOW		0x40000U

/* annex.c; as for a back end's commands, the caller explains a failure */
void *oz_annex_at(struct oz_zone *zone, uint32_t offset);
void *oz_annex_peek(const struct oz_zone *zone, uint32_t offset);
int oz_annex_read(struct oz_zone *zone, uint32_t offset, void *to, uint32_t size);
int oz_annex_write(struct oz_zone *zone, uint32_t offset, const void *from, uint32_t size);
oz_handle oz_word_handle(const struct oz_zone *zone, const _Atomic uint32_t *word);
void oz_annex_unmap(struct oz_zone *zone);

#endif /* OZ_ZONE_ANNEX_H */
