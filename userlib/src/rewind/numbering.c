// SPDX-License-Identifier: MIT
/* Each zone numbers its types and symbols as they come. So a copy's are matched with the zone's by name. */
#include "container/private.h"
#include "rewind/private.h"
#include "schema/private.h"
#include "value/private.h"

/* For each item of @from, and for 0, the number of that of the same name in @to, or 0. */
static uint32_t *match_by_name(struct oz_zone *from, struct oz_zone *to, const struct oz_registry_kind *kind, uint32_t count)
{
	uint32_t *numbers = calloc(count + 1, sizeof(*numbers));

	for (uint32_t id = 1; numbers && id <= count; id++) {
		const char *name = oz_item_name(oz_registry_known(oz_layer_peek(from, kind->layer.id), id));
		const void *twin = oz_registry_named(to, kind->layer.id, name);

		if (twin && kind == &oz_type_kind)
			numbers[id] = ((const struct oz_layout *)twin)->id;
		else if (twin)
			numbers[id] = ((const struct oz_link_item *)twin)->info.symbol;
	}
	return numbers;
}

/* A type that @type holds or extends, and that has no entry in @numbers; or 0. */
static oz_type find_unmatched(const struct oz_layout *type, const uint32_t *numbers)
{
	for (uint32_t i = 0; i < type->info.field_count; i++) {
		oz_type held = OZ_KIND_TYPE(type->fields[i].kind);

		if (held && !numbers[held])
			return held;
	}
	return numbers[type->info.parent] ? 0 : type->info.parent;
}

/* The zone's @type has to describe the copy's objects. This is the check that a program's type gets after a load. */
static int check_type(struct oz_zone *zone, struct oz_zone *copy, const struct oz_layout *type, const uint32_t *in_copy)
{
	const struct oz_layout *theirs = oz_layout_known(copy, in_copy[type->id]);
	oz_type unmatched = find_unmatched(type, in_copy);
	struct oz_layout *ours;
	int ret;

	if (unmatched)
		return oz_fail(-EPROTOTYPE, "type '%s' differs from the zone's, which is made of '%s'", type->info.name,
			       oz_layout_known(zone, unmatched)->info.name);

	ours = oz_layout_translate(copy, type, in_copy);
	if (IS_ERR(ours))
		return PTR_ERR(ours) == -ENOMEM ? -ENOMEM :
		       oz_fail(-EPROTOTYPE, "type '%s' differs from the zone's", type->info.name);
	ret = oz_layout_compare(copy, ours, theirs) ?: oz_type_check_amendment(copy, theirs, ours);
	oz_layout_destroy(ours);
	return ret;
}

static int check_types(struct oz_zone *zone, struct oz_zone *copy)
{
	uint32_t count = oz_registry_count(zone, &oz_type_kind);
	uint32_t *in_copy = match_by_name(zone, copy, &oz_type_kind, count);
	int ret = 0;

	if (!in_copy)
		return oz_fail_memory();
	for (oz_type id = 1; !ret && id <= count; id++)
		ret = in_copy[id] ? check_type(zone, copy, oz_layout_known(zone, id), in_copy) : 0;
	free(in_copy);
	return ret;
}

static int check_symbols(struct oz_zone *zone, struct oz_zone *copy, const uint32_t *numbers)
{
	const struct oz_link_item *theirs;

	for (oz_symbol id = 1; (theirs = oz_symbol_known(copy, id)); id++) {
		const struct oz_link_item *ours = oz_symbol_known(zone, numbers[id]);

		if (ours && strcmp(ours->info.signature, theirs->info.signature) != 0)
			return oz_fail(-EPROTOTYPE, "symbol '%s' is %s in the copy, and %s in the zone", ours->info.name,
				       theirs->info.signature, ours->info.signature);
	}
	return 0;
}

/* A type holds only earlier ones, which have their numbers by then. */
static int add_missing(struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy)
{
	const struct oz_link_item *symbol;
	const struct oz_layout *type;

	for (oz_type id = 1; (type = oz_layout_known(copy, id)); id++) {
		type = numbering->types[id] ? NULL : oz_layout_copy(zone, type, numbering->types);
		if (IS_ERR(type))
			return PTR_ERR(type);
		if (type)
			numbering->types[id] = type->id;
	}

	for (oz_symbol id = 1; (symbol = oz_symbol_known(copy, id)); id++) {
		symbol = oz_symbol_add(zone, symbol->info.name, symbol->info.signature);
		if (IS_ERR(symbol))
			return PTR_ERR(symbol);
		numbering->symbols[id] = symbol->info.symbol;
	}
	return oz_storage_announce_all(zone);
}

static void drop_if_same(uint32_t **numbers, uint32_t count)
{
	for (uint32_t id = 1; id <= count; id++) {
		if ((*numbers)[id] != id)
			return;
	}
	free(*numbers);
	*numbers = NULL;
}

/* Refuse a @copy whose types or symbols differ. Those that the zone lacks have the number 0 so far. */
int oz_numbering_find(struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy)
{
	int ret = oz_records_read(zone) ?: oz_records_read(copy);
	uint32_t types = oz_registry_count(copy, &oz_type_kind), symbols = oz_registry_count(copy, &oz_symbol_kind);

	/* Records are only ever added. But an amendment can take away an enumerator that the snapshot holds. */
	if (ret || (oz_is_snapshot_of(copy, zone) && types <= oz_registry_count(zone, &oz_type_kind) &&
		    oz_registry_count(copy, &oz_amendment_kind) == oz_registry_count(zone, &oz_amendment_kind)))
		return ret;

	numbering->types = match_by_name(copy, zone, &oz_type_kind, types);
	numbering->symbols = match_by_name(copy, zone, &oz_symbol_kind, symbols);
	if (!numbering->types || !numbering->symbols)
		return oz_fail_memory();

	ret = check_types(zone, copy) ?: check_symbols(zone, copy, numbering->symbols);
	if (ret == -EPROTOTYPE)
		return oz_fail(ret, "%s ('here' is the copy); load the save under today's schema into a local zone, and restore from that", oz_last_error());
	return ret;
}

/* Give the zone the types and symbols that it lacks. Those are for good, so this comes after all refusals. */
int oz_numbering_complete(struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy)
{
	int ret = numbering->types ? add_missing(numbering, zone, copy) : 0;

	if (ret || !numbering->types)
		return ret;
	drop_if_same(&numbering->types, oz_registry_count(copy, &oz_type_kind));
	drop_if_same(&numbering->symbols, oz_registry_count(copy, &oz_symbol_kind));
	return 0;
}

struct renumbering {
	const struct oz_numbering *numbering;
	struct oz_zone *zone;
	struct oz_zone *copy;
};

static int renumber_function(const struct oz_found *found, void *arg)
{
	const struct renumbering *work = arg;
	oz_symbol symbol = (oz_symbol)oz_integer_load(&found->value);

	if (oz_symbol_known(work->copy, symbol))
		memcpy(oz_ptr(work->zone, oz_handle_of(work->copy, found->value.address)), &work->numbering->symbols[symbol],
		       sizeof(symbol));
	return 0;
}

/* A raw ioctl may have given an object a number that is no type's there, and that is one's here. */
static uint32_t type_in_zone(const struct renumbering *work, oz_type type)
{
	return oz_layout_known(work->copy, type) ? work->numbering->types[type] : 0;
}

static int renumber_block(const struct objzone_block *block, void *arg)
{
	const struct renumbering *work = arg;
	const struct oz_layout *type = oz_layout_of_user_object(work->copy, block);
	struct oz_cursor value;

	if (work->numbering->types && block->type && block->type <= OZ_TYPE_MAX) {
		oz_pair_store(&oz_header(work->zone, block->handle)->fields,
			      oz_fields(block->handle, block->size, (uint16_t)type_in_zone(work, block->type), block->serial));
	} else if (work->numbering->types && block->type == OZ_TYPE_STORAGE && block->size >= OZ_STORAGE_HEAD) {
		struct oz_storage_ *head = oz_ptr(work->zone, block->handle);

		head->kind = (head->kind & UINT16_MAX) | type_in_zone(work, OZ_KIND_TYPE(head->kind)) << 16;
	}

	if (!work->numbering->symbols || !type)
		return 0;
	value = oz_cursor_of_object(work->copy, type, oz_ptr(work->copy, block->handle), block->size);
	return oz_cursor_scan(&value, OZ_SCAN_FUNCTIONS | OZ_SCAN_CONTENTS, renumber_function, arg);
}

/* The zone has just been given the copy's bytes. */
int oz_numbering_apply(const struct oz_numbering *numbering, struct oz_zone *zone, struct oz_zone *copy)
{
	if (!numbering->types && !numbering->symbols)
		return 0;
	return oz_walk(copy, renumber_block, &(struct renumbering){ numbering, zone, copy });
}

void oz_numbering_destroy(const struct oz_numbering *numbering)
{
	free(numbering->types);
	free(numbering->symbols);
}
