// SPDX-License-Identifier: MIT
/*
 * Reading and writing fields, elements and variables. What has values inside it reads as a
 * part: a value that holds its slot, so that "monster.bag[2] = key" reaches the zone.
 */
#include "binding.h"

/* Fixed sizes make each copy one load or store, which other processes see whole. */
static inline void copy_value(void *to, const void *from, uint32_t size)
{
	if (size == 4)
		memcpy(to, from, 4);
	else if (size == 8)
		memcpy(to, from, 8);
	else if (size == 1)
		memcpy(to, from, 1);
	else if (size == 2)
		memcpy(to, from, 2);
	else
		memcpy(to, from, sizeof(struct oz_vec3));
}

void *ozl_address(lua_State *L, const struct slot *slot)
{
	struct oz_zone *zone = ozl_open_zone(L, slot->owner);
	void *address;

	if (slot->place)
		return ozl_place_address(L, slot);
	if (slot->is_replaced)
		ozl_raise_at(L, slot, "is gone: it has been replaced; read it again");
	if (!oz_ref_handle(zone, slot->ref))
		ozl_raise_at(L, slot, "is gone: %s",
			     errno == ESTALE ? "its object has been freed" : oz_last_error());
	address = oz_ptr(zone, slot->at);
	if (!address)
		ozl_raise_last(L);
	return address;
}

/* In a transaction, this records what @slot holds now. */
void *ozl_address_to_write(lua_State *L, const struct slot *slot)
{
	void *address = ozl_address(L, slot);
	struct oz_tx *tx = oz_tx_current(slot->owner->zone);
	uint32_t size = slot->field->size * (ozl_is_array(slot) ? slot->field->count : 1);

	if (!tx)
		return address;
	for (const struct llock *lock = slot->owner->lock; lock && !slot->place; lock = lock->outer) {
		if (lock->at < slot->at + size && slot->at < lock->at + sizeof(struct oz_txlock))
			ozl_raise_at(L, slot, "cannot be assigned, as that would overwrite this transaction's lock");
	}
	ozl_check_call(L, slot, !oz_tx_touch(tx, address, size));
	return address;
}

/* For a @slot that has a place, what it has been read from is at index 1. */
void *ozl_new_part(lua_State *L, const struct slot *slot, size_t size)
{
	struct slot *part = ozl_new_value(L, slot->owner, size, size > sizeof(*slot) || slot->place ? PART_COPY : 1,
					  PART_CLASS);

	*part = *slot;
	if (slot->place) {
		lua_pushvalue(L, 1);
		lua_setiuservalue(L, -2, PART_OUTER);
	}
	return part;
}

/* The part at the positive @index, or NULL. One that has been replaced turns into its copy. */
const struct slot *ozl_test_part(lua_State *L, int index)
{
	const struct slot *part = luaL_testudata(L, index, PART_CLASS);

	if (!part || !part->is_replaced)
		return part;
	if (lua_getiuservalue(L, index, PART_COPY) != LUA_TTABLE)
		ozl_raise_at(L, part, "is gone: it was damaged, and has been replaced");
	lua_replace(L, index);
	return NULL;
}

/* Whether it is assigned as a table, which is then filled in where it lies. */
static bool is_whole(const struct slot *slot)
{
	return slot->field->kind > OZ_TEXT || (slot->field->kind == OZ_TEXT && ozl_is_array(slot));
}

void ozl_read(lua_State *L, const struct slot *slot)
{
	const struct oz_field *field = slot->field;
	const char *bytes = ozl_address(L, slot);
	union oz_value value;
	size_t length;

	if (is_whole(slot)) {
		ozl_push_held(L, slot);
	} else if (ozl_is_array(slot) || field->kind == OZ_VEC3) {
		ozl_new_part(L, slot, sizeof(*slot));
	} else if (field->kind == OZ_TEXT) {
		bytes = oz_text_get(slot->owner->zone, (const struct oz_text *)bytes, &length);
		ozl_check_call(L, slot, bytes);
		lua_pushlstring(L, bytes, length);
	} else if (field->kind == OZ_STRING) {
		lua_pushlstring(L, bytes, strnlen(bytes, field->size));
	} else {
		copy_value(&value, bytes, field->size);
		ozl_push_value(L, slot->owner, field->kind, &value);
	}
}

/* The element that the value at @index picks. */
struct slot ozl_element(lua_State *L, struct slot array, int index)
{
	lua_Integer number = lua_type(L, index) == LUA_TNUMBER ? lua_tointeger(L, index) : 0;

	if (!ozl_is_array(&array))
		ozl_raise_at(L, &array, "is not an array");
	if (number < 1 || number > array.field->count)
		ozl_raise_at(L, &array, "has elements 1 to %u, and no %s", array.field->count,
			     lua_isstring(L, index) ? lua_tostring(L, index) : luaL_typename(L, index));
	return ozl_nth(array, (uint32_t)number);
}

/* It writes @bytes only once the value is known to fit. */
static inline void encode_one(lua_State *L, const struct slot *slot, int index, void *bytes)
{
	const struct oz_field *field = slot->field;
	union oz_value value = ozl_check_value(L, slot, field->kind, index);

	if (field->kind != OZ_STRING)
		return copy_value(bytes ?: ozl_address_to_write(L, slot), &value, field->size);

	/* C code may count on the NUL. */
	if (strlen(value.string) >= field->size)
		ozl_raise_at(L, slot, "holds at most %u bytes, not %zu", field->size - 1,
			     strlen(value.string));
	strncpy(bytes ?: ozl_address_to_write(L, slot), value.string, field->size);
}

/* Elements that a table leaves out become zeros. */
static void encode_array(lua_State *L, const struct slot *slot, int index, char *bytes)
{
	const struct slot *part = luaL_testudata(L, index, PART_CLASS);
	const struct oz_field *field = slot->field;

	if (part && part->owner == slot->owner && ozl_is_array(part) && part->field->kind == field->kind &&
	    part->field->size == field->size && part->field->count == field->count)
		return (void)memcpy(bytes, ozl_address(L, part), (size_t)field->count * field->size);
	if (!lua_istable(L, index))
		ozl_raise_at(L, slot, "takes a table, or an array like itself, not %s",
			     luaL_typename(L, index));

	memset(bytes, 0, (size_t)field->count * field->size);
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
		struct slot element = ozl_element(L, *slot, -2);

		encode_one(L, &element, lua_gettop(L), bytes + (element.at - slot->at));
	}
}

/* Convert the value at the positive @index into private memory. */
void ozl_encode(lua_State *L, const struct slot *slot, int index, void *bytes)
{
	if (ozl_is_array(slot))
		encode_array(L, slot, index, bytes);
	else
		encode_one(L, slot, index, bytes);
}

void ozl_check_writable(lua_State *L, const struct slot *slot)
{
	if (slot->owner->is_readonly)
		ozl_raise_at(L, slot, "cannot change: the zone was opened read-only");
}

static void write_text(lua_State *L, const struct slot *slot, int index)
{
	const char *text;
	size_t length;

	if (lua_type(L, index) != LUA_TSTRING)
		ozl_raise_at(L, slot, "takes a string, not %s", luaL_typename(L, index));
	text = lua_tolstring(L, index, &length);
	ozl_check_call(L, slot, !oz_text_set(slot->owner->zone, ozl_address(L, slot), text, length));
}

void ozl_write(lua_State *L, const struct slot *slot, int index)
{
	size_t size = (size_t)slot->field->count * slot->field->size;
	void *copy;

	ozl_check_writable(L, slot);
	if (is_whole(slot))
		return ozl_replace(L, slot, index, ozl_write_whole);
	if (slot->field->kind == OZ_TEXT)
		return write_text(L, slot, index);
	if (!ozl_is_array(slot))
		return encode_one(L, slot, index, NULL);

	/* All of it or none. */
	copy = lua_newuserdatauv(L, size, 0);
	encode_array(L, slot, index, copy);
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

static int zone_handle(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	struct slot slot;

	lua_settop(L, 4);
	if (lua_isnil(L, 3)) {
		slot.at = (oz_handle)ozl_check_object(L, 2, owner)->ref;
	} else {
		slot = ozl_check_field(L, 2, owner);
		if (!lua_isnil(L, 4))
			slot = ozl_element(L, slot, 4);
	}
	lua_pushinteger(L, slot.at);
	return 1;
}

static int zone_copy(lua_State *L)
{
	ozl_check_zone(L);
	luaL_checkany(L, 2);
	ozl_push_plain(L, 2);
	return 1;
}

const luaL_Reg ozl_slot_methods[] = {
	{ "get", zone_get }, { "set", zone_set }, { "handle", zone_handle }, { "copy", zone_copy }, { NULL, NULL },
};
