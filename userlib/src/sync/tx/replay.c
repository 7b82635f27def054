// SPDX-License-Identifier: MIT
/*
 * Replaying one log. A replay that is cut short can start again, since each step does nothing, or
 * the same, when it is made twice. Anyone may have written in a log, so each entry is copied and
 * then checked against its object.
 */
#include <sys/param.h>

#include "sync/pause/table.h"

/**
 * struct replay - one log's
 * @zone: a client that can write, or a copy that is being filled
 * @table: that of a client, or NULL
 * @pool: where the log's chunks are that are not in the zone, or NULL
 * @first: the log
 * @ended: in a copy, whose back end knows no owners, the arenas that are to go afterwards; or NULL
 * @is_committed: the transaction is to be finished, and not undone
 * @is_stranded: the back end has died, and the log has to stay
 */
struct replay {
	struct oz_zone *zone;
	struct oz_lock_table *table;
	struct oz_log_pool *pool;
	struct oz_log *first;
	struct oz_array *ended;
	bool is_committed;
	bool is_stranded;
};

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

/* The chunk of the pool that @ref stands for, if it is this log's; or NULL. */
static struct oz_log *pool_chunk_at(const struct replay *replay, oz_ref ref)
{
	struct oz_log_pool *pool = replay->pool;
	uint64_t index = ref / 2 - 1;

	if (!pool || ref % 2 || index >= oz_chunks_used(pool))
		return NULL;
	return pool->claims[index] == oz_chunk_number(pool, replay->first) ? &pool->chunks[index] : NULL;
}

/* Move @pin to the chunk at @ref. Gives NULL, and leaves @pin alone, if there is none. */
static struct oz_log *chunk_at(const struct replay *replay, oz_ref ref, struct oz_pin *pin)
{
	struct objzone_header seen;

	if (!(ref % 2))
		return pool_chunk_at(replay, ref);
	if (!peek_ref(replay->zone, ref, &seen) || seen.type != OZ_TYPE_LOG || seen.size != sizeof(struct oz_log))
		return NULL;
	oz_unpin(pin);
	return oz_do_pin(replay->zone, (oz_handle)ref, sizeof(struct oz_log), pin);
}

/* An object is freed before it is unlinked, as its ref then goes stale. The pool's chunks are found by their claims. */
static void free_next_chunk(const struct replay *replay, struct oz_log *chunk)
{
	oz_ref next = chunk->next;

	oz_log_count_change(replay->first);
	if (next % 2)
		oz_cmd_free_ref(replay->zone, next);
	chunk->next = 0;
	if (pool_chunk_at(replay, next))
		replay->pool->claims[next / 2 - 1] = 0;
}

/* No type has told of this mutex, and no log has a mutex that was held. But it may be held by now. */
static bool is_held_mutex(const struct replay *replay, const uint32_t *word)
{
	return replay->table && oz_looks_held(__atomic_load_n(word, __ATOMIC_RELAXED), replay->zone->status->last_joined) &&
	       oz_lock_table_has(replay->zone, replay->table, word);
}

/*
 * Putting a lock's old word back would give the lock away, or to one who has since released it. A
 * word that has not changed is not written either, as it may be a lock that is just being taken.
 */
static int restore(const struct replay *replay, const struct oz_log_entry *entry, const char *old)
{
	const uint32_t lock_size = sizeof(struct oz_txlock);
	oz_handle object = (oz_handle)entry->object;
	uint32_t start = entry->at - object, end = start + entry->size;
	/* A lock that overlaps the range lies from here on. */
	uint32_t first = (start - MIN(start, lock_size - 4)) & ~3U;
	struct objzone_header seen;
	OZ_SCOPED_PIN(pin);
	char *bytes;

	if (!peek_ref(replay->zone, entry->object, &seen) || start >= seen.size)
		return 0;
	end = MIN(end, seen.size);
	bytes = oz_do_pin(replay->zone, object + first, MIN(end + lock_size, seen.size) - first, &pin);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	for (uint32_t at = first; at < end; at += 4) {
		uint32_t from = MAX(at, start), to = MIN(at + 4, end), now;
		char *word = bytes + (at - first);

		if (seen.size - at >= lock_size && oz_is_tagged_lock(word, object + at, entry->object)) {
			at += lock_size - 4;
		} else if (to == from + 4) {
			now = __atomic_load_n((uint32_t *)(void *)word, __ATOMIC_RELAXED);
			if (memcmp(&now, old + (at - start), 4) != 0 && !is_held_mutex(replay, (uint32_t *)(void *)word))
				memcpy(word, old + (at - start), 4);
		} else if (from < to) {
			memcpy(bytes + (from - first), old + (from - start), to - from);
		}
	}
	return 0;
}

/* Whatever has the name by now may be another client's, which then keeps it. */
static void end_name(struct oz_zone *zone, oz_ref object, const char *name, size_t size)
{
	struct objzone_entry named = { .space = OBJZONE_SPACE_OBJECTS };

	memcpy(named.name, name, MIN(size, sizeof(named.name) - 1));
	if (!oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, &named) && oz_ref_make(named.handle, named.serial) == object)
		oz_backend_call(zone, OBJZONE_IOC_NAME_REMOVE, &named);
}

static void restore_name(struct oz_zone *zone, oz_ref object, const char *name, size_t size)
{
	struct objzone_entry named = { .space = OBJZONE_SPACE_OBJECTS, .handle = (oz_handle)object, .serial = (uint32_t)(object >> 32) };

	memcpy(named.name, name, MIN(size, sizeof(named.name) - 1));
	oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, &named);
}

/*
 * Free an object as the end of its owner would have, and so with the contents of its containers.
 * The arena that does this has its id from the object, so a second replay finds it again.
 */
static void end_with_owner(struct oz_zone *zone, const struct objzone_block *object, uint32_t arena)
{
	if (object->owner == arena || (oz_backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &(uint32_t){ arena }) >= 0)) {
		oz_backend_call(zone, OBJZONE_IOC_SET_OWNER, &(struct objzone_owner){ object->handle, arena });
		oz_backend_call(zone, OBJZONE_IOC_ARENA_FREE, &arena);
	}
	oz_cmd_free_ref(zone, oz_ref_to(object));
}

/* A copy has no clients, and its objects outlast theirs. */
static void settle_owner(const struct replay *replay, oz_ref ref, const struct oz_owner_change *change)
{
	uint32_t last_arena = oz_arena_id_for(ref, OBJZONE_ARENA_TRANSIENT);
	struct objzone_owner args = { (oz_handle)ref, replay->is_committed ? change->after : change->before };
	struct objzone_block object;

	if (!args.owner || oz_cmd_lookup_ref(replay->zone, ref, &object) || (object.owner && object.owner != last_arena))
		return;
	if (replay->ended && oz_is_arena(replay->zone, args.owner))
		oz_swap_owner(replay->zone, ref, 0, args.owner);
	else if (replay->table && oz_backend_call(replay->zone, OBJZONE_IOC_SET_OWNER, &args) == -ESRCH)
		end_with_owner(replay->zone, &object, last_arena);
}

static int end_arena(const struct replay *replay, uint32_t arena)
{
	if (replay->ended)
		return oz_array_append(replay->ended, &arena) ? oz_fail_errno(-ENOMEM, "copy a zone") : 0;
	oz_backend_call(replay->zone, OBJZONE_IOC_ARENA_FREE, &arena);
	return 0;
}

static int replay_entry(const struct oz_log_entry *entry, char *bytes, void *arg)
{
	const struct replay *replay = arg;
	struct objzone_move move = { entry->object, 0 };
	struct oz_zone *zone = replay->zone;
	struct oz_owner_change change;
	struct oz_name_end end;

	if (entry->action == OZ_LOG_OWNER && entry->size == sizeof(change))
		settle_owner(replay, entry->object, memcpy(&change, bytes, sizeof(change)));
	else if (entry->action == (replay->is_committed ? OZ_LOG_FREE : OZ_LOG_ALLOC))
		oz_cmd_free_ref(zone, entry->object);
	else if (entry->action == (replay->is_committed ? OZ_LOG_ARENA_FREE : OZ_LOG_ARENA_CREATE))
		return end_arena(replay, entry->at);
	if (replay->is_committed && entry->action == OZ_LOG_NAME_END && entry->size == sizeof(end)) {
		memcpy(&end, bytes, sizeof(end));
		end_name(zone, end.object, end.name, sizeof(end.name));
	}
	if (replay->is_committed)
		return 0;

	if (entry->action == OZ_LOG_NAME_ADD)
		end_name(zone, entry->object, bytes, entry->size);
	if (entry->action == OZ_LOG_NAME_REMOVE)
		restore_name(zone, entry->object, bytes, entry->size);
	if (entry->action == OZ_LOG_NAME_MOVE && entry->size == sizeof(move.to)) {
		memcpy(&move.to, bytes, sizeof(move.to));
		oz_backend_call(zone, OBJZONE_IOC_NAME_MOVE, &move);
	}
	return entry->action == OZ_LOG_WRITE ? restore(replay, entry, bytes) : 0;
}

static int void_if_write(const struct oz_log_entry *entry, char *bytes, void *unused)
{
	(void)unused;
	if (entry->action == OZ_LOG_WRITE)
		oz_log_void(entry, bytes);
	return 0;
}

static int visit_chunk(struct oz_log *chunk, oz_log_visitor *visit, void *arg)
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
		ret = visit(&entry, chunk->entries + used, arg);
	}
	return ret;
}

/* A damaged chain may be a ring. */
static uint32_t longest_chain(const struct oz_zone *zone)
{
	return (uint32_t)(zone->size / sizeof(struct oz_log)) + OZ_POOL_CHUNKS;
}

/* Visit the entries of the log from @first to @last, the latest first. */
void oz_log_visit(struct oz_zone *zone, struct oz_log_pool *pool, struct oz_log *first, struct oz_log *last,
		  oz_log_visitor *visit, void *arg)
{
	const struct replay replay = { .zone = zone, .pool = pool, .first = first };
	struct oz_log *chunk = last;
	OZ_SCOPED_PIN(pin);

	for (uint32_t left = longest_chain(zone); left && !IS_ERR(chunk); left--) {
		if (visit_chunk(chunk, visit, arg) || chunk == first)
			break;
		chunk = chunk_at(&replay, chunk->previous, &pin) ?: first;
	}
}

/*
 * If the keeper has died with its standby, some steps cannot be made. The log then stays, so that
 * each save makes them in its copy. Only its old bytes go, as they would overwrite later changes.
 */
static int replay_chunk(struct replay *replay, struct oz_log *chunk)
{
	uint32_t lost_calls = replay->zone->lost_calls;
	int ret = visit_chunk(chunk, replay_entry, replay);

	replay->is_stranded |= replay->zone->lost_calls != lost_calls;
	if (ret || !replay->is_stranded)
		return ret;
	visit_chunk(chunk, void_if_write, NULL);
	oz_log_count_change(replay->first);
	return 0;
}

static int replay_log(struct replay replay)
{
	struct oz_log *other, *first = replay.first, *chunk = first;
	const uint32_t longest = longest_chain(replay.zone);
	uint32_t length = 0;
	OZ_SCOPED_PIN(pin);
	int ret;

	replay.is_committed = first->used & OZ_LOG_COMMITTED;
	/* A save that is copying must notice a replay from its first step on. */
	oz_log_count_change(first);
	for (; length < longest && (other = chunk_at(&replay, chunk->next, &pin)); length++) {
		if (IS_ERR(other))
			return PTR_ERR(other);
		chunk = other;
	}
	for (; length; length--) {
		ret = replay_chunk(&replay, chunk);
		if (ret)
			return ret;
		chunk = length == 1 ? first : chunk_at(&replay, chunk->previous, &pin);
		if (!chunk)
			break;
		if (IS_ERR(chunk))
			return PTR_ERR(chunk);
		if (!replay.is_stranded)
			free_next_chunk(&replay, chunk);
	}
	ret = replay_chunk(&replay, first);
	if (ret || replay.is_stranded)
		return ret;
	first->next = 0;
	oz_log_clear(first);
	return 0;
}

/*
 * Finish a committed transaction, or undo any other, and leave the log empty unless the back end
 * has died. Only a view can fail, for want of a window.
 */
int oz_log_replay(struct oz_zone *zone, struct oz_lock_table *table, struct oz_log *first)
{
	return replay_log((struct replay){ .zone = zone, .table = table, .pool = &table->logs, .first = first });
}

static int compare_arenas(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(uint32_t));
}

static int free_if_ended(const struct objzone_block *block, void *arg)
{
	const struct replay *replay = arg;

	if (block->status == OBJZONE_BLOCK_LIVE &&
	    bsearch(&block->owner, replay->ended->items, replay->ended->count, sizeof(uint32_t), compare_arenas))
		oz_cmd_free_ref(replay->zone, oz_ref_to(block));
	return 0;
}

/* Settle every transaction in a copy of a zone, which nobody else has yet, by a copy of its @pool. */
int oz_logs_replay_copied(struct oz_zone *copy, struct oz_log_pool *pool)
{
	struct oz_array ended = { 0 };
	struct replay replay = { .zone = copy, .pool = pool, .ended = &ended };
	int ret = 0;

	for (uint32_t index = 0; !ret && index < pool->used; index++) {
		replay.first = &pool->chunks[index];
		ret = pool->claims[index] & OZ_CLAIM_FIRST ? replay_log(replay) : 0;
	}
	if (!ret && ended.count) {
		qsort(ended.items, ended.count, sizeof(uint32_t), compare_arenas);
		ret = oz_walk(copy, free_if_ended, &replay);
	}
	free(ended.items);
	return ret;
}

static int replay_named(struct oz_zone *zone, oz_handle handle)
{
	OZ_SCOPED_PIN(pin);
	struct oz_log *first = oz_do_pin(zone, handle, sizeof(*first), &pin);

	if (IS_ERR(first))
		return PTR_ERR(first);
	return first->used ? replay_log((struct replay){ .zone = zone, .first = first }) : 0;
}

/* The same for a save of version 1 that has just been read. Its logs are objects, with names. */
int oz_logs_replay_named(struct oz_zone *zone)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_LOGS };
	struct objzone_block block;
	int ret = 0;

	while (!ret) {
		ret = oz_backend_call(zone, OBJZONE_IOC_NAME_NEXT, &entry);
		if (ret == -ENOENT || entry.space != OBJZONE_SPACE_LOGS)
			return 0;
		if (ret)
			return oz_fail_call(zone, ret, "find the transactions' logs");
		if (!oz_cmd_lookup(zone, entry.handle, &block) && block.type == OZ_TYPE_LOG &&
		    block.size == sizeof(struct oz_log))
			ret = replay_named(zone, entry.handle);
	}
	return ret;
}
