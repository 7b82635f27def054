// SPDX-License-Identifier: MIT
/*
 * The quick way to a snapshot: copy the pages, and look once at each header while it is in the
 * cache. That gives the heap exactly as it is, which a replay needs. But it works only if nobody
 * allocates or frees meanwhile, and if nothing has to be rolled back or scrubbed. For any other
 * zone there is oz_snapshot_slowly().
 */
#include "rewind/private.h"
#include "rpc/private.h"

/* The least room that a copy has for objects that are made later. */
#define MARGIN 0x100000U

/**
 * struct mirror - one attempt
 * @pages: first, so that its visitor can reach the rest
 * @notes: the snapshot's
 * @latest_arena: the entry in the notes for the latest object that had an arena, or NULL
 * @has_left_out_live: a block that was left out is no cached one
 */
struct mirror {
	struct oz_page_copy pages;
	struct oz_snapshot_notes *notes;
	struct objzone_arena *latest_arena;
	bool has_left_out_live;
};

static int leave_out(struct mirror *mirror, oz_handle handle, uint64_t word)
{
	struct oz_zone *zone = mirror->pages.from;
	uint32_t granules = oz_map_length(zone, oz_block_offset(handle), zone->size / OBJZONE_GRANULE);
	struct oz_left_out block = { handle, granules * OBJZONE_GRANULE, objzone_word_owner(word) };

	if (granules < 2)
		return OZ_MIRROR_MOVING;
	if (objzone_word_state(word) == OBJZONE_STATE_CACHED && word != objzone_cached_word(block.owner, block.length))
		return OZ_MIRROR_UNSOUND;

	mirror->has_left_out_live |= objzone_word_state(word) != OBJZONE_STATE_CACHED;
	mirror->pages.skips_block = true;
	oz_pair_store(&oz_header(mirror->pages.to, handle)->word, 0);
	return oz_array_append(&mirror->notes->left_out, &block) ? oz_fail_memory() : 0;
}

static int note_arena(struct mirror *mirror, oz_handle handle, uint32_t arena)
{
	/* The handles that lead to its objects have to be cleared. */
	if (arena & OBJZONE_ARENA_TRANSIENT)
		return OZ_MIRROR_TRANSIENT;
	if (likely(mirror->latest_arena && mirror->latest_arena->id == arena)) {
		mirror->latest_arena->last = oz_block_offset(handle) / OBJZONE_GRANULE;
		return 0;
	}

	mirror->latest_arena = oz_arenas_note(&mirror->notes->arenas, arena, handle);
	return PTR_ERR_OR_ZERO(mirror->latest_arena);
}

/* For any block but a sound object that has no owner, and that needs no change. */
static __attribute__((noinline)) int look_closely(struct mirror *mirror, oz_handle handle)
{
	struct oz_header *header = oz_header(mirror->pages.to, handle);
	struct objzone_header seen = { .word = oz_pair_peek(&header->word) };
	struct objzone_block block = { .owner = objzone_word_owner(seen.word) };
	struct oz_snapshot_notes *notes = mirror->notes;

	if (objzone_word_state(seen.word) >= OBJZONE_STATE_CACHED && block.owner)
		return leave_out(mirror, handle, seen.word);
	if (!oz_looks_live(handle, header, &seen))
		return OZ_MIRROR_UNSOUND;

	block.type = seen.type;
	if (oz_is_swappable(seen.type, seen.size) && oz_array_append(&notes->swappable, &handle))
		return oz_fail_memory();
	if (oz_is_arena(mirror->pages.from, block.owner))
		return note_arena(mirror, handle, block.owner);
	if (oz_is_unsaved(mirror->pages.from, &block) || seen.type == OZ_TYPE_LOG)
		return leave_out(mirror, handle, seen.word);
	if (!block.owner)
		return 0;

	oz_pair_store(&header->word, objzone_word(OBJZONE_STATE_LIVE, 0, objzone_word_serial(seen.word)));
	return oz_array_append(&notes->owned, (&(struct objzone_owner){ handle, block.owner })) ? oz_fail_memory() : 0;
}

static inline bool is_plain(const struct objzone_header *header, oz_handle handle)
{
	return header->word >> 32 == objzone_word(OBJZONE_STATE_LIVE, 0, 0) >> 32 &&
	       header->check == objzone_check(handle, header->size, header->type, objzone_word_serial(header->word)) &&
	       (header->type < OZ_TYPE_GROUP || header->type == OZ_TYPE_STORAGE);
}

static int look_at_headers(struct oz_page_copy *pages, uint32_t start, uint32_t end)
{
	const char *base = pages->to->mapping.base;
	uint32_t last = 0, last_left_out = 1;
	bool has_any = false;

	for (uint32_t word = start / OZ_WORD_BYTES; word < end / OZ_WORD_BYTES; word++) {
		uint64_t starts = oz_map_starts(pages->from, word);

		has_any |= !!starts;
		for (; starts; starts &= starts - 1) {
			int ret;

			last = word * OZ_WORD_BYTES + (uint32_t)__builtin_ctzll(starts) * OBJZONE_GRANULE;
			if (likely(is_plain((const void *)(base + last), last + OZ_HEADER_SIZE + 1)))
				continue;

			pages->skips_block = false;
			ret = look_closely((struct mirror *)pages, last + OZ_HEADER_SIZE + 1);
			if (ret)
				return ret;
			if (pages->skips_block)
				last_left_out = last;
		}
	}
	if (has_any)
		pages->skips_block = last == last_left_out;
	return 0;
}

/* An object whose owner is neither a client nor an arena is damage, and one that a call carries is left out. */
static int check_owners(struct oz_zone *zone, const struct oz_snapshot_notes *notes)
{
	const struct objzone_owner *owned = notes->owned.items;
	struct oz_array gifts = { NULL, 0, 0 };
	uint32_t known[32] = { 0 };
	int ret = notes->owned.count ? oz_ports_list_gifts(zone, &gifts) : 0;

	free(gifts.items);
	if (ret || gifts.count)
		return ret ? ret : OZ_MIRROR_GIFT;

	for (uint32_t i = 0; i < notes->owned.count; i++) {
		uint32_t owner = owned[i].owner;

		if (owner == zone->client || known[owner % ARRAY_SIZE(known)] == owner)
			continue;
		if (oz_backend_call(zone, OBJZONE_IOC_CHECK_OWNER, &owner))
			return OZ_MIRROR_UNSOUND;
		known[owner % ARRAY_SIZE(known)] = owner;
	}
	return 0;
}

/* All that has to be read while the zone stands still. */
static int read_zone(struct mirror *mirror, const struct objzone_changes *state)
{
	struct oz_page_copy *pages = &mirror->pages;
	struct oz_snapshot_notes *notes = mirror->notes;
	struct objzone_changes old;
	int ret = oz_changes_read(pages->to, &old);

	if (ret)
		return ret;
	pages->old_end = oz_map_end(pages->to, old.placing.high_water);
	pages->end = oz_map_end(pages->from, state->placing.high_water);
	if (pages->end > pages->to->size)
		return OZ_MIRROR_MOVING;

	notes->is_void = true;
	notes->owned.count = 0;
	notes->arenas.count = 0;
	notes->left_out.count = 0;
	notes->swappable.count = 0;
	ret = oz_backend_call(pages->to, OBJZONE_IOC_FREEZE, &(struct objzone_freeze){ pages->end / OBJZONE_GRANULE, 0 });
	if (ret)
		return oz_fail_call(pages->to, ret, "make the snapshot's blocks");

	ret = oz_pages_copy(pages) ?: oz_block_map_put(pages, MAX(pages->end, pages->old_end), &notes->left_out);
	if (!ret && state->names_sum != old.names_sum)
		ret = oz_names_put(pages->to, pages->from, pages->pause);
	return ret ? ret : check_owners(pages->from, notes);
}

static bool is_same_heap(const struct objzone_changes *before, const struct objzone_changes *after)
{
	return before->names == after->names && before->sweeps_ended == after->sweeps_begun &&
	       before->used == after->used && !memcmp(&before->placing, &after->placing, sizeof(after->placing));
}

static int note_replay(const struct mirror *mirror, const struct objzone_changes *state, const struct oz_tally_sums *sums)
{
	struct oz_replay *replay = &mirror->notes->replay;
	struct oz_zone *zone = mirror->pages.from;
	struct oz_cache *cache = oz_cache_get(zone);

	replay->obstacle = NULL;
	if (mirror->has_left_out_live || state->is_reclaiming)
		replay->obstacle = "the snapshot has left out a pool's body, or what a call or another thread was using";
	if (!mirror->pages.pause->holder)
		replay->obstacle = "the snapshot was not taken by a writer of this zone";
	if (replay->obstacle)
		return 0;

	replay->client = zone->client;
	replay->tally = oz_own_tally(zone);
	replay->by_others = sums->by_others;
	replay->lease_epoch = zone->door->lease_epoch;
	replay->placing = state->placing;
	return cache && oz_cache_save(cache, &replay->cache) ? oz_fail_memory() : 0;
}

static int sum_tallies(struct oz_zone *zone, struct oz_tally_sums *sums)
{
	int ret = oz_zone_has_clients(zone) ? oz_tallies_sum(zone, oz_own_tally(zone), sums) : 0;

	if (ret)
		return oz_fail_call(zone, ret, "see who is allocating");
	return sums->busy ? OZ_MIRROR_MOVING : 0;
}

static int copy_paused(struct mirror *mirror, struct oz_pause *pause, struct objzone_changes *state)
{
	struct oz_tally_sums sums = { .all = 0 }, later_sums = sums;
	struct oz_zone *zone = mirror->pages.from;
	struct objzone_changes later;
	int moved, ret;

	if (pause->logs.is_pending)
		return OZ_MIRROR_IN_TX;
	ret = sum_tallies(zone, &sums) ?: oz_changes_read(zone, state);
	if (ret)
		return ret;

	/* What looks like damage may only have been read halfway through a change. */
	ret = read_zone(mirror, state);
	moved = oz_changes_read(zone, &later) ?: sum_tallies(zone, &later_sums) ?: oz_pause_check(pause);
	if (moved < 0)
		return moved;
	if (moved || sums.all != later_sums.all || !is_same_heap(state, &later))
		return OZ_MIRROR_MOVING;
	return ret ? ret : note_replay(mirror, state, &sums);
}

static int finish(const struct mirror *mirror, const struct objzone_changes *state)
{
	const oz_handle *swappable = mirror->notes->swappable.items;
	struct oz_zone *copy = mirror->pages.to, *zone = mirror->pages.from;
	int ret = oz_backend_call(copy, OBJZONE_IOC_SETTLE, &(struct objzone_placing){ .high_water = 0 });

	if (ret)
		return oz_fail_call(copy, ret, "count the snapshot's blocks");

	oz_snapshot_free_locks(copy, mirror->pages.pause);
	for (uint32_t i = 0; i < mirror->notes->swappable.count; i++) {
		struct objzone_header seen;

		if (oz_peek(copy, swappable[i], &seen))
			oz_swappable_strip(seen.type, oz_ptr(copy, swappable[i]));
	}

	ret = oz_records_read(zone) ?: oz_records_copy(copy, zone) ?:
	      oz_copy_seal(copy, state->last_client, state->placing.next_serial - 1);
	mirror->notes->is_void = ret;
	mirror->notes->has_arenas_listed = true;
	return ret;
}

/* An attempt that has come to nothing may have left headers that are in no block map. */
static void wipe(struct oz_zone *copy, uint32_t end, const struct oz_pause *pause)
{
	const struct oz_page_copy nothing = { .to = copy, .from = copy, .pause = pause };

	oz_clear(copy, copy->mapping.base, end);
	oz_block_map_put(&nothing, end, &(struct oz_array){ NULL, 0, 0 });
	oz_backend_call(copy, OBJZONE_IOC_SETTLE, &(struct objzone_placing){ .high_water = 0 });
}

/* The offset above the last block of @zone, or an error. This mostly takes no round trip. */
static int64_t end_of_blocks(struct oz_zone *zone)
{
	int64_t high_water = zone->backend->high_water ? zone->backend->high_water(zone) : -ENOTSUP;
	struct objzone_changes state;

	if (high_water >= 0)
		return oz_map_end(zone, (uint32_t)(high_water / OBJZONE_GRANULE));
	return oz_changes_read(zone, &state) ?: (int64_t)oz_map_end(zone, state.placing.high_water);
}

static int make_room(struct oz_zone *copy, struct oz_zone *zone, struct oz_snapshot_notes *notes)
{
	int64_t end = end_of_blocks(zone);
	uint64_t roomy = oz_round_up((uint64_t)(end + MAX(end / 4, MARGIN)), OBJZONE_ZONE_UNIT);
	int ret;

	if (end <= copy->size)
		return end < 0 ? (int)end : oz_copy_unseal(copy);

	ret = oz_copy_enlarge(copy, (uint32_t)MIN(roomy, oz_reported_size(copy)));
	if (ret)
		return oz_fail(ret, "this process has no room for a copy of the zone's objects");
	notes->is_void = true;

	/* Writers must not wait for the page faults of new memory. */
	oz_pages_fault_in(copy, zone, (uint32_t)end);
	return oz_copy_unseal(copy);
}

/*
 * Make @copy a snapshot of @zone, which is mapped whole. Returns 0, an enum oz_mirror_answer or
 * a failure. Unless it gives 0, the copy may be unsealed, and is either as it was or void.
 */
int oz_mirror(struct oz_zone *copy, struct oz_zone *zone, struct oz_snapshot_notes *notes)
{
	struct oz_pause pause OZ_CLEANUP(oz_pause_destroy) = { .zone = NULL };
	int ret = oz_pause_init(&pause, zone, OZ_PAUSE_MS);

	OZ_UNCHECKED;

	while (!ret) {
		struct mirror mirror = {
			.pages = { .to = copy, .from = zone, .pause = &pause, .visit = look_at_headers },
			.notes = notes,
		};
		struct objzone_changes state;

		ret = make_room(copy, zone, notes) ?: oz_pause_begin(&pause, true) ?: copy_paused(&mirror, &pause, &state);
		oz_pause_end(&pause);
		if (!ret)
			ret = finish(&mirror, &state);
		if (!ret)
			return 0;

		if (notes->is_void && mirror.pages.end <= copy->size)
			wipe(copy, MAX(mirror.pages.end, mirror.pages.old_end), &pause);
		if (ret == OZ_MIRROR_MOVING && pause.attempts < OZ_FEWEST_ATTEMPTS)
			ret = 0;
	}
	return ret;
}
