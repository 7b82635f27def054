// SPDX-License-Identifier: MIT
/*
 * A process works from its own copies of types and symbols, and would not notice that a
 * stray write has hit their records. A save must notice, and a repair can write them again.
 */
#include <stdlib.h>
#include <string.h>

#include "type/registry.h"

/*
 * Returns 1 if the record is damaged or gone. Sets @text to what follows its state, if it has the
 * right size.
 */
static int compare_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id,
			  const void *item, void **text, struct oz_pin *pin)
{
	void *wanted OZ_CLEANUP(oz_free_memory) = NULL;
	size_t size = kind->size(item);
	struct objzone_block record;
	int ret = oz_cmd_find_record(zone, kind, id, &record);

	*text = NULL;
	if (ret == -ENOENT || ret == -EUCLEAN || (!ret && record.size != kind->state_size + size))
		return 1;
	if (ret)
		return oz_fail_call(zone, ret, "read the zone's records");
	*text = oz_do_pin(zone, record.handle + kind->state_size, size, pin);
	if (IS_ERR(*text))
		return PTR_ERR(*text);

	wanted = malloc(size);
	if (!wanted)
		return oz_fail_errno(-ENOMEM, "read the zone's records");
	kind->write(item, wanted);
	return memcmp(wanted, *text, size) != 0;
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

		if (ret < 0)
			return ret;
		if (ret)
			return oz_fail(-EUCLEAN,
				       "the record of %s '%s' has been overwritten; oz_repair() writes it again",
				       kind->noun, oz_item_name(item));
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

		if (ret < 0)
			return ret;
		if (!ret)
			continue;
		if (zone->flags & OZ_RDONLY)
			return oz_fail_call(zone, -EROFS, "repair a record");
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
