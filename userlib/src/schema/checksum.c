// SPDX-License-Identifier: MIT
/* The schema's checksum. It is a file of its own, so that a program that uses types need not link zlib. */
#include <stdlib.h>

#include "type/private.h"

/* Bit-fields and unions are part of a layout, though its least record has no room for them. */
static void print_overlaps(struct oz_buffer *out, const struct oz_layout *layout)
{
	for (uint32_t i = 0; layout->has_overlaps && i < layout->info.field_count; i++) {
		const struct oz_field *field = &layout->fields[i];
		const struct oz_detail *detail = oz_detail_or_none(field->detail);

		oz_buffer_printf(out, "%u@%u", detail->bit_width, detail->bit_shift);
		for (uint32_t j = 0; oz_field_is_case(field) && j < field->choice->count; j++)
			oz_buffer_printf(out, " %u=%llx", (uint32_t)(field->choice->tag - layout->fields),
					 (unsigned long long)field->choice->values[j]);
		oz_buffer_add(out, "", 1);
	}
}

/*
 * The sum of the CRCs of the least records, each with other types' CRCs in place of their numbers.
 * An implicit type counts only through those that hold it, since parsing a kind can add one.
 */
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
		OZ_SCOPED_BUFFER(record);

		oz_record_print_least(&record, layout, crcs);
		print_overlaps(&record, layout);
		if (record.has_failed)
			break;
		crcs[type] = oz_crc(0, record.bytes.items, record.bytes.count);
		sum += layout->purpose ? 0 : crcs[type];
	}
	free(crcs);
	return type > (oz_type)count ? (int64_t)sum : oz_result(oz_fail_call(zone, -ENOMEM, "sum up the types"));
}
