// SPDX-License-Identifier: MIT
/* A script's mistake raises an error. What it cannot foresee returns nil, a message and an errno. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "binding.h"

#define MESSAGE_SIZE 1024

void ozl_raise(lua_State *L, const char *format, ...)
{
	char message[MESSAGE_SIZE], *printable;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	printable = oz_printable(message);
	snprintf(message, sizeof(message), "%s", printable ?: "not enough memory");
	free(printable);
	luaL_error(L, "%s", message);
	__builtin_unreachable();
}

void ozl_raise_last(lua_State *L)
{
	/* luaL_error() would make the position first, and a finalizer could then free the message. */
	lua_pushstring(L, oz_last_error());
	luaL_where(L, 1);
	lua_insert(L, -2);
	lua_concat(L, 2);
	lua_error(L);
	__builtin_unreachable();
}

void ozl_raise_at(lua_State *L, const struct slot *slot, const char *format, ...)
{
	char cause[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);

	if (slot->text)
		ozl_raise(L, "%s '%s[\"%.64s\"]' %s", slot->noun, slot->name, slot->text, cause);
	if (slot->has_struct_key)
		ozl_raise(L, "%s '%s[...]' %s", slot->noun, slot->name, cause);
	if (slot->outer && !slot->field)
		ozl_raise(L, "%s '%s[%lld]' %s", slot->noun, slot->name, slot->number, cause);
	if (slot->number)
		ozl_raise(L, "%s %lld of '%s' %s", slot->noun, slot->number, slot->name, cause);
	ozl_raise(L, "%s '%s' %s", slot->noun, slot->name, cause);
}

void ozl_check_call(lua_State *L, const struct slot *slot, bool worked)
{
	if (!worked)
		ozl_raise_at(L, slot, "fails: %s", oz_last_error());
}

/* Return the library's last failure. */
int ozl_fail(lua_State *L)
{
	int error = errno;

	lua_pushnil(L);
	lua_pushstring(L, oz_last_error());
	lua_pushinteger(L, error);
	return 3;
}

int ozl_result(lua_State *L, int ret)
{
	if (ret)
		return ozl_fail(L);
	lua_pushboolean(L, true);
	return 1;
}

/* A string that C would not cut short. */
const char *ozl_check_text(lua_State *L, int index, const char *what)
{
	const char *text;
	size_t length;

	if (lua_type(L, index) != LUA_TSTRING)
		ozl_raise(L, "%s must be a string, not %s", what, luaL_typename(L, index));
	text = lua_tolstring(L, index, &length);
	if (strlen(text) != length)
		ozl_raise(L, "%s cannot hold a NUL", what);
	return text;
}

int ozl_opt_timeout(lua_State *L, int index)
{
	lua_Integer timeout_ms = luaL_optinteger(L, index, LUA_MAXINTEGER);

	/* What is left until a deadline may well be negative. */
	return timeout_ms > INT_MAX ? -1 : timeout_ms < 0 ? 0 : (int)timeout_ms;
}

size_t ozl_count_keys(lua_State *L, int table)
{
	size_t count = 0;

	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
		count++;
	return count;
}

/* A key that would be passed over in silence is a mistake. */
void ozl_check_keys(lua_State *L, int table, lua_Integer count, const char *const *named,
		    const char *advice)
{
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
		bool is_known = lua_isinteger(L, -2) && lua_tointeger(L, -2) >= 1 &&
				lua_tointeger(L, -2) <= count;

		for (const char *const *key = named; *key && lua_type(L, -2) == LUA_TSTRING; key++)
			is_known |= !strcmp(*key, lua_tostring(L, -2));
		if (!is_known)
			ozl_raise(L, "unexpected key '%s': %s",
				  lua_isstring(L, -2) ? lua_tostring(L, -2) : luaL_typename(L, -2), advice);
	}
}
