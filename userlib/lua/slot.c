// SPDX-License-Identifier: MIT
/*
 * Finding a slot's bytes. Elements move, so an element's slot has a place, which is its container's
 * slot and its key, and its address is found anew at each use.
 */
#include "binding.h"

/* A u64 from 2^63 up is negative in Lua, as for string.pack(). */
const lua_Integer ozl_ranges[][2] = {
	[OZ_I8] = { INT8_MIN, INT8_MAX },	[OZ_U8] = { 0, UINT8_MAX },
	[OZ_I16] = { INT16_MIN, INT16_MAX },	[OZ_U16] = { 0, UINT16_MAX },
	[OZ_I32] = { INT32_MIN, INT32_MAX },	[OZ_U32] = { 0, UINT32_MAX },
	[OZ_I64] = { INT64_MIN, INT64_MAX },	[OZ_U64] = { INT64_MIN, INT64_MAX },
};

bool ozl_fits(uint32_t kind, lua_Integer value)
{
	return value >= ozl_ranges[kind][0] && value <= ozl_ranges[kind][1];
}

/* Whether @slot, or something that it has been read from, has been replaced. */
bool ozl_is_detached(const struct slot *slot)
{
	for (; slot->place; slot = slot->place->container) {
		if (slot->is_replaced || slot->place->is_replaced)
			return true;
	}
	return slot->is_replaced;
}

/* For a place whose key is still to be set. */
struct slot ozl_element_slot(const struct slot *container, struct place *place)
{
	uint32_t kind = OZ_KIND_ELEMENT(container->field->kind);

	*place = (struct place){
		.container = container,
		.field = { container->field->name, kind, 0, (uint32_t)oz_kind_size(container->owner->zone, kind), 0, { 0 } },
	};
	return (struct slot){ container->owner, container->noun, &place->field, 0, container->ref, 0, place, false };
}

/* Whether the value at @index is a key that the container could have. A string stays Lua's. */
bool ozl_set_key(lua_State *L, struct place *place, int index)
{
	uint32_t kind = ozl_is_list(place->container) ? OZ_I64 : OZ_KIND_KEY(place->container->field->kind);
	int is_whole = false;

	if (kind == OZ_TEXT) {
		place->text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &place->key_size) : NULL;
		return place->text;
	}
	if (lua_type(L, index) == LUA_TNUMBER)
		place->number = lua_tointegerx(L, index, &is_whole);
	/* Little-endian, so the number's first bytes are the narrower key. */
	place->key_size = (size_t)oz_kind_size(place->container->owner->zone, kind);
	return is_whole && ozl_fits(kind, place->number);
}

void ozl_check_key(lua_State *L, struct place *place, int index)
{
	const struct slot *container = place->container;
	/* Making text of a number changes its type. */
	const char *type = luaL_typename(L, index);

	if (ozl_set_key(L, place, index))
		return;
	ozl_raise_at(L, container, "takes keys of kind %s, not the %s %s",
		     ozl_is_list(container) ? "integer" : oz_kind_name(OZ_KIND_KEY(container->field->kind)),
		     type, lua_isstring(L, index) ? lua_tostring(L, index) : "given");
}

void ozl_check_call(lua_State *L, const struct slot *container, bool worked)
{
	if (!worked)
		ozl_raise_at(L, container, "fails: %s", oz_last_error());
}

static char *list_items(lua_State *L, const struct place *place, size_t *count)
{
	char *items = oz_list_get(place->container->owner->zone, ozl_address(L, place->container), place->field.size, count);

	ozl_check_call(L, place->container, items);
	return items;
}

/* The element's address, or NULL if the container has no such key. */
void *ozl_find(lua_State *L, const struct place *place)
{
	const struct slot *container = place->container;
	struct oz_map_entry entry;
	size_t count;
	char *items;
	int ret;

	if (ozl_is_list(container)) {
		items = list_items(L, place, &count);
		return (lua_Unsigned)place->number - 1 < count ? items + (place->number - 1) * place->field.size : NULL;
	}
	ret = oz_map_get(container->owner->zone, ozl_address(L, container), ozl_key_of(place), place->key_size, &entry);
	ozl_check_call(L, container, ret >= 0);
	if (ret && entry.value_size != place->field.size)
		ozl_raise_at(L, container, "is damaged: its storage has another kind");
	return ret ? entry.value : NULL;
}

static void *place_address(lua_State *L, const struct slot *slot)
{
	char *element = ozl_is_detached(slot) ? NULL : ozl_find(L, slot->place);

	if (!element)
		ozl_raise_at(L, slot, "is gone: what held it has been moved, replaced or removed; read it again");
	return element + slot->at;
}

void *ozl_address(lua_State *L, const struct slot *slot)
{
	struct oz_zone *zone = ozl_open_zone(L, slot->owner);
	void *address;

	if (slot->place)
		return place_address(L, slot);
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

void ozl_check_writable(lua_State *L, const struct slot *slot)
{
	if (slot->owner->is_readonly)
		ozl_raise_at(L, slot, "cannot change: the zone was opened read-only");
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

/* The field of the struct in @outer that the value at @index names. */
struct slot ozl_member(lua_State *L, const struct slot *outer, int index)
{
	oz_type type = OZ_KIND_TYPE(outer->field->kind);
	struct slot member = *outer;

	index = lua_absindex(L, index);
	ozl_push_fields(L, outer->owner, type);
	lua_pushvalue(L, index);
	lua_rawget(L, -2);
	member.field = lua_touserdata(L, -1);
	if (!member.field)
		ozl_raise_no_field(L, oz_type_get(outer->owner->zone, type), index);
	lua_pop(L, 2);
	member.index = 0;
	member.at += member.field->offset;
	return member;
}

lua_Integer ozl_container_length(lua_State *L, const struct slot *container)
{
	struct place place;
	int64_t length;
	size_t count;

	if (ozl_is_list(container)) {
		ozl_element_slot(container, &place);
		list_items(L, &place, &count);
		return (lua_Integer)count;
	}
	length = oz_map_count(container->owner->zone, ozl_address(L, container));
	ozl_check_call(L, container, length >= 0);
	return length;
}

/* Make the element, from @value or zeros. */
void ozl_add_element(lua_State *L, const struct place *place, const void *value)
{
	struct oz_zone *zone = place->container->owner->zone;
	void *container = ozl_address(L, place->container);

	ozl_check_call(L, place->container,
		       ozl_is_list(place->container) ? oz_list_append(zone, container, value, place->field.size) :
		       oz_map_put(zone, container, ozl_key_of(place), place->key_size, value, place->field.size));
}
