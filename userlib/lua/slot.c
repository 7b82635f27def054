// SPDX-License-Identifier: MIT
/*
 * Reading and writing fields, elements and variables. An array or a vector reads as a
 * part: a value that holds its slot, so that "monster.bag[2] = key" reaches the zone.
 */
#include "binding.h"

static bool is_array(const struct slot *slot)
{
	return slot->field->count && !slot->index;
}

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

	if (!oz_ref_handle(zone, slot->ref))
		ozl_raise_at(L, slot, "is gone: %s",
			     errno == ESTALE ? "its object has been freed" : oz_last_error());
	address = oz_ptr(zone, slot->at);
	if (!address)
		ozl_raise_last(L);
	return address;
}

void ozl_read(lua_State *L, const struct slot *slot)
{
	const struct oz_field *field = slot->field;
	const char *bytes = ozl_address(L, slot);
	union oz_value value;

	if (is_array(slot) || field->kind == OZ_VEC3) {
		*(struct slot *)ozl_new_value(L, slot->owner, sizeof(*slot), 1, PART_CLASS) = *slot;
	} else if (field->kind == OZ_STRING) {
		lua_pushlstring(L, bytes, strnlen(bytes, field->size));
	} else {
		copy_value(&value, bytes, field->size);
		ozl_push_value(L, slot->owner, field->kind, &value);
	}
}

static struct slot nth(struct slot array, uint32_t number)
{
	array.index = number;
	array.at += (number - 1) * array.field->size;
	return array;
}

/* The element that the value at @index picks. */
struct slot ozl_element(lua_State *L, struct slot array, int index)
{
	lua_Integer number = lua_type(L, index) == LUA_TNUMBER ? lua_tointeger(L, index) : 0;

	if (!is_array(&array))
		ozl_raise_at(L, &array, "is not an array");
	if (number < 1 || number > array.field->count)
		ozl_raise_at(L, &array, "has elements 1 to %u, and no %s", array.field->count,
			     lua_isstring(L, index) ? lua_tostring(L, index) : luaL_typename(L, index));
	return nth(array, (uint32_t)number);
}

/* It writes @bytes only once the value is known to fit. */
static inline void encode_one(lua_State *L, const struct slot *slot, int index, void *bytes)
{
	const struct oz_field *field = slot->field;
	union oz_value value = ozl_check_value(L, slot, field->kind, index);

	if (field->kind != OZ_STRING)
		return copy_value(bytes ?: ozl_address(L, slot), &value, field->size);

	/* C code may count on the NUL. */
	if (strlen(value.string) >= field->size)
		ozl_raise_at(L, slot, "holds at most %u bytes, not %zu", field->size - 1,
			     strlen(value.string));
	strncpy(bytes ?: ozl_address(L, slot), value.string, field->size);
}

/* Elements that a table leaves out become zeros. */
static void encode_array(lua_State *L, const struct slot *slot, int index, char *bytes)
{
	const struct slot *part = luaL_testudata(L, index, PART_CLASS);
	const struct oz_field *field = slot->field;

	if (part && part->owner == slot->owner && is_array(part) && part->field->kind == field->kind &&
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
	if (is_array(slot))
		encode_array(L, slot, index, bytes);
	else
		encode_one(L, slot, index, bytes);
}

static void check_writable(lua_State *L, const struct slot *slot)
{
	if (slot->owner->is_readonly)
		ozl_raise_at(L, slot, "cannot change: the zone was opened read-only");
}

void ozl_write(lua_State *L, const struct slot *slot, int index)
{
	size_t size = (size_t)slot->field->count * slot->field->size;
	void *copy;

	check_writable(L, slot);
	if (!is_array(slot))
		return encode_one(L, slot, index, NULL);

	/* All of it or none. */
	copy = lua_newuserdatauv(L, size, 0);
	encode_array(L, slot, index, copy);
	memcpy(ozl_address(L, slot), copy, size);
}

static const struct slot *check_part(lua_State *L)
{
	const struct slot *part = luaL_checkudata(L, 1, PART_CLASS);

	ozl_open_zone(L, part->owner);
	return part;
}

/* Where in @vector the key at index 2 is. */
static size_t axis_offset(lua_State *L, const struct slot *vector)
{
	const char *key = lua_type(L, 2) == LUA_TSTRING && lua_rawlen(L, 2) == 1 ? lua_tostring(L, 2) : "";

	if (*key < 'x' || *key > 'z')
		ozl_raise_at(L, vector, "is a vector, and has only x, y and z");
	return (size_t)(*key - 'x') * sizeof(float);
}

static int part_index(lua_State *L)
{
	const struct slot *part = check_part(L);
	struct slot element;
	float number;

	if (!is_array(part)) {
		memcpy(&number, (char *)ozl_address(L, part) + axis_offset(L, part), sizeof(number));
		lua_pushnumber(L, number);
		return 1;
	}
	/* ipairs() reads one past the end. */
	if (lua_isinteger(L, 2) && lua_tointeger(L, 2) == part->field->count + 1LL)
		return 0;
	element = ozl_element(L, *part, 2);
	ozl_read(L, &element);
	return 1;
}

static int part_newindex(lua_State *L)
{
	const struct slot *part = check_part(L);
	union oz_value value;
	struct slot element;

	if (is_array(part)) {
		element = ozl_element(L, *part, 2);
		ozl_write(L, &element, 3);
		return 0;
	}
	check_writable(L, part);
	value = ozl_check_value(L, part, OZ_FLOAT, 3);
	memcpy((char *)ozl_address(L, part) + axis_offset(L, part), &value, sizeof(float));
	return 0;
}

static int part_length(lua_State *L)
{
	const struct slot *part = check_part(L);

	if (!is_array(part))
		ozl_raise_at(L, part, "is a vector, and has no length");
	lua_pushinteger(L, part->field->count);
	return 1;
}

/* Unlike ipairs(), this goes on past an element that is nil. */
static int part_next(lua_State *L)
{
	const struct slot *part = check_part(L);
	lua_Integer done;

	if (!is_array(part)) {
		size_t axis = lua_isnoneornil(L, 2) ? 0 : axis_offset(L, part) / sizeof(float) + 1;

		if (axis == 3)
			return 0;
		lua_pushlstring(L, &"xyz"[axis], 1);
	} else {
		done = luaL_optinteger(L, 2, 0);
		if (done < 0 || done >= part->field->count)
			return 0;
		lua_pushinteger(L, done + 1);
	}
	lua_insert(L, 2);
	lua_settop(L, 2);
	return 1 + part_index(L);
}

static int part_pairs(lua_State *L)
{
	lua_pushcfunction(L, part_next);
	lua_pushvalue(L, 1);
	return 2;
}

const luaL_Reg ozl_part_metamethods[] = {
	{ "__index", part_index }, { "__newindex", part_newindex }, { "__len", part_length },
	{ "__pairs", part_pairs }, { NULL, NULL },
};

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

const luaL_Reg ozl_slot_methods[] = {
	{ "get", zone_get }, { "set", zone_set }, { "handle", zone_handle }, { NULL, NULL },
};
