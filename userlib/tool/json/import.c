// SPDX-License-Identifier: MIT
/* An object whose id and size are as the export had them keeps its place in the frame. Any other is made anew. */
#include <sys/stat.h>

#include "json.h"

static const struct step objects_step = { NULL, "objects", 0 }, names_step = { NULL, "names", 0 };

/* What the JSON asks an object to be. @element is that of an array type. */
struct shape {
	oz_type type;
	oz_type element;
	size_t count;
	uint64_t size;
	uint32_t alignment;
	oz_arena arena;
};

/* The zone may have no array of that type yet. */
static void find_type(struct oz_zone *zone, const struct step *at, const json_t *name, struct shape *shape)
{
	size_t length = json_string_length(name);
	char *element;

	if (!json_is_string(name))
		refuse(at, "this has to be the name of a type");
	shape->type = oz_type_find(zone, json_string_value(name));
	if (shape->type) {
		shape->element = oz_type_get(zone, shape->type)->element;
	} else if (length > 2 && !strcmp(json_string_value(name) + length - 2, "[]")) {
		element = need(strndup(json_string_value(name), length - 2));
		shape->element = oz_type_find(zone, element);
		free(element);
	}
	accept_call(at, shape->type || shape->element);
}

static struct shape shape_of(struct oz_zone *zone, const struct step *at, json_t *json)
{
	const json_t *type = json_object_get(json, "type"), *value = json_object_get(json, "value");
	struct shape shape = { .count = json_array_size(value) };

	check_keys(at, json, (const char *const[]){ "type", "value", "arena", "bytes", "zeros", "alignment", NULL });
	shape.arena = count_in(at, json, "arena");
	shape.alignment = count_in(at, json, "alignment");
	shape.size = json_string_length(json_object_get(json, "bytes")) / 2 + count_in(at, json, "zeros");
	if (type ? shape.alignment : value != NULL)
		refuse(at, type ? "its type decides its alignment" : "it has a \"value\", and so needs a \"type\"");
	if (!type)
		return shape;

	find_type(zone, &(struct step){ at, "type", 0 }, type, &shape);
	if (shape.element && value && !json_is_array(value))
		refuse(&(struct step){ at, "value", 0 }, "this has to be a list, in [ and ]");
	shape.size += shape.element ? (uint64_t)shape.count * oz_type_get(zone, shape.element)->size : oz_type_get(zone, shape.type)->size;
	return shape;
}

/* The frame's object that has @id, if it still has that @shape. */
static oz_handle find_in_frame(struct oz_zone *zone, const char *id, const struct shape *shape)
{
	const char *number = strrchr(id, '#');
	struct oz_block_info block;
	uint32_t alignment;
	char *its_id;
	bool is_same;

	if (!number || oz_block_at(zone, (oz_handle)strtoul(number + 1, NULL, 16), &block) || !is_editable(&block))
		return 0;
	its_id = object_id(zone, &block);
	alignment = OZ_IS_TYPE_ALIGNED(block.type) ? 1U << (block.type - OZ_TYPE_ALIGNED) : 0;
	is_same = !strcmp(its_id, id) && block.size == shape->size && alignment == shape->alignment &&
		  (type_of(zone, &block) ? block.type == shape->type : !shape->type && !shape->element);
	free(its_id);
	return is_same ? block.object : 0;
}

static oz_handle create(struct oz_zone *zone, const struct shape *shape)
{
	oz_handle object;

	if (!shape->type && !shape->element)
		return oz_alloc_aligned(zone, shape->size, shape->alignment ?: 1, 0);
	object = shape->element ? oz_type_alloc_array(zone, shape->element, shape->count, 0) : oz_type_alloc(zone, shape->type, 0);
	return object && (uint64_t)oz_size_of(zone, object) != shape->size ? oz_realloc(zone, object, shape->size, 0) : object;
}

static oz_handle place_object(struct oz_zone *zone, const struct step *at, json_t *json)
{
	struct shape shape = shape_of(zone, at, json);
	oz_handle object = find_in_frame(zone, at->key, &shape) ?: create(zone, &shape);

	if (!object && errno == ENOSPC)
		refuse(at, "the zone has no room for it: raise \"size\"");
	accept_call(at, object);
	if (shape.arena && shape.arena < OBJZONE_FIRST_ARENA)
		refuse(&(struct step){ at, "arena", 0 }, "there is no such arena");
	if ((oz_arena)oz_owner_of(zone, object) != shape.arena)
		accept_call(at, !(shape.arena ? oz_owner_give(zone, object, shape.arena) : oz_owner_drop(zone, object)));
	return object;
}

static int order_handles(const void *a, const void *b)
{
	return (*(const oz_handle *)a > *(const oz_handle *)b) - (*(const oz_handle *)a < *(const oz_handle *)b);
}

struct wanted {
	struct oz_zone *zone;
	oz_handle *handles;
	size_t count;
};

static int free_unless_wanted(const struct oz_block_info *block, void *arg)
{
	const struct wanted *wanted = arg;

	if (is_editable(block) && !bsearch(&block->object, wanted->handles, wanted->count, sizeof(oz_handle), order_handles))
		must(!oz_free(wanted->zone, block->object));
	return 0;
}

/* Freeing comes last, so that no new object takes the handle of one that has been deleted. */
static void place_objects(struct filling *filling, json_t *objects)
{
	struct wanted wanted = { filling->zone, need(calloc(json_object_size(objects) + 1, sizeof(oz_handle))), 0 };
	const char *id;
	json_t *json;

	json_object_foreach(objects, id, json) {
		oz_handle object = place_object(filling->zone, &(struct step){ &objects_step, id, 0 }, json);

		need(json_object_set_new_nocheck(filling->handles, id, json_integer(object)) ? NULL : json);
		wanted.handles[wanted.count++] = object;
	}
	qsort(wanted.handles, wanted.count, sizeof(oz_handle), order_handles);
	must(!oz_block_foreach(filling->zone, free_unless_wanted, &wanted));
	free(wanted.handles);
}

static void fill_object(struct filling *filling, const struct step *at, json_t *json)
{
	json_t *given = json_object_get(json, "value"), *hex = json_object_get(json, "bytes");
	struct oz_block_info object;
	struct oz_cursor value;
	size_t size;
	char *bytes;

	must(find_link_target(filling->zone, (oz_handle)json_integer_value(json_object_get(filling->handles, at->key)), &object));
	value = described_part(filling->zone, &object);
	if (value.size && given)
		fill_value(filling, &(struct step){ at, "value", 0 }, &value, given);
	else if (value.size)
		must(!oz_cursor_clear(&value));
	if (!hex)
		return;

	bytes = bytes_of_hex(&(struct step){ at, "bytes", 0 }, hex, &size);
	memcpy((char *)oz_ptr(filling->zone, object.object) + size_of(&value), bytes, size);
	free(bytes);
}

static json_t *section(json_t *world, const struct step *at)
{
	json_t *json = json_object_get(world, at->key);

	if (!json_is_object(json))
		refuse(at, "this has to be there, like { \"key\": ... }");
	return json;
}

static void fill_world(struct filling *filling, json_t *world)
{
	json_t *objects = section(world, &objects_step), *names = section(world, &names_step), *json;
	const char *key;

	place_objects(filling, objects);
	json_object_foreach(objects, key, json)
		fill_object(filling, &(struct step){ &objects_step, key, 0 }, json);
	json_object_foreach(names, key, json) {
		const struct step at = { &names_step, key, 0 };

		accept_call(&at, !oz_name_publish(filling->zone, key, link_target(filling, &at, json)));
	}
	check_late_links(filling);
}

static json_t *read_world(const char *source, const char *target)
{
	struct stat files[2];

	if (!stat(source, &files[0]) && !stat(target, &files[1]) && files[0].st_dev == files[1].st_dev && files[0].st_ino == files[1].st_ino)
		die(STATUS_USAGE, "the save would replace the JSON: give it another name");
	return read_json(source);
}

static enum status import(char **args)
{
	json_t *world = read_world(args[0], args[1]), *label = json_object_get(world, "label");
	struct filling filling = { NULL, pack("{}"), pack("[]") };
	struct oz_save_options how = { .label = NULL };
	char *label_bytes;

	if (json_integer_value(json_object_get(world, "objzone")) != JSON_VERSION)
		refuse(NULL, "'%s' does not have \"objzone\": %d, as what this release exports has", args[0], JSON_VERSION);
	check_keys(NULL, world, (const char *const[]){ "objzone", "label", "size", "names", "objects", "frame", NULL });
	how.label = label_bytes = label ? bytes_of(&(struct step){ NULL, "label", 0 }, label, &how.label_size) : NULL;
	filling.zone = load_frame(&(struct step){ NULL, "frame", 0 }, json_object_get(world, "frame"), count_in(NULL, world, "size"));
	if (json_object_get(world, "size") && read_stat(filling.zone).size >= count_in(NULL, world, "size") + (uint64_t)OBJZONE_ZONE_UNIT)
		refuse(&(struct step){ NULL, "size", 0 }, "a zone cannot become smaller");

	fill_world(&filling, world);
	must(!oz_save_with(filling.zone, args[1], &how));
	if (options.json)
		print_json(pack("{so sI}", "file", json_text(args[1]), "objects", (json_int_t)json_object_size(filling.handles)));
	else
		line("Wrote %zu objects to '%s'.", json_object_size(filling.handles), args[1]);

	free(label_bytes);
	oz_close(filling.zone);
	json_decref(filling.handles);
	json_decref(filling.late);
	json_decref(world);
	return STATUS_OK;
}

const struct verb import_verb = {
	"import", " JSON FILE", "Write a save from what 'objzone export' has printed",
	"Values can be changed, containers can gain and lose elements, and objects and names can be\n"
	"added and deleted. A mistake is refused with its path, and then FILE stays as it was.\n"
	"A JSON of - is standard input.\n\n"
	"Examples:\n  objzone import quick.json modded.ozs\n",
	"", 2, 2, import
};
