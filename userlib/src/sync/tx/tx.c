// SPDX-License-Identifier: MIT
/* Beginning and ending transactions. */
#include "sync/lock.h"
#include "sync/tx/tx.h"

/* A table of notes that has grown beyond this is not kept for the next transaction. */
#define MOST_SPARE_NOTES	0x4000U
#define NAP_US			100U

/* Get the thread all that a transaction needs, unless it is in one already. */
static __attribute__((noinline)) struct oz_holder *prepare(struct oz_zone *zone)
{
	struct oz_holder *holder;
	struct oz_writer *writer;
	int ret;

	if (zone->flags & OZ_RDONLY)
		return ERR_PTR(oz_fail_call(zone, -EROFS, "begin a transaction"));
	if (!zone->block_map)
		return ERR_PTR(oz_fail(-ENOTSUP, "transactions need the whole zone mapped, and this is a view"));
	ret = oz_client_register(zone, "begin a transaction");
	holder = ret ? ERR_PTR(ret) : oz_holder_get(zone);
	if (IS_ERR(holder) || holder->tx)
		return holder;

	writer = &holder->writer;
	if (!writer->first) {
		struct oz_log *log = oz_log_claim(zone, holder->table);

		if (IS_ERR(log))
			return (void *)log;
		writer->first = log;
	}
	writer->spare = writer->spare ?: calloc(1, sizeof(*writer->spare));
	return writer->spare ? holder : ERR_PTR(oz_fail_errno(-ENOMEM, "begin a transaction"));
}

static inline int take(struct oz_zone *zone, struct oz_lock_words *lock, int timeout_ms)
{
	/* A tag is set once and publishes nothing, so this pairs with nothing. */
	bool is_tagged = __atomic_load_n(&lock->tag, __ATOMIC_RELAXED) == (OZ_LOCK_TAG ^ oz_handle_of(zone, lock));

	if (likely(is_tagged && lock_quickly(zone, &lock->mutex, 0, OZ_LOCK_TX, OZ_LIST_ENTRIES)))
		return 0;
	return oz_txlock_take(zone, lock, timeout_ms);
}

struct oz_tx *oz_do_tx_begin(struct oz_zone *zone, struct oz_txlock *txlock, int timeout_ms)
{
	struct oz_lock_words *lock = (struct oz_lock_words *)txlock;
	struct oz_holder *holder = oz_holder_peek(zone);
	struct oz_writer *writer;
	struct oz_tx *tx;
	int ret;

	if (unlikely(!holder || !holder->writer.first || !holder->writer.spare))
		holder = holder && holder->tx ? holder : prepare(zone);
	if (IS_ERR(holder))
		return (void *)holder;
	if (unlikely(!oz_maps_words(zone, lock, sizeof(*lock))))
		return ERR_PTR(oz_fail(-EINVAL, "cannot begin a transaction: its lock, at %p, is not an aligned address in this zone",
				       lock));
	if (unlikely(holder->tx))
		return oz_tx_open_lock(holder->tx, lock, timeout_ms);
	ret = take(zone, lock, timeout_ms);
	if (unlikely(ret))
		return ERR_PTR(ret);

	writer = &holder->writer;
	tx = writer->spare;
	writer->spare = tx->next;
	*tx = (struct oz_tx){ .writer = writer, .mutex = &lock->mutex, .timeout_ms = timeout_ms, .is_open = true };
	writer->held = tx;
	writer->depth = 1;
	writer->error = 0;
	writer->last = writer->first;
	writer->used = 0;
	writer->has_actions = false;
	writer->changes = 0;
	holder->tx = tx;
	oz_holder_set_busy(holder, 1);
	return tx;
}

static __attribute__((noinline)) void replay(struct oz_writer *writer, struct oz_tx *outermost)
{
	struct objzone_header seen;

	/* The replay may free the object that has the lock, which must then not be written. */
	outermost->object = oz_object_around(writer->zone, outermost->mutex, &seen);
	if (!writer->error)
		writer->first->used |= OZ_LOG_COMMITTED;
	oz_log_replay(writer->zone, writer->holder->table, writer->first);
	if (unlikely(writer->first->used)) {
		oz_log_disclaim(&writer->holder->table->logs, writer->first);
		writer->first = NULL;
	}
}

/* The lock's object has been freed, so its word is only a hint. Any that this misses look again by themselves. */
static void wake_if_awaited(struct oz_zone *zone, struct oz_mutex *mutex)
{
	OZ_KEEP_ERROR;
	OZ_UNCHECKED;

	if (*shared(&mutex->word) & OZ_WORD_CONTENDED)
		oz_cmd_wake(zone, shared(&mutex->word), OZ_WAKE_ALL, 0);
}

static __attribute__((noinline)) void release_all(struct oz_writer *writer, struct oz_tx **list)
{
	struct objzone_header seen;
	bool has_stale = false;

	for (struct oz_tx *tx; (tx = *list); writer->spare = tx) {
		*list = tx->next;
		tx->next = writer->spare;
		if (unlikely(tx->object) && !oz_peek_ref(writer->zone, tx->object, &seen)) {
			has_stale = true;
			wake_if_awaited(writer->zone, tx->mutex);
		} else if (likely(!tx->borrower)) {
			if (unlikely(tx->has_news || (tx->was_told && writer->error)))
				oz_lock_leave(writer->zone, tx->mutex, OZ_WORD_ABANDONED);
			else
				oz_lock_release(writer->zone, tx->mutex, OZ_LOCK_TX);
		}
	}
	if (has_stale)
		oz_held_prune(writer->holder);
}

static inline __attribute__((always_inline)) void finish(struct oz_writer *writer)
{
	struct oz_holder *holder = writer->holder;
	struct oz_notes *notes = &writer->notes;
	struct oz_tx *outermost = holder->tx;

	holder->tx = NULL;
	holder->joins = 0;
	atomic_store_explicit(&writer->is_shared, false, memory_order_relaxed);
	if (unlikely(writer->has_actions || (writer->error && writer->used)))
		replay(writer, outermost);
	else if (writer->used)
		oz_log_clear(writer->first);

	/* Whoever gets one of the locks next must not be refused on account of the notes. */
	notes->count = 0;
	if (unlikely(!++notes->generation || notes->capacity > MOST_SPARE_NOTES))
		oz_notes_drop(notes);
	oz_holder_set_busy(holder, -1);
	if (likely(!writer->kept && writer->held == outermost && !outermost->object)) {
		writer->held = NULL;
		outermost->next = writer->spare;
		writer->spare = outermost;
		oz_lock_release(writer->zone, outermost->mutex, OZ_LOCK_TX);
		return;
	}
	/* Inner locks go first, so that the outermost one's next holder finds them free. */
	release_all(writer, &writer->kept);
	release_all(writer, &writer->held);
}

/* Returns whether it was the last that was open, and no worker has joined just now. */
static inline bool close_lock(struct oz_tx *tx, int error)
{
	OZ_USE_WRITER(tx->writer);

	tx->is_open = false;
	tx->writer->error = tx->writer->error ?: error;
	return !--tx->writer->depth && !tx->writer->workers;
}

/* They finish their work first, even if it is then undone. */
static __attribute__((noinline)) void await_workers(const struct oz_writer *writer)
{
	while (writer->workers)
		oz_os_sleep_us(NAP_US);
}

/* Nobody is left to end what the workers have begun. */
static void cancel_workers_locks(struct oz_writer *writer)
{
	struct oz_tx *lists[] = { writer->held, writer->kept };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (struct oz_tx *tx = lists[i]; tx; tx = tx->next) {
			if (tx->is_open && tx->is_workers)
				close_lock(tx, -ECANCELED);
		}
	}
}

/* One may have joined at the last moment, or have closed the last lock. The end is for the writer's thread. */
static __attribute__((noinline)) bool is_last_after_workers(struct oz_writer *writer)
{
	if (oz_holder_peek(writer->zone) != writer->holder || writer->holder->tx->is_open)
		return false;
	await_workers(writer);
	cancel_workers_locks(writer);
	return !writer->depth;
}

/* A worker cannot end it, as it would wait for itself. */
static inline bool is_left_to_owner(const struct oz_tx *tx)
{
	const struct oz_holder *holder = unlikely(tx->writer->is_shared) ? oz_holder_peek(tx->writer->zone) : NULL;

	return holder && holder != tx->writer->holder && holder->tx == tx;
}

/* Returns why the transaction is rolled back, or 0. */
static inline __attribute__((always_inline)) int end(struct oz_tx *tx, int error)
{
	struct oz_writer *writer = tx->writer;

	if (unlikely(writer->is_shared) && tx == writer->holder->tx)
		await_workers(writer);
	if (likely(close_lock(tx, error)) || (unlikely(writer->is_shared) && is_last_after_workers(writer)))
		finish(writer);
	return writer->error;
}

int oz_do_tx_commit(struct oz_tx *tx)
{
	int ret = oz_tx_check_member(tx, "commit");

	if (unlikely(ret || !tx->is_open))
		return ret ? ret : oz_fail_tx(0, "commit");
	if (is_left_to_owner(tx))
		return oz_fail(-EPERM, "cannot commit: that is for the thread that began the transaction");
	ret = end(tx, 0);
	return likely(!ret) ? 0 : oz_fail_tx(ret, "commit");
}

void oz_do_tx_abort(struct oz_tx *tx)
{
	/* Nothing here records a message, so this does as well as OZ_KEEP_ERROR, and is quicker. */
	int saved_errno = errno;

	oz_fork_catch_up();
	if (tx && tx->is_open && is_left_to_owner(tx)) {
		OZ_USE_WRITER(tx->writer);

		tx->writer->error = tx->writer->error ?: -ECANCELED;
	} else if (tx && tx->is_open) {
		end(tx, -ECANCELED);
	}
	errno = saved_errno;
}
