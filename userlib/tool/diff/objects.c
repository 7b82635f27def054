// SPDX-License-Identifier: MIT
/* Walking two objects side by side, through their fields, containers and links. */
#include <sys/param.h>

#include "diff.h"

/* So many elements in a row are found to have left a list, or else all that it has lost. */
#define LOOK_AHEAD 16U

static void compare_children(const struct oz_cursor *first, const struct oz_cursor *second,
			     const char *path);

static char *bytes_at(int side, uint32_t offset)
{
	return (char *)need(oz_ptr(differ.zones[side], differ.objects[side])) + offset;
}

struct side target_side(int side, const struct target *target)
{
	size_t pair = target->place ? pair_of(side, target->object.object) : 0;
	char *object, *text;

	if (!target->place)
		return text_side(target->is_null ? "null" : "dangling");
	object = pair ? pair_path(pair) : format("object %#x", target->object.object);
	text = format("%s%s", object, target->place);
	free(object);
	return (struct side){ text, json_escaped(text), NULL };
}

/* To align two lists of links, the objects' own fields have to tell which belong together. */
static void peek_at(const struct oz_block_info objects[2])
{
	const oz_handle outer[2] = { differ.objects[0], differ.objects[1] };
	const bool was_inside = differ.is_inside;
	const char *type = differ.type;

	differ.is_peeking = true;
	compare_objects(&objects[0], &objects[1]);
	differ.is_peeking = false;
	differ.is_inside = was_inside;
	differ.type = type;
	memcpy(differ.objects, outer, sizeof(outer));
}

/* Two objects that have not been met before become a pair. Returns whether they are one. */
bool pair_up(const struct oz_block_info objects[2], const char *step)
{
	size_t pair = pair_of(0, objects[0].object);

	if (pair || pair_of(1, objects[1].object))
		return pair == pair_of(1, objects[1].object);
	if (!differ.is_silent)
		add_pair(objects, differ.pair, format("%s", step));
	else if (!differ.is_peeking)
		peek_at(objects);
	return true;
}

static void compare_links(const struct child *first, const struct child *second, const char *outer)
{
	struct target ours = find_target(&first->value), theirs = find_target(&second->value);
	char *path = child_path(outer, first);
	bool is_same = !ours.place && !theirs.place && ours.is_null == theirs.is_null;

	if (ours.place && theirs.place)
		is_same = pair_up((struct oz_block_info[]){ ours.object, theirs.object }, path) && !strcmp(ours.place, theirs.place);
	if (!is_same)
		report("field", path, target_side(0, &ours), target_side(1, &theirs));
	free(ours.place);
	free(theirs.place);
	free(path);
}

static bool is_link(const struct oz_cursor *value)
{
	return (oz_cursor_form(value) == OZ_FORM_HANDLE || oz_cursor_form(value) == OZ_FORM_REF) && oz_cursor_role(value) != OZ_ROLE_OPAQUE;
}

/* An arena's id comes from a serial. */
static bool is_arena_id(const struct oz_cursor *value)
{
	return oz_cursor_role(value) == OZ_ROLE_ARENA && !value->count && *(const oz_arena *)value->address;
}

/* One side may say more than the other, and so call opaque what that does not, or see rows in an array. */
static bool have_same_parts(const struct oz_cursor *first, const struct oz_cursor *second)
{
	return is_compound(first) && is_compound(second) &&
	       (!first->count || oz_cursor_length(first) == oz_cursor_length(second));
}

static void compare_present(const struct child *first, const struct child *second, const char *outer)
{
	struct oz_cursor ours = first->value, theirs = second->value;
	bool is_simple = !is_compound(&ours) && !is_compound(&theirs);
	bool is_same = is_simple && same_value(&ours, &theirs);
	char *path;

	if (options.by_path && is_link(&ours) && is_link(&theirs))
		return compare_links(first, second, outer);
	if (options.by_path && (is_same || (is_arena_id(&ours) && is_arena_id(&theirs))))
		return;
	if (is_same && (ours.kind != OZ_STRING || !memcmp(ours.address, theirs.address, ours.size)))
		return;
	path = child_path(outer, first);
	if (ours.count && is_compound(&ours) && is_compound(&theirs) && !have_same_parts(&ours, &theirs)) {
		ours.detail = NULL;
		theirs.detail = NULL;
	}
	if (have_same_parts(&ours, &theirs))
		compare_children(&ours, &theirs, path);
	else if (is_same || (!is_simple && size_of(&ours) == size_of(&theirs)))
		compare_bytes(&(struct raw){ { ours.address, theirs.address }, path }, 0, (uint32_t)size_of(&ours), UINT8_MAX);
	else
		report("field", path, value_side(first), value_side(second));
	free(path);
}

/* Either may be NULL. @outer is the path of what they are in. */
static void compare_child(const struct child *first, const struct child *second, const char *outer)
{
	char *path;

	if (first && second) {
		if (!is_lock(&first->value) && !is_lock(&second->value))
			compare_present(first, second, outer);
		return;
	}
	path = child_path(outer, first ?: second);
	report("field", path, value_side(first), value_side(second));
	free(path);
}

static struct child element_at(const struct children *list, size_t index)
{
	struct child child;

	if (!next_child(list, &index, &child))
		die(STATUS_FAILED, "a list of object %#x has changed meanwhile", differ.objects[0]);
	return child;
}

static bool are_alike(const struct children lists[2], const size_t at[2])
{
	const struct child one = element_at(&lists[0], at[0]), other = element_at(&lists[1], at[1]);
	const uint64_t count = differ.count;
	const bool was_silent = differ.is_silent;
	bool is_alike;

	differ.is_silent = true;
	compare_child(&one, &other, "");
	is_alike = differ.count == count;
	differ.count = count;
	differ.is_silent = was_silent;
	return is_alike;
}

/* How many of the @surplus elements that the @longer list has come here, as far as a short search can tell. */
static size_t count_extra(const struct children lists[2], const size_t at[2], int longer, size_t surplus)
{
	size_t ahead[2] = { at[0], at[1] };

	if (at[!longer] == lists[!longer].count)
		return surplus;
	for (size_t extra = 0; surplus; extra = extra < LOOK_AHEAD ? extra + 1 : surplus) {
		ahead[longer] = at[longer] + extra;
		if (are_alike(lists, ahead))
			return extra;
		if (extra == surplus)
			break;
	}
	return 0;
}

/* An element that has been erased or inserted moves the later ones, which is no difference in those. */
static void align_lists(const struct children lists[2], const char *path)
{
	const int longer = lists[1].count > lists[0].count;
	size_t at[2] = { 0, 0 }, surplus = lists[longer].count - lists[!longer].count;

	while (at[longer] < lists[longer].count) {
		size_t extra = count_extra(lists, at, longer, surplus);
		struct child one, other;

		for (; extra; extra--, surplus--) {
			one = element_at(&lists[longer], at[longer]++);
			compare_child(longer ? NULL : &one, longer ? &one : NULL, path);
		}
		if (at[longer] == lists[longer].count)
			break;
		one = element_at(&lists[0], at[0]++);
		other = element_at(&lists[1], at[1]++);
		compare_child(&one, &other, path);
	}
}

/* Both have their children in order, so this is a merge. It takes them over. */
static void merge_children(struct children ours, struct children theirs, const char *path)
{
	struct child one, other;
	size_t i = 0, j = 0;
	bool has_one = next_child(&ours, &i, &one), has_other = next_child(&theirs, &j, &other);

	if (ours.is_damaged || theirs.is_damaged)
		die(STATUS_FAILED, "field %s of object %#x is damaged; see 'objzone check'", path, differ.objects[0]);
	if (oz_cursor_form(&ours.outer) == OZ_FORM_LIST && ours.count != theirs.count) {
		/* Lists of different lengths are not alike. */
		if (differ.is_silent)
			differ.count++;
		else
			align_lists((struct children[]){ ours, theirs }, path);
		return;
	}
	while (has_one || has_other) {
		/* The side that has run out comes last. */
		int order = has_one && has_other ? order_children(&one, &other) : has_other - has_one;

		if (!path)
			differ.is_inside = (order <= 0 ? one : other).value.kind > OZ_FUNCTION;
		compare_child(order <= 0 ? &one : NULL, order >= 0 ? &other : NULL, path);
		if (order <= 0)
			has_one = next_child(&ours, &i, &one);
		if (order >= 0)
			has_other = next_child(&theirs, &j, &other);
	}
	differ.is_inside &= path != NULL;
	free_children(&ours);
	free_children(&theirs);
}

static void compare_children(const struct oz_cursor *first, const struct oz_cursor *second,
			     const char *path)
{
	merge_children(list_children(first), list_children(second), path);
	if (oz_cursor_form(first) == OZ_FORM_STRUCT)
		compare_gaps(first, second, path);
}

/* Their types have the same layout. Returns how many bytes those describe in both. */
static uint32_t compare_fields(const struct oz_block_info *first, const struct oz_block_info *second)
{
	struct oz_cursor ours = whole_object(differ.zones[0], first, bytes_at(0, 0));
	struct oz_cursor theirs = whole_object(differ.zones[1], second, bytes_at(1, 0));

	compare_children(&ours, &theirs, NULL);
	return (uint32_t)MIN(size_of(&ours), size_of(&theirs));
}

/* Only its fields and its pool count. The rest changes as bodies and neighbours come and go. */
static uint32_t compare_nodes(const struct oz_block_info *first, const struct oz_block_info *second)
{
	static const struct oz_field pool = { .kind = OZ_HANDLE, .offset = NODE_POOL, .size = 4 };
	struct child pools[2] = { { .name = "pool" }, { .name = "pool" } };

	for (int side = 0; side < 2; side++)
		oz_cursor_field(differ.zones[side], bytes_at(side, 0), &pool, &pools[side].value);
	compare_child(&pools[0], &pools[1], NULL);
	merge_children(list_fields(differ.zones[0], first, bytes_at(0, 0)),
		       list_fields(differ.zones[1], second, bytes_at(1, 0)), NULL);
	return type_of(differ.zones[0], first)->size;
}

static const char *type_name(int side, const struct oz_block_info *object)
{
	const struct oz_type_info *type = type_of(differ.zones[side], object);

	return type ? type->name : NULL;
}

struct side object_side(int side, const struct oz_block_info *object)
{
	const char *type = type_name(side, object);

	return (struct side){ escape(type ?: "plain bytes"), pack("{so}", "type", json_text(type)),
			      NULL };
}

static uint32_t arena_of(int side, const struct oz_block_info *object)
{
	return is_arena(differ.zones[side], object->owner) ? object->owner : 0;
}

void compare_objects(const struct oz_block_info *first, const struct oz_block_info *second)
{
	const struct oz_type_info *type = type_of(differ.zones[0], first);
	const char *other = type_name(1, second);
	uint32_t compared = 0;

	differ.objects[0] = first->object;
	differ.objects[1] = second->object;
	differ.type = NULL;
	if (!type != !other || (type && (strcmp(type->name, other) != 0 || is_node(first) != is_node(second)))) {
		report("object", NULL, object_side(0, first), object_side(1, second));
		return;
	}

	differ.type = other;
	forget_storage();
	if (!options.by_path && first->serial != second->serial)
		report("serial", NULL, number_side(first->serial), number_side(second->serial));
	if (!options.by_path && arena_of(0, first) != arena_of(1, second))
		report("arena", NULL, number_side(arena_of(0, first)), number_side(arena_of(1, second)));
	if (first->size != second->size)
		report("size", NULL, number_side(first->size), number_side(second->size));
	if (type && is_node(first))
		compared = compare_nodes(first, second);
	else if (type && differ.agreeing[first->type])
		compared = compare_fields(first, second);
	if (compared < MIN(first->size, second->size))
		compare_bytes(&(struct raw){ { bytes_at(0, 0), bytes_at(1, 0) }, NULL }, compared,
			      MIN(first->size, second->size), UINT8_MAX);
}
