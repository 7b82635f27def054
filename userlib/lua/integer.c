// SPDX-License-Identifier: MIT
/*
 * 64-bit integers in Lua 5.1, whose numbers are doubles. One that a double holds exactly is a number.
 * Any other is a box, which computes as an integer of Lua 5.4 does. A weak table has each box by its
 * value, so that equal integers are one value, also as a table's key.
 *
 * LuaJIT's int64_t is taken too, but is never given out. As a table's key it counts by its identity, its
 * text ends in "LL", and it cuts 0.5 to 0, all with no error.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dialect.h"

#define DIGITS_SIZE sizeof("-9223372036854775808")

void ozl_push_digits(lua_State *L, lua_Integer integer)
{
	char digits[DIGITS_SIZE];

	snprintf(digits, sizeof(digits), "%lld", integer);
	lua_pushstring(L, digits);
}

/* Whether the value at @index is an integer that is no number of Lua's. */
bool ozl_is_boxed(lua_State *L, int index)
{
	return OZL_IS_51 && lua_type(L, index) != LUA_TNUMBER && lua_isinteger(L, index);
}

/* Replace an int64_t of LuaJIT's with the one value that we have for that integer. */
void ozl_unbox_cdata(lua_State *L, int index)
{
	if (!ozl_is_boxed(L, index))
		return;
	lua_pushinteger(L, lua_tointeger(L, index));
	lua_replace(L, index);
}

#if OZL_IS_51

#define BOX_CLASS	"objzone.integer"
#define LUAJIT_TCDATA	10

enum operator { ADD, SUBTRACT, MULTIPLY, MODULO, NEGATE, IS_EQUAL, IS_LESS, IS_AT_MOST, OPERATORS };

/* Its upvalue is the operator. Results wrap round, as in Lua 5.4. */
static int box_operate(lua_State *L)
{
	lua_Integer left = luaL_checkinteger(L, 1), right = luaL_checkinteger(L, 2), result;

	switch (lua_tointeger(L, lua_upvalueindex(1))) {
	case ADD:
		__builtin_add_overflow(left, right, &result);
		break;
	case SUBTRACT:
		__builtin_sub_overflow(left, right, &result);
		break;
	case MULTIPLY:
		__builtin_mul_overflow(left, right, &result);
		break;
	case MODULO:
		if (!right)
			return luaL_error(L, "attempt to perform 'n%%%%0'");
		result = right == -1 ? 0 : left % right;
		result += result && (result < 0) != (right < 0) ? right : 0;
		break;
	case NEGATE:
		__builtin_sub_overflow(0LL, left, &result);
		break;
	case IS_EQUAL:
		lua_pushboolean(L, left == right);
		return 1;
	case IS_LESS:
		lua_pushboolean(L, left < right);
		return 1;
	default:
		lua_pushboolean(L, left <= right);
		return 1;
	}
	lua_pushinteger(L, result);
	return 1;
}

static int box_tostring(lua_State *L)
{
	ozl_push_digits(L, luaL_checkinteger(L, 1));
	return 1;
}

static int box_concat(lua_State *L)
{
	for (int side = 1; side <= 2; side++) {
		if (ozl_is_boxed(L, side))
			ozl_push_digits(L, lua_tointeger(L, side));
		else
			lua_pushvalue(L, side);
	}
	lua_concat(L, 2);
	return 1;
}

static void push_box_class(lua_State *L)
{
	static const char *const events[OPERATORS] = { "__add", "__sub", "__mul", "__mod", "__unm", "__eq", "__lt", "__le" };

	if (luaL_getmetatable(L, BOX_CLASS) != LUA_TNIL)
		return;
	lua_pop(L, 1);
	lua_newtable(L);
	for (int event = 0; event < OPERATORS; event++) {
		lua_pushnumber(L, event);
		lua_pushcclosure(L, box_operate, 1);
		lua_setfield(L, -2, events[event]);
	}
	lua_pushcfunction(L, box_tostring);
	lua_setfield(L, -2, "__tostring");
	lua_pushcfunction(L, box_concat);
	lua_setfield(L, -2, "__concat");
	lua_pushliteral(L, BOX_CLASS);
	lua_setfield(L, -2, "__metatable");
	lua_pushvalue(L, -1);
	lua_setfield(L, LUA_REGISTRYINDEX, BOX_CLASS);
}

void ozl_pushinteger(lua_State *L, lua_Integer integer)
{
	static const char large;

	if (ozl_is_exact(integer))
		return lua_pushnumber(L, (lua_Number)integer);

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	ozl_push_weak(L, &large, "v");
	if (lua_rawgeti(L, -1, integer) == LUA_TNIL) {
		lua_pop(L, 1);
		*(lua_Integer *)lua_newuserdata(L, sizeof(integer)) = integer;
		push_box_class(L);
		lua_setmetatable(L, -2);
		lua_pushvalue(L, -1);
		lua_rawseti(L, -3, integer);
	}
	lua_remove(L, -2);
}

/* LuaJIT's C API cannot read a cdata. As text, only int64_t and uint64_t are digits and a suffix. */
static bool read_cdata(lua_State *L, int index, lua_Integer *integer)
{
	bool is_integer;
	char *suffix;

	if (!luaL_callmeta(L, index, "__tostring"))
		return false;
	*integer = (lua_Integer)strtoull(lua_tostring(L, -1) ?: "", &suffix, 10);
	is_integer = !strcmp(suffix, "LL") || !strcmp(suffix, "ULL");
	lua_pop(L, 1);
	return is_integer;
}

static bool read_number(lua_State *L, lua_Number number, lua_Integer *integer)
{
	if (!(number >= (lua_Number)LLONG_MIN && number < -(lua_Number)LLONG_MIN))
		return false;
	*integer = (lua_Integer)number;
	if (!ozl_is_exact(*integer))
		luaL_error(L, "%f is a number that Lua may have rounded: give integers from 2^53 on "
			      "as integer(\"digits\") of objzone.compat", number);
	return (lua_Number)*integer == number;
}

lua_Integer ozl_tointegerx(lua_State *L, int index, int *is_whole)
{
	const lua_Integer *box;
	lua_Integer integer = 0;
	bool is_integer;

	if (lua_isnumber(L, index)) {
		is_integer = read_number(L, lua_tonumber(L, index), &integer);
	} else if (lua_type(L, index) == LUAJIT_TCDATA) {
		is_integer = read_cdata(L, index, &integer);
	} else {
		box = luaL_testudata(L, index, BOX_CLASS);
		is_integer = box;
		integer = box ? *box : 0;
	}
	if (is_whole)
		*is_whole = is_integer;
	return is_integer ? integer : 0;
}

bool ozl_isinteger(lua_State *L, int index)
{
	int is_whole = false;

	if (lua_type(L, index) != LUA_TSTRING)
		lua_tointegerx(L, index, &is_whole);
	return is_whole;
}

lua_Integer ozl_checkinteger(lua_State *L, int index)
{
	int is_whole;
	lua_Integer integer = lua_tointegerx(L, index, &is_whole);

	if (!is_whole) {
		luaL_checknumber(L, index);
		luaL_argerror(L, index, "number has no integer representation");
	}
	return integer;
}

#endif
