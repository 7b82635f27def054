// SPDX-License-Identifier: MIT
/* Filling a new zone with objects that keep their places, serials, arenas and names. */
#include <sys/param.h>

#include "save/private.h"

#define TOLD_SLOTS (2 * OBJZONE_MAX_ARENAS)

/* A keeper goes to sleep between batches unless they come together, and waking it costs more than a batch. */
#define MOST_WAITING 16384U

struct oz_waiting_blocks {
	struct objzone_extent extents[MOST_WAITING];
	uint32_t arenas[MOST_WAITING];
};

static int fail_fill(int error)
{
	return oz_fail(error, "%s", error == -EDQUOT ? "it has more arenas than a zone may have" : strerror(-error));
}

/* The header names the arena already. The back end only has to hear of the arena, and of each region. */
static int tell_arena(struct oz_filler *filler, oz_handle object, uint32_t arena)
{
	uint64_t *told, key = (uint64_t)arena << 32 | oz_block_offset(object) >> OBJZONE_REGION_SHIFT;
	uint32_t index = arena * 0x9e3779b1U >> 16;
	int ret;

	/* The back end refuses arenas before the table is half full. */
	filler->told = filler->told ?: calloc(TOLD_SLOTS, sizeof(*told));
	if (!filler->told)
		return -ENOMEM;
	do
		told = &filler->told[index++ % TOLD_SLOTS];
	while (*told && *told >> 32 != arena);
	if (*told == key)
		return 0;
	ret = *told ? 0 : oz_backend_call(filler->zone, OBJZONE_IOC_ARENA_CREATE, &arena);
	if (ret < 0)
		return ret;
	*told = key;
	return oz_backend_call(filler->zone, OBJZONE_IOC_SET_OWNER, &(struct objzone_owner){ object, arena });
}

/* A message from here or below is only the cause, which the caller puts in a sentence. */
int oz_fill_flush(struct oz_filler *filler)
{
	const struct oz_waiting_blocks *waiting = filler->waiting;

	for (uint32_t done = 0; done < filler->count;) {
		struct objzone_batch batch = {
			.items = (uintptr_t)(waiting->extents + done),
			.count = MIN(filler->count - done, OBJZONE_SAFE_BATCH),
		};
		int ret = oz_backend_call(filler->zone, OBJZONE_IOC_RESTORE, &batch);

		if (ret < 0)
			return fail_fill(ret);
		done += (uint32_t)ret;
	}
	for (uint32_t i = 0; i < filler->count && oz_zone_has_clients(filler->zone); i++) {
		int ret = waiting->arenas[i] ? tell_arena(filler, waiting->extents[i].handle, waiting->arenas[i]) : 0;

		if (ret)
			return fail_fill(ret);
	}
	filler->count = 0;
	return 0;
}

/* Add a block whose header has been written. It exists after the next flush. */
int oz_fill_extent(struct oz_filler *filler, const struct objzone_block *block, uint32_t arena)
{
	if (!filler->waiting)
		filler->waiting = malloc(sizeof(*filler->waiting));
	if (!filler->waiting)
		return fail_fill(-ENOMEM);
	filler->waiting->extents[filler->count] = (struct objzone_extent){ block->handle, block->length };
	filler->waiting->arenas[filler->count++] = arena;
	return filler->count == MOST_WAITING ? oz_fill_flush(filler) : 0;
}

static int write_header_in_view(struct oz_zone *zone, const struct objzone_block *block)
{
	OZ_SCOPED_PIN(pin);
	struct oz_header *header = oz_do_pin(zone, block->handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE, &pin);

	if (IS_ERR(header))
		return PTR_ERR(header);
	oz_header_write(header, block, block->owner);
	return 0;
}

/* The same, with the header. The block's owner is its arena, or 0. */
int oz_fill_block(struct oz_filler *filler, const struct objzone_block *block)
{
	int ret = 0;

	if (likely(!filler->zone->view))
		oz_header_write(oz_header(filler->zone, block->handle), block, block->owner);
	else
		ret = write_header_in_view(filler->zone, block);
	return ret ? ret : oz_fill_extent(filler, block, block->owner);
}

void oz_fill_end(const struct oz_filler *filler)
{
	free(filler->waiting);
	free(filler->told);
}

int oz_fill_name(struct oz_zone *zone, struct objzone_entry *entry)
{
	int ret = oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, entry);

	if (ret == -EDQUOT)
		return oz_fail(ret, "it has more names than a zone may have; see the module's max_names");
	return ret ? fail_fill(ret) : 0;
}
