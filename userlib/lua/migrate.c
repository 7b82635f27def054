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

/* Take the entry on top, and return how many it makes. */
static size_t take_entry(lua_State *L, struct oz_rename *entries)
{
	static const char advice[] = "a rename is like { 'monster', to = 'beast' } or { 'hero', 'hp', to = 'health' }";
	int entry = lua_gettop(L);
	bool has_no_handles;
	const char *swap;

	if (!lua_istable(L, entry))
		ozl_raise(L, "option 'renames' must be a list: %s", advice);
	ozl_check_keys(L, entry, 3, (const char *const[]){ "to", "swap", "handles", NULL }, advice);
	has_no_handles = ozl_get(L, entry, "handles") == LUA_TBOOLEAN && !lua_toboolean(L, -1);
	if (!has_no_handles && !lua_isnil(L, -1))
		ozl_raise(L, "'handles' can only be false");
	entries->type = take_text(L, lua_rawgeti(L, entry, 1), !has_no_handles) ?: "";
	entries->field = take_text(L, lua_rawgeti(L, entry, 2), false);
	entries->to = take_text(L, ozl_get(L, entry, "to"), false) ?: take_text(L, lua_rawgeti(L, entry, 3), false);
	swap = take_text(L, ozl_get(L, entry, "swap"), false);
	lua_settop(L, entry - 1);

	if (has_no_handles ? entries->field || entries->to || swap : entries->to && swap)
		ozl_raise(L, "an entry does one thing: %s", advice);
	if (has_no_handles)
		*entries = (struct oz_rename)OZ_NO_HANDLES(entries->type);
	else if (swap && entries->field)
		memcpy(entries, (struct oz_rename[]){ OZ_SWAP(entries->type, entries->field, swap) }, 3 * sizeof(*entries));
	else if (swap)
		memcpy(entries, (struct oz_rename[]){ OZ_SWAP_TYPES(entries->type, swap) }, 3 * sizeof(*entries));
	return swap ? 3 : 1;
}

/* This replaces the table at RENAMES with the array. */
static const struct oz_rename *check_renames(lua_State *L)
{
	size_t count = lua_istable(L, RENAMES) ? ozl_count_keys(L, RENAMES) : 0, made = 0;
	struct oz_rename *renames;

	if (lua_isnil(L, RENAMES))
		return NULL;
	renames = lua_newuserdatauv(L, (3 * count + 1) * sizeof(*renames), 0);
	for (size_t i = 0; i < count; i++) {
		lua_rawgeti(L, RENAMES, (lua_Integer)i + 1);
		made += take_entry(L, renames + made);
	}
	renames[made].type = NULL;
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
		ozl_push_handle(L, lua_touserdata(L, lua_upvalueindex(2)), (oz_handle)handle);
	else if (!handle || !ozl_push_object_at(L, lua_touserdata(L, lua_upvalueindex(2)), (oz_handle)handle))
		lua_pushnil(L);
	return 1;
}

/* Both zones then have the defaults that scripts have given the one at @schema. */
static void share_defaults(lua_State *L, int schema, int zone)
{
	lua_getiuservalue(L, schema, ZONE_DEFAULTS);
	lua_setiuservalue(L, zone, ZONE_DEFAULTS);
}

/* Takes a client and the schema. */
static int lend_zone(lua_State *L)
{
	oz_lua_push_zone(L, lua_touserdata(L, 1));
	/* The hooks must not close it. */
	((struct lzone *)lua_touserdata(L, -1))->calls++;
	share_defaults(L, 2, lua_gettop(L));
	return 1;
}

/* The @object is at index 3, and its type's defaults are at index 5. */
static void give_defaults_to(lua_State *L, const struct lobject *object, bool members_of_unions)
{
	for (uint32_t i = 0; i < object->type->field_count; i++) {
		const struct oz_field *field = &object->type->fields[i];

		if (!!field->choice == members_of_unions && ozl_get(L, 5, field->name) != LUA_TNIL &&
		    oz_field_is_selected(field, oz_ptr(object->owner->zone, (oz_handle)object->ref)))
			lua_setfield(L, 3, field->name);
		lua_settop(L, 5);
	}
}

/* Takes the new zone and the handle of an object that is to get its type's own defaults. */
static int give_defaults(lua_State *L)
{
	struct lzone *owner = lua_touserdata(L, 1);
	const struct lobject *object;

	if (!ozl_push_object_at(L, owner, (oz_handle)lua_tointeger(L, 2)))
		ozl_raise_last(L);
	object = lua_touserdata(L, -1);
	ozl_push_table(L, owner, ZONE_DEFAULTS);
	if (ozl_get(L, -1, object->type->name) == LUA_TNIL)
		ozl_raise(L, "only another client knows the defaults of type '%s': define it in the schema, or load with defaults = false", object->type->name);
	/* The members of unions come last, once their tags are set. */
	give_defaults_to(L, object, false);
	give_defaults_to(L, object, true);
	return 0;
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
	lua_pushlightuserdata(L, zone);
	lua_pushvalue(L, SCHEMA);
	if (ozl_try(L, lend_zone, 2, 1) != LUA_OK)
		return false;
	lua_replace(L, slot);
	return true;
}

static bool call_hook(struct conversion *state, int hook)
{
	lua_State *L = state->L;

	if (!lend(L, OLD_ZONE, state->migration->old) || !lend(L, NEW_ZONE, state->migration->zone))
		return false;
	lua_pushvalue(L, hook);
	for (int slot = STATE; slot <= NEW_ZONE; slot++)
		lua_pushvalue(L, slot);
	return ozl_try(L, run_hook, 1 + RESULT - STATE, 0) == LUA_OK;
}

static int step(const struct oz_migration *migration, oz_handle old, oz_handle object, void *arg)
{
	struct conversion *state = arg;

	*state = (struct conversion){ state->L, migration, old, object, false };
	state->has_error = !call_hook(state, old ? CONVERT : FINISH);
	state->migration = NULL;
	return state->has_error;
}

static int finish(const struct oz_migration *migration, void *arg)
{
	return step(migration, 0, 0, arg);
}

/* A zone that proves too small is made again, so that is no error of the script's. */
static int defaults(const struct oz_migration *migration, oz_handle object, void *arg)
{
	struct conversion *state = arg;
	lua_State *L = state->L;

	if (lend(L, NEW_ZONE, migration->zone)) {
		lua_pushvalue(L, NEW_ZONE);
		lua_pushinteger(L, object);
		errno = 0;
		if (ozl_try(L, give_defaults, 2, 0) == LUA_OK)
			return 0;
	}
	oz_link_fail(errno == ENOSPC ? ENOSPC : EPROTOTYPE, lua_tostring(L, -1) ?: "it has raised an error");
	lua_pop(L, 1);
	return -1;
}

/* The library is about to close zones that scripts may still have. */
static void release_zones(void *arg)
{
	lua_State *L = ((struct conversion *)arg)->L;

	for (int slot = OLD_ZONE; slot <= NEW_ZONE; slot++) {
		if (lua_isnil(L, slot))
			continue;
		lua_pushvalue(L, slot);
		if (ozl_try(L, ozl_zone_release, 1, 0) != LUA_OK)
			lua_pop(L, 1);
		lua_pushnil(L);
		lua_replace(L, slot);
	}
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
	options.convert = lua_isnil(L, CONVERT) ? NULL : step;
	options.finish = lua_isnil(L, FINISH) ? NULL : finish;
	push_option(L, "defaults", LUA_TBOOLEAN);
	if (lua_isnil(L, -1) || lua_toboolean(L, -1))
		options.defaults = defaults;
	else
		options.flags = OZ_WITHOUT_DEFAULTS;
	lua_pop(L, 1);
	options.end = release_zones;
	schema = lua_isnil(L, SCHEMA) ? NULL : luaL_checkudata(L, SCHEMA, ZONE_CLASS);
	options.schema = schema ? ozl_open_zone(L, schema) : NULL;
	owner = ozl_new_zone(L, false);
	if (schema)
		share_defaults(L, SCHEMA, RESULT);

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
