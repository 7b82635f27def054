// SPDX-License-Identifier: MIT
/*
 * Reading and writing fields, elements and variables. What has values inside it reads as a
 * part: a value that holds its slot, so that "monster.bag[2] = key" reaches the zone.
 */
#include "binding.h"

/* Push what @slot has at @cursor. */
void ozl_push_found(lua_State *L, const struct slot *slot, const struct oz_cursor *cursor)
{
	int role = ozl_role(&slot->value);
	struct oz_cursor value = ozl_like(slot->value, cursor->address);

	if (role == OZ_ROLE_OPTIONAL) {
		struct slot inner = ozl_unwrap(slot);

		return oz_cursor_unwrap(&value, &value) ? ozl_push_found(L, &inner, &value) : lua_pushnil(L);
	}
	if (value.kind != OZ_VEC3 && role != OZ_ROLE_FLAGS && ozl_push_one(L, slot, &value))
		return;
	ozl_push_held(L, slot);
}

void ozl_read(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor;

	if (slot->field && slot->field->choice && !ozl_is_selected(L, slot))
		return lua_pushnil(L);
	cursor = ozl_cursor(L, slot);
	ozl_push_found(L, slot, &cursor);
}

/* An array takes all of it or none. */
static void write_flat(lua_State *L, const struct slot *slot, int index)
{
	const struct slot *part = ozl_test_part(L, index);
	struct oz_cursor cursor, copy;

	if (part ? part->owner != slot->owner || part->value.detail != slot->value.detail :
		   lua_istable(L, index) && (ozl_is_copy(L, index) || oz_cursor_length(&slot->value) != slot->value.count))
		return ozl_write_whole(L, slot, index);
	copy = ozl_like(slot->value, lua_newuserdatauv(L, ozl_size(&slot->value), 0));
	ozl_encode(L, slot, index, &copy);
	cursor = ozl_cursor_to_write(L, slot);
	ozl_check_call(L, slot, !oz_cursor_swap(&cursor, &copy));
}

void ozl_write(lua_State *L, const struct slot *slot, int index)
{
	int role = ozl_role(&slot->value);

	if (slot->field && slot->field->choice)
		ozl_check_selected(L, slot);
	if (ozl_form(slot) < OZ_FORM_VEC3 && role != OZ_ROLE_FLAGS)
		return ozl_write_one(L, slot, index);
	ozl_check_writable(L, slot);
	if (role >= OZ_ROLE_MUTEX)
		ozl_raise_at(L, slot, "is a lock, and cannot be assigned");
	ozl_resolve(L, slot, index);
	if (ozl_form(slot) < OZ_FORM_STRUCT)
		ozl_replace(L, slot, index, ozl_write_one);
	else
		ozl_replace(L, slot, index, ozl_is_flat(slot->value.kind) ? write_flat : ozl_write_whole);
}

/* The field of @object that starts at @handle, or the array and the @number of such an element. */
static bool find_field(const struct lobject *object, oz_handle handle, struct slot *slot,
		       lua_Integer *number)
{
	const void *address = oz_ptr(object->owner->zone, handle);
	struct oz_cursor whole;
	struct oz_part part;

	if (oz_cursor_open(object->owner->zone, (oz_handle)object->ref, &whole) || whole.count ||
	    oz_cursor_seek(&whole, address, &part) <= 0)
		return false;
	*slot = ozl_slot(object->owner, object->ref, whole.address,
			 oz_type_field(whole.zone, OZ_KIND_TYPE(whole.kind), part.key.as.bytes));
	if (slot->value.count && oz_cursor_seek(&slot->value, address, &part) <= 0)
		return false;
	*number = slot->value.count ? part.key.as.integer + 1 : 0;
	return part.value.address == address;
}

/* A first field's handle reads as its object, so that is taken too. */
static struct slot check_slot(lua_State *L, lua_Integer *number)
{
	struct lzone *owner = ozl_check_zone(L);
	const struct lobject *object = lua_isuserdata(L, 2) ? ozl_check_object(L, 2, owner) : NULL;
	lua_Integer handle = object ? (oz_handle)object->ref : luaL_checkinteger(L, 2);
	struct oz_block_info block;
	struct slot slot;

	if (!object && handle == (oz_handle)handle &&
	    !oz_block_at(owner->zone, (oz_handle)handle, &block) &&
	    ozl_push_object_at(L, owner, block.object))
		object = lua_touserdata(L, -1);
	if (!object || !find_field(object, (oz_handle)handle, &slot, number))
		ozl_raise(L, "no field of a live object starts at handle %#llx", handle);
	return slot;
}

static int zone_get(lua_State *L)
{
	lua_Integer number;
	struct slot slot = check_slot(L, &number);

	ozl_read(L, &slot);
	if (number)
		lua_geti(L, -1, number);
	return 1;
}

static int zone_set(lua_State *L)
{
	lua_Integer number;
	struct slot slot;

	luaL_checkany(L, 3);
	slot = check_slot(L, &number);
	if (number) {
		ozl_read(L, &slot);
		lua_pushvalue(L, 3);
		lua_seti(L, -2, number);
	} else {
		ozl_write(L, &slot, 3);
	}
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
