// SPDX-License-Identifier: MIT
/* The module's functions for snapshots, restores and checksums. */
#include "binding.h"

/* Roughly what the library needs for a zone, whatever is in it. */
#define EMPTY_SNAPSHOT_KIB	64
#define RESTORE_TIMEOUT_MS	5000

/*
 * The collector counts only Lua's own heap, and starts a cycle when that has doubled. So start one
 * whenever the snapshots since the last come to as much, which works in both of its modes.
 */
static void pace_collector(lua_State *L, struct oz_zone *zone)
{
	static const char key;
	struct oz_stat stat;
	lua_Integer kib;

	if (oz_stat(zone, &stat) || !ozl_is_collecting(L))
		return;
	lua_rawgetp(L, LUA_REGISTRYINDEX, &key);
	kib = lua_tointeger(L, -1);
	if (kib > lua_gc(L, LUA_GCCOUNT, 0)) {
		lua_gc(L, LUA_GCCOLLECT, 0);
		kib = 0;
	}
	lua_pushinteger(L, kib + (lua_Integer)(stat.used_bytes / 1024) + EMPTY_SNAPSHOT_KIB);
	lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
}

static struct lzone *check_open(lua_State *L, int index)
{
	struct lzone *owner = luaL_checkudata(L, index, ZONE_CLASS);

	ozl_open_zone(L, owner);
	return owner;
}

/* The memory may move, and the old snapshot's values have addresses in it. So that one is closed. */
static int snapshot_into(lua_State *L, struct oz_zone *zone)
{
	struct lzone *owner = ozl_new_zone(L, true), *old = check_open(L, 2);

	luaL_argcheck(L, old->is_snapshot, 2, "it is no snapshot");
	ozl_check_idle(L, old, "reuse the snapshot");
	if (oz_snapshot_into(zone, old->zone))
		return ozl_fail(L);
	ozl_attach(L, owner, old->zone);
	old->zone = NULL;
	return 1;
}

static int module_snapshot(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;
	struct lzone *owner;

	if (!lua_isnoneornil(L, 2))
		return snapshot_into(L, zone);
	pace_collector(L, zone);
	owner = ozl_new_zone(L, true);
	ozl_attach(L, owner, oz_snapshot(zone));
	return owner->zone ? 1 : ozl_fail(L);
}

/* A zone, or the path of a save, which is opened until end_copy(). Gives NULL if that fails. */
static struct lzone *check_copy(lua_State *L, int index)
{
	const char *path;
	struct lzone *owner;

	if (lua_type(L, index) != LUA_TSTRING)
		return check_open(L, index);
	path = ozl_check_text(L, index, "a path");
	owner = ozl_new_zone(L, true);
	ozl_attach(L, owner, oz_save_open(path));
	return owner->zone ? owner : NULL;
}

/* Returns @results, which are on the stack by now. After an error, the collector closes the save. */
static int end_copy(lua_State *L, int index, struct lzone *copy, int results)
{
	if (lua_type(L, index) == LUA_TSTRING) {
		oz_close(copy->zone);
		copy->zone = NULL;
	}
	return results;
}

static unsigned int check_restore_options(lua_State *L, int table, int *timeout_ms)
{
	static const char *const keys[] = { "replay", "timeout", NULL };

	if (lua_isnil(L, table))
		return 0;
	luaL_checktype(L, table, LUA_TTABLE);
	ozl_check_keys(L, table, 0, keys, "the options are replay and timeout");
	if (ozl_get(L, table, "timeout") != LUA_TNIL && !lua_isinteger(L, -1))
		ozl_raise(L, "option 'timeout' must be a whole number of milliseconds");
	if (!lua_isnil(L, -1))
		*timeout_ms = ozl_opt_timeout(L, -1);
	if (ozl_get(L, table, "replay") != LUA_TNIL && !lua_isboolean(L, -1))
		ozl_raise(L, "option 'replay' must be true or false");
	return lua_toboolean(L, -1) ? OZ_REPLAY : 0;
}

static int module_restore(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L), *copy;
	int ret, timeout_ms = RESTORE_TIMEOUT_MS;
	unsigned int flags;
	struct lwait wait;

	lua_settop(L, 3);
	flags = check_restore_options(L, 3, &timeout_ms);
	if (ozl_is_in_finalizer(L))
		ozl_raise(L, "cannot restore the zone from inside a finalizer");
	copy = check_copy(L, 2);
	if (!copy)
		return ozl_fail(L);

	ozl_wait_begin(L, &wait);
	ret = oz_restore(owner->zone, copy->zone, flags, timeout_ms);
	ozl_wait_end(L, &wait);
	/* The engine may allocate before a script next runs. */
	if (!ret)
		ozl_open_zone(L, owner);
	return end_copy(L, 2, copy, ozl_result(L, ret));
}

static int module_checksum(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	oz_handle root = lua_isnone(L, 2) ? 0 : (oz_handle)ozl_check_object(L, 2, owner)->ref;
	uint64_t sum;

	if (oz_checksum(owner->zone, root, &sum))
		return ozl_fail(L);
	lua_pushinteger(L, (lua_Integer)sum);
	return 1;
}

/* The three lists are on top of the stack. */
struct changes {
	lua_State *L;
	struct lzone *after;
	bool has_error;
};

/* Takes a list, a zone and the address of a ref. */
static int append_object(lua_State *L)
{
	ozl_push_object(L, lua_touserdata(L, 2), *(oz_ref *)lua_touserdata(L, 3));
	lua_rawseti(L, 1, (lua_Integer)lua_rawlen(L, 1) + 1);
	return 0;
}

/* An error must not leave through the library, which holds the list of changes. */
static int list_change(oz_ref object, int change, void *arg)
{
	struct changes *changes = arg;
	lua_State *L = changes->L;

	lua_pushvalue(L, change - OZ_OBJECT_MADE - 3);
	lua_pushlightuserdata(L, changes->after);
	lua_pushlightuserdata(L, &object);
	changes->has_error = ozl_try(L, append_object, 3, 0) != LUA_OK;
	return changes->has_error;
}

static int module_diff(lua_State *L)
{
	struct changes changes = { L, check_open(L, 2), false };
	struct lzone *before = check_copy(L, 1);

	if (!before)
		return ozl_fail(L);
	for (int list = OZ_OBJECT_MADE; list <= OZ_OBJECT_CHANGED; list++)
		lua_newtable(L);
	if (!oz_diff(before->zone, changes.after->zone, list_change, &changes))
		return end_copy(L, 1, before, 3);
	return changes.has_error ? lua_error(L) : end_copy(L, 1, before, ozl_fail(L));
}

const luaL_Reg ozl_rewind_functions[] = {
	{ "snapshot", module_snapshot }, { "restore", module_restore }, { "checksum", module_checksum },
	{ "diff", module_diff }, { NULL, NULL },
};
