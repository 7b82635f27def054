// SPDX-License-Identifier: MIT
/* Filling a new zone with objects that keep their places, serials, arenas and names. */
#include "save/private.h"

#define TOLD_SLOTS (2 * OBJZONE_MAX_ARENAS)

static int fail_restore(int error)
{
	if (error == -ENOTTY)
		return oz_fail(-ENOTSUP, "it has arenas, which need the module of release 1.1 or later, or a keeper");
	return oz_fail(error, "%s", error == -EDQUOT ? "it has more arenas than a zone may have" : strerror(-error));
}

/* The header names the arena already. The back end only has to hear of the arena, and of each region. */
static int tell_arena(struct oz_restorer *restorer, oz_handle object, uint32_t arena)
{
	uint64_t *told, key = (uint64_t)arena << 32 | oz_block_offset(object) >> OBJZONE_REGION_SHIFT;
	uint32_t index = arena * 0x9e3779b1U >> 16;
	int ret;

	/* The back end refuses arenas before the table is half full. */
	restorer->told = restorer->told ?: calloc(TOLD_SLOTS, sizeof(*told));
	if (!restorer->told)
		return -ENOMEM;
	do
		told = &restorer->told[index++ % TOLD_SLOTS];
	while (*told && *told >> 32 != arena);
	if (*told == key)
		return 0;
	ret = *told ? 0 : oz_backend_call(restorer->zone, OBJZONE_IOC_ARENA_CREATE, &arena);
	if (ret < 0)
		return ret;
	*told = key;
	return oz_backend_call(restorer->zone, OBJZONE_IOC_SET_OWNER, &(struct objzone_owner){ object, arena });
}

/* A message from here or below is only the cause, which the caller puts in a sentence. */
int oz_restore_flush(struct oz_restorer *restorer)
{
	struct objzone_batch batch = { (uintptr_t)restorer->extents, restorer->count, 0 };

	while (batch.count) {
		int done = oz_backend_call(restorer->zone, OBJZONE_IOC_RESTORE, &batch);

		if (done < 0)
			return fail_restore(done);
		batch.items += (uint64_t)done * sizeof(*restorer->extents);
		batch.count -= (uint32_t)done;
	}
	for (uint32_t i = 0; i < restorer->count && oz_zone_has_clients(restorer->zone); i++) {
		int ret = restorer->arenas[i] ? tell_arena(restorer, restorer->extents[i].handle, restorer->arenas[i]) : 0;

		if (ret)
			return fail_restore(ret);
	}
	restorer->count = 0;
	return 0;
}

/* The block's owner is its arena, or 0. It exists after the next flush. */
int oz_restore_block(struct oz_restorer *restorer, const struct objzone_block *block)
{
	OZ_SCOPED_PIN(pin);
	struct oz_header *header = oz_pin(restorer->zone, block->handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE, &pin);

	if (!header)
		return -errno;
	oz_header_write(header, block, block->owner);
	restorer->extents[restorer->count] = (struct objzone_extent){ block->handle, block->length };
	restorer->arenas[restorer->count++] = block->owner;
	return restorer->count == ARRAY_SIZE(restorer->extents) ? oz_restore_flush(restorer) : 0;
}

void oz_restore_end(const struct oz_restorer *restorer)
{
	free(restorer->told);
}

int oz_restore_name(struct oz_zone *zone, struct objzone_entry *entry)
{
	int ret = oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, entry);

	if (ret == -EDQUOT)
		return oz_fail(ret, "it has more names than a zone may have; see the module's max_names");
	return ret ? fail_restore(ret) : 0;
}
