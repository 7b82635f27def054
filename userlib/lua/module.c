// SPDX-License-Identifier: MIT
/* The module "objzone": all that reaches beyond a zone that a script has been given. */
#include <limits.h>

#include "binding.h"

static const struct option {
	const char *name;
	unsigned int flag;
} options[] = {
	{ "create", OZ_CREATE }, { "exclusive", OZ_CREATE | OZ_EXCL }, { "private", OZ_PRIVATE },
	{ "keep", OZ_KEEP }, { "readonly", OZ_RDONLY }, { "commit", OZ_COMMIT }, { "exact", OZ_EXACT },
	{ "anywhere", OZ_ANYWHERE }, { "module", OZ_MODULE }, { "keeper", OZ_KEEPER },
	/* The word "local" is a keyword, and so cannot be written as a key. */
	{ "local_zone", OZ_LOCAL },
	{ NULL, 0 },
};

static bool is_for_migration(const char *key)
{
	return !strcmp(key, "schema") || !strcmp(key, "renames") || !strcmp(key, "convert") || !strcmp(key, "finish") ||
	       !strcmp(key, "defaults");
}

/* @size is NULL where none is taken. */
static unsigned int check_options(lua_State *L, int table, uint64_t *size, bool is_load)
{
	unsigned int flags = 0;

	if (lua_isnoneornil(L, table))
		return 0;
	luaL_checktype(L, table, LUA_TTABLE);
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
		const char *key = ozl_check_text(L, -2, "an option's name");
		const struct option *option = options;
		int is_whole;

		if (is_load && is_for_migration(key))
			continue;
		if (size && !strcmp(key, "size")) {
			*size = (uint64_t)lua_tointegerx(L, -1, &is_whole);
			if (!is_whole || *size > INT64_MAX)
				ozl_raise(L, "option 'size' must be a number of bytes, like 64 * 2^20");
			continue;
		}
		while (option->name && strcmp(option->name, key) != 0)
			option++;
		if (!option->name)
			ozl_raise(L, "there is no option '%s' here", key);
		if (!lua_isboolean(L, -1))
			ozl_raise(L, "option '%s' must be true or false", key);
		flags |= lua_toboolean(L, -1) ? option->flag : 0;
	}
	return flags;
}

static const char *opt_name(lua_State *L, int index)
{
	return lua_isnoneornil(L, index) ? NULL : ozl_check_text(L, index, "a zone's name");
}

static int return_zone(lua_State *L, struct lzone *owner, struct oz_zone *zone)
{
	ozl_attach(L, owner, zone);
	return zone ? 1 : ozl_fail(L);
}

static int module_open(lua_State *L)
{
	const char *name = opt_name(L, 1);
	uint64_t size = 0;
	unsigned int flags = check_options(L, 2, &size, false);
	struct lzone *owner = ozl_new_zone(L, false);

	return return_zone(L, owner, oz_open(name, size, flags));
}

static int module_open_fd(lua_State *L)
{
	lua_Integer fd = luaL_checkinteger(L, 1);
	unsigned int flags = check_options(L, 2, NULL, false);
	struct lzone *owner;

	luaL_argcheck(L, fd >= 0 && fd <= INT_MAX, 1, "not a descriptor");
	owner = ozl_new_zone(L, false);
	return return_zone(L, owner, oz_open_fd((int)fd, flags));
}

static int module_load(lua_State *L)
{
	const char *path = ozl_check_text(L, 1, "a path");
	const char *name = opt_name(L, 2);
	uint64_t size = 0;
	unsigned int flags = check_options(L, 3, &size, true);

	return ozl_load_with(L, path, name, flags, size);
}

/* For the value on top. The library takes 0 for its usual second, so the least is 1. */
static int check_save_timeout(lua_State *L)
{
	int is_whole, timeout_ms;

	lua_tointegerx(L, -1, &is_whole);
	if (!is_whole)
		ozl_raise(L, "option 'timeout' must be a whole number of milliseconds");
	timeout_ms = ozl_opt_timeout(L, -1);
	return timeout_ms ? timeout_ms : 1;
}

/* The label is left on the stack, since a hook or a finalizer could take it out of the table. */
static struct oz_save_options check_save_options(lua_State *L, int table)
{
	struct oz_save_options how = { .label = NULL };
	int kept;

	if (lua_isnoneornil(L, table))
		return how;
	luaL_checktype(L, table, LUA_TTABLE);
	lua_pushnil(L);
	kept = lua_gettop(L);
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
		const char *key = ozl_check_text(L, -2, "an option's name");

		if (!strcmp(key, "timeout")) {
			how.timeout_ms = check_save_timeout(L);
		} else if (!strcmp(key, "label")) {
			if (lua_type(L, -1) != LUA_TSTRING)
				ozl_raise(L, "option 'label' must be a string");
			lua_copy(L, -1, kept);
			how.label = lua_tolstring(L, kept, &how.label_size);
		} else {
			ozl_raise(L, "there is no option '%s' here", key);
		}
	}
	return how;
}

static int module_save(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;
	const char *path = ozl_check_text(L, 2, "a path");
	struct oz_save_options how = check_save_options(L, 3);
	struct lwait wait;
	int ret;

	ozl_wait_begin(L, &wait);
	ret = oz_save_with(zone, path, &how);
	ozl_wait_end(L, &wait);
	return ozl_result(L, ret);
}

static int module_label(lua_State *L)
{
	const char *path = ozl_check_text(L, 1, "a path");
	int32_t room, size = 256;
	char *bytes;

	/* The file may be replaced between two reads, by one with a longer label still. */
	do {
		room = size;
		lua_settop(L, 1);
		bytes = lua_newuserdatauv(L, (size_t)room, 0);
		size = oz_save_label(path, bytes, (size_t)room);
	} while (size > room);
	if (size < 0)
		return ozl_fail(L);
	lua_pushlstring(L, bytes, (size_t)size);
	return 1;
}

static int module_remove(lua_State *L)
{
	return ozl_result(L, oz_remove(opt_name(L, 1)));
}

int luaopen_objzone(lua_State *L)
{
	static const luaL_Reg functions[] = {
		{ "open", module_open }, { "open_fd", module_open_fd }, { "load", module_load },
		{ "save", module_save }, { "label", module_label }, { "remove", module_remove }, { NULL, NULL },
	};

	ozl_prepare_state(L);
	luaL_newlib(L, functions);
	luaL_setfuncs(L, ozl_rewind_functions, 0);
	lua_pushinteger(L, CHAR_BIT * sizeof(void *));
	lua_setfield(L, -2, "width");
	return 1;
}
