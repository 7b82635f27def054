// SPDX-License-Identifier: MIT
/* Marking what names, owners and arenas lead to, and listing the rest. */
#include <sys/param.h>

#include <objzone/view.h>

#include "tool.h"

#define LISTED_HANDLES 8

struct object {
	oz_handle handle;
	uint32_t size;
	uint32_t serial;
	uint32_t type;
	bool is_reached;
};

/* @objects are in order of handle. @pending has those that are reached and have yet to be read. */
static struct oz_zone *zone;
static struct object *objects, **pending;
static size_t count, room, pending_count;
static bool has_damage;

static int add_object(const struct oz_block_info *block, void *unused)
{
	/* The library's own last. Storage is read through its container, and a group's ring leads to its stubs. */
	bool is_root = block->owner || is_in_flight(block) || (block->type >= OZ_TYPE_LIBRARY && block->type != OZ_TYPE_STORAGE);

	(void)unused;
	has_damage |= block->status == OZ_BLOCK_DAMAGED || block->status == OZ_BLOCK_ORPHAN;
	if (block->status != OZ_BLOCK_LIVE || block->type == OZ_TYPE_LOG)
		return 0;
	if (count == room)
		objects = need(reallocarray(objects, room = 2 * room + 64, sizeof(*objects)));
	objects[count++] = (struct object){ block->object, block->size, block->serial, block->type, is_root };
	return 0;
}

static int order_by_range(const void *key, const void *item)
{
	const struct object *object = item;
	oz_handle handle = *(const oz_handle *)key;

	return handle < object->handle ? -1 : handle - object->handle >= MAX(object->size, 1);
}

static struct object *object_at(oz_handle handle)
{
	return handle ? bsearch(&handle, objects, count, sizeof(*objects), order_by_range) : NULL;
}

/* NULL if the storage has outlived that. */
static struct object *root_for(const struct object *storage)
{
	oz_ref ref = root_of(zone, storage->handle);
	struct object *root = object_at((oz_handle)ref);

	return root && root->serial == ref >> 32 ? root : NULL;
}

static void reach(struct object *object)
{
	/* A handle of an element keeps the object that has the container. */
	if (object && object->type == OZ_TYPE_STORAGE)
		object = root_for(object);
	if (!object || object->is_reached || object->type == OZ_TYPE_STORAGE)
		return;
	object->is_reached = true;
	pending[pending_count++] = object;
}

static int reach_named(const char *name, oz_handle object, void *unused)
{
	(void)name;
	(void)unused;
	reach(object_at(object));
	return 0;
}

/* Any aligned word may be a handle, or the low half of a pointer. Reading them through a copy keeps untouched pages so. */
static void read_untyped(oz_handle start, oz_handle end)
{
	oz_handle words[4096];

	start += (1 - start) % sizeof(*words);
	for (size_t size; start < end && (size = MIN((end - start) / sizeof(*words), ARRAY_SIZE(words))); start += (oz_handle)(size * sizeof(*words))) {
		must(!oz_read(zone, start, words, size * sizeof(*words)));
		for (size_t i = 0; i < size; i++) {
			reach(object_at(words[i]));
			if (oz_address(zone))
				reach(object_at(words[i] - (uint32_t)oz_address(zone) + 1));
		}
	}
}

static void read_value(const struct oz_cursor *value);

static int read_opaque(const struct oz_found *found, void *unused)
{
	oz_handle start = oz_handle_of(zone, found->value.address);

	(void)unused;
	read_untyped(start, start + (uint32_t)size_of(&found->value));
	return 0;
}

static void read_struct(const struct oz_cursor *value)
{
	struct oz_part field = { .position = 0 };

	oz_cursor_scan(value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, read_opaque, NULL);
	while (oz_cursor_next(value, &field) > 0)
		read_value(&field.value);
}

/* Each storage is read once, however many containers have it. */
static void read_elements(const struct oz_cursor *value)
{
	struct object *storage = object_at((oz_handle)storage_of(value));
	struct oz_part part = { .position = 0 };
	int form = oz_cursor_element(value, &part.value) ? 0 : oz_cursor_form(&part.value);

	if (form != OZ_FORM_HANDLE && form != OZ_FORM_REF && form < OZ_FORM_STRUCT &&
	    (!form || oz_cursor_role(&part.value) != OZ_ROLE_OPAQUE))
		return;
	if (!value->count) {
		if (!storage || storage->type != OZ_TYPE_STORAGE || storage->is_reached)
			return;
		storage->is_reached = true;
	}
	while (oz_cursor_next(value, &part) > 0)
		read_value(&part.value);
}

static void read_value(const struct oz_cursor *value)
{
	struct oz_scalar scalar;
	struct object *object;
	int form = oz_cursor_read(value, &scalar);

	if (oz_cursor_role(value) == OZ_ROLE_OPAQUE) {
		oz_cursor_scan(value, OZ_SCAN_OPAQUE, read_opaque, NULL);
	} else if (form == OZ_FORM_STRUCT) {
		read_struct(value);
	} else if (form > OZ_FORM_STRUCT) {
		read_elements(value);
	} else if (form == OZ_FORM_HANDLE || form == OZ_FORM_REF) {
		object = object_at((oz_handle)scalar.as.bits);
		if (object && (form == OZ_FORM_HANDLE || object->serial == scalar.as.bits >> 32))
			reach(object);
	}
}

/* Its sizes and its serial would pass for handles. A stub's key may be one, and its group is. */
static void read_node(const struct object *node)
{
	read_untyped(node->handle, node->handle + MIN(node->size, NODE_POOL));
	if (node->type != OZ_TYPE_STUB || node->size < NODE_FLAGS)
		return;
	read_untyped(node->handle + NODE_KEY, node->handle + NODE_SIZE);
	read_untyped(node->handle + NODE_GROUP, node->handle + NODE_FLAGS);
}

static void mark(void)
{
	pending = need(calloc(count + 1, sizeof(void *)));
	for (size_t i = 0; i < count; i++) {
		if (objects[i].is_reached && objects[i].type != OZ_TYPE_STORAGE)
			pending[pending_count++] = &objects[i];
	}
	must(!oz_name_foreach(zone, reach_named, NULL));
	while (pending_count) {
		const struct object *object = pending[--pending_count];
		struct oz_cursor value = { .size = 0 };

		if (object->type == OZ_TYPE_GROUP || object->type == OZ_TYPE_STUB || object->type == OZ_TYPE_POOL) {
			read_node(object);
			continue;
		}
		if (object->type && !oz_cursor_open(zone, object->handle, &value))
			read_value(&value);
		read_untyped(object->handle + (uint32_t)size_of(&value), object->handle + object->size);
	}
	free(pending);
	/* Storage is listed only if it has no object to stand for it. */
	for (struct object *object = objects; object < objects + count; object++) {
		if (object->type == OZ_TYPE_STORAGE && root_for(object))
			object->is_reached = true;
	}
}

static int order_by_group(const void *a, const void *b)
{
	const struct object *left = a, *right = b;

	if (left->type != right->type || left->size != right->size)
		return left->size != right->size ? (left->size < right->size) - (left->size > right->size) :
						   (left->type > right->type) - (left->type < right->type);
	return (left->handle > right->handle) - (left->handle < right->handle);
}

/* Returns how many, from @first on, have its type and size. */
static size_t report_group(const struct object *first, size_t most, json_t *groups)
{
	const struct oz_block_info block = { .size = first->size, .type = first->type };
	const struct oz_type_info *type = type_of(zone, &block);
	const char *name = first->type == OZ_TYPE_STORAGE ? "(container storage)" : type ? type->name : NULL;
	json_t *handles = pack("[]");
	size_t size = 0;

	for (; size < most && first[size].type == first->type && first[size].size == first->size; size++) {
		if (options.json)
			append(handles, json_integer(first[size].handle));
	}
	append(groups, pack("{so sI so}", "type", json_text(name), "size", (json_int_t)first->size,
			    "handles", handles));
	if (options.json)
		return size;
	print("%zu of %s, %u bytes each:", size, name ?: "plain bytes", first->size);
	for (size_t i = 0; i < MIN(size, LISTED_HANDLES); i++)
		print(" %#x", first[i].handle);
	line("%s", size > LISTED_HANDLES ? " ..." : "");
	return size;
}

static enum status leaks(char **args)
{
	json_t *groups = pack("[]");
	uint64_t bytes = 0;
	size_t leaked = 0;

	zone = open_values(args[0]);
	must(!oz_block_foreach(zone, add_object, NULL));
	mark();
	for (size_t i = 0; i < count; i++) {
		if (!objects[i].is_reached) {
			bytes += objects[i].size;
			objects[leaked++] = objects[i];
		}
	}
	if (leaked)
		qsort(objects, leaked, sizeof(*objects), order_by_group);
	for (size_t done = 0; done < leaked;)
		done += report_group(objects + done, leaked - done, groups);

	if (options.json)
		print_json(pack("{sO sb}", "leaks", groups, "damaged", has_damage));
	else
		line("Leaked: %zu objects, of %s.", leaked, human(bytes).text);
	if (has_damage && !options.json)
		line("The zone is damaged, so this may be wrong. Run objzone check.");
	json_decref(groups);
	close_values(zone);
	return leaked ? STATUS_FOUND : STATUS_OK;
}

const struct verb leaks_verb = {
	"leaks", " SOURCE [--live]", "List the objects that no name, owner or arena leads to",
	"It follows handles and refs, also in containers, and takes any aligned word in untyped\n"
	"or opaque bytes for a handle. It cannot see handles that a process keeps in its own\n"
	"memory, and a save has no owners. Exits with 1 if it finds any.\n" LIVE_HELP
	"Example:\n  objzone leaks quick.ozs\n",
	"l", 1, 1, leaks
};
