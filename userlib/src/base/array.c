// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "base/private.h"

/* Append @count items, at least one. After a failure the array is as it was. */
int oz_array_extend(struct oz_array *array, const void *items, uint32_t count, size_t item_size)
{
	if (count > array->capacity - array->count) {
		uint64_t capacity = 2ULL * array->capacity + count + 15;
		void *grown = capacity > UINT32_MAX ? NULL : reallocarray(array->items, (size_t)capacity, item_size);

		if (!grown)
			return -ENOMEM;
		array->items = grown;
		array->capacity = (uint32_t)capacity;
	}
	memcpy((char *)array->items + array->count * item_size, items, count * item_size);
	array->count += count;
	return 0;
}
