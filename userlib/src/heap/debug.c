// SPDX-License-Identifier: MIT
/*
 * OBJZONE_DEBUG: a guard above each object, and freed blocks that are held back for a while.
 *
 * Another process may free an object and reuse its space with no call in this one. So all that is
 * poisoned here lies in blocks that this client holds, which nobody else can have. Their tags say
 * what they are, so any process can check their filling.
 */
#include <sys/param.h>

#include "heap/cache/cache.h"

#define FILLING		0xdb

#define MOST_HELD	4096U
#define MOST_HELD_BYTES	(64U << 20)
#define HELD_SHARE	8

/* The end of a guard. A stray write seldom reaches so far, and all before it is filling. */
struct guarded {
	oz_ref object;
	uint32_t size;
	uint32_t length;
};

#define GUARD_FILLING (OBJZONE_GUARD_LENGTH - OZ_HEADER_SIZE - (uint32_t)sizeof(struct guarded))

/**
 * struct debug - the layer's state, under oz_lock()
 * @zone: whose it is
 * @restores: the zone's count when the blocks below were made. A restore ends them all.
 * @guards: a struct guarded for each of this client's
 * @next_pruning: the count of those at which the ones that guard nothing are released; a free lowers it
 * @first: the oldest in @held
 * @count: in @held
 * @bytes: their lengths together
 * @held: a ring of freed blocks
 */
struct debug {
	struct oz_zone *zone;
	uint32_t restores;
	struct oz_array guards;
	uint32_t next_pruning;
	uint32_t first;
	uint32_t count;
	uint32_t bytes;
	struct objzone_extent held[MOST_HELD];
};

static unsigned char *payload_of(const struct oz_zone *zone, oz_handle handle)
{
	return (unsigned char *)(oz_header(zone, handle) + 1);
}

static struct objzone_extent guard_of(const struct guarded *guarded)
{
	return (struct objzone_extent){ (oz_handle)guarded->object + guarded->length, OBJZONE_GUARD_LENGTH };
}

static bool is_armed(uint64_t word)
{
	return objzone_word_state(word) == OBJZONE_STATE_HELD && objzone_word_serial(word) == OZ_ARMED_TAG;
}

/* The offset of the first byte that has been written, or @size. ASan would object to libc's functions. */
static uint32_t first_written(const volatile unsigned char *bytes, uint32_t size)
{
	uint32_t offset = 0;

	while (offset < size && bytes[offset] == FILLING)
		offset++;
	return offset;
}

static int check_held(const struct oz_zone *zone, struct objzone_extent block)
{
	uint32_t offset = first_written(payload_of(zone, block.handle), block.length - OZ_HEADER_SIZE);

	if (offset == block.length - OZ_HEADER_SIZE)
		return 0;
	return oz_fail(-EUCLEAN, "write after free: byte %u of object %#x was written after that had been freed", offset,
		       block.handle);
}

/* The object's padding counts only while it has the size that it had, since a resize may use that. */
static int check_guard(const struct oz_zone *zone, const struct guarded *guarded)
{
	const unsigned char *payload = payload_of(zone, (oz_handle)guarded->object);
	const struct oz_header *header = oz_header(zone, guard_of(guarded).handle);
	uint32_t room = guarded->length - OZ_HEADER_SIZE, offset = room;
	struct objzone_header seen;

	if (oz_peek_ref(zone, guarded->object, &seen) && seen.size == guarded->size)
		offset = guarded->size + first_written(payload + guarded->size, room - guarded->size);
	if (offset < room && (!oz_peek_ref(zone, guarded->object, &seen) || seen.size != guarded->size))
		offset = room;
	if (offset == room)
		offset += first_written(payload + room, sizeof(header->fields));
	if (offset == room + sizeof(header->fields) && is_armed(header->word.whole))
		offset = guarded->length + first_written(payload + guarded->length, GUARD_FILLING);
	if (offset == guarded->length + GUARD_FILLING)
		return 0;
	return oz_fail(-EUCLEAN, "overrun: byte %u of object %#x was written, and that has only %u", offset,
		       (oz_handle)guarded->object, guarded->size);
}

/* What the guard at @handle says of itself, if that makes sense. */
static bool read_guard(const struct oz_zone *zone, oz_handle handle, struct guarded *guarded)
{
	if (!oz_may_be_object(zone, handle) || oz_map_short_length(zone, oz_block_offset(handle), 64) * OBJZONE_GRANULE != OBJZONE_GUARD_LENGTH)
		return false;
	*guarded = *(const volatile struct guarded *)(const void *)(payload_of(zone, handle) + GUARD_FILLING);
	return oz_may_be_object(zone, (oz_handle)guarded->object) && (oz_handle)guarded->object < handle &&
	       guard_of(guarded).handle == handle && guarded->size < guarded->length &&
	       guarded->length == objzone_block_length(guarded->size);
}

/* A block's tag is cleared before its filling can change. */
static int check_cached(const struct oz_zone *zone, const struct objzone_block *block)
{
	uint64_t word = oz_header(zone, block->handle)->word.whole;
	struct guarded guarded;
	int ret = 0;

	if (word == objzone_word(OBJZONE_STATE_HELD, block->owner, OZ_HELD_TAG))
		ret = check_held(zone, (struct objzone_extent){ block->handle, block->length });
	if (word == objzone_word(OBJZONE_STATE_HELD, block->owner, OZ_ARMED_TAG) && read_guard(zone, block->handle, &guarded))
		ret = check_guard(zone, &guarded);
	return ret && word == oz_header(zone, block->handle)->word.whole ? ret : 0;
}

/* For any client's @block. Its owner may have put another in its place since the walk saw it, or during the check. */
int oz_debug_check(struct oz_zone *zone, const struct objzone_block *block)
{
	uint32_t granules = block->length / OBJZONE_GRANULE;

	if (!zone->block_map || block->status != OBJZONE_BLOCK_CACHED)
		return 0;
	OZ_UNCHECKED;
	if (!check_cached(zone, block) || oz_map_length(zone, oz_block_offset(block->handle), granules + OZ_SHORT_GRANULES) != granules)
		return 0;
	return check_cached(zone, block);
}

/* An object that is about to get its first size back may have used its padding meanwhile. */
void oz_debug_resize(struct oz_zone *zone, oz_ref object, uint32_t size)
{
	uint32_t length = objzone_block_length(size);
	struct guarded guarded;

	OZ_UNCHECKED;
	if (zone->block_map && read_guard(zone, (oz_handle)object + length, &guarded) && guarded.object == object &&
	    guarded.size == size)
		memset(payload_of(zone, (oz_handle)object) + size, FILLING, length - OZ_HEADER_SIZE - size);
}

static void complain(int error)
{
	if (error)
		oz_os_complain(oz_last_error());
}

static void unpoison(const struct oz_zone *zone, struct objzone_extent block)
{
	oz_os_checker_unpoison(oz_header(zone, block.handle), block.length);
}

static struct objzone_extent held_at(const struct debug *debug, uint32_t age)
{
	return debug->held[(debug->first + age) % MOST_HELD];
}

static void release_oldest(struct debug *debug)
{
	struct objzone_extent block = held_at(debug, 0);

	unpoison(debug->zone, block);
	complain(check_held(debug->zone, block));
	oz_held_release(debug->zone, block, OZ_HELD_TAG);
	debug->first = (debug->first + 1) % MOST_HELD;
	debug->count--;
	debug->bytes -= block.length;
}

/* Release the guards whose objects have gone, by whoever's doing; or with @takes_all, every one. */
static void prune(struct debug *debug, bool takes_all)
{
	struct guarded *guards = debug->guards.items;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < debug->guards.count; i++) {
		struct objzone_header seen;

		if (!takes_all && oz_peek_ref(debug->zone, guards[i].object, &seen)) {
			guards[kept++] = guards[i];
			continue;
		}
		unpoison(debug->zone, guard_of(&guards[i]));
		complain(check_guard(debug->zone, &guards[i]));
		oz_held_release(debug->zone, guard_of(&guards[i]), OZ_ARMED_TAG);
	}
	debug->guards.count = kept;
	debug->next_pruning = kept + kept / 2 + MOST_HELD / 16;
}

/* The blocks are the parent's after a fork(), which will release them unseen; or a restore has ended them. */
static void forget_blocks(struct oz_zone *zone, void *state)
{
	struct debug *debug = state;

	while (debug->count)
		unpoison(zone, held_at(debug, --debug->count));
	while (debug->guards.count)
		unpoison(zone, guard_of((struct guarded *)debug->guards.items + --debug->guards.count));
	debug->bytes = 0;
}

/* oz_lock(), for a use of @debug. */
static int lock_debug(struct oz_zone *zone, struct debug *debug)
{
	int cancel_state = oz_lock();

	debug->zone = zone;
	if (oz_is_restored_since(zone, debug->restores))
		forget_blocks(zone, debug);
	debug->restores = oz_restores(zone);
	return cancel_state;
}

/* Take the poison off what a restore, which has begun or ended, overwrites. */
void oz_debug_forget(struct oz_zone *zone)
{
	struct debug *debug = oz_layer_peek(zone, OZ_LAYER_DEBUG);

	if (debug)
		oz_unlock(lock_debug(zone, debug));
}

static void release_idle(struct debug *debug, bool takes_all)
{
	int cancel_state = lock_debug(debug->zone, debug);

	OZ_UNCHECKED;

	oz_zone_check_fd(debug->zone);
	while (debug->count)
		release_oldest(debug);
	prune(debug, takes_all);
	oz_unlock(cancel_state);
}

/* ASan's poison would outlast the mapping. */
static void close_debug(struct oz_zone *zone, void *state)
{
	OZ_WORK(work);

	if (((struct debug *)state)->zone != zone)
		return;
	oz_cmd_work_begin(&work, zone, NULL, OZ_CHANGES_HEAP);
	release_idle(state, true);
}

static void destroy(void *state)
{
	free(((struct debug *)state)->guards.items);
}

static const struct oz_layer debug_layer = {
	.id = OZ_LAYER_DEBUG, .size = sizeof(struct debug), .forked = forget_blocks, .close = close_debug, .destroy = destroy,
};

void oz_debug_flush(struct oz_zone *zone)
{
	struct debug *debug = oz_layer_peek(zone, OZ_LAYER_DEBUG);

	if (debug && debug->zone)
		release_idle(debug, false);
}

static void arm(struct oz_zone *zone, const struct guarded *guarded)
{
	unsigned char *payload = payload_of(zone, (oz_handle)guarded->object);
	struct oz_header *header = oz_header(zone, guard_of(guarded).handle);

	memset(payload + guarded->size, FILLING, guarded->length - OZ_HEADER_SIZE - guarded->size + sizeof(header->fields));
	memset(header + 1, FILLING, GUARD_FILLING);
	memcpy((char *)(header + 1) + GUARD_FILLING, guarded, sizeof(*guarded));
	header->word.whole = objzone_word(OBJZONE_STATE_HELD, zone->client, OZ_ARMED_TAG);
	oz_os_checker_poison(header, OBJZONE_GUARD_LENGTH);
}

/* It does what OBJZONE_IOC_ALLOC does. */
int oz_cmd_alloc_guarded(struct oz_zone *zone, struct objzone_alloc *args)
{
	struct debug *debug = oz_layer_attach(zone, &debug_layer);
	int cancel_state, ret = oz_backend_call(zone, debug ? OBJZONE_IOC_ALLOC_GUARDED : OBJZONE_IOC_ALLOC, args);
	struct guarded guarded = { oz_ref_make(args->handle, args->serial), (uint32_t)args->size,
				   objzone_block_length((uint32_t)args->size) };

	if (ret || !debug)
		return ret;
	OZ_UNCHECKED;
	cancel_state = lock_debug(zone, debug);
	if (debug->guards.count >= debug->next_pruning)
		prune(debug, false);
	if (!oz_array_append(&debug->guards, &guarded))
		arm(zone, &guarded);
	oz_unlock(cancel_state);
	return 0;
}

static bool is_ours(const struct debug *debug, oz_ref object)
{
	for (uint32_t i = 0; i < debug->guards.count; i++) {
		if (((struct guarded *)debug->guards.items)[i].object == object)
			return true;
	}
	return false;
}

/*
 * A guard of ours is mended, so that one overrun is named once. Another's counts only while it has
 * its tag, since its trailer outlasts it. Needs oz_lock().
 */
static void check_at_free(struct debug *debug, const struct objzone_block *block)
{
	oz_handle above = block->handle + block->length;
	struct oz_zone *zone = debug->zone;
	struct objzone_header seen;
	struct guarded guarded;
	int ret;

	if (!read_guard(zone, above, &guarded) || guarded.object != oz_ref_to(block) || oz_peek(zone, above, &seen))
		return;
	ret = check_guard(zone, &guarded);
	if (ret && is_ours(debug, guarded.object)) {
		complain(ret);
		unpoison(zone, guard_of(&guarded));
		arm(zone, &guarded);
	} else if (is_armed(oz_header(zone, above)->word.whole)) {
		complain(ret);
	}
}

/* The header stays readable, as a second free has to find that the object is gone. */
static void hold(struct debug *debug, struct objzone_extent block, uint32_t most_bytes)
{
	struct oz_zone *zone = debug->zone;

	while (debug->count == MOST_HELD || debug->bytes + block.length > most_bytes)
		release_oldest(debug);
	memset(payload_of(zone, block.handle), FILLING, block.length - OZ_HEADER_SIZE);
	oz_header(zone, block.handle)->word.whole = objzone_word(OBJZONE_STATE_HELD, zone->client, OZ_HELD_TAG);
	oz_os_checker_poison(payload_of(zone, block.handle), block.length - OZ_HEADER_SIZE);
	debug->held[(debug->first + debug->count++) % MOST_HELD] = block;
	debug->bytes += block.length;
}

/* It does what OBJZONE_IOC_FREE does, to which it leaves every free that is wrong. */
int oz_cmd_free_guarded(struct oz_zone *zone, const struct objzone_free *request)
{
	uint32_t most_bytes = MIN(zone->size / HELD_SHARE, MOST_HELD_BYTES);
	struct debug *debug = oz_layer_attach(zone, &debug_layer);
	struct objzone_free unchanged = *request;
	struct objzone_block block;
	bool is_held = false;

	OZ_UNCHECKED;
	oz_fork_catch_up();
	if (debug && !oz_cmd_lookup(zone, request->handle, &block) &&
	    block.type < OBJZONE_TYPE_PERMANENT && (!request->flags || request->serial == block.serial)) {
		uint64_t word = objzone_word(OBJZONE_STATE_LIVE, block.owner, block.serial);
		int cancel_state = lock_debug(zone, debug);

		check_at_free(debug, &block);
		is_held = block.length <= most_bytes &&
			  !oz_marks_add(zone, oz_block_offset(block.handle)) &&
			  atomic_compare_exchange_strong(&oz_header(zone, block.handle)->word.whole, &word,
							 objzone_word(OBJZONE_STATE_HELD, zone->client, OBJZONE_GUARD_TAG));
		if (is_held)
			hold(debug, (struct objzone_extent){ block.handle, block.length }, most_bytes);
		debug->next_pruning -= MIN(debug->next_pruning, 2);
		if (debug->guards.count >= debug->next_pruning)
			prune(debug, false);
		oz_unlock(cancel_state);
	}
	return is_held ? 0 : oz_backend_call(zone, OBJZONE_IOC_FREE, &unchanged);
}
