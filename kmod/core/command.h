/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The one table of the commands in Documentation/ioctl.rst and <objzone_private.h>. Every platform
 * handles a call in the same way, and needs to know nothing about most commands:
 *
 *	1. ozc_command_find() and ozc_call_begin() say whether the client may use the command.
 *	2. Copy the arguments in, by the command's _IOC_SIZE().
 *	3. ozc_call_check() validates them. For a command with an array, copy that in too.
 *	4. Run ozc_call_step() for as long as it gives -EAGAIN; others may be served in between.
 *	   The few commands that have no @run are the platform's own work.
 *	5. Copy the results out. If that fails, ozc_call_undo() takes back what nobody could free.
 */
#ifndef _OBJZONE_CORE_COMMAND_H
#define _OBJZONE_CORE_COMMAND_H

#include "client.h"

/* Who may use a command. With none of these, any client that has a zone may. */
#define OZC_ANY_TIME	0x01U	/* also a client with no zone */
#define OZC_UNBOUND	0x02U	/* only a client with no zone */
#define OZC_WRITES	0x04U	/* no read-only client */
#define OZC_PRIVATE	0x08U	/* only a client that has named our protocol */
/* How it runs. */
#define OZC_UNLOCKED	0x10U	/* without the zone's lock */
#define OZC_PLACES	0x20U	/* it makes blocks, and may need the cached ones reclaimed first */
#define OZC_PROMPT	0x40U	/* its result cannot show that a sweep is still under way */
/* What it does during a restore. With neither, it is refused. */
#define OZC_EVEN_FROZEN	0x80U	/* it runs as ever */
#define OZC_RESTORES	0x400U	/* it runs only then, and only for the restorer; or in a copy */

/* Its array. */
#define OZC_ITEMS_IN	0x100U
#define OZC_ITEMS_OUT	0x200U	/* as many items as the command returns */

union ozc_arguments {
	u32 number;
	struct objzone_alloc alloc;
	struct objzone_batch batch;	/* every array has its @items and @count here */
	struct objzone_bind bind;
	struct objzone_block block;
	struct objzone_changes changes;
	struct objzone_client client;
	struct objzone_entry entry;
	struct objzone_free free;
	struct objzone_freeze freeze;
	struct objzone_info info;
	struct objzone_lease lease;
	struct objzone_mark mark;
	struct objzone_mint mint;
	struct objzone_move move;
	struct objzone_name name;
	struct objzone_names names;
	struct objzone_owner owner;
	struct objzone_piece piece;
	struct objzone_placing placing;
	struct objzone_publish publish;
	struct objzone_range range;
	struct objzone_refill refill;
	struct objzone_resize resize;
	struct objzone_stat stat;
	struct objzone_thaw thaw;
	struct objzone_wait wait;
	struct objzone_wake wake;
	struct objzone_walk walk;
	struct objzone_zone zone;
};

struct ozc_call;

/**
 * struct ozc_command - a row of the table
 * @number: its OBJZONE_IOC_ value
 * @flags: see above
 * @item_size: of its array, or 0 if it has none
 * @check: NULL, or validate the arguments, with no lock and no effect
 * @run: NULL, or do one step of the work
 * @undo: NULL, or release what @run has made, given its result
 */
struct ozc_command {
	unsigned int number;
	u16 flags;
	u16 item_size;
	int (*check)(const struct ozc_client *client, const union ozc_arguments *args);
	int (*run)(struct ozc_access *access, struct ozc_call *call);
	void (*undo)(struct ozc_access *access, const struct ozc_call *call, u32 result);
};

/**
 * struct ozc_call - a command that is under way. The platform fills in the first six.
 * @command: what to do
 * @client: for whom
 * @args: in memory that the client cannot change. Addresses there are ignored.
 * @items: the array, likewise
 * @max_batch: the most items that the platform has room for
 * @max_names: the most names that it allows a zone
 * @is_repeated: a step has given -EAGAIN
 * @progress: how far the work has come, in the command's own terms
 * @ending: NULL, or the arena that it has begun to free. Nobody else would finish that, so the
 *	platform must, even if the client dies meanwhile.
 */
struct ozc_call {
	const struct ozc_command *command;
	struct ozc_client *client;
	union ozc_arguments *args;
	void *items;
	u32 max_batch;
	u32 max_names;

	bool is_repeated;
	u32 progress;
	struct ozc_owner *ending;
};

const struct ozc_command *ozc_command_find(unsigned int number);
int ozc_call_begin(const struct ozc_call *call);
int ozc_call_check(const struct ozc_call *call);
int ozc_call_step(struct ozc_call *call);
void ozc_call_undo(const struct ozc_call *call, int result);

static inline bool ozc_command_needs_zone(const struct ozc_command *command)
{
	return !(command->flags & (OZC_ANY_TIME | OZC_UNBOUND));
}

/* The bytes of the array that the command reads, given arguments that have been checked. */
static inline size_t ozc_items_in(const struct ozc_command *command,
				  const union ozc_arguments *args)
{
	return command->flags & OZC_ITEMS_IN ? (size_t)args->batch.count * command->item_size : 0;
}

/* The bytes of it that the command has written, given its result. */
static inline size_t ozc_items_out(const struct ozc_command *command, int result)
{
	return command->flags & OZC_ITEMS_OUT && result > 0 ?
	       (size_t)result * command->item_size : 0;
}

#endif /* _OBJZONE_CORE_COMMAND_H */
