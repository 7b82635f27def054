// SPDX-License-Identifier: MIT
/* Names of objects. */
#include <objzone/name.h>

#include "binding.h"

static const char *check_name(lua_State *L)
{
	return ozl_check_text(L, 2, "an object's name");
}

/*
 * The library gives a handle, whose object may be freed and replaced before it has
 * become a ref. If the name still has that handle afterwards, the ref is right or stale.
 */
static int return_named(lua_State *L, struct lzone *owner, oz_handle object)
{
	while (object) {
		oz_ref ref = oz_ref_of(owner->zone, object);

		object = oz_name_find(owner->zone, lua_tostring(L, 2));
		if (ref && object == (oz_handle)ref) {
			ozl_push_object(L, owner, ref);
			return 1;
		}
	}
	return ozl_fail(L);
}

static int zone_publish(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = check_name(L);

	return ozl_result(L, oz_name_publish(owner->zone, name,
					     (oz_handle)ozl_check_object(L, 3, owner)->ref));
}

static int zone_unpublish(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;

	return ozl_result(L, oz_name_remove(zone, check_name(L)));
}

static int zone_find(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);

	return return_named(L, owner, oz_name_find(owner->zone, check_name(L)));
}

static int zone_wait(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = check_name(L);
	int timeout_ms = ozl_opt_timeout(L, 3);
	struct lwait wait;
	oz_handle object;

	ozl_wait_begin(L, &wait);
	object = oz_name_wait(owner->zone, name, timeout_ms);
	ozl_wait_end(L, &wait);
	return return_named(L, owner, object);
}

struct creation {
	lua_State *L;
	struct contents contents;
	bool has_error;
};

static int fill(void *object, void *arg)
{
	struct creation *creation = arg;

	creation->has_error = !ozl_put_contents(creation->L, &creation->contents, object);
	return -creation->has_error;
}

static int zone_find_or_create(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = check_name(L);
	oz_type type = ozl_check_type(L, 3, owner);
	struct creation creation = { L, ozl_check_contents(L, 4, owner, type), false };
	oz_handle object = oz_name_find_or_create(owner->zone, name, type, 0, fill, &creation);

	if (creation.has_error)
		return lua_error(L);
	if (!object)
		ozl_raise_last(L);
	return return_named(L, owner, object);
}

/* The zone is at index 1, and the table on top. */
static int list_name(const char *name, oz_handle object, void *arg)
{
	lua_State *L = arg;

	if (object && ozl_push_object_at(L, lua_touserdata(L, 1), object))
		lua_setfield(L, -2, name);
	return 0;
}

static int zone_names(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;

	lua_newtable(L);
	if (oz_name_foreach(zone, list_name, L))
		ozl_raise_last(L);
	return 1;
}

const luaL_Reg ozl_name_methods[] = {
	{ "publish", zone_publish }, { "unpublish", zone_unpublish }, { "find", zone_find },
	{ "wait", zone_wait }, { "find_or_create", zone_find_or_create }, { "names", zone_names },
	{ NULL, NULL },
};
