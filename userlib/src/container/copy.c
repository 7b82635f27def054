// SPDX-License-Identifier: MIT
/* Copying values together with the contents of their containers. */
#include "container/private.h"

/* Once there is an @error, the remaining containers are emptied, so the copy shares no storage. */
struct copy {
	oz_ref root;
	int error;
};

static int duplicate_storage(struct oz_zone *zone, oz_ref root, const struct oz_storage *from, struct oz_storage *to)
{
	uint32_t bytes = from->slots * from->shape.stride;
	int ret;

	*to = *from;
	if (from->shape.kind == OZ_TEXT)
		return oz_text_create(zone, root, from->items, from->count, to);
	ret = oz_storage_alloc(zone, (struct oz_site){ root, from->shape.kind }, bytes, to);
	if (ret)
		return ret;
	/* A map's table comes along. */
	memcpy(to->head + 1, from->head + 1, (size_t)(from->items - (char *)(from->head + 1)) + bytes);
	to->head->count = from->count;
	return 0;
}

static int fail_source(struct oz_zone *zone, uint32_t kind, const void *container)
{
	struct oz_storage from;

	if (!oz_storage_open_as(zone, OZ_KIND_BASE(kind), container, &from))
		return oz_fail_storage(OZ_KIND_BASE(kind), from.ref);
	return oz_fail(-EINVAL, "cannot copy a %s to a %s", oz_kind_text(zone, from.shape.kind).text,
		       oz_kind_text(zone, kind).text);
}

/* Give a container that has been copied byte by byte storage of its own. */
static void duplicate(struct oz_zone *zone, uint32_t kind, void *container, void *arg)
{
	struct oz_storage from, to;
	struct copy *copy = arg;

	if (!copy->error && !oz_storage_open_as(zone, kind, container, &from))
		copy->error = fail_source(zone, kind, container);
	oz_container_store(container, 0);
	if (copy->error || !from.count)
		return;
	copy->error = duplicate_storage(zone, copy->root, &from, &to);
	if (copy->error)
		return;
	oz_items_visit(zone, &to, duplicate, copy);
	oz_container_store(container, to.ref);
}

/* Its refs would be taken for this zone's, in which a copy of the same save even has them. */
static bool is_in_other_zone(const struct oz_zone *zone, const void *value)
{
	const struct oz_placement_ *placement = oz_placement_of_(value);

	return placement && (placement->zone->backend != zone->backend || placement->zone->id != zone->id);
}

/* Copy the @size bytes at @from, or zeros, as a value for @site. */
int oz_stage(struct oz_zone *zone, struct oz_site site, const void *from, uint32_t size, struct oz_staged *staged)
{
	bool is_deep = from && oz_kind_has_containers(zone, site.kind);
	struct copy copy = { site.root, 0 };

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
	if (is_deep)
		oz_value_visit(zone, site.kind, staged->bytes, duplicate, &copy);
	return copy.error;
}

/* Put the staged value at @to, and leave the one that was there to end in its place. */
void oz_stage_swap(struct oz_staged *staged, void *to, uint32_t size)
{
	char old[sizeof(oz_ref)], *ours = staged->bytes, *theirs = to;

	/* In these steps each container changes by one store. Any that there are, are aligned. */
	for (uint32_t part; size; size -= part, ours += part, theirs += part) {
		part = MIN(size, (uint32_t)sizeof(old));
		memcpy(old, theirs, part);
		if (part == sizeof(old))
			oz_container_store(theirs, oz_container_load(ours));
		else
			memcpy(theirs, ours, part);
		memcpy(ours, old, part);
	}
}

void oz_stage_end_slowly(struct oz_staged *staged)
{
	if (!staged->is_taken)
		oz_value_release(staged->zone, staged->kind, staged->bytes);
	if (staged->bytes != staged->small)
		free(staged->bytes);
}

static int assign(struct oz_zone *zone, uint32_t kind, void *to, const void *from)
{
	int64_t size = kind == OZ_LIST || kind == OZ_MAP ? (int64_t)sizeof(oz_ref) : oz_kind_size(zone, kind);
	struct oz_tx *tx = oz_handle_of(zone, to) ? oz_tx_of(zone) : NULL;
	struct oz_site site;
	int ret;

	OZ_STAGED(staged);
	if (size < 0)
		return -errno;
	if (zone->view || zone->flags & OZ_RDONLY)
		return oz_fail_access(zone, to);
	if (is_in_other_zone(zone, to))
		return oz_fail(-EXDEV, "cannot assign to a value that is in another zone than the one given");
	ret = tx ? oz_tx_check_overwrite(tx, to, (size_t)size) ?: oz_tx_record_write(tx, to, (size_t)size) : 0;
	if (ret)
		return ret;
	if (!from) {
		oz_value_release(zone, kind, to);
		memset(to, 0, (size_t)size);
		return 0;
	}
	if (!oz_kind_has_containers(zone, kind)) {
		memmove(to, from, (size_t)size);
		return 0;
	}

	ret = oz_check_writable(zone, to) ?: oz_site_find(zone, to, kind, &site) ?:
	      oz_stage(zone, site, from, (uint32_t)size, &staged);
	if (!ret && staged.bytes)
		oz_stage_swap(&staged, to, (uint32_t)size);
	return ret;
}

int oz_assign(struct oz_zone *zone, uint32_t kind, void *to, const void *from)
{
	return oz_result(assign(zone, kind, to, from));
}
