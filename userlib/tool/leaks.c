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
	/* The library's own last, and so do the objects of its pools. Storage is read through its container. */
	bool is_root = block->owner || (block->type >= OZ_TYPE_GROUP && block->type != OZ_TYPE_STORAGE);

	(void)unused;
	has_damage |= block->status == OZ_BLOCK_DAMAGED || block->status == OZ_BLOCK_ORPHAN;
	if (block->status != OZ_BLOCK_LIVE || block->type == OZ_TYPE_RECORD || block->type == OZ_TYPE_LOG)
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

/* NULL if that was freed with no oz_destroy(). */
static struct object *root_of(const struct object *storage)
{
	oz_ref ref;
	struct object *root = oz_read(zone, storage->handle, &ref, sizeof(ref)) ? NULL : object_at((oz_handle)ref);

	return root && root->serial == ref >> 32 ? root : NULL;
}

static void reach(struct object *object)
{
	/* A handle of an element keeps the object that has the container. */
	if (object && object->type == OZ_TYPE_STORAGE)
		object = root_of(object);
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

/* Any aligned word may be a handle. Reading them through a copy keeps untouched pages so. */
static void read_untyped(oz_handle start, oz_handle end)
{
	oz_handle words[4096];

	start += (1 - start) % sizeof(*words);
	for (size_t size; start < end && (size = MIN((end - start) / sizeof(*words), ARRAY_SIZE(words))); start += (oz_handle)(size * sizeof(*words))) {
		must(!oz_read(zone, start, words, size * sizeof(*words)));
		for (size_t i = 0; i < size; i++)
			reach(object_at(words[i]));
	}
}

static void read_value(uint32_t kind, oz_handle at);

/* Returns where its last field ends. */
static oz_handle read_fields(const struct oz_type_info *type, oz_handle at)
{
	oz_handle end = type->parent ? read_fields(oz_type_get(zone, type->parent), at) : at;

	for (const struct oz_field *field = type->fields; field < type->fields + type->field_count; field++) {
		read_untyped(end, at + field->offset);
		end = at + field->offset + field->size * MAX(field->count, 1);
		for (oz_handle element = at + field->offset; field->kind >= OZ_HANDLE && element < end; element += field->size)
			read_value(field->kind, element);
	}
	return end;
}

/* Each storage is read once, however many containers have it. */
static void read_container(uint32_t kind, oz_handle at, struct object *storage)
{
	uint32_t element = OZ_KIND_ELEMENT(kind), size = (uint32_t)oz_kind_size(zone, element);
	struct oz_map_entry entry = { 0 };
	const char *items;
	size_t left;

	if (!storage || storage->type != OZ_TYPE_STORAGE || storage->is_reached || element < OZ_HANDLE)
		return;
	storage->is_reached = true;
	while (OZ_KIND_BASE(kind) == OZ_MAP && oz_map_next(zone, oz_ptr(zone, at), &entry) > 0 && entry.value_size == size)
		read_value(element, oz_handle_of(zone, entry.value));
	if (OZ_KIND_BASE(kind) == OZ_LIST) {
		for (items = oz_list_get(zone, oz_ptr(zone, at), size, &left); left--; items += size)
			read_value(element, oz_handle_of(zone, items));
	}
}

static void read_value(uint32_t kind, oz_handle at)
{
	struct object *object;
	oz_ref ref = 0;

	if (OZ_KIND_BASE(kind) == OZ_STRUCT) {
		const struct oz_type_info *type = oz_type_get(zone, OZ_KIND_TYPE(kind));

		return read_untyped(read_fields(type, at), at + type->size);
	}
	if (kind == OZ_FUNCTION || kind == OZ_TEXT)
		return;
	memcpy(&ref, oz_ptr(zone, at), kind == OZ_HANDLE ? sizeof(oz_handle) : sizeof(ref));
	object = object_at((oz_handle)ref);
	if (kind == OZ_HANDLE || (kind == OZ_REF && object && object->serial == ref >> 32))
		reach(object);
	else if (kind != OZ_REF)
		read_container(kind, at, object);
}

static const struct oz_type_info *type_for(const struct object *object)
{
	const struct oz_type_info *type = object->type && object->type <= OZ_TYPE_MAX ? oz_type_get(zone, object->type) : NULL;

	return type && type->size <= object->size ? type : NULL;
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
		const struct oz_type_info *type = type_for(object);

		read_untyped(type ? read_fields(type, object->handle) : object->handle, object->handle + object->size);
	}
	free(pending);
	/* Storage is listed only if it has no object to stand for it. */
	for (struct object *object = objects; object < objects + count; object++) {
		if (object->type == OZ_TYPE_STORAGE && root_of(object))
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
	const struct oz_type_info *type = type_for(first);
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

	zone = open_source(args[0]);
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
	oz_close(zone);
	return leaked ? STATUS_FOUND : STATUS_OK;
}

const struct verb leaks_verb = {
	"leaks", " SOURCE", "List the objects that no name, owner or arena leads to",
	"It follows handles and refs, also in containers, and takes any aligned word in untyped\n"
	"bytes for a handle. It cannot see handles that a process keeps in its own memory, and a\n"
	"save has no owners. Exits with 1 if it finds any.\n\n"
	"Example:\n  objzone leaks quick.ozs\n",
	"", 1, 1, leaks
};
