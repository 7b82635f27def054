// SPDX-License-Identifier: MIT
/* Apart from type.c, so that a program that uses types need not link zlib. */
#include <stdlib.h>
#include <zlib.h>

#include "type/private.h"

/* The sum of the CRCs of the records, each with its parent's CRC in place of its number. */
int64_t oz_schema_checksum(struct oz_zone *zone)
{
	uint32_t count, sum = 0, *crcs;
	oz_type type;

	if (oz_log_update(zone, &zone->types))
		return -1;
	count = zone->types.count;
	crcs = calloc(count + 1, sizeof(*crcs));

	for (type = 1; crcs && type <= count; type++) {
		const struct oz_layout *layout = oz_layout_known(zone, type);
		size_t size = oz_record_size(layout);
		void *record = malloc(size);

		if (!record)
			break;
		oz_record_write(layout, crcs[layout->info.parent], record);
		crcs[type] = (uint32_t)crc32_z(0, record, size);
		sum += crcs[type];
		free(record);
	}
	free(crcs);
	return type > count ? (int64_t)sum : oz_fail_call(zone, ENOMEM, "sum up the types");
}
