/* SPDX-License-Identifier: MIT */
/* What a thread keeps in its own process about its transaction. */
#ifndef OZ_SYNC_WRITER_H
#define OZ_SYNC_WRITER_H

#include "sync/tx/log.h"

/**
 * struct oz_tx - one of a transaction's locks. It is kept for reuse until its zone closes.
 * @writer: whose it is
 * @next: in one of the writer's lists
 * @mutex: in the zone. A struct oz_lock_words begins with one.
 * @object: the one that has the lock, if that might be freed before the lock is released; or 0
 * @timeout_ms: what it was begun with, for the locks that it takes unasked
 * @is_open: it has been begun and not yet ended
 * @is_workers: a worker has begun it
 * @has_news: it is a mutex whose dead holder nobody has been told of
 * @was_told: the program has been told of one, and a rollback undoes its repair
 * @borrower: for a mutex that the program has locked on top of this, its thread's holder
 */
struct oz_tx {
	struct oz_writer *writer;
	struct oz_tx *next;
	struct oz_mutex *mutex;
	oz_ref object;
	int timeout_ms;
	bool is_open;
	bool is_workers;
	bool has_news;
	bool was_told;
	const struct oz_holder *borrower;
};

/* What a note is about, and so what its key is. */
enum oz_note_sort {
	OZ_NOTE_OBJECT,		/* its ref */
	OZ_NOTE_LINE,		/* an object's ref, plus the offset of OZ_LINE bytes in it */
	OZ_NOTE_OWNER,		/* the ref of an object whose owner has changed */
	OZ_NOTE_LOCK,		/* an object's ref, plus the offset of a lock in it */
	OZ_NOTE_NAME,		/* an object's ref, plus how many of its names were removed before this one */
	OZ_NOTE_ARENA,		/* one that the commit will free */
};

#define OZ_LINE 64U

/* The flags of an object's note, and of a lock's. */
#define OZ_NOTED_NEW		0x01U	/* a rollback frees it, so it needs no record */
#define OZ_NOTED_SCRATCH	0x02U	/* it was allocated with OZ_UNLOGGED, or has gone with a message */
#define OZ_NOTED_FREED		0x04U	/* the commit frees it */
#define OZ_NOTED_GUARDED	0x08U	/* the transaction has all its locks */
#define OZ_NOTED_LINES		0x10U	/* some of its lines have notes */
#define OZ_NOTED_HEIR		0x20U	/* a rollback gives its names back, so it has to last until the end */
#define OZ_NOTED_KEPT		0x40U	/* the lock is the transaction's until that ends */
#define OZ_NOTED_TOLD		0x80U	/* locking the mutex has given OZ_HOLDER_DIED */
#define OZ_NOTED_LOCKED		0x100U	/* the transaction has one of the object's locks */
#define OZ_NOTED_TRADED		0x200U	/* storage has passed between it and another object */

/**
 * struct oz_note - something that a transaction has done
 * @key: see enum oz_note_sort
 * @generation: that of its table, or else the slot is empty
 * @sort: an enum oz_note_sort
 * @flags: for an object or a lock
 * @range: of an object, the longest that is in the log. Any others are noted line by line.
 * @mask: of a line, a bit for each byte that is in the log
 * @owner: in the log
 * @name: likewise
 * @lock: one that is kept
 * @changes: for any other mutex, the writer's when that was locked
 */
struct oz_note {
	uint64_t key;
	uint32_t generation;
	uint16_t sort;
	uint16_t flags;
	union {
		struct {
			uint32_t start;
			uint32_t end;
		} range;
		uint64_t mask;
		struct oz_owner_change *owner;
		struct oz_name_end *name;
		struct oz_tx *lock;
		uint32_t changes;
	};
};

/**
 * struct oz_notes - a hash table, which a new generation empties
 * @slots: they change under oz_lock(), so that other threads can search them under that
 * @capacity: 0, or a power of two
 * @count: of notes
 * @generation: never 0, unless there are no slots
 */
struct oz_notes {
	struct oz_note *slots;
	uint32_t capacity;
	uint32_t count;
	uint32_t generation;
};

/**
 * struct oz_writer - one thread's transactions on one client
 * @zone: the client
 * @holder: the thread's
 * @held: the locks that were begun, latest first; NULL between transactions
 * @kept: the other locks that stay until the end
 * @spare: those that are not in use
 * @depth: how many locks are open
 * @error: why it can only be rolled back, or 0
 * @first: its log, or NULL until it has one
 * @last: the chunk that is being filled
 * @used: in that chunk. The shared copy is not to be trusted.
 * @has_actions: a commit has more to do than to empty the log
 * @changes: counts what it has been told of, even if the log had that already
 * @notes: what it has done
 * @audit: NULL, or what OBJZONE_DEBUG compares the zone with at the end; from malloc()
 * @is_shared: a worker has joined this transaction, so all the above is under @mutex
 * @is_busy: until then, the thread is using some of it
 * @workers: how many have joined and not left
 * @mutex: see struct oz_writer_guard
 */
struct oz_writer {
	struct oz_zone *zone;
	struct oz_holder *holder;
	struct oz_tx *held;
	struct oz_tx *kept;
	struct oz_tx *spare;
	uint32_t depth;
	int error;

	struct oz_log *first;
	struct oz_log *last;
	uint32_t used;
	bool has_actions;
	uint32_t changes;
	struct oz_notes notes;
	void *audit;

	atomic_bool is_shared;
	atomic_bool is_busy;
	_Atomic uint32_t workers;
	struct oz_os_mutex mutex;
};

/* writer.c */
int oz_notes_grow(struct oz_notes *notes);
void oz_notes_drop(struct oz_notes *notes);
bool oz_writer_keeps(const struct oz_writer *writer, uint32_t offset);
void oz_writer_forget(struct oz_writer *writer);
void oz_writer_destroy(struct oz_writer *writer);

/* The slot that has the note, or else where it would go. There are slots. */
static inline struct oz_note *oz_note_seek(const struct oz_notes *notes, enum oz_note_sort sort, uint64_t key)
{
	uint32_t at = ((uint32_t)key + sort) * 0x9e3779b1U + (uint32_t)(key >> 32) * 0x85ebca6bU;

	for (at >>= __builtin_clz(notes->capacity) + 1;; at = (at + 1) & (notes->capacity - 1)) {
		struct oz_note *note = &notes->slots[at];

		if (note->generation != notes->generation || (note->key == key && note->sort == sort))
			return note;
	}
}

static inline struct oz_note *oz_note_find(const struct oz_notes *notes, enum oz_note_sort sort, uint64_t key)
{
	struct oz_note *note = notes->count ? oz_note_seek(notes, sort, key) : NULL;

	return note && note->generation == notes->generation ? note : NULL;
}

/* Find or add a note, which lasts until the next is added. NULL means that there is no memory. */
static inline struct oz_note *oz_note_get(struct oz_notes *notes, enum oz_note_sort sort, uint64_t key)
{
	struct oz_note *note;

	if (unlikely(notes->count >= notes->capacity / 2) && oz_notes_grow(notes))
		return NULL;
	note = oz_note_seek(notes, sort, key);
	if (note->generation != notes->generation) {
		*note = (struct oz_note){ .key = key, .generation = notes->generation, .sort = (uint16_t)sort, .mask = 0 };
		notes->count++;
	}
	return note;
}

/*
 * Workers take turns at a writer under its mutex. Most transactions have none, and must not pay for
 * a mutex. So the writer's own thread only says that it is busy, and the first worker makes up for
 * the missing fence; see share().
 */
struct oz_writer_guard {
	struct oz_writer *writer;
	bool has_mutex;
};

/* Whether the caller has the writer now, with no mutex. */
static inline bool oz_writer_try_enter(struct oz_writer *writer)
{
	if (unlikely(atomic_load_explicit(&writer->is_shared, memory_order_relaxed)))
		return false;
	atomic_store_explicit(&writer->is_busy, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(!atomic_load_explicit(&writer->is_shared, memory_order_relaxed)))
		return true;
	writer->is_busy = false;
	return false;
}

static inline struct oz_writer_guard oz_writer_enter(struct oz_writer *writer)
{
	if (likely(oz_writer_try_enter(writer)))
		return (struct oz_writer_guard){ writer, false };
	oz_os_mutex_lock(&writer->mutex);
	return (struct oz_writer_guard){ writer, true };
}

static inline void oz_writer_leave(const struct oz_writer_guard *guard)
{
	if (unlikely(guard->has_mutex))
		oz_os_mutex_unlock(&guard->writer->mutex);
	else
		/* Pairs with the load in share(). */
		atomic_store_explicit(&guard->writer->is_busy, false, memory_order_release);
}

/* Have @writer for the rest of the scope. This does not nest. */
#define OZ_USE_WRITER(writer) struct oz_writer_guard writer_guard OZ_CLEANUP(oz_writer_leave) = oz_writer_enter(writer)

#endif /* OZ_SYNC_WRITER_H */
