// SPDX-License-Identifier: MIT
/* Beginning and ending transactions. */
#include "sync/pause/holder.h"

/* The calling thread's, or NULL if it has begun no transaction on this client. */
struct oz_writer *oz_writer_find(struct oz_zone *zone)
{
	struct oz_holder *holder = zone->has_transactions ? oz_holder_find(zone) : NULL;

	return holder ? &holder->writer : NULL;
}

struct oz_tx *oz_tx_current(struct oz_zone *zone)
{
	const struct oz_writer *writer = oz_writer_find(zone);

	return writer && !writer->is_suspended ? writer->held : NULL;
}

/* One that another thread forgets, as by closing its zone, stays counted. That only costs speed. */
static _Thread_local uint32_t open_count;

const uint32_t *oz_tx_count_(void)
{
	return &open_count;
}

static __attribute__((noinline)) struct oz_writer *start_writer(struct oz_zone *zone)
{
	struct oz_holder *holder;
	int ret;

	if (zone->flags & OZ_RDONLY)
		return ERR_PTR(oz_fail_call(zone, -EROFS, "begin a transaction"));
	if (!zone->block_map)
		return ERR_PTR(oz_fail(-ENOTSUP, "transactions need the whole zone mapped, and this is a view"));
	ret = oz_client_register(zone, "begin a transaction");
	holder = ret ? ERR_PTR(ret) : oz_holder_get(zone);
	if (IS_ERR(holder))
		return (void *)holder;

	/* From now on, inline code has to ask whether its thread is in a transaction. This pairs with nothing. */
	__atomic_store_n(&zone->placement->is_plain, false, __ATOMIC_RELAXED);
	zone->has_transactions = true;
	return &holder->writer;
}

struct sought_lock {
	oz_handle handle;
	struct oz_tx *found;
};

static bool seek_in_writer(struct oz_holder *holder, void *arg)
{
	struct sought_lock *sought = arg;

	for (sought->found = holder->writer.held; sought->found; sought->found = sought->found->next) {
		if (oz_handle_of(holder->zone, sought->found->lock) == sought->handle)
			return true;
	}
	return false;
}

/* Where the calling thread holds this lock, through any client of the zone; or NULL. */
static struct oz_tx *seek_lock(struct oz_zone *zone, oz_handle lock)
{
	struct sought_lock sought = { lock, NULL };

	oz_holders_visit(zone, seek_in_writer, &sought);
	return sought.found;
}

/* A lock that an inner transaction has left to the outer one can be opened again. */
static struct oz_tx *reopen(struct oz_writer *writer, struct oz_tx *tx, oz_handle lock)
{
	if (tx->is_open || tx->writer != writer)
		return ERR_PTR(oz_fail(-EDEADLK, "cannot begin a transaction: this thread holds the lock at %#x already", lock));
	tx->is_open = true;
	writer->depth++;
	return tx;
}

/* The object that has @lock, or 0. */
static oz_ref object_of(const struct oz_zone *zone, const struct oz_lock_words *lock)
{
	struct objzone_header seen;
	oz_handle object = oz_object_locate(zone, oz_handle_of(zone, lock), &seen);

	return object ? oz_ref_make(object, objzone_word_serial(seen.word)) : 0;
}

/*
 * A struct that is copied under its lock gives a copy that looks held. Its tag shows that. Whoever
 * takes the copy comes here first, so the word is still the copied one if the tag is.
 */
static __attribute__((noinline)) void release_if_copied(struct oz_lock_words *lock, oz_handle handle)
{
	uint32_t word = __atomic_load_n(&lock->mutex.word, __ATOMIC_SEQ_CST), tag = __atomic_load_n(&lock->tag, __ATOMIC_SEQ_CST);

	if (tag && tag != (OZ_LOCK_TAG ^ handle) && __sync_bool_compare_and_swap(&lock->tag, tag, 0))
		__sync_bool_compare_and_swap(&lock->mutex.word, word, 0);
}

/* For a lock's first use, and for the first after a death. */
static __attribute__((noinline)) int take_slowly(struct oz_zone *zone, struct oz_lock_words *lock, int timeout_ms)
{
	oz_ref object = object_of(zone, lock);
	int ret = object && lock->is_dirty ? oz_logs_recover(zone, timeout_ms) : 0;

	if (object && object != object_of(zone, lock))
		return oz_fail(-ESTALE, "cannot begin a transaction: the lock's object has ended with a dead holder's transaction");
	if (!object)
		ret = oz_fail(-ESTALE, "cannot begin a transaction: the lock at %#x is in no live object", oz_handle_of(zone, lock));
	if (ret) {
		oz_lock_release(zone, &lock->mutex, OZ_LOCK_TX);
		return ret;
	}
	lock->serial = (uint32_t)(object >> 32);
	atomic_signal_fence(memory_order_seq_cst);
	__atomic_store_n(&lock->tag, OZ_LOCK_TAG ^ oz_handle_of(zone, lock), __ATOMIC_SEQ_CST);
	return 0;
}

static int take(struct oz_zone *zone, struct oz_lock_words *lock, oz_handle handle, int timeout_ms)
{
	/* A tag is set once and publishes nothing, so this pairs with nothing. */
	bool is_tagged = __atomic_load_n(&lock->tag, __ATOMIC_RELAXED) == (OZ_LOCK_TAG ^ handle);
	int ret;

	if (unlikely(!is_tagged))
		release_if_copied(lock, handle);
	ret = oz_lock_take(zone, &lock->mutex, OZ_LOCK_TX, timeout_ms);
	if (unlikely(ret < 0)) {
		if (ret != -ETIMEDOUT)
			return ret;
		return oz_fail(ret,
			       "cannot begin a transaction in time: another thread or process holds the lock at %#x",
			       handle);
	}
	ret = likely(is_tagged && !lock->is_dirty) ? 0 : take_slowly(zone, lock, timeout_ms);
	if (likely(!ret))
		lock->is_dirty = true;
	return ret;
}

static void start_log(struct oz_writer *writer)
{
	/* A zone that has no room for a log must still let a transaction read. */
	if (unlikely(!writer->first)) {
		struct oz_log *log = oz_log_claim(writer->zone);

		writer->first = IS_ERR(log) ? NULL : log;
	}
	writer->last = writer->first;
	writer->used = 0;
	writer->error = 0;
	writer->has_objects = false;
	writer->covered_count = 0;
}

static struct oz_tx *begin(struct oz_zone *zone, struct oz_lock_words *lock, int timeout_ms)
{
	struct oz_writer *writer = oz_writer_find(zone) ?: start_writer(zone);
	oz_handle handle = oz_handle_of(zone, lock);
	struct oz_tx *tx;
	int ret;

	if (IS_ERR(writer))
		return (void *)writer;
	if (unlikely(!oz_maps_words(zone, lock, sizeof(*lock))))
		return ERR_PTR(oz_fail(-EINVAL, "cannot begin a transaction: its lock, at %p, is not an aligned address in this zone",
				       lock));
	/* If this thread holds it, this thread stored the word. So the load pairs with nothing. */
	tx = unlikely(__atomic_load_n(&lock->mutex.word, __ATOMIC_RELAXED)) ? seek_lock(zone, handle) : NULL;
	if (tx)
		return reopen(writer, tx, handle);

	tx = writer->spare = writer->spare ?: calloc(1, sizeof(*tx));
	ret = tx ? take(zone, lock, handle, timeout_ms) : oz_fail_errno(-ENOMEM, "begin a transaction");
	if (unlikely(ret || !tx))
		return ERR_PTR(ret);
	writer->spare = tx->next;
	*tx = (struct oz_tx){ writer, writer->held, lock, 0, true };
	writer->held = tx;
	writer->is_suspended = false;
	if (!writer->depth++) {
		writer->open_count = &open_count;
		++*writer->open_count;
		start_log(writer);
	}
	return tx;
}

struct oz_tx *oz_tx_begin(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms)
{
	return oz_result_ptr(begin(zone, (struct oz_lock_words *)lock, timeout_ms));
}

/* The replay may free an object that has one of the locks, which must then not be written. */
static __attribute__((noinline)) void replay(struct oz_writer *writer)
{
	struct oz_zone *zone = writer->zone;
	struct objzone_header seen;

	for (struct oz_tx *tx = writer->held; tx; tx = tx->next)
		tx->object = object_of(zone, tx->lock);
	if (!writer->error) {
		writer->first->used |= OZ_LOG_COMMITTED;
		oz_log_count_change(writer->first);
	}
	oz_log_replay(zone, writer->first);
	for (struct oz_tx *tx = writer->held; tx; tx = tx->next) {
		if (!oz_peek_ref(zone, tx->object, &seen))
			tx->lock = NULL;
	}
}

static void finish(struct oz_writer *writer)
{
	if (writer->used || writer->last != writer->first) {
		oz_assert(writer->first && writer->last);
		if (likely(!writer->error && !writer->has_objects && writer->last == writer->first))
			oz_log_clear(writer->first);
		else
			replay(writer);
	}
	for (struct oz_tx *tx; (tx = writer->held); writer->spare = tx) {
		oz_assert(!tx->is_open && tx->writer == writer);
		writer->held = tx->next;
		tx->next = writer->spare;
		if (unlikely(!tx->lock)) {
			oz_held_prune(oz_holder_find(writer->zone));
			continue;
		}
		/* The log has to be empty before a lock says so. */
		atomic_signal_fence(memory_order_seq_cst);
		tx->lock->is_dirty = false;
		oz_lock_release(writer->zone, &tx->lock->mutex, OZ_LOCK_TX);
	}
}

static void end(struct oz_tx *tx)
{
	oz_assert(tx->is_open && tx->writer->depth && tx->writer->held);
	tx->is_open = false;
	if (--tx->writer->depth)
		return;
	--*tx->writer->open_count;
	finish(tx->writer);
}

int oz_tx_commit(struct oz_tx *tx)
{
	oz_fork_catch_up();
	if (unlikely(!tx || !tx->is_open))
		return oz_result(oz_fail_tx(0, "commit"));
	end(tx);
	return likely(!tx->writer->error) ? 0 : oz_result(oz_fail_tx(tx->writer->error, "commit"));
}

void oz_tx_abort(struct oz_tx *tx)
{
	/* Nothing here records a message, so this does as well as OZ_KEEP_ERROR, and is quicker. */
	int saved_errno = errno;

	oz_fork_catch_up();
	if (!tx || !tx->is_open)
		return;
	tx->writer->error = tx->writer->error ?: -ECANCELED;
	end(tx);
	errno = saved_errno;
}
