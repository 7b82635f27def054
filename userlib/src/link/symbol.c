// SPDX-License-Identifier: MIT
/* The registry of symbols, and what each is bound to. */
#include <stdlib.h>

#include "link/private.h"

_Thread_local struct oz_link_thread oz_link_thread;

/* Returns an item for the caller to free. */
static struct oz_link_item *item_create(const char *name, const char *signature)
{
	char checked[OBJZONE_NAME_SIZE];
	int ret = oz_name_copy(checked, name, "a symbol");
	struct oz_link_item *item;

	if (ret)
		return ERR_PTR(ret);
	item = calloc(1, sizeof(*item) + strlen(name) + 1 + OZ_SIGNATURE_SIZE);
	if (!item)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "describe a symbol"));

	item->info.name = item->text;
	item->info.value.name = item->text;
	ret = oz_signature_parse(signature, &item->info, item->args, stpcpy(item->text, name) + 1);
	if (!ret)
		return item;
	free(item);
	return ERR_PTR(oz_fail(ret, "the signature of '%s' is wrong: %s", name, oz_last_error()));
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

static void *read_text(struct oz_zone *zone, uint32_t id, const void *record, size_t size)
{
	char text[OBJZONE_NAME_SIZE + OZ_SIGNATURE_SIZE + 2] = "";
	struct oz_link_item *item;

	(void)zone;
	if (size > sizeof(text) - 2)
		return ERR_PTR(oz_fail(-EUCLEAN, "no record has %zu bytes", size));
	memcpy(text, record, size);
	item = item_create(text, text + strlen(text) + 1);
	if (!IS_ERR(item))
		item->info.symbol = id;
	return item;
}

/* In a child of fork(), only this thread's calls go on. A shared zone's exports are the parent's. */
static void forget_exports(struct oz_zone *zone, void *state)
{
	bool is_other_client = oz_zone_is_shared(zone);
	struct oz_link *link = state;
	struct oz_link_item *item;

	if (is_other_client)
		link->own_port = NULL;
	for (oz_symbol symbol = 1; (item = oz_registry_known(&link->symbols, symbol)); symbol++) {
		if (!item->export.is_held && !item->export.calls && !item->export.withdrawers)
			continue;
		if (is_other_client)
			item->export = (struct oz_export){ .function = NULL };
		item->export.calls %= OZ_EXPORT_CALL;
		item->export.withdrawers = 0;
		for (const struct oz_frame *frame = oz_link_thread.frame; frame; frame = frame->outer)
			item->export.calls += frame->export == &item->export ? OZ_EXPORT_CALL : 0;
	}
}

static void destroy_symbols(void *state)
{
	oz_registry_destroy(&((struct oz_link *)state)->symbols, free);
}

const struct oz_registry_kind oz_symbol_kind = {
	.layer = { .id = OZ_LAYER_LINK, .size = sizeof(struct oz_link), .forked = forget_exports,
		   .destroy = destroy_symbols },
	.noun = "symbol",
	.id = OZ_SYMBOLS,
	.most = OZ_SYMBOL_MAX,
	.state_size = sizeof(struct oz_binding),
	.size = text_size,
	.write = write_text,
	.read = read_text,
	.destroy = free,
};

struct oz_link_item *oz_symbol_get(struct oz_zone *zone, oz_symbol symbol)
{
	return oz_registry_get(zone, &oz_symbol_kind, symbol);
}

struct oz_link_item *oz_symbol_find(struct oz_zone *zone, const char *name)
{
	char checked[OBJZONE_NAME_SIZE];
	int ret = oz_name_copy(checked, name, "a symbol");

	return ret ? ERR_PTR(ret) : oz_registry_find(zone, &oz_symbol_kind, name);
}

/* Add a symbol to the zone, or confirm that it has the same one. */
struct oz_link_item *oz_symbol_add(struct oz_zone *zone, const char *name, const char *signature)
{
	struct oz_link_item *theirs, *ours = item_create(name, signature);

	if (IS_ERR(ours))
		return ours;
	theirs = oz_registry_add(zone, &oz_symbol_kind, ours);
	if (!IS_ERR(theirs) && strcmp(theirs->info.signature, ours->info.signature) != 0)
		theirs = ERR_PTR(oz_fail(-EPROTOTYPE, "symbol '%s' is %s here, and %s in the zone", name,
					 ours->info.signature, theirs->info.signature));
	free(ours);
	return theirs;
}

bool oz_variable_fits(const struct oz_field *value, oz_handle variable,
		      const struct objzone_block *object)
{
	return object->type < OZ_TYPE_LIBRARY && variable >= object->handle &&
	       variable - object->handle + (uint64_t)value->size * (value->count ?: 1) <= object->size;
}

/* Whether a binding with this @word and this @ref is bound. The caller has read both once. */
bool oz_binding_holds(struct oz_zone *zone, const struct oz_link_item *item, uint64_t word, oz_ref ref)
{
	struct objzone_block object;

	oz_fork_catch_up();
	if (!(uint32_t)word || !zone->status || !oz_client_is_alive(zone, (uint32_t)(word >> 32)))
		return false;
	return !item->info.is_variable || (!oz_cmd_lookup_ref(zone, ref, &object) &&
					   oz_variable_fits(&item->info.value, (oz_handle)word, &object));
}

/* The binding's word, or 0 if it is unbound for any reason. Sets @ref to the object that was checked. */
uint64_t oz_binding_read(struct oz_zone *zone, const struct oz_link_item *item,
			 struct oz_binding *binding, oz_ref *ref)
{
	uint64_t word = binding->word.whole;

	*ref = binding->object.whole;
	return oz_binding_holds(zone, item, word, *ref) ? word : 0;
}

int oz_symbol_fail_unbound(const struct oz_link_item *item)
{
	return oz_fail(-ENOLINK, "%s '%s' is unbound: nobody exports it as %s, or no longer",
		       item->info.is_variable ? "variable" : "function", item->info.name,
		       item->info.signature);
}

/* Find where a symbol is bound, and a variable's object. Being unbound is a failure here. */
int oz_symbol_place(struct oz_zone *zone, struct oz_link_item *item, uint32_t *place, oz_ref *object)
{
	*place = (uint32_t)oz_binding_read(zone, item, oz_binding_of(zone, item), object);
	if (*place)
		return 0;
	*object = 0;
	return oz_symbol_fail_unbound(item);
}
