// SPDX-License-Identifier: MIT
/* Calls in the shape of libc's, which take and give pointers. */
#include "object/private.h"

static bool is_mapped(const struct oz_zone *zone)
{
	if (zone->address && !oz_is_fixed(zone))
		return !oz_result(oz_fail(-ENOTSUP, "this client has the zone away from its address, so a pointer would be wrong: use oz_alloc()"));
	return !zone->view || !oz_result(oz_fail(-ENOTSUP, "a view has no pointer that lasts: use oz_alloc()"));
}

/* Code that was written for malloc() knows one way to run out. */
static void *pointer_to(struct oz_zone *zone, oz_handle object)
{
	if (!object && (errno == ENOSPC || errno == EFBIG))
		oz_result(oz_fail(-ENOMEM, "%s", oz_last_error()));
	return oz_ptr(zone, object);
}

void *oz_malloc(struct oz_zone *zone, size_t size)
{
	return is_mapped(zone) ? pointer_to(zone, oz_alloc(zone, size, 0)) : NULL;
}

void *oz_calloc(struct oz_zone *zone, size_t count, size_t size)
{
	size_t total;

	return oz_malloc(zone, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *oz_memalign(struct oz_zone *zone, size_t alignment, size_t size)
{
	return is_mapped(zone) ? pointer_to(zone, oz_alloc_aligned(zone, size, alignment, 0)) : NULL;
}

void *oz_realloc_ptr(struct oz_zone *zone, void *ptr, size_t size)
{
	oz_handle object = oz_handle_of(zone, ptr);

	if (ptr && !object)
		return oz_result_ptr(ERR_PTR(oz_fail(-ERANGE, "cannot resize %p: it is not in the zone", ptr)));
	return is_mapped(zone) ? pointer_to(zone, oz_realloc(zone, object, size, 0)) : NULL;
}

char *oz_strdup(struct oz_zone *zone, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = oz_malloc(zone, size);

	return copy ? memcpy(copy, text, size) : NULL;
}
