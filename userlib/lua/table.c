// SPDX-License-Identifier: MIT
/* Whole containers and structs, to and from tables. */
#include <sys/param.h>

#include "binding.h"

/* No value of any type has tables deeper than this, so one that does contains itself. */
#define MOST_DEPTH (3 * OZ_TYPE_MAX_NESTING + 4)

/* Push the key of the field or the element that comes after @position, and advance that. */
bool ozl_next_key(lua_State *L, const struct slot *outer, uint32_t *position)
{
	int ret, form = ozl_form(outer);
	/* Only a container's keys are in the zone. */
	struct oz_cursor cursor = ozl_is_container(form) ? ozl_cursor(L, outer) : outer->value;
	struct oz_part part = { .position = *position };

	ret = oz_cursor_next(&cursor, &part);
	ozl_check_call(L, outer, ret >= 0);
	if (!ret)
		return false;
	*position = part.position;
	if (form == OZ_FORM_VEC3)
		lua_pushlstring(L, &"xyz"[part.key.as.bits], 1);
	else if (form == OZ_FORM_ARRAY || form == OZ_FORM_LIST)
		lua_pushinteger(L, part.key.as.integer + 1);
	else
		ozl_push_scalar(L, outer->owner, &part.key);
	return true;
}

/* Push a copy of @slot's value, with tables where reading it would give parts. */
void ozl_push_table_of(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor = ozl_cursor(L, slot);

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (ozl_push_one(L, slot, &cursor))
		return;
	lua_newtable(L);
	for (uint32_t position = 0; ozl_next_key(L, slot, &position); lua_rawset(L, -3)) {
		struct slot inner = ozl_check_inner(L, slot, -1);

		ozl_push_table_of(L, &inner);
		/* A nil would take the key out of the table. */
		if (inner.is_entry && lua_isnil(L, -1)) {
			lua_pop(L, 1);
			lua_pushboolean(L, false);
		}
	}
}

static void push_plain(lua_State *L, int index, int depth)
{
	const struct slot *part;

	if (depth > MOST_DEPTH)
		ozl_raise(L, "this table contains itself, or is deeper than any type");
	luaL_checkstack(L, LUA_MINSTACK, NULL);
	index = lua_absindex(L, index);
	part = ozl_test_part(L, index);
	if (part) {
		ozl_push_table_of(L, part);
	} else if (lua_istable(L, index)) {
		lua_newtable(L);
		for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
			lua_pushvalue(L, -2);
			push_plain(L, -2, depth + 1);
			lua_rawset(L, -5);
		}
	} else {
		lua_pushvalue(L, index);
	}
}

/* Push a copy of a value that has no parts in it. So it lasts while its source is overwritten. */
void ozl_push_plain(lua_State *L, int index)
{
	push_plain(L, index, 0);
}

static void fill(lua_State *L, const struct slot *slot, int index);

static size_t count_keys(lua_State *L, int table)
{
	size_t count = 0;

	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
		count++;
	return count;
}

static void fill_list(lua_State *L, const struct slot *slot, int table)
{
	lua_Integer count = (lua_Integer)count_keys(L, table);
	struct oz_cursor list = ozl_cursor(L, slot);
	struct slot entry = ozl_element(slot, 1);

	ozl_check_call(L, slot, !oz_list_resize(list.zone, list.address, (size_t)count));
	for (; entry.number <= count; entry.number++, lua_pop(L, 1)) {
		if (lua_rawgeti(L, table, entry.number) == LUA_TNIL)
			ozl_raise_at(L, slot, "takes a sequence, and this table of %lld has no element %lld",
				     count, entry.number);
		fill(L, &entry, lua_gettop(L));
	}
}

/* As in a slot. */
struct key {
	lua_Integer number;
	const char *text;
};

static int order_by_key(const void *a, const void *b)
{
	const struct key *one = a, *other = b;
	int order = 0;

	if (one->text)
		order = memcmp(one->text, other->text, (size_t)MIN(one->number, other->number));
	return order ?: (one->number > other->number) - (one->number < other->number);
}

/*
 * Lua's order of keys changes from run to run, and would show in the handles and in a map's order,
 * so they are sorted. The table is our own copy, and keeps its keys meanwhile.
 */
static void fill_map(lua_State *L, const struct slot *slot, int table)
{
	size_t count = count_keys(L, table), taken = 0;
	struct key *keys = lua_newuserdatauv(L, count * sizeof(*keys), 0);
	struct slot entry;

	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
		entry = ozl_check_inner(L, slot, -2);
		keys[taken++] = (struct key){ entry.number, entry.text };
	}
	qsort(keys, taken, sizeof(*keys), order_by_key);
	for (size_t i = 0; i < taken; i++, lua_pop(L, 1)) {
		entry.number = keys[i].number;
		entry.text = keys[i].text;
		if (entry.text)
			lua_pushlstring(L, entry.text, (size_t)entry.number);
		else
			lua_pushinteger(L, entry.number);
		lua_rawget(L, table);
		ozl_add_entry(L, &entry, NULL);
		fill(L, &entry, lua_gettop(L));
	}
	lua_pop(L, 1);
}

/* For the same reason this has a fixed order: a type's own fields, and then its parent's. */
static void fill_struct(lua_State *L, const struct slot *slot, int table)
{
	const struct oz_type_info *type;

	for (oz_type id = OZ_KIND_TYPE(slot->value.kind); id; id = type->parent) {
		type = oz_type_get(slot->owner->zone, id);
		for (uint32_t i = 0; i < type->field_count; i++, lua_pop(L, 1)) {
			struct slot member = ozl_member(slot, &type->fields[i]);

			if (ozl_get(L, table, member.name) != LUA_TNIL)
				fill(L, &member, lua_gettop(L));
		}
	}
}

static void fill_array(lua_State *L, const struct slot *slot, int table)
{
	struct slot element = ozl_element(slot, 1);

	for (; element.number <= slot->value.count; element.number++, lua_pop(L, 1)) {
		if (lua_rawgeti(L, table, element.number) != LUA_TNIL)
			fill(L, &element, lua_gettop(L));
	}
}

/* Give @slot, which is all zeros, the plain value at the positive @index. */
static void fill(lua_State *L, const struct slot *slot, int index)
{
	int form = ozl_form(slot);

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (form < OZ_FORM_STRUCT)
		return ozl_write_one(L, slot, index);
	if (!lua_istable(L, index))
		ozl_raise_at(L, slot, "takes a table, not %s", luaL_typename(L, index));
	if (form == OZ_FORM_LIST)
		return fill_list(L, slot, index);
	if (form == OZ_FORM_MAP)
		return fill_map(L, slot, index);
	/* A key that would be passed over in silence is a mistake. */
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
		ozl_check_inner(L, slot, -2);
	if (form == OZ_FORM_STRUCT)
		fill_struct(L, slot, index);
	else
		fill_array(L, slot, index);
}

static int fill_protected(lua_State *L)
{
	fill(L, lua_touserdata(L, 2), 1);
	return 0;
}

/*
 * Fill @slot with the plain value on top, which this pops. After a failure, the error is there
 * instead, and the slot has some of the value.
 */
bool ozl_try_fill(lua_State *L, const struct slot *slot)
{
	lua_pushcfunction(L, fill_protected);
	lua_insert(L, -2);
	lua_pushlightuserdata(L, (void *)slot);
	return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

/* Assign to a container or a struct, all or nothing. The old value waits in private memory. */
void ozl_write_whole(lua_State *L, const struct slot *slot, int index)
{
	size_t size = ozl_size(&slot->value);
	struct oz_cursor cursor, old = ozl_like(slot->value, lua_newuserdatauv(L, size, 0));

	ozl_push_plain(L, index);
	cursor = ozl_touch(L, slot);
	memcpy(old.address, cursor.address, size);
	memset(cursor.address, 0, size);
	if (ozl_try_fill(L, slot)) {
		oz_cursor_clear(&old);
		return lua_pop(L, 1);
	}
	cursor = ozl_cursor(L, slot);
	oz_cursor_clear(&cursor);
	memcpy(cursor.address, old.address, size);
	lua_error(L);
}
