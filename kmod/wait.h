/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_WAIT_H
#define _OBJZONE_WAIT_H

#include <linux/objzone.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#define OZ_BUCKET_BITS 5

struct oz_zone;

struct oz_bucket {
	spinlock_t lock;	/* guards @sleepers */
	struct list_head sleepers;
};

/**
 * struct oz_waiting - the tasks that wait for something to happen in a zone
 * @pollers: woken when a client joins or leaves
 * @name_seekers: woken when a name is added
 * @buckets: the tasks that sleep on words, by a hash of the handle, oldest first
 */
struct oz_waiting {
	wait_queue_head_t pollers;
	wait_queue_head_t name_seekers;
	struct oz_bucket buckets[1 << OZ_BUCKET_BITS];
};

void oz_waiting_init(struct oz_waiting *waiting);
int oz_wait(struct oz_zone *zone, const struct objzone_wait *args);
int oz_wake(struct oz_zone *zone, const struct objzone_wake *args);
int oz_wait_for_name(struct oz_zone *zone, u32 added, u64 deadline);
void oz_announce_name(struct oz_waiting *waiting);
void oz_announce_joined(struct oz_waiting *waiting);
void oz_announce_left(struct oz_waiting *waiting);

#endif /* _OBJZONE_WAIT_H */
