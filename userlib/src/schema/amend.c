// SPDX-License-Identifier: MIT
/* Telling a zone what a program knows of a type beyond the zone's own description. */
#include "schema/private.h"

/**
 * struct search - for an object that holds a disputed enumerator
 * @zone: the zone
 * @type: whose enums are disputed
 * @disputes: sorted by enum, and then by number
 * @holders: a bit for each type that is @type, or has it anywhere within
 * @object: the one being searched
 */
struct search {
	struct oz_zone *zone;
	const struct oz_layout *type;
	const struct oz_array *disputes;
	uint32_t holders[OZ_TYPE_MAX / 32 + 1];
	oz_handle object;
};

static int order_by_enum(const void *a, const void *b)
{
	uintptr_t left = (uintptr_t)((const struct oz_dispute *)a)->names, right = (uintptr_t)((const struct oz_dispute *)b)->names;

	return (left > right) - (left < right);
}

static int order_disputes(const void *a, const void *b)
{
	const struct oz_dispute *left = a, *right = b;

	return order_by_enum(a, b) ?: oz_order_numbers(&left->enumerator->value, &right->enumerator->value);
}

/* It may be several enumerators' bits, or an offset from one. So it keeps its meaning only if they stay. */
static int check_unnamed(const struct search *search, const struct oz_enum *names, uint64_t number)
{
	const struct oz_dispute key = { .names = names }, *found;

	found = bsearch(&key, search->disputes->items, search->disputes->count, sizeof(key), order_by_enum);
	if (!found || !found->moved)
		return 0;
	return oz_fail(-EPROTOTYPE,
		       "type '%s' differs from the zone's: in field '%s', '%s' has another number here, and object %#x holds %lld, which has no name",
		       search->type->info.name, found->field, found->moved->name, search->object, (long long)number);
}

static int check_number(const struct search *search, const struct oz_enum *names, uint64_t number)
{
	const struct oz_enumerator wanted = { .value = (int64_t)number };
	const struct oz_dispute key = { .names = names, .enumerator = &wanted }, *found;

	found = bsearch(&key, search->disputes->items, search->disputes->count, sizeof(key), order_disputes);
	if (!found)
		return number && !oz_enum_by_value(names, number) ? check_unnamed(search, names, number) : 0;
	return oz_fail(-EPROTOTYPE,
		       "type '%s' differs from the zone's: in field '%s', '%s' is %lld there and not here, and object %#x holds it; to convert a save, load it with a schema",
		       search->type->info.name, found->field, found->enumerator->name, (long long)number,
		       search->object);
}

static int check_value(const struct oz_found *found, void *search)
{
	const struct oz_detail *detail = found->value.detail;
	uint64_t number = oz_integer_load(&found->value);
	int ret = 0;

	if (detail->role != OZ_ROLE_FLAGS)
		return check_number(search, detail->names, number);
	for (; !ret && number; number &= number - 1)
		ret = check_number(search, detail->names, number & -number);
	return ret;
}

static bool is_holder(const struct search *search, oz_type type)
{
	return search->holders[type / 32] >> type % 32 & 1;
}

/* A type holds only earlier ones. */
static void find_holders(struct search *search)
{
	const struct oz_layout *type;

	for (oz_type id = search->type->id; (type = oz_layout_known(search->zone, id)); id++) {
		bool holds = type == search->type || is_holder(search, type->info.parent) ||
			     is_holder(search, type->info.element);

		for (uint32_t i = 0; !holds && i < type->info.field_count; i++)
			holds = is_holder(search, OZ_KIND_TYPE(type->fields[i].kind));
		search->holders[id / 32] |= (uint32_t)holds << id % 32;
	}
}

static int check_object(const struct objzone_block *block, void *arg)
{
	struct search *search = arg;
	struct oz_zone *zone = search->zone;
	const struct oz_layout *type = oz_layout_of_user_object(zone, block);
	struct oz_cursor value;

	if (block->status != OBJZONE_BLOCK_LIVE || !type || !is_holder(search, type->id))
		return 0;
	if (zone->view)
		return oz_fail(-EPROTOTYPE,
			       "type '%s' has other enumerators than the zone's, and a view cannot tell whether an object holds those: register it once in a whole mapping",
			       search->type->info.name);
	search->object = block->handle;
	value = oz_cursor_of_object(zone, type, oz_ptr(zone, block->handle), block->size);
	return oz_cursor_scan(&value, OZ_SCAN_ENUMS | OZ_SCAN_CONTENTS, check_value, search);
}

static int check_disputes(struct oz_zone *zone, const struct oz_layout *type, const struct oz_array *disputes)
{
	struct search search = { .zone = zone, .type = type, .disputes = disputes };

	if (!disputes->count)
		return 0;
	/* This takes no lock, and is sound beside writers, as any reading of containers is. */
	OZ_UNCHECKED;
	qsort(disputes->items, disputes->count, sizeof(struct oz_dispute), order_disputes);
	find_holders(&search);
	return oz_walk(zone, check_object, &search);
}

/* Apply an amendment that only this client will know of. It takes that over. */
static int keep_to_ourselves(struct oz_zone *zone, struct oz_layout *amendment)
{
	struct oz_schema *schema = oz_schema_of(zone);
	int cancel_state = oz_lock();
	bool is_kept = schema && !oz_array_extend(&schema->amendments, &amendment, 1, sizeof(void *));

	if (is_kept)
		oz_amendment_apply(zone, amendment);
	oz_unlock(cancel_state);
	if (is_kept)
		return 0;
	oz_layout_destroy(amendment);
	return oz_fail_errno(-ENOMEM, "describe a type");
}

/* Returns 1 if it is in the zone as number @id, or if another process has taken that number. */
static int publish(struct oz_zone *zone, const struct oz_join *join, uint32_t id)
{
	struct oz_layout *amendment;
	OZ_SCOPED_BUFFER(record);
	int ret = oz_record_print(&record, join->layout, NULL);

	if (ret)
		return ret;
	/* A record that could not be read back would spoil the zone for everyone. */
	amendment = oz_record_read(zone, record.bytes.items, record.bytes.count);
	if (IS_ERR(amendment))
		return PTR_ERR(amendment) == -ENOMEM ? -ENOMEM :
		       oz_fail(-EPROTOTYPE, "type '%s' cannot be reconciled with the zone's: %s",
			       join->layout->info.name, oz_last_error());
	amendment->id = join->layout->id;
	if (zone->flags & OZ_RDONLY)
		return keep_to_ourselves(zone, amendment);

	ret = oz_registry_append(zone, &oz_amendment_kind, amendment, id);
	if (ret == -EDQUOT && !join->is_needed)
		return keep_to_ourselves(zone, amendment);
	oz_layout_destroy(amendment);
	return ret ? ret : 1;
}

/* Returns 1 if there is more to do. With an @id of 0, that is all that it finds out. */
static int try_to_amend(struct oz_zone *zone, const struct oz_layout *type, const struct oz_layout *ours,
			uint32_t id)
{
	struct oz_join join OZ_CLEANUP(oz_join_destroy) = { .layout = NULL };
	int ret = oz_layouts_join(zone, type, ours, &join);

	if (ret || !id)
		return ret ? ret : join.is_news || join.disputes.count;
	ret = check_disputes(zone, type, &join.disputes);
	return ret || !join.is_news ? ret : publish(zone, &join, id);
}

/* Fail as oz_type_amend() would, and change nothing. */
int oz_type_check_amendment(struct oz_zone *zone, const struct oz_layout *type, const struct oz_layout *ours)
{
	struct oz_join join OZ_CLEANUP(oz_join_destroy) = { .layout = NULL };

	return oz_layouts_join(zone, type, ours, &join) ?: check_disputes(zone, type, &join.disputes);
}

/* @ours has the same least description as the zone's @type. Mostly it says nothing new, which costs no call. */
int oz_type_amend(struct oz_zone *zone, const struct oz_layout *type, const struct oz_layout *ours)
{
	int ret = try_to_amend(zone, type, ours, 0);

	while (ret > 0) {
		ret = oz_registry_update(zone, &oz_type_kind);
		if (ret >= 0)
			ret = oz_registry_read(zone, &oz_amendment_kind);
		if (ret >= 0)
			ret = try_to_amend(zone, type, ours, (uint32_t)ret + 1);
	}
	return ret;
}
