// SPDX-License-Identifier: MIT
/* objzone.load(), with its renames and hooks. */
#include "binding.h"

/* The stack during a load. */
enum { OPTIONS = 3, SCHEMA, CONVERT, FINISH, RENAMES, STRINGS, STATE, MIGRATION, OLD_ZONE, NEW_ZONE, RESULT };

/* The hooks' state. It is a Lua value, since a script may keep the function that points to it. */
struct conversion {
	lua_State *L;
	const struct oz_migration *migration;
	oz_handle old;
	oz_handle object;
	bool has_error;
};

/* The string stays in STRINGS, since a finalizer may change the script's table. */
static const char *take_text(lua_State *L, int type, bool is_needed)
{
	const char *text = type != LUA_TNIL || is_needed ? ozl_check_text(L, -1, "a name in a rename") : NULL;

	lua_rawseti(L, STRINGS, (lua_Integer)lua_rawlen(L, STRINGS) + 1);
	return text;
}

/* This replaces the table at RENAMES with the array. */
static const struct oz_rename *check_renames(lua_State *L)
{
	size_t count = lua_istable(L, RENAMES) ? (size_t)lua_rawlen(L, RENAMES) : 0, seen = 0;
	struct oz_rename *renames;

	if (lua_isnil(L, RENAMES))
		return NULL;
	renames = lua_newuserdatauv(L, (count + 1) * sizeof(*renames), 0);
	for (lua_pushnil(L); lua_istable(L, RENAMES) && lua_next(L, RENAMES); lua_pop(L, 1))
		seen += lua_istable(L, -1) ? 1 : count + 1;
	for (size_t i = 0; seen == count && i < count && lua_rawgeti(L, RENAMES, (lua_Integer)i + 1) == LUA_TTABLE; i++) {
		renames[i].type = take_text(L, lua_rawgeti(L, -1, 1), true);
		renames[i].field = take_text(L, lua_rawgeti(L, -1, 2), false);
		renames[i].to = take_text(L, ozl_get(L, -1, "to"), false);
		seen += lua_rawlen(L, -1) > 2;
		lua_pop(L, 1);
	}
	if (seen != count || lua_touserdata(L, -1) != renames)
		ozl_raise(L, "option 'renames' must be a list like { { 'monster', to = 'beast' }, { 'hero', 'hp', to = 'health' } }");
	renames[count].type = NULL;
	lua_replace(L, RENAMES);
	return renames;
}

/* Its upvalues are the state and the new zone. */
static int migrated(lua_State *L)
{
	const struct conversion *state = lua_touserdata(L, lua_upvalueindex(1));
	const struct lobject *object = luaL_testudata(L, 1, OBJECT_CLASS);
	lua_Integer handle = object ? (oz_handle)object->ref : luaL_optinteger(L, 1, 0);
	bool is_there;

	if (!state->migration)
		ozl_raise(L, "the load has ended");
	luaL_argcheck(L, object ? object->owner->zone == state->migration->old : handle == (oz_handle)handle, 1,
		      "not an object or a handle of the save");
	is_there = !object || oz_ref_handle(state->migration->old, object->ref);
	handle = is_there ? oz_migrated(state->migration, (oz_handle)handle) : 0;
	if (lua_isnumber(L, 1))
		lua_pushinteger(L, handle);
	else if (!handle || !ozl_push_object_at(L, lua_touserdata(L, lua_upvalueindex(2)), (oz_handle)handle))
		lua_pushnil(L);
	return 1;
}

static int lend_zone(lua_State *L)
{
	oz_lua_push_zone(L, lua_touserdata(L, 1));
	/* The hooks must not close it. */
	((struct lzone *)lua_touserdata(L, -1))->calls++;
	return 1;
}

/* Takes a hook and all from STATE to NEW_ZONE. */
static int run_hook(lua_State *L)
{
	const struct conversion *state = lua_touserdata(L, 2);

	if (ozl_get(L, 3, "migrated") == LUA_TNIL) {
		lua_pushvalue(L, 4);
		lua_setfield(L, 3, "old");
		lua_pushvalue(L, 5);
		lua_setfield(L, 3, "new");
		lua_pushvalue(L, 2);
		lua_pushvalue(L, 5);
		lua_pushcclosure(L, migrated, 2);
		lua_setfield(L, 3, "migrated");
	}
	lua_pushvalue(L, 1);
	if (state->old && (!ozl_push_object_at(L, lua_touserdata(L, 4), state->old) ||
			   !ozl_push_object_at(L, lua_touserdata(L, 5), state->object)))
		return 0;
	lua_pushvalue(L, 3);
	lua_call(L, state->old ? 3 : 1, 0);
	return 0;
}

/* After false, here and below, the error is on the stack. */
static bool lend(lua_State *L, int slot, struct oz_zone *zone)
{
	if (!lua_isnil(L, slot))
		return true;
	lua_pushcfunction(L, lend_zone);
	lua_pushlightuserdata(L, zone);
	if (lua_pcall(L, 1, 1, 0) != LUA_OK)
		return false;
	lua_replace(L, slot);
	return true;
}

static bool call_hook(struct conversion *state, int hook)
{
	lua_State *L = state->L;

	if (lua_isnil(L, hook))
		return true;
	if (!lend(L, OLD_ZONE, state->migration->old) || !lend(L, NEW_ZONE, state->migration->zone))
		return false;
	lua_pushcfunction(L, run_hook);
	lua_pushvalue(L, hook);
	for (int slot = STATE; slot <= NEW_ZONE; slot++)
		lua_pushvalue(L, slot);
	return lua_pcall(L, 1 + RESULT - STATE, 0, 0) == LUA_OK;
}

/* After the last hook, or one that fails, the library closes zones that scripts may still have. */
static int step(const struct oz_migration *migration, oz_handle old, oz_handle object, void *arg)
{
	struct conversion *state = arg;
	lua_State *L = state->L;

	*state = (struct conversion){ L, migration, old, object, false };
	state->has_error = !call_hook(state, old ? CONVERT : FINISH);
	state->migration = NULL;
	for (int slot = OLD_ZONE; slot <= NEW_ZONE && (!old || state->has_error); slot++) {
		lua_pushcfunction(L, ozl_zone_release);
		lua_pushvalue(L, slot);
		if (lua_isnil(L, slot))
			lua_pop(L, 2);
		else if (lua_pcall(L, 1, 0, 0) != LUA_OK)
			lua_pop(L, 1);
	}
	return state->has_error;
}

static int finish(const struct oz_migration *migration, void *arg)
{
	return step(migration, 0, 0, arg);
}

static void push_option(lua_State *L, const char *name, int type)
{
	if (lua_isnil(L, OPTIONS))
		lua_pushnil(L);
	else if (ozl_get(L, OPTIONS, name) != LUA_TNIL && lua_type(L, -1) != type)
		ozl_raise(L, "option '%s' must be a %s", name, type == LUA_TUSERDATA ? "zone" : lua_typename(L, type));
}

/* The first three arguments have been checked. */
int ozl_load_with(lua_State *L, const char *path, const char *name, unsigned int flags, uint64_t size)
{
	struct oz_load_options options = { .size = size };
	struct lzone *schema, *owner;
	struct conversion *state;
	struct lwait wait;

	luaL_checkstack(L, RESULT + LUA_MINSTACK, NULL);
	lua_settop(L, OPTIONS);
	push_option(L, "schema", LUA_TUSERDATA);
	push_option(L, "convert", LUA_TFUNCTION);
	push_option(L, "finish", LUA_TFUNCTION);
	push_option(L, "renames", LUA_TTABLE);
	lua_newtable(L);
	options.renames = check_renames(L);
	options.arg = state = lua_newuserdatauv(L, sizeof(*state), 0);
	*state = (struct conversion){ .L = L };
	lua_newtable(L);
	lua_settop(L, NEW_ZONE);
	if (!lua_isnil(L, CONVERT) || !lua_isnil(L, FINISH)) {
		options.convert = lua_isnil(L, CONVERT) ? NULL : step;
		options.finish = finish;
	}
	schema = lua_isnil(L, SCHEMA) ? NULL : luaL_checkudata(L, SCHEMA, ZONE_CLASS);
	options.schema = schema ? ozl_open_zone(L, schema) : NULL;
	owner = ozl_new_zone(L);

	ozl_wait_begin(L, &wait);
	if (schema)
		schema->calls++;
	ozl_attach(L, owner, oz_load_with(path, name, flags, &options));
	if (schema)
		schema->calls--;
	ozl_wait_end(L, &wait);
	if (state->has_error)
		return lua_error(L);
	return owner->zone ? 1 : ozl_fail(L);
}
