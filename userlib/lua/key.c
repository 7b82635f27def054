// SPDX-License-Identifier: MIT
/* A table as the key of a map whose keys are structs. It counts by its contents, as a string does. */
#include "binding.h"

static void encode_number(lua_State *L, const struct slot *map, int index, const struct oz_cursor *to)
{
	struct oz_scalar scalar = { .form = to->kind == OZ_U64 ? OZ_FORM_UNSIGNED : OZ_FORM_SIGNED };
	int is_whole = true;
	size_t length;

	if (lua_type(L, index) == LUA_TSTRING) {
		scalar.as.bytes = lua_tolstring(L, index, &length);
		scalar.length = length;
		scalar.form = OZ_FORM_BYTES;
	} else if (lua_isboolean(L, index) && oz_cursor_form(to) == OZ_FORM_BOOL) {
		scalar.as.integer = lua_toboolean(L, index);
	} else {
		scalar.as.integer = lua_tointegerx(L, index, &is_whole);
	}
	if (!is_whole)
		ozl_raise_at(L, map, "takes keys that have an integer or a name for each field, not %s", luaL_typename(L, index));
	ozl_check_call(L, map, !oz_cursor_write(to, &scalar));
}

/* @index is positive, and @to is in private memory. */
void ozl_encode_key(lua_State *L, const struct slot *map, int index, const struct oz_cursor *to)
{
	struct oz_part part = { .position = 0 };

	if (oz_cursor_form(to) < OZ_FORM_STRUCT)
		return encode_number(L, map, index, to);
	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (!lua_istable(L, index))
		ozl_raise_at(L, map, "takes tables as keys, not %s", luaL_typename(L, index));
	while (oz_cursor_next(to, &part) > 0) {
		if (to->count)
			lua_pushinteger(L, part.key.as.integer + 1);
		else
			lua_pushstring(L, part.key.as.bytes);
		lua_pushvalue(L, -1);
		if (lua_rawget(L, index) == LUA_TNIL)
			ozl_raise_at(L, map, "takes keys that have every field, and this one lacks '%s'", lua_tostring(L, -2));
		ozl_encode_key(L, map, lua_gettop(L), &part.value);
		lua_pop(L, 2);
	}
	if ((int64_t)ozl_count_keys(L, index) != oz_cursor_length(to))
		ozl_raise_at(L, map, "takes keys that have only the fields of their type");
}
