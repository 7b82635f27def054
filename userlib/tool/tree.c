// SPDX-License-Identifier: MIT
/* What is inside structs and containers. */
#include <sys/param.h>

#include "tool.h"

/* The storage that has been read since the latest root, as handles, so that damage cannot loop. */
static json_t *seen_storage;

bool is_compound(const struct oz_field *field)
{
	return OZ_KIND_BASE(field->kind) > OZ_TEXT;
}

struct kind_text kind_text(struct oz_zone *zone, const struct oz_field *field)
{
	struct kind_text result;

	oz_kind_format(zone, field->kind, result.text, sizeof(result.text));
	return result;
}

/* A copy of any bytes in which each NUL is written as oz_printable() would write it. */
char *text_with_nuls(const char *bytes, size_t length)
{
	char *text = need(malloc(4 * length + 1)), *end = text;

	for (size_t i = 0; i < length; i++)
		end = bytes[i] ? mempcpy(end, bytes + i, 1) : stpcpy(end, "\\x00");
	*end = '\0';
	return text;
}

/* Begin with another object, or with another look at one. */
void forget_storage(void)
{
	json_decref(seen_storage);
	seen_storage = pack("{}");
}

/* Two containers can have the same storage only after damage. Each would multiply the work. */
static bool is_first_sight(const struct value *container)
{
	char key[64];
	oz_ref ref;

	memcpy(&ref, container->bytes, sizeof(ref));
	snprintf(key, sizeof(key), "%p %" PRIx64, (void *)container->zone, ref);
	if (ref && json_object_get(seen_storage, key))
		return !oz_link_fail(EUCLEAN, "it has the storage of another container, as after a copy by memcpy()");
	need(json_object_set_new(seen_storage, key, json_null()) ? NULL : seen_storage);
	return true;
}

static struct oz_field field_for(struct oz_zone *zone, uint32_t kind)
{
	return (struct oz_field){ .kind = kind, .size = (uint32_t)oz_kind_size(zone, kind) };
}

struct members {
	const struct value *outer;
	struct children *children;
};

static void add_child(struct children *children, struct child child)
{
	if (powerof2(children->count))
		children->items = need(reallocarray(children->items, MAX(2 * children->count, 1), sizeof(child)));
	children->items[children->count++] = child;
}

static void add_member(const struct element *element, void *arg)
{
	const struct members *members = arg;
	char *name = element_name(element);

	add_child(members->children, (struct child){
		.value = { members->outer->zone, *element->field, members->outer->bytes + element->offset },
		.step = format(".%s", name),
		.rank = element->offset,
		.index = element->index,
	});
	free(name);
}

static bool list_elements(const struct value *list, struct children *children)
{
	struct oz_field field = field_for(list->zone, OZ_KIND_ELEMENT(list->field.kind));

	children->first = (struct value){ list->zone, field,
					  oz_list_get(list->zone, (const void *)list->bytes, field.size, &children->count) };
	return children->first.bytes;
}

struct child child_at(const struct children *children, size_t index)
{
	struct child child = { .value = children->first, .rank = index };

	if (children->items)
		return children->items[index];
	child.value.bytes += index * child.value.field.size;
	return child;
}

/* Returns a string to free. */
char *child_path(const char *path, const struct child *child)
{
	return child->step ? format("%s%s", path, child->step) : format("%s[%" PRIu64 "]", path, child->rank);
}

/* For two children of the same kind of value. */
int order_children(const void *a, const void *b)
{
	const struct child *one = a, *other = b;

	if (one->rank != other->rank)
		return one->rank < other->rank ? -1 : 1;
	return one->step ? strcmp(one->step, other->step) : 0;
}

/* In the order of their keys, so that equal maps look alike however they were filled. */
static bool list_entries(const struct value *map, struct children *children)
{
	struct oz_field field = field_for(map->zone, OZ_KIND_ELEMENT(map->field.kind));
	struct value key = { map->zone, field_for(map->zone, OZ_KIND_KEY(map->field.kind)), NULL };
	struct oz_map_entry entry = { .position = 0 };
	bool is_text = key.field.kind == OZ_TEXT;
	int ret;

	while ((ret = oz_map_next(map->zone, (const void *)map->bytes, &entry)) > 0) {
		struct child child = { .value = { map->zone, field, entry.value } };

		if (entry.value_size != field.size || (!is_text && entry.key_size != key.field.size))
			return !oz_link_fail(EUCLEAN, "its storage has another kind");
		key.bytes = entry.key;
		child.key = is_text ? text_with_nuls(entry.key, entry.key_size) : value_text(&key);
		child.step = is_text ? format("[\"%s\"]", child.key) : format("[%s]", child.key);
		if (!is_text)
			child.rank = key.field.kind == OZ_U64 ? strtoull(child.key, NULL, 10) :
								(uint64_t)strtoll(child.key, NULL, 10) + (1ULL << 63);
		add_child(children, child);
	}
	if (children->count)
		qsort(children->items, children->count, sizeof(*children->items), order_children);
	return !ret;
}

/* What is directly inside a compound @value. If that is damaged, oz_last_error() says how. */
struct children list_children(const struct value *value)
{
	struct children children = { .count = 0 };
	uint32_t base = OZ_KIND_BASE(value->field.kind);

	if (base == OZ_STRUCT)
		for_each_element(value->zone, oz_type_get(value->zone, OZ_KIND_TYPE(value->field.kind)), add_member,
				 &(struct members){ value, &children });
	else if (!is_first_sight(value) || !(base == OZ_LIST ? list_elements : list_entries)(value, &children))
		children.is_damaged = true;
	return children;
}

void free_children(const struct children *children)
{
	for (size_t i = 0; children->items && i < children->count; i++) {
		free(children->items[i].step);
		free(children->items[i].key);
	}
	free(children->items);
}

/* Visit @value, and then all that is inside it. @children is NULL for one that is not compound. */
void for_each_value(const struct value *value, const char *path, value_visitor *visit, void *arg)
{
	struct children children = is_compound(&value->field) ? list_children(value) : (struct children){ .count = 0 };
	bool goes_on = visit(value, path, is_compound(&value->field) ? &children : NULL, arg) && !children.is_damaged;

	for (size_t i = 0; goes_on && i < children.count; i++) {
		struct child child = child_at(&children, i);
		char *inner = child_path(path, &child);

		for_each_value(&child.value, inner, visit, arg);
		free(inner);
	}
	free_children(&children);
}

/* Add a member, or an element of one, to a struct's JSON. */
void add_member_json(json_t *object, const struct oz_field *field, uint32_t index, json_t *value)
{
	if (index)
		append(json_object_get(object, field->name), value);
	else if (json_object_set_new(object, field->name, field->count ? pack("[o]", value) : value))
		need(NULL);
}

/* A struct or a map gives an object, a list an array, and one that is damaged null. */
json_t *compound_json(const struct value *value)
{
	struct children children = list_children(value);
	uint32_t base = OZ_KIND_BASE(value->field.kind);
	json_t *result = children.is_damaged ? json_null() : pack(base == OZ_LIST ? "[]" : "{}");

	for (size_t i = 0; !children.is_damaged && i < children.count; i++) {
		struct child child = child_at(&children, i);
		json_t *key = json_text(child.key), *inner = value_json(&child.value);

		if (base == OZ_STRUCT)
			add_member_json(result, &child.value.field, child.index, inner);
		else if (base == OZ_LIST)
			append(result, inner);
		else if (json_object_set_new(result, json_string_value(key), inner))
			need(NULL);
		json_decref(key);
	}
	free_children(&children);
	return result;
}
