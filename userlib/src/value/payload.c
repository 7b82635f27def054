// SPDX-License-Identifier: MIT
/*
 * Going through one block's bytes in order, for its links and for the room that holds nothing. This
 * follows no container, and in a view it reads through pins.
 */
#include "value/private.h"

/**
 * struct visit - the state of one
 * @zone: the zone
 * @visitor: the caller's
 * @scan: for the block's values
 * @shared: a byte that has a bit-field, and may have more padding yet; or 0
 * @shared_mask: its padding so far
 */
struct visit {
	struct oz_zone *zone;
	const struct oz_payload_visitor *visitor;
	struct oz_scan scan;
	oz_handle shared;
	uint8_t shared_mask;
};

static void *address_of(const struct visit *visit, oz_handle handle)
{
	return visit->zone->view ? (void *)(uintptr_t)handle : visit->zone->mapping.base + (handle - 1);
}

static oz_handle handle_of(const struct visit *visit, const void *address)
{
	return (oz_handle)((uintptr_t)address - (uintptr_t)address_of(visit, 1)) + 1;
}

static int read_word(const struct visit *visit, oz_handle at, uint32_t *word)
{
	if (visit->zone->view)
		return oz_bytes_read(visit->zone, at, word, sizeof(*word));
	memcpy(word, address_of(visit, at), sizeof(*word));
	return 0;
}

static int read_pointer(const struct visit *visit, struct oz_link_at *link)
{
	uint64_t pointer = 0;
	int ret = oz_bytes_read(visit->zone, link->at, &pointer, link->size);

	link->target = oz_pointer_to_handle(visit->zone, pointer);
	link->is_outside = link->target == OZ_OUTSIDE;
	return ret;
}

static int flush_shared(struct visit *visit)
{
	oz_handle byte = visit->shared;

	visit->shared = 0;
	return byte ? visit->visitor->spare(byte, 1, visit->shared_mask, visit->visitor->arg) : 0;
}

static int visit_spare(struct visit *visit, oz_handle start, oz_handle end)
{
	int ret = flush_shared(visit);

	if (ret || !visit->visitor->spare || start >= end)
		return ret;
	return visit->visitor->spare(start, end - start, 0xff, visit->visitor->arg);
}

static int visit_padding(struct visit *visit, const struct oz_found *found)
{
	oz_handle at = handle_of(visit, found->value.address);
	int ret = 0;

	/* Most padding is clear already. In shared memory, looking would make a hole resident. */
	if (!oz_zone_is_shared(visit->zone) && !visit->zone->view &&
	    oz_is_zero(found->value.address, found->value.count))
		return 0;
	if (found->mask == 0xff)
		return visit_spare(visit, at, at + found->value.count);
	if (visit->shared != at) {
		ret = flush_shared(visit);
		visit->shared = at;
		visit->shared_mask = 0;
	}
	visit->shared_mask |= (uint8_t)found->mask;
	return ret;
}

static int visit_found(const struct oz_found *found, void *arg)
{
	struct visit *visit = arg;
	struct oz_link_at link = { .at = handle_of(visit, found->value.address), .size = found->value.size,
				   .is_ref = found->value.kind == OZ_REF };
	int ret;

	if (found->what == OZ_SCAN_PADDING)
		return visit_padding(visit, found);
	ret = oz_is_pointer(&found->value) ? read_pointer(visit, &link) : read_word(visit, link.at, &link.target);
	if (ret || !link.target)
		return ret;
	/* No save has such an arena. */
	if (found->what == OZ_SCAN_ARENAS)
		return link.target & OBJZONE_ARENA_TRANSIENT ? visit_spare(visit, link.at, link.at + 4) : 0;
	ret = flush_shared(visit);
	return ret ? ret : visit->visitor->link(&link, visit->visitor->arg);
}

/* A slot with no key keeps only its tag, which searches need. */
static int visit_slots(struct visit *visit, oz_handle slot, oz_handle end, const struct oz_shape *shape)
{
	struct oz_cursor value = oz_cursor_of(visit->zone, shape->element, NULL);
	bool has_any = oz_traits_of(&value) & visit->scan.wanted;
	int ret = 0;

	for (; !ret && slot < end; slot += shape->stride) {
		uint32_t tag;

		ret = read_word(visit, slot, &tag);
		value.address = address_of(visit, slot + shape->value_offset);
		if (!ret && tag <= OZ_SLOT_REMOVED_)
			ret = visit_spare(visit, slot + (uint32_t)sizeof(tag), slot + shape->stride);
		else if (!ret && has_any)
			ret = oz_scan_value(&visit->scan, &value);
	}
	return ret;
}

/* Storage that makes no sense is passed over. */
static int visit_storage(struct visit *visit, const struct objzone_block *block)
{
	struct oz_zone *zone = visit->zone;
	struct {
		struct oz_storage_ head;
		struct oz_table table;
	} start = { .head.kind = 0 };
	int ret = oz_bytes_read(zone, block->handle, &start, MIN(sizeof(start), block->size));
	uint32_t base = OZ_KIND_BASE(start.head.kind);
	uint32_t skipped = base == OZ_MAP ? sizeof(start) : sizeof(start.head);
	uint32_t count = base == OZ_MAP ? start.table.slots : start.head.count;
	struct oz_shape shape = { .element = OZ_U8, .stride = 1 };
	oz_handle item = block->handle + skipped, end;

	/* An index has nothing but numbers of slots. */
	if (ret || !oz_kind_is_container(base) || (base == OZ_MAP && start.table.chunks) ||
	    (base != OZ_TEXT && !oz_shape_of(zone, base, start.head.kind, &shape)) ||
	    skipped + (uint64_t)count * shape.stride > block->size)
		return ret;

	end = item + count * shape.stride;
	if (base == OZ_MAP) {
		ret = visit_slots(visit, item, end, &shape);
	} else if (count) {
		struct oz_cursor elements = oz_cursor_of(zone, shape.element, address_of(visit, item));

		elements.count = count;
		ret = oz_scan_value(&visit->scan, &elements);
	}
	return ret ? ret : visit_spare(visit, end, block->handle + block->size);
}

/* Returns the first result of a visit that is not 0. */
int oz_payload_visit(struct oz_zone *zone, const struct objzone_block *block,
		     const struct oz_payload_visitor *visitor)
{
	const struct oz_layout *type = oz_layout_of_user_object(zone, block);
	struct visit visit = { .zone = zone, .visitor = visitor };
	struct oz_cursor object;
	int ret;

	if (!type && block->type != OZ_TYPE_STORAGE)
		return 0;
	visit.scan = (struct oz_scan){ .visit = visit_found, .arg = &visit, .is_unmapped = zone->view };
	if (visitor->link)
		visit.scan.wanted |= OZ_SCAN_LINKS;
	if (visitor->spare)
		visit.scan.wanted |= OZ_SCAN_PADDING | OZ_SCAN_ARENAS;
	if (!type)
		return visit_storage(&visit, block);

	object = oz_cursor_of_object(zone, type, address_of(&visit, block->handle), block->size);
	ret = oz_scan_value(&visit.scan, &object);
	return ret ? ret : flush_shared(&visit);
}
