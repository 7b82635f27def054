// SPDX-License-Identifier: MIT
/*
 * Finding deadlocks. A transaction takes locks that its program has not asked for, and keeps others
 * for longer than it has asked, so no order of locking could rule them out.
 *
 * Before a thread that has locks sleeps, it says in its lists which one it seeks. It then goes from
 * that lock to its holder, to what that holder seeks, and so on. Of the threads in a ring, the last
 * to arrive sees all the others.
 */
#include "sync/pause/holder.h"

#define WAIT_KINDS	3U
/* A way that is longer has run into a ring of other threads. */
#define MOST_STEPS	256

static bool set_in_holder(struct oz_holder *holder, void *sought)
{
	for (uint32_t index = 0; index < holder->lists.count; index++)
		oz_holder_list(holder, index)->sought = *(const uint32_t *)sought;
	return false;
}

/* The thread may hold locks through other clients of the zone too. */
void oz_sought_set(struct oz_holder *holder, uint32_t sought)
{
	oz_holders_visit(holder->zone, set_in_holder, &sought);
}

static const struct oz_lock_list *list_that_has(const struct oz_holder *holder, uint32_t offset)
{
	enum oz_lock_kind kind;
	uint32_t word;

	if (!offset || offset >= holder->zone->mapping.size)
		return NULL;
	/* The lock may have been freed, and its bytes poisoned. */
	OZ_UNCHECKED;
	word = *(const _Atomic uint32_t *)oz_ptr(holder->zone, offset + 1);
	return word & OZ_WORD_HELD ? oz_lock_table_find(holder->table, word & OBJZONE_MAX_CLIENT, offset, &kind) : NULL;
}

/* If the calling thread is in a ring, this gives what the member seeks that is easiest to refuse. Or 0. */
static uint32_t walk_ring(const struct oz_holder *holder, uint32_t ours)
{
	uint32_t easiest = ours, sought = ours;

	for (int steps = 0; steps < MOST_STEPS; steps++) {
		const struct oz_lock_list *list = list_that_has(holder, oz_entry_offset(sought));

		sought = list ? list->sought : 0;
		if (!sought)
			break;
		if (sought == ours && list->thread == oz_holder_list(holder, 0)->thread)
			return easiest;
		if ((sought & WAIT_KINDS) > (easiest & WAIT_KINDS))
			easiest = sought;
	}
	return 0;
}

/* Whether the wait for @sought is to be refused. If another's is, that one is woken if we @may_wake. */
bool oz_must_give_way(struct oz_holder *holder, uint32_t sought, bool may_wake)
{
	uint32_t easiest = walk_ring(holder, sought);

	/* Threads that are on their way can look like a ring, but hardly twice. */
	if ((easiest & WAIT_KINDS) == OZ_WAIT_FIRM || easiest != walk_ring(holder, sought))
		return false;
	if (easiest != sought && may_wake)
		oz_cmd_wake(holder->zone, oz_ptr(holder->zone, oz_entry_offset(easiest) + 1), OZ_WAKE_ALL, 0);
	return easiest == sought;
}
