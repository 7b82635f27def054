// SPDX-License-Identifier: MIT
/*
 * A process works from its own copies of types and symbols, and would not notice that a
 * stray write has hit their records. A save must notice, and a repair can write them again.
 */
#include <stdlib.h>
#include <string.h>

#include "type/registry.h"

/* Quiet. Sets @text to what follows the record's state, if the record has the right size. */
static int compare_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id,
			  const void *item, void **text, struct oz_pin *pin)
{
	size_t size = kind->size(item);
	struct objzone_block record;
	void *wanted;
	int ret;

	*text = NULL;
	ret = oz_registry_record_read(zone, kind, id, &record);
	if (ret || record.size != kind->state_size + size)
		return !ret || ret == -ENOENT ? -EUCLEAN : ret;
	*text = oz_pin(zone, record.handle + kind->state_size, size, pin);
	if (!*text)
		return -errno;

	wanted = malloc(size);
	if (!wanted)
		return -ENOMEM;
	kind->write(item, wanted);
	ret = memcmp(wanted, *text, size) ? -EUCLEAN : 0;
	free(wanted);
	return ret;
}

/* Fail unless every item has a record that says what this process knows. Returns how many there are. */
int oz_registry_verify(struct oz_zone *zone, const struct oz_registry_kind *kind)
{
	int count = oz_registry_update(zone, kind);

	for (int id = 1; id <= count; id++) {
		const void *item = oz_registry_known(oz_layer_peek(zone, kind->layer.id), (uint32_t)id);
		OZ_SCOPED_PIN(pin);
		void *text;
		int ret = compare_record(zone, kind, (uint32_t)id, item, &text, &pin);

		if (ret == -EUCLEAN)
			return oz_fail(ret, "the record of %s '%s' has been overwritten; oz_repair() writes it again",
				       kind->noun, oz_item_name(item));
		if (ret)
			return oz_fail_call(zone, ret, "read the zone's records");
	}
	return count;
}

/* Write again each damaged or released record of which this process has a copy. */
int oz_registry_repair(struct oz_zone *zone, const struct oz_registry_kind *kind)
{
	const struct oz_registry *registry = oz_layer_peek(zone, kind->layer.id);
	const void *item;

	for (uint32_t id = 1; (item = oz_registry_known(registry, id)); id++) {
		OZ_SCOPED_PIN(pin);
		void *text;
		int ret = compare_record(zone, kind, id, item, &text, &pin);

		if (!ret)
			continue;
		if (ret != -EUCLEAN || zone->flags & OZ_RDONLY)
			return oz_fail_call(zone, ret == -EUCLEAN ? -EROFS : ret, "repair a record");
		if (text) {
			kind->write(item, text);
			continue;
		}
		/* The name is replaced in one step. Were it removed first, a new item could take the number. */
		ret = oz_registry_append(zone, kind, item, id, OBJZONE_NAME_MEND);
		if (ret)
			return ret;
	}
	return 0;
}
