// SPDX-License-Identifier: MIT
/* Where each object of a save goes. */
#include <stdio.h>

#include "save/migrate/private.h"

/* An object that fits none of so many gaps goes to the end, which keeps placing linear. */
#define MOST_GAPS 16

struct gap {
	uint32_t start;
	uint32_t end;
};

static struct oz_move *move_nth(const struct oz_migrator *migrator, uint32_t index)
{
	return (struct oz_move *)migrator->moves.items + index;
}

static bool stays(const struct oz_move *move)
{
	return move->size <= move->old.length - OZ_HEADER_SIZE && !((move->old.handle - 1) % (1U << move->align_shift));
}

uint32_t oz_move_length(const struct oz_move *move)
{
	return stays(move) ? move->old.length : oz_length_for(move->size);
}

static int fail_size(void)
{
	return oz_fail(-EFBIG, "under today's types, its objects do not fit the largest zone");
}

/* Today's number for a type of arrays of @element. Those that the schema lacks will follow its own. */
static int number_array(struct oz_migrator *migrator, const struct oz_layout *element, oz_type *number)
{
	char name[OBJZONE_NAME_SIZE + 2];
	const oz_type *elements = migrator->arrays.items;
	int count = oz_registry_update(migrator->options->schema, &oz_type_kind);
	const struct oz_layout *known;
	uint32_t index = 0;

	if (count < 0)
		return count;
	snprintf(name, sizeof(name), "%s[]", element->info.name);
	known = oz_layout_named(migrator->options->schema, name);
	if (known && known->info.element == element->id) {
		*number = known->id;
		return 0;
	}
	while (index < migrator->arrays.count && elements[index] != element->id)
		index++;
	*number = (oz_type)count + index + 1;
	if (*number > OZ_TYPE_MAX)
		return oz_fail(-EDQUOT, "it would have more than %d types", OZ_TYPE_MAX);
	return index == migrator->arrays.count && oz_array_append(&migrator->arrays, &element->id) ? oz_fail_memory() : 0;
}

/* Bytes beyond the type's end, as oz_realloc() gives an object, stay beyond it. */
static int plan_object(struct oz_migrator *migrator, struct oz_move *move, const struct oz_layout *type)
{
	const struct oz_layout *each = type->info.element ? oz_layout_known(migrator->public.old, type->info.element) : type;
	struct oz_match *array = &migrator->matches[type->id], *match = &migrator->matches[each->id];
	uint64_t size;
	int ret = 0;

	if (match->is_dropped) {
		move->to = 0;
		return 0;
	}
	if (!match->to)
		return oz_fail(-EPROTOTYPE,
			       "object %#x has type '%s', which today's schema lacks; register it, rename it with { \"%s\", NULL, \"new name\" }, or drop its objects with { \"%s\", NULL, NULL }",
			       move->old.handle, each->info.name, each->info.name, each->info.name);
	if (each != type && !array->array_type)
		ret = number_array(migrator, match->to, &array->array_type);
	move->step = &match->plan->step;
	move->type = (uint16_t)(each != type ? array->array_type : match->to->id);
	move->align_shift = match->to->align_shift;
	move->count = each != type ? move->size / each->info.size : 1;
	size = move->size - move->count * each->info.size + (uint64_t)move->count * match->to->info.size;
	move->size = (uint32_t)size;
	return size > OBJZONE_ZONE_MAX - OZ_HEADER_SIZE ? fail_size() : ret;
}

/* Storage is made anew, unless all stays in place. */
static int list_block(const struct objzone_block *block, void *arg)
{
	struct oz_migrator *migrator = arg;
	const struct oz_layout *type = oz_layout_known(migrator->public.old, block->type);
	struct oz_move move = { *block, NULL, block->handle, block->size, block->serial, 0, block->type, 0 };
	int ret = 0;

	if (block->status != OBJZONE_BLOCK_LIVE)
		return 0;
	if ((block->type == OZ_TYPE_STORAGE && !migrator->is_in_place) || block->type == OZ_TYPE_LOG) {
		move.to = 0;
		migrator->needed += block->length;
	} else if (type && type->info.size <= block->size) {
		ret = plan_object(migrator, &move, type);
	} else if (block->type <= OZ_TYPE_MAX) {
		/* A raw ioctl gave it a type that does not suit it, whose number may be another's today. */
		move.type = 0;
	}
	if (!ret && oz_array_append(&migrator->moves, &move))
		return oz_fail_memory();
	return ret;
}

static int build_index(struct oz_migrator *migrator)
{
	uint32_t count = 0;

	migrator->indexed = migrator->moves.count ? move_nth(migrator, migrator->moves.count - 1)->old.handle >> OZ_INDEX_SHIFT : 0;
	migrator->index = calloc(migrator->indexed + 2, sizeof(*migrator->index));
	for (uint32_t i = 0; migrator->index && i < migrator->indexed + 2; i++) {
		while (count < migrator->moves.count && move_nth(migrator, count)->old.handle >> OZ_INDEX_SHIFT < i)
			count++;
		migrator->index[i] = count;
	}
	return migrator->index ? 0 : oz_fail_memory();
}

/* The gaps between the objects that stay. The last reaches to the end of the largest zone. */
static int list_gaps(const struct oz_migrator *migrator, struct oz_array *gaps)
{
	struct gap gap = { 0, 0 };

	for (uint32_t i = 0; i < migrator->moves.count; i++) {
		const struct oz_move *move = move_nth(migrator, i);

		if (!move->to || !stays(move))
			continue;
		gap.end = oz_block_offset(move->to);
		if (gap.start < gap.end && oz_array_append(gaps, &gap))
			return oz_fail_memory();
		gap.start = gap.end + move->old.length;
	}
	gap.end = OBJZONE_ZONE_MAX;
	return oz_array_append(gaps, &gap) ? oz_fail_memory() : 0;
}

/* How much of @gap the block of @move would take, with what its alignment leaves free below it. */
static uint64_t length_in(const struct gap *gap, const struct oz_move *move)
{
	return (uint64_t)(-(gap->start + OZ_HEADER_SIZE) % (1U << move->align_shift)) + oz_move_length(move);
}

/*
 * @first is the gap from which to search. It passes on by one when the search fails, so that gaps
 * which fit nothing do not hide the later ones for good.
 */
static int place(struct oz_move *move, struct gap **first, struct gap *last)
{
	struct gap *gap = *first;

	while (gap < last && gap->end - gap->start < length_in(gap, move))
		gap = gap - *first < MOST_GAPS ? gap + 1 : last;
	if (gap == last && *first < last)
		++*first;
	if (gap->end - gap->start < length_in(gap, move))
		return fail_size();
	gap->start += (uint32_t)length_in(gap, move);
	move->to = gap->start - oz_move_length(move) + OZ_HEADER_SIZE + 1;
	return 0;
}

static int order_places(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void end_gaps(const struct oz_array *gaps)
{
	free(gaps->items);
}

int oz_place_objects(struct oz_migrator *migrator)
{
	struct oz_array gaps OZ_CLEANUP(end_gaps) = { 0 };
	int ret = oz_walk(migrator->public.old, list_block, migrator) ?: build_index(migrator);
	bool is_sorted = true;
	uint64_t previous = 0;
	struct gap *first;

	if (ret)
		return ret;
	ret = list_gaps(migrator, &gaps);
	first = gaps.items;
	for (uint32_t i = 0; !ret && i < migrator->moves.count; i++) {
		struct oz_move *move = move_nth(migrator, i);
		uint64_t key;

		if (!move->to)
			continue;
		ret = stays(move) ? 0 : place(move, &first, (struct gap *)gaps.items + gaps.count - 1);
		key = (uint64_t)move->to << 32 | i;
		is_sorted &= previous < key;
		previous = key;
		migrator->needed += oz_move_length(move);
		migrator->end = MAX(migrator->end, oz_block_offset(move->to) + oz_move_length(move));
		if (!ret && oz_array_append(&migrator->order, &key))
			ret = oz_fail_memory();
	}
	if (!ret && !is_sorted)
		qsort(migrator->order.items, migrator->order.count, sizeof(previous), order_places);
	return ret;
}
