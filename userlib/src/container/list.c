// SPDX-License-Identifier: MIT
/* Lists: elements side by side, in storage that doubles as it fills. */
#include "container/private.h"
#include "sync/pause/table.h"

static char *item_at(const struct oz_storage *list, size_t index)
{
	return list->items + index * list->shape.size;
}

static int fail_range(uint32_t count, const char *action, size_t index)
{
	return oz_fail(-ERANGE, "cannot %s at index %zu: the list has %u elements", action, index,
		       count);
}

OZ_FAST_ int check_size(struct oz_zone *zone, const struct oz_storage *list, size_t size)
{
	if (likely(size == list->shape.size))
		return 0;
	return oz_failed(oz_fail_size(zone, list->shape.kind, "elements", list->shape.size, size));
}

/* The count is about to change, and the elements from @index on. */
OZ_FAST_ int will_change(struct oz_zone *zone, const struct oz_storage *list, size_t index)
{
	struct oz_tx *tx = oz_tx_of(zone);
	uint32_t size = list->shape.size;

	if (likely(!tx))
		return 0;
	return oz_storage_record(tx, list->head, (uint32_t)index * size, list->count * size);
}

static int refuse_held(const struct oz_found *lock, void *unused)
{
	int role = oz_detail_of(&lock->value)->role;
	uint32_t word = *(const _Atomic uint32_t *)lock->value.address & ~OZ_WORD_CONTENDED;

	(void)unused;
	if ((role != OZ_ROLE_MUTEX && role != OZ_ROLE_TXLOCK) || !(word & OZ_WORD_HELD) ||
	    !oz_client_is_alive(lock->value.zone, word & ~OZ_WORD_HELD))
		return 0;
	return oz_fail(-EBUSY, "cannot change the list: that would move an element whose lock is held; "
			       "release it first, or keep the elements in a map or as objects");
}

/* The elements from @index on are about to move. A lock's holder knows it by its address, and could not release it. */
static int check_movable(struct oz_zone *zone, const struct oz_storage *list, size_t index)
{
	uint32_t start = sizeof(*list->head), size = list->shape.size;

	if (index >= list->count || !oz_types_have(zone, OZ_SCAN_LOCKS))
		return 0;
	return oz_scan_locks(zone, &(struct oz_located){ list->ref, start + list->room, OZ_TYPE_STORAGE,
							 start + (uint32_t)index * size, start + list->count * size },
			     refuse_held, NULL);
}

int oz_list_check_movable_(struct oz_zone *zone, const struct oz_list *list, size_t index)
{
	struct oz_storage storage;

	return oz_result(oz_open_to_read(zone, OZ_LIST, list, &storage) ?: check_movable(zone, &storage, index));
}

static int open_to_grow(struct oz_zone *zone, struct oz_list *list, struct oz_storage *storage)
{
	int ret = oz_open_to_write(zone, OZ_LIST, list, storage);

	if (ret || storage->ref)
		return ret;
	return oz_storage_foresee(zone, OZ_LIST, list, storage);
}

static int make_room(struct oz_zone *zone, struct oz_list *list, struct oz_storage *storage,
		     uint64_t count, bool has_slack)
{
	uint64_t room = MIN(count, 1ULL << 32) * storage->shape.size;
	oz_ref old = storage->ref;
	int ret;

	if (room <= storage->room)
		return 0;
	ret = check_movable(zone, storage, 0) ?: oz_storage_grow(zone, storage, room, has_slack);
	if (ret || storage->ref == old)
		return ret;
	return oz_storage_publish(zone, list, storage->ref, old);
}

void *oz_list_get(struct oz_zone *zone, const struct oz_list *list, size_t size, size_t *count)
{
	static _Alignas(OBJZONE_GRANULE) char no_elements;
	struct oz_storage storage;

	*count = 0;
	if (oz_result(oz_open_to_read(zone, OZ_LIST, list, &storage)))
		return NULL;
	if (!storage.ref)
		return &no_elements;
	if (oz_result(check_size(zone, &storage, size)))
		return NULL;
	*count = storage.count;
	return storage.items;
}

/* @item may be in the list, so it is copied before anything moves. */
static void *insert(struct oz_zone *zone, struct oz_list *list, struct oz_storage *storage,
		    size_t index, const void *item)
{
	struct oz_site element = { storage->root, storage->shape.element };
	uint32_t size = storage->shape.size, count = storage->count;
	int ret;

	OZ_STAGED(staged);
	ret = item ? oz_element_check(zone, list, storage->shape.kind, item) : 0;
	if (!ret)
		ret = check_movable(zone, storage, index);
	if (!ret)
		ret = oz_stage(zone, element, item, size, &staged);
	if (!ret)
		ret = make_room(zone, list, storage, count + 1ULL, true);
	if (!ret)
		ret = will_change(zone, storage, index);
	if (ret)
		return ERR_PTR(ret);

	memmove(item_at(storage, index + 1), item_at(storage, index), (count - index) * size);
	memcpy(item_at(storage, index), staged.bytes, size);
	staged.is_taken = true;
	oz_set_word_(&storage->head->count, count + 1);
	return item_at(storage, index);
}

void *oz_list_insert(struct oz_zone *zone, struct oz_list *list, size_t index, const void *item,
		     size_t size)
{
	struct oz_storage storage;
	int ret = open_to_grow(zone, list, &storage);

	if (!ret)
		ret = check_size(zone, &storage, size);
	if (!ret && index > storage.count)
		ret = fail_range(storage.count, "insert", index);
	if (oz_result(ret))
		return NULL;
	return oz_result_ptr(insert(zone, list, &storage, index, item));
}

/* @item may be in the list, so storage that has been outgrown lasts until it has been copied. */
static __attribute__((noinline)) void *append(struct oz_zone *zone, struct oz_list *list,
					      const void *item, size_t size)
{
	struct oz_storage storage;
	uint64_t room;
	char *added;
	oz_ref old;
	int ret;

	ret = open_to_grow(zone, list, &storage);
	if (!ret)
		ret = check_size(zone, &storage, size);
	if (ret)
		return ERR_PTR(ret);
	if (item && !oz_is_just_bytes(zone, &storage.shape))
		return insert(zone, list, &storage, storage.count, item);

	old = storage.ref;
	room = (storage.count + 1ULL) * size;
	if (room > storage.room)
		ret = check_movable(zone, &storage, 0) ?: oz_storage_grow(zone, &storage, room, true);
	if (!ret)
		ret = will_change(zone, &storage, storage.count);
	if (ret)
		return ERR_PTR(ret);

	added = item_at(&storage, storage.count);
	if (item)
		memmove(added, item, size);
	else
		memset(added, 0, size);
	oz_set_word_(&storage.head->count, storage.count + 1);

	if (storage.ref != old)
		ret = oz_storage_publish(zone, list, storage.ref, old);
	return ret ? ERR_PTR(ret) : added;
}

/* Most appends only copy bytes to where there is room. They are quicker for being done apart. */
void *oz_list_append(struct oz_zone *zone, struct oz_list *list, const void *item, size_t size)
{
	struct oz_storage storage;
	char *added;

	if (unlikely(!item || oz_is_busy(zone) || !oz_is_writable(zone, list) ||
		     !oz_storage_open(zone, OZ_LIST, list, &storage) || !storage.ref ||
		     !oz_is_just_bytes(zone, &storage.shape) || size != storage.shape.size ||
		     size > storage.room - storage.count * size || !oz_is_own(zone, list, &storage)))
		return oz_result_ptr(append(zone, list, item, size));

	added = item_at(&storage, storage.count);
	oz_copy_small(added, item, storage.shape.size);
	oz_set_word_(&storage.head->count, storage.count + 1);
	return added;
}

static int remove_items(struct oz_zone *zone, const struct oz_storage *list, size_t index,
			size_t count)
{
	size_t later = list->count - index - count;
	int ret;

	if (!count)
		return 0;
	ret = check_movable(zone, list, index + count) ?: will_change(zone, list, index);
	if (ret)
		return ret;
	for (size_t i = 0; list->shape.is_deep && i < count; i++)
		oz_value_release(zone, list->shape.element, item_at(list, index + i));
	memmove(item_at(list, index), item_at(list, index + count), later * list->shape.size);
	oz_set_word_(&list->head->count, list->count - (uint32_t)count);
	return 0;
}

int oz_list_remove(struct oz_zone *zone, struct oz_list *list, size_t index, size_t count)
{
	struct oz_storage storage;

	if (oz_result(oz_open_to_write(zone, OZ_LIST, list, &storage)))
		return -1;
	if (index > storage.count || count > storage.count - index)
		return oz_result(fail_range(storage.count, "remove elements", MAX(index, storage.count)));
	return oz_result(remove_items(zone, &storage, index, count));
}

int oz_list_resize(struct oz_zone *zone, struct oz_list *list, size_t count)
{
	struct oz_storage storage;

	if (oz_result(open_to_grow(zone, list, &storage)))
		return -1;
	if (count <= storage.count)
		return oz_result(remove_items(zone, &storage, count, storage.count - count));
	if (oz_result(make_room(zone, list, &storage, count, true)) ||
	    oz_result(will_change(zone, &storage, storage.count)))
		return -1;
	oz_clear(zone, item_at(&storage, storage.count), (count - storage.count) * storage.shape.size);
	oz_set_word_(&storage.head->count, (uint32_t)count);
	return 0;
}

int oz_list_reserve(struct oz_zone *zone, struct oz_list *list, size_t count)
{
	struct oz_storage storage;

	if (oz_result(open_to_grow(zone, list, &storage)))
		return -1;
	return oz_result(make_room(zone, list, &storage, count, false));
}

int oz_list_shrink(struct oz_zone *zone, struct oz_list *list)
{
	struct oz_storage storage, smaller = { .ref = 0 };
	uint32_t used;

	if (oz_result(oz_open_to_write(zone, OZ_LIST, list, &storage)))
		return -1;
	used = storage.count * storage.shape.size;
	if (!storage.ref || (used && storage.room - used < OBJZONE_GRANULE))
		return 0;
	if (oz_result(check_movable(zone, &storage, 0)))
		return -1;
	if (used && oz_result(oz_storage_alloc(zone, (struct oz_site){ storage.root, storage.shape.kind }, used, &smaller)))
		return -1;
	if (used) {
		memcpy(smaller.items, storage.items, used);
		smaller.head->count = storage.count;
	}
	return oz_result(oz_storage_publish(zone, list, smaller.ref, storage.ref));
}
