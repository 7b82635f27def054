// SPDX-License-Identifier: MIT
/* Copying values together with the contents of their containers. */
#include "container/private.h"

/* Once there is an @error, the remaining containers are emptied, so the copy shares no storage. */
struct copy {
	oz_ref root;
	int error;
};

static int fail_source(const struct oz_cursor *container)
{
	struct oz_zone *zone = container->zone;
	uint32_t base = OZ_KIND_BASE(container->kind);
	struct oz_storage from;

	if (!oz_storage_open_as(zone, base, container->address, &from))
		return oz_fail_storage(base, from.ref);
	return oz_fail(-EINVAL, "cannot copy a %s to a %s",
		       oz_kind_text(zone, from.shape.kind).text,
		       oz_kind_text(zone, container->kind).text);
}

/* A list's storage with room for @count elements, of which only the head is written. */
static int create_list(struct oz_zone *zone, oz_ref root, uint32_t count, struct oz_storage *storage)
{
	uint64_t room = (uint64_t)count * storage->shape.stride;

	if (room > OBJZONE_ZONE_MAX)
		return oz_failed(oz_fail(-E2BIG, "its %u elements would not fit the largest zone", count));
	storage->chunks = 0;
	return oz_storage_alloc(zone, (struct oz_site){ root, storage->shape.kind }, room, storage);
}

/* Give a list or a map as many places as @old has, and a list room for @reserved. Only a map's are cleared. */
static int create_storage(const struct oz_cursor *container, oz_ref root, const struct oz_storage *old,
			  uint32_t reserved, struct oz_parts *new)
{
	struct oz_storage *storage = &new->storage;
	struct oz_shape shape;
	int ret;

	oz_shape_of(container->zone, OZ_KIND_BASE(container->kind), container->kind, &shape);
	storage->shape = shape;
	if (OZ_KIND_BASE(container->kind) == OZ_MAP)
		ret = oz_map_create_like(container->zone, &shape, root, old, storage);
	else
		ret = create_list(container->zone, root, MAX(reserved, old->count), storage);
	if (ret)
		return oz_failed(ret);
	storage->slots = old->slots;
	storage->count = old->count;
	storage->head->count = old->count;
	oz_parts_of_storage(container->zone, new);
	oz_parts_describe(new, *container);
	oz_container_store(container->address, storage->ref);
	return 0;
}

/* Give a container that has been copied byte by byte storage of its own. */
static void duplicate(const struct oz_cursor *container, void *arg)
{
	struct oz_zone *zone = container->zone;
	struct copy *copy = arg;
	struct oz_storage from;
	struct oz_parts to;

	if (!copy->error && !oz_storage_open_as(zone, container->kind, container->address, &from))
		copy->error = fail_source(container);
	if (!copy->error && !oz_chunks_are_sound(zone, &from))
		copy->error = oz_fail_storage(OZ_MAP, from.ref);
	oz_container_store(container->address, 0);
	if (copy->error || !from.count)
		return;
	if (container->kind == OZ_TEXT) {
		copy->error = oz_text_create(zone, copy->root, from.items, from.count, &to.storage);
		if (!copy->error)
			oz_container_store(container->address, to.storage.ref);
		return;
	}
	copy->error = create_storage(container, copy->root, &from, 0, &to);
	if (copy->error)
		return;
	if (!from.chunks)
		memcpy(to.storage.items, from.items, (size_t)from.slots * to.stride);
	for (uint32_t slot = 0; from.chunks && (slot = oz_slot_seek(&from, slot, true)) != OZ_NO_SLOT_; slot++)
		memmove(oz_slot_at(&to.storage, slot), oz_slot_at(&from, slot), to.stride);
	oz_parts_visit(&to, duplicate, copy);
}

/* Give a sound @container in the object @root a copy of storage that is not its own. */
int oz_container_unshare(const struct oz_cursor *container, oz_ref root)
{
	struct copy copy = { root, 0 };
	struct oz_cursor scratch = *container;
	oz_ref storage = oz_container_load(container->address);

	scratch.address = &storage;
	duplicate(&scratch, &copy);
	if (copy.error)
		oz_cursor_release(&scratch);
	else
		oz_container_store(container->address, storage);
	return copy.error;
}

/*
 * For a migration, give a list or a map as many places as @old has, which are all zeros. If @old
 * @has_storage, a list also keeps what that has reserved, in elements or in bytes.
 */
int oz_container_create_like(const struct oz_cursor *container, oz_ref root, const struct oz_parts *old,
			     bool has_storage, struct oz_parts *new)
{
	struct oz_cursor element = oz_element_of(container);
	const struct oz_storage array = { .count = old->count, .slots = old->count };
	uint32_t reserved = has_storage ? old->storage.room / MAX(old->stride, oz_cursor_bytes(&element)) : 0;
	int ret = create_storage(container, root, has_storage ? &old->storage : &array, reserved, new);

	if (!ret && !new->key_kind)
		oz_clear(container->zone, new->storage.items, (size_t)old->count * new->stride);
	return ret;
}

/* Its refs would be taken for this zone's, in which a copy of the same save even has them. */
static bool is_in_other_zone(const struct oz_zone *zone, const void *value)
{
	const struct oz_placement_ *placement = oz_placement_of_(value);

	return placement && !oz_is_same_zone(placement->zone, zone);
}

/* Copy the @size bytes at @from, or zeros, as a value for @site. The copy's locks are free. */
int oz_stage(struct oz_zone *zone, struct oz_site site, const void *from, uint32_t size, struct oz_staged *staged)
{
	bool is_deep = from && oz_kind_has_containers(zone, site.kind);
	struct copy copy = { site.root, 0 };
	struct oz_cursor value;

	if (is_deep && is_in_other_zone(zone, from))
		return oz_fail(-EXDEV, "cannot copy a %s from one zone to another: copy its contents",
			       oz_kind_text(zone, site.kind).text);
	staged->zone = zone;
	staged->kind = site.kind;
	staged->is_taken = false;
	staged->bytes = size <= sizeof(staged->small) ? staged->small : malloc(size);
	if (!staged->bytes)
		return oz_fail_errno(-ENOMEM, "copy a value");
	if (from)
		memcpy(staged->bytes, from, size);
	else
		memset(staged->bytes, 0, size);
	value = oz_cursor_of(zone, site.kind, staged->bytes);
	if (is_deep)
		oz_value_visit(&value, duplicate, &copy);
	if (from)
		oz_locks_clear(&value);
	return copy.error;
}

/* The starts of two values that are alike. */
struct pair {
	char *to;
	char *from;
};

static int swap_range(uint32_t offset, uint32_t size, void *arg)
{
	const struct pair *pair = arg;
	char old[sizeof(oz_ref)];

	/* In these steps each container changes by one store. Any that there are, are aligned. */
	for (uint32_t part; size; size -= part, offset += part) {
		part = MIN(size, (uint32_t)(sizeof(old) - offset % sizeof(old)));
		memcpy(old, pair->to + offset, part);
		if (part == sizeof(old))
			oz_container_store(pair->to + offset, oz_container_load(pair->from + offset));
		else
			memcpy(pair->to + offset, pair->from + offset, part);
		oz_copy_small(pair->from + offset, old, part);
	}
	return 0;
}

static int copy_range(uint32_t offset, uint32_t size, void *arg)
{
	const struct pair *pair = arg;

	memmove(pair->to + offset, pair->from + offset, size);
	return 0;
}

static int clear_range(uint32_t offset, uint32_t size, void *value)
{
	memset((char *)value + offset, 0, size);
	return 0;
}

/* @other is like @one. */
void oz_swap_besides_locks(const struct oz_cursor *one, void *other)
{
	oz_visit_besides_locks(one, swap_range, &(struct pair){ one->address, other });
}

/* Put the staged value at @to, and leave the one that was there to end in its place. */
void oz_stage_swap(struct oz_staged *staged, void *to)
{
	struct oz_cursor value = oz_cursor_of(staged->zone, staged->kind, to);

	oz_value_detach(&value);
	oz_swap_besides_locks(&value, staged->bytes);
}

void oz_stage_end_slowly(struct oz_staged *staged)
{
	if (!staged->is_taken)
		oz_value_release(staged->zone, staged->kind, staged->bytes);
	if (staged->bytes != staged->small)
		free(staged->bytes);
}

/* The checks that come before a value is replaced, and a transaction's record of it. */
static int prepare_to_replace(const struct oz_cursor *to)
{
	if ((to->zone->view || to->zone->flags & OZ_RDONLY) && oz_kind_has_containers(to->zone, to->kind))
		return oz_fail_access(to->zone, to->address);
	if (is_in_other_zone(to->zone, to->address))
		return oz_fail(-EXDEV,
			       "cannot assign to a value that is in another zone than the one given");
	return oz_will_overwrite(to);
}

int oz_cursor_clear(const struct oz_cursor *cursor)
{
	if (oz_result(prepare_to_replace(cursor)))
		return -1;
	oz_cursor_release(cursor);
	if (oz_detail_of(cursor)->bit_width)
		oz_value_zero(cursor);
	else
		oz_visit_besides_locks(cursor, clear_range, cursor->address);
	return 0;
}

int oz_cursor_swap(const struct oz_cursor *one, const struct oz_cursor *other)
{
	if (one->kind != other->kind || one->size != other->size || one->count != other->count ||
	    oz_detail_of(one)->bit_width || oz_placement_of_(other->address))
		return oz_result(oz_fail_form(one, "can be swapped only whole, with one like it in private memory"));
	if (oz_result(prepare_to_replace(one)))
		return -1;
	oz_value_detach(one);
	oz_swap_besides_locks(one, other->address);
	return 0;
}

static int assign(const struct oz_cursor *to, const void *from)
{
	struct oz_cursor source = oz_cursor_at(*to, from);
	struct oz_zone *zone = to->zone;
	struct oz_site site;
	int ret = 0;

	OZ_STAGED(staged);
	if (!oz_handle_of(zone, from))
		ret = oz_links_check(&source);
	if (!ret)
		ret = prepare_to_replace(to);
	if (ret)
		return ret;
	if (!oz_kind_has_containers(zone, to->kind))
		return oz_visit_besides_locks(to, copy_range, &(struct pair){ to->address, source.address });

	ret = oz_check_writable(zone, to->address) ?:
	      oz_site_find(zone, to->address, to->kind, &site);
	if (!ret)
		ret = oz_stage(zone, site, from, to->size, &staged);
	if (!ret && staged.bytes)
		oz_stage_swap(&staged, to->address);
	return ret;
}

int oz_assign(struct oz_zone *zone, uint32_t kind, void *to, const void *from)
{
	struct oz_cursor value = oz_cursor_of(zone, kind, to);

	if (kind != OZ_LIST && kind != OZ_MAP && oz_kind_size(zone, kind) < 0)
		return -1;
	if (from && oz_is_link(&value))
		value.detail = oz_site_detail(zone, to, kind);
	return from ? oz_result(assign(&value, from)) : oz_cursor_clear(&value);
}
