// SPDX-License-Identifier: MIT
/* Converting text, sequences and maps. The arguments are as in convert.c. */
#include "save/migrate/private.h"

/* From this size on, it is worth asking where the save has pages that were never written. */
#define MAY_HAVE_HOLES (16U << 10)

int oz_copy_sparse(const struct oz_migrator *migrator, void *to, const void *from, uint32_t size)
{
	struct oz_zone *old = migrator->public.old;

	if (unlikely(size >= MAY_HAVE_HOLES))
		return oz_bytes_read_sparse(old, oz_handle_of(old, from), to, size);
	oz_copy_small(to, from, size);
	return 0;
}

/* @from and @to are the first of @count elements that lie side by side. */
int oz_convert_elements(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
			uint32_t count, const char *defaults)
{
	uint32_t had = oz_cursor_bytes(&step->from), has = oz_cursor_bytes(&step->to);
	struct oz_zone *old = migrator->public.old;
	uint32_t start = oz_handle_of(old, from) - 1, end = start + count * had;
	int ret = 0;

	if (step->is_plain)
		return oz_copy_sparse(migrator, to, from, count * had);
	for (uint32_t i = 0; !ret && i < count;) {
		struct objzone_range hole = { end, 0 };
		uint32_t stop;

		if (unlikely(end - start >= MAY_HAVE_HOLES) && step->keeps_zeros)
			hole = oz_hole_find(old, start + i * had, end - start - i * had);
		stop = had ? (hole.offset - start + had - 1) / had : count;
		for (stop = MAX(stop, i + 1); !ret && i < stop; i++)
			ret = migrator->convert(migrator, step, from + i * had, to + i * has, defaults ? defaults + i * has : NULL);
		if (hole.length)
			i = MAX(i, (hole.offset + hole.length - start) / had);
	}
	return ret;
}

/* Storage that two containers had would be converted twice, and nested, any number of times. */
static struct oz_move *claim_block(struct oz_migrator *migrator, const struct oz_step *step, oz_ref storage, bool is_sound)
{
	struct oz_move *move = is_sound ? oz_move_at(migrator, (oz_handle)storage) : NULL;

	if (!move || move->old.handle != (oz_handle)storage || move->step)
		return ERR_PTR(oz_fail(-EUCLEAN, "it is damaged, or shares its storage, as after a copy by memcpy()"));
	move->step = step;
	if (migrator->is_given_up && oz_array_extend(&migrator->claimed, &move, 1, sizeof(void *)))
		return ERR_PTR(oz_fail_memory());
	return move;
}

/* The move of the storage that a container of the save has, or NULL if it has none. */
static struct oz_move *claim_storage(struct oz_migrator *migrator, const struct oz_step *step, const char *from,
				     bool is_sound)
{
	oz_ref storage = oz_is_container(&step->from) ? oz_container_load(from) : 0;

	return storage ? claim_block(migrator, step, storage, is_sound) : NULL;
}

/* Handles into the old storage of @move, if there is one, are to lead into that of the container at @to. */
static void lead_to(struct oz_move *move, const char *to)
{
	if (!move)
		return;
	move->to = (oz_handle)oz_container_load(to);
	move->serial = (uint32_t)(oz_container_load(to) >> 32);
}

/* Where nothing moves, storage has its block already. Give that its head, and a map's table. */
static int keep_storage(struct oz_migrator *migrator, struct oz_move *move, char *to)
{
	struct oz_storage_ *head = oz_ptr(migrator->public.zone, move->to);
	uint32_t kind = move->step->to.kind;

	memcpy(head, oz_ptr(migrator->public.old, move->old.handle),
	       OZ_STORAGE_HEAD + (OZ_KIND_BASE(kind) == OZ_MAP ? sizeof(struct oz_table) : 0));
	head->kind = kind;
	head->root = migrator->root;
	oz_container_store(to, oz_ref_to(&move->old));
	move->serial = move->old.serial;
	return oz_storage_announce(migrator->public.zone, migrator->root);
}

/* Give the list or the map at @to as many parts as @old has, which are all zeros. */
static int make_storage(struct oz_migrator *migrator, const struct oz_step *step, struct oz_move *move,
			const struct oz_parts *old, char *to, struct oz_parts *new)
{
	struct oz_cursor container = oz_new_value(migrator, step->to, to);
	int ret;

	if (move && migrator->is_in_place) {
		ret = keep_storage(migrator, move, to);
		return ret || oz_parts_open(&container, new) ? ret : oz_failed(oz_fail_parts(&container));
	}
	ret = oz_container_create_like(&container, migrator->root, old, move != NULL, new);
	if (!ret)
		lead_to(move, to);
	return ret;
}

static int convert_to_text(struct oz_migrator *migrator, struct oz_move *move, const struct oz_scalar *bytes,
			   char *to)
{
	struct oz_storage text;
	int ret;

	if (move && migrator->is_in_place) {
		ret = keep_storage(migrator, move, to);
		memcpy((char *)oz_ptr(migrator->public.zone, move->to) + OZ_STORAGE_HEAD, bytes->as.bytes,
		       (size_t)bytes->length);
		return ret;
	}
	if (!bytes->length)
		return 0;
	ret = oz_text_create(migrator->public.zone, migrator->root, bytes->as.bytes, (size_t)bytes->length, &text);
	if (ret)
		return ret;
	oz_container_store(to, text.ref);
	lead_to(move, to);
	return 0;
}

int oz_convert_bytes(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	struct oz_cursor old = oz_cursor_at(step->from, from), new = oz_new_value(migrator, step->to, to);
	struct oz_scalar bytes;
	struct oz_move *move = claim_storage(migrator, step, from, !oz_scalar_load(&old, &bytes));
	int ret;

	if (IS_ERR(move))
		return PTR_ERR(move);
	if (new.kind == OZ_TEXT)
		return convert_to_text(migrator, move, &bytes, to);
	/* A char array may hold more than a string, so what follows its first NUL comes along if it can. */
	if (old.kind == OZ_STRING && (old.size <= new.size || bytes.length < new.size))
		return oz_copy_sparse(migrator, to, from, MIN(old.size, new.size));
	ret = oz_scalar_store(&new, &bytes);
	if (!ret && move) {
		/* It is as if the string were the contents of some storage. */
		move->to = oz_handle_of(new.zone, to) - OZ_STORAGE_HEAD;
		move->serial = (uint32_t)(migrator->root >> 32);
	}
	return ret;
}

/* Fill the elements of an array from @index on, which the save does not have. */
static int add_elements(struct oz_migrator *migrator, const struct oz_step *step, char *to, uint32_t index,
			const char *defaults)
{
	const char *each = defaults ? NULL : oz_defaults_of(migrator, &step->inner->to);
	uint32_t size = oz_cursor_bytes(&step->inner->to);
	int ret = PTR_ERR_OR_ZERO(each);

	for (; !ret && (defaults || each) && index < step->to_length; index++) {
		struct oz_cursor element = oz_new_value(migrator, step->inner->to, to + index * size);

		ret = oz_defaults_copy(migrator, &element, defaults ? defaults + index * size : each);
	}
	return ret;
}

static int convert_to_array(struct oz_migrator *migrator, const struct oz_step *step, const char *first,
			    uint32_t count, char *to, const char *defaults)
{
	uint32_t kept = MIN(count, step->to_length), size = oz_cursor_bytes(&step->inner->from);
	int ret;

	if (count > kept && !step->from_length)
		return oz_fail(-ERANGE, "its %u elements do not fit an array of %u", count, kept);
	if (count > kept && !oz_is_zero(first + kept * size, (size_t)(count - kept) * size))
		return oz_fail(-ERANGE, "it now has only %u of its %u elements, and the rest are not all zeros", kept, count);
	ret = kept ? oz_convert_elements(migrator, step->inner, first, to, kept, defaults) : 0;
	return ret || kept == step->to_length ? ret : add_elements(migrator, step, to, kept, defaults);
}

int oz_convert_sequence(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
			const char *defaults)
{
	struct oz_parts new, old = { .first.address = (void *)from, .count = step->from_length };
	struct oz_cursor list = oz_cursor_at(step->from, from);
	struct oz_move *move = NULL;
	int ret;

	if (!step->from_length)
		move = claim_storage(migrator, step, from, oz_parts_open(&list, &old));
	if (IS_ERR(move))
		return PTR_ERR(move);
	if (step->to_length) {
		if (move) {
			/* It is as if the array were the contents of some storage. */
			move->to = oz_handle_of(migrator->public.zone, to) - OZ_STORAGE_HEAD;
			move->serial = (uint32_t)(migrator->root >> 32);
		}
		return convert_to_array(migrator, step, old.first.address, old.count, to, defaults);
	}
	if (!move && !old.count)
		return 0;
	old.slots = old.count;
	ret = make_storage(migrator, step, move, &old, to, &new);
	if (ret || !old.count)
		return ret;
	return oz_convert_elements(migrator, step->inner, old.first.address, new.first.address, old.count, NULL);
}

/* @new has the chunks of @old, unless all stays in place: it then has yet to get them, and its index. */
static int claim_chunks(struct oz_migrator *migrator, const struct oz_step *step, const struct oz_storage *old,
			const struct oz_storage *new)
{
	int ret = 0;

	if (old->chunks && migrator->is_in_place)
		oz_index_copy(new, old);
	for (uint32_t chunk = 0; !ret && chunk < old->chunks; chunk++) {
		struct oz_move *move = claim_block(migrator, step, oz_chunk_refs(old)[chunk], true);
		char *ref = (char *)(oz_chunk_refs(new) + chunk);

		if (IS_ERR(move))
			return PTR_ERR(move);
		if (move && migrator->is_in_place)
			ret = keep_storage(migrator, move, ref);
		else
			lead_to(move, ref);
	}
	return ret;
}

/* An entry keeps its slot. If its key changes, so does its hash. */
static int convert_entry(struct oz_migrator *migrator, const struct oz_step *step, const struct oz_parts *old,
			 const struct oz_parts *new, uint32_t slot)
{
	struct oz_key key = { .hash = *oz_tag_at(&old->storage, slot) };
	struct oz_cursor from, to = oz_key_at(new, slot);
	uint32_t inner = migrator->inner.count;
	int ret = migrator->convert(migrator, step->key, oz_key_at(old, slot).address, to.address, NULL);

	for (; inner < migrator->inner.count; inner++)
		((struct oz_inner *)migrator->inner.items)[inner].is_in_key = true;
	if (!ret && !oz_keeps_hashes(step))
		ret = oz_key_init(to.zone, &new->storage.shape, to.address, to.size, &key);
	*oz_tag_at(&new->storage, slot) = key.hash;
	oz_part_at(old, slot, &from);
	oz_part_at(new, slot, &to);
	return ret ? ret : migrator->convert(migrator, step->inner, from.address, to.address, NULL);
}

static int reindex(struct oz_migrator *migrator, const struct oz_step *step, const struct oz_parts *old,
		   struct oz_parts *new, char *to)
{
	uint32_t twice;
	int ret;

	new->storage.root = migrator->root;
	ret = oz_index_rebuild(migrator->public.zone, to, &new->storage, &twice);
	if (ret <= 0)
		return ret;
	migrator->fault = oz_key_at(old, twice);
	if (step->key->action == OZ_CONVERT_NUMBER)
		return oz_fail(-EUCLEAN, "its map is damaged, and has that key twice");
	return oz_fail(-ERANGE, "it would become the same key as another");
}

int oz_convert_map(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	struct oz_cursor map = oz_cursor_at(step->from, from);
	struct oz_parts old, new;
	struct oz_move *move = claim_storage(migrator, step, from, oz_contents_open(&map, 0, &old));
	int ret;

	if (IS_ERR(move) || !move)
		return PTR_ERR(move);
	ret = make_storage(migrator, step, move, &old, to, &new) ?: claim_chunks(migrator, step, &old.storage, &new.storage);
	/* The marks of removed keys matter to the searches of a table. */
	for (uint32_t slot = 0; !ret && slot < old.slots; slot++) {
		if (oz_slot_has_key(&old.storage, slot))
			ret = convert_entry(migrator, step, &old, &new, slot);
		else if (!old.storage.chunks)
			*oz_tag_at(&new.storage, slot) = *oz_tag_at(&old.storage, slot);
	}
	if (ret || oz_keeps_hashes(step))
		return ret;
	/* Nothing leads into an index. */
	if (old.storage.chunks)
		move->serial = 0;
	return reindex(migrator, step, &old, &new, to);
}
