// SPDX-License-Identifier: MIT
/*
 * The module "objzone.compat". The standard functions of Lua 5.1 take only real tables, so this has
 * ones that take a zone's values too. Each has the standard one as its upvalue. In Lua 5.4, the module
 * gives the standard ones themselves, so a script that uses it runs in both.
 */
#include <ctype.h>
#include <math.h>

#include "binding.h"

static int call_standard(lua_State *L)
{
	lua_pushvalue(L, lua_upvalueindex(1));
	lua_insert(L, 1);
	lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
	return lua_gettop(L);
}

/*
 * LuaJIT has a fast form of a loop over the standard next(). Until April 2022, such a loop would end early
 * if an inner call ran the same loop over something else. So this never gives the standard next().
 */
static int compat_pairs(lua_State *L)
{
	if (luaL_getmetafield(L, 1, "__pairs") != LUA_TNIL) {
		lua_pushvalue(L, 1);
		lua_call(L, 1, 3);
		return 3;
	}
	luaL_checktype(L, 1, LUA_TTABLE);
	lua_pushcfunction(L, ozl_table_next);
	lua_pushvalue(L, 1);
	lua_pushnil(L);
	return 3;
}

static int next_element(lua_State *L)
{
	lua_Integer number = luaL_checkinteger(L, 2) + 1;

	lua_pushinteger(L, number);
	return lua_geti(L, 1, number) == LUA_TNIL ? 1 : 2;
}

static int compat_ipairs(lua_State *L)
{
	if (!lua_isuserdata(L, 1))
		return call_standard(L);
	lua_pushcfunction(L, next_element);
	lua_pushvalue(L, 1);
	lua_pushinteger(L, 0);
	return 3;
}

/* These three move elements by assignment, as Lua 5.4's do. A variable then follows its element; see held.c. */
static int table_insert(lua_State *L)
{
	const struct slot *list;
	lua_Integer end, at;

	if (!lua_isuserdata(L, 1))
		return call_standard(L);
	if (lua_gettop(L) != 2 && lua_gettop(L) != 3)
		ozl_raise(L, "wrong number of arguments to 'insert'");
	end = luaL_len(L, 1) + 1;
	at = lua_gettop(L) == 3 ? luaL_checkinteger(L, 2) : end;
	luaL_argcheck(L, at >= 1 && at <= end, 2, "position out of bounds");

	list = luaL_testudata(L, 1, PART_CLASS);
	if (at < end && list && !ozl_is_detached(list) && ozl_form(list) == OZ_FORM_LIST) {
		lua_pushvalue(L, 3);
		ozl_rehearse_insert(L, list);
		lua_settop(L, 3);
	}
	for (; end > at; end--) {
		lua_geti(L, 1, end - 1);
		lua_seti(L, 1, end);
	}
	lua_seti(L, 1, at);
	return 0;
}

static int table_remove(lua_State *L)
{
	lua_Integer length, at;

	if (!lua_isuserdata(L, 1))
		return call_standard(L);
	length = luaL_len(L, 1);
	at = luaL_optinteger(L, 2, length);
	luaL_argcheck(L, at == length || (at >= 1 && at <= length + 1), 2, "position out of bounds");

	for (lua_geti(L, 1, at); at < length; at++) {
		lua_geti(L, 1, at + 1);
		lua_seti(L, 1, at);
	}
	lua_pushnil(L);
	lua_seti(L, 1, at);
	return 1;
}

/* Whether the value on top is an integer that Lua 5.1 would round, or refuse, as it makes text of it. */
static bool needs_digits(lua_State *L)
{
	if (lua_type(L, -1) != LUA_TNUMBER)
		return ozl_is_boxed(L, -1);
	return fabs(lua_tonumber(L, -1)) < (lua_Number)FIRST_INEXACT && lua_isinteger(L, -1);
}

/* Push a table of the elements of the first argument, and return their number. */
static lua_Integer push_elements(lua_State *L, bool as_text)
{
	lua_Integer length = luaL_len(L, 1);

	lua_newtable(L);
	for (lua_Integer number = 1; number <= length; number++) {
		lua_geti(L, 1, number);
		if (as_text && needs_digits(L)) {
			ozl_push_digits(L, lua_tointeger(L, -1));
			lua_remove(L, -2);
		}
		lua_rawseti(L, -2, number);
	}
	return length;
}

/* Lua 5.1 does not compare a box with a number. */
static bool is_less(lua_State *L, int left, int right)
{
	if ((ozl_is_boxed(L, left) || ozl_is_boxed(L, right)) && lua_isinteger(L, left) && lua_isinteger(L, right))
		return lua_tointeger(L, left) < lua_tointeger(L, right);
	return lua_compare(L, left, right, LUA_OPLT);
}

/* Takes the numbers of two elements. Its upvalues are the script's function or nil, and the elements. */
static int is_before(lua_State *L)
{
	lua_pushvalue(L, lua_upvalueindex(1));
	lua_rawgeti(L, lua_upvalueindex(2), lua_tointeger(L, 1));
	lua_rawgeti(L, lua_upvalueindex(2), lua_tointeger(L, 2));
	if (lua_isnil(L, -3))
		lua_pushboolean(L, is_less(L, -2, -1));
	else
		lua_call(L, 2, 1);
	return 1;
}

/* The stack of table_sort(). */
enum { SEQUENCE = 1, COMPARISON, ELEMENTS, ORDER };

/* The number of the element that belongs at @place, or 0 if this has been asked before. */
static lua_Integer take_source(lua_State *L, lua_Integer place)
{
	lua_Integer source;

	lua_rawgeti(L, ORDER, place);
	source = lua_tointeger(L, -1);
	lua_pushnil(L);
	lua_rawseti(L, ORDER, place);
	lua_pop(L, 1);
	return source;
}

/* The standard function sorts the elements' numbers, so that equal ones end up as they would in a table. */
static int table_sort(lua_State *L)
{
	lua_Integer length, source;

	if (!lua_isuserdata(L, SEQUENCE))
		return call_standard(L);
	lua_settop(L, COMPARISON);
	length = push_elements(L, false);
	lua_newtable(L);
	for (lua_Integer number = 1; number <= length; number++) {
		lua_pushinteger(L, number);
		lua_rawseti(L, ORDER, number);
	}

	lua_pushvalue(L, lua_upvalueindex(1));
	lua_pushvalue(L, ORDER);
	lua_pushvalue(L, COMPARISON);
	lua_pushvalue(L, ELEMENTS);
	lua_pushcclosure(L, is_before, 2);
	lua_call(L, 2, 0);

	for (lua_Integer first = 1; first <= length; first++) {
		for (lua_Integer place = first; (source = take_source(L, place)) && source != first; place = source) {
			lua_geti(L, SEQUENCE, place);
			lua_geti(L, SEQUENCE, source);
			lua_seti(L, SEQUENCE, place);
			lua_seti(L, SEQUENCE, source);
		}
	}
	return 0;
}

/* For a function that only reads. The argument at @last is the number of the last element to read. */
static int call_on_elements(lua_State *L, int last, bool as_text)
{
	lua_Integer length;

	if (lua_isuserdata(L, 1)) {
		lua_settop(L, last);
		length = push_elements(L, as_text);
		lua_replace(L, 1);
		lua_pushinteger(L, luaL_optinteger(L, last, length));
		lua_replace(L, last);
	}
	return call_standard(L);
}

static int table_concat(lua_State *L)
{
	return call_on_elements(L, 4, true);
}

static int table_unpack(lua_State *L)
{
	return call_on_elements(L, 3, false);
}

/* What a <close> variable does. */
static int compat_with(lua_State *L)
{
	int status;

	lua_settop(L, 2);
	luaL_argcheck(L, luaL_getmetafield(L, 1, "__close") != LUA_TNIL, 1, "a zone, a guard or a plug-in expected");
	lua_insert(L, 2);
	lua_pushvalue(L, 1);
	status = lua_pcall(L, 1, LUA_MULTRET, 0);

	luaL_checkstack(L, 2, NULL);
	lua_pushvalue(L, 2);
	lua_pushvalue(L, 1);
	lua_call(L, 1, 0);
	return status == LUA_OK ? lua_gettop(L) - 2 : lua_error(L);
}

/* From 2^63 on, an integer is negative, as a u64 field's is. */
static int compat_integer(lua_State *L)
{
	const char *text = ozl_check_text(L, 1, "an integer's digits");
	const char *digits = text + (*text == '-');
	unsigned long long size;
	char *end;

	errno = 0;
	size = strtoull(digits, &end, digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x' ? 16 : 10);
	if (!isdigit((unsigned char)*digits) || *end || errno || (digits != text && size > 1ULL << 63))
		ozl_raise(L, "'%.64s' is not an integer of 64 bits", text);
	lua_pushinteger(L, (lua_Integer)(digits == text ? size : -size));
	return 1;
}

static int compat_less(lua_State *L)
{
	lua_settop(L, 2);
	lua_pushboolean(L, is_less(L, 1, 2));
	return 1;
}

static int compat_digits(lua_State *L)
{
	ozl_push_digits(L, luaL_checkinteger(L, 1));
	return 1;
}

/* Pops the standard function, and gives the table below it ours instead, if this Lua needs that. */
static void replace(lua_State *L, const char *name, lua_CFunction ours)
{
	if (OZL_IS_51)
		lua_pushcclosure(L, ours, 1);
	lua_setfield(L, -2, name);
}

/* A copy of the standard library of that name. */
static void push_table_library(lua_State *L)
{
	static const luaL_Reg ours[] = {
		{ "insert", table_insert }, { "remove", table_remove }, { "sort", table_sort },
		{ "concat", table_concat }, { NULL, NULL },
	};

	lua_getglobal(L, "table");
	if (!lua_istable(L, -1))
		ozl_raise(L, "objzone.compat needs the standard library 'table'");
	ozl_push_plain(L, -1);
	lua_remove(L, -2);
	for (const luaL_Reg *function = ours; function->name; function++) {
		lua_getfield(L, -1, function->name);
		replace(L, function->name, function->func);
	}
	if (OZL_IS_51) {
		lua_getglobal(L, "unpack");
		replace(L, "unpack", table_unpack);
	}
}

int luaopen_objzone_compat(lua_State *L)
{
	static const luaL_Reg functions[] = {
		{ "with", compat_with }, { "integer", compat_integer }, { "digits", compat_digits },
		{ "less", compat_less }, { NULL, NULL },
	};

	luaL_newlib(L, functions);
	lua_getglobal(L, "pairs");
	replace(L, "pairs", compat_pairs);
	lua_getglobal(L, "ipairs");
	replace(L, "ipairs", compat_ipairs);
	push_table_library(L);
	lua_setfield(L, -2, "table");
	return 1;
}
