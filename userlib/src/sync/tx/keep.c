// SPDX-License-Identifier: MIT
/*
 * The locks that a transaction gains on its way, and keeps until it ends: those of inner
 * transactions, those of objects that it logs unasked, and mutexes that its program has unlocked
 * too early. The program may lock a kept mutex again, and then borrows it.
 */
#include <sys/param.h>

#include "sync/lock.h"
#include "sync/tx/tx.h"

#define NAP_US 100U

/* One thread's wait for a lock, which a worker may make the transaction's meanwhile. */
struct wanted {
	struct oz_writer *writer;
	struct oz_mutex *mutex;
	oz_ref object;
	int timeout_ms;
	uint64_t deadline;
};

static struct wanted want(struct oz_tx *tx, struct oz_mutex *mutex, int timeout_ms)
{
	struct objzone_header seen;

	return (struct wanted){ tx->writer, mutex, oz_object_around(tx->writer->zone, mutex, &seen),
				timeout_ms, timeout_ms ? oz_deadline(timeout_ms) : 0 };
}

static uint64_t key_of(const struct wanted *wanted)
{
	return oz_ref_make(oz_handle_of(wanted->writer->zone, wanted->mutex), (uint32_t)(wanted->object >> 32));
}

/* Whether to try again after a wait that has given @ret. If the lock's object has gone, @ret says so. */
static bool waits_on(const struct wanted *wanted, int *ret)
{
	if (*ret != -ETIMEDOUT)
		return false;
	*ret = oz_lock_check_live(wanted->writer->zone, wanted->object) ?: -ETIMEDOUT;
	return *ret == -ETIMEDOUT && (wanted->deadline == UINT64_MAX || oz_deadline(0) < wanted->deadline);
}

/* How long to wait before looking at the transaction's own locks again. */
static int next_wait_ms(const struct wanted *wanted)
{
	uint64_t now = wanted->deadline == UINT64_MAX ? 0 : oz_deadline(0);
	uint64_t left_ms = wanted->deadline > now ? (wanted->deadline - now - 1) / 1000000 + 1 : 0;

	return (int)MIN(left_ms, wanted->writer->workers ? 1U : OZ_BRIEF_SLEEP_MS);
}

/* The transaction's hold on the lock, or NULL. The caller has the writer, as for the next two. */
static struct oz_tx *find_kept(const struct wanted *wanted)
{
	const struct oz_note *note = oz_note_find(&wanted->writer->notes, OZ_NOTE_LOCK, key_of(wanted));
	struct oz_tx *outermost = oz_holder_peek(wanted->writer->zone)->tx;

	if (outermost->mutex == wanted->mutex)
		return outermost;
	return note && note->flags & OZ_NOTED_KEPT ? note->lock : NULL;
}

static struct oz_tx *keep(const struct wanted *wanted, struct oz_tx **list)
{
	struct oz_writer *writer = wanted->writer;
	struct oz_tx *tx = writer->spare = writer->spare ?: calloc(1, sizeof(*tx));
	struct oz_note *note = tx && writer->held ? oz_note_get(&writer->notes, OZ_NOTE_LOCK, key_of(wanted)) : NULL;

	if (!note)
		return ERR_PTR(oz_writer_fail(writer, -ENOMEM));
	writer->spare = tx->next;
	*tx = (struct oz_tx){ .writer = writer, .next = *list, .mutex = wanted->mutex, .object = wanted->object,
			      .was_told = note->flags & OZ_NOTED_TOLD };
	*list = tx;
	note->flags = OZ_NOTED_KEPT;
	note->lock = tx;
	return tx;
}

/* Whether others could see work that is not committed, if they had the mutex now. */
static bool guards_changes(const struct wanted *wanted)
{
	const struct oz_writer *writer = wanted->writer;
	const struct oz_note *note = oz_note_find(&writer->notes, OZ_NOTE_LOCK, key_of(wanted));

	return wanted->object && (writer->changes != (note ? note->changes : 0) ||
				  oz_note_find(&writer->notes, OZ_NOTE_OBJECT, wanted->object));
}

/*
 * A struct that is copied under its lock gives a copy that looks held. Its tag shows that. Whoever
 * takes the copy comes here first, so the word is still the copied one if the tag is.
 */
static void release_if_copied(struct oz_lock_words *lock, oz_handle handle)
{
	uint32_t word = __atomic_load_n(&lock->mutex.word, __ATOMIC_SEQ_CST), tag = __atomic_load_n(&lock->tag, __ATOMIC_SEQ_CST);

	if (!tag || tag == (OZ_LOCK_TAG ^ handle) || !__sync_bool_compare_and_swap(&lock->tag, tag, 0))
		return;
	/* A thread that has found no tag may be waiting by now. */
	if (!__sync_bool_compare_and_swap(&lock->mutex.word, word, 0) && word & OZ_WORD_HELD)
		__sync_bool_compare_and_swap(&lock->mutex.word, word | OZ_WORD_CONTENDED, 0);
}

/* Take a lock that may be held, be new, or have been a dead writer's. */
int oz_txlock_take(struct oz_zone *zone, struct oz_lock_words *lock, int timeout_ms)
{
	oz_handle handle = oz_handle_of(zone, lock);
	struct objzone_header seen;
	oz_ref object;
	int ret;

	release_if_copied(lock, handle);
	ret = oz_lock_take_settled(zone, &lock->mutex, 0, OZ_LOCK_TX, timeout_ms);
	if (ret == -ETIMEDOUT && !oz_cmd_restore_state(zone))
		return oz_fail(ret, "cannot begin a transaction in time: another thread or process holds the lock at %#x", handle);
	if (ret < 0)
		return ret;
	if (ret == OZ_HOLDER_DIED)
		oz_held_relabel(oz_holder_peek(zone), handle - 1, OZ_LOCK_TX);
	object = oz_object_around(zone, lock, &seen);
	if (!object) {
		oz_lock_release(zone, &lock->mutex, OZ_LOCK_TX);
		return oz_fail(-ESTALE, "cannot begin a transaction: the lock at %#x is in no live object", handle);
	}
	lock->serial = (uint32_t)(object >> 32);
	atomic_signal_fence(memory_order_seq_cst);
	__atomic_store_n(&lock->tag, OZ_LOCK_TAG ^ handle, __ATOMIC_SEQ_CST);
	return 0;
}

/* Returns NULL if the transaction lacks the lock, unless it @is_taken by now. */
static struct oz_tx *open_if_kept(const struct wanted *wanted, bool is_taken)
{
	struct oz_writer *writer = wanted->writer;
	struct oz_tx *tx;

	OZ_USE_WRITER(writer);
	tx = is_taken ? keep(wanted, &writer->held) : find_kept(wanted);
	if (!tx || IS_ERR(tx))
		return tx;
	if (tx->is_open)
		return ERR_PTR(oz_fail(-EDEADLK, "cannot begin a transaction: this thread holds the lock at %#x already",
				       oz_handle_of(writer->zone, wanted->mutex)));
	tx->is_open = true;
	tx->is_workers = oz_holder_peek(writer->zone) != writer->holder;
	tx->timeout_ms = wanted->timeout_ms;
	writer->depth++;
	return tx;
}

/* Begin an inner transaction. A lock that an earlier one has left to @tx can be opened again. */
struct oz_tx *oz_tx_open_lock(struct oz_tx *tx, struct oz_lock_words *lock, int timeout_ms)
{
	const struct wanted wanted = want(tx, &lock->mutex, timeout_ms);
	struct oz_tx *inner;
	int ret;

	do {
		inner = open_if_kept(&wanted, false);
		if (inner)
			return inner;
		ret = oz_txlock_take(tx->writer->zone, lock, next_wait_ms(&wanted));
	} while (waits_on(&wanted, &ret));
	inner = ret ? ERR_PTR(ret) : open_if_kept(&wanted, true);
	if (!ret && IS_ERR(inner))
		oz_lock_release(tx->writer->zone, &lock->mutex, OZ_LOCK_TX);
	return inner;
}

/* Whether nobody outside the transaction can change anything under the lock. */
static bool is_safe(const struct wanted *wanted)
{
	struct oz_writer *writer = wanted->writer;
	struct oz_zone *zone = writer->zone;
	uint32_t word = *shared(&wanted->mutex->word), client = word & OBJZONE_MAX_CLIENT;
	const struct oz_lock_list *list;
	enum oz_lock_kind kind;

	if (!(word & OZ_WORD_HELD))
		return false;
	OZ_USE_WRITER(writer);
	if (find_kept(wanted))
		return true;
	list = oz_lock_table_find(writer->holder->table, client, offset_of(zone, wanted->mutex), &kind);
	if (!list || kind == OZ_LOCK_EXEMPT)
		return list;
	/* Any other kind is another transaction's, for which the thread has worked. */
	return client == zone->client && kind == OZ_LOCK_MUTEX &&
	       (list->thread == oz_os_thread_id() || list->thread == oz_holder_list(writer->holder, 0)->thread);
}

bool oz_tx_has_lock(struct oz_tx *tx, struct oz_mutex *mutex)
{
	const struct wanted wanted = want(tx, mutex, 0);

	return is_safe(&wanted);
}

/*
 * Have the lock until the end, because what it guards is about to be logged. Returns 1 if it had to be
 * taken. The program has not asked for it, so the news of a dead holder is passed on.
 */
int oz_tx_guard(struct oz_tx *tx, struct oz_mutex *mutex, bool is_txlock)
{
	const struct wanted wanted = want(tx, mutex, tx->timeout_ms);
	struct oz_zone *zone = tx->writer->zone;
	struct oz_tx *kept;
	int ret;

	do {
		if (is_safe(&wanted))
			return 0;
		ret = is_txlock ? oz_txlock_take(zone, (struct oz_lock_words *)mutex, next_wait_ms(&wanted)) :
				  oz_lock_take_settled(zone, mutex, 0, OZ_LOCK_TX, next_wait_ms(&wanted));
	} while (waits_on(&wanted, &ret));
	if (ret < 0)
		return ret;

	OZ_USE_WRITER(tx->writer);
	kept = keep(&wanted, &tx->writer->kept);
	if (IS_ERR(kept)) {
		oz_lock_leave(zone, mutex, ret ? OZ_WORD_ABANDONED : 0);
		return PTR_ERR(kept);
	}
	kept->has_news = ret == OZ_HOLDER_DIED;
	return 1;
}

/* As oz_do_mutex_lock(); or with no message, -ENOENT if the mutex is not kept, and -EBUSY if a worker has it. */
static int borrow(const struct wanted *wanted)
{
	struct oz_holder *holder = oz_holder_peek(wanted->writer->zone);
	struct oz_tx *kept;
	bool had_news;

	OZ_USE_WRITER(wanted->writer);
	kept = find_kept(wanted);
	if (!kept)
		return -ENOENT;
	if (kept->borrower == holder && wanted->deadline)
		return oz_fail(-EDEADLK, "cannot lock the mutex at %#x: this thread holds it already",
			       oz_handle_of(holder->zone, wanted->mutex));
	if (kept->borrower)
		return -EBUSY;
	had_news = kept->has_news;
	kept->has_news = false;
	kept->was_told |= had_news;
	kept->borrower = holder;
	oz_held_relabel(holder, offset_of(holder->zone, wanted->mutex), OZ_LOCK_MUTEX);
	return had_news ? OZ_HOLDER_DIED : 0;
}

/* Without the note, the mutex is merely kept for longer than it has to be. */
static void note_locked(const struct wanted *wanted, bool was_told)
{
	OZ_USE_WRITER(wanted->writer);
	struct oz_note *note = oz_note_get(&wanted->writer->notes, OZ_NOTE_LOCK, key_of(wanted));

	if (!note)
		return;
	note->changes = wanted->writer->changes;
	note->flags = was_told ? OZ_NOTED_TOLD : 0;
}

int oz_tx_lock_mutex(struct oz_tx *tx, struct oz_mutex *mutex, int timeout_ms)
{
	const struct wanted wanted = want(tx, mutex, timeout_ms);
	int ret;

	do {
		ret = borrow(&wanted);
		if (ret == -EBUSY) {
			oz_os_sleep_us(timeout_ms ? NAP_US : 0);
			ret = oz_fail(-ETIMEDOUT, "cannot lock the mutex at %#x in time: a thread of this transaction holds it",
				      oz_handle_of(tx->writer->zone, mutex));
		} else if (ret == -ENOENT) {
			ret = oz_lock_take_settled(tx->writer->zone, mutex, 0, OZ_LOCK_MUTEX, next_wait_ms(&wanted));
			if (ret >= 0)
				note_locked(&wanted, ret == OZ_HOLDER_DIED);
		}
	} while (waits_on(&wanted, &ret));
	return ret;
}

/* Returns 1 if the transaction has no need of the mutex. */
static int take_back(const struct wanted *wanted, bool has_news)
{
	struct oz_zone *zone = wanted->writer->zone;
	struct oz_tx *kept;

	OZ_USE_WRITER(wanted->writer);
	kept = find_kept(wanted);
	if (kept && !kept->borrower)
		return oz_fail(-EPERM, "cannot unlock the mutex at %#x: only the transaction holds it",
			       oz_handle_of(zone, wanted->mutex));
	if (!kept && !guards_changes(wanted))
		return 1;
	kept = kept ?: keep(wanted, &wanted->writer->kept);
	if (IS_ERR(kept))
		return PTR_ERR(kept);
	kept->borrower = NULL;
	kept->has_news = has_news;
	oz_held_relabel(oz_holder_peek(zone), offset_of(zone, wanted->mutex),
			has_news || kept->was_told ? OZ_LOCK_MUTEX : OZ_LOCK_TX);
	return 0;
}

/* With @has_news, its next holder is told of a death. */
int oz_tx_unlock_mutex(struct oz_tx *tx, struct oz_mutex *mutex, bool has_news)
{
	const struct wanted wanted = want(tx, mutex, 0);
	struct oz_zone *zone = tx->writer->zone;
	int ret = oz_lock_check_held(zone, mutex, "unlock a mutex") ?: take_back(&wanted, has_news);

	return ret > 0 ? oz_lock_hand_on(zone, mutex, has_news ? OZ_WORD_ABANDONED : 0) : ret;
}

/* Whether the thread holds a mutex that the transaction keeps, or whose object it has logged. */
bool oz_tx_needs_mutex_of(struct oz_holder *holder)
{
	for (uint32_t index = 0; index < holder->lists.count * OZ_LIST_ENTRIES; index++) {
		uint32_t entry = oz_holder_list(holder, index / OZ_LIST_ENTRIES)->entries[index % OZ_LIST_ENTRIES];
		const struct oz_tx *kept;
		struct wanted wanted;

		if (oz_entry_kind(entry) != OZ_LOCK_MUTEX || !oz_entry_is_held(holder->zone, entry, holder->zone->client))
			continue;
		wanted = want(holder->tx, oz_ptr(holder->zone, oz_entry_offset(entry) + 1), 0);
		OZ_USE_WRITER(wanted.writer);
		kept = find_kept(&wanted);
		if (kept ? kept->borrower == holder : !!oz_note_find(&wanted.writer->notes, OZ_NOTE_OBJECT, wanted.object))
			return true;
	}
	return false;
}

/* A wait for a condition could not release a mutex that has to be kept, and so might never end. */
int oz_tx_check_wait(struct oz_zone *zone, struct oz_mutex *mutex)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct wanted wanted;

	if (likely(!tx))
		return 0;
	wanted = want(tx, mutex, 0);
	OZ_USE_WRITER(tx->writer);
	if (!find_kept(&wanted) && !guards_changes(&wanted))
		return 0;
	return oz_fail(-EDEADLK, "cannot wait for a condition: the transaction keeps the mutex at %#x until it ends",
		       oz_handle_of(zone, mutex));
}
