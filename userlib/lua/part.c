// SPDX-License-Identifier: MIT
/* What scripts can do with a part: an array, a vector, a struct, a list or a map. */
#include "binding.h"

static const struct slot *check_part(lua_State *L)
{
	const struct slot *part = luaL_checkudata(L, 1, PART_CLASS);

	ozl_open_zone(L, part->owner);
	return part;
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

static int part_index(lua_State *L)
{
	const struct slot *part = check_part(L);
	int form = ozl_form(part);
	struct oz_cursor cursor;
	struct slot inner;

	if (part->is_replaced && !ozl_test_part(L, 1)) {
		lua_settop(L, 2);
		lua_rawget(L, 1);
		return 1;
	}
	if (ozl_is_container(form))
		return ozl_container_index(L, part);
	if (form == OZ_FORM_VEC3) {
		cursor = ozl_cursor(L, part);
		pick_axis(L, part, &cursor);
		return ozl_push_one(L, part, &cursor);
	}
	/* ipairs() reads one past the end. */
	if (form == OZ_FORM_ARRAY && lua_isinteger(L, 2) &&
	    lua_tointeger(L, 2) == part->value.count + 1LL)
		return 0;
	inner = ozl_check_inner(L, part, 2);
	ozl_read(L, &inner);
	return 1;
}

static int part_newindex(lua_State *L)
{
	const struct slot *part = check_part(L);
	int form = ozl_form(part);
	struct oz_cursor cursor;
	struct slot inner;

	ozl_check_writable(L, part);
	if (part->is_replaced)
		ozl_raise_at(L, part, "has been replaced, and this is a read-only copy: "
				      "read it again, or use zone:copy()");
	if (ozl_is_container(form))
		return ozl_container_newindex(L, part);
	if (form == OZ_FORM_VEC3) {
		cursor = ozl_cursor_to_write(L, part);
		pick_axis(L, part, &cursor);
		/* Checking a number runs no finalizer, so the cursor lasts. */
		ozl_encode(L, part, 3, &cursor);
		return 0;
	}
	inner = ozl_check_inner(L, part, 2);
	ozl_write(L, &inner, 3);
	return 0;
}

static int part_length(lua_State *L)
{
	const struct slot *part = check_part(L);
	int form = ozl_form(part);
	lua_Integer length = 0;

	if (form == OZ_FORM_ARRAY) {
		length = part->value.count;
	} else if (!ozl_is_container(form)) {
		ozl_raise_at(L, part, "is a %s, and has no length",
			     form == OZ_FORM_STRUCT ? "struct" : "vector");
	} else if (!part->is_replaced || ozl_test_part(L, 1)) {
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

static int copy_next(lua_State *L)
{
	luaL_checktype(L, 1, LUA_TTABLE);
	lua_settop(L, 2);
	return lua_next(L, 1) ? 2 : 0;
}

static int part_pairs(lua_State *L)
{
	if (ozl_is_container(ozl_form(check_part(L))) && !ozl_test_part(L, 1)) {
		lua_pushcfunction(L, copy_next);
	} else {
		lua_pushvalue(L, 1);
		lua_pushinteger(L, 0);
		lua_pushcclosure(L, part_next, 2);
	}
	lua_pushvalue(L, 1);
	return 2;
}

const luaL_Reg ozl_part_metamethods[] = {
	{ "__index", part_index }, { "__newindex", part_newindex }, { "__len", part_length },
	{ "__pairs", part_pairs }, { NULL, NULL },
};
