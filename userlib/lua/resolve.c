// SPDX-License-Identifier: MIT
/*
 * A table that is assigned has what a script would read from it: inherited fields, and whatever
 * __index, __len and __pairs give. Those may do anything, so they all run before the zone changes.
 */
#include "binding.h"

/* A list that only __index gives is taken to have no end after so many elements. */
#define ENDLESS (1 << 22)

static bool has_metatables(lua_State *L, int index, int depth)
{
	bool found = false;

	if (!lua_istable(L, index))
		return false;
	ozl_check_depth(L, depth);
	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (lua_getmetatable(L, index)) {
		lua_pop(L, 1);
		return true;
	}
	for (lua_pushnil(L); !found && lua_next(L, index); lua_pop(L, 1))
		found = has_metatables(L, lua_gettop(L), depth + 1);
	if (found)
		lua_pop(L, 1);
	return found;
}

/* These fill the new table on top from the script's at @from. */
static void take_pairs(lua_State *L, int from)
{
	int to = lua_gettop(L);

	if (luaL_getmetafield(L, from, "__pairs") == LUA_TNIL) {
		for (lua_pushnil(L); lua_next(L, from); lua_rawset(L, to)) {
			lua_pushvalue(L, -2);
			lua_insert(L, -2);
		}
		return;
	}
	lua_pushvalue(L, from);
	for (lua_call(L, 1, 3);; lua_rawset(L, to)) {
		for (int i = 1; i <= 3; i++)
			lua_pushvalue(L, to + i);
		lua_call(L, 2, 2);
		if (lua_isnil(L, -2))
			return lua_settop(L, to);
		lua_copy(L, -2, to + 3);
	}
}

/* This pops a key, and returns whether the table has a value for it. */
static bool take_key(lua_State *L, int from)
{
	bool has_value;

	lua_pushvalue(L, -1);
	has_value = lua_gettable(L, from) != LUA_TNIL;
	if (has_value)
		lua_rawset(L, -3);
	else
		lua_pop(L, 2);
	return has_value;
}

static void take_name(lua_State *L, int from, const char *name)
{
	lua_pushstring(L, name);
	take_key(L, from);
}

static void take_elements(lua_State *L, int from, lua_Integer count)
{
	for (lua_Integer i = 1; i <= count; i++) {
		lua_pushinteger(L, i);
		take_key(L, from);
	}
}

/* With no __len, a list ends where ipairs() would. An __index that has a value for every key has no such end. */
static void take_list(lua_State *L, int from)
{
	lua_Integer length = luaL_len(L, from);

	take_elements(L, from, length);
	if (luaL_getmetafield(L, from, "__len") != LUA_TNIL)
		return lua_pop(L, 1);
	do {
		if (++length > ENDLESS)
			ozl_raise(L, "this table's __index has no end, so it needs a __len to be a list");
		lua_pushinteger(L, length);
	} while (take_key(L, from));
}

static void take_inherited(lua_State *L, int from, const struct oz_cursor *like)
{
	const struct oz_enumerator *flag;
	const struct oz_field *field;

	switch (oz_cursor_form(like)) {
	case OZ_FORM_STRUCT:
		for (uint32_t i = 0; (field = oz_type_field_nth(like->zone, OZ_KIND_TYPE(like->kind), i)); i++)
			take_name(L, from, field->name);
		break;
	case OZ_FORM_VEC3:
		take_name(L, from, "x");
		take_name(L, from, "y");
		take_name(L, from, "z");
		return take_elements(L, from, 3);
	case OZ_FORM_ARRAY:
		return take_elements(L, from, oz_cursor_length(like));
	case OZ_FORM_LIST:
		return take_list(L, from);
	case OZ_FORM_MAP:
		break;
	default:
		for (uint32_t i = 0; (flag = oz_enum_nth(like, i)); i++)
			take_name(L, from, flag->name);
	}
}

/* Describe what @outer has under the key at @index. */
static bool describe_inner(lua_State *L, const struct slot *outer, int index, struct slot *inner)
{
	int form = ozl_form(outer);

	if (form < OZ_FORM_STRUCT)
		return false;
	*inner = form == OZ_FORM_STRUCT ? ozl_check_inner(L, outer, index) : ozl_element(outer, 0);
	return true;
}

/* Replace the value on top, which is for @slot. */
static void resolve(lua_State *L, const struct slot *slot)
{
	int from = lua_gettop(L);
	struct slot inner;

	if (!has_metatables(L, from, 0))
		return;
	if (ozl_role(&slot->value) == OZ_ROLE_OPTIONAL) {
		inner = ozl_unwrap(slot);
		return resolve(L, &inner);
	}
	lua_newtable(L);
	take_pairs(L, from);
	take_inherited(L, from, &slot->value);
	for (lua_pushnil(L); lua_next(L, from + 1);) {
		if (lua_istable(L, -1) && describe_inner(L, slot, -2, &inner))
			resolve(L, &inner);
		lua_pushvalue(L, -2);
		lua_insert(L, -2);
		lua_rawset(L, from + 1);
	}
	ozl_pass_unseen(L, from);
	lua_replace(L, from);
}

static int resolve_protected(lua_State *L)
{
	resolve(L, lua_touserdata(L, 1));
	return 1;
}

/* Replace the value at the positive @index, which is for @slot, with one in which no table has a metatable. */
void ozl_resolve(lua_State *L, const struct slot *slot, int index)
{
	int status;

	if (!has_metatables(L, index, 0))
		return;
	lua_pushlightuserdata(L, (void *)slot);
	lua_pushvalue(L, index);
	slot->owner->calls++;
	status = ozl_try(L, resolve_protected, 2, 1);
	slot->owner->calls--;
	if (status != LUA_OK)
		lua_error(L);
	lua_replace(L, index);
}
