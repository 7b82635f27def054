// SPDX-License-Identifier: MIT
/*
 * Keeping chosen blocks from being reused for a while after this client frees them. A migration
 * needs that, to tell a handle of an object that a hook has freed from one of a newer object.
 * Such a block is held by this client meanwhile, so the object is gone for every other purpose.
 */
#include "heap/cache/cache.h"

/**
 * struct oz_quarantine - that of one zone
 * @blocks: a struct objzone_extent for each that has been freed; under oz_lock()
 * @watched: a bit for each granule of the zone, which is set if a chosen block begins there
 */
struct oz_quarantine {
	struct oz_array blocks;
	unsigned char watched[];
};

static uint32_t granule_of(oz_handle object)
{
	return oz_block_offset(object) / OBJZONE_GRANULE;
}

/* No other thread may be using @zone, which is mapped whole. */
int oz_quarantine_begin(struct oz_zone *zone)
{
	zone->quarantine = calloc(1, sizeof(*zone->quarantine) + zone->size / OBJZONE_GRANULE / CHAR_BIT);
	if (!zone->quarantine || oz_marks_hide(zone))
		return oz_fail_errno(-ENOMEM, "watch over frees");
	return 0;
}

void oz_quarantine_watch(struct oz_zone *zone, oz_handle object)
{
	zone->quarantine->watched[granule_of(object) / CHAR_BIT] |= (unsigned char)(1U << granule_of(object) % CHAR_BIT);
}

/* Returns whether it has freed the object. Any free that is wrong is left to the back end. */
bool oz_quarantine_take(struct oz_zone *zone, const struct objzone_free *request)
{
	struct oz_quarantine *quarantine = zone->quarantine;
	uint32_t granule = granule_of(request->handle);
	struct objzone_block block;
	int cancel_state;
	uint64_t word;
	bool is_taken;

	if (!oz_may_be_object(zone, request->handle) || !(quarantine->watched[granule / CHAR_BIT] >> granule % CHAR_BIT & 1) ||
	    oz_cmd_lookup(zone, request->handle, &block) || block.type >= OBJZONE_TYPE_PERMANENT ||
	    (request->flags && request->serial != block.serial) || oz_marks_add(zone, oz_block_offset(block.handle)))
		return false;
	word = objzone_word(OBJZONE_STATE_LIVE, block.owner, block.serial);

	cancel_state = oz_lock();
	is_taken = !oz_array_append(&quarantine->blocks, (&(struct objzone_extent){ block.handle, block.length })) &&
		   atomic_compare_exchange_strong(&oz_header(zone, block.handle)->word.whole, &word,
						  objzone_word(OBJZONE_STATE_HELD, zone->client, OBJZONE_GUARD_TAG));
	oz_unlock(cancel_state);
	return is_taken;
}

/* It does nothing if there is none. No other thread may be using @zone. */
void oz_quarantine_end(struct oz_zone *zone)
{
	struct oz_quarantine *quarantine = zone->quarantine;

	if (!quarantine)
		return;
	for (uint32_t i = 0; i < quarantine->blocks.count; i++)
		oz_held_release(zone, ((struct objzone_extent *)quarantine->blocks.items)[i], OBJZONE_GUARD_TAG);
	oz_marks_show(zone);
	zone->quarantine = NULL;
	free(quarantine->blocks.items);
	free(quarantine);
}
