/* SPDX-License-Identifier: GPL-2.0 */
/* For tests of snapshots and restores. */
#ifndef REWIND_H
#define REWIND_H

#include <stdlib.h>
#include <string.h>

#include <objzone/save.h>
#include <objzone/sync.h>

#include "helpers.h"

static inline struct oz_zone *must_snapshot(struct oz_zone *zone)
{
	struct oz_zone *copy = oz_snapshot(zone);

	MUST(copy);
	return copy;
}

static inline uint64_t checksum_of(struct oz_zone *zone)
{
	uint64_t sum;

	MUST(!oz_checksum(zone, 0, &sum));
	return sum;
}

/* This writes in the working directory. */
static inline bool saves_alike(struct oz_zone *one, struct oz_zone *other)
{
	struct file first, second;
	bool are_alike;

	MUST(!oz_save(one, "one") && !oz_save(other, "other"));
	first = read_file("one");
	second = read_file("other");
	are_alike = first.size == second.size && !memcmp(first.bytes, second.bytes, first.size);
	free(first.bytes);
	free(second.bytes);
	return are_alike;
}

static inline int stop_at_change(oz_ref object UNUSED, int change, void *arg UNUSED)
{
	return change;
}

/* Whether both have the same objects at the same refs, and the same names. */
static inline bool is_same_world(struct oz_zone *zone, struct oz_zone *copy)
{
	return !oz_check(zone) && !oz_diff(copy, zone, stop_at_change, NULL) && checksum_of(zone) == checksum_of(copy);
}

#endif /* REWIND_H */
