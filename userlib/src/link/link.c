// SPDX-License-Identifier: MIT
/* An importer's side of linking: finding symbols, the link step, and calling wherever they are bound. */
#include <stdio.h>
#include <stdlib.h>

#include "link/private.h"

/* How many missing symbols one message names. */
#define MOST_NAMED 16

/* oz_binding_of() for an @item that may be an error. */
static struct oz_binding *binding_of(struct oz_zone *zone, struct oz_link_item *item)
{
	return IS_ERR(item) ? (void *)item : oz_binding_of(zone, item);
}

oz_symbol oz_link_import(struct oz_zone *zone, const char *name, const char *signature)
{
	struct oz_link_item *item = signature ? oz_symbol_add(zone, name, signature) :
						oz_symbol_find(zone, name);
	struct oz_binding *binding = oz_result_ptr(binding_of(zone, item));

	if (binding && !(zone->flags & OZ_RDONLY))
		binding->is_imported = 1;
	return binding ? item->info.symbol : 0;
}

int oz_link_unimport(struct oz_zone *zone, const char *name)
{
	struct oz_binding *binding = oz_result_ptr(binding_of(zone, oz_symbol_find(zone, name)));

	if (!binding)
		return -1;
	if (zone->flags & OZ_RDONLY)
		return oz_result(oz_fail_call(zone, -EROFS, "drop an import"));
	binding->is_imported = 0;
	return 0;
}

oz_symbol oz_link_find(struct oz_zone *zone, const char *name)
{
	const struct oz_link_item *item = oz_result_ptr(oz_symbol_find(zone, name));

	return item ? item->info.symbol : 0;
}

const struct oz_symbol_info *oz_link_symbol(struct oz_zone *zone, oz_symbol symbol)
{
	const struct oz_link_item *item = oz_result_ptr(oz_symbol_get(zone, symbol));

	return item ? &item->info : NULL;
}

int32_t oz_link_exporter(struct oz_zone *zone, oz_symbol symbol)
{
	struct oz_link_item *item = oz_symbol_get(zone, symbol);
	struct oz_binding *binding = oz_result_ptr(binding_of(zone, item));

	return binding ? (int32_t)(oz_binding_read(zone, item, binding, &(oz_ref){ 0 }) >> 32) : -1;
}

oz_handle oz_link_variable(struct oz_zone *zone, oz_symbol variable, oz_ref *object)
{
	struct oz_link_item *item = oz_result_ptr(oz_symbol_get(zone, variable));
	oz_handle place = 0;

	if (item && item->info.is_variable)
		oz_result(oz_symbol_place(zone, item, &place, object ?: &(oz_ref){ 0 }));
	else if (item)
		oz_result(oz_fail(-EPROTOTYPE, "'%s' is a function, not a variable", item->info.name));
	return place;
}

/* Returns 1 if the symbol is imported and unbound. */
static int link_one(struct oz_zone *zone, struct oz_link_item *item)
{
	struct oz_binding *binding = oz_binding_of(zone, item);
	uint64_t word;

	if (!binding->is_imported)
		return 0;
	word = oz_binding_read(zone, item, binding, &(oz_ref){ 0 });
	if (!word)
		return 1;
	if (item->info.is_variable || zone->flags & OZ_RDONLY)
		return 0;
	return oz_link_prepare_port(zone, (uint32_t)word);
}

static int link_all(struct oz_zone *zone, void (*missing)(const struct oz_symbol_info *symbol, void *arg),
		    void *arg)
{
	char names[MOST_NAMED * (OBJZONE_NAME_SIZE + sizeof(", ''"))], *end = names;
	int ret = oz_registry_update(zone, &oz_symbol_kind);
	struct oz_link_item *item;
	uint32_t count = 0;

	/* A keeper answers this only once it has heard of every death so far. */
	oz_backend_call(zone, OBJZONE_IOC_INFO, &(struct objzone_info){ .map_bytes = 0 });

	for (oz_symbol symbol = 1; ret >= 0 && (item = oz_symbol_known(zone, symbol)); symbol++) {
		ret = link_one(zone, item);
		if (ret > 0 && count++ < MOST_NAMED)
			end += sprintf(end, "%s'%s'", end == names ? "" : ", ", item->info.name);
		if (ret > 0 && missing)
			missing(&item->info, arg);
	}
	if (ret < 0)
		return ret;
	if (count > MOST_NAMED)
		return oz_fail(-ENOLINK, "nobody exports %s and %u more", names, count - MOST_NAMED);
	return count ? oz_fail(-ENOLINK, "nobody exports %s", names) : 0;
}

int oz_link(struct oz_zone *zone, void (*missing)(const struct oz_symbol_info *symbol, void *arg),
	    void *arg)
{
	return oz_result(link_all(zone, missing, arg));
}

static __attribute__((noinline)) int fail_mismatch(const struct oz_symbol_info *info, size_t count)
{
	if (info->is_variable)
		return oz_fail(-EPROTOTYPE, "cannot call '%s': it is a variable", info->name);
	return oz_fail(-EPROTOTYPE, "cannot call '%s' with %zu argument%s: it is %s", info->name, count,
		       count == 1 ? "" : "s", info->signature);
}

int oz_link_call(struct oz_zone *zone, oz_symbol function, const union oz_value *args, size_t count,
		 union oz_value *result, int timeout_ms)
{
	struct oz_link_item *item = oz_symbol_known(zone, function) ?: oz_result_ptr(oz_symbol_get(zone, function));
	/* The function does not write to @result itself, because that may be one of @args. */
	union oz_value value = { .u64 = 0 };
	int ret;

	if (unlikely(!item))
		return -1;
	if (unlikely(item->info.is_variable || count != item->info.arg_count))
		return oz_result(fail_mismatch(&item->info, count));

	ret = oz_local_call(item, args, &value);
	if (ret > 0)
		ret = oz_remote_call(zone, item, args, &value, timeout_ms);
	if (unlikely(ret))
		return oz_result(ret);
	if (result)
		*result = value;
	else if (item->info.value.kind == OZ_STRING)
		free(value.new_string);
	return 0;
}
