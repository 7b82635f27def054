// SPDX-License-Identifier: MIT
/* Finding the calling thread's writer, and what thread exits, fork() and oz_close() do to writers. */
#include "sync/tx.h"

/* The layer's state. No other client of this process has this serial, nor had. */
struct identity {
	uint32_t serial;
	struct oz_zone *zone;
};

/* Under oz_lock(). */
static LIST_HEAD(, oz_writer) writers;
static _Atomic uint32_t serials;

/* The latest answer of oz_writer_find(). Its address stands for the thread. */
static _Thread_local struct {
	uint32_t serial;
	struct oz_writer *writer;
	struct oz_os_exit_hook exit_hook;
} self;

static void forget_transaction(struct oz_writer *writer)
{
	for (struct oz_tx *tx; (tx = writer->held); writer->spare = tx) {
		writer->held = tx->next;
		tx->next = writer->spare;
		tx->is_open = false;
	}
	writer->depth = 0;
	writer->first = NULL;
}

static void identify(void *state)
{
	((struct identity *)state)->serial = ++serials;
}

/* The logs and the locks are the parent's. */
static void forked(void *state)
{
	struct identity *identity = state;
	struct oz_writer *writer;

	identify(identity);
	LIST_FOREACH(writer, &writers, link) {
		if (writer->zone != identity->zone)
			continue;
		forget_transaction(writer);
		writer->thread = NULL;
	}
}

/* To other clients, a transaction that is still open looks like a dead one's. */
static void close_writers(struct oz_zone *zone, void *state)
{
	int cancel_state = oz_lock();
	struct oz_writer *next;

	(void)state;
	for (struct oz_writer *writer = LIST_FIRST(&writers); writer; writer = next) {
		next = LIST_NEXT(writer, link);
		if (writer->zone != zone)
			continue;
		forget_transaction(writer);
		for (struct oz_tx *tx; (tx = writer->spare); free(tx))
			writer->spare = tx->next;
		LIST_REMOVE(writer, link);
		free(writer);
	}
	oz_unlock(cancel_state);
}

static const struct oz_layer tx_layer = {
	.id = OZ_LAYER_TX, .size = sizeof(struct identity), .init = identify, .forked = forked, .close = close_writers,
};

/*
 * A rollback would need oz_lock(), so the transaction is left as a death would leave it. The locks
 * stay dirty, and those who wait for them look again by themselves.
 */
static void abandon(struct oz_writer *writer)
{
	if (writer->first)
		writer->first->writer = 0;
	for (const struct oz_tx *tx = writer->held; tx; tx = tx->next)
		__atomic_store_n(&tx->lock->mutex.word, 0, __ATOMIC_SEQ_CST);
	forget_transaction(writer);
}

static void thread_exits(void)
{
	int cancel_state = oz_lock();
	struct oz_writer *writer;

	LIST_FOREACH(writer, &writers, link) {
		if (writer->thread != &self)
			continue;
		if (writer->held)
			abandon(writer);
		writer->thread = NULL;
	}
	self.serial = 0;
	oz_unlock(cancel_state);
}

/* Needs oz_lock(). */
static struct oz_writer *writer_of(const struct oz_zone *zone, const void *thread)
{
	struct oz_writer *writer;

	LIST_FOREACH(writer, &writers, link) {
		if (writer->zone == zone && writer->thread == thread)
			break;
	}
	return writer;
}

/* The calling thread's, or NULL if it has begun no transaction on this client. */
struct oz_writer *oz_writer_find(struct oz_zone *zone)
{
	const struct identity *identity;

	oz_fork_catch_up();
	identity = oz_layer_peek(zone, OZ_LAYER_TX);
	if (!identity)
		return NULL;
	if (unlikely(self.serial != identity->serial)) {
		int cancel_state = oz_lock();

		self.writer = writer_of(zone, &self);
		self.serial = identity->serial;
		oz_unlock(cancel_state);
	}
	return self.writer;
}

struct oz_tx *oz_tx_current(struct oz_zone *zone)
{
	const struct oz_writer *writer = oz_writer_find(zone);

	return writer && !writer->is_suspended ? writer->held : NULL;
}

/* It takes over that of a thread that has ended, with its log. NULL means out of memory. */
struct oz_writer *oz_writer_create(struct oz_zone *zone)
{
	struct identity *identity = oz_layer_attach(zone, &tx_layer);
	struct oz_writer *writer;
	int cancel_state;

	if (!identity || oz_os_at_thread_exit(&self.exit_hook, thread_exits))
		return NULL;
	/* Inline code cannot ask whether its thread is in a transaction. This pairs with nothing. */
	__atomic_store_n(&zone->placement->is_plain, false, __ATOMIC_RELAXED);

	cancel_state = oz_lock();
	identity->zone = zone;
	writer = writer_of(zone, NULL);
	if (!writer) {
		writer = calloc(1, sizeof(*writer));
		if (writer)
			LIST_INSERT_HEAD(&writers, writer, link);
	}
	if (writer) {
		writer->zone = zone;
		writer->thread = &self;
	}
	self.writer = writer;
	self.serial = identity->serial;
	oz_unlock(cancel_state);
	return writer;
}

/* Where the calling thread holds this lock, through any client of the zone; or NULL. */
struct oz_tx *oz_writer_seek_lock(struct oz_zone *zone, oz_handle lock)
{
	int cancel_state = oz_lock();
	struct oz_tx *found = NULL;
	struct oz_writer *writer;

	LIST_FOREACH(writer, &writers, link) {
		if (writer->thread != &self || writer->zone->backend != zone->backend || writer->zone->id != zone->id)
			continue;
		for (struct oz_tx *tx = writer->held; tx && !found; tx = tx->next)
			found = oz_handle_of(writer->zone, tx->lock) == lock ? tx : NULL;
	}
	oz_unlock(cancel_state);
	return found;
}
