// SPDX-License-Identifier: MIT
/*
 * Reading and writing fields, elements and variables. What has values inside it reads as a
 * part: a value that holds its slot, so that "monster.bag[2] = key" reaches the zone.
 */
#include "binding.h"

/* Whether it is assigned as a table, which is then filled in where it lies. */
static bool is_whole(const struct slot *slot)
{
	return slot->field->kind > OZ_TEXT || (slot->field->kind == OZ_TEXT && ozl_is_array(slot));
}

void ozl_read(lua_State *L, const struct slot *slot)
{
	if (!is_whole(slot) && !ozl_is_array(slot) && slot->field->kind != OZ_VEC3)
		return ozl_read_one(L, slot);
	ozl_address(L, slot);
	if (is_whole(slot))
		ozl_push_held(L, slot);
	else
		ozl_new_part(L, slot, sizeof(*slot));
}

void ozl_write(lua_State *L, const struct slot *slot, int index)
{
	size_t size = (size_t)slot->field->count * slot->field->size;
	void *copy;

	if (!is_whole(slot) && !ozl_is_array(slot))
		return ozl_write_one(L, slot, index);
	ozl_check_writable(L, slot);
	if (is_whole(slot))
		return ozl_replace(L, slot, index, ozl_write_whole);

	/* All of it or none. */
	copy = lua_newuserdatauv(L, size, 0);
	ozl_encode(L, slot, index, copy);
	memcpy(ozl_address_to_write(L, slot), copy, size);
}

/* The field or element of @type that starts at @slot's handle. */
static bool find_field(const struct oz_type_info *type, struct slot *slot)
{
	uint32_t offset = slot->at - (oz_handle)slot->ref;

	for (; type; type = type->parent ? oz_type_get(slot->owner->zone, type->parent) : NULL) {
		for (uint32_t i = 0; i < type->field_count; i++) {
			const struct oz_field *field = &type->fields[i];
			uint32_t into = offset - field->offset;

			if (offset < field->offset || into % field->size ||
			    into / field->size >= (field->count ?: 1))
				continue;
			slot->field = field;
			slot->index = field->count ? into / field->size + 1 : 0;
			return true;
		}
	}
	return false;
}

/* A first field's handle reads as its object, so that is taken too. */
static struct slot check_slot(lua_State *L)
{
	struct slot slot = { .owner = ozl_check_zone(L), .noun = "field" };
	const struct lobject *object = lua_isuserdata(L, 2) ? ozl_check_object(L, 2, slot.owner) : NULL;
	lua_Integer handle = object ? (oz_handle)object->ref : luaL_checkinteger(L, 2);
	struct oz_block_info block;

	slot.at = (oz_handle)handle;
	if (!object && slot.at == handle && !oz_block_at(slot.owner->zone, slot.at, &block) &&
	    ozl_push_object_at(L, slot.owner, block.object))
		object = lua_touserdata(L, -1);
	slot.ref = object ? object->ref : 0;
	if (!object || !find_field(object->type, &slot))
		ozl_raise(L, "no field of a live object starts at handle %#llx", handle);
	return slot;
}

static int zone_get(lua_State *L)
{
	struct slot slot = check_slot(L);

	ozl_read(L, &slot);
	return 1;
}

static int zone_set(lua_State *L)
{
	struct slot slot;

	luaL_checkany(L, 3);
	slot = check_slot(L);
	ozl_write(L, &slot, 3);
	return 0;
}

static int zone_copy(lua_State *L)
{
	ozl_check_zone(L);
	luaL_checkany(L, 2);
	ozl_push_plain(L, 2);
	return 1;
}

const luaL_Reg ozl_access_methods[] = {
	{ "get", zone_get }, { "set", zone_set }, { "copy", zone_copy }, { NULL, NULL },
};
