// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Validation of arguments. Nothing here locks or changes anything. */
#include "check.h"

static bool ozc_is_terminated(const char name[OBJZONE_NAME_SIZE])
{
	return memchr(name, 0, OBJZONE_NAME_SIZE);
}

int ozc_check_bind(const struct ozc_client *client, const union ozc_arguments *args)
{
	const struct objzone_bind *bind = &args->bind;
	u32 flags = bind->flags;

	if (!ozc_is_terminated(bind->name))
		return -ENAMETOOLONG;
	if (flags & ~(OBJZONE_CREATE | OBJZONE_EXCL | OBJZONE_PRIVATE | OBJZONE_KEEP |
		      OBJZONE_RDONLY | OBJZONE_COMMIT))
		return -EINVAL;
	if (flags & OBJZONE_RDONLY && flags != OBJZONE_RDONLY)
		return -EINVAL;
	if (flags & OBJZONE_EXCL && !(flags & OBJZONE_CREATE))
		return -EINVAL;
	if (flags & OBJZONE_PRIVATE && (flags & OBJZONE_KEEP || bind->name[0]))
		return -EINVAL;
	if (!(flags & OBJZONE_PRIVATE) && (bind->last_client || bind->last_serial))
		return -EINVAL;
	if (bind->size > OBJZONE_ZONE_MAX)
		return -EFBIG;
	return bind->last_client >= OBJZONE_MAX_CLIENT ? -EOVERFLOW : 0;
}

int ozc_check_publish(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (!ozc_is_terminated(args->publish.name))
		return -ENAMETOOLONG;
	return args->publish.flags & ~OBJZONE_KEEP || args->publish.reserved ? -EINVAL : 0;
}

int ozc_check_remove(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (!ozc_is_terminated(args->name.name))
		return -ENAMETOOLONG;
	return client->readonly ? -EROFS : 0;
}

int ozc_check_mint(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (args->mint.flags & ~OBJZONE_RDONLY || args->mint.reserved)
		return -EINVAL;
	return client->readonly && !(args->mint.flags & OBJZONE_RDONLY) ? -EROFS : 0;
}

int ozc_check_batch(const struct ozc_client *client, const union ozc_arguments *args)
{
	return args->batch.reserved ? -EINVAL : 0;
}

int ozc_check_walk(const struct ozc_client *client, const union ozc_arguments *args)
{
	return args->walk.offset > client->zone->size ? -ERANGE : 0;
}

int ozc_check_refill(const struct ozc_client *client, const union ozc_arguments *args)
{
	u32 i;

	for (i = 0; i < OBJZONE_MAX_WANTS; i++) {
		const struct objzone_want *want = &args->refill.wants[i];
		u32 length = want->granules * OBJZONE_GRANULE;

		if (want->count && (length < OBJZONE_MIN_BLOCK || length > OBJZONE_SMALL_BLOCK))
			return -EINVAL;
	}
	return 0;
}

static int ozc_check_entry(const struct objzone_entry *entry, u32 known_flags, bool may_wait)
{
	if (!ozc_is_terminated(entry->name))
		return -ENAMETOOLONG;
	if (entry->space > OBJZONE_MAX_SPACE || entry->flags & ~known_flags)
		return -EINVAL;
	return entry->deadline && !may_wait ? -EINVAL : 0;
}

int ozc_check_name(const struct ozc_client *client, const union ozc_arguments *args)
{
	return ozc_check_entry(&args->entry, 0, false);
}

int ozc_check_name_find(const struct ozc_client *client, const union ozc_arguments *args)
{
	return ozc_check_entry(&args->entry, 0, true);
}

int ozc_check_name_add(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (!args->entry.name[0])
		return -EINVAL;
	return ozc_check_entry(&args->entry, OBJZONE_NAME_DISOWN | OBJZONE_NAME_MEND, false);
}

int ozc_check_names(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (!ozc_is_terminated(args->names.name))
		return -ENAMETOOLONG;
	return args->names.space > OBJZONE_MAX_SPACE || args->names.reserved ? -EINVAL : 0;
}

/* Whether @handle is that of an aligned 32-bit word in the zone or in its annex. */
static int ozc_check_word(const struct ozc_client *client, u32 handle)
{
	if (objzone_is_in_annex(handle) && READ_ONCE(client->has_protocol))
		return handle < OBJZONE_ANNEX_SIZE ? 0 : -ERANGE;
	if (handle - 1 >= client->zone->size)
		return -ERANGE;
	return (handle - 1) % sizeof(u32) ? -EINVAL : 0;
}

int ozc_check_wait(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (args->wait.reserved)
		return -EINVAL;
	if (!args->wait.handle)
		return 0;
	/* A reader that slept on a word could use up a wake-up that was meant for a writer. */
	return client->readonly ? -EROFS : ozc_check_word(client, args->wait.handle);
}

int ozc_check_wake(const struct ozc_client *client, const union ozc_arguments *args)
{
	if (!args->wake.count || args->wake.flags & ~OBJZONE_WAKE_GATE || args->wake.reserved)
		return -EINVAL;
	return ozc_check_word(client, args->wake.handle);
}
