// SPDX-License-Identifier: MIT
/* What "show" prints when it is given no object: the types, objects, names and symbols. */
#include "tool.h"

struct listing {
	struct oz_zone *zone;
	json_t *objects;
};

/* That of --type, or 0. */
static oz_type chosen;

static bool is_chosen(struct oz_zone *zone, int64_t id)
{
	const struct oz_type_info *type = chosen && id > 0 && id <= OZ_TYPE_MAX ? oz_type_get(zone, (oz_type)id) : NULL;

	return !chosen || (type && oz_type_extends(zone, type->element ?: (oz_type)id, chosen));
}

static void list_type(struct oz_zone *zone, const struct oz_type_info *type, json_t *types)
{
	const char *parent = type->parent ? oz_type_get(zone, type->parent)->name : NULL;
	json_t *fields = pack("[]");

	if (!options.json)
		line("  %s%s%s, %u bytes", type->name, parent ? " extends " : "", parent ? parent : "",
		     type->size);
	for (const struct oz_field *field = type->fields; field < type->fields + type->field_count;
	     field++) {
		append(fields, pack("{so so so sI sI sI}", "name", json_text(field->name),
				    "text", json_text(field->text),
				    "kind", json_text(kind_text(zone, field->kind).text),
				    "offset", (json_int_t)field->offset,
				    "size", (json_int_t)field->size, "count", (json_int_t)field->count));
		if (options.json)
			continue;
		print("    +%-5u %-6s %s", field->offset, kind_text(zone, field->kind).text,
		      field->name);
		if (field->count)
			print("[%u]", field->count);
		if (field->kind == OZ_STRING)
			print(", of %u bytes", field->size);
		if (field->text)
			print(", as %s", field->text);
		putchar('\n');
	}
	append(types, pack("{so so sI so}", "name", json_text(type->name), "parent", json_text(parent),
			   "size", (json_int_t)type->size, "fields", fields));
}

static int list_object(const struct oz_block_info *object, void *arg)
{
	const struct listing *listing = arg;
	const struct oz_type_info *type = type_of(listing->zone, object);

	if (!is_object(object) || !is_chosen(listing->zone, object->type))
		return 0;
	if (options.json)
		append(listing->objects, pack("{sI so sI}", "handle", (json_int_t)object->object,
					      "type", json_text(type ? type->name : NULL),
					      "size", (json_int_t)object->size));
	else
		line("  %#-10x %s, %u bytes", object->object, type ? type->name : "plain bytes",
		     object->size);
	return 0;
}

static int list_name(const char *name, oz_handle object, void *arg)
{
	const struct listing *listing = arg;

	if (chosen && !is_chosen(listing->zone, oz_type_of(listing->zone, object)))
		return 0;
	if (options.json)
		append(listing->objects, pack("{so sI}", "name", json_text(name), "handle", (json_int_t)object));
	else
		line("  %#-10x %s", object, name);
	return 0;
}

static json_t *begin(const char *heading)
{
	if (!options.json)
		line("%s", heading);
	return pack("[]");
}

static json_t *list_symbols(struct oz_zone *zone)
{
	const struct oz_symbol_info *symbol = oz_link_symbol(zone, 1);
	json_t *symbols = symbol ? begin("Symbols:") : pack("[]");

	for (; symbol; symbol = oz_link_symbol(zone, symbol->symbol + 1)) {
		int32_t exporter = oz_link_exporter(zone, symbol->symbol);

		must(exporter >= 0);
		append(symbols, pack("{sI so ss si}", "id", (json_int_t)symbol->symbol,
				     "name", json_text(symbol->name), "signature", symbol->signature,
				     "exporter", exporter));
		if (!options.json && exporter)
			line("  %-10u %s %s, from client %d", symbol->symbol, symbol->name,
			     symbol->signature, exporter);
		else if (!options.json)
			line("  %-10u %s %s, unbound", symbol->symbol, symbol->name, symbol->signature);
	}
	must(errno == ENOENT);
	return symbols;
}

void show_contents(struct oz_zone *zone)
{
	json_t *types, *names, *result;
	struct listing listing = { zone, NULL };
	struct oz_zone *original = original_of(zone);
	const struct oz_type_info *type;

	chosen = options.type ? oz_type_find(zone, options.type) : 0;
	must(chosen || !options.type);
	types = begin("Types:");
	for (oz_type id = 1; (type = oz_type_get(original, id)); id++) {
		if (!(type->flags & OZ_IMPLICIT) && is_chosen(original, id))
			list_type(original, type, types);
	}
	must(errno == ENOENT);
	listing.objects = begin("Objects:");
	must(!oz_block_foreach(zone, list_object, &listing));
	names = begin("Names:");
	must(!oz_name_foreach(zone, list_name, &(struct listing){ zone, names }));

	result = pack("{so so so so}", "types", types, "objects", listing.objects, "names", names,
		      "symbols", chosen ? pack("[]") : list_symbols(original));
	options.json ? print_json(result) : json_decref(result);
}
