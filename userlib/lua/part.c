// SPDX-License-Identifier: MIT
/* What scripts can do with a part: an array, a vector, a struct, a list or a map. */
#include "binding.h"

static const struct slot *check_part(lua_State *L)
{
	const struct slot *part = luaL_checkudata(L, 1, PART_CLASS);

	ozl_open_zone(L, part->owner);
	return part;
}

static bool is_struct(const struct slot *part)
{
	return !ozl_is_array(part) && OZ_KIND_BASE(part->field->kind) == OZ_STRUCT;
}

static bool is_container(const struct slot *part)
{
	return !ozl_is_array(part) && (OZ_KIND_BASE(part->field->kind) == OZ_LIST || OZ_KIND_BASE(part->field->kind) == OZ_MAP);
}

/* Where in @vector the key at index 2 is. */
static size_t axis_offset(lua_State *L, const struct slot *vector)
{
	const char *key = lua_type(L, 2) == LUA_TSTRING && lua_rawlen(L, 2) == 1 ? lua_tostring(L, 2) : "";

	if (*key < 'x' || *key > 'z')
		ozl_raise_at(L, vector, "is a vector, and has only x, y and z");
	return (size_t)(*key - 'x') * sizeof(float);
}

static int part_index(lua_State *L)
{
	const struct slot *part = check_part(L);
	struct slot element;
	float number;

	if (!ozl_test_part(L, 1)) {
		lua_settop(L, 2);
		lua_rawget(L, 1);
		return 1;
	}
	if (is_container(part))
		return ozl_container_index(L, part);
	if (is_struct(part)) {
		element = ozl_member(L, part, 2);
		ozl_read(L, &element);
		return 1;
	}
	if (!ozl_is_array(part)) {
		memcpy(&number, (char *)ozl_address(L, part) + axis_offset(L, part), sizeof(number));
		lua_pushnumber(L, number);
		return 1;
	}
	/* ipairs() reads one past the end. */
	if (lua_isinteger(L, 2) && lua_tointeger(L, 2) == part->field->count + 1LL)
		return 0;
	element = ozl_element(L, *part, 2);
	ozl_read(L, &element);
	return 1;
}

static int part_newindex(lua_State *L)
{
	const struct slot *part = check_part(L);
	union oz_value value;
	struct slot element;

	ozl_check_writable(L, part);
	if (part->is_replaced)
		ozl_raise_at(L, part, "has been replaced, and this is a read-only copy: read it again, or use zone:copy()");
	if (is_container(part))
		return ozl_container_newindex(L, part);
	if (ozl_is_array(part) || is_struct(part)) {
		element = is_struct(part) ? ozl_member(L, part, 2) : ozl_element(L, *part, 2);
		ozl_write(L, &element, 3);
		return 0;
	}
	value = ozl_check_value(L, part, OZ_FLOAT, 3);
	memcpy((char *)ozl_address_to_write(L, part) + axis_offset(L, part), &value, sizeof(float));
	return 0;
}

static int part_length(lua_State *L)
{
	const struct slot *part = check_part(L);
	lua_Integer length = 0;

	if (!ozl_is_array(part) && !is_container(part))
		ozl_raise_at(L, part, "is a %s, and has no length", is_struct(part) ? "struct" : "vector");
	if (ozl_is_array(part)) {
		length = part->field->count;
	} else if (ozl_test_part(L, 1)) {
		length = ozl_container_length(L, part);
	} else {
		for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
			length++;
	}
	lua_pushinteger(L, length);
	return 1;
}

/* Unlike ipairs(), this goes on past an element that is nil. */
static int part_next(lua_State *L)
{
	const struct slot *part = check_part(L);
	lua_Integer done;

	if (is_struct(part)) {
		lua_settop(L, 2);
		ozl_push_fields(L, part->owner, OZ_KIND_TYPE(part->field->kind));
		lua_insert(L, 2);
		if (!lua_next(L, 2))
			return 0;
		lua_pop(L, 1);
	} else if (!ozl_is_array(part)) {
		size_t axis = lua_isnoneornil(L, 2) ? 0 : axis_offset(L, part) / sizeof(float) + 1;

		if (axis == 3)
			return 0;
		lua_pushlstring(L, &"xyz"[axis], 1);
	} else {
		done = luaL_optinteger(L, 2, 0);
		if (done < 0 || done >= part->field->count)
			return 0;
		lua_pushinteger(L, done + 1);
	}
	lua_insert(L, 2);
	lua_settop(L, 2);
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
	if (is_container(check_part(L)) && ozl_test_part(L, 1))
		return ozl_container_pairs(L);
	lua_pushcfunction(L, lua_istable(L, 1) ? copy_next : part_next);
	lua_pushvalue(L, 1);
	return 2;
}

const luaL_Reg ozl_part_metamethods[] = {
	{ "__index", part_index }, { "__newindex", part_newindex }, { "__len", part_length },
	{ "__pairs", part_pairs }, { NULL, NULL },
};
