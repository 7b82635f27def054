// SPDX-License-Identifier: MIT
/*
 * Objects are matched by handle, which is what programs that are in step agree on; or else by
 * path. Types, symbols and pools are matched by name, since each zone numbers them as they come.
 */
#include <sys/param.h>

#include <objzone/pool.h>
#include <objzone/view.h>

#include "tool.h"

/* Of a run of bytes that differ, this many are shown. */
#define SHOWN_BYTES 16U

/* So many elements in a row are found to have left a list, or else all that it has lost. */
#define LOOK_AHEAD 16U

/**
 * struct differ - the state of a comparison
 * @zones: the first and the second
 * @agreeing: by the first's types, the second's type that has the same name and layout, or 0
 * @objects: those being compared, or 0
 * @pair: their number, with --by-path
 * @type: their type's name, or NULL
 * @is_inside: its field that is being compared is a container or a struct
 * @is_silent: differences are only counted, to find out whether two elements are alike
 * @is_peeking: that has led through a link, and goes no further
 * @count: of differences
 * @list: those, for JSON
 */
struct differ {
	struct oz_zone *zones[2];
	oz_type agreeing[OZ_TYPE_MAX + 1];
	oz_handle objects[2];
	size_t pair;
	const char *type;
	bool is_inside;
	bool is_silent;
	bool is_peeking;
	uint64_t count;
	json_t *list;
};

static struct differ differ;

/* What one side has, as escaped text and JSON; and a function's name, as its JSON is a number. */
struct side {
	char *text;
	json_t *json;
	const char *symbol;
};

static struct side absent(void)
{
	return (struct side){ format("none"), json_null(), NULL };
}

static struct side number(uint32_t value)
{
	return (struct side){ format("%u", value), json_integer(value), NULL };
}

static struct side handle(oz_handle value)
{
	return value ? (struct side){ format("%#x", value), json_integer(value), NULL } : absent();
}

static struct side words(const char *text)
{
	return (struct side){ escape(text), json_text(text), NULL };
}

/* With --by-path, where a difference is. Returns escaped text to free. */
static char *path_to(const char *kind, const char *name)
{
	char *object = pair_path(differ.pair);
	bool is_path = !strcmp(kind, "field") || (name && !strcmp(kind, "bytes") && (options.json || strchr(name, ' ')));
	char *path = is_path || options.json ? join_paths(object, is_path ? name : NULL) :
					       format("%s %s%s%s", object, kind, name ? " " : "", name ?: "");

	free(object);
	return path;
}

static void print_difference(const char *kind, const char *name, const char *first,
			     const char *second)
{
	if (differ.is_inside) {
		print("%#x %s.", differ.objects[0], differ.type);
	} else {
		if (differ.objects[0])
			print("%#x%s%s ", differ.objects[0], differ.type ? " " : "", differ.type ?: "");
		print("%s%s", kind, name ? " " : "");
	}
	print_escaped("%s: %s -> %s", name ?: "", first, second);
}

/* Takes the sides over. @name is escaped, or NULL. */
static void report(const char *kind, const char *name, struct side first, struct side second)
{
	json_t *entry = pack("{ss sI so so so so}", "kind", kind, "handle", (json_int_t)differ.objects[0],
			     "type", json_text(differ.type), "name", json_escaped(name),
			     "first", first.json, "second", second.json);
	char *path = differ.pair && !differ.is_silent ? path_to(kind, name) : NULL;

	if (path)
		json_object_set_new(entry, "path", json_escaped(path));
	if (first.symbol || second.symbol)
		json_object_set_new(entry, "symbols", pack("[oo]", json_text(first.symbol), json_text(second.symbol)));
	differ.count++;
	if (differ.is_silent) {
		json_decref(entry);
	} else if (options.json) {
		append(differ.list, entry);
	} else {
		path ? print_escaped("%s: %s -> %s", path, first.text, second.text) :
		       print_difference(kind, name, first.text, second.text);
		putchar('\n');
		json_decref(entry);
	}
	free(path);
	free(first.text);
	free(second.text);
}

/* The same, for a @name as the zone has it. */
static void report_named(const char *kind, const char *name, struct side first, struct side second)
{
	char *escaped = escape(name);

	report(kind, escaped, first, second);
	free(escaped);
}

/* A kind that holds a type has that type's number in its zone. */
static uint32_t kind_in_second(uint32_t kind)
{
	return (kind & 0xffff) | differ.agreeing[OZ_KIND_TYPE(kind)] << 16;
}

static bool same_layout(const struct oz_type_info *first, const struct oz_type_info *second)
{
	if (first->size != second->size || first->field_count != second->field_count ||
	    differ.agreeing[first->element] != second->element ||
	    differ.agreeing[first->parent] != second->parent || !first->parent != !second->parent)
		return false;
	for (uint32_t i = 0; i < first->field_count; i++) {
		const struct oz_field *a = &first->fields[i], *b = &second->fields[i];

		if (strcmp(a->name, b->name) != 0 || kind_in_second(a->kind) != b->kind || a->offset != b->offset ||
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
		else if (!(type->flags & OZ_IMPLICIT) && (other || !options.by_path))
			report_named("type", type->name, words("defined"),
				     other ? words("another layout") : absent());
	}
	must(errno == ENOENT);
	for (oz_type id = 1; (type = oz_type_get(differ.zones[1], id)); id++) {
		if (!(type->flags & OZ_IMPLICIT) && !options.by_path && !oz_type_find(differ.zones[0], type->name))
			report_named("type", type->name, absent(), words("defined"));
	}
	must(errno == ENOENT);
}

/* The names are any bytes, as a raw ioctl can give those, and no lookup would take them. */
static int list_add(json_t *list, const char *name, json_int_t value)
{
	need(json_object_set_new_nocheck(list, name, json_integer(value)) ? NULL : list);
	return 0;
}

static int list_name(const char *name, oz_handle object, void *list)
{
	return list_add(list, name, object);
}

/* The rest of a pool says what is swapped in, which no save keeps. */
static int list_pool(const struct oz_pool_stat *pool, void *list)
{
	return list_add(list, pool->name, (json_int_t)pool->budget);
}

/* Each list has a number for each name. Takes the lists over. */
static void compare_lists(const char *kind, json_t *lists[2], struct side (*describe)(uint32_t value))
{
	const char *name;
	json_t *value;

	json_object_foreach(lists[0], name, value) {
		const json_t *other = json_object_get(lists[1], name);
		uint32_t ours = (uint32_t)json_integer_value(value);
		uint32_t theirs = (uint32_t)json_integer_value(other);

		if (!json_equal(value, other))
			report_named(kind, name, describe(ours),
				     other ? describe(theirs) : absent());
	}
	json_object_foreach(lists[1], name, value) {
		if (!json_object_get(lists[0], name))
			report_named(kind, name, absent(),
				     describe((uint32_t)json_integer_value(value)));
	}
	json_decref(lists[0]);
	json_decref(lists[1]);
}

static void compare_names_and_pools(void)
{
	json_t *names[2], *pools[2];

	for (int side = 0; side < 2; side++) {
		names[side] = pack("{}");
		pools[side] = pack("{}");
		must(!oz_name_foreach(differ.zones[side], list_name, names[side]));
		must(!oz_pool_foreach(differ.zones[side], list_pool, pools[side]));
	}
	compare_lists("name", names, handle);
	compare_lists("pool", pools, number);
}

/* A symbol that only one side has shows what has been linked there, and counts only in a field. */
static void compare_symbols(void)
{
	const struct oz_symbol_info *symbol;

	must(symbols_are_whole(differ.zones[0]) && symbols_are_whole(differ.zones[1]));
	for (oz_symbol id = 1; (symbol = oz_link_symbol(differ.zones[0], id)); id++) {
		const struct oz_symbol_info *other = oz_link_symbol(differ.zones[1],
								    oz_link_find(differ.zones[1], symbol->name));

		if (other && strcmp(symbol->signature, other->signature) != 0)
			report_named("symbol", symbol->name, words(symbol->signature),
				     words(other->signature));
	}
}

static char *bytes_at(int side, uint32_t offset)
{
	return (char *)need(oz_ptr(differ.zones[side], differ.objects[side])) + offset;
}

static struct side bytes_side(const char *base, uint32_t offset, uint32_t size)
{
	char *hex = hex_text(base + offset, MIN(size, SHOWN_BYTES));

	return (struct side){ hex, pack("{sI sI ss}", "offset", (json_int_t)offset, "size", (json_int_t)size,
					"bytes", hex), NULL };
}

/* Two values that are compared as bytes, and their path, which is NULL for the objects themselves. */
struct raw {
	const char *bases[2];
	const char *path;
};

/* One report, from the first byte that differs to the last. Only the bits in @mask count. */
static void compare_bytes(const struct raw *raw, uint32_t start, uint32_t limit, uint32_t mask)
{
	static char copies[2][1 << 18];
	uint32_t from = 0, end = 0;
	char *name;

	/* Comparing in place would make every untouched page of a large object resident. */
	for (uint32_t size; start < limit; start += size) {
		size = (uint32_t)MIN(limit - start, sizeof(*copies));
		for (int side = 0; side < 2; side++)
			must(!oz_read(differ.zones[side], oz_handle_of(differ.zones[side], raw->bases[side] + start),
				      copies[side], size));
		if (!memcmp(copies[0], copies[1], size))
			continue;
		for (uint32_t i = 0; i < size; i++) {
			if (!((uint8_t)(copies[0][i] ^ copies[1][i]) & mask))
				continue;
			from = end ? from : start + i;
			end = start + i + 1;
		}
	}
	if (!end)
		return;
	name = raw->path ? format("%s%s %u-%u", raw->path, differ.is_inside || differ.pair ? " bytes" : "", from, end - 1) :
			   format("%u-%u", from, end - 1);
	report("bytes", options.json ? raw->path : name, bytes_side(raw->bases[0], from, end - from),
	       bytes_side(raw->bases[1], from, end - from));
	free(name);
}

/* The opaque gaps of the two structs that have been compared so far, by their first bits. */
struct gaps {
	struct raw raw;
	int side;
	json_t *seen;
};

static int compare_gap(const struct oz_found *gap, void *arg)
{
	struct gaps *gaps = arg;
	uint32_t start = (uint32_t)((const char *)gap->value.address - gaps->raw.bases[gaps->side]);
	char key[32];

	snprintf(key, sizeof(key), "%u %u", start, gap->mask);
	if (json_object_get(gaps->seen, key))
		return 0;
	gaps->seen = gaps->seen ?: pack("{}");
	list_add(gaps->seen, key, 0);
	compare_bytes(&gaps->raw, start, start + (uint32_t)size_of(&gap->value), gap->mask);
	return 0;
}

/* A gap counts if it is opaque on either side. */
static void compare_gaps(const struct oz_cursor *first, const struct oz_cursor *second, const char *path)
{
	struct gaps gaps = { { { first->address, second->address }, path }, 0, NULL };

	for (; gaps.side < 2; gaps.side++)
		oz_cursor_scan(gaps.side ? second : first, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, compare_gap, &gaps);
	json_decref(gaps.seen);
}

/* The name of the function that a value is, or NULL. */
static const char *function_in(const struct oz_cursor *value)
{
	const struct oz_symbol_info *symbol = NULL;
	struct oz_scalar id;

	if (oz_cursor_form(value) == OZ_FORM_FUNCTION && oz_cursor_read(value, &id) > 0 &&
	    id.as.bits)
		symbol = oz_link_symbol(value->zone, (oz_symbol)id.as.bits);
	return symbol ? symbol->name : NULL;
}

/* Two builds may number an enum differently. */
static bool same_number(const struct oz_cursor *first, const struct oz_cursor *second)
{
	struct oz_scalar ours, theirs = { .form = 0 };
	char *name, *other;
	bool is_same;

	must(oz_cursor_read(first, &ours) > 0 && oz_cursor_read(second, &theirs) > 0);
	name = enumerator_text(first, ours.as.bits);
	other = enumerator_text(second, theirs.as.bits);
	/* One side may call it flags, which have no sign. */
	if (name && other)
		is_same = !strcmp(name, other);
	else
		is_same = ours.as.bits == theirs.as.bits || !memcmp(first->address, second->address, first->size);
	free(name);
	free(other);
	return is_same;
}

/* For values that are not compound. Reals are compared bit for bit, and strings up to their ends. */
static bool same_value(const struct oz_cursor *first, const struct oz_cursor *second)
{
	const char *function = function_in(first), *other = function_in(second);
	bool is_empty = oz_cursor_role(first) == OZ_ROLE_OPTIONAL;
	int form = oz_cursor_form(first);
	struct oz_scalar ours, theirs;

	if (is_empty || oz_cursor_role(second) == OZ_ROLE_OPTIONAL)
		return is_empty && oz_cursor_role(second) == OZ_ROLE_OPTIONAL && first->size == second->size;
	if (function || other)
		return function && other && !strcmp(function, other);
	if (form <= OZ_FORM_BOOL && form != OZ_FORM_REAL && (first->detail || second->detail))
		return same_number(first, second);
	if (form != OZ_FORM_BYTES)
		return !memcmp(first->address, second->address, size_of(first));
	return oz_cursor_read(first, &ours) > 0 && oz_cursor_read(second, &theirs) > 0 &&
	       ours.length == theirs.length && !memcmp(ours.as.bytes, theirs.as.bytes, ours.length);
}

static json_t *value_json(const struct oz_cursor *value)
{
	char *text;
	size_t size;
	FILE *file = need(open_memstream(&text, &size));
	json_t *json;

	write_value(file, value);
	json = need(fclose(file) ? NULL : json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
	free(text);
	return json;
}

/* With a @child of NULL, that side's container has no such element. */
static struct side value_side(const struct child *child)
{
	const char *function = child ? function_in(&child->value) : NULL;

	if (!child)
		return absent();
	return (struct side){ function ? escape(function) : value_text(&child->value),
			      options.json && !differ.is_silent ? value_json(&child->value) : json_null(), function };
}

static void compare_children(const struct oz_cursor *first, const struct oz_cursor *second,
			     const char *path);
static void compare_objects(const struct oz_block_info *first, const struct oz_block_info *second);

static struct side target_side(int side, const struct target *target)
{
	size_t pair = target->place ? pair_of(side, target->object.object) : 0;
	char *object, *text;

	if (!target->place)
		return words(target->is_null ? "null" : "dangling");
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
static bool pair_up(const struct oz_block_info objects[2], const char *step)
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

static struct side object_side(int side, const struct oz_block_info *object)
{
	const char *type = type_name(side, object);

	return (struct side){ escape(type ?: "plain bytes"), pack("{so}", "type", json_text(type)),
			      NULL };
}

static uint32_t arena_of(int side, const struct oz_block_info *object)
{
	return is_arena(differ.zones[side], object->owner) ? object->owner : 0;
}

static void compare_objects(const struct oz_block_info *first, const struct oz_block_info *second)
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
		report("serial", NULL, number(first->serial), number(second->serial));
	if (!options.by_path && arena_of(0, first) != arena_of(1, second))
		report("arena", NULL, number(arena_of(0, first)), number(arena_of(1, second)));
	if (first->size != second->size)
		report("size", NULL, number(first->size), number(second->size));
	if (type && is_node(first))
		compared = compare_nodes(first, second);
	else if (type && differ.agreeing[first->type])
		compared = compare_fields(first, second);
	if (compared < MIN(first->size, second->size))
		compare_bytes(&(struct raw){ { bytes_at(0, 0), bytes_at(1, 0) }, NULL }, compared,
			      MIN(first->size, second->size), UINT8_MAX);
}

/* @zone is the one whose blocks are being listed. */
static int compare_block(const struct oz_block_info *block, void *zone)
{
	bool in_both, is_first = zone == differ.zones[0];
	struct oz_block_info other;

	if (!is_object(block) || is_in_flight(block))
		return 0;
	in_both = follow(differ.zones[is_first], block->object, &other) &&
		  other.object == block->object && !is_in_flight(&other);
	differ.objects[0] = block->object;
	differ.type = NULL;

	if (in_both && is_first)
		compare_objects(block, &other);
	else if (!in_both && is_first)
		report("object", NULL, object_side(0, block), absent());
	else if (!in_both)
		report("object", NULL, absent(), object_side(1, block));
	return 0;
}

static void compare_by_handle(void)
{
	uint32_t sizes[2] = { (uint32_t)read_stat(differ.zones[0]).size, (uint32_t)read_stat(differ.zones[1]).size };

	if (sizes[0] != sizes[1])
		report("zone_size", NULL, number(sizes[0]), number(sizes[1]));
	compare_types();
	compare_symbols();
	compare_names_and_pools();
	for (int side = 0; side < 2; side++)
		must(!oz_block_foreach(differ.zones[side], compare_block, differ.zones[side]));
}

/* @zone is the one whose names are being listed. */
static int pair_by_name(const char *name, oz_handle object, void *zone)
{
	bool is_first = zone == differ.zones[0];
	oz_handle other = oz_name_find(differ.zones[is_first], name);
	struct target named[2] = { { .place = "" }, { .place = "" } };
	char *step = escape(name);

	if (!other) {
		report("name", step, is_first ? handle(object) : absent(), is_first ? absent() : handle(object));
	} else if (is_first && follow(zone, object, &named[0].object) && follow(differ.zones[1], other, &named[1].object)) {
		if (!pair_up((struct oz_block_info[]){ named[0].object, named[1].object }, step))
			report("name", step, target_side(0, &named[0]), target_side(1, &named[1]));
	}
	free(step);
	return 0;
}

static void compare_by_path(void)
{
	struct oz_block_info objects[2];

	compare_types();
	compare_symbols();
	for (int side = 0; side < 2; side++)
		must(!oz_name_foreach(differ.zones[side], pair_by_name, differ.zones[side]));
	for (differ.pair = 1; get_pair(differ.pair, objects); differ.pair++)
		compare_objects(&objects[0], &objects[1]);
}

static enum status diff(char **args)
{
	differ.list = pack("[]");
	for (int side = 0; side < 2; side++) {
		differ.zones[side] = open_values(args[side]);
		must(!oz_check(original_of(differ.zones[side])));
	}

	options.by_path ? compare_by_path() : compare_by_handle();
	options.json ? print_json(pack("{so}", "differences", differ.list)) : json_decref(differ.list);
	close_values(differ.zones[0]);
	close_values(differ.zones[1]);
	return differ.count ? STATUS_FOUND : STATUS_OK;
}

const struct verb diff_verb = {
	"diff", " SOURCE SOURCE [--by-path] [--live]", "Compare two saves or zones, by object and field",
	"Objects are matched by handle, and types, functions and pools by name. Padding,\n"
	"locks, who owns an object, and what is bound or swapped in, do not count.\n"
	"--by-path matches objects by the way to them from the names instead, and so finds the\n"
	"field that makes two checksums differ, wherever the objects lie.\n"
	"Exits with 1 if there are differences, and is silent if not.\n" LIVE_HELP
	"Examples:\n  objzone diff client.ozs server.ozs\n  objzone diff quick.ozs world --by-path\n",
	"lp", 2, 2, diff
};
