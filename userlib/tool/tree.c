// SPDX-License-Identifier: MIT
/* What is inside objects, structs, arrays and containers, in the order in which it is shown. */
#include <sys/param.h>

#include "tool.h"

/* The storage that has been read since the latest root, as handles, so that damage cannot loop. */
static json_t *seen_storage;

/* Begin with another object, or with another look at one. */
void forget_storage(void)
{
	json_decref(seen_storage);
	seen_storage = pack("{}");
}

/* Two containers can have the same storage only after damage. Each would multiply the work. */
static bool is_first_sight(const struct oz_cursor *container)
{
	oz_ref ref = storage_of(container);
	char key[64];

	if (!ref)
		return true;
	snprintf(key, sizeof(key), "%p %" PRIx64, (void *)container->zone, ref);
	if (json_object_get(seen_storage, key)) {
		oz_link_fail(EUCLEAN,
			     "it has the storage of another container, as after a copy by memcpy()");
		return false;
	}
	need(json_object_set_new(seen_storage, key, json_null()) ? NULL : seen_storage);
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
		struct child child = { .value = part.value };

		if (part.key.form == OZ_FORM_BYTES) {
			child.key = escape_bytes(part.key.as.bytes, part.key.length);
			child.step = step_for_text(child.key);
		} else {
			child.key = integer_text(&part.key);
			child.step = format("[%s]", child.key);
			child.rank = part.key.as.bits;
			if (part.key.form == OZ_FORM_SIGNED)
				child.rank += 1ULL << 63;
		}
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
	int64_t length = is_first_sight(value) ? oz_cursor_length(value) : -1;

	if (length < 0)
		children.is_damaged = true;
	else if (oz_cursor_form(value) == OZ_FORM_MAP)
		children.is_damaged = !list_entries(&children);
	else
		children.count = (size_t)length;
	return children;
}

/* The fields of an @object that has a type, as they are in @bytes. */
struct children list_fields(struct oz_zone *zone, const struct oz_block_info *object,
			    const void *bytes)
{
	const struct oz_type_info *type = type_of(zone, object);
	const struct oz_field whole = { .kind = OZ_STRUCT_OF(object->type), .size = type->size };
	struct children children = { .count = 0 };

	oz_cursor_field(zone, (void *)bytes, &whole, &children.outer);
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

/* Returns false at the end, which comes early if another process has shortened a list. */
bool child_at(const struct children *children, size_t index, struct child *child)
{
	struct oz_part part = { .position = (uint32_t)index };

	if (index >= children->count || children->is_damaged)
		return false;
	if (children->items) {
		*child = children->items[index];
		return true;
	}
	if (oz_cursor_next(&children->outer, &part) <= 0)
		return false;
	*child = (struct child){ .value = part.value, .rank = index };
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
	return format("%s[%" PRIu64 "]", path, child->rank);
}

void free_children(const struct children *children)
{
	for (size_t i = 0; children->items && i < children->count; i++) {
		free(children->items[i].step);
		free(children->items[i].key);
	}
	free(children->items);
}

/* Visit @children and all that is inside them. It takes them over. */
static void walk_children(const struct walker *walker, struct children children, const char *path,
			  bool is_outermost)
{
	struct child child;

	for (size_t i = 0; child_at(&children, i, &child); i++) {
		struct visited visited = { child.value, .is_outermost = is_outermost };

		if (walker->wants && !walker->wants(child.value.kind)) {
			/* Elements are all alike. */
			if (!child.name)
				break;
			continue;
		}
		visited.path = child_path(path, &child);
		if (is_compound(&child.value))
			visited.children = list_children(&child.value);
		if (!child.value.count)
			walker->visit(&visited, walker->arg);
		walk_children(walker, visited.children, visited.path,
			      is_outermost && child.value.count);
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

/* A struct or a map gives an object, a list or an array an array, and damage null. */
static json_t *children_json(struct children children)
{
	int form = oz_cursor_form(&children.outer);
	bool has_keys = form == OZ_FORM_STRUCT || form == OZ_FORM_MAP;
	json_t *result = children.is_damaged ? json_null() : pack(has_keys ? "{}" : "[]");
	struct child child;

	for (size_t i = 0; child_at(&children, i, &child); i++) {
		json_t *key = child.name ? json_text(child.name) : json_escaped(child.key);
		json_t *inner = value_json(&child.value);

		if (!has_keys)
			append(result, inner);
		else if (json_object_set_new(result, json_string_value(key), inner))
			need(NULL);
		json_decref(key);
	}
	free_children(&children);
	return result;
}

json_t *value_json(const struct oz_cursor *value)
{
	return is_compound(value) ? children_json(list_children(value)) : scalar_json(value);
}

json_t *fields_json(struct oz_zone *zone, const struct oz_block_info *object, const void *bytes)
{
	forget_storage();
	return type_of(zone, object) ? children_json(list_fields(zone, object, bytes)) : pack("{}");
}
