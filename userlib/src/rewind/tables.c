// SPDX-License-Identifier: MIT
/* Giving a back end its new block map, arenas and names, with one command for hundreds of items. */
#include "rewind/private.h"

#define CELL_WORDS	((uint32_t)(sizeof(struct objzone_cell) / sizeof(uint64_t)))
#define PIECE_WORDS	(OBJZONE_SAFE_BATCH * CELL_WORDS)

/* Flip the bits inside @block that lie among the @count words from @first on. Returns whether it reaches further. */
static bool toggle(uint64_t *words, uint32_t first, uint32_t count, const struct oz_left_out *block)
{
	uint32_t start = oz_block_offset(block->handle) / OBJZONE_GRANULE, limit = (first + count) * 64;
	uint32_t end = start + block->length / OBJZONE_GRANULE;

	for (uint32_t bit = MAX(start + 1, first * 64); bit < MIN(end, limit); bit = (bit | 63) + 1) {
		uint64_t mask = ~0ULL << bit % 64;

		if (bit / 64 == end / 64)
			mask &= ~(~0ULL << end % 64);
		words[bit / 64 - first] ^= mask;
	}
	return end > limit;
}

/*
 * Give @copy->to the map of @copy->from, up to the offset @end. Each struct oz_left_out in @toggled
 * is taken out of that if it is there, and otherwise put in. Pieces that are the same are not sent.
 */
int oz_block_map_put(const struct oz_page_copy *copy, uint32_t end, const struct oz_array *toggled)
{
	const struct oz_left_out *blocks = toggled->items;
	uint32_t next = 0, source_words = copy->end / OZ_WORD_BYTES;
	uint64_t words[PIECE_WORDS];

	for (uint32_t first = 0; first < end / OZ_WORD_BYTES; first += PIECE_WORDS) {
		uint32_t count = MIN(end / OZ_WORD_BYTES - first, PIECE_WORDS);
		uint32_t known = first < source_words ? MIN(source_words - first, count) : 0;
		struct objzone_piece piece = { (uintptr_t)words, (count + CELL_WORDS - 1) / CELL_WORDS, first };
		int ret;

		if (known)
			memcpy(words, copy->from->block_map + first * sizeof(*words), known * sizeof(*words));
		memset(words + known, 0, (piece.count * CELL_WORDS - known) * sizeof(*words));
		while (next < toggled->count && !toggle(words, first, count, &blocks[next]))
			next++;
		if (!memcmp(words, copy->to->block_map + first * sizeof(*words), count * sizeof(*words)))
			continue;

		ret = oz_backend_call(copy->to, OBJZONE_IOC_MAP_PUT, &piece);
		if (ret)
			return oz_fail_call(copy->to, ret, "write the block map");
		oz_pause_renew(copy->pause);
	}
	return 0;
}

/* Widen the range of @arena, in a list by id, to an @object above all earlier ones. Returns its entry. */
struct objzone_arena *oz_arenas_note(struct oz_array *arenas, uint32_t arena, oz_handle object)
{
	uint32_t granule = oz_block_offset(object) / OBJZONE_GRANULE;
	struct objzone_arena *entry = oz_sorted_find_or_add(arenas, &(struct objzone_arena){ arena, granule, 0 }, sizeof(*entry));

	if (!entry)
		return ERR_PTR(oz_fail_memory());
	if (arenas->count > OBJZONE_MAX_ARENAS)
		return ERR_PTR(oz_fail(-EDQUOT, "it has more arenas than a zone may have"));
	entry->last = granule;
	return entry;
}

static int put_all_arenas(struct oz_zone *zone, const struct oz_array *arenas)
{
	struct objzone_arena items[OBJZONE_SAFE_BATCH];
	struct objzone_piece piece = { .items = (uintptr_t)items };

	for (uint32_t index = 0; index <= arenas->count; index++) {
		int ret;

		if (index < arenas->count)
			items[piece.count++] = ((const struct objzone_arena *)arenas->items)[index];
		else
			items[piece.count++] = (struct objzone_arena){ .id = OBJZONE_END_OF_ARENAS };
		if (index < arenas->count && piece.count < ARRAY_SIZE(items))
			continue;

		ret = oz_backend_call(zone, OBJZONE_IOC_ARENAS_PUT, &piece);
		if (ret)
			return oz_fail_call(zone, ret, "make the arenas");
		piece.from = items[piece.count - 1].id;
		piece.count = 0;
	}
	return 0;
}

int oz_arenas_put(struct oz_zone *zone, const struct oz_array *arenas)
{
	int ret = put_all_arenas(zone, arenas);

	/* The new arenas have come to the limit before all old ones were gone. */
	return ret == -EDQUOT ? put_all_arenas(zone, &(struct oz_array){ NULL, 0, 0 }) ?: put_all_arenas(zone, arenas) : ret;
}

/* Move @range on. @got becomes the range that it has passed, with its names. */
static int get_names(struct oz_zone *zone, struct objzone_names *range, struct objzone_names *got)
{
	int ret;

	*got = *range;
	range->count = OBJZONE_SAFE_BATCH;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAMES_GET, range);
	if (ret == -EUCLEAN)
		return oz_fail(ret, "a named object has a header that is damaged; see oz_check()");
	if (ret < 0)
		return oz_fail_call(zone, ret, "read the zone's names");

	got->count = (uint32_t)ret;
	got->is_last = range->is_last;
	return 0;
}

static int put_all_names(struct oz_zone *to, struct oz_zone *from, const struct oz_pause *pause)
{
	struct objzone_cell cells[OBJZONE_SAFE_BATCH];
	struct objzone_names got, range = { .cells = (uintptr_t)cells };

	while (!range.is_last) {
		int ret = get_names(from, &range, &got);

		if (ret)
			return ret;
		ret = oz_backend_call(to, OBJZONE_IOC_NAMES_PUT, &got);
		if (ret)
			return oz_fail_call(to, ret, "write the zone's names");
		oz_pause_renew(pause);
	}
	return 0;
}

int oz_names_put(struct oz_zone *to, struct oz_zone *from, const struct oz_pause *pause)
{
	struct objzone_cell none = { { 0 } };
	int ret = put_all_names(to, from, pause);

	if (ret != -EDQUOT)
		return ret;

	/* The new names have come to the limit before all old ones were gone. */
	oz_backend_call(to, OBJZONE_IOC_NAMES_PUT, &(struct objzone_names){ .cells = (uintptr_t)&none, .count = 1, .is_last = 1 });
	return put_all_names(to, from, pause);
}

/* Visit the names in order, until @visit returns other than 0. Each one's text follows it. */
int oz_names_visit(struct oz_zone *zone, int (*visit)(const struct objzone_packed_name *name, void *arg), void *arg)
{
	struct objzone_cell cells[OBJZONE_SAFE_BATCH];
	struct objzone_names got, range = { .cells = (uintptr_t)cells };
	int ret = 0;

	while (!ret && !range.is_last) {
		const struct objzone_packed_name *name = (const void *)cells;

		ret = get_names(zone, &range, &got);
		while (!ret && (const char *)(name + 1) <= (char *)(cells + got.count) && name->length) {
			ret = visit(name, arg);
			name = (const void *)((const char *)(name + 1) + name->length);
		}
	}
	return ret;
}
