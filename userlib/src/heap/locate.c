// SPDX-License-Identifier: MIT
/* From a byte to the object that has it, by the block map alone. */
#include "heap/locate.h"

#define WORDS_PER_REGION	((1U << OBJZONE_REGION_SHIFT) / OBJZONE_GRANULE / LONG_BIT)

/*
 * The layer's state: for each region, a block that was found to cover its first byte. With these,
 * no search goes back further than a region twice. They are checked at each use, so the loads and
 * stores pair with nothing.
 */
struct landmarks {
	_Alignas(8) _Atomic uint64_t blocks[(OBJZONE_ZONE_MAX >> OBJZONE_REGION_SHIFT) + 2];
};

static const struct oz_layer locate_layer = { .id = OZ_LAYER_LOCATE, .size = sizeof(struct landmarks) };

static oz_handle recall(const struct oz_zone *zone, struct landmarks *landmarks, uint32_t region, oz_handle byte,
			struct objzone_header *seen)
{
	oz_ref block = landmarks ? atomic_load_explicit(&landmarks->blocks[region], memory_order_relaxed) : 0;

	/* Where a stale ref's header was, there may now be a poisoned block. */
	OZ_UNCHECKED;
	return oz_peek_ref(zone, block, seen) && byte - (oz_handle)block < seen->size ? (oz_handle)block : 0;
}

static void remember(struct oz_zone *zone, oz_handle handle, const struct objzone_header *seen)
{
	uint32_t region = (oz_block_offset(handle) >> OBJZONE_REGION_SHIFT) + 1;
	uint32_t last = (handle - 2 + seen->size) >> OBJZONE_REGION_SHIFT;
	struct landmarks *landmarks = region <= last ? oz_layer_attach(zone, &locate_layer) : NULL;

	for (; landmarks && region <= last; region++)
		atomic_store_explicit(&landmarks->blocks[region], oz_ref_make(handle, objzone_word_serial(seen->word)),
				      memory_order_relaxed);
}

/* The block starts before @word. */
oz_handle oz_object_locate_far(struct oz_zone *zone, uint32_t word, oz_handle byte, struct objzone_header *seen)
{
	struct landmarks *landmarks = oz_layer_peek(zone, OZ_LAYER_LOCATE);
	uint32_t region = (byte - 1) >> OBJZONE_REGION_SHIFT;
	oz_handle handle = recall(zone, landmarks, region, byte, seen) ?: recall(zone, landmarks, region + 1, byte, seen);
	unsigned long zeros = 0;

	if (handle)
		return handle;
	/* A block that has grown in place is known by its earlier regions. */
	while (!zeros && (word % WORDS_PER_REGION || !(handle = recall(zone, landmarks, word / WORDS_PER_REGION, byte, seen))))
		zeros = oz_map_zeros(zone, --word);
	handle = handle ?: oz_last_block_in(zone, word, zeros, byte, seen);
	if (handle)
		remember(zone, handle, seen);
	return handle;
}

/* The handle and the header of the live block that has @byte in its payload, or 0. */
oz_handle oz_object_locate(const struct oz_zone *zone, oz_handle byte, struct objzone_header *seen)
{
	return oz_object_locate_inline(zone, byte, seen);
}
