// SPDX-License-Identifier: MIT
/* Reading a registry's records, and adding to them. */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "type/registry.h"

static int order_by_name(const void *a, const void *b)
{
	return strcmp(oz_item_name(a), oz_item_name(b));
}

/* An item that this process has already read, or NULL. */
void *oz_registry_named(const struct oz_zone *zone, enum oz_layer_id layer, const char *name)
{
	struct oz_registry *registry;
	void **node, *item;
	int cancel_state;

	oz_fork_catch_up();
	registry = oz_layer_peek(zone, layer);
	cancel_state = oz_lock();
	node = registry ? tfind(&name, &registry->by_name, order_by_name) : NULL;
	item = node ? *node : NULL;
	oz_unlock(cancel_state);
	return item;
}

/* Takes @item over. */
static int remember(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id, void *item)
{
	struct oz_registry *registry = oz_layer_peek(zone, kind->layer.id);
	int cancel_state = oz_lock();
	/* Another thread may have read the same record. */
	bool is_known = registry->count >= id;
	void **node = NULL;

	if (!registry->by_id)
		registry->by_id = calloc(kind->most, sizeof(void *));
	if (!is_known && registry->by_id)
		node = tsearch(item, &registry->by_name, order_by_name);
	if (node && *node == item) {
		registry->by_id[id - 1] = item;
		if (kind->adopt)
			kind->adopt(zone, item);
		/* Pairs with oz_registry_known(). */
		atomic_store_explicit(&registry->count, id, memory_order_release);
		oz_unlock(cancel_state);
		return 0;
	}
	oz_unlock(cancel_state);
	kind->destroy(item);
	if (node)
		return oz_fail(-EUCLEAN, "the record of %s %u repeats an earlier one's name",
			       kind->noun, id);
	return is_known ? 0 : oz_fail_errno(-ENOMEM, "read the zone's records");
}

static struct objzone_entry entry_of(const struct oz_registry_kind *kind, uint32_t id)
{
	struct objzone_entry entry = { .space = kind->space };

	snprintf(entry.name, sizeof(entry.name), "%s%u", kind->prefix, id);
	return entry;
}

/* Past the last item, it returns -ENOENT. */
int oz_cmd_find_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id,
		       struct objzone_block *record)
{
	struct objzone_entry entry = entry_of(kind, id);
	int ret = id > kind->most ? -ENOENT : oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, &entry);

	if (ret)
		return ret;
	ret = oz_cmd_lookup(zone, entry.handle, record);
	return ret == -ENOENT || (!ret && record->size < kind->state_size) ? -EUCLEAN : ret;
}

/* Returns 1 if there is no further item. */
static int read_next(struct oz_zone *zone, const struct oz_registry_kind *kind, struct oz_registry *registry)
{
	uint32_t id = registry->count + 1;
	struct objzone_block record;
	OZ_SCOPED_PIN(pin);
	char *bytes;
	void *item;
	int ret;

	/* Other threads get the item through an atomic of ours, which no checker sees. */
	OZ_UNCHECKED;
	ret = oz_cmd_find_record(zone, kind, id, &record);
	if (ret == -ENOENT)
		return 1;
	if (ret == -EUCLEAN)
		return oz_fail(ret,
			       "the record of %s %u has been overwritten; call oz_repair() in a process that knows the %s",
			       kind->noun, id, kind->noun);
	if (ret)
		return oz_fail_call(zone, ret, "read the zone's records");

	bytes = oz_do_pin(zone, record.handle, record.size, &pin);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	item = kind->read(zone, id, bytes + kind->state_size, record.size - kind->state_size);
	if (!IS_ERR(item))
		return remember(zone, kind, id, item);
	if (PTR_ERR(item) == -ENOMEM)
		return PTR_ERR(item);
	return oz_fail(-EUCLEAN, "the record of %s %u is damaged: %s", kind->noun, id,
		       oz_last_error());
}

/* Read the items that have been added since the last time. Returns how many there are in all. */
int oz_registry_read(struct oz_zone *zone, const struct oz_registry_kind *kind)
{
	struct oz_registry *registry = oz_layer_attach(zone, &kind->layer);
	int ret;

	if (!registry)
		return oz_fail_errno(-ENOMEM, "read the zone's records");
	do
		ret = read_next(zone, kind, registry);
	while (!ret);
	return ret < 0 ? ret : (int)registry->count;
}

/* The same, and then its sequel. */
int oz_registry_update(struct oz_zone *zone, const struct oz_registry_kind *kind)
{
	int count = oz_registry_read(zone, kind);
	int ret = count >= 0 && kind->sequel ? oz_registry_read(zone, kind->sequel) : 0;

	return ret < 0 ? ret : count;
}

void *oz_registry_get(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id)
{
	void *item = oz_registry_known(oz_layer_peek(zone, kind->layer.id), id);
	int ret;

	if (item)
		return item;
	ret = oz_registry_update(zone, kind);
	/* A damaged record further on does not matter if this one has been read. */
	item = oz_registry_known(oz_layer_peek(zone, kind->layer.id), id);
	if (item)
		return item;
	return ERR_PTR(ret < 0 ? ret : oz_fail(-ENOENT, "this zone has no %s %u", kind->noun, id));
}

void *oz_registry_find(struct oz_zone *zone, const struct oz_registry_kind *kind, const char *name)
{
	void *item = oz_registry_named(zone, kind->layer.id, name);
	int ret;

	if (item)
		return item;
	ret = oz_registry_update(zone, kind);
	if (ret < 0)
		return ERR_PTR(ret);
	return oz_registry_named(zone, kind->layer.id, name) ?:
	       ERR_PTR(oz_fail(-ENOENT, "this zone has no %s '%s'", kind->noun, name));
}

/* Try to record @item as number @id. It is no failure if another process takes that number first. */
int oz_registry_append(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item,
		       uint32_t id, uint32_t flags)
{
	struct objzone_entry entry = entry_of(kind, id);
	OZ_SCOPED_PIN(pin);
	oz_ref record;
	void *bytes;
	int ret;

	if (id > kind->most)
		return oz_fail(-EDQUOT, "cannot add %s '%s': a zone has at most %u", kind->noun,
			       oz_item_name(item), kind->most);
	if (zone->flags & OZ_RDONLY)
		return oz_fail(-EROFS, "the zone has no %s '%s', and was opened read-only", kind->noun,
			       oz_item_name(item));

	ret = oz_alloc_exact(zone, kind->state_size + kind->size(item), OZ_OWNED,
			     kind->record_type, &record);
	if (ret)
		return ret;
	bytes = oz_do_pin(zone, (oz_handle)record + kind->state_size, kind->size(item), &pin);
	if (IS_ERR(bytes)) {
		oz_ref_discard(zone, record);
		return PTR_ERR(bytes);
	}
	kind->write(item, bytes);

	entry.flags = flags;
	ret = oz_cmd_name_add_or_free(zone, &entry, record);
	if (ret == -EDQUOT)
		return oz_fail(ret, "cannot add %s '%s': the zone is at the module's max_names", kind->noun,
			       oz_item_name(item));
	return ret && ret != -EEXIST ? oz_fail_call(zone, ret, "add a record") : 0;
}

/* The registry's item that has the name of @item. If there is none, an equal of @item is added. */
void *oz_registry_add(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item)
{
	void *found = oz_registry_named(zone, kind->layer.id, oz_item_name(item));

	while (!found) {
		/* Counting comes before the search, or an item that another thread reads could be missed. */
		int ret = oz_registry_update(zone, kind);

		if (ret >= 0)
			found = oz_registry_named(zone, kind->layer.id, oz_item_name(item));
		if (ret >= 0 && !found)
			ret = oz_registry_append(zone, kind, item, (uint32_t)ret + 1, 0);
		if (ret < 0)
			return ERR_PTR(ret);
	}
	return found;
}

void oz_registry_destroy(struct oz_registry *registry, void (*destroy)(void *item))
{
	tdestroy(registry->by_name, destroy);
	free(registry->by_id);
}
