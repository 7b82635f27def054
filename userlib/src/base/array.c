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

/* Append @count items, at least one. After a failure the array is as it was. */
int oz_array_extend(struct oz_array *array, const void *items, uint32_t count, size_t item_size)
{
	if (count > array->capacity - array->count &&
	    oz_array_reserve(array, 2ULL * array->capacity + count + 15, item_size))
		return -ENOMEM;
	memcpy((char *)array->items + array->count * item_size, items, count * item_size);
	array->count += count;
	return 0;
}
