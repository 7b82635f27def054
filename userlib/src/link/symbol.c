// SPDX-License-Identifier: MIT
/* The log of symbols, what each is bound to, and the link step. */
#include <stdio.h>
#include <stdlib.h>

#include "link/private.h"
#include "sync/private.h"

/* How many missing symbols one message names. */
#define MOST_NAMED 16

/* Returns an item to free, or NULL. */
static struct oz_link_item *item_create(const char *name, const char *signature)
{
	char checked[OBJZONE_NAME_SIZE];
	struct oz_link_item *item;

	if (oz_name_copy(checked, name, "a symbol"))
		return NULL;
	item = calloc(1, sizeof(*item) + strlen(name) + 1 + OZ_SIGNATURE_SIZE);
	if (!item) {
		oz_fail_call(NULL, ENOMEM, "describe a symbol");
		return NULL;
	}

	item->info.name = item->text;
	item->info.value.name = item->text;
	if (!oz_signature_parse(signature, &item->info, item->args, stpcpy(item->text, name) + 1))
		return item;
	oz_fail(errno, "the signature of '%s' is wrong: %s", name, oz_last_error());
	free(item);
	return NULL;
}

static size_t text_size(const void *item)
{
	const struct oz_symbol_info *info = item;

	return strlen(info->name) + 1 + strlen(info->signature) + 1;
}

static void write_text(const void *item, void *record)
{
	memcpy(record, ((const struct oz_link_item *)item)->text, text_size(item));
}

static void *read_text(const struct oz_zone *zone, uint32_t id, const void *record, size_t size)
{
	char text[OBJZONE_NAME_SIZE + OZ_SIGNATURE_SIZE + 2] = "";
	struct oz_link_item *item;

	(void)zone;
	if (size > sizeof(text) - 2) {
		oz_fail(EUCLEAN, "no record has %zu bytes", size);
		return NULL;
	}
	memcpy(text, record, size);
	item = item_create(text, text + strlen(text) + 1);
	if (item)
		item->info.symbol = id;
	return item;
}

const struct oz_log_kind oz_symbol_kind = {
	.noun = "symbol",
	.space = OBJZONE_SPACE_SYMBOLS,
	.record_type = OZ_TYPE_SYMBOL,
	.most = OZ_SYMBOL_MAX,
	.state_size = sizeof(struct oz_binding),
	.size = text_size,
	.write = write_text,
	.read = read_text,
};

struct oz_link_item *oz_symbol_get(struct oz_zone *zone, oz_symbol symbol)
{
	return oz_log_get(zone, &zone->symbols, symbol);
}

struct oz_link_item *oz_symbol_find(struct oz_zone *zone, const char *name)
{
	char checked[OBJZONE_NAME_SIZE];

	return oz_name_copy(checked, name, "a symbol") ? NULL : oz_log_find(zone, &zone->symbols, name);
}

/* Add a symbol to the zone, or confirm that it has the same one. */
struct oz_link_item *oz_symbol_add(struct oz_zone *zone, const char *name, const char *signature)
{
	struct oz_link_item *ours = item_create(name, signature);
	struct oz_link_item *theirs = ours ? oz_log_add(zone, &zone->symbols, ours) : NULL;

	if (theirs && strcmp(theirs->info.signature, ours->info.signature) != 0) {
		oz_fail(EPROTOTYPE, "symbol '%s' is %s here, and %s in the zone", name,
			ours->info.signature, theirs->info.signature);
		theirs = NULL;
	}
	free(ours);
	return theirs;
}

/* Checked at each use, because a repair can move a record. */
struct oz_binding *oz_binding_of(struct oz_zone *zone, struct oz_link_item *item, struct oz_pin *pin)
{
	oz_ref ref = atomic_load_explicit(&item->record, memory_order_relaxed);
	struct objzone_block record;
	int ret;

	if (likely(ref && !oz_ref_read(zone, ref, &record)))
		return oz_pin(zone, (oz_handle)ref, sizeof(struct oz_binding), pin);

	ret = oz_log_record_read(zone, &zone->symbols, item->info.symbol, &record);
	if (!ret) {
		item->record = oz_ref_to(&record);
		return oz_pin(zone, record.handle, sizeof(struct oz_binding), pin);
	}
	if (ret == -EUCLEAN || ret == -ENOENT)
		oz_fail(EUCLEAN, "the record of symbol '%s' has been overwritten; see oz_repair()",
			item->info.name);
	else
		oz_fail_call(zone, -ret, "read a symbol");
	return NULL;
}

bool oz_variable_fits(const struct oz_field *value, oz_handle variable,
		      const struct objzone_block *object)
{
	return object->type < OZ_TYPE_LIBRARY && variable >= object->handle &&
	       variable - object->handle + (uint64_t)value->size * (value->count ?: 1) <= object->size;
}

/* Judges the two halves of a binding, as the caller has read them. */
bool oz_binding_holds(struct oz_zone *zone, const struct oz_link_item *item, uint64_t word, oz_ref ref)
{
	struct objzone_block object;

	if (!(uint32_t)word || !zone->anchor || !oz_client_is_alive(zone, (uint32_t)(word >> 32)))
		return false;
	return !item->info.is_variable || (!oz_ref_read(zone, ref, &object) &&
					   oz_variable_fits(&item->info.value, (oz_handle)word, &object));
}

/* The binding's word, or 0 if it is unbound for any reason. Sets @ref to what it judged by. */
static uint64_t binding_read(struct oz_zone *zone, const struct oz_link_item *item,
			     struct oz_binding *binding, oz_ref *ref)
{
	uint64_t word = binding->word.whole;

	*ref = binding->object.whole;
	return oz_binding_holds(zone, item, word, *ref) ? word : 0;
}

int oz_symbol_fail_unbound(const struct oz_link_item *item)
{
	return oz_fail(ENOLINK, "%s '%s' is unbound: nobody exports it as %s, or no longer",
		       item->info.is_variable ? "variable" : "function", item->info.name,
		       item->info.signature);
}

/* Returns 0 after a failure, which is what being unbound is here. */
uint32_t oz_symbol_place(struct oz_zone *zone, struct oz_link_item *item, oz_ref *object)
{
	OZ_SCOPED_PIN(pin);
	struct oz_binding *binding = oz_binding_of(zone, item, &pin);
	oz_ref seen = 0;
	uint32_t place = binding ? (uint32_t)binding_read(zone, item, binding, &seen) : 0;

	if (object)
		*object = place ? seen : 0;
	if (binding && !place)
		oz_symbol_fail_unbound(item);
	return place;
}

oz_symbol oz_link_import(struct oz_zone *zone, const char *name, const char *signature)
{
	struct oz_link_item *item = signature ? oz_symbol_add(zone, name, signature) :
						oz_symbol_find(zone, name);
	OZ_SCOPED_PIN(pin);
	struct oz_binding *binding = item ? oz_binding_of(zone, item, &pin) : NULL;

	if (binding && !(zone->flags & OZ_RDONLY))
		binding->is_imported = 1;
	return binding ? item->info.symbol : 0;
}

int oz_link_unimport(struct oz_zone *zone, const char *name)
{
	struct oz_link_item *item = oz_symbol_find(zone, name);
	OZ_SCOPED_PIN(pin);
	struct oz_binding *binding = item ? oz_binding_of(zone, item, &pin) : NULL;

	if (!binding)
		return -1;
	if (zone->flags & OZ_RDONLY)
		return oz_fail_call(zone, EROFS, "drop an import");
	binding->is_imported = 0;
	return 0;
}

oz_symbol oz_link_find(struct oz_zone *zone, const char *name)
{
	const struct oz_link_item *item = oz_symbol_find(zone, name);

	return item ? item->info.symbol : 0;
}

const struct oz_symbol_info *oz_link_symbol(struct oz_zone *zone, oz_symbol symbol)
{
	const struct oz_link_item *item = oz_symbol_get(zone, symbol);

	return item ? &item->info : NULL;
}

int32_t oz_link_exporter(struct oz_zone *zone, oz_symbol symbol)
{
	struct oz_link_item *item = oz_symbol_get(zone, symbol);
	OZ_SCOPED_PIN(pin);
	struct oz_binding *binding = item ? oz_binding_of(zone, item, &pin) : NULL;

	return binding ? (int32_t)(binding_read(zone, item, binding, &(oz_ref){ 0 }) >> 32) : -1;
}

oz_handle oz_link_variable(struct oz_zone *zone, oz_symbol variable, oz_ref *object)
{
	struct oz_link_item *item = oz_symbol_get(zone, variable);

	if (item && item->info.is_variable)
		return oz_symbol_place(zone, item, object);
	if (item)
		oz_fail(EPROTOTYPE, "'%s' is a function, not a variable", item->info.name);
	return 0;
}

/* Returns 0, -1, or 1 if it is missing. */
static int link_one(struct oz_zone *zone, struct oz_link_item *item)
{
	OZ_SCOPED_PIN(pin);
	struct oz_binding *binding = oz_binding_of(zone, item, &pin);
	uint64_t word;

	if (!binding)
		return -1;
	if (!binding->is_imported)
		return 0;
	word = binding_read(zone, item, binding, &(oz_ref){ 0 });
	if (!word)
		return 1;
	if (item->info.is_variable || zone->flags & OZ_RDONLY)
		return 0;
	return oz_link_port(zone, (uint32_t)word) ? 0 : -1;
}

int oz_link(struct oz_zone *zone, void (*missing)(const struct oz_symbol_info *symbol, void *arg),
	    void *arg)
{
	char names[MOST_NAMED * (OBJZONE_NAME_SIZE + sizeof(", ''"))], *end = names;
	uint32_t count = 0;

	if (oz_log_update(zone, &zone->symbols))
		return -1;
	for (oz_symbol symbol = 1; symbol <= zone->symbols.count; symbol++) {
		struct oz_link_item *item = oz_log_known(&zone->symbols, symbol);
		int ret = link_one(zone, item);

		if (ret < 0)
			return -1;
		if (ret && count++ < MOST_NAMED)
			end += sprintf(end, "%s'%s'", end == names ? "" : ", ", item->info.name);
		if (ret && missing)
			missing(&item->info, arg);
	}
	if (count > MOST_NAMED)
		return oz_fail(ENOLINK, "nobody exports %s and %u more", names, count - MOST_NAMED);
	return count ? oz_fail(ENOLINK, "nobody exports %s", names) : 0;
}
