/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checks that a platform calls itself: of a client's rights, of a count before the items
 * are copied in, and of the commands that the platform carries out. Sharing them makes
 * every platform refuse the same requests. Each returns 0 or a negative errno.
 */
#ifndef _OBJZONE_CORE_CHECK_H
#define _OBJZONE_CORE_CHECK_H

#include "client.h"

/*
 * The ABI numbers its commands in three groups: those for a client without a zone, those
 * for any client from INFO on, and those for writers from ALLOC on.
 */
static inline bool ozc_needs_zone(unsigned int cmd)
{
	return _IOC_NR(cmd) >= _IOC_NR(OBJZONE_IOC_INFO);
}

/* Whether @client may use the ioctl @cmd at all. This comes before any other check. */
static inline int ozc_check_rights(const struct ozc_client *client, unsigned int cmd)
{
	/* An attached client may have been passed to another user, who must see no other zone. */
	if (!ozc_needs_zone(cmd))
		return ozc_client_zone(client) ? -EISCONN : 0;
	return client->readonly && _IOC_NR(cmd) >= _IOC_NR(OBJZONE_IOC_ALLOC) ? -EROFS : 0;
}

/* For REFILL and FLUSH, where @flags are those that the command knows. */
static inline int ozc_check_bin(const struct objzone_bin *bin, u32 flags)
{
	if (!bin->count || bin->flags & ~flags || bin->length < OBJZONE_MIN_BLOCK ||
	    bin->length % OBJZONE_GRANULE)
		return -EINVAL;
	return bin->count > OBJZONE_MAX_BIN ? -E2BIG : 0;
}

int ozc_check_batch(const struct objzone_batch *args, u32 max_batch);
int ozc_check_walk(const struct ozc_client *client, const struct objzone_walk *args, u32 max_batch);
int ozc_check_entry(const struct objzone_entry *entry, u32 flags, bool may_wait);
int ozc_check_bind(const struct objzone_bind *args);
int ozc_check_publish(const struct objzone_publish *args);
int ozc_check_remove(const struct ozc_client *client, const struct objzone_name *args);
int ozc_check_mint(const struct ozc_client *client, const struct objzone_mint *args);
int ozc_check_wait(const struct ozc_client *client, const struct objzone_wait *args);
int ozc_check_wake(const struct ozc_client *client, const struct objzone_wake *args);

#endif /* _OBJZONE_CORE_CHECK_H */
