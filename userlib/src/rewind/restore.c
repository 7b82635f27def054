// SPDX-License-Identifier: MIT
/* Putting a copy's world back in a zone. All that can be refused is, before the back end is frozen. */
#include "link/private.h"
#include "object/private.h"
#include "rewind/private.h"
#include "rpc/private.h"

/* How often to ask again while the back end sweeps. */
#define NAP_US 100U

/**
 * struct restore - one call
 * @zone: the zone
 * @copy: what it gets
 * @taken: a snapshot of the caller's copy, if that was no plain one; or NULL
 * @notes: those of @copy, or empty ones
 * @replay: NULL without OZ_REPLAY
 * @is_own: @copy is a snapshot of @zone, so its owners are this zone's clients
 * @numbering: of the copy's types and symbols
 * @listed_arenas: those of the copy, unless its notes have them
 * @halt: of the zone
 * @held: a struct oz_held_lock for each
 * @copy_state: that of the copy's core
 * @state: that of the zone's back end, once it is frozen
 */
struct restore {
	struct oz_zone *zone;
	struct oz_zone *copy;
	struct oz_zone *taken;
	const struct oz_snapshot_notes *notes;
	const struct oz_replay *replay;
	bool is_own;
	struct oz_numbering numbering;
	struct oz_array listed_arenas;
	struct oz_halt halt;
	struct oz_array held;
	struct objzone_changes copy_state;
	struct objzone_changes state;
};

/* Answers of is_alive(), by a hash of the id. */
struct owners {
	struct oz_zone *zone;
	uint32_t ids[64];
	bool are_alive[64];
};

static bool is_alive(struct owners *owners, uint32_t client)
{
	uint32_t slot = client % ARRAY_SIZE(owners->ids);

	if (owners->ids[slot] != client) {
		owners->ids[slot] = client;
		owners->are_alive[slot] = client == owners->zone->client ||
					  !oz_backend_call(owners->zone, OBJZONE_IOC_CHECK_OWNER, &client);
	}
	return owners->are_alive[slot];
}

static int fail_replay(const char *cause)
{
	return oz_fail(-ESTALE, "a replay would not get the same handles, since %s", cause);
}

static int prepare_replay(struct restore *restore)
{
	const struct oz_replay *replay = &restore->notes->replay;
	struct oz_zone *zone = restore->zone;
	struct oz_cache *cache = oz_cache_get(zone);

	if (!restore->is_own || restore->taken)
		return fail_replay("the copy is no snapshot of this zone");
	if (replay->obstacle)
		return fail_replay(replay->obstacle);
	if (replay->client != zone->client || (cache ? cache->tally != replay->tally : !!replay->cache.numbers.count))
		return fail_replay("another thread or client has taken the snapshot");

	restore->replay = replay;
	return cache && oz_cache_reserve_saved(cache, &replay->cache) ? oz_fail_memory() : 0;
}

/* The zone stands still by now. */
static int check_replay(const struct restore *restore)
{
	const struct oz_left_out *cached = restore->notes->left_out.items;
	const struct objzone_owner *owned = restore->notes->owned.items;
	struct owners owners = { .zone = restore->zone };
	bool are_alive = true;

	if (restore->halt.sums.by_others != restore->replay->by_others)
		return fail_replay("another thread has allocated or freed after the snapshot");

	for (uint32_t i = 0; i < restore->notes->left_out.count; i++)
		are_alive &= is_alive(&owners, cached[i].owner);
	for (uint32_t i = 0; i < restore->notes->owned.count; i++)
		are_alive &= is_alive(&owners, owned[i].owner);
	return are_alive ? 0 : fail_replay("a client that had blocks has left after the snapshot");
}

static int list_arena(const struct objzone_block *block, void *arenas)
{
	return block->owner ? PTR_ERR_OR_ZERO(oz_arenas_note(arenas, block->owner, block->handle)) : 0;
}

static int prepare(struct restore *restore, unsigned int flags)
{
	static const struct oz_snapshot_notes no_notes;
	struct oz_zone *zone = restore->zone, *copy = restore->copy;
	uint64_t span;
	int ret;

	restore->notes = oz_layer_peek(copy, OZ_LAYER_SNAPSHOT) ?: &no_notes;
	restore->is_own = oz_is_snapshot_of(copy, zone);
	if (restore->notes->is_void)
		return oz_fail(-EINVAL, "the snapshot is empty, since oz_snapshot_into() has failed");

	ret = oz_changes_read(copy, &restore->copy_state);
	if (ret)
		return ret;
	span = oz_map_end(copy, restore->copy_state.placing.high_water);
	if (span > zone->size)
		return oz_fail(-EFBIG, "the copy's objects lie in its first %llu bytes, and the zone has only %u",
			       (unsigned long long)span, zone->size);

	if (copy->address && copy->address != zone->address)
		return oz_fail(-EXDEV, "the copy's pointers are for a zone at %#llx, and this one's address is %#llx",
			       (unsigned long long)copy->address, (unsigned long long)zone->address);

	ret = oz_globals_check_copy(zone, copy) ?: flags & OZ_REPLAY ? prepare_replay(restore) : 0;
	if (!ret && !restore->notes->has_arenas_listed)
		ret = oz_walk(copy, list_arena, &restore->listed_arenas);
	return ret ? ret : oz_numbering_find(&restore->numbering, zone, copy);
}

static bool holds(struct oz_holder *holder, void *offset)
{
	return oz_held_find(holder, *(const uint32_t *)offset);
}

/* Whether the object that has @byte does. In two games, one ref may stand for objects of different types. */
static bool survives(const struct restore *restore, oz_handle byte)
{
	struct objzone_header ours, theirs;
	oz_ref object = oz_object_around(restore->zone, oz_ptr(restore->zone, byte), &ours);

	if (!object || byte > restore->copy->size || oz_object_around(restore->copy, oz_ptr(restore->copy, byte), &theirs) != object)
		return false;
	if (!ours.type && ours.size != theirs.size)
		return false;
	if (restore->numbering.types && theirs.type <= OZ_TYPE_MAX)
		return oz_layout_known(restore->copy, theirs.type) ? ours.type && ours.type == restore->numbering.types[theirs.type] : !ours.type;
	return ours.type == theirs.type;
}

/* These are the caller's locks, and those that are exempt. Another thread's ends with its object. */
static int list_held_locks(struct restore *restore)
{
	const struct oz_array *entries = &restore->halt.pause.unheld;
	struct oz_zone *zone = restore->zone;

	for (uint32_t i = 0; i < entries->count; i++) {
		struct oz_held_lock lock = { .offset = oz_entry_offset(((const uint32_t *)entries->items)[i]) };
		const _Atomic uint32_t *word = oz_ptr(zone, lock.offset + 1);

		lock.word = *word;
		if (survives(restore, lock.offset + 1)) {
			if (oz_array_append(&restore->held, &lock))
				return oz_fail_memory();
		} else if (oz_holders_visit(zone, holds, &lock.offset)) {
			return oz_fail(-EBUSY, "this thread holds the mutex at %#x, whose object the copy does not have; unlock it first",
				       lock.offset + 1);
		}
	}
	oz_sort_by_handle(&restore->held, sizeof(struct oz_held_lock));
	return 0;
}

/* Whether @ref is going to stand for another object than it has so far. */
static bool will_be_another(oz_ref ref, const void *arg)
{
	const struct restore *restore = arg;
	struct objzone_header seen;

	if (!oz_peek_ref(restore->copy, ref, &seen))
		return restore->replay;
	return !restore->is_own && oz_peek_ref(restore->zone, ref, &seen) && !survives(restore, (oz_handle)ref);
}

static int freeze(struct restore *restore)
{
	const struct objzone_placing *placing = restore->replay ? &restore->replay->placing : &restore->copy_state.placing;
	struct objzone_freeze args = { MIN(placing->high_water, restore->zone->size / OBJZONE_GRANULE),
				       restore->copy_state.name_count };
	uint64_t deadline = MAX(restore->halt.pause.deadline, oz_deadline(OZ_BRIEF_SLEEP_MS));
	int ret;

	while ((ret = oz_backend_call(restore->zone, OBJZONE_IOC_FREEZE, &args)) == -EBUSY && oz_deadline(0) < deadline)
		oz_os_sleep_us(NAP_US);

	if (ret == -EBUSY)
		return oz_fail(-EAGAIN, "the objects of an arena or of a dead client were still being freed");
	if (ret == -EDQUOT)
		return oz_fail(ret, "the copy has more names than a zone may have; see the module's max_names");
	return ret ? oz_fail_call(restore->zone, ret, "begin") : 0;
}

static int mark_proxies(struct oz_page_copy *pages, uint32_t start, uint32_t end)
{
	oz_proxies_mark(pages->to->mapping.base + start, end - start);
	return 0;
}

static int write_bytes(struct restore *restore, struct oz_page_copy *pages)
{
	const struct oz_held_lock *locks = restore->held.items;
	int ret;

	do {
		ret = oz_pages_copy(pages) ?: oz_numbering_apply(&restore->numbering, pages->to, pages->from);
		/* One in a large object may lie in what the copy has as a hole. */
		for (uint32_t i = 0; i < restore->held.count; i++)
			*(_Atomic uint32_t *)oz_ptr(pages->to, locks[i].offset + 1) = locks[i].word;
		if (!ret)
			ret = oz_halt_confirm(&restore->halt);
	} while (ret > 0);
	return ret;
}

/* A client that has died since the check leaves its cached blocks to us, and its objects to nobody. */
static int write_owners(const struct restore *restore)
{
	const struct oz_left_out *cached = restore->notes->left_out.items;
	const struct objzone_owner *owned = restore->notes->owned.items;
	struct owners owners = { .zone = restore->zone };
	struct oz_zone *zone = restore->zone;

	for (uint32_t i = 0; restore->is_own && i < restore->notes->owned.count; i++) {
		struct objzone_header seen;

		/* The slow way lists owners before it strikes objects off. */
		if (oz_peek(restore->copy, owned[i].handle, &seen))
			oz_pair_store(&oz_header(zone, owned[i].handle)->word,
				      objzone_word(OBJZONE_STATE_LIVE, is_alive(&owners, owned[i].owner) ? owned[i].owner : 0,
						   objzone_word_serial(seen.word)));
	}

	for (uint32_t i = 0; restore->replay && i < restore->notes->left_out.count; i++) {
		uint32_t owner = cached[i].owner;
		int ret = 0;

		if (unlikely(!is_alive(&owners, owner))) {
			owner = zone->client;
			ret = oz_marks_add(zone, oz_block_offset(cached[i].handle));
		}
		if (ret)
			return oz_fail_call(zone, ret, "take over a cached block");
		oz_pair_store(&oz_header(zone, cached[i].handle)->word, objzone_cached_word(owner, cached[i].length));
	}
	return 0;
}

/* Without a replay, all caches start afresh, and serials go on from the later of the two counters. */
static struct objzone_placing placing_after(const struct restore *restore)
{
	struct objzone_placing placing = restore->state.placing;
	uint32_t theirs = restore->copy_state.placing.next_serial;

	if (restore->replay)
		return restore->replay->placing;

	if (restore->is_own ? (int32_t)(theirs - placing.next_serial) > 0 : theirs > placing.next_serial)
		placing.next_serial = theirs;
	placing.generation = 0;
	placing.closed_for = 0;
	return placing;
}

/* A sweep has passed over all blocks while the zone was frozen. So no header may name its owner. */
static int thaw(struct restore *restore)
{
	struct objzone_placing placing = placing_after(restore);
	struct oz_zone *zone = restore->zone;

	for (;;) {
		struct objzone_thaw args = { .generation = placing.generation, .sweeps_begun = restore->state.sweeps_begun };
		int ret = write_owners(restore);

		if (ret)
			return ret;
		ret = oz_backend_call(zone, OBJZONE_IOC_SETTLE, &placing) ?: oz_backend_call(zone, OBJZONE_IOC_THAW, &args);
		if (ret != -ESTALE)
			return ret ? oz_fail_call(zone, ret, "finish") : 0;
		ret = oz_changes_read(zone, &restore->state);
		if (ret)
			return ret;
	}
}

static void put_back_leases(const struct restore *restore)
{
	struct oz_cache *cache = oz_cache_get(restore->zone);
	uint32_t restores = oz_restores(restore->zone) + 1;
	struct oz_door *door = restore->zone->door;

	door->lease_epoch = restore->replay ? restore->replay->lease_epoch : restores;
	if (!restore->replay)
		return;

	if (cache)
		oz_cache_put_back(cache, &restore->replay->cache);
	door->replays++;
	door->undone.restores = restores;
	door->undone.leased = cache ? cache->serial : 0;
	door->undone.leased_end = cache ? cache->serial_end : 0;
	door->undone.next = restore->replay->placing.next_serial;
}

/* An earlier restore that @was_unfinished has left headers that are in no block map. */
static int write_world(struct restore *restore, bool was_unfinished)
{
	static const struct oz_array none;
	struct oz_zone *zone = restore->zone, *copy = restore->copy;
	struct oz_page_copy pages = { .to = zone, .from = copy, .pause = &restore->halt.pause, .held = &restore->held };
	int ret = oz_changes_read(zone, &restore->state) ?: oz_ports_count(zone);
	uint32_t high_water;

	if (ret < 0)
		return ret;

	/* With no port, no proxy has been filled in this zone, or has a reader. */
	pages.visit = ret || !restore->is_own ? mark_proxies : NULL;
	high_water = (uint32_t)oz_round_up((uint64_t)restore->state.placing.high_water * OBJZONE_GRANULE, OZ_WORD_BYTES);
	pages.end = oz_map_end(copy, restore->copy_state.placing.high_water);
	pages.old_end = oz_map_end(zone, restore->state.placing.high_water);

	if (restore->replay || !restore->is_own)
		oz_variables_unbind(zone, will_be_another, restore);
	oz_debug_forget(zone);
	if (was_unfinished)
		oz_clear(zone, zone->mapping.base, high_water);

	ret = write_bytes(restore, &pages) ?: oz_block_map_put(&pages, high_water, restore->replay ? &restore->notes->left_out : &none);
	if (!ret && (restore->state.arena_count || restore->notes->arenas.count || restore->listed_arenas.count))
		ret = oz_arenas_put(zone, restore->notes->has_arenas_listed ? &restore->notes->arenas : &restore->listed_arenas);
	if (!ret && restore->state.names_sum != restore->copy_state.names_sum)
		ret = oz_names_put(zone, copy, pages.pause);
	if (ret)
		return ret;

	put_back_leases(restore);
	return thaw(restore);
}

static int replace_world(struct restore *restore)
{
	struct oz_zone *zone = restore->zone;
	bool was_unfinished = oz_cmd_restore_state(zone);
	int ret;

	OZ_NO_CANCEL;
	OZ_UNCHECKED;

	ret = list_held_locks(restore) ?: oz_numbering_complete(&restore->numbering, zone, restore->copy) ?: freeze(restore);
	if (ret && zone->status->restorer != zone->client)
		return ret;
	if (!ret)
		ret = write_world(restore, was_unfinished);
	if (!ret)
		return 0;

	oz_backend_call(zone, OBJZONE_IOC_THAW, &(struct objzone_thaw){ .gives_up = true });
	return oz_fail(-ENOTRECOVERABLE, "%s; that has left half a world, which another restore mends", oz_last_error());
}

static void end_restore(struct restore *restore)
{
	oz_halt_destroy(&restore->halt);
	oz_numbering_destroy(&restore->numbering);
	free(restore->listed_arenas.items);
	free(restore->held.items);
	oz_close_unfinished(&restore->taken);
}

static int check_arguments(struct oz_zone *zone, const struct oz_zone *copy, unsigned int flags)
{
	oz_fork_catch_up();
	if (flags & ~OZ_REPLAY)
		return oz_fail_flags("oz_restore()", flags & ~OZ_REPLAY);
	if (!copy)
		return oz_fail(-EINVAL, "the copy is NULL");
	if (!oz_zone_has_clients(zone))
		return oz_fail(-EROFS, "it is itself a copy; the zone comes first, and then what it is to get");
	if (zone->flags & OZ_RDONLY)
		return oz_fail(-EROFS, "it was opened read-only");
	if (zone->view)
		return oz_fail(-ENOTSUP, "that needs the whole zone mapped, and this is a view");
	return zone->status ? 0 : oz_fail_call(zone, -EBADF, "use the zone");
}

static int restore_zone(struct oz_zone *zone, struct oz_zone *copy, unsigned int flags, int timeout_ms)
{
	struct restore restore OZ_CLEANUP(end_restore) = { .zone = zone, .copy = copy };
	struct oz_zone *read OZ_CLEANUP(oz_copy_read_end) = NULL;
	int ret = check_arguments(zone, copy, flags) ?: oz_halt_init(&restore.halt, zone, timeout_ms);

	if (ret)
		return ret;
	read = oz_copy_read_begin(copy); /* NOLINT(clang-analyzer-deadcode.DeadStores): its cleanup reads it. */
	if (!oz_is_plain_copy(copy)) {
		restore.copy = restore.taken = oz_do_snapshot(copy);
		if (IS_ERR(restore.taken))
			return PTR_ERR(restore.taken);
	}

	ret = prepare(&restore, flags) ?: oz_halt_begin(&restore.halt);
	if (!ret && restore.replay)
		ret = check_replay(&restore);
	return ret ? ret : replace_world(&restore);
}

int oz_restore(struct oz_zone *zone, struct oz_zone *copy, unsigned int flags, int timeout_ms)
{
	int ret = restore_zone(zone, copy, flags, timeout_ms);

	return oz_result(ret ? oz_fail(ret, "cannot restore the zone: %s", oz_last_error()) : 0);
}

uint32_t oz_restore_count(struct oz_zone *zone, unsigned int flags)
{
	uint32_t restores = oz_restores(zone);
	const struct oz_door *door;

	if (!restores || !(flags & OZ_REPLAY))
		return restores;
	door = oz_door_of(zone);
	return IS_ERR(door) ? restores : door->replays;
}
