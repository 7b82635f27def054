// SPDX-License-Identifier: MIT
/*
 * Growing and replaying one log. A replay that is cut short can start again, since writing old
 * bytes twice is harmless and a freed object's ref is stale. Anyone may have written in a log, so
 * each entry is copied and then checked against its object.
 */
#include <sys/param.h>

#include "sync/log.h"

static struct oz_log *chunk_at(const struct oz_zone *zone, oz_ref ref)
{
	struct objzone_header seen;

	if (!oz_peek_ref(zone, ref, &seen) || seen.type != OZ_TYPE_LOG || seen.size != sizeof(struct oz_log))
		return NULL;
	return oz_ptr(zone, (oz_handle)ref);
}

/* The new chunk is ours until the chain leads to it, so no kill can leak it. */
struct oz_log *oz_log_extend(struct oz_zone *zone, struct oz_log *last)
{
	struct oz_log *chunk;
	oz_handle handle;
	int ret = oz_do_alloc(zone, sizeof(*chunk), OZ_OWNED, OZ_TYPE_LOG, &handle);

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
static void restore(struct oz_zone *zone, const struct oz_log_entry *entry, const char *old)
{
	const uint32_t lock_size = sizeof(struct oz_txlock);
	oz_handle object = (oz_handle)entry->object;
	uint32_t start = entry->at - object, end = start + entry->size, done = start;
	struct objzone_header seen;
	char *payload;

	if (!oz_peek_ref(zone, entry->object, &seen) || start >= seen.size)
		return;
	payload = oz_ptr(zone, object);
	end = MIN(end, seen.size);
	for (uint32_t at = (start - MIN(start, lock_size - 4)) & ~3U; at < end && seen.size - at >= lock_size; at += 4) {
		if (!is_lock(payload + at, object + at, entry->object))
			continue;
		if (done < at)
			memmove(payload + done, old + (done - start), at - done);
		done = at + lock_size;
	}
	if (done < end)
		memmove(payload + done, old + (done - start), end - done);
}

static void replay_chunk(struct oz_zone *zone, const struct oz_log *chunk, bool is_committed)
{
	uint32_t used = chunk->used & ~OZ_LOG_COMMITTED;
	struct oz_log_entry entry;

	while (used >= sizeof(entry) && used <= OZ_LOG_ROOM) {
		used -= (uint32_t)sizeof(entry);
		memcpy(&entry, chunk->entries + used, sizeof(entry));
		if (roundup(entry.size, 8U) > used)
			break;
		used -= roundup(entry.size, 8U);
		if (entry.action == (is_committed ? OZ_LOG_FREE : OZ_LOG_ALLOC))
			oz_cmd_free_ref(zone, entry.object);
		else if (entry.action == OZ_LOG_WRITE && !is_committed)
			restore(zone, &entry, chunk->entries + used);
	}
}

/* Finish a committed transaction, or undo any other, and leave the log empty. */
void oz_log_replay(struct oz_zone *zone, struct oz_log *first)
{
	bool is_committed = first->used & OZ_LOG_COMMITTED;
	struct oz_log *other, *chunk = first;
	uint32_t length = 0;

	/* A damaged chain may be a ring. */
	for (; length < zone->size / sizeof(*chunk) && (other = chunk_at(zone, chunk->next)); length++)
		chunk = other;
	for (; length && (other = chunk_at(zone, chunk->previous)); length--, chunk = other) {
		replay_chunk(zone, chunk, is_committed);
		oz_log_count_change(first);
		oz_cmd_free_ref(zone, other->next);
		other->next = 0;
	}
	replay_chunk(zone, first, is_committed);
	first->next = 0;
	oz_log_clear(first);
}
