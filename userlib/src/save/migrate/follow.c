// SPDX-License-Identifier: MIT
/* Leading a handle of the save to the same value in the new zone, or to nothing if that has gone. */
#include "save/migrate/private.h"

/**
 * struct pursuit - a handle that is being followed
 * @migrator: the migration
 * @byte: the handle
 * @old: what the save says that it leads to
 * @new: what today's type says
 * @is_confirmed: it has come to a value that is what @new says
 *
 * A struct and its first field have the same handle, so only a target tells which one is meant.
 */
struct pursuit {
	const struct oz_migrator *migrator;
	oz_handle byte;
	const struct oz_detail *old;
	const struct oz_detail *new;
	bool is_confirmed;
};

static int order_pending(const void *a, const void *b)
{
	const struct oz_pending *left = a, *right = b;

	if (left->from != right->from)
		return left->from < right->from ? -1 : 1;
	return ((uintptr_t)left->step > (uintptr_t)right->step) - ((uintptr_t)left->step < (uintptr_t)right->step);
}

static bool was_left(const struct oz_migrator *migrator, const struct oz_step *step, oz_handle from)
{
	const struct oz_pending wanted = { .step = step, .from = from };

	return unlikely(migrator->left.count) &&
	       bsearch(&wanted, migrator->left.items, migrator->left.count, sizeof(wanted), order_pending);
}

/* Any object can be seen as bytes, so a handle of those means a struct unless that begins with bytes. */
static bool begins_with_bytes(const struct oz_step *step)
{
	if (step->plan)
		return step->plan->count && !step->plan->members[0].from->offset &&
		       (step->plan->members[0].step ? begins_with_bytes(step->plan->members[0].step) :
						      oz_kind_align(step->from.zone, step->plan->members[0].from->kind) == 1);
	return step->from.kind == OZ_STRING || step->from.kind <= OZ_U8;
}

/* The handle is that of the first byte of @step's value. Whether it means that value, or a part. */
static bool is_meant(struct pursuit *pursuit, const struct oz_step *step)
{
	const struct oz_detail *link = pursuit->old->target ? pursuit->old : pursuit->new;
	bool is_it;

	if (link->target <= OZ_U8)
		return !link->target || !begins_with_bytes(step);
	is_it = oz_is_target(link == pursuit->old ? &step->from : &step->to, link);
	pursuit->is_confirmed = is_it && (link == pursuit->new || oz_is_target(&step->to, pursuit->new));
	return is_it;
}

static oz_handle follow(struct pursuit *pursuit, const struct oz_step *step, oz_handle from, oz_handle to);

static oz_handle follow_field(struct pursuit *pursuit, const struct oz_plan *plan, oz_handle from, oz_handle to)
{
	struct oz_zone *old = pursuit->migrator->public.old;
	struct oz_cursor value = oz_cursor_at(plan->step.from, oz_ptr(old, from));
	const struct oz_run *run = plan->runs.items;
	const struct oz_member *member;
	uint32_t slot, offset = pursuit->byte - from;
	struct oz_parts parts;

	if (oz_parts_open(&value, &parts) && oz_parts_seek(&parts, oz_ptr(old, pursuit->byte), &slot)) {
		member = &plan->members[slot];
		from += member->from->offset;
		if (!member->step || was_left(pursuit->migrator, member->step, from))
			return 0;
		return follow(pursuit, member->step, from, to + member->to->offset);
	}
	for (uint32_t left = plan->runs.count; left; left--, run++) {
		if (offset - run->from < run->size)
			return to + run->to + (offset - run->from);
	}
	return plan->step.is_in_place ? to + offset : 0;
}

/* For @count elements that lie side by side, from @from and from @to on. */
static oz_handle follow_element(struct pursuit *pursuit, const struct oz_step *step, oz_handle from, oz_handle to,
				uint32_t count)
{
	uint32_t had = oz_cursor_bytes(&step->from), index = (pursuit->byte - from) / had;

	if (index >= count)
		return 0;
	return follow(pursuit, step, from + index * had, to + index * oz_cursor_bytes(&step->to));
}

/* The first element of the new list at @list, or its first byte if it is text. */
static oz_handle contents_of(const struct pursuit *pursuit, oz_handle list)
{
	oz_handle storage = (oz_handle)oz_container_load(oz_ptr(pursuit->migrator->public.zone, list));

	return storage ? storage + OZ_STORAGE_HEAD : 0;
}

/* The byte lies in the value at @from, which has become the one at @to. */
static oz_handle follow(struct pursuit *pursuit, const struct oz_step *step, oz_handle from, oz_handle to)
{
	uint32_t offset = pursuit->byte - from;

	if (!offset && is_meant(pursuit, step))
		return to;
	if (step->is_plain && !pursuit->migrator->left.count)
		return to + offset;
	if (step->plan)
		return follow_field(pursuit, step->plan, from, to);
	if (step->action == OZ_CONVERT_OPTIONAL)
		return offset < oz_cursor_bytes(&step->inner->from) ? follow(pursuit, step->inner, from, to) : 0;
	if (step->from_length) {
		to = step->to_length ? to : contents_of(pursuit, to);
		return to ? follow_element(pursuit, step->inner, from, to, step->to_length ?: step->from_length) : 0;
	}
	if (step->from.kind == OZ_STRING && step->to.kind == OZ_TEXT) {
		const char *string = oz_ptr(pursuit->migrator->public.old, from);

		to = contents_of(pursuit, to);
		return to && offset <= strnlen(string, step->from.size) ? to + offset : 0;
	}
	/* The bytes of a number that has changed its kind mean nothing one by one. */
	return !offset || (step->from.kind == step->to.kind && offset < oz_cursor_bytes(&step->to)) ? to + offset : 0;
}

/* @old is a table or a chunk, each of whose slots keeps its number. */
static oz_handle follow_map(struct pursuit *pursuit, const struct oz_move *move, const struct oz_parts *old)
{
	oz_ref storage = oz_ref_make(move->to, move->serial);
	struct oz_cursor from, to, map = oz_new_value(pursuit->migrator, move->step->to, &storage);
	struct oz_parts new;
	uint32_t slot;

	if (old->storage.chunks || !oz_parts_seek(old, oz_ptr(old->first.zone, pursuit->byte), &slot) ||
	    !oz_part_at(old, slot, &from) || !oz_parts_open(&map, &new) || slot >= new.slots || !oz_part_at(&new, slot, &to))
		return 0;
	return follow(pursuit, move->step->inner, oz_handle_of(from.zone, from.address), oz_handle_of(to.zone, to.address));
}

static oz_handle follow_storage(struct pursuit *pursuit, const struct oz_move *move)
{
	oz_handle from = move->old.handle + OZ_STORAGE_HEAD, to = move->to + OZ_STORAGE_HEAD;
	oz_ref storage = oz_ref_to(&move->old);
	struct oz_cursor container = oz_cursor_at(move->step->from, &storage);
	uint32_t offset = pursuit->byte - from;
	struct oz_scalar text;
	struct oz_parts old;

	if (container.kind == OZ_TEXT)
		return !oz_scalar_load(&container, &text) && offset <= text.length ? to + offset : 0;
	if (!oz_parts_open(&container, &old))
		return 0;
	if (old.key_kind)
		return follow_map(pursuit, move, &old);
	/* The end of a list is a place too. */
	pursuit->is_confirmed = offset == old.count * old.stride;
	if (pursuit->is_confirmed)
		return to + old.count * oz_cursor_bytes(&move->step->inner->to);
	return follow_element(pursuit, move->step->inner, from, to, old.count);
}

/* The byte is in @move's block, or just after it. */
static oz_handle follow_move(struct pursuit *pursuit, const struct oz_move *move)
{
	uint32_t offset = pursuit->byte - move->old.handle, typed;

	if (!move->to || !move->serial)
		return 0;
	if (oz_is_storage(move))
		return follow_storage(pursuit, move);
	typed = move->step ? move->count * move->step->from.size : 0;
	if (offset < typed)
		return follow_element(pursuit, move->step, move->old.handle, move->to, move->count);
	/* Bytes beyond a type's end stay beyond it. */
	return offset ? move->to + move->size - (move->old.size - offset) : move->to;
}

oz_handle oz_migrated_to(const struct oz_migration *migration, oz_handle old, const struct oz_detail *target)
{
	const struct oz_migrator *migrator = (const struct oz_migrator *)migration;
	struct pursuit pursuit = { migrator, old, &oz_no_detail, target, false };
	const struct oz_move *move = oz_move_at(migrator, old);
	struct objzone_header seen;
	oz_handle new;

	if (!move)
		return old;
	OZ_KEEP_ERROR;
	new = follow_move(&pursuit, move);
	/* A hook may have freed it since. */
	if (new && new - move->to < move->size && !oz_is_storage(move))
		return oz_peek_ref(migration->zone, oz_ref_make(move->to, move->serial), &seen) ? new : 0;
	return new && oz_is_storage(move) && !oz_object_locate(migration->zone, new - 1, &seen) ? 0 : new;
}

oz_handle oz_migrated(const struct oz_migration *migration, oz_handle old)
{
	return oz_migrated_to(migration, old, &oz_no_detail);
}

static struct oz_cursor old_value(const struct oz_migrator *migrator, const struct oz_pending *link)
{
	return oz_cursor_at(link->step->from, oz_ptr(migrator->public.old, link->from));
}

/* It has led to @new, which today's type may not allow. Returns 1 to keep that, and 0 for null. */
static int check_target(struct oz_migrator *migrator, const struct oz_pending *link, uint64_t old, uint64_t new)
{
	struct oz_cursor to = oz_new_value(migrator, link->step->to, NULL);
	struct oz_cursor from = old_value(migrator, link);
	int ret;

	if (!oz_link_check(&to, new))
		return 1;
	/* One that was already wrong had dangled, and another object had taken the place. */
	if (link->is_given_up || oz_link_check(&from, old))
		return 0;
	ret = oz_link_check(&to, new);
	return oz_fail_value(migrator, ret, &from);
}

/* Plain bytes are not converted, though a pointer may say that they are a struct. */
static bool can_keep_untyped_target(const struct oz_migrator *migrator, const struct oz_pending *link, const struct oz_move *move)
{
	const struct oz_detail *detail = oz_detail_of(&link->step->from);
	const struct oz_layout *type;

	if (!detail->is_pointer || detail->target != OZ_STRUCT || !move || move->step || oz_is_storage(move))
		return true;
	type = oz_layout_named(migrator->public.old, detail->target_name);
	return !type || !migrator->matches[type->id].plan || !migrator->matches[type->id].plan->step.is_changed;
}

static int follow_link(struct oz_migrator *migrator, const struct oz_pending *link, uint64_t old)
{
	const struct oz_step *step = link->step;
	struct pursuit pursuit = { migrator, (oz_handle)old, oz_detail_of(&step->from), oz_detail_of(&step->to), false };
	const struct oz_move *move = oz_move_at(migrator, pursuit.byte);
	struct oz_cursor to;
	uint64_t new = 0;
	int ret = 1;

	/* A stale ref stays as it is, as no other object has its serial. A handle that dangled must not. */
	if (step->from.kind != OZ_REF)
		new = move ? follow_move(&pursuit, move) : 0;
	else if (!move || oz_ref_to(&move->old) != old)
		new = old;
	else if (move->to && !oz_is_storage(move))
		new = oz_ref_make(move->to, move->serial);

	if (new && !can_keep_untyped_target(migrator, link, move)) {
		ret = link->is_given_up ? 0 : oz_fail(-EPROTOTYPE, "it leads to a '%s' that has been allocated with no type, and so cannot be converted",
						      pursuit.old->target_name);
		return ret ? oz_fail_value(migrator, ret, (struct oz_cursor[]){ old_value(migrator, link) }) : 0;
	}
	if (new && pursuit.new->target && !pursuit.is_confirmed)
		ret = check_target(migrator, link, old, new);
	if (ret <= 0)
		return ret;

	to = oz_new_value(migrator, step->to, oz_ptr(migrator->public.zone, link->to));
	ret = oz_is_pointer(&to) ? oz_pointer_check(&to, new) : 0;
	if (ret)
		return oz_fail_value(migrator, ret, (struct oz_cursor[]){ old_value(migrator, link) });
	oz_number_put(&to, new);
	return 0;
}

/* Links lead anywhere, so each batch first asks for all the memory that it will wait for. */
int oz_follow_links(struct oz_migrator *migrator)
{
	const struct oz_pending *links = migrator->links.items;
	uint64_t batch[32];
	int ret = 0;

	if (migrator->left.count)
		qsort(migrator->left.items, migrator->left.count, sizeof(*links), order_pending);
	for (uint32_t count, left = migrator->links.count; !ret && left; left -= count, links += count) {
		count = MIN(left, (uint32_t)ARRAY_SIZE(batch));
		for (uint32_t i = 0; i < count; i++) {
			batch[i] = oz_load_bits(oz_ptr(migrator->public.old, links[i].from), links[i].step->from.size);
			if (oz_is_pointer(&links[i].step->from))
				batch[i] = oz_pointer_to_handle(migrator->public.old, batch[i]);
			__builtin_prefetch(oz_index_for(migrator, (oz_handle)batch[i]));
		}
		for (uint32_t i = 0; i < count; i++) {
			const uint32_t *index = oz_index_for(migrator, (oz_handle)batch[i]);

			for (uint32_t near = index[0]; near < index[1]; near++)
				__builtin_prefetch((struct oz_move *)migrator->moves.items + near);
		}
		for (uint32_t i = 0; !ret && i < count; i++)
			ret = follow_link(migrator, &links[i], batch[i]);
	}
	return ret;
}
