// SPDX-License-Identifier: MIT
/* Recording a transaction's changes in its log before they are made, and each byte only once. */
#include <sys/param.h>

#include <objzone/contents.h>

#include "heap/locate.h"
#include "sync/tx/tx.h"

#define ENTRY_SIZE ((uint32_t)sizeof(struct oz_log_entry))

struct oz_tx *oz_tx_current(struct oz_zone *zone)
{
	const struct oz_holder *holder = oz_is_busy(zone) ? oz_holder_peek(zone) : NULL;

	return holder ? holder->tx : NULL;
}

/* For a writer's @error, or with 0, for a transaction that has ended. */
int oz_fail_tx(int error, const char *action)
{
	if (!error)
		return oz_fail(-EINVAL, "cannot %s: this transaction has ended or never began, or is that of the process before fork()", action);
	if (error == -ECANCELED)
		return oz_fail(error, "cannot %s: the transaction has been aborted under another of its locks, or by a worker", action);
	return oz_fail(error, "cannot %s: %s, so the transaction can only be rolled back", action,
		       error == -ENOSPC ? "the zone has no room for a longer log" : "its log could not grow");
}

/* A change cannot be recorded, for @error or for an earlier one. */
int oz_writer_fail(struct oz_writer *writer, int error)
{
	writer->error = writer->error ?: error;
	return oz_fail_tx(writer->held ? writer->error : 0, "record a change");
}

int oz_fail_range(const void *bytes, size_t size)
{
	return oz_fail(-EINVAL, "cannot record %zu bytes at %p: they are not within one live object of this zone", size, bytes);
}

static __attribute__((noinline)) int make_room(struct oz_writer *writer)
{
	struct oz_log *chunk = NULL;

	if (writer->held && !writer->error)
		chunk = oz_log_extend(writer->zone, &writer->holder->table->logs, writer->first, writer->last);
	if (!chunk || IS_ERR(chunk))
		return oz_writer_fail(writer, PTR_ERR(chunk));
	writer->last = chunk;
	writer->used = 0;
	writer->has_actions = true;
	return 0;
}

/* Afterwards there is room for an entry with @size bytes. */
static inline int need_room(struct oz_writer *writer, uint32_t size)
{
	if (likely(writer->held && !writer->error && writer->used + size <= OZ_LOG_ROOM - ENTRY_SIZE))
		return 0;
	return make_room(writer);
}

/* Its bytes are in place. One store then makes it count. */
static inline void add_entry(struct oz_writer *writer, struct oz_log_entry entry)
{
	uint32_t used = writer->used + roundup(entry.size, 8U);

	oz_assert(!(used % 8) && used + ENTRY_SIZE <= OZ_LOG_ROOM);
	*(struct oz_log_entry *)(void *)(writer->last->entries + used) = entry;
	writer->used = used + ENTRY_SIZE;
	oz_log_set_used(writer->last, writer->used);
	oz_log_count_change(writer->first);
}

/* Add any entry but a write. Returns where its bytes are in the log. The caller has the writer. */
void *oz_log_add(struct oz_writer *writer, struct oz_log_entry entry, const void *bytes)
{
	int ret = need_room(writer, entry.size);
	char *logged;

	if (ret)
		return ERR_PTR(ret);
	logged = writer->last->entries + writer->used;
	if (entry.size)
		memcpy(logged, bytes, entry.size);
	add_entry(writer, entry);
	writer->has_actions = true;
	writer->changes++;
	return logged;
}

int oz_tx_record_action(struct oz_tx *tx, struct oz_log_entry entry, const void *bytes)
{
	OZ_USE_WRITER(tx->writer);

	return PTR_ERR_OR_ZERO(oz_log_add(tx->writer, entry, bytes));
}

static inline bool may_be_held(const struct oz_zone *zone, uint32_t word)
{
	return word & OZ_WORD_HELD && oz_looks_held(word, atomic_load_explicit(&zone->status->last_joined, memory_order_relaxed));
}

/*
 * The offset of the first word from @start to @end that is a held mutex, or else @end. No type has
 * told of it, so only the lock table can. The @copy has what the log would.
 */
static inline uint32_t find_held_mutex(struct oz_writer *writer, const char *base, uint32_t start, uint32_t end,
				       const char *copy)
{
	for (uint32_t word, at = roundup(start, 4U); at + 4 <= end; at += 4) {
		const uint32_t *in_zone = (const uint32_t *)(const void *)(base + at);

		memcpy(&word, copy + (at - start), sizeof(word));
		if (unlikely(may_be_held(writer->zone, word)) &&
		    (word != *in_zone || oz_lock_table_has(writer->zone, writer->holder->table, in_zone)))
			return at;
	}
	return end;
}

/* The oz_logger for bytes that have no described lock among them. */
int oz_log_bytes(struct oz_writer *writer, const struct oz_located *bytes)
{
	const char *base = oz_located_base(writer->zone, bytes);

	for (uint32_t start = bytes->start; start < bytes->end;) {
		int ret = need_room(writer, 8);
		uint32_t end, stop;
		char *copy;

		if (unlikely(ret))
			return ret;
		copy = writer->last->entries + writer->used;
		end = start + MIN(bytes->end - start, OZ_LOG_ROOM - ENTRY_SIZE - writer->used);
		/* No word is split between two entries. */
		end -= end < bytes->end ? end % 4 : 0;
		oz_copy_small(copy, base + start, end - start);
		stop = find_held_mutex(writer, base, start, end, copy);
		if (likely(stop > start))
			add_entry(writer, (struct oz_log_entry){ bytes->object, (oz_handle)bytes->object + start,
								 (uint16_t)(stop - start), OZ_LOG_WRITE });
		start = stop < end ? stop + 4 : end;
	}
	return 0;
}

/* The bits for the bytes from @start to @end that are in the line at @line. */
static uint64_t mask_in_line(uint32_t line, uint32_t start, uint32_t end)
{
	uint32_t from = MAX(start, line) - line, to = MIN(end - line, OZ_LINE);

	return (to == OZ_LINE ? UINT64_MAX : (1ULL << to) - 1) >> from << from;
}

static uint64_t mask_noted(const struct oz_notes *notes, const struct oz_note *object, uint32_t line)
{
	const struct oz_note *note = object->flags & OZ_NOTED_LINES ? oz_note_find(notes, OZ_NOTE_LINE, object->key + line) : NULL;
	uint64_t mask = note ? note->mask : 0;

	if (object->range.end > line && object->range.start < line + OZ_LINE)
		mask |= mask_in_line(line, object->range.start, object->range.end);
	return mask;
}

/* Whether a rollback would undo a change to any of the bytes, or with @wants_all, to each. */
bool oz_notes_have(const struct oz_notes *notes, const struct oz_located *bytes, bool wants_all)
{
	const struct oz_note *object = oz_note_find(notes, OZ_NOTE_OBJECT, bytes->object);

	if (!object)
		return false;
	if (object->flags & OZ_NOTED_NEW || (object->range.start <= bytes->start && bytes->end <= object->range.end))
		return true;
	for (uint32_t line = bytes->start - bytes->start % OZ_LINE; line < bytes->end; line += OZ_LINE) {
		uint64_t wanted = mask_in_line(line, bytes->start, bytes->end), noted = mask_noted(notes, object, line);

		if (wants_all ? wanted & ~noted : wanted & noted)
			return !wants_all;
	}
	return wants_all;
}

/* Whether a rollback would undo a change to each of the bytes. */
bool oz_tx_has(struct oz_tx *tx, const struct oz_located *bytes)
{
	OZ_USE_WRITER(tx->writer);

	return oz_notes_have(&tx->writer->notes, bytes, true);
}

/* Give @log each run from @start to @end that the notes of @object do not have. */
static int log_missing(struct oz_writer *writer, const struct oz_note *object, struct oz_located run, uint32_t start,
		       uint32_t end, oz_logger *log)
{
	int ret = 0;

	run.start = start;
	for (uint32_t line = start - start % OZ_LINE; object->flags & OZ_NOTED_LINES && line < end; line += OZ_LINE) {
		uint64_t noted = mask_noted(&writer->notes, object, line) & mask_in_line(line, start, end);

		while (noted) {
			/* The carry clears the lowest run of ones, and sets the bit after it. */
			uint64_t carried = noted + (noted & -noted);

			run.end = line + (uint32_t)__builtin_ctzll(noted);
			ret = run.start < run.end ? log(writer, &run) : 0;
			if (ret)
				return ret;
			run.start = line + (carried ? (uint32_t)__builtin_ctzll(carried) : OZ_LINE);
			noted &= carried;
		}
	}
	run.end = end;
	return run.start < run.end ? log(writer, &run) : 0;
}

static int note_lines(struct oz_writer *writer, struct oz_note *object, uint32_t start, uint32_t end)
{
	for (uint32_t line = start - start % OZ_LINE; line < end; line += OZ_LINE) {
		struct oz_note *note = oz_note_get(&writer->notes, OZ_NOTE_LINE, object->key + line);

		if (!note)
			return oz_writer_fail(writer, -ENOMEM);
		note->mask |= mask_in_line(line, start, end);
	}
	object->flags |= OZ_NOTED_LINES;
	return 0;
}

/* Some of the object is in the log already. Its note may move meanwhile, so @object is a copy. */
static __attribute__((noinline)) int cover_more(struct oz_writer *writer, struct oz_note object,
						const struct oz_located *bytes, oz_logger *log)
{
	uint32_t start = object.range.start, end = object.range.end;
	struct oz_note *note;
	int ret;

	if (bytes->start <= end && start <= bytes->end) {
		ret = log_missing(writer, &object, *bytes, MIN(bytes->start, start), start, log) ?:
		      log_missing(writer, &object, *bytes, end, MAX(bytes->end, end), log);
		object.range.start = MIN(bytes->start, start);
		object.range.end = MAX(bytes->end, end);
	} else if (bytes->end - bytes->start > end - start) {
		ret = log_missing(writer, &object, *bytes, bytes->start, bytes->end, log) ?:
		      note_lines(writer, &object, start, end);
		object.range.start = bytes->start;
		object.range.end = bytes->end;
	} else {
		ret = log_missing(writer, &object, *bytes, bytes->start, bytes->end, log) ?:
		      note_lines(writer, &object, bytes->start, bytes->end);
	}
	note = oz_note_seek(&writer->notes, OZ_NOTE_OBJECT, object.key);
	note->range = object.range;
	note->flags = object.flags;
	return ret;
}

/* A change to a container is one to the object that has it. */
static __attribute__((noinline)) int note_root(struct oz_writer *writer, const struct oz_located *storage)
{
	const struct oz_storage_ *head = (const void *)oz_located_base(writer->zone, storage);

	if (storage->size < sizeof(*head) || oz_note_get(&writer->notes, OZ_NOTE_OBJECT, head->root))
		return 0;
	return oz_writer_fail(writer, -ENOMEM);
}

/* Have a rollback restore @bytes. Those that are new to the transaction are given to @log. */
int oz_tx_cover(struct oz_tx *tx, const struct oz_located *bytes, oz_logger *log)
{
	struct oz_writer *writer = tx->writer;
	struct oz_note *note;

	OZ_USE_WRITER(writer);
	note = likely(writer->held && !writer->error) ? oz_note_get(&writer->notes, OZ_NOTE_OBJECT, bytes->object) : NULL;
	if (unlikely(!note))
		return oz_writer_fail(writer, -ENOMEM);
	writer->changes++;
	if (note->flags & OZ_NOTED_NEW || (note->range.start <= bytes->start && bytes->end <= note->range.end))
		return 0;
	if (note->range.end)
		return cover_more(writer, *note, bytes, log);
	note->range.start = bytes->start;
	note->range.end = bytes->end;
	return (bytes->type == OZ_TYPE_STORAGE ? note_root(writer, bytes) : 0) ?: log(writer, bytes);
}

/* Whether the commonest touch has been done: an object's first, of a word or two, with no type to ask. */
static inline __attribute__((always_inline)) bool record_quickly(struct oz_writer *writer, const void *bytes, size_t size,
								 oz_logger *log)
{
	const struct oz_zone *zone = writer->zone;
	uintptr_t offset = (uintptr_t)bytes - (uintptr_t)zone->mapping.base;
	uint32_t start, first, last, used = writer->used;
	struct oz_notes *notes = &writer->notes;
	struct objzone_header seen;
	struct oz_note *note;
	oz_handle object;
	char *logged;
	oz_ref ref;

	if (unlikely(offset >= zone->mapping.size || (size != 4 && size != 8) || writer->error ||
		     used > OZ_LOG_ROOM - ENTRY_SIZE - 8 || notes->count >= notes->capacity / 2))
		return false;
	object = oz_object_locate_inline(zone, (oz_handle)offset + 1, &seen);
	start = (uint32_t)offset + 1 - object;
	if (unlikely(!object || size > seen.size - start || (seen.type && (log != oz_log_bytes || seen.type == OZ_TYPE_STORAGE))))
		return false;
	memcpy(&first, bytes, 4);
	memcpy(&last, (const char *)bytes + size - 4, 4);
	ref = oz_ref_make(object, objzone_word_serial(seen.word));
	note = oz_note_seek(notes, OZ_NOTE_OBJECT, ref);
	if (unlikely(note->generation == notes->generation || may_be_held(zone, first) || may_be_held(zone, last)))
		return false;

	*note = (struct oz_note){ ref, notes->generation, OZ_NOTE_OBJECT, 0, { { start, start + (uint32_t)size } } };
	notes->count++;
	writer->changes++;
	logged = writer->last->entries + used;
	memcpy(logged, &first, 4);
	memcpy(logged + 4, &last, 4);
	add_entry(writer, (struct oz_log_entry){ ref, (oz_handle)offset + 1, (uint16_t)size, OZ_LOG_WRITE });
	return true;
}

static __attribute__((noinline)) int record_slowly(struct oz_tx *tx, const void *bytes, size_t size, oz_logger *log)
{
	struct oz_located found;

	if (!size)
		return 0;
	return oz_locate(tx->writer->zone, bytes, size, &found) ?: oz_tx_cover(tx, &found, found.type ? log : oz_log_bytes);
}

/* Record any bytes of one object. If that has a type, they are given to @log. */
int oz_tx_record(struct oz_tx *tx, const void *bytes, size_t size, oz_logger *log)
{
	struct oz_writer *writer = tx->writer;
	bool is_done = false;

	if (likely(oz_writer_try_enter(writer))) {
		is_done = likely(writer->held) && record_quickly(writer, bytes, size, log);
		oz_writer_leave(&(struct oz_writer_guard){ writer, false });
	}
	return likely(is_done) ? 0 : record_slowly(tx, bytes, size, log);
}

/* Have a rollback restore bytes before all that has been logged so far. Their object stays open to other threads. */
int oz_tx_record_aside(struct oz_tx *tx, const void *bytes, size_t size)
{
	struct oz_located found;

	OZ_USE_WRITER(tx->writer);
	return oz_locate(tx->writer->zone, bytes, size, &found) ?: oz_log_bytes(tx->writer, &found);
}

/* For a call that is about to replace all of a range. */
int oz_tx_check_overwrite(const struct oz_tx *tx, const void *bytes, size_t size)
{
	OZ_USE_WRITER(tx->writer);

	for (tx = tx->writer->held; tx; tx = tx->next) {
		if ((uintptr_t)tx->mutex - (uintptr_t)bytes < size ||
		    (uintptr_t)bytes - (uintptr_t)tx->mutex < sizeof(struct oz_lock_words))
			return oz_fail(-EBUSY, "cannot assign to a value that has this transaction's lock in it: assign its fields");
	}
	return 0;
}
