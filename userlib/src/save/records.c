// SPDX-License-Identifier: MIT
/* The records of types and symbols, on their way into and out of saves and copies. */
#include "save/private.h"

/* By enum oz_registry_id, which is also the order in which they have to be added. */
static const struct oz_registry_kind *const kinds[] = { &oz_type_kind, &oz_amendment_kind, &oz_symbol_kind };

/* Have this process know all that the zone has. Each amendment that it then knows has its type. */
int oz_records_read(struct oz_zone *zone)
{
	int ret = oz_registry_update(zone, &oz_type_kind);

	return MIN(ret < 0 ? ret : oz_registry_update(zone, &oz_symbol_kind), 0);
}

/* Another thread may read further records meanwhile, so amendments are counted before their types. */
static void count_records(const struct oz_zone *zone, uint32_t counts[ARRAY_SIZE(kinds)])
{
	for (size_t registry = ARRAY_SIZE(kinds); registry--;)
		counts[registry] = oz_registry_count(zone, kinds[registry]);
}

static const void *item_of(const struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id)
{
	return oz_registry_known(oz_layer_peek(zone, kind->layer.id), id);
}

static void print_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id, struct oz_buffer *out)
{
	const void *item = item_of(zone, kind, id);
	size_t size = kind->size(item);
	void *rest OZ_CLEANUP(oz_free_memory) = malloc(size);

	out->has_failed |= !rest;
	if (!rest)
		return;

	kind->write(item, rest);
	oz_buffer_add(out, &(struct oz_save_record){ kind->id, (uint32_t)(kind->state_size + size) },
		      sizeof(struct oz_save_record));
	oz_buffer_add(out, oz_registry_state(zone, kind, id), kind->state_size);
	oz_buffer_add(out, rest, size);
}

/* Write them as a save has them, from this process's own copies. Returns how many. */
int oz_records_print(struct oz_zone *zone, struct oz_buffer *out)
{
	uint32_t counts[ARRAY_SIZE(kinds)], total = 0;
	int ret = oz_records_read(zone);

	if (ret)
		return ret;

	count_records(zone, counts);
	for (size_t registry = 0; registry < ARRAY_SIZE(kinds); total += counts[registry++]) {
		for (uint32_t id = 1; id <= counts[registry]; id++)
			print_record(zone, kinds[registry], id, out);
	}
	return out->has_failed ? oz_fail_errno(-ENOMEM, "list the zone's types") : (int)total;
}

static int copy_registry(struct oz_zone *copy, struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t count)
{
	for (uint32_t id = oz_registry_count(copy, kind) + 1; id <= count; id++) {
		int ret = oz_registry_read(copy, kind);

		if (ret >= 0)
			ret = oz_registry_append(copy, kind, item_of(zone, kind, id), id);
		if (ret >= 0)
			ret = oz_registry_read(copy, kind);
		if (ret < 0)
			return ret;
	}

	for (uint32_t id = 1; kind->state_size && id <= count; id++)
		memcpy(oz_registry_state(copy, kind, id), oz_registry_state(zone, kind, id), kind->state_size);
	return 0;
}

/* Give a @copy those of its original's records that this process has read, and that the copy lacks. */
int oz_records_copy(struct oz_zone *copy, struct oz_zone *zone)
{
	uint32_t counts[ARRAY_SIZE(kinds)];
	int ret = 0;

	OZ_UNCHECKED;

	count_records(zone, counts);
	for (size_t registry = 0; !ret && registry < ARRAY_SIZE(kinds); registry++)
		ret = copy_registry(copy, zone, kinds[registry], counts[registry]);
	return ret;
}

/* Add the next record of a save. One that makes no sense gives -EUCLEAN. */
int oz_record_load(struct oz_zone *zone, uint32_t registry, const void *bytes, uint32_t size)
{
	int ret;

	if (registry >= ARRAY_SIZE(kinds))
		return oz_fail(-EUCLEAN, "a record is of no known kind");
	ret = oz_registry_load(zone, kinds[registry], bytes, size);
	return ret == -EDQUOT ? oz_fail(-EUCLEAN, "it has too many records") : ret;
}

static int order_by_handle(const void *handle, const void *record)
{
	oz_handle sought = *(const oz_handle *)handle, found = ((const struct oz_old_record *)record)->handle;

	return (sought > found) - (sought < found);
}

static int order_by_item(const void *a, const void *b)
{
	const struct oz_old_record *one = a, *other = b;

	if (one->registry != other->registry)
		return one->registry < other->registry ? -1 : 1;
	return (one->id > other->id) - (one->id < other->id);
}

/* Note which item @entry makes one of the @records, which are by handle. Returns whether it names one. */
bool oz_old_record_name(struct oz_array *records, const struct objzone_entry *entry)
{
	struct oz_old_record *record = NULL;
	uint64_t id = strtoull(entry->name, NULL, 10);

	if (records->count)
		record = bsearch(&entry->handle, records->items, records->count, sizeof(*record), order_by_handle);
	if (!record || record->id || *entry->name == '0' || entry->name[strspn(entry->name, "0123456789")] || id > UINT32_MAX)
		return false;

	record->registry = entry->space == OBJZONE_SPACE_TYPES ? OZ_TYPES : OZ_SYMBOLS;
	record->id = (uint32_t)id;
	return true;
}

/* Add those that have names. Gives -ENOENT if their numbers have a gap. */
int oz_old_records_load(struct oz_zone *zone, struct oz_array *records)
{
	const struct oz_old_record *record = records->items;
	int ret = 0;

	if (records->count)
		qsort(records->items, records->count, sizeof(*record), order_by_item);
	for (uint32_t left = records->count; !ret && left; left--, record++) {
		if (record->id && record->id != oz_registry_count(zone, kinds[record->registry]) + 1)
			return oz_fail(-ENOENT, "a record is missing");
		ret = record->id ? oz_record_load(zone, record->registry, record->bytes, record->size) : 0;
	}
	return ret;
}

void oz_old_records_destroy(const struct oz_array *records)
{
	for (uint32_t i = 0; i < records->count; i++)
		free(((struct oz_old_record *)records->items)[i].bytes);
	free(records->items);
}
