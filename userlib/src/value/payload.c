// SPDX-License-Identifier: MIT
/*
 * Going through one block's bytes in order, for its links and for the room that holds nothing. This
 * follows no container and reads through pins, so it also works in a view.
 */
#include "value/private.h"

/* @base is where the byte with the handle @at is mapped. */
struct pinned {
	const struct oz_payload_visitor *visitor;
	const char *base;
	oz_handle at;
};

static bool may_have_links(uint32_t kind)
{
	enum oz_form form = oz_kind_form(kind);

	return form == OZ_FORM_HANDLE || form == OZ_FORM_REF || form == OZ_FORM_STRUCT;
}

static int visit_links(const struct pinned *pinned, const struct oz_cursor *value)
{
	enum oz_form form = oz_form_of(value);
	struct oz_cursor part;
	struct oz_parts parts;
	int ret = 0;

	if (form == OZ_FORM_HANDLE || form == OZ_FORM_REF) {
		const struct oz_link_at link = {
			.at = pinned->at + (uint32_t)((const char *)value->address - pinned->base),
			.target = (oz_handle)oz_load_bits(value->address, value->size),
			.is_ref = form == OZ_FORM_REF,
		};

		return link.target ? pinned->visitor->link(&link, pinned->visitor->arg) : 0;
	}
	if (!may_have_links(value->kind) || !oz_parts_open(value, &parts))
		return 0;
	for (uint32_t slot = 0; !ret && slot < parts.slots; slot++) {
		oz_part_at(&parts, slot, &part);
		ret = visit_links(pinned, &part);
	}
	return ret;
}

static int visit_value(struct oz_zone *zone, oz_handle at, uint32_t kind,
		       const struct oz_payload_visitor *visitor)
{
	struct oz_cursor value = oz_cursor_of(zone, kind, NULL);
	OZ_SCOPED_PIN(pin);

	value.address = oz_do_pin(zone, at, value.size, &pin);
	if (IS_ERR(value.address))
		return PTR_ERR(value.address);
	return visit_links(&(struct pinned){ visitor, value.address, at }, &value);
}

static int visit_spare(oz_handle start, oz_handle end, const struct oz_payload_visitor *visitor)
{
	return visitor->spare && start < end ? visitor->spare(start, end - start, visitor->arg) : 0;
}

/* A slot with no key keeps only its tag, which searches need. */
static int visit_slot(struct oz_zone *zone, oz_handle slot, const struct oz_shape *shape,
		      const struct oz_payload_visitor *visitor)
{
	OZ_SCOPED_PIN(pin);
	const uint32_t *tag = oz_do_pin(zone, slot, sizeof(*tag), &pin);

	if (IS_ERR(tag))
		return PTR_ERR(tag);
	if (oz_once_(tag) <= OZ_SLOT_REMOVED_)
		return visit_spare(slot + (uint32_t)sizeof(*tag), slot + shape->stride, visitor);
	if (!visitor->link || !may_have_links(shape->element))
		return 0;
	return visit_value(zone, slot + shape->value_offset, shape->element, visitor);
}

/* Storage that makes no sense is passed over. */
static int visit_storage(struct oz_zone *zone, const struct objzone_block *block,
			 const struct oz_payload_visitor *visitor)
{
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

	if (ret || !oz_kind_is_container(base) ||
	    (base != OZ_TEXT && !oz_shape_of(zone, base, start.head.kind, &shape)) ||
	    skipped + (uint64_t)count * shape.stride > block->size)
		return ret;

	end = item + count * shape.stride;
	if (base == OZ_MAP) {
		for (; !ret && item < end; item += shape.stride)
			ret = visit_slot(zone, item, &shape, visitor);
	} else if (visitor->link && may_have_links(shape.element)) {
		for (; !ret && item < end; item += shape.stride)
			ret = visit_value(zone, item, shape.element, visitor);
	}
	return ret ? ret : visit_spare(end, block->handle + block->size, visitor);
}

/* Returns the first result of a visit that is not 0. */
int oz_payload_visit(struct oz_zone *zone, const struct objzone_block *block,
		     const struct oz_payload_visitor *visitor)
{
	if (block->type == OZ_TYPE_STORAGE)
		return visit_storage(zone, block, visitor);
	if (!visitor->link || !oz_layout_of_user_object(zone, block))
		return 0;
	return visit_value(zone, block->handle, OZ_STRUCT_OF(block->type), visitor);
}
