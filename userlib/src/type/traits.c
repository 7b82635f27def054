// SPDX-License-Identifier: MIT
/* Which sorts of thing a value has anywhere in it, so that a scan can pass over all the others. */
#include "type/private.h"

#define GENERATION_SHIFT 16

static uint32_t traits_of_struct(const struct oz_cursor *value)
{
	const struct oz_layout *type = oz_layout_known(value->zone, OZ_KIND_TYPE(value->kind));
	uint32_t traits = type ? oz_layout_traits(value->zone, type) : 0;

	for (uint32_t i = 0; type && value->detail && i < type->info.field_count; i++) {
		struct oz_cursor member = oz_member_of(value, type, i);

		traits |= oz_traits_of(&member);
	}
	return traits;
}

static uint32_t traits_of_contents(const struct oz_cursor *container)
{
	struct oz_cursor element = oz_element_of(container), key = oz_key_of(container);
	uint32_t traits = oz_traits_of(&element) | oz_traits_of(&key);

	return ((traits | traits >> OZ_IN_CONTENTS) & OZ_TRAITS) << OZ_IN_CONTENTS;
}

/* This process has read any type that @value names. */
uint32_t oz_traits_of(const struct oz_cursor *value)
{
	struct oz_cursor inner = *value;
	const struct oz_detail *detail;

	while (inner.detail && inner.detail->row)
		inner.detail = inner.detail->element;
	inner.count = 0;
	detail = oz_detail_of(&inner);

	if (oz_role_is_lock(detail->role))
		return OZ_SCAN_LOCKS;
	if (detail->role == OZ_ROLE_OPAQUE)
		return OZ_SCAN_OPAQUE;
	if (detail->role)
		return detail->role == OZ_ROLE_ARENA ? OZ_SCAN_ARENAS : OZ_SCAN_ENUMS;
	switch (detail->is_pointer ? OZ_HANDLE : OZ_KIND_BASE(inner.kind)) {
	case OZ_HANDLE:
	case OZ_REF:
		return OZ_SCAN_LINKS | (detail->target ? OZ_SCAN_TARGETS : 0);
	case OZ_FUNCTION:
		return OZ_SCAN_FUNCTIONS;
	case OZ_LIST:
	case OZ_MAP:
		return traits_of_contents(&inner);
	case OZ_STRUCT:
		return traits_of_struct(&inner);
	default:
		return 0;
	}
}

static uint32_t find_traits(struct oz_zone *zone, const struct oz_layout *layout)
{
	uint32_t traits = layout->parent ? oz_layout_traits(zone, layout->parent) : 0;

	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		struct oz_cursor field = oz_description_of(zone, &layout->fields[i]);

		traits |= oz_traits_of(&field);
	}
	for (const struct oz_gap *gap = layout->gaps; gap < layout->gaps + layout->gap_count; gap++) {
		traits |= gap->is_padding ? OZ_SCAN_PADDING : OZ_SCAN_OPAQUE;
		if (gap->tag)
			traits |= OZ_SCAN_PADDING;
	}
	return traits;
}

/* An amendment to any type that this one holds can change the answer, so that is kept until the next. */
uint32_t oz_layout_traits(struct oz_zone *zone, const struct oz_layout *layout)
{
	const struct oz_types *types = oz_layer_peek(zone, OZ_LAYER_TYPE);
	/* Pairs with the release in oz_amendment_apply(). */
	uint32_t stamp = atomic_load_explicit(&types->generation, memory_order_acquire) % UINT16_MAX + 1;
	uint32_t known = atomic_load_explicit(&layout->traits, memory_order_relaxed);

	if (unlikely(known >> GENERATION_SHIFT != stamp)) {
		known = stamp << GENERATION_SHIFT | find_traits(zone, layout);
		atomic_store_explicit(&((struct oz_layout *)layout)->traits, known, memory_order_relaxed);
	}
	return (uint16_t)known;
}
