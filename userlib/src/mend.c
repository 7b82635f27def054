// SPDX-License-Identifier: MIT
/*
 * A process works from its own copies of the types, and would not notice that a stray
 * write has hit their records. A save must notice, and a repair can write them again.
 */
#include <stdlib.h>
#include <string.h>

#include "layout.h"

/* Returns 0 or a negative errno. @record is what has the type's name, if that is sound. */
static int compare_record(struct oz_zone *zone, const struct oz_layout *layout,
			  struct objzone_block *record)
{
	struct objzone_entry entry = oz_type_entry(layout->id);
	size_t size = oz_record_size(layout);
	void *wanted;
	int ret;

	ret = oz_device_call(zone, OBJZONE_IOC_NAME_FIND, &entry);
	if (!ret)
		ret = oz_object_read(zone, entry.handle, record);
	if (ret || record->size != size) {
		record->handle = 0;
		return !ret || ret == -ENOENT ? -EUCLEAN : ret;
	}

	wanted = malloc(size);
	if (!wanted)
		return -ENOMEM;
	oz_record_write(layout, layout->info.parent, wanted);
	ret = memcmp(wanted, oz_ptr(zone, record->handle), size) ? -EUCLEAN : 0;
	free(wanted);
	return ret;
}

/* Fail unless every type has a record, and it says what this process knows. */
int oz_types_verify(struct oz_zone *zone)
{
	const struct oz_layout *layout;
	struct objzone_block record;

	if (oz_types_update(zone))
		return -1;
	for (oz_type type = 1; (layout = oz_layout_known(zone, type)); type++) {
		int ret = compare_record(zone, layout, &record);

		if (ret == -EUCLEAN)
			return oz_fail(EUCLEAN,
				       "the record of type '%s' has been overwritten; oz_repair() writes it again",
				       layout->info.name);
		if (ret)
			return oz_fail_call(zone, -ret, "read the zone's types");
	}
	return 0;
}

/* Write again each damaged or released record of which this process has a copy. */
int oz_types_mend(struct oz_zone *zone)
{
	const struct oz_layout *layout;
	struct objzone_block record;

	for (oz_type type = 1; (layout = oz_layout_known(zone, type)); type++) {
		struct objzone_entry entry = oz_type_entry(type);
		int ret = compare_record(zone, layout, &record);

		if (!ret)
			continue;
		if (ret != -EUCLEAN || zone->flags & OZ_RDONLY)
			return oz_fail_call(zone, ret == -EUCLEAN ? EROFS : -ret, "repair the types");
		if (record.handle) {
			oz_record_write(layout, layout->info.parent, oz_ptr(zone, record.handle));
			continue;
		}
		oz_device_call(zone, OBJZONE_IOC_NAME_REMOVE, &entry);
		if (oz_type_append(zone, layout, type))
			return -1;
	}
	return 0;
}
