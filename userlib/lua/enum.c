// SPDX-License-Identifier: MIT
/* Enums, which read as their names, and flags, which read as a part that has a boolean for each name. */
#include "binding.h"

/* Push the name that @value's enum has for @number, or its flags' names. Returns false if it has none. */
bool ozl_push_enumerator(lua_State *L, const struct oz_cursor *value, uint64_t number)
{
	int length = oz_enum_format(value, number, NULL, 0);
	char usual[256], *text = usual;

	if (length <= 0)
		return false;
	if ((size_t)length >= sizeof(usual))
		text = lua_newuserdatauv(L, (size_t)length + 1, 0);
	oz_enum_format(value, number, text, (size_t)length + 1);
	lua_pushlstring(L, text, (size_t)length);
	if (text != usual)
		lua_remove(L, -2);
	return true;
}

/* A name, several, or a number. */
uint64_t ozl_check_enumerator(lua_State *L, const struct slot *slot, int index)
{
	uint64_t number;
	int is_whole;

	if (lua_type(L, index) == LUA_TSTRING) {
		ozl_check_call(L, slot, ozl_to_enumerator(L, index, &slot->value, &number));
		return number;
	}
	number = (uint64_t)lua_tointegerx(L, index, &is_whole);
	if (!is_whole)
		ozl_raise_at(L, slot, "takes a name or an integer, not %s", luaL_typename(L, index));
	return number;
}

/* Also a table like { wet = true } or { "wet", "cold" }, or other flags of the same names. */
uint64_t ozl_check_flags(lua_State *L, const struct slot *slot, int index)
{
	const struct slot *part = ozl_test_part(L, index);
	uint64_t bits = 0;

	if (part && oz_cursor_role(&part->value) == OZ_ROLE_FLAGS) {
		struct oz_cursor cursor = ozl_cursor(L, part);

		ozl_push_flags(L, &cursor);
		lua_replace(L, index);
	}
	if (!lua_istable(L, index))
		return ozl_check_enumerator(L, slot, index);
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
		uint64_t its = ozl_check_enumerator(L, slot, lua_type(L, -2) == LUA_TSTRING ? -2 : -1);

		if (lua_type(L, -2) == LUA_TSTRING && !lua_isboolean(L, -1))
			ozl_raise_at(L, slot, "takes a boolean for each flag, not %s", luaL_typename(L, -1));
		bits |= lua_toboolean(L, -1) ? its : 0;
	}
	return bits;
}

/* Push a table of the flags that are set. Any bits that have no name of their own are its element 1. */
void ozl_push_flags(lua_State *L, const struct oz_cursor *flags)
{
	const struct oz_enumerator *flag;
	struct oz_scalar scalar;
	uint64_t rest;

	oz_cursor_read(flags, &scalar);
	rest = scalar.as.bits;
	lua_newtable(L);
	for (uint32_t i = 0; (flag = oz_enum_nth(flags, i)); i++) {
		if (__builtin_popcountll((uint64_t)flag->value) != 1 || !(rest & (uint64_t)flag->value))
			continue;
		rest &= ~(uint64_t)flag->value;
		lua_pushboolean(L, true);
		lua_setfield(L, -2, flag->name);
	}
	if (rest) {
		lua_pushinteger(L, (lua_Integer)rest);
		lua_rawseti(L, -2, 1);
	}
}

/* For __index: whether all the flags that the key names are set. */
int ozl_flags_index(lua_State *L, const struct slot *flags)
{
	uint64_t wanted = ozl_check_enumerator(L, flags, 2);
	struct oz_cursor cursor = ozl_cursor(L, flags);
	struct oz_scalar scalar;

	oz_cursor_read(&cursor, &scalar);
	lua_pushboolean(L, wanted ? (scalar.as.bits & wanted) == wanted : !scalar.as.bits);
	return 1;
}

int ozl_flags_newindex(lua_State *L, const struct slot *flags)
{
	uint64_t chosen = ozl_check_enumerator(L, flags, 2);
	struct oz_cursor cursor = ozl_cursor_to_write(L, flags);
	struct oz_scalar scalar;

	if (!lua_isboolean(L, 3) && !lua_isnil(L, 3))
		ozl_raise_at(L, flags, "takes a boolean for each flag, not %s", luaL_typename(L, 3));
	oz_cursor_read(&cursor, &scalar);
	scalar.as.bits = lua_toboolean(L, 3) ? scalar.as.bits | chosen : scalar.as.bits & ~chosen;
	ozl_check_call(L, flags, !oz_cursor_write(&cursor, &scalar));
	return 0;
}

/* Lua's order of keys changes from run to run, and would decide which of two names for a number is shown. */
static int order_by_name(const void *a, const void *b)
{
	return strcmp(((const struct oz_enumerator *)a)->name, ((const struct oz_enumerator *)b)->name);
}

/* The names stay in the table on top, where no finalizer can take them away. */
static size_t list_enumerators(lua_State *L, struct oz_enumerator *all, size_t most, bool is_flags)
{
	size_t listed = (size_t)lua_rawlen(L, 3), count = listed;

	for (lua_pushnil(L); lua_next(L, 3); lua_pop(L, 1)) {
		bool is_listed = lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < listed;
		size_t index = is_listed ? (size_t)lua_tointeger(L, -2) - 1 : count++;

		if (index >= most || (!is_listed && !lua_isinteger(L, -1)) || (is_listed && is_flags && index >= 64))
			ozl_raise(L, "list the names like { \"warrior\", \"thief\" }, or give their integers like { wet = 4 }");
		all[index].value = is_listed ? (is_flags ? (int64_t)(1ULL << index) : (int64_t)index) : lua_tointeger(L, -1);
		lua_pushvalue(L, is_listed ? -1 : -2);
		all[index].name = ozl_check_text(L, -1, "an enumerator's name");
		lua_rawseti(L, -4, (lua_Integer)index + 1);
	}
	if (lua_rawlen(L, -1) != count || ozl_count_keys(L, lua_gettop(L)) != count)
		ozl_raise(L, "the list of names has a hole");
	qsort(all + listed, count - listed, sizeof(*all), order_by_name);
	return count;
}

static int define(lua_State *L, unsigned int flags)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;
	const char *name = ozl_check_text(L, 2, "an enum's name");
	struct oz_field held = { .kind = flags ? OZ_U32 : OZ_I32 };
	struct oz_enumerator *all;
	size_t count;

	luaL_checktype(L, 3, LUA_TTABLE);
	if (!lua_isnoneornil(L, 4) && oz_kind_parse(ozl_check_text(L, 4, "an enum's kind"), &held))
		ozl_raise_last(L);
	count = ozl_count_keys(L, 3);
	all = lua_newuserdatauv(L, (count + 1) * sizeof(*all), 0);
	lua_newtable(L);
	count = list_enumerators(L, all, count, flags);
	if (oz_enum_define(zone, name, held.count ? 0 : held.kind, flags, all, count))
		ozl_raise_last(L);
	lua_settop(L, 2);
	return 1;
}

static int zone_enum(lua_State *L)
{
	return define(L, 0);
}

static int zone_flags(lua_State *L)
{
	return define(L, OZ_ENUM_FLAGS);
}

const luaL_Reg ozl_enum_methods[] = { { "enum", zone_enum }, { "flags", zone_flags }, { NULL, NULL } };
