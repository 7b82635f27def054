// SPDX-License-Identifier: MIT
/* The library as the platform of kmod/core. kmod/core/platform.h has the contract. */
#include "zone/backend/local.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct oz_local *to_local(struct ozc_zone *core)
{
	return container_of(core, struct oz_local, core);
}

void *ozc_platform_map_page(struct ozc_zone *core, u32 index, bool create, void **pin)
{
	struct oz_local *local = to_local(core);
	u32 offset = index * OZC_PAGE_SIZE;
	struct oz_pin next = { 0 };
	void *page;

	if (likely(local->zone->mapping.base))
		return local->zone->mapping.base + offset;

	page = oz_do_pin(local->zone, offset + 1, OZC_PAGE_SIZE, &next);
	if (IS_ERR(page))
		return page;
	oz_unpin(&local->pin);
	local->pin = next;
	*pin = &local->pin;
	return page;
}

void ozc_platform_unpin(void *pin)
{
	oz_unpin(pin);
}

int ozc_platform_grow_map(struct ozc_zone *core, u32 end)
{
	struct oz_local *local = to_local(core);

	ozc_assert((size_t)ozc_fit_pages_for(end) * OZC_PAGE_SIZE <= local->map_bytes);

	return ozc_flat_map_grow(&core->fit, local->map, end);
}

/* The system's pages may be larger than the core's. */
int ozc_platform_punch(struct ozc_zone *core, u32 offset, u32 length)
{
	u32 page = (u32)oz_os_page_size();
	u32 start = (u32)oz_round_up(offset, page), end = (offset + length) / page * page;

	if (start < end)
		oz_os_release(to_local(core)->zone->mapping.base + start, end - start);
	return 0;
}

int ozc_platform_pid(const struct ozc_client *client)
{
	return oz_os_process_id();
}

/* There is no descriptor that anyone could poll. */
void ozc_platform_ring(struct ozc_client *client)
{
}
