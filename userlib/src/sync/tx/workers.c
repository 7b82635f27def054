// SPDX-License-Identifier: MIT
/* Threads that join another's transaction, and threads that should have. */
#include <objzone/contents.h>

#include "base/spin.h"
#include "sync/tx/tx.h"

/* For a call that is given @tx by a thread that is no part of it. */
int oz_fail_outsider(const struct oz_tx *tx, const char *action)
{
	if (!tx || !tx->writer->held)
		return oz_fail_tx(0, action);
	return oz_fail(-EPERM, "cannot %s: the transaction is another thread's, so join it first", action);
}

/* The first worker waits until the writer's own thread has seen that it needs the mutex. */
static int share(struct oz_writer *writer)
{
	int ret = 0;

	if (writer->is_shared)
		return 0;
	writer->is_shared = true;
	ret = oz_os_fence_all_threads();
	if (ret) {
		writer->is_shared = false;
		return oz_fail_errno(ret, "join a transaction");
	}
	while (writer->is_busy)
		oz_os_sleep_us(1);
	return 0;
}

static int join(struct oz_tx *tx)
{
	struct oz_writer *writer = tx->writer;
	struct oz_holder *holder = oz_holder_get(writer->zone);
	int ret;

	if (IS_ERR(holder))
		return PTR_ERR(holder);
	if (holder->tx && holder->tx->writer != writer)
		return oz_fail(-EBUSY, "cannot join a transaction: this thread is in another");
	if (holder->tx) {
		holder->joins++;
		return 0;
	}
	oz_os_mutex_lock(&writer->mutex);
	ret = share(writer);
	if (!ret && !writer->depth)
		ret = oz_fail_tx(0, "join a transaction");
	if (!ret) {
		for (holder->tx = writer->held; holder->tx->next;)
			holder->tx = holder->tx->next;
		holder->joins = 1;
		writer->workers++;
		oz_holder_set_busy(holder, 1);
	}
	oz_os_mutex_unlock(&writer->mutex);
	return ret;
}

int oz_tx_join(struct oz_tx *tx)
{
	return oz_result(tx ? join(tx) : oz_fail_tx(0, "join a transaction"));
}

/* An unlock outside the transaction would expose its work, so a worker stays until it has unlocked. */
void oz_tx_leave_if_done(struct oz_holder *holder)
{
	if (holder->joins || !holder->tx || holder->tx->writer == &holder->writer || oz_tx_needs_mutex_of(holder))
		return;
	holder->tx->writer->workers--;
	holder->tx = NULL;
	oz_holder_set_busy(holder, -1);
}

void oz_tx_leave(struct oz_tx *tx)
{
	struct oz_holder *holder = tx ? oz_holder_find(tx->writer->zone) : NULL;

	if (holder && holder->joins) {
		holder->joins--;
		oz_tx_leave_if_done(holder);
	}
}

/**
 * struct change - one that a thread is about to make
 * @own: the writer of its transaction, or NULL
 * @bytes: what it writes
 * @root: the object that those belong to, which is another if they are in storage
 * @storage: that of the container which they are, or 0
 * @has_lock: the thread holds one, which may well be what guards this part of the object
 */
struct change {
	const struct oz_writer *own;
	struct oz_located bytes;
	oz_ref root;
	oz_ref storage;
	bool has_lock;
};

/* The notes may be changing. That matters only to a thread that is not ordered with the transaction at all. */
static bool is_logged_by(struct oz_holder *holder, void *arg)
{
	const struct change *change = arg;

	OZ_UNCHECKED;
	const struct oz_notes notes = holder->writer.notes;
	const struct oz_note *root = &holder->writer == change->own ? NULL : oz_note_find(&notes, OZ_NOTE_OBJECT, change->root);

	if (!root || root->flags & OZ_NOTED_SCRATCH)
		return false;
	return !change->has_lock || root->flags & OZ_NOTED_FREED || oz_notes_have(&notes, &change->bytes, false) ||
	       oz_note_find(&notes, OZ_NOTE_OBJECT, change->storage);
}

/* Some thread is busy. With a @size of 0, the change is to the whole object that starts at @bytes. */
int oz_check_unjoined(struct oz_zone *zone, const void *bytes, size_t size, oz_ref storage)
{
	const struct oz_holder *holder = oz_holder_peek(zone);
	struct change change = { .storage = storage };
	struct objzone_header seen;

	if (holder && holder->busy_count == __atomic_load_n(&zone->busy[0], __ATOMIC_RELAXED) +
					    __atomic_load_n(&zone->busy[1], __ATOMIC_RELAXED))
		return 0;
	change.own = holder && holder->tx ? holder->tx->writer : NULL;
	change.root = change.bytes.object = oz_object_around(zone, bytes, &seen);
	if (!change.root)
		return 0;
	change.bytes.start = oz_handle_of(zone, bytes) - (oz_handle)change.root;
	change.bytes.end = change.bytes.start + (uint32_t)size;
	change.has_lock = size && holder && (holder->tx || !oz_held_is_empty(holder));
	if (seen.type == OZ_TYPE_STORAGE && seen.size >= sizeof(struct oz_storage_))
		change.root = ((const struct oz_storage_ *)(const void *)oz_located_base(zone, &change.bytes))->root;
	if (!oz_client_holders_visit(zone, is_logged_by, &change))
		return 0;
	return oz_fail(-EBUSY,
		       "cannot change object %#x: another thread's transaction has logged it, so join that or take its lock",
		       (oz_handle)change.root);
}
