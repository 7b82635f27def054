/* SPDX-License-Identifier: MIT */
/* How later layers take part in a thread's transaction. */
#ifndef OZ_SYNC_TX_H
#define OZ_SYNC_TX_H

#include "sync/pause/holder.h"

/* The bytes of @object from offset @start to @end, and the @size and @type that its header has. */
struct oz_located {
	oz_ref object;
	uint32_t size;
	uint16_t type;
	uint32_t start;
	uint32_t end;
};

/* Put those of the bytes in the log that a rollback may restore. The caller has the writer. */
typedef int oz_logger(struct oz_writer *writer, const struct oz_located *bytes);

/* gift.c */
int oz_tx_check_send(struct oz_zone *zone, const struct objzone_block *object);
void oz_gift_let_go(struct oz_zone *zone, oz_ref object);

/* keep.c */
int oz_txlock_take(struct oz_zone *zone, struct oz_lock_words *lock, int timeout_ms);
struct oz_tx *oz_tx_open_lock(struct oz_tx *tx, struct oz_lock_words *lock, int timeout_ms);
bool oz_tx_has_lock(struct oz_tx *tx, struct oz_mutex *mutex);
int oz_tx_guard(struct oz_tx *tx, struct oz_mutex *mutex, bool is_txlock);
int oz_tx_lock_mutex(struct oz_tx *tx, struct oz_mutex *mutex, int timeout_ms);
int oz_tx_unlock_mutex(struct oz_tx *tx, struct oz_mutex *mutex, bool has_news);
bool oz_tx_needs_mutex_of(struct oz_holder *holder);
int oz_tx_check_wait(struct oz_zone *zone, struct oz_mutex *mutex);

/* objects.c */
int oz_tx_record_alloc(struct oz_tx *tx, oz_ref object);
int oz_tx_record_free(struct oz_tx *tx, oz_ref object);
int oz_tx_record_owner(struct oz_tx *tx, const struct objzone_block *object, uint32_t owner);
int oz_tx_record_name_end(struct oz_tx *tx, const struct objzone_entry *named);
bool oz_tx_ends_name(struct oz_tx *tx, const struct objzone_entry *named, bool is_called_off);
int oz_tx_record_name_move(struct oz_tx *tx, oz_ref object, oz_ref heir);
int oz_tx_record_arena_free(struct oz_tx *tx, uint32_t arena);
unsigned int oz_tx_flags_of(struct oz_tx *tx, oz_ref object);
int oz_tx_add_flags(struct oz_tx *tx, oz_ref object, unsigned int flags);
uint32_t oz_tx_owner_of(struct oz_tx *tx, const struct objzone_block *object);
bool oz_tx_ends_arena(struct oz_tx *tx, uint32_t arena);
bool oz_tx_ends_object(struct oz_tx *tx, const struct objzone_block *object);
int oz_made_add(struct oz_zone *zone, oz_ref object);
void oz_made_replace(struct oz_zone *zone, oz_ref object, oz_ref replacement);
int oz_alloc_aligned_in_tx(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, uint16_t align_shift,
			   oz_handle *object);

/* record.c */
int oz_fail_tx(int error, const char *action) OZ_FAILS;
int oz_writer_fail(struct oz_writer *writer, int error) OZ_FAILS;
int oz_fail_range(const void *bytes, size_t size) OZ_FAILS;
void *oz_log_add(struct oz_writer *writer, struct oz_log_entry entry, const void *bytes);
int oz_tx_record_action(struct oz_tx *tx, struct oz_log_entry entry, const void *bytes);
int oz_log_bytes(struct oz_writer *writer, const struct oz_located *bytes);
bool oz_notes_have(const struct oz_notes *notes, const struct oz_located *bytes, bool wants_all);
bool oz_tx_has(struct oz_tx *tx, const struct oz_located *bytes);
int oz_tx_cover(struct oz_tx *tx, const struct oz_located *bytes, oz_logger *log);
int oz_tx_record(struct oz_tx *tx, const void *bytes, size_t size, oz_logger *log);
int oz_tx_record_aside(struct oz_tx *tx, const void *bytes, size_t size);
int oz_tx_check_overwrite(const struct oz_tx *tx, const void *bytes, size_t size);

/* recover.c */
int oz_lock_take_settled(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, enum oz_lock_kind kind,
			 int timeout_ms);

/* tx.c */
struct oz_tx *oz_do_tx_begin(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms);
int oz_do_tx_commit(struct oz_tx *tx);
void oz_do_tx_abort(struct oz_tx *tx);

/* workers.c */
int oz_fail_outsider(const struct oz_tx *tx, const char *action) OZ_FAILS;
void oz_tx_leave_if_done(struct oz_holder *holder);
int oz_check_unjoined(struct oz_zone *zone, const void *bytes, size_t size, oz_ref storage);

/* If this thread is busy, this thread has stored the word. So the loads pair with nothing. */
static inline bool oz_is_busy(const struct oz_zone *zone)
{
	return __atomic_load_n(&zone->busy[0], __ATOMIC_RELAXED) | __atomic_load_n(&zone->busy[1], __ATOMIC_RELAXED);
}

/* The calling thread's transaction, or NULL. */
static inline struct oz_tx *oz_tx_of(struct oz_zone *zone)
{
	return likely(!oz_is_busy(zone)) ? NULL : oz_tx_current(zone);
}

/* For a call that is given a transaction. */
static inline int oz_tx_check_member(const struct oz_tx *tx, const char *action)
{
	const struct oz_holder *holder = likely(tx) ? oz_holder_peek(tx->writer->zone) : NULL;

	if (likely(holder && holder->tx && holder->tx->writer == tx->writer))
		return 0;
	return oz_failed(oz_fail_outsider(tx, action));
}

/* Find the object that has all of the bytes, which are at least one. */
static inline int oz_locate(const struct oz_zone *zone, const void *bytes, size_t size, struct oz_located *found)
{
	struct objzone_header seen;

	found->object = oz_object_around(zone, bytes, &seen);
	found->start = (uint32_t)((const char *)bytes - zone->mapping.base) + 1 - (oz_handle)found->object;
	if (unlikely(!found->object || size > seen.size - found->start))
		return oz_failed(oz_fail_range(bytes, size));
	found->size = seen.size;
	found->type = seen.type;
	found->end = found->start + (uint32_t)size;
	return 0;
}

static inline char *oz_located_base(const struct oz_zone *zone, const struct oz_located *bytes)
{
	return zone->mapping.base + ((oz_handle)bytes->object - 1);
}

/* For bytes that have no described lock among them. See oz_tx_record_value() for any others. */
static inline int oz_tx_record_write(struct oz_tx *tx, const void *bytes, size_t size)
{
	return oz_tx_record(tx, bytes, size, oz_log_bytes);
}

/* Call this before changing bytes of the zone that a transaction would have to restore. */
static inline int oz_will_write(struct oz_zone *zone, const void *bytes, size_t size)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return likely(!tx) ? 0 : oz_tx_record_write(tx, bytes, size);
}

/* Free storage now, or at the commit. If that cannot be recorded, there will be no commit. */
static inline void oz_free_or_defer(struct oz_zone *zone, oz_ref object)
{
	struct oz_tx *tx = object ? oz_tx_of(zone) : NULL;

	if (likely(!tx))
		oz_cmd_free_ref(zone, object);
	else
		oz_tx_record_free(tx, object);
}

struct oz_suspended {
	struct oz_holder *holder;
	struct oz_tx *tx;
};

static inline struct oz_suspended oz_tx_suspend(struct oz_zone *zone)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct oz_holder *holder = tx ? oz_holder_peek(zone) : NULL;

	if (holder)
		holder->tx = NULL;
	return (struct oz_suspended){ holder, tx };
}

static inline void oz_tx_resume(const struct oz_suspended *suspended)
{
	if (suspended->holder)
		suspended->holder->tx = suspended->tx;
}

/* Keep the rest of the scope, which begins no transaction, out of the thread's. */
#define OZ_OUTSIDE_TX(zone) struct oz_suspended suspended OZ_CLEANUP(oz_tx_resume) = oz_tx_suspend(zone)

/* oz_do_alloc() for an object of the program's, which a rollback or a losing initializer frees. */
static inline int oz_alloc_in_tx(struct oz_zone *zone, size_t size, unsigned int flags,
				 uint16_t type, oz_handle *object)
{
	if (likely(!oz_is_busy(zone)))
		return oz_do_alloc(zone, size, flags, type, object);
	return oz_alloc_aligned_in_tx(zone, size, flags, type, 0, object);
}

#endif /* OZ_SYNC_TX_H */
