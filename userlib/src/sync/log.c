// SPDX-License-Identifier: MIT
/*
 * Growing and replaying one log. A replay that is cut short can start again, since writing old
 * bytes twice is harmless and a freed object's ref is stale. Anyone may have written in a log, so
 * each entry is copied and then checked against its object.
 */
#include <sys/param.h>

#include "sync/log.h"

/* Whether @ref is live, as in oz_peek_ref(), but in a view too. Sets the size and the type of @seen. */
static bool peek_ref(struct oz_zone *zone, oz_ref ref, struct objzone_header *seen)
{
	struct objzone_block block;

	if (likely(!zone->view))
		return oz_peek_ref(zone, ref, seen);
	if (!ref || oz_cmd_lookup_ref(zone, ref, &block))
		return false;
	*seen = (struct objzone_header){ .size = block.size, .type = block.type };
	return true;
}

/* Move @pin to the chunk at @ref. Gives NULL, and leaves @pin alone, if there is none. */
static struct oz_log *chunk_at(struct oz_zone *zone, oz_ref ref, struct oz_pin *pin)
{
	struct objzone_header seen;

	if (!peek_ref(zone, ref, &seen) || seen.type != OZ_TYPE_LOG || seen.size != sizeof(struct oz_log))
		return NULL;
	oz_unpin(pin);
	return oz_do_pin(zone, (oz_handle)ref, sizeof(struct oz_log), pin);
}

/* The new chunk is ours until the chain leads to it, so no kill can leak it. */
struct oz_log *oz_log_extend(struct oz_zone *zone, struct oz_log *last)
{
	struct oz_log *chunk;
	oz_handle handle;
	int ret = oz_do_alloc(zone, sizeof(*chunk), OZ_OWNED | OZ_UNINIT, OZ_TYPE_LOG, &handle);

	if (ret)
		return ERR_PTR(ret);
	chunk = oz_ptr(zone, handle);
	memset(chunk, 0, offsetof(struct oz_log, entries));
	chunk->previous = oz_ref_unchecked(zone, oz_handle_of(zone, last));
	atomic_signal_fence(memory_order_seq_cst);
	last->next = oz_ref_unchecked(zone, handle);
	oz_disown(zone, last->next);
	return chunk;
}

static bool is_lock(const void *bytes, oz_handle handle, oz_ref object)
{
	const struct oz_lock_words *lock = bytes;

	return lock->tag == (OZ_LOCK_TAG ^ handle) && lock->serial == object >> 32;
}

/* Putting a lock's old word back would give the lock away, or to one who has since released it. */
static int restore(struct oz_zone *zone, const struct oz_log_entry *entry, const char *old)
{
	const uint32_t lock_size = sizeof(struct oz_txlock);
	oz_handle object = (oz_handle)entry->object;
	uint32_t start = entry->at - object, end = start + entry->size, done = start;
	/* A lock that overlaps the range lies from here on. */
	uint32_t first = (start - MIN(start, lock_size - 4)) & ~3U;
	struct objzone_header seen;
	OZ_SCOPED_PIN(pin);
	char *bytes;

	if (!peek_ref(zone, entry->object, &seen) || start >= seen.size)
		return 0;
	end = MIN(end, seen.size);
	bytes = oz_do_pin(zone, object + first, MIN(end + lock_size, seen.size) - first, &pin);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	for (uint32_t at = first; at < end && seen.size - at >= lock_size; at += 4) {
		if (!is_lock(bytes + (at - first), object + at, entry->object))
			continue;
		if (done < at)
			memmove(bytes + (done - first), old + (done - start), at - done);
		done = at + lock_size;
	}
	if (done < end)
		memmove(bytes + (done - first), old + (done - start), end - done);
	return 0;
}

static int replay_chunk(struct oz_zone *zone, const struct oz_log *chunk, bool is_committed)
{
	uint32_t used = chunk->used & ~OZ_LOG_COMMITTED;
	struct oz_log_entry entry;
	int ret = 0;

	while (!ret && used >= sizeof(entry) && used <= OZ_LOG_ROOM) {
		used -= (uint32_t)sizeof(entry);
		memcpy(&entry, chunk->entries + used, sizeof(entry));
		if (roundup(entry.size, 8U) > used)
			break;
		used -= roundup(entry.size, 8U);
		if (entry.action == (is_committed ? OZ_LOG_FREE : OZ_LOG_ALLOC))
			oz_cmd_free_ref(zone, entry.object);
		else if (entry.action == OZ_LOG_WRITE && !is_committed)
			ret = restore(zone, &entry, chunk->entries + used);
	}
	return ret;
}

/*
 * Finish a committed transaction, or undo any other, and leave the log empty. Only a view can
 * fail, for want of a window.
 */
int oz_log_replay(struct oz_zone *zone, struct oz_log *first)
{
	bool is_committed = first->used & OZ_LOG_COMMITTED;
	struct oz_log *other, *chunk = first;
	uint32_t length = 0;
	OZ_SCOPED_PIN(pin);
	int ret;

	/* A damaged chain may be a ring. */
	for (; length < zone->size / sizeof(*chunk) && (other = chunk_at(zone, chunk->next, &pin)); length++) {
		if (IS_ERR(other))
			return PTR_ERR(other);
		chunk = other;
	}
	for (; length; length--) {
		ret = replay_chunk(zone, chunk, is_committed);
		chunk = ret ? ERR_PTR(ret) : chunk_at(zone, chunk->previous, &pin);
		if (!chunk)
			break;
		if (IS_ERR(chunk))
			return PTR_ERR(chunk);
		oz_log_count_change(first);
		oz_cmd_free_ref(zone, chunk->next);
		chunk->next = 0;
	}
	ret = replay_chunk(zone, first, is_committed);
	if (ret)
		return ret;
	first->next = 0;
	oz_log_clear(first);
	return 0;
}
