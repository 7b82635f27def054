// SPDX-License-Identifier: MIT
/*
 * A value knows its object by a ref. After a restore, that ref may stand for an object of another type;
 * and a replay gives out again the refs that it has ended. So such values are given a ref that no
 * object will have. All others come and go with their objects, as in an undo and a redo.
 */
#include "binding.h"

/* A serial that is two billion away. */
#define ENDED ((oz_ref)1 << 63)

static bool has_ended(struct oz_zone *zone, oz_ref ref, oz_type type, bool was_replay)
{
	if (!oz_ref_handle(zone, ref))
		return was_replay;
	return ozl_type_of(zone, (oz_handle)ref) != type;
}

/* Their entries stay, so that a list of freed objects has the very values that a script holds. */
static void end_objects(lua_State *L, struct lzone *owner, bool was_replay)
{
	ozl_push_table(L, owner, ZONE_VALUES);
	for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
		struct lobject *object = lua_touserdata(L, -1);
		oz_ref ref = ozl_to_bits(L, -2);

		/* A symbol's key has no handle. */
		if ((oz_handle)ref && has_ended(owner->zone, ref, object->type_id, was_replay))
			object->ref = ref ^ ENDED;
	}
	lua_pop(L, 1);
}

/* An inner part is reached through its outer one. */
static void end_parts(lua_State *L, struct lzone *owner, bool was_replay)
{
	ozl_push_table(L, owner, ZONE_HELD);
	for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
		struct slot *part = lua_touserdata(L, -1);

		if (part->outer || !has_ended(owner->zone, part->ref, part->object_type, was_replay))
			continue;
		part->ref ^= ENDED;
		lua_pushvalue(L, -2);
		lua_pushnil(L);
		lua_rawset(L, -5);
	}
	lua_pop(L, 1);
}

/* This makes no Lua value, and so runs no finalizer. */
void ozl_note_restores(lua_State *L, struct lzone *owner)
{
	uint32_t restores = oz_restore_count(owner->zone, 0), replays = oz_restore_count(owner->zone, OZ_REPLAY);

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	end_objects(L, owner, replays != owner->replays);
	end_parts(L, owner, replays != owner->replays);
	owner->restores = restores;
	owner->replays = replays;
}

/* 0 also for an object that a raw ioctl or a stray write gave a type that does not suit it. */
oz_type ozl_type_of(struct oz_zone *zone, oz_handle object)
{
	int32_t id = oz_type_of(zone, object);
	const struct oz_type_info *type = id > 0 && id <= OZ_TYPE_MAX ? oz_type_get(zone, (oz_type)id) : NULL;

	return type && type->size <= oz_size_of(zone, object) ? (oz_type)id : 0;
}
