// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "base/private.h"

/* Make room for @capacity items in all. After a failure the array is as it was. */
int oz_array_reserve(struct oz_array *array, uint64_t capacity, size_t item_size)
{
	void *grown;

	if (capacity <= array->capacity)
		return 0;
	grown = capacity > UINT32_MAX ? NULL : reallocarray(array->items, (size_t)capacity, item_size);
	if (!grown)
		return -ENOMEM;
	array->items = grown;
	array->capacity = (uint32_t)capacity;
	return 0;
}

/* Append @count items. After a failure the array is as it was. */
int oz_array_extend(struct oz_array *array, const void *items, uint32_t count, size_t item_size)
{
	if (count > array->capacity - array->count &&
	    oz_array_reserve(array, 2ULL * array->capacity + count + 15, item_size))
		return -ENOMEM;
	if (count)
		memcpy((char *)array->items + array->count * item_size, items, count * item_size);
	array->count += count;
	return 0;
}

static char *item_at(const struct oz_array *array, uint32_t index, size_t item_size)
{
	return (char *)array->items + index * item_size;
}

static uint32_t key_of(const void *item)
{
	return *(const uint32_t *)item;
}

/* In an array that is sorted by a 32-bit first member: how many items lie below @key. */
uint32_t oz_sorted_seek(const struct oz_array *array, uint32_t key, size_t item_size)
{
	uint32_t low = 0, high = array->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (key_of(item_at(array, middle, item_size)) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The item of such an array that has the key of @item, which is added if there is none; or NULL. */
void *oz_sorted_find_or_add(struct oz_array *array, const void *item, size_t item_size)
{
	uint32_t index = oz_sorted_seek(array, key_of(item), item_size);
	char *place;

	if (index < array->count && key_of(item_at(array, index, item_size)) == key_of(item))
		return item_at(array, index, item_size);
	if (oz_array_extend(array, item, 1, item_size))
		return NULL;

	place = item_at(array, index, item_size);
	memmove(place + item_size, place, (array->count - 1 - index) * item_size);
	return memcpy(place, item, item_size);
}
