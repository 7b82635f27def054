// SPDX-License-Identifier: MIT
/* Read-only zones in private memory, which are filled first and then sealed. */
#include <sys/param.h>

#include "zone/backend/local.h"

#define NAP_US 100U

/* An empty copy to fill. It reports @size, but has only its first @mapped bytes. Its pointers are for @address. */
struct oz_zone *oz_copy_create(uint32_t size, uint32_t mapped, uint64_t address)
{
	/* Filling it may free objects, and with no client there can be no caches. */
	struct oz_zone *zone = oz_zone_connect(&oz_copy_backend, -1, OZ_EXACT);

	if (IS_ERR(zone))
		return zone;
	zone->size = mapped;
	zone->address = address;
	zone->flags |= address ? OZ_ANYWHERE : 0;
	zone->backend_state = oz_local_create(zone, &(struct objzone_bind){ .size = size }, true);
	if (!zone->backend_state)
		return oz_zone_or_close(zone, oz_fail_errno(-ENOMEM, "copy a zone"));
	return oz_zone_or_close(zone, oz_zone_map(zone, 0));
}

/* Keep a copy from being refilled, as while another thread saves it. Returns it, or NULL for any other zone. */
struct oz_zone *oz_copy_read_begin(struct oz_zone *zone)
{
	if (oz_zone_has_clients(zone))
		return NULL;
	for (int32_t seen = 0; !atomic_compare_exchange_weak(&zone->readers, &seen, seen + 1); seen = MAX(seen, 0)) {
		if (seen < 0)
			oz_os_sleep_us(NAP_US);
	}
	oz_checker_order(zone);
	return zone;
}

void oz_copy_read_end(struct oz_zone **copy)
{
	if (!*copy)
		return;
	oz_checker_order(*copy);
	(*copy)->readers--;
	*copy = NULL;
}

/* Returns false if it still has readers at the @deadline. Otherwise the caller ends with a count of 0. */
bool oz_copy_refill_begin(struct oz_zone *copy, uint64_t deadline)
{
	while (!atomic_compare_exchange_strong(&copy->readers, &(int32_t){ 0 }, -1)) {
		if (oz_os_now_ns() >= deadline)
			return false;
		oz_os_sleep_us(NAP_US);
	}
	oz_checker_order(copy);
	return true;
}

/* Add a name whose object may come later, or never. No other thread knows of the copy yet. */
int oz_copy_add_name(struct oz_zone *copy, const struct objzone_entry *entry)
{
	struct oz_local *local = copy->backend_state;

	return ozc_name_adopt(&local->core, entry, 0) ? oz_fail_errno(-ENOMEM, "copy a zone") : 0;
}

void oz_copy_forget_names(struct oz_zone *copy)
{
	struct oz_local *local = copy->backend_state;

	ozc_names_destroy(&local->core.names);
}

static int protect(struct oz_zone *zone)
{
	int ret = oz_os_protect(zone->mapping.base, zone->mapping.size, OZ_OS_READ);
	struct oz_local *local = zone->backend_state;

	local->client.readonly = true;
	zone->flags = (zone->flags & ~OZ_EXACT) | OZ_RDONLY;
	return ret ? oz_fail_errno(ret, "make the zone read-only") : 0;
}

/* Give @copy an empty core and mapping of @mapped bytes. After a failure it is as it was. */
int oz_copy_enlarge(struct oz_zone *copy, uint32_t mapped)
{
	struct oz_local *old = copy->backend_state;
	struct oz_zone *larger = oz_copy_create(old->core.size, mapped, copy->address);
	struct oz_local *new;
	struct oz_mapping mapping;

	if (IS_ERR(larger))
		return PTR_ERR(larger);

	new = larger->backend_state;
	new->zone = copy;
	new->id = old->id;
	old->zone = larger;
	copy->backend_state = new;
	larger->backend_state = old;

	oz_placement_remove(copy);
	oz_placement_take(copy, larger);
	mapping = copy->mapping;
	copy->mapping = larger->mapping;
	larger->mapping = mapping;
	copy->size = mapped;
	copy->block_map = larger->block_map;
	copy->block_map_bytes = larger->block_map_bytes;
	oz_close(larger);
	return 0;
}

/* The size of a zone; or for a copy, which maps less, that of its original. */
uint32_t oz_reported_size(const struct oz_zone *zone)
{
	return oz_zone_has_clients(zone) ? zone->size : ((const struct oz_local *)zone->backend_state)->core.size;
}

/* Make a copy writable again, until the next oz_copy_seal(). */
int oz_copy_unseal(struct oz_zone *copy)
{
	int ret = oz_os_protect(copy->mapping.base, copy->mapping.size, OZ_OS_WRITE);

	if (ret)
		return oz_fail_errno(ret, "make the snapshot writable");

	((struct oz_local *)copy->backend_state)->client.readonly = false;
	copy->flags = (copy->flags & ~OZ_RDONLY) | OZ_EXACT;
	return 0;
}

/* The copy is full. It goes on from these counters of its original. */
int oz_copy_seal(struct oz_zone *copy, uint32_t last_client, uint32_t last_serial)
{
	struct oz_local *local = copy->backend_state;

	local->core.last_active = last_client;
	local->core.next_serial = last_serial + 1;
	return protect(copy);
}

/* As on the other back ends, the client that has loaded a zone ends, and a reader takes over. */
int oz_local_seal(struct oz_zone *zone)
{
	struct oz_local *local = zone->backend_state;
	int ret;

	oz_layers_close(zone);
	oz_layers_destroy(zone);
	zone->common_tally = NULL;
	while (ozc_client_detach(&local->client) == -EAGAIN)
		;
	local->client = (struct ozc_client){
		.width = local->client.width,
		.readonly = true,
		.has_protocol = true,
	};
	ret = ozc_client_attach(&local->client, &local->core);
	if (ret)
		return oz_fail_call(NULL, ret, "open the zone");

	zone->client = local->client.owner.id;
	zone->cache_offset = 0;
	zone->holder_offset = 0;
	zone->serial = oz_process_next_serial();
	zone->registered_id = 0;
	zone->is_registered = false;
	zone->is_debug = false;
	oz_marks_destroy(zone);
	ret = protect(zone);
	oz_placement_remove(zone);
	if (!ret && oz_placement_add(zone))
		ret = oz_fail_errno(-ENOMEM, "open the zone");
	return ret;
}
