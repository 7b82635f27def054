// SPDX-License-Identifier: MIT
/* Where each object of a save goes, and what each of its handles becomes. */
#include "save/migrate/private.h"

/* Finding a block mostly waits for memory, so the index leaves few to choose from. */
#define INDEX_SHIFT 8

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
	return move->size <= move->old.length - OZ_HEADER_SIZE;
}

uint32_t oz_move_length(const struct oz_move *move)
{
	return stays(move) ? move->old.length : oz_length_for(move->size);
}

static int fail_size(void)
{
	return oz_fail(-EFBIG, "under today's types, its objects do not fit the largest zone");
}

/* Bytes beyond the type's end, as oz_realloc() gives an object, stay beyond it. */
static int plan_object(struct oz_migrator *migrator, struct oz_move *move, const struct oz_layout *type)
{
	const struct oz_match *match = &migrator->matches[type->id];
	uint64_t size;

	if (match->is_dropped) {
		move->to = 0;
		return 0;
	}
	if (!match->to)
		return oz_fail(-EPROTOTYPE, "object %#x has type '%s', which today's schema lacks: register it, or rename or drop it",
			       move->old.handle, type->info.name);
	move->plan = oz_plan_for(migrator, type, match->to);
	if (IS_ERR(move->plan))
		return PTR_ERR(move->plan);
	size = (uint64_t)move->size - type->info.size + match->to->info.size;
	move->size = (uint32_t)size;
	return size > OBJZONE_ZONE_MAX - OZ_HEADER_SIZE ? fail_size() : 0;
}

/* Storage and the records of types are made anew. */
static int list_block(const struct objzone_block *block, void *arg)
{
	struct oz_migrator *migrator = arg;
	const struct oz_layout *type = oz_layout_known(migrator->public.old, block->type);
	struct oz_move move = { *block, block->handle, block->size, 0, NULL, NULL };
	int ret = 0;

	if (block->status != OBJZONE_BLOCK_LIVE)
		return 0;
	if (block->type == OZ_TYPE_STORAGE || block->type == OZ_TYPE_RECORD || block->type == OZ_TYPE_LOG) {
		move.to = 0;
		migrator->needed += block->length;
	} else if (type && type->info.size <= block->size) {
		ret = plan_object(migrator, &move, type);
	}
	if (!ret && oz_array_append(&migrator->moves, &move))
		return oz_fail_memory();
	return ret;
}

static int build_index(struct oz_migrator *migrator)
{
	uint32_t count = 0;

	migrator->indexed = migrator->moves.count ? move_nth(migrator, migrator->moves.count - 1)->old.handle >> INDEX_SHIFT : 0;
	migrator->index = calloc(migrator->indexed + 2, sizeof(*migrator->index));
	for (uint32_t i = 0; migrator->index && i < migrator->indexed + 2; i++) {
		while (count < migrator->moves.count && move_nth(migrator, count)->old.handle >> INDEX_SHIFT < i)
			count++;
		migrator->index[i] = count;
	}
	return migrator->index ? 0 : oz_fail_memory();
}

static const uint32_t *index_for(const struct oz_migrator *migrator, oz_handle byte)
{
	return &migrator->index[MIN(byte >> INDEX_SHIFT, migrator->indexed)];
}

/* That of the block which has @byte in its payload or just after it; or NULL. */
struct oz_move *oz_move_at(const struct oz_migrator *migrator, oz_handle byte)
{
	const uint32_t *index = index_for(migrator, byte);
	uint32_t low = index[0], high = index[1];
	struct oz_move *move;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (move_nth(migrator, middle)->old.handle <= byte)
			low = middle + 1;
		else
			high = middle;
	}
	move = low ? move_nth(migrator, low - 1) : NULL;
	return move && byte - move->old.handle <= move->old.size ? move : NULL;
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

/*
 * @first is the gap from which to search. It passes on by one when the search fails, so that gaps
 * which fit nothing do not hide the later ones for good.
 */
static int place(struct oz_move *move, struct gap **first, struct gap *last)
{
	uint32_t length = oz_move_length(move);
	struct gap *gap = *first;

	while (gap < last && gap->end - gap->start < length)
		gap = gap - *first < MOST_GAPS ? gap + 1 : last;
	if (gap == last && *first < last)
		++*first;
	if (gap->end - gap->start < length)
		return fail_size();
	move->to = gap->start + OZ_HEADER_SIZE + 1;
	gap->start += length;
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
	int ret = oz_walk(migrator->public.old, list_block, migrator) ?: build_index(migrator) ?: list_gaps(migrator, &gaps);
	struct gap *first = gaps.items;
	bool is_sorted = true;
	uint64_t previous = 0;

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

static oz_handle follow_struct(const struct oz_migrator *migrator, const struct oz_plan *plan,
			       uint32_t offset, oz_handle to);

/* What becomes of the byte at @offset in one of a field's elements, which is now at @to. */
static oz_handle follow_element(const struct oz_migrator *migrator, const struct oz_step *step,
				uint32_t offset, oz_handle to)
{
	struct oz_cursor old, new;

	if (!offset)
		return to;
	if (step->plan)
		return follow_struct(migrator, step->plan, offset, to);
	old = oz_field_element(migrator->public.old, step->from);
	new = oz_field_element(migrator->public.zone, step->to);
	return old.kind == new.kind && offset < new.size ? to + offset : 0;
}

static oz_handle follow_struct(const struct oz_migrator *migrator, const struct oz_plan *plan,
			       uint32_t offset, oz_handle to)
{
	struct oz_zone *zone = migrator->public.zone;
	const struct oz_step *step;
	struct oz_cursor field;
	struct oz_parts list;
	uint32_t index;

	if (plan->is_same)
		return to + offset;
	if (!oz_fields_seek(plan->from, offset, &index) || !plan->steps[index].has_rule)
		return 0;
	step = &plan->steps[index];
	index = (offset - step->from->offset) / step->from->size;
	offset = (offset - step->from->offset) % step->from->size;
	oz_cursor_field(zone, oz_ptr(zone, to), step->to, &field);

	if (oz_field_is(step->from, OZ_LIST) || oz_field_is(step->from, OZ_MAP)) {
		/* The bytes of a container itself mean nothing one by one. */
		if (offset)
			return 0;
	} else if (oz_field_is(step->to, OZ_LIST)) {
		/* An array has become a list. */
		if (!oz_parts_open(&field, &list) || !list.count)
			return 0;
		field = list.first;
		field.count = list.count;
	}
	if (index >= MAX(field.count, 1))
		return 0;
	to = oz_handle_of(zone, oz_cursor_nth(field, index).address);
	return follow_element(migrator, step, offset, to);
}

static oz_handle follow_storage(const struct oz_migrator *migrator, const struct oz_move *move,
				oz_handle byte)
{
	oz_ref storage = oz_ref_to(&move->old);
	struct oz_cursor old = oz_cursor_of(migrator->public.old, move->kind, &storage);
	struct oz_scalar text;
	struct oz_parts parts;
	uint32_t slot, offset;

	if (move->kind == OZ_TEXT) {
		if (oz_scalar_load(&old, &text))
			return 0;
		offset = byte - oz_handle_of(old.zone, text.as.bytes);
		return offset <= text.length ? move->to + offset : 0;
	}
	if (!oz_parts_open(&old, &parts))
		return 0;
	/* The end of a list is a place too. */
	offset = byte - oz_handle_of(old.zone, parts.first.address);
	if (!parts.key_kind && offset == parts.count * parts.stride)
		return move->to + parts.count * move->size;
	if (!oz_parts_seek(&parts, oz_ptr(old.zone, byte), &slot))
		return 0;
	return follow_element(migrator, move->step, offset - slot * parts.stride,
			      move->to + slot * move->size);
}

oz_handle oz_migrated(const struct oz_migration *migration, oz_handle old)
{
	const struct oz_migrator *migrator = (const struct oz_migrator *)migration;
	const struct oz_move *move = oz_move_at(migrator, old);
	uint32_t offset;

	if (!move)
		return old;
	if (!move->to)
		return 0;
	if (move->old.type == OZ_TYPE_STORAGE)
		return follow_storage(migrator, move, old);
	offset = old - move->old.handle;
	if (!offset || !move->plan)
		return move->to + offset;
	if (offset >= move->plan->from->info.size)
		return move->to + (offset - move->plan->from->info.size) + move->plan->to->info.size;
	return follow_struct(migrator, move->plan, offset, move->to);
}

/* Handles lead anywhere, so each batch first asks for all the memory that it will wait for. */
void oz_convert_handles(const struct oz_migrator *migrator)
{
	const oz_handle *fields = migrator->handles.items;
	char *base = migrator->public.zone->mapping.base - 1;
	oz_handle batch[32];

	for (uint32_t count, left = migrator->handles.count; left; left -= count, fields += count) {
		count = MIN(left, (uint32_t)ARRAY_SIZE(batch));
		for (uint32_t i = 0; i < count; i++) {
			memcpy(&batch[i], base + fields[i], sizeof(*batch));
			__builtin_prefetch(index_for(migrator, batch[i]));
		}
		for (uint32_t i = 0; i < count; i++) {
			const uint32_t *index = index_for(migrator, batch[i]);

			for (uint32_t near = index[0]; near < index[1]; near++)
				__builtin_prefetch(move_nth(migrator, near));
		}
		for (uint32_t i = 0; i < count; i++) {
			/* One that dangled could come to lead into another object. */
			batch[i] = oz_move_at(migrator, batch[i]) ? oz_migrated(&migrator->public, batch[i]) : 0;
			memcpy(base + fields[i], &batch[i], sizeof(*batch));
		}
	}
}
