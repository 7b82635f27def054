// SPDX-License-Identifier: MIT
/* From a path such as world.units[1] to its value, and from a handle to its path. */
#include <sys/param.h>

#include "tool.h"

/* A container, for one of the blocks that have its elements. */
struct holder {
	struct oz_cursor container;
	char *path;
};

/* By zone and handle: objects' names, the objects whose containers have been listed, and indexes into @holders. */
static json_t *names, *listed, *blocks;
static struct holder *holders;
static size_t holder_count;

void forget_paths(void)
{
	while (holder_count)
		free(holders[--holder_count].path);
	json_decref(names);
	json_decref(listed);
	json_decref(blocks);
	names = NULL;
	listed = NULL;
	blocks = NULL;
}

static struct text key_for(const struct oz_zone *zone, oz_handle handle)
{
	struct text key;

	snprintf(key.text, sizeof(key.text), "%p %x", (const void *)zone, handle);
	return key;
}

/* Takes @value over. The first for a handle stays. */
static void remember(json_t *table, const struct oz_zone *zone, oz_handle handle, json_t *value)
{
	if (json_object_get(table, key_for(zone, handle).text))
		json_decref(value);
	else if (json_object_set_new(table, key_for(zone, handle).text, value))
		need(NULL);
}

static int remember_name(const char *name, oz_handle object, void *zone)
{
	remember(names, zone, object, json_string_nocheck(name));
	return 0;
}

/* The first of an object's names, or NULL. */
const char *name_of(struct oz_zone *zone, oz_handle object)
{
	if (!names) {
		names = pack("{}");
		listed = pack("{}");
		blocks = pack("{}");
	}
	if (!json_object_get(listed, key_for(zone, 0).text)) {
		remember(listed, zone, 0, json_null());
		must(!oz_name_foreach(zone, remember_name, zone));
	}
	return json_string_value(json_object_get(names, key_for(zone, object).text));
}

static char *path_of_object(struct oz_zone *zone, oz_handle object)
{
	return name_of(zone, object) ? escape(name_of(zone, object)) : format("%#x", object);
}

static bool can_hold_containers(uint32_t kind)
{
	return kind > OZ_TEXT;
}

static void remember_container(const struct visited *visited, void *unused)
{
	const struct oz_cursor *container = &visited->value;
	struct oz_block_info block = { .size = 0 };
	struct oz_part part = { .position = 0 };

	(void)unused;
	if (!storage_of(container) || visited->children.is_damaged)
		return;
	if (powerof2(holder_count))
		holders = need(reallocarray(holders, MAX(2 * holder_count, 1), sizeof(*holders)));
	holders[holder_count] = (struct holder){ *container, format("%s", visited->path) };
	while (oz_cursor_next(container, &part) > 0) {
		oz_handle element = oz_handle_of(container->zone, part.value.address);

		if (element - block.object >= block.size && !oz_block_at(container->zone, element, &block))
			remember(blocks, container->zone, block.object, json_integer((json_int_t)holder_count));
	}
	holder_count++;
}

/* The container whose elements lie in @storage, or NULL. Each object is searched only once. */
static const struct holder *holder_of(struct oz_zone *zone, oz_handle storage)
{
	struct oz_block_info root;
	const json_t *index;
	char *path;

	if (!follow(zone, (oz_handle)root_of(zone, storage), &root) || !type_of(zone, &root))
		return NULL;
	path = path_of_object(zone, root.object);
	if (!json_object_get(listed, key_for(zone, root.object).text)) {
		const struct oz_cursor whole = whole_object(zone, &root, oz_ptr(zone, root.object));

		remember(listed, zone, root.object, json_null());
		walk_value(&(struct walker){ remember_container, can_hold_containers, NULL, NULL }, &whole, path);
	}
	free(path);
	index = json_object_get(blocks, key_for(zone, storage).text);
	return index ? &holders[json_integer_value(index)] : NULL;
}

/* Go down from @value to the outermost part that begins at @address. Takes @path over. */
static char *descend(struct oz_cursor *value, const char *address, char *path)
{
	struct oz_part part;
	char *longer;

	while (value->address != address && is_compound(value) && oz_cursor_seek(value, address, &part) > 0) {
		struct child child = { .value = unwrapped(part.value), .rank = part.key.as.bits };

		if (oz_cursor_form(value) == OZ_FORM_MAP)
			child.step = entry_step(value, &part.key, &child.key);
		else if (oz_cursor_form(value) == OZ_FORM_STRUCT)
			child.name = part.key.as.bytes;
		longer = child_path(path, &child);
		free(child.step);
		free(child.key);
		free(path);
		path = longer;
		*value = child.value;
	}
	if (value->address == address)
		return path;
	longer = storage_of(value) ? format("(in %s)", path) : format("%s + %td", path, address - (char *)value->address);
	free(path);
	value->kind = 0;
	return longer;
}

/*
 * Returns an escaped path to free, or NULL if @byte is in no live object or container. @value gets
 * what begins there, or a kind of 0.
 */
char *path_of(struct oz_zone *zone, oz_handle byte, struct oz_cursor *value)
{
	const struct holder *holder = NULL;
	struct oz_block_info block;

	*value = (struct oz_cursor){ .zone = zone };
	if (follow(zone, byte, &block)) {
		value->address = oz_ptr(zone, block.object);
		if (type_of(zone, &block) && block.type <= OZ_TYPE_MAX)
			*value = whole_object(zone, &block, value->address);
		return descend(value, oz_ptr(zone, byte), path_of_object(zone, block.object));
	}
	if (!is_in_storage(zone, byte))
		return NULL;
	if (!oz_block_at(zone, byte - 1, &block))
		holder = holder_of(zone, block.object);
	if (!holder)
		return format("(in a container of %#x)", (oz_handle)root_of(zone, block.object));
	*value = holder->container;
	return descend(value, (char *)oz_ptr(zone, byte - 1) + 1, format("%s", holder->path));
}

/* By name, or else by the handle of any of its bytes. */
bool find_object(struct oz_zone *zone, const char *arg, struct oz_block_info *object)
{
	oz_handle handle = oz_name_find(zone, arg);

	must(handle || errno != EUCLEAN);
	/* Only the original can tell that a name is of a damaged object. */
	must(handle || oz_name_find(original_of(zone), arg) || errno != EUCLEAN);
	if (!handle && !parse_number(arg, &handle))
		return false;
	if (oz_block_at(zone, handle, object) || object->status == OZ_BLOCK_CACHED)
		return false;
	if (object->status != OZ_BLOCK_LIVE)
		die(STATUS_FAILED, "the header of object %#x is damaged; see 'objzone check'",
		    object->object);
	return true;
}

static bool starts_step(const char *text)
{
	return !*text || *text == '.' || *text == '[';
}

/* The library has no spelling for a key that is a struct, so that is matched as we show it. */
static size_t take_shown_key(struct oz_cursor *map, const char *rest)
{
	struct oz_part part = { .position = 0 };
	size_t length = 0;

	while (!length && oz_cursor_form(map) == OZ_FORM_MAP && oz_cursor_next(map, &part) > 0) {
		char *key, *step = entry_step(map, &part.key, &key);

		length = strncmp(rest, step, strlen(step)) ? 0 : strlen(step);
		free(step);
		free(key);
	}
	if (length)
		*map = part.value;
	return length;
}

/* Take as much of @rest as leads to a part of @value. Returns that length, or 0. */
static size_t take_steps(struct oz_cursor *value, const char *rest)
{
	for (size_t length = strlen(rest); length; length--) {
		char *steps = starts_step(rest + length) ? need(strndup(rest, length)) : NULL;
		bool is_found = steps && !oz_cursor_find(value, steps + (*steps == '.'), value);

		free(steps);
		if (is_found)
			return length;
	}
	return take_shown_key(value, rest);
}

/* A path goes on through a handle or a ref. */
static void follow_link(struct oz_cursor *value, const char *path, size_t done)
{
	struct oz_scalar link;
	int form = oz_cursor_read(value, &link);

	if (form != OZ_FORM_HANDLE && form != OZ_FORM_REF)
		return;
	if (form == OZ_FORM_REF)
		link.as.bits = oz_ref_handle(value->zone, link.as.bits);
	free(path_of(value->zone, (oz_handle)link.as.bits, value));
	if (!value->kind)
		die(STATUS_FAILED, "'%.*s' leads to no value that has a type", (int)done, path);
}

/* @path begins with an object's name or handle. Names may have dots, so the longest is taken. */
struct oz_cursor find_value(struct oz_zone *zone, const char *path)
{
	struct oz_block_info object;
	struct oz_cursor value;
	size_t done = strlen(path);

	for (bool is_found = false; !is_found;) {
		char *name;

		if (!done-- || !done)
			die(STATUS_FAILED, "no live object has the name or handle '%s'; 'objzone show SOURCE' lists them", path);
		name = starts_step(path + done) ? need(strndup(path, done)) : NULL;
		is_found = name && find_object(zone, name, &object);
		free(name);
	}
	must(!oz_cursor_open(zone, object.object, &value));
	for (size_t length; path[done]; done += length) {
		follow_link(&value, path, done);
		length = take_steps(&value, path + done);
		if (!length)
			die(STATUS_FAILED, "'%.*s' has no '%s'", (int)done, path, path + done);
		value = unwrapped(value);
	}
	return value;
}
