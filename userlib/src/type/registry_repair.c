// SPDX-License-Identifier: MIT
/*
 * A process works from its own copies of types and symbols, and would not notice that a
 * stray write has hit their records. A save must notice, and a repair can write them again.
 */
#include <stdlib.h>
#include <string.h>

#include "type/registry.h"

/* Returns 0 or a negative errno. Sets @text to what follows the record's state, if it fits. */
static int compare_record(struct oz_zone *zone, const struct oz_log *log, uint32_t id, void **text,
			  struct oz_pin *pin)
{
	const struct oz_log_kind *kind = log->kind;
	const void *item = oz_log_known(log, id);
	size_t size = kind->size(item);
	struct objzone_block record;
	void *wanted;
	int ret;

	*text = NULL;
	ret = oz_log_record_read(zone, log, id, &record);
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

static int verify(struct oz_zone *zone, struct oz_log *log)
{
	if (oz_log_update(zone, log))
		return -1;
	for (uint32_t id = 1; id <= log->count; id++) {
		OZ_SCOPED_PIN(pin);
		void *text;
		int ret = compare_record(zone, log, id, &text, &pin);

		if (ret == -EUCLEAN)
			return oz_fail(EUCLEAN,
				       "the record of %s '%s' has been overwritten; oz_repair() writes it again",
				       log->kind->noun, oz_item_name(oz_log_known(log, id)));
		if (ret)
			return oz_fail_call(zone, -ret, "read the zone's records");
	}
	return 0;
}

/* Fail unless every type and symbol has a record, and it says what this process knows. */
int oz_logs_verify(struct oz_zone *zone)
{
	return verify(zone, &zone->types) ?: verify(zone, &zone->symbols);
}

static int mend(struct oz_zone *zone, const struct oz_log *log)
{
	for (uint32_t id = 1; id <= log->count; id++) {
		OZ_SCOPED_PIN(pin);
		void *text;
		int ret = compare_record(zone, log, id, &text, &pin);

		if (!ret)
			continue;
		if (ret != -EUCLEAN || zone->flags & OZ_RDONLY)
			return oz_fail_call(zone, ret == -EUCLEAN ? EROFS : -ret, "repair a record");
		if (text) {
			log->kind->write(oz_log_known(log, id), text);
			continue;
		}
		/* In one step, or the log would seem to end here, and another could take the number. */
		if (oz_log_append(zone, log, oz_log_known(log, id), id, OBJZONE_NAME_MEND))
			return -1;
	}
	return 0;
}

/* Write again each damaged or released record of which this process has a copy. */
int oz_logs_mend(struct oz_zone *zone)
{
	return mend(zone, &zone->types) ?: mend(zone, &zone->symbols);
}
