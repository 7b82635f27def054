// SPDX-License-Identifier: MIT
/* Reading a registry's records, and adding to them. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "type/registry.h"

/* Records begin at multiples of this, so a record's head and its state lie in one window. */
#define RECORD_ALIGNMENT 32U

/* The state and the rest follow. @size counts both. */
struct record_head {
	_Atomic uint32_t next;
	uint32_t size;
};

/* The records begin with a count of the bytes that are used, and with an empty one for each registry. */
#define FIRST_RECORD(id)	(OZ_ANNEX_RECORDS + (1 + (id)) * RECORD_ALIGNMENT)
#define ROOM			(OZ_ANNEX_PORTS - FIRST_RECORD(OZ_REGISTRIES))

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
static int remember(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id, uint32_t record,
		    void *item)
{
	struct oz_registry *registry = oz_layer_peek(zone, kind->layer.id);
	int cancel_state = oz_lock();
	/* Another thread may have read the same record. */
	bool is_known = registry->count >= id;
	void **node = NULL;

	if (!registry->by_id)
		registry->by_id = calloc(kind->most, sizeof(void *));
	if (!registry->records)
		registry->records = calloc(kind->most, sizeof(uint32_t));
	if (!is_known && registry->by_id && registry->records)
		node = tsearch(item, &registry->by_name, order_by_name);
	if (node && *node == item) {
		registry->by_id[id - 1] = item;
		registry->records[id - 1] = record;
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

static int fail_annex(struct oz_zone *zone, int error)
{
	return oz_fail_call(zone, error, "reach the zone's records");
}

/* The link that leads to the record of item @id. This process has read all before that. */
static _Atomic uint32_t *link_to(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id)
{
	const struct oz_registry *registry = oz_layer_peek(zone, kind->layer.id);

	return oz_annex_at(zone, id > 1 ? registry->records[id - 2] : FIRST_RECORD(kind->id));
}

/* Give @rest a copy of what follows the state in @record. */
static int read_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t record, void **rest,
		       uint32_t *size)
{
	uint32_t skipped = (uint32_t)sizeof(struct record_head) + kind->state_size;
	const volatile struct record_head *head;
	int ret;

	if (record % RECORD_ALIGNMENT || record - FIRST_RECORD(OZ_REGISTRIES) >= ROOM)
		return oz_fail(-EUCLEAN, "it is out of place");
	head = oz_annex_at(zone, record);
	if (IS_ERR((const void *)head))
		return fail_annex(zone, PTR_ERR((const void *)head));
	*size = head->size - kind->state_size;
	if (*size > OZ_ANNEX_PORTS - record - skipped)
		return oz_fail(-EUCLEAN, "no record has its size");

	*rest = malloc(*size + 1);
	ret = *rest ? oz_annex_read(zone, record + skipped, *rest, *size) : -ENOMEM;
	return ret ? fail_annex(zone, ret) : 0;
}

/* Returns 1 if there is no further item. */
static int read_next(struct oz_zone *zone, const struct oz_registry_kind *kind, struct oz_registry *registry)
{
	void *rest OZ_CLEANUP(oz_free_memory) = NULL;
	uint32_t record, size = 0, id = registry->count + 1;
	const _Atomic uint32_t *link;
	void *item;
	int ret;

	/* Other threads get the item through an atomic of ours, which no checker sees. */
	OZ_UNCHECKED;

	link = link_to(zone, kind, id);
	if (IS_ERR((const void *)link))
		return fail_annex(zone, PTR_ERR((const void *)link));
	record = *link;
	if (!record || id > kind->most)
		return 1;

	ret = read_record(zone, kind, record, &rest, &size);
	if (ret && ret != -EUCLEAN)
		return ret;
	item = ret ? ERR_PTR(ret) : kind->read(zone, id, rest, size);
	if (!IS_ERR(item))
		return remember(zone, kind, id, record, item);
	if (PTR_ERR(item) == -ENOMEM)
		return PTR_ERR(item);
	return oz_fail(-EUCLEAN, "the record of %s %u is damaged: %s", kind->noun, id, oz_last_error());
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

/* Returns 1 and sets @record, or 0 if there is no room for @size bytes. */
static int reserve(struct oz_zone *zone, uint32_t size, uint32_t *record)
{
	uint64_t length = oz_round_up(sizeof(struct record_head) + (uint64_t)size, RECORD_ALIGNMENT);
	_Atomic uint32_t *used = oz_annex_at(zone, OZ_ANNEX_RECORDS);
	uint32_t seen;

	if (IS_ERR((void *)used))
		return fail_annex(zone, PTR_ERR((void *)used));
	seen = *used;
	do {
		if (seen % RECORD_ALIGNMENT || seen + length > ROOM)
			return 0;
	} while (!atomic_compare_exchange_weak(used, &seen, seen + (uint32_t)length));
	*record = FIRST_RECORD(OZ_REGISTRIES) + seen;
	return 1;
}

/* A record that is not linked, because of a kill or because another came first, only wastes its room. */
static int put_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id, const void *bytes,
		      uint32_t size)
{
	_Atomic uint32_t *link = link_to(zone, kind, id);
	uint32_t record = 0, none = 0;
	int ret;

	OZ_UNCHECKED;

	if (IS_ERR((void *)link))
		return fail_annex(zone, PTR_ERR((void *)link));
	if (id > kind->most)
		return oz_fail(-EDQUOT, "a zone has at most %u", kind->most);
	if (*link)
		return 0;
	ret = reserve(zone, size, &record);
	if (ret <= 0)
		return ret ?: oz_fail(-EDQUOT, "a zone has %u MiB for all its types and symbols", ROOM >> 20);

	ret = oz_annex_write(zone, record, &(struct record_head){ .size = size }, sizeof(struct record_head)) ?:
	      oz_annex_write(zone, record + (uint32_t)sizeof(struct record_head), bytes, size);
	if (ret)
		return fail_annex(zone, ret);
	atomic_compare_exchange_strong(link, &none, record);
	return 0;
}

/* Try to record @item as number @id. It is no failure if another process takes that number first. */
int oz_registry_append(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item, uint32_t id)
{
	size_t size = kind->state_size + kind->size(item);
	void *record OZ_CLEANUP(oz_free_memory) = NULL;
	int ret;

	if (zone->flags & OZ_RDONLY)
		return oz_fail(-EROFS, "the zone has no %s '%s', and was opened read-only", kind->noun,
			       oz_item_name(item));
	record = calloc(1, size);
	if (!record)
		return oz_fail_errno(-ENOMEM, "add a record");

	kind->write(item, (char *)record + kind->state_size);
	ret = put_record(zone, kind, id, record, (uint32_t)size);
	return ret == -EDQUOT ? oz_fail(ret, "cannot add %s '%s': %s", kind->noun, oz_item_name(item), oz_last_error()) : ret;
}

/* Add a @record from a save, with its state, to a zone that nobody else has yet. */
int oz_registry_load(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *record, uint32_t size)
{
	int ret = oz_registry_read(zone, kind);

	if (ret >= 0)
		ret = put_record(zone, kind, (uint32_t)ret + 1, record, size);
	return ret ? ret : MIN(oz_registry_read(zone, kind), 0);
}

/* The state of an item that this process has read. */
void *oz_registry_state(const struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id)
{
	const struct oz_registry *registry = oz_layer_peek(zone, kind->layer.id);

	OZ_UNCHECKED;

	return (struct record_head *)oz_annex_peek(zone, registry->records[id - 1]) + 1;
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
			ret = oz_registry_append(zone, kind, item, (uint32_t)ret + 1);
		if (ret < 0)
			return ERR_PTR(ret);
	}
	return found;
}

void oz_registry_destroy(struct oz_registry *registry, void (*destroy)(void *item))
{
	tdestroy(registry->by_name, destroy);
	free(registry->by_id);
	free(registry->records);
}
