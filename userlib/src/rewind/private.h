/* SPDX-License-Identifier: MIT */
/*
 * Snapshots and restores. Each makes one zone like another: its bytes page by page, and then its
 * block map, arenas and names, through the back end's commands for a restore.
 *
 * A failure's message here is only the cause, which a public function puts in a sentence.
 */
#ifndef OZ_REWIND_PRIVATE_H
#define OZ_REWIND_PRIVATE_H

#include "heap/cache/cache.h"
#include "save/still.h"

/* A block that a snapshot leaves out. If it is cached, @owner is the client that has it. */
struct oz_left_out {
	oz_handle handle;
	uint32_t length;
	uint32_t owner;
};

/**
 * struct oz_replay - what decides the handles and serials that follow a snapshot
 * @obstacle: why they cannot be had again, or NULL
 * @client: that took the snapshot
 * @tally: of the thread that did
 * @by_others: the sum of all other tallies
 * @lease_epoch: the door's
 * @placing: the back end's part
 * @cache: the thread's, if it has one
 */
struct oz_replay {
	const char *obstacle;
	uint32_t client;
	const struct oz_tally *tally;
	uint32_t by_others;
	uint32_t lease_epoch;
	struct objzone_placing placing;
	struct oz_saved_cache cache;
};

/**
 * struct oz_snapshot_notes - the layer's state: what a restore needs, and a copy does not show
 * @is_void: oz_snapshot_into() has failed halfway, and has left it empty
 * @has_arenas_listed: @arenas is valid
 * @owned: a struct objzone_owner for each object that a client has owned
 * @arenas: a struct objzone_arena for each, by id
 * @left_out: a struct oz_left_out for each such block, by handle
 * @swappable: the handles of pools and stubs, while it is being taken
 * @replay: for OZ_REPLAY
 *
 * The arrays keep their memory from one oz_snapshot_into() to the next.
 */
struct oz_snapshot_notes {
	bool is_void;
	bool has_arenas_listed;
	struct oz_array owned;
	struct oz_array arenas;
	struct oz_array left_out;
	struct oz_array swappable;
	struct oz_replay replay;
};

/* A lock that stays held through a restore, and its word. */
struct oz_held_lock {
	uint32_t offset;
	uint32_t word;
};

/**
 * struct oz_page_copy - for oz_pages_copy()
 * @to: mapped whole, and writable
 * @from: likewise mapped
 * @end: no block of @from ends above this offset
 * @old_end: likewise for those that @to has had
 * @pause: renewed as the copy goes on
 * @visit: NULL, or given each range once it is in @to. It returns 0 to go on.
 * @held: NULL, or a struct oz_held_lock, in order, for each word of @to that is to stay
 * @skips_block: @visit sets this while the rest of the latest block is not wanted
 */
struct oz_page_copy {
	struct oz_zone *to;
	struct oz_zone *from;
	uint32_t end;
	uint32_t old_end;
	const struct oz_pause *pause;
	int (*visit)(struct oz_page_copy *copy, uint32_t start, uint32_t end);
	const struct oz_array *held;
	bool skips_block;
};

/**
 * struct oz_halt - a zone in which no other thread has a lock, or is at work. It starts as zeros.
 * @pause: which is firm
 * @has_closed_door: the door has to be opened again
 * @tally: the calling thread's
 * @sums: of the tallies, once all have stood still
 */
struct oz_halt {
	struct oz_pause pause;
	bool has_closed_door;
	const struct oz_tally *tally;
	struct oz_tally_sums sums;
};

/* Besides 0 and a failure: why a snapshot takes the slow way. */
enum oz_mirror_answer {
	OZ_MIRROR_UNFIT = 1,
	OZ_MIRROR_MOVING,
	OZ_MIRROR_IN_TX,
	OZ_MIRROR_TRANSIENT,
	OZ_MIRROR_GIFT,
	OZ_MIRROR_UNSOUND,
};

/* By a copy's numbers, the zone's. Each is NULL if all are the same. */
struct oz_numbering {
	uint32_t *types;
	uint32_t *symbols;
};

/* halt.c */
int oz_halt_init(struct oz_halt *halt, struct oz_zone *zone, int timeout_ms);
int oz_halt_begin(struct oz_halt *halt);
int oz_halt_confirm(struct oz_halt *halt);
void oz_halt_end(struct oz_halt *halt);
void oz_halt_destroy(struct oz_halt *halt);
const struct oz_tally *oz_own_tally(struct oz_zone *zone);

/* mirror.c */
int oz_mirror(struct oz_zone *copy, struct oz_zone *zone, struct oz_snapshot_notes *notes);

/* numbering.c */
int oz_numbering_find(struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy);
int oz_numbering_complete(struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy);
int oz_numbering_apply(const struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy);
void oz_numbering_destroy(const struct oz_numbering *numbering);

/* pages.c */
uint32_t oz_map_end(const struct oz_zone *zone, uint32_t high_water);
void oz_pages_fault_in(struct oz_zone *to, struct oz_zone *from, uint32_t end);
int oz_pages_copy(struct oz_page_copy *copy);

/* snapshot.c */
struct oz_zone *oz_do_snapshot(struct oz_zone *zone);

/* tables.c */
int oz_block_map_put(const struct oz_page_copy *copy, uint32_t end, const struct oz_array *toggled);
struct objzone_arena *oz_arenas_note(struct oz_array *arenas, uint32_t arena, oz_handle object);
int oz_arenas_put(struct oz_zone *zone, const struct oz_array *arenas);
int oz_names_put(struct oz_zone *to, struct oz_zone *from, const struct oz_pause *pause);
int oz_names_visit(struct oz_zone *zone, int (*visit)(const struct objzone_packed_name *name, void *arg), void *arg);

static inline bool oz_is_snapshot_of(const struct oz_zone *copy, const struct oz_zone *zone)
{
	return copy->origin.backend == zone->backend && copy->origin.id == zone->id;
}

/* Whether a zone holds just what a save would, and never changes. */
static inline bool oz_is_plain_copy(const struct oz_zone *zone)
{
	return !oz_zone_has_clients(zone) && !zone->origin.is_raw;
}

static inline uint64_t oz_map_word(const struct oz_zone *zone, uint32_t word)
{
	uint64_t bits;

	memcpy(&bits, zone->block_map + word * sizeof(bits), sizeof(bits));
	return bits;
}

/* A word of the block map covers this many bytes. */
#define OZ_WORD_BYTES (64 * OBJZONE_GRANULE)

/* A bit for each granule of a word at which a block starts. */
static inline uint64_t oz_map_starts(const struct oz_zone *zone, uint32_t word)
{
	uint64_t bits = oz_map_word(zone, word);

	return ~bits & (bits >> 1 | oz_map_word(zone, word + 1) << 63);
}

#endif /* OZ_REWIND_PRIVATE_H */
