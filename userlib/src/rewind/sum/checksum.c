// SPDX-License-Identifier: MIT
/*
 * A world's checksum. Objects are numbered in the order in which links reach them, and a link counts
 * as its target's number. So the sum has the shape of the world, and nothing of where that lies.
 */
#include "rewind/sum/digest.h"

/* The digest of a link that leads to no object. */
#define DANGLING	UINT64_MAX
/* So many objects are digested between two signs of progress. */
#define STEP		1024U
/* So many objects cover the time that the bytes of one take to come from memory. */
#define LOOKAHEAD	8U

/* An object that has been reached, as its header describes it. */
struct reached {
	oz_handle object;
	uint32_t type;
	uint32_t size;
};

/* The @ordinal-th link to a container's element. Which element that is shows only once all containers have been met. */
struct inner_link {
	oz_handle target;
	uint32_t ordinal;
};

/* Arenas are numbered as objects are. */
struct met_arena {
	uint32_t id;
	uint32_t number;
};

/**
 * struct checksum - one attempt
 * @digester: first, so that the follower can reach the rest
 * @digest: of the roots and the objects so far
 * @end: no block ends above this offset
 * @numbers: by offset / OBJZONE_MIN_BLOCK, the number from 1 of the object whose block starts there, or 0
 * @reached: a struct reached for each of those
 * @arenas: a struct met_arena for each, by id
 * @lists_containers: few worlds have links to elements, so only a second attempt does
 * @containers: a cursor for each that is not empty, in the order in which they were met
 * @inner_links: a struct inner_link for each
 */
struct checksum {
	struct oz_digester digester;
	uint64_t digest;
	uint32_t end;
	uint32_t *numbers;
	struct oz_array reached;
	struct oz_array arenas;
	bool lists_containers;
	struct oz_array containers;
	struct oz_array inner_links;
};

/* The block that has @byte, or that ends just before it; or 0. */
static inline oz_handle block_around(const struct checksum *sum, oz_handle byte, struct objzone_header *seen)
{
	struct oz_zone *zone = sum->digester.zone;

	if (byte - 1 > sum->end || byte <= OZ_HEADER_SIZE)
		return 0;
	if (likely(oz_may_be_object(zone, byte) && oz_map_has_start(zone, oz_block_offset(byte))))
		return oz_peek(zone, byte, seen) ? byte : 0;
	return (byte <= zone->size ? oz_object_locate(zone, byte, seen) : 0) ?: oz_object_locate(zone, byte - 1, seen);
}

/* No copy has such an object, and a zone has the same sum as its copies. */
static bool is_transient(const struct oz_zone *zone, const struct objzone_header *seen)
{
	uint32_t owner = objzone_word_owner(seen->word);

	return unlikely(owner & OBJZONE_ARENA_TRANSIENT) && oz_is_arena(zone, owner);
}

static inline uint32_t number_of(struct checksum *sum, oz_handle object, const struct objzone_header *seen)
{
	uint32_t *number = &sum->numbers[oz_block_offset(object) / OBJZONE_MIN_BLOCK];
	struct oz_array *reached = &sum->reached;

	if (*number)
		return *number;
	if (unlikely(reached->count == reached->capacity) &&
	    oz_array_reserve(reached, 2ULL * reached->capacity + STEP, sizeof(struct reached))) {
		oz_digester_fail_memory(&sum->digester);
		return 0;
	}
	((struct reached *)reached->items)[reached->count] = (struct reached){ object, seen->type, seen->size };
	*number = ++reached->count;
	return *number;
}

/* The object that has the container is reached too. */
static __attribute__((noinline)) uint64_t follow_into_storage(struct checksum *sum, oz_handle storage, oz_handle target,
							      bool is_ref)
{
	struct oz_zone *zone = sum->digester.zone;
	oz_ref root = oz_container_load(oz_ptr(zone, storage));
	struct objzone_header seen;

	if (block_around(sum, (oz_handle)root, &seen) != (oz_handle)root || !root || objzone_word_serial(seen.word) != root >> 32)
		return DANGLING;
	if (is_transient(zone, &seen))
		return is_ref ? DANGLING : 0;
	if (oz_array_append(&sum->inner_links, (&(struct inner_link){ target, sum->inner_links.count })))
		oz_digester_fail_memory(&sum->digester);
	return (uint64_t)number_of(sum, (oz_handle)root, &seen) << 32 | UINT32_MAX;
}

static uint64_t follow_link(struct oz_digester *digester, uint64_t bits, bool is_ref)
{
	struct checksum *sum = (struct checksum *)digester;
	struct objzone_header seen;
	oz_handle object = block_around(sum, (oz_handle)bits, &seen);

	if (unlikely(!object || (is_ref && objzone_word_serial(seen.word) != bits >> 32)))
		return DANGLING;
	if (is_transient(digester->zone, &seen))
		return is_ref ? DANGLING : 0;
	if (unlikely(seen.type >= OZ_TYPE_PARCEL))
		return seen.type == OZ_TYPE_STORAGE ? follow_into_storage(sum, object, (oz_handle)bits, is_ref) : DANGLING;
	return (uint64_t)number_of(sum, object, &seen) << 32 | ((oz_handle)bits - object);
}

/* An arena's id comes from a serial. */
static uint64_t follow_arena(struct oz_digester *digester, uint32_t arena)
{
	struct oz_array *arenas = &((struct checksum *)digester)->arenas;
	struct met_arena *met, added = { arena, arenas->count + 1 };

	if (arena & OBJZONE_ARENA_TRANSIENT)
		return 0;
	met = oz_sorted_find_or_add(arenas, &added, sizeof(added));
	if (!met)
		oz_digester_fail_memory(digester);
	return met ? met->number : 0;
}

static void note_container(struct oz_digester *digester, const struct oz_cursor *container)
{
	struct checksum *sum = (struct checksum *)digester;

	if (sum->lists_containers && oz_array_append(&sum->containers, container))
		oz_digester_fail_memory(digester);
}

static const struct oz_follower follower = { follow_link, follow_arena, note_container };

/* Where @address is among the contents of a container, by index or by key. */
static uint64_t place_in(struct checksum *sum, const struct oz_parts *parts, const char *address)
{
	struct oz_cursor value;
	uint32_t slot;

	if (OZ_KIND_BASE(parts->storage.shape.kind) != OZ_MAP)
		return (uint32_t)(address - parts->storage.items);
	if (!oz_parts_seek(parts, address, &slot) || !oz_part_at(parts, slot, &value))
		return DANGLING;
	return oz_digest_word(oz_digest_key(&sum->digester, parts, slot), (uint32_t)(address - (char *)value.address));
}

/* The sum of the links that lead into one @block of the container that has this @ordinal. */
static uint64_t place_links(struct checksum *sum, uint32_t ordinal, const struct oz_parts *parts, oz_ref block)
{
	const struct inner_link *link = sum->inner_links.items, *end = link + sum->inner_links.count;
	struct oz_zone *zone = sum->digester.zone;
	struct objzone_header seen;
	uint64_t total = 0;

	if (!oz_peek_ref(zone, block, &seen))
		return 0;
	link += oz_sorted_seek(&sum->inner_links, (oz_handle)block, sizeof(*link));

	for (; link < end && link->target - (oz_handle)block <= seen.size; link++) {
		uint64_t place = place_in(sum, parts, zone->mapping.base + (link->target - 1));

		total += oz_mix_(oz_digest_word((uint64_t)ordinal << 32 | link->ordinal, place));
	}
	return total;
}

static uint64_t place_inner_links(struct checksum *sum)
{
	const struct oz_cursor *containers = sum->containers.items;
	uint64_t total = 0;

	oz_sort_by_handle(&sum->inner_links, sizeof(struct inner_link));
	for (uint32_t ordinal = 0; ordinal < sum->containers.count; ordinal++) {
		struct oz_parts parts;

		if (!sum->inner_links.count || !oz_contents_open(&containers[ordinal], 0, &parts))
			continue;
		total += place_links(sum, ordinal, &parts, parts.storage.ref);
		for (uint32_t chunk = 0; chunk < parts.storage.chunks; chunk++)
			total += place_links(sum, ordinal, &parts, oz_container_load(oz_chunk_refs(&parts.storage) + chunk));
		oz_pause_renew(sum->digester.pause);
	}
	return total;
}

static int follow_name(const struct objzone_packed_name *name, void *arg)
{
	struct checksum *sum = arg;
	uint64_t link = name->space == OBJZONE_SPACE_OBJECTS ? follow_link(&sum->digester, name->handle, false) : 0;

	if (link && link != DANGLING)
		sum->digest = oz_digest_word(oz_digest_bytes(oz_digest_word(sum->digest, name->length), name + 1, name->length), link);
	return 0;
}

static int follow_root(struct checksum *sum, oz_handle root)
{
	struct objzone_block block;
	int ret = oz_object_read_for(sum->digester.zone, root, "begin at", &block);

	if (ret)
		return ret;
	sum->digest = follow_link(&sum->digester, root, false);
	if (!sum->digest)
		return oz_fail(-EINVAL, "object %#x is in a transient arena, which is no part of a saved world", root);
	return 0;
}

static int add_up(struct checksum *sum, oz_handle root)
{
	struct oz_digester *digester = &sum->digester;
	int ret = root ? follow_root(sum, root) : oz_names_visit(digester->zone, follow_name, sum);
	uint64_t total = 0;

	/* Each object's digest begins with its number, so the CPU can work on the next one meanwhile. */
	for (uint32_t index = 0; !ret && index < sum->reached.count; index++) {
		const struct reached *next = (const struct reached *)sum->reached.items + index;

		if (index + LOOKAHEAD < sum->reached.count)
			__builtin_prefetch(digester->zone->mapping.base + next[LOOKAHEAD].object + 64);
		total += oz_mix_(oz_digest_object(digester, index, next->object, next->type, next->size));
		if (!(index % STEP))
			oz_pause_renew(digester->pause);
		ret = digester->error;
	}

	sum->digest = oz_mix_(oz_digest_word(sum->digest, total + place_inner_links(sum)));
	return ret ? ret : digester->error;
}

static void end_checksum(struct checksum *sum)
{
	oz_digester_destroy(&sum->digester);
	free(sum->numbers);
	free(sum->reached.items);
	free(sum->arenas.items);
	free(sum->containers.items);
	free(sum->inner_links.items);
}

/* Returns 1 if it has met a link to an element, and has to be done again with a list of the containers. */
static int try_sum(const struct oz_pause *pause, oz_handle root, bool lists_containers, uint64_t *result)
{
	struct checksum sum OZ_CLEANUP(end_checksum) = {
		.digester = { .zone = pause->zone, .follower = &follower, .pause = pause },
		.lists_containers = lists_containers,
	};
	struct objzone_changes state;
	int ret = oz_changes_read(pause->zone, &state) ?: oz_records_read(pause->zone);

	if (ret)
		return ret;
	sum.end = oz_map_end(pause->zone, state.placing.high_water);
	sum.numbers = calloc(sum.end / OBJZONE_MIN_BLOCK + 1, sizeof(*sum.numbers));
	if (!sum.numbers)
		return oz_fail_memory();

	ret = add_up(&sum, root);
	*result = sum.digest;
	return ret ? ret : sum.inner_links.count && !lists_containers;
}

/* Returns 1 if the zone has to be copied first. */
static int sum_in_place(struct oz_zone *zone, oz_handle root, uint64_t *result)
{
	struct oz_pause pause OZ_CLEANUP(oz_pause_destroy) = { .zone = NULL };
	int ret = oz_pause_init(&pause, zone, OZ_PAUSE_MS) ?: oz_pause_begin(&pause, true);

	OZ_UNCHECKED;

	if (ret || pause.logs.is_pending)
		return ret ? ret : 1;

	ret = try_sum(&pause, root, false, result);
	if (ret > 0)
		ret = try_sum(&pause, root, true, result);
	if (oz_zone_has_clients(zone) && (ret == -EUCLEAN || oz_pause_check(&pause)))
		return 1;
	return ret;
}

static int sum_of_copy(struct oz_zone *zone, oz_handle root, uint64_t *result)
{
	struct oz_zone *copy OZ_CLEANUP(oz_close_unfinished) = oz_do_snapshot(zone);

	return IS_ERR(copy) ? PTR_ERR(copy) : sum_in_place(copy, root, result);
}

int oz_checksum(struct oz_zone *zone, oz_handle root, uint64_t *sum)
{
	const struct oz_snapshot_notes *notes = oz_layer_peek(zone, OZ_LAYER_SNAPSHOT);
	uint64_t result = 0;
	int ret = zone->view ? 1 : sum_in_place(zone, root, &result);

	if (!ret && notes && notes->is_void)
		ret = oz_fail(-EINVAL, "the snapshot is empty, since oz_snapshot_into() has failed");
	if (ret > 0)
		ret = sum_of_copy(zone, root, &result);
	if (ret)
		return oz_result(oz_fail(ret, "cannot take a checksum: %s", oz_last_error()));
	*sum = result;
	return 0;
}
