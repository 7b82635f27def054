// SPDX-License-Identifier: MIT
/* Lists: elements side by side, in storage that doubles as it fills. */
#include "container/private.h"

static char *item_at(const struct oz_storage *list, size_t index)
{
	return list->items + index * list->shape.size;
}

static int fail_range(const struct oz_storage *list, const char *action, size_t index)
{
	return oz_fail(-ERANGE, "cannot %s at index %zu: the list has %u elements", action, index, list->count);
}

static int make_room(struct oz_zone *zone, struct oz_list *list, struct oz_storage *storage, struct oz_site site,
		     uint64_t count, bool has_slack)
{
	uint64_t bytes = MIN(count, 1ULL << 32) * storage->shape.size;
	oz_ref old;

	if (bytes <= storage->room)
		return 0;
	return oz_storage_grow(zone, site, bytes, has_slack, storage, &old) ?: oz_storage_publish(zone, list, storage, old);
}

/* The count is about to change, and the elements from @index on. */
static inline int will_change(struct oz_zone *zone, const struct oz_storage *list, size_t index)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return likely(!tx) ? 0 : oz_storage_record(tx, list, (uint32_t)index * list->shape.size, list->count * list->shape.size);
}

void *oz_list_get(struct oz_zone *zone, const struct oz_list *list, size_t size, size_t *count)
{
	static _Alignas(OBJZONE_GRANULE) char no_elements;
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_LIST, list, &storage);

	if (!ret && storage.ref)
		ret = oz_check_size(zone, &storage.shape, size);
	*count = ret ? 0 : storage.count;
	return oz_result(ret) ? NULL : storage.ref ? storage.items : &no_elements;
}

/* With an @index of NULL, at the end. */
static __attribute__((noinline)) void *insert(struct oz_zone *zone, struct oz_list *list, const size_t *index,
					      const void *item, size_t size)
{
	struct oz_storage storage;
	struct oz_site site;
	int ret = oz_open_to_write(zone, OZ_LIST, list, &storage, &site) ?: oz_check_size(zone, &storage.shape, size);
	size_t at;

	OZ_STAGED(staged);
	if (ret)
		return ERR_PTR(ret);
	at = index ? *index : storage.count;
	if (at > storage.count)
		return ERR_PTR(fail_range(&storage, "insert", at));
	ret = oz_stage(zone, (struct oz_site){ site.root, storage.shape.element }, item, storage.shape.size, &staged) ?:
	      make_room(zone, list, &storage, site, storage.count + 1ULL, true) ?: will_change(zone, &storage, at);
	if (ret)
		return ERR_PTR(ret);

	memmove(item_at(&storage, at + 1), item_at(&storage, at), (storage.count - at) * size);
	memcpy(item_at(&storage, at), staged.bytes, size);
	staged.is_taken = true;
	oz_set_word(&storage.head->count, storage.count + 1);
	return item_at(&storage, at);
}

void *oz_list_insert(struct oz_zone *zone, struct oz_list *list, size_t index, const void *item, size_t size)
{
	return oz_result_ptr(insert(zone, list, &index, item, size));
}

void *oz_list_append(struct oz_zone *zone, struct oz_list *list, const void *item, size_t size)
{
	struct oz_storage storage;

	if (unlikely(!item || oz_tx_of(zone) || !oz_maps_words(zone, list, sizeof(*list)) || zone->flags & OZ_RDONLY ||
		     !oz_storage_open(zone, OZ_LIST, list, &storage) || !storage.ref || storage.shape.is_deep ||
		     size != storage.shape.size || size > storage.room - storage.count * size))
		return oz_result_ptr(insert(zone, list, NULL, item, size));
	oz_copy_small(item_at(&storage, storage.count), item, storage.shape.size);
	oz_set_word(&storage.head->count, storage.count + 1);
	return item_at(&storage, storage.count);
}

static int remove_items(struct oz_zone *zone, const struct oz_storage *list, size_t index, size_t count)
{
	int ret = will_change(zone, list, index);

	if (ret)
		return ret;
	for (size_t i = 0; list->shape.is_deep && i < count; i++)
		oz_value_release(zone, list->shape.element, item_at(list, index + i));
	memmove(item_at(list, index), item_at(list, index + count), (list->count - index - count) * list->shape.size);
	oz_set_word(&list->head->count, list->count - (uint32_t)count);
	return 0;
}

int oz_list_remove(struct oz_zone *zone, struct oz_list *list, size_t index, size_t count)
{
	struct oz_storage storage;

	if (oz_result(oz_check_writable(zone, list) ?: oz_open_to_read(zone, OZ_LIST, list, &storage)))
		return -1;
	if (index > storage.count || count > storage.count - index)
		return oz_result(fail_range(&storage, "remove elements", MAX(index, storage.count)));
	return count ? oz_result(remove_items(zone, &storage, index, count)) : 0;
}

int oz_list_resize(struct oz_zone *zone, struct oz_list *list, size_t count)
{
	struct oz_storage storage;
	struct oz_site site;

	if (oz_result(oz_open_to_write(zone, OZ_LIST, list, &storage, &site) ?:
		      make_room(zone, list, &storage, site, count, true)))
		return -1;
	if (count <= storage.count)
		return count < storage.count ? oz_result(remove_items(zone, &storage, count, storage.count - count)) : 0;
	if (oz_result(will_change(zone, &storage, storage.count)))
		return -1;
	oz_clear(zone, item_at(&storage, storage.count), (count - storage.count) * storage.shape.size);
	oz_set_word(&storage.head->count, (uint32_t)count);
	return 0;
}

int oz_list_reserve(struct oz_zone *zone, struct oz_list *list, size_t count)
{
	struct oz_storage storage;
	struct oz_site site;

	return oz_result(oz_open_to_write(zone, OZ_LIST, list, &storage, &site) ?:
			 make_room(zone, list, &storage, site, count, false));
}
