// SPDX-License-Identifier: MIT
/* The schema's checksum. It is here and not with the types, so that a program that uses types need not link zlib. */
#include <stdlib.h>
#include <zlib.h>

#include "type/private.h"

/* The sum of the CRCs of the records, each with other types' CRCs in place of their numbers. */
int64_t oz_schema_checksum(struct oz_zone *zone)
{
	int count = oz_result(oz_registry_update(zone, &oz_type_kind));
	uint32_t sum = 0, *crcs;
	oz_type type;

	if (count < 0)
		return -1;
	crcs = calloc((size_t)count + 1, sizeof(*crcs));

	for (type = 1; crcs && type <= (oz_type)count; type++) {
		const struct oz_layout *layout = oz_layout_known(zone, type);
		size_t size = oz_record_size(layout);
		void *record = malloc(size);

		if (!record)
			break;
		oz_record_write(layout, crcs, record);
		crcs[type] = (uint32_t)crc32_z(0, record, size);
		sum += crcs[type];
		free(record);
	}
	free(crcs);
	return type > (oz_type)count ? (int64_t)sum : oz_result(oz_fail_call(zone, -ENOMEM, "sum up the types"));
}
