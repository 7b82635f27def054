// SPDX-License-Identifier: MIT
/* What is inside objects, structs, arrays and containers, in the order in which it is shown. */
#include <sys/param.h>

#include "tool.h"

/* Of more than twice this many elements, a folded walk visits only so many. */
#define UNFOLDED 16U

/* The storage that has been read since the latest root, as handles, so that damage cannot loop. */
static json_t *seen_storage;

/* Begin with another object, or with another look at one. */
void forget_storage(void)
{
	json_decref(seen_storage);
	seen_storage = pack("{}");
}

/* Two containers can have the same storage only after damage. Each would multiply the work. */
static bool has_own_storage(const struct oz_cursor *container)
{
	oz_ref ref = storage_of(container);
	json_int_t place = (json_int_t)(uintptr_t)container->address;
	const json_t *seen;
	char key[64];

	if (!ref)
		return true;
	snprintf(key, sizeof(key), "%p %" PRIx64, (void *)container->zone, ref);
	seen = json_object_get(seen_storage, key);
	if (seen && json_integer_value(seen) != place) {
		oz_link_fail(EUCLEAN,
			     "it has the storage of another container, as after a copy by memcpy()");
		return false;
	}
	need(json_object_set_new(seen_storage, key, json_integer(place)) ? NULL : seen_storage);
	return true;
}

/* For two children of the same kind of value. */
int order_children(const void *a, const void *b)
{
	const struct child *one = a, *other = b;

	if (one->rank != other->rank)
		return one->rank < other->rank ? -1 : 1;
	return one->step ? strcmp(one->step, other->step) : 0;
}

static void add_child(struct children *children, struct child child)
{
	if (powerof2(children->count))
		children->items = need(reallocarray(children->items, MAX(2 * children->count, 1),
						    sizeof(child)));
	children->items[children->count++] = child;
}

/* Only a quote before a bracket could be taken for the end of the key, so others stay. */
static char *step_for_text(const char *key)
{
	char *step = need(malloc(4 * strlen(key) + sizeof("[\"\"]"))), *end = stpcpy(step, "[\"");

	for (; *key; key++) {
		if (key[0] == '"' && key[1] == ']')
			end = stpcpy(end, "\\x22");
		else
			*end++ = *key;
	}
	stpcpy(end, "\"]");
	return step;
}

/* As in {x=1,y=2}. */
static char *struct_key_text(const struct oz_cursor *key)
{
	struct oz_part part = { .position = 0 };
	char *text = NULL, *longer;

	if (!is_compound(key))
		return value_text(key);
	while (oz_cursor_next(key, &part) > 0) {
		char *name = escape(key->count ? "" : part.key.as.bytes), *inner = struct_key_text(&part.value);

		longer = format("%s%s%s%s%s", text ?: "", text ? "," : "{", name, *name ? "=" : "", inner);
		free(inner);
		free(name);
		free(text);
		text = longer;
	}
	longer = format("%s}", text ?: "{");
	free(text);
	return longer;
}

/* What a @key of a @map adds to a path, and the key's own @text. Both are escaped, and to be freed. */
char *entry_step(const struct oz_cursor *map, const struct oz_scalar *key, char **text)
{
	struct oz_cursor its;

	must(!oz_cursor_key(map, &its));
	if (its.kind == OZ_TEXT) {
		*text = escape_bytes(key->as.bytes, key->length);
		return step_for_text(*text);
	}
	if (key->form == OZ_FORM_BYTES) {
		its.address = (void *)key->as.bytes;
		*text = struct_key_text(&its);
	} else {
		*text = enumerator_text(&its, key->as.bits) ?: integer_text(key);
	}
	return format("[%s]", *text);
}

/* JSON would lose one of the two. @children are in order. */
static bool has_key_twice(const struct children *children)
{
	for (size_t i = 1; i < children->count; i++) {
		if (!order_children(&children->items[i - 1], &children->items[i])) {
			oz_link_fail(EUCLEAN, "it has the same key twice");
			return true;
		}
	}
	return false;
}

/* In the order of their keys, so that equal maps look alike however they were filled. */
static bool list_entries(struct children *children)
{
	struct oz_part part = { .position = 0 };
	int ret;

	while ((ret = oz_cursor_next(&children->outer, &part)) > 0) {
		struct child child = { .value = unwrapped(part.value) };

		child.step = entry_step(&children->outer, &part.key, &child.key);
		if (part.key.form != OZ_FORM_BYTES)
			child.rank = part.key.as.bits + (part.key.form == OZ_FORM_SIGNED ? 1ULL << 63 : 0);
		add_child(children, child);
	}
	if (children->count)
		qsort(children->items, children->count, sizeof(*children->items), order_children);
	return !ret && !has_key_twice(children);
}

/* What is directly inside a compound @value. If that is damaged, oz_last_error() says how. */
struct children list_children(const struct oz_cursor *value)
{
	struct children children = { .outer = *value };
	int64_t length = has_own_storage(value) ? oz_cursor_length(value) : -1;

	if (length < 0)
		children.is_damaged = true;
	else if (oz_cursor_form(value) == OZ_FORM_MAP)
		children.is_damaged = !list_entries(&children);
	else
		children.count = (size_t)length;
	return children;
}

/* An @object that has a type, as it is in @bytes. */
struct oz_cursor whole_object(struct oz_zone *zone, const struct oz_block_info *object, const void *bytes)
{
	const struct oz_type_info *type = type_of(zone, object);
	struct oz_field whole = { .kind = OZ_STRUCT_OF(object->type), .size = type->size };
	const struct oz_type_info *element = type->element ? oz_type_get(zone, type->element) : NULL;
	struct oz_cursor value;

	if (element && object->size >= element->size)
		whole = (struct oz_field){ .kind = OZ_STRUCT_OF(type->element), .size = element->size,
					   .count = object->size / element->size };
	oz_cursor_field(zone, (void *)bytes, &whole, &value);
	return value;
}

/* Its fields, or if it is an array, its elements. */
struct children list_fields(struct oz_zone *zone, const struct oz_block_info *object,
			    const void *bytes)
{
	const struct oz_type_info *type = type_of(zone, object);
	struct children children = { .outer = whole_object(zone, object, bytes) };

	if (!is_node(object) && !is_in_flight(object))
		return list_children(&children.outer);
	for (uint32_t i = 0; i < type->field_count; i++) {
		struct child child = { .name = type->fields[i].name, .rank = i };

		oz_cursor_field(zone, (void *)bytes, &type->fields[i], &child.value);
		add_child(&children, child);
	}
	return children;
}

/* Whether a path into another field of @outer could be spelled as @name is. */
static bool looks_nested(const struct oz_cursor *outer, const char *name)
{
	struct oz_part other = { .position = 0 };

	if (!strpbrk(name, ".["))
		return false;
	while (oz_cursor_next(outer, &other) > 0) {
		size_t length = other.key.length;

		if (is_compound(&other.value) && !strncmp(name, other.key.as.bytes, length) &&
		    (name[length] == '.' || name[length] == '['))
			return true;
	}
	return false;
}

/* @position is 0 for the first. The end comes early if another process has shortened a list. */
bool next_child(const struct children *children, size_t *position, struct child *child)
{
	struct oz_part part = { .position = (uint32_t)*position };

	if (children->is_damaged)
		return false;
	if (children->items || !children->count) {
		if (*position == children->count)
			return false;
		*child = children->items[(*position)++];
		return true;
	}
	if (oz_cursor_next(&children->outer, &part) <= 0)
		return false;
	*position = part.position;
	*child = (struct child){ .value = unwrapped(part.value), .rank = part.position - 1 };
	if (part.key.form == OZ_FORM_BYTES) {
		child->name = part.key.as.bytes;
		child->looks_nested = looks_nested(&children->outer, child->name);
	}
	return true;
}

static char *field_path(const char *path, const struct child *field)
{
	char *name = escape(field->name);
	char *result = need(malloc((path ? strlen(path) + 1 : 0) + 4 * strlen(name) + 1));
	char *end = path ? stpcpy(stpcpy(result, path), ".") : result;

	for (const char *next = name; *next; next++) {
		if (field->looks_nested && (*next == '.' || *next == '['))
			end += sprintf(end, "\\x%02x", *next);
		else
			*end++ = *next;
	}
	*end = '\0';
	free(name);
	return result;
}

/* Returns escaped text to free. An object's fields have a @path of NULL. */
char *child_path(const char *path, const struct child *child)
{
	if (child->name)
		return field_path(path, child);
	if (child->step)
		return format("%s%s", path, child->step);
	return format("%s[%" PRIu64 "]", path ?: "", child->rank);
}

void free_children(const struct children *children)
{
	for (size_t i = 0; children->items && i < children->count; i++) {
		free(children->items[i].step);
		free(children->items[i].key);
	}
	free(children->items);
}

static void walk_children(const struct walker *walker, struct children children, const char *path,
			  bool is_outermost);

static void walk_one(const struct walker *walker, struct visited visited)
{
	if (is_compound(&visited.value))
		visited.children = list_children(&visited.value);
	if (!visited.value.count || !is_compound(&visited.value))
		walker->visit(&visited, walker->arg);
	walk_children(walker, visited.children, visited.path, visited.is_outermost && visited.value.count);
}

/* Visit @children and all that is inside them. It takes them over. */
static void walk_children(const struct walker *walker, struct children children, const char *path,
			  bool is_outermost)
{
	bool is_folded = walker->fold && children.count > 2 * UNFOLDED && oz_cursor_form(&children.outer) != OZ_FORM_STRUCT;
	struct child child;

	for (size_t position = 0, done = 0; next_child(&children, &position, &child); done++) {
		struct visited visited = { child.value, .is_outermost = is_outermost };

		if (is_folded && done == UNFOLDED) {
			walker->fold(path ?: "", children.count - done);
			break;
		}
		if (walker->wants && !walker->wants(child.value.kind)) {
			/* Elements are all alike, unless they are optional. */
			if (!child.name && !OZ_KIND_TYPE(children.outer.kind))
				break;
			continue;
		}
		visited.path = child_path(path, &child);
		walk_one(walker, visited);
		free(visited.path);
	}
	free_children(&children);
}

void walk_object(const struct walker *walker, struct oz_zone *zone,
		 const struct oz_block_info *object, const void *bytes)
{
	forget_storage();
	walk_children(walker, list_fields(zone, object, bytes), NULL, true);
}

/* @path is escaped. */
void walk_value(const struct walker *walker, const struct oz_cursor *value, const char *path)
{
	forget_storage();
	walk_one(walker, (struct visited){ *value, .path = (char *)path });
}

/* A struct or a map gives an object, a list or an array an array, and damage null. */
static void write_children(FILE *file, struct children children)
{
	int form = oz_cursor_form(&children.outer);
	bool has_keys = form == OZ_FORM_STRUCT || form == OZ_FORM_MAP;
	struct child child;

	fputs(children.is_damaged ? "null" : has_keys ? "{" : "[", file);
	for (size_t position = 0, done = 0; next_child(&children, &position, &child); done++) {
		fputs(done ? ", " : "", file);
		if (has_keys) {
			write_json(file, child.name ? json_text(child.name) : json_escaped(child.key));
			fputs(": ", file);
		}
		write_value(file, &child.value);
	}
	fputs(children.is_damaged ? "" : has_keys ? "}" : "]", file);
	free_children(&children);
}

/* As JSON, piece by piece. */
void write_value(FILE *file, const struct oz_cursor *value)
{
	if (is_compound(value))
		write_children(file, list_children(value));
	else
		write_json(file, scalar_json(value));
}

void write_fields(FILE *file, struct oz_zone *zone, const struct oz_block_info *object, const void *bytes)
{
	forget_storage();
	if (type_of(zone, object))
		write_children(file, list_fields(zone, object, bytes));
	else
		fputs("{}", file);
}
