// SPDX-License-Identifier: MIT
/* Recording a transaction's changes in its log, before they are made. */
#include <sys/param.h>

#include "sync/tx.h"

#define ENTRY_SIZE ((uint32_t)sizeof(struct oz_log_entry))

/* For a writer's @error, or with 0, for a transaction that has ended. */
int oz_fail_tx(int error, const char *action)
{
	if (!error)
		return oz_fail(-EINVAL, "cannot %s: this transaction has ended or never began, or is that of the process before fork()", action);
	if (error == -ECANCELED)
		return oz_fail(error, "cannot %s: the transaction has been aborted under another of its locks", action);
	return oz_fail(error, "cannot %s: %s, so the transaction can only be rolled back", action,
		       error == -ENOSPC ? "the zone has no room for a longer log" : "its log could not grow");
}

static __attribute__((noinline)) int make_room(struct oz_writer *writer)
{
	struct oz_log *chunk;

	if (!writer->held || writer->error)
		return oz_fail_tx(writer->held ? writer->error : 0, "record a change");
	chunk = writer->first ? oz_log_extend(writer->zone, writer->last) : oz_log_claim(writer->zone);
	if (IS_ERR(chunk)) {
		writer->error = PTR_ERR(chunk);
		return oz_fail_tx(writer->error, "record a change");
	}
	writer->first = writer->first ?: chunk;
	writer->last = chunk;
	writer->used = 0;
	return 0;
}

/* Afterwards there is room for an entry and 8 bytes. */
static inline int need_room(struct oz_writer *writer)
{
	if (likely(writer->held && !writer->error && writer->first && writer->used <= OZ_LOG_ROOM - ENTRY_SIZE - 8))
		return 0;
	return make_room(writer);
}

/* Its bytes are in place. One store then makes it count. */
static inline void add_entry(struct oz_writer *writer, oz_ref object, oz_handle at, uint32_t size, uint16_t action)
{
	uint32_t used = writer->used + roundup(size, 8U);

	oz_assert(writer->held && !writer->error);
	oz_assert(!(used % 8) && used + ENTRY_SIZE <= OZ_LOG_ROOM);
	*(struct oz_log_entry *)(void *)(writer->last->entries + used) =
		(struct oz_log_entry){ object, at, (uint16_t)size, action };
	writer->used = used + ENTRY_SIZE;
	oz_log_set_used(writer->last, writer->used);
	oz_log_count_change(writer->first);
}

static int add_bytes(struct oz_writer *writer, oz_ref object, uint32_t start, uint32_t end)
{
	for (uint32_t size; start < end; start += size) {
		oz_handle at = (oz_handle)object + start;
		int ret = need_room(writer);

		if (unlikely(ret))
			return ret;
		size = MIN(end - start, OZ_LOG_ROOM - ENTRY_SIZE - writer->used);
		oz_copy_small(writer->last->entries + writer->used, writer->zone->mapping.base + (at - 1), size);
		add_entry(writer, object, at, size, OZ_LOG_WRITE);
	}
	return 0;
}

/* Put @range first, in place of the one at @index, which may be just past the last. */
static inline void cover(struct oz_writer *writer, uint32_t index, struct oz_covered range)
{
	oz_assert(index <= writer->covered_count && range.start <= range.end);
	writer->covered_count = MAX(writer->covered_count, MIN(index + 1, (uint32_t)ARRAY_SIZE(writer->covered)));
	for (uint32_t i = 0; i <= index && i < writer->covered_count; i++) {
		struct oz_covered older = writer->covered[i];

		writer->covered[i] = range;
		range = older;
	}
}

static __attribute__((cold)) int fail_range(const struct oz_writer *writer, const void *bytes, size_t size)
{
	if (!writer->held || writer->error)
		return oz_fail_tx(writer->held ? writer->error : 0, "record a change");
	return oz_fail(-EINVAL, "cannot record %zu bytes at %p: they are not within one live object of this zone", size, bytes);
}

/* Find the object that has all of the bytes, which are at least one. Returns its ref, or 0 with a message. */
oz_ref oz_tx_locate(struct oz_tx *tx, const void *bytes, size_t size, struct objzone_header *seen, int *error)
{
	struct oz_writer *writer = tx->writer;
	oz_handle at = oz_handle_of(writer->zone, bytes);
	oz_handle object = likely(at) ? oz_object_locate(writer->zone, at, seen) : 0;

	if (likely(object && size <= seen->size - (at - object) && writer->held && !writer->error))
		return oz_ref_make(object, objzone_word_serial(seen->word));
	*error = fail_range(writer, bytes, size);
	return 0;
}

/* Record the bytes of a located @object from offset @start to @end. */
int oz_tx_record_range(struct oz_tx *tx, oz_ref object, uint32_t start, uint32_t end)
{
	struct oz_covered range = { object, start, end };
	struct oz_writer *writer = tx->writer;
	uint32_t index;
	int ret;

	for (index = 0; index < writer->covered_count; index++) {
		const struct oz_covered *known = &writer->covered[index];

		if (known->object == range.object && known->start <= range.end && range.start <= known->end)
			break;
	}
	if (index == writer->covered_count) {
		ret = add_bytes(writer, range.object, range.start, range.end);
	} else {
		const struct oz_covered *known = &writer->covered[index];

		ret = add_bytes(writer, range.object, range.start, known->start) ?:
		      add_bytes(writer, range.object, known->end, range.end);
		range.start = MIN(range.start, known->start);
		range.end = MAX(range.end, known->end);
	}
	if (likely(!ret))
		cover(writer, index, range);
	return ret;
}

/* For bytes that have no lock among them. See oz_tx_record_value() for any others. */
int oz_tx_record_write(struct oz_tx *tx, const void *bytes, size_t size)
{
	struct objzone_header seen;
	uint32_t start;
	int ret = 0;
	oz_ref object = size ? oz_tx_locate(tx, bytes, size, &seen, &ret) : 0;

	if (unlikely(!object))
		return ret;
	start = oz_handle_of(tx->writer->zone, bytes) - (oz_handle)object;
	return oz_tx_record_range(tx, object, start, start + (uint32_t)size);
}

/* For a call that is about to replace all of a range. */
int oz_tx_check_overwrite(const struct oz_tx *tx, const void *bytes, size_t size)
{
	for (tx = tx->writer->held; tx; tx = tx->next) {
		if ((uintptr_t)tx->lock - (uintptr_t)bytes < size ||
		    (uintptr_t)bytes - (uintptr_t)tx->lock < sizeof(*tx->lock))
			return oz_fail(-EBUSY, "cannot assign to a value that has this transaction's lock in it: assign its fields");
	}
	return 0;
}

static int add_object(struct oz_writer *writer, oz_ref object, uint16_t action)
{
	int ret = need_room(writer);

	if (ret)
		return ret;
	add_entry(writer, object, 0, 0, action);
	writer->has_objects = true;
	return 0;
}

/* The object has to be owned until this returns, or a kill would leak it. A failure frees it. */
int oz_tx_record_alloc(struct oz_tx *tx, oz_ref object, uint32_t size)
{
	struct oz_writer *writer = tx->writer;
	int ret = add_object(writer, object, OZ_LOG_ALLOC);

	if (ret)
		oz_ref_discard(writer->zone, object);
	else
		cover(writer, writer->covered_count, (struct oz_covered){ object, 0, size });
	return ret;
}

int oz_tx_record_free(struct oz_tx *tx, oz_ref object)
{
	return add_object(tx->writer, object, OZ_LOG_FREE);
}

/* oz_tx_alloc() with a type. After a failure, @object is 0. */
int oz_do_tx_alloc(struct oz_tx *tx, size_t size, unsigned int flags, uint16_t type,
		   oz_handle *object)
{
	struct oz_zone *zone = tx->writer->zone;
	int ret = oz_do_alloc(zone, size, flags | OZ_OWNED, type, object);
	oz_ref ref;

	if (ret)
		return ret;
	ref = oz_ref_unchecked(zone, *object);
	ret = oz_tx_record_alloc(tx, ref, (uint32_t)size);
	if (ret)
		*object = 0;
	else if (!(flags & OZ_OWNED))
		oz_disown(zone, ref);
	return ret;
}

oz_handle oz_tx_alloc(struct oz_tx *tx, size_t size, unsigned int flags)
{
	oz_handle object = 0;

	if (tx)
		oz_result(oz_do_tx_alloc(tx, size, flags, 0, &object));
	else
		oz_result(oz_fail_tx(0, "allocate an object"));
	return object;
}
