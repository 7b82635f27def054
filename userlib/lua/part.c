// SPDX-License-Identifier: MIT
/* What scripts can do with a part: an array, a vector, flags, a struct, a list or a map. */
#include "binding.h"

/* NULL if it has been replaced by a plain table, which is then at index 1. */
static const struct slot *check_part(lua_State *L)
{
	const struct slot *part = luaL_checkudata(L, 1, PART_CLASS);

	ozl_open_zone(L, part->owner);
	return ozl_is_detached(part) ? ozl_test_part(L, 1) : part;
}

/* For the key at index 2. A plain table would take one that is a table by its identity. */
static void check_plain_key(lua_State *L, const struct slot *was)
{
	if (ozl_form(was) == OZ_FORM_MAP && OZ_KIND_KEY(was->value.kind) == OZ_STRUCT)
		ozl_raise_at(L, was, "has been replaced, and this is a copy, which only pairs() can read");
	ozl_unbox_cdata(L, 2);
}

/* The axis that the key at index 2 names, of the vector at @cursor. */
static void pick_axis(lua_State *L, const struct slot *vector, struct oz_cursor *cursor)
{
	const char *key = "";

	if (lua_type(L, 2) == LUA_TSTRING && lua_rawlen(L, 2) == 1)
		key = lua_tostring(L, 2);
	if (*key < 'x' || *key > 'z')
		ozl_raise_at(L, vector, "is a vector, and has only x, y and z");
	oz_cursor_get(cursor, &(struct oz_scalar){ .as.integer = *key - 'x', .form = OZ_FORM_SIGNED },
		      cursor);
}

/* What lies in a copy is a part too, so that it can move back into the zone. The copy's own part is on top. */
static int copy_index(lua_State *L, const struct slot *was)
{
	int form = ozl_form(was);
	struct slot inner;

	check_plain_key(L, was);
	lua_pushvalue(L, 2);
	if (lua_rawget(L, 1) == LUA_TNIL && form < OZ_FORM_VEC3)
		lua_pushboolean(L, false);
	if (!lua_istable(L, -1) || form < OZ_FORM_STRUCT)
		return 1;
	lua_copy(L, -2, 1);
	inner = ozl_check_inner(L, was, 2);
	if (ozl_role(&inner.value) == OZ_ROLE_OPTIONAL)
		inner = ozl_unwrap(&inner);
	ozl_push_held(L, &inner);
	return 1;
}

static int part_index(lua_State *L)
{
	const struct slot *was = lua_touserdata(L, 1), *part;
	struct oz_cursor cursor;
	struct slot inner;
	int form;

	lua_pushvalue(L, 1);
	part = check_part(L);
	form = ozl_form(was);
	if (!part)
		return copy_index(L, was);
	if (ozl_is_container(form))
		return ozl_container_index(L, part);
	if (form < OZ_FORM_VEC3)
		return ozl_flags_index(L, part);
	if (form == OZ_FORM_VEC3) {
		cursor = ozl_cursor(L, part);
		pick_axis(L, part, &cursor);
		return ozl_push_one(L, part, &cursor);
	}
	/* ipairs() reads one past the end. */
	if (form == OZ_FORM_ARRAY && lua_isinteger(L, 2) &&
	    lua_tointeger(L, 2) == oz_cursor_length(&part->value) + 1)
		return 0;
	inner = ozl_check_inner(L, part, 2);
	ozl_read(L, &inner);
	return 1;
}

/* A change to what has left the zone is harmless, unless the script means a copy of it that is still there. */
static int copy_newindex(lua_State *L, const struct slot *was)
{
	check_plain_key(L, was);
	for (const struct slot *step = was; step->is_copied || step->outer; step = step->outer) {
		if (step->is_copied)
			ozl_raise_at(L, was, "has been copied as a part of a table, and then replaced: read it again");
	}
	/* A part that has been read from there keeps the old value, and one that is stored must not need this copy. */
	if (ozl_form(was) >= OZ_FORM_STRUCT) {
		struct slot inner = ozl_check_inner(L, was, 2);

		if (ozl_leave_copy(L, &inner))
			return 0;
	}
	ozl_test_part(L, 3);
	lua_pushvalue(L, 2);
	lua_pushvalue(L, 3);
	lua_rawset(L, 1);
	return 0;
}

static int part_newindex(lua_State *L)
{
	const struct slot *was = lua_touserdata(L, 1), *part;
	struct oz_cursor cursor;
	struct slot inner;
	int form;

	lua_pushvalue(L, 1);
	part = check_part(L);
	if (!part)
		return copy_newindex(L, was);
	form = ozl_form(part);
	ozl_check_writable(L, part);
	if (ozl_is_container(form))
		return ozl_container_newindex(L, part);
	if (form < OZ_FORM_VEC3)
		return ozl_flags_newindex(L, part);
	if (ozl_is_lock(&part->value))
		ozl_raise_at(L, part, "is a lock, and cannot be assigned");
	if (form == OZ_FORM_VEC3) {
		ozl_unbox_cdata(L, 3);
		cursor = ozl_cursor_to_write(L, part);
		pick_axis(L, part, &cursor);
		/* Checking a plain number runs no finalizer, so the cursor lasts. */
		ozl_encode(L, part, 3, &cursor);
		return 0;
	}
	inner = ozl_check_inner(L, part, 2);
	ozl_write(L, &inner, 3);
	return 0;
}

static int part_length(lua_State *L)
{
	const struct slot *was = luaL_checkudata(L, 1, PART_CLASS), *part;
	lua_Integer length = 0;
	int form;

	lua_pushvalue(L, 1);
	part = check_part(L);
	form = ozl_form(was);
	if (form == OZ_FORM_ARRAY) {
		length = oz_cursor_length(&was->value);
	} else if (!ozl_is_container(form)) {
		ozl_raise_at(L, was, "is %s, and has no length",
			     form == OZ_FORM_STRUCT ? "a struct" : form == OZ_FORM_VEC3 ? "a vector" : "a set of flags");
	} else if (part) {
		length = ozl_container_length(L, part);
	} else {
		for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
			length++;
	}
	lua_pushinteger(L, length);
	return 1;
}

/*
 * Its upvalues are the part and a position, since a map's keys may be removed meanwhile. Unlike
 * ipairs(), this goes on past an element that is nil.
 */
static int part_next(lua_State *L)
{
	const struct slot *part = lua_touserdata(L, lua_upvalueindex(1));
	uint32_t position = (uint32_t)lua_tointeger(L, lua_upvalueindex(2));

	ozl_open_zone(L, part->owner);
	lua_settop(L, 0);
	lua_pushvalue(L, lua_upvalueindex(1));
	if (!ozl_next_key(L, part, &position))
		return 0;
	lua_pushinteger(L, position);
	lua_replace(L, lua_upvalueindex(2));
	lua_pushvalue(L, 2);
	lua_gettable(L, 1);
	return 2;
}

/* As the standard next(). */
int ozl_table_next(lua_State *L)
{
	luaL_checktype(L, 1, LUA_TTABLE);
	lua_settop(L, 2);
	return lua_next(L, 1) ? 2 : 0;
}

/* Its upvalue is the part that the copy stands for. */
static int detached_next(lua_State *L)
{
	if (!ozl_table_next(L))
		return 0;
	if (lua_istable(L, -1) && !lua_istable(L, -2)) {
		lua_copy(L, -2, -1);
		lua_gettable(L, lua_upvalueindex(1));
	}
	return 2;
}

static int part_pairs(lua_State *L)
{
	const struct slot *part;

	lua_pushvalue(L, 1);
	part = check_part(L);
	if (!part) {
		lua_pushcclosure(L, detached_next, 1);
	} else if (ozl_form(part) < OZ_FORM_VEC3) {
		ozl_push_plain(L, 1);
		lua_replace(L, 1);
		lua_pushcfunction(L, ozl_table_next);
	} else {
		lua_pushvalue(L, 1);
		lua_pushinteger(L, 0);
		lua_pushcclosure(L, part_next, 2);
	}
	lua_pushvalue(L, 1);
	return 2;
}

/* Flags give their names, as in "wet|cold". */
static int part_tostring(lua_State *L)
{
	const struct slot *part = luaL_checkudata(L, 1, PART_CLASS);
	uint64_t bits;

	if (ozl_form(part) >= OZ_FORM_VEC3 || !part->owner->zone) {
		lua_pushfstring(L, PART_CLASS ": %p", lua_topointer(L, 1));
		return 1;
	}
	lua_pushvalue(L, 1);
	bits = ozl_check_flags(L, part, lua_gettop(L));
	if (ozl_push_enumerator(L, &part->value, bits))
		return 1;
	if (bits)
		ozl_push_digits(L, (lua_Integer)bits);
	else
		lua_pushliteral(L, "");
	return 1;
}

static int part_equal(lua_State *L)
{
	ozl_test_part(L, 1);
	ozl_test_part(L, 2);
	lua_pushboolean(L, lua_rawequal(L, 1, 2));
	return 1;
}

const luaL_Reg ozl_part_metamethods[] = {
	{ "__index", part_index }, { "__newindex", part_newindex }, { "__len", part_length },
	{ "__pairs", part_pairs }, { "__tostring", part_tostring }, { "__eq", part_equal }, { NULL, NULL },
};
