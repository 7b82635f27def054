// SPDX-License-Identifier: MIT
/* Objects are matched by handle, which is what programs that are in step agree on. */
#include <sys/param.h>

#include "tool.h"

/* Of a run of bytes that differ, this many are shown. */
#define SHOWN_BYTES 16U

/**
 * struct differ - the state of a comparison
 * @zones: the first and the second
 * @agreeing: by the first's types, the second's type that has the same name and layout, or 0
 * @object: the one being compared, or 0
 * @type: its type's name, or NULL
 * @compared: how many of its bytes have been
 * @count: of differences
 * @list: those, for JSON
 */
struct differ {
	struct oz_zone *zones[2];
	oz_type agreeing[OZ_TYPE_MAX + 1];
	oz_handle object;
	const char *type;
	uint32_t compared;
	uint64_t count;
	json_t *list;
};

static struct differ differ;

/* What one side has, in both forms. */
struct side {
	char *text;
	json_t *json;
};

static struct side absent(void)
{
	return (struct side){ format("none"), json_null() };
}

static struct side number(uint32_t value)
{
	return (struct side){ format("%u", value), json_integer(value) };
}

static struct side handle(oz_handle value)
{
	return value ? (struct side){ format("%#x", value), json_integer(value) } : absent();
}

static struct side words(const char *text)
{
	return (struct side){ format("%s", text), json_text(text) };
}

/* Takes the sides over. */
static void report(const char *kind, const char *name, struct side first, struct side second)
{
	json_t *entry = pack("{ss sI so so so so}", "kind", kind, "handle", (json_int_t)differ.object,
			     "type", json_text(differ.type), "name", json_text(name),
			     "first", first.json, "second", second.json);

	differ.count++;
	if (options.json) {
		append(differ.list, entry);
	} else {
		if (differ.object)
			print("%#x%s%s ", differ.object, differ.type ? " " : "",
			      differ.type ? differ.type : "");
		line("%s%s%s: %s -> %s", kind, name ? " " : "", name ? name : "", first.text, second.text);
		json_decref(entry);
	}
	free(first.text);
	free(second.text);
}

static bool same_layout(const struct oz_type_info *first, const struct oz_type_info *second)
{
	if (first->size != second->size || first->field_count != second->field_count ||
	    differ.agreeing[first->parent] != second->parent || !first->parent != !second->parent)
		return false;
	for (uint32_t i = 0; i < first->field_count; i++) {
		const struct oz_field *a = &first->fields[i], *b = &second->fields[i];

		if (strcmp(a->name, b->name) != 0 || a->kind != b->kind || a->offset != b->offset ||
		    a->size != b->size || a->count != b->count)
			return false;
	}
	return true;
}

static void compare_types(void)
{
	const struct oz_type_info *type;

	for (oz_type id = 1; (type = oz_type_get(differ.zones[0], id)); id++) {
		oz_type other = oz_type_find(differ.zones[1], type->name);

		if (other && same_layout(type, oz_type_get(differ.zones[1], other)))
			differ.agreeing[id] = other;
		else
			report("type", type->name, words("defined"),
			       other ? words("another layout") : absent());
	}
	must(errno == ENOENT);
	for (oz_type id = 1; (type = oz_type_get(differ.zones[1], id)); id++) {
		if (!oz_type_find(differ.zones[0], type->name))
			report("type", type->name, absent(), words("defined"));
	}
	must(errno == ENOENT);
}

/* @zone is the one whose names are being listed. */
static int compare_name(const char *name, oz_handle object, void *zone)
{
	bool is_first = zone == differ.zones[0];
	oz_handle other = oz_name_find(differ.zones[is_first], name);

	if (is_first && other != object)
		report("name", name, handle(object), handle(other));
	else if (!is_first && !other)
		report("name", name, absent(), handle(object));
	return 0;
}

static const char *bytes_at(int side, uint32_t offset)
{
	return (const char *)oz_ptr(differ.zones[side], differ.object) + offset;
}

static struct side bytes_side(int side, uint32_t offset, uint32_t size)
{
	char *hex = hex_text(bytes_at(side, offset), MIN(size, SHOWN_BYTES));

	return (struct side){ hex, pack("{sI sI ss}", "offset", (json_int_t)offset, "size", (json_int_t)size,
					"bytes", hex) };
}

/* Bytes that are in no field, up to @end: one report, from the first that differs to the last. */
static void compare_bytes(uint32_t end)
{
	uint32_t from = differ.compared;
	char range[32];

	differ.compared = end;
	if (!memcmp(bytes_at(0, from), bytes_at(1, from), end - from))
		return;
	while (from < end - 1 && *bytes_at(0, from) == *bytes_at(1, from))
		from++;
	while (from < end - 1 && *bytes_at(0, end - 1) == *bytes_at(1, end - 1))
		end--;
	snprintf(range, sizeof(range), "%u-%u", from, end - 1);
	report("bytes", options.json ? NULL : range, bytes_side(0, from, end - from), bytes_side(1, from, end - from));
}

static void compare_element(const struct element *element, void *unused)
{
	const char *first = bytes_at(0, element->offset), *second = bytes_at(1, element->offset);
	const struct oz_field *field = element->field;
	char *name;

	(void)unused;
	compare_bytes(element->offset);
	differ.compared += field->size;
	if (field->kind == OZ_STRING ? !strncmp(first, second, field->size) :
				       !memcmp(first, second, field->size))
		return;

	name = element_name(element);
	report("field", name, (struct side){ value_text(field, first), value_json(field, first) },
	       (struct side){ value_text(field, second), value_json(field, second) });
	free(name);
}

static const char *type_name(int side, const struct oz_block_info *object)
{
	const struct oz_type_info *type = type_of(differ.zones[side], object);

	return type ? type->name : NULL;
}

static struct side object_side(int side, const struct oz_block_info *object)
{
	const char *type = type_name(side, object);

	return (struct side){ format("%s", type ? type : "plain bytes"), pack("{so}", "type", json_text(type)) };
}

static void compare_objects(const struct oz_block_info *first, const struct oz_block_info *second)
{
	const struct oz_type_info *type = type_of(differ.zones[0], first);
	const char *other = type_name(1, second);

	if (!type != !other || (type && strcmp(type->name, other) != 0)) {
		report("object", NULL, object_side(0, first), object_side(1, second));
		return;
	}

	differ.type = other;
	differ.compared = 0;
	if (first->serial != second->serial)
		report("serial", NULL, number(first->serial), number(second->serial));
	if (first->size != second->size)
		report("size", NULL, number(first->size), number(second->size));
	if (type && (first->type > OZ_TYPE_MAX || differ.agreeing[first->type]))
		for_each_element(differ.zones[0], type, compare_element, NULL);
	compare_bytes(MIN(first->size, second->size));
}

/* @zone is the one whose blocks are being listed. */
static int compare_block(const struct oz_block_info *block, void *zone)
{
	bool in_both, is_first = zone == differ.zones[0];
	struct oz_block_info other;

	if (!is_object(block))
		return 0;
	in_both = follow(differ.zones[is_first], block->object, &other) && other.object == block->object;
	differ.object = block->object;
	differ.type = NULL;

	if (in_both && is_first)
		compare_objects(block, &other);
	else if (!in_both && is_first)
		report("object", NULL, object_side(0, block), absent());
	else if (!in_both)
		report("object", NULL, absent(), object_side(1, block));
	return 0;
}

static enum status diff(char **args)
{
	uint32_t sizes[2];

	differ.list = pack("[]");
	for (int side = 0; side < 2; side++) {
		differ.zones[side] = open_source(args[side]);
		must(!oz_check(differ.zones[side]));
		sizes[side] = (uint32_t)read_stat(differ.zones[side]).size;
	}

	if (sizes[0] != sizes[1])
		report("zone_size", NULL, number(sizes[0]), number(sizes[1]));
	compare_types();
	for (int side = 0; side < 2; side++)
		must(!oz_name_foreach(differ.zones[side], compare_name, differ.zones[side]));
	for (int side = 0; side < 2; side++)
		must(!oz_block_foreach(differ.zones[side], compare_block, differ.zones[side]));

	options.json ? print_json(pack("{so}", "differences", differ.list)) : json_decref(differ.list);
	oz_close(differ.zones[0]);
	oz_close(differ.zones[1]);
	return differ.count ? STATUS_FOUND : STATUS_OK;
}

const struct verb diff_verb = {
	"diff", " SOURCE SOURCE", "Compare two saves or zones, by object and field",
	"Objects are matched by handle. What follows the end of a string, and who owns an\n"
	"object, do not count. Exits with 1 if there are differences, and is silent if not.\n\n"
	"Examples:\n  objzone diff client.ozs server.ozs\n  objzone diff quick.ozs world\n",
	"", 2, 2, diff
};
