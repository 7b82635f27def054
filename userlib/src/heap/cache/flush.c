// SPDX-License-Identifier: MIT
/* Giving blocks back. A keeper sends no reply to that, so it costs no round trip. */
#include <sys/param.h>

#include "heap/cache/cache.h"

/* The back end passes over any that this client no longer caches. */
int oz_blocks_flush(struct oz_zone *zone, const oz_handle *handles, uint32_t count)
{
	for (uint32_t done = 0; done < count; done += OBJZONE_MAX_FLUSH) {
		struct objzone_batch batch = {
			.items = (uintptr_t)(handles + done),
			.count = MIN(count - done, OBJZONE_MAX_FLUSH),
		};
		int ret = oz_backend_call(zone, OBJZONE_IOC_FLUSH, &batch);

		if (ret < 0)
			return ret;
	}
	return 0;
}

/* Give back a block that this client holds with @tag. One whose header is damaged is left for oz_repair(). */
void oz_held_release(struct oz_zone *zone, struct objzone_extent block, uint32_t tag)
{
	uint64_t held = objzone_word(OBJZONE_STATE_HELD, zone->client, tag);

	if (atomic_compare_exchange_strong(&oz_header(zone, block.handle)->word.whole, &held,
					   objzone_cached_word(zone->client, block.length)))
		oz_blocks_flush(zone, &block.handle, 1);
}
