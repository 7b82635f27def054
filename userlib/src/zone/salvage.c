// SPDX-License-Identifier: MIT
/* Reading a zone whose keeper has died, from the ledger that it has left, so that it can be saved. */
#include <sys/param.h>

#include "zone/keeper.h"

/* A block that the keeper was making or releasing is no object, whatever its header has become. */
static int add_block(struct oz_zone *zone, struct oz_image *image, uint32_t start, uint32_t end)
{
	struct objzone_extent extent = { (start + 1) * OBJZONE_GRANULE + 1, (end - start) * OBJZONE_GRANULE };
	uint64_t changing = oz_ledger_of(zone)->changing;
	struct objzone_block block;

	if (start >= (uint32_t)changing && start < changing >> 32) {
		int ret = oz_image_describe(zone, &extent, &block);

		if (ret || block.status == OBJZONE_BLOCK_DAMAGED)
			return ret;
	}
	return oz_image_add_block(image, &extent);
}

static int read_blocks(struct oz_zone *zone, int fd, struct oz_image *image)
{
	uint32_t start = 0, granules = oz_ledger_of(zone)->high_water / OBJZONE_GRANULE;
	unsigned char bits[512];
	int ret = 0;

	for (uint32_t granule = 0; !ret && granule <= granules; granule++) {
		if (!(granule % (8 * sizeof(bits))))
			ret = oz_os_read_at(fd, bits, sizeof(bits), OZ_LEDGER_BLOCK_MAP + granule / 8);
		if (ret || (granule < granules && bits[granule / 8 % sizeof(bits)] >> granule % 8 & 1))
			continue;
		if (granule - start >= 2)
			ret = add_block(zone, image, start, granule);
		start = granule;
	}
	return ret;
}

static int read_names(const struct oz_zone *zone, int fd, struct oz_image *image)
{
	struct oz_name_record record;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < oz_ledger_of(zone)->name_records; i++) {
		ret = oz_os_read_at(fd, &record, sizeof(record), OZ_LEDGER_NAMES + (uint64_t)i * sizeof(record));
		if (!ret && record.ref)
			ret = oz_image_add_name(image, record.space, record.name, record.ref);
	}
	return ret;
}

/* Nothing changes the ledger any more, so it is read once. Threads that race here read the same. */
static struct oz_image *salvage(struct oz_zone *zone, struct oz_keeper *keeper)
{
	const struct oz_ledger *ledger = oz_ledger_of(zone);
	struct oz_image *image, *first = NULL;
	int ret, fd = oz_held_fd(zone, OZ_FD_LEDGER);

	image = oz_image_create(zone->size);
	ret = image ? read_blocks(zone, fd, image) ?: read_names(zone, fd, image) : -ENOMEM;
	if (!ret) {
		oz_image_finish(image, ledger->last_client, ledger->last_serial);
		if (atomic_compare_exchange_strong(&keeper->salvaged, &first, image))
			return image;
	}
	oz_image_destroy(image);
	return ret ? ERR_PTR(ret) : first;
}

int oz_salvage_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	struct oz_keeper *keeper = oz_keeper_of(zone);
	const struct oz_image *image;

	if (!zone->status)
		return -EHOSTDOWN;
	if (command == OBJZONE_IOC_INFO) {
		*(struct objzone_info *)arg = keeper->info;
		return 0;
	}
	if (!oz_image_answers(command))
		return -EHOSTDOWN;
	image = keeper->salvaged;
	image = image ?: salvage(zone, keeper);
	return IS_ERR(image) ? PTR_ERR(image) : oz_image_call(zone, image, command, arg);
}
