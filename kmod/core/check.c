// SPDX-License-Identifier: GPL-2.0
/* Validation of arguments. Nothing here locks or changes anything. */
#include "check.h"

static int ozc_check_count(u32 count, u32 max_batch)
{
	if (!count)
		return -EINVAL;
	return count > max_batch ? -E2BIG : 0;
}

static bool ozc_is_terminated(const char name[OBJZONE_NAME_SIZE])
{
	return memchr(name, 0, OBJZONE_NAME_SIZE);
}

int ozc_check_batch(const struct objzone_batch *args, u32 max_batch)
{
	return args->reserved ? -EINVAL : ozc_check_count(args->count, max_batch);
}

int ozc_check_walk(const struct ozc_client *client, const struct objzone_walk *args, u32 max_batch)
{
	if (args->offset > client->zone->size)
		return -ERANGE;
	return ozc_check_count(args->count, max_batch);
}

/* For the commands on names, where @flags are those that the command knows. */
int ozc_check_entry(const struct objzone_entry *entry, u32 flags, bool may_wait)
{
	if (!ozc_is_terminated(entry->name))
		return -ENAMETOOLONG;
	if (entry->space > OBJZONE_MAX_SPACE || entry->flags & ~flags ||
	    (entry->deadline && !may_wait))
		return -EINVAL;
	return 0;
}

int ozc_check_bind(const struct objzone_bind *args)
{
	u32 flags = args->flags;

	if (!ozc_is_terminated(args->name))
		return -ENAMETOOLONG;
	if (args->reserved || flags & ~(OBJZONE_CREATE | OBJZONE_EXCL | OBJZONE_PRIVATE |
					OBJZONE_KEEP | OBJZONE_RDONLY | OBJZONE_COMMIT))
		return -EINVAL;
	if (flags & OBJZONE_RDONLY && flags != OBJZONE_RDONLY)
		return -EINVAL;
	if (flags & OBJZONE_EXCL && !(flags & OBJZONE_CREATE))
		return -EINVAL;
	if (flags & OBJZONE_PRIVATE && (flags & OBJZONE_KEEP || args->name[0]))
		return -EINVAL;
	if (!(flags & OBJZONE_PRIVATE) && (args->last_client || args->last_serial))
		return -EINVAL;
	if (args->size > OBJZONE_ZONE_MAX)
		return -EFBIG;
	return args->last_client >= OBJZONE_MAX_CLIENT ? -EOVERFLOW : 0;
}

int ozc_check_publish(const struct objzone_publish *args)
{
	if (!ozc_is_terminated(args->name))
		return -ENAMETOOLONG;
	return args->flags & ~OBJZONE_KEEP || args->reserved ? -EINVAL : 0;
}

int ozc_check_remove(const struct ozc_client *client, const struct objzone_name *args)
{
	if (!ozc_is_terminated(args->name))
		return -ENAMETOOLONG;
	return client->readonly ? -EROFS : 0;
}

int ozc_check_mint(const struct ozc_client *client, const struct objzone_mint *args)
{
	if (args->flags & ~OBJZONE_RDONLY || args->reserved)
		return -EINVAL;
	return client->readonly && !(args->flags & OBJZONE_RDONLY) ? -EROFS : 0;
}

/* Whether @handle is that of an aligned 32-bit word in the zone. */
static int ozc_check_word(const struct ozc_zone *zone, u32 handle)
{
	if (handle - 1 >= zone->size)
		return -ERANGE;
	return (handle - 1) % sizeof(u32) ? -EINVAL : 0;
}

int ozc_check_wait(const struct ozc_client *client, const struct objzone_wait *args)
{
	if (args->reserved)
		return -EINVAL;
	if (!args->handle)
		return 0;
	/* A reader that slept on a word could use up a wake-up that was meant for a writer. */
	return client->readonly ? -EROFS : ozc_check_word(client->zone, args->handle);
}

int ozc_check_wake(const struct ozc_client *client, const struct objzone_wake *args)
{
	if (!args->count || args->flags & ~OBJZONE_WAKE_GATE || args->reserved)
		return -EINVAL;
	return ozc_check_word(client->zone, args->handle);
}
