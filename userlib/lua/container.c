// SPDX-License-Identifier: MIT
/*
 * Lists, maps and structs as parts. Elements move, so an element's slot has a place, which is its
 * container's slot and its key, and its address is found anew at each use.
 */
#include <stdio.h>

#include "binding.h"

static bool is_list(const struct slot *container)
{
	return OZ_KIND_BASE(container->field->kind) == OZ_LIST;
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
	uint32_t kind = is_list(place->container) ? OZ_I64 : OZ_KIND_KEY(place->container->field->kind);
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
		     is_list(container) ? "integer" : oz_kind_name(OZ_KIND_KEY(container->field->kind)),
		     type, lua_isstring(L, index) ? lua_tostring(L, index) : "given");
}

static const void *key_of(const struct place *place)
{
	return place->text ? (const void *)place->text : &place->number;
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
static void *find(lua_State *L, const struct place *place)
{
	const struct slot *container = place->container;
	struct oz_map_entry entry;
	size_t count;
	char *items;
	int ret;

	if (is_list(container)) {
		items = list_items(L, place, &count);
		return (lua_Unsigned)place->number - 1 < count ? items + (place->number - 1) * place->field.size : NULL;
	}
	ret = oz_map_get(container->owner->zone, ozl_address(L, container), key_of(place), place->key_size, &entry);
	ozl_check_call(L, container, ret >= 0);
	if (ret && entry.value_size != place->field.size)
		ozl_raise_at(L, container, "is damaged: its storage has another kind");
	return ret ? entry.value : NULL;
}

void *ozl_place_address(lua_State *L, const struct slot *slot)
{
	char *element = ozl_is_detached(slot) ? NULL : find(L, slot->place);

	if (!element)
		ozl_raise_at(L, slot, "is gone: what held it has been moved, replaced or removed; read it again");
	return element + slot->at;
}

lua_Integer ozl_container_length(lua_State *L, const struct slot *container)
{
	struct place place;
	int64_t length;
	size_t count;

	if (is_list(container)) {
		ozl_element_slot(container, &place);
		list_items(L, &place, &count);
		return (lua_Integer)count;
	}
	length = oz_map_count(container->owner->zone, ozl_address(L, container));
	ozl_check_call(L, container, length >= 0);
	return length;
}

/* Push the key after @position, and advance that. Pushes nothing at the end. */
bool ozl_container_next(lua_State *L, const struct slot *container, uint32_t *position)
{
	uint32_t kind = OZ_KIND_KEY(container->field->kind);
	struct oz_map_entry entry = { .position = *position };
	union oz_value key = { .u64 = 0 };
	int ret;

	if (is_list(container)) {
		if (*position >= ozl_container_length(L, container))
			return false;
		lua_pushinteger(L, ++*position);
		return true;
	}
	ret = oz_map_next(container->owner->zone, ozl_address(L, container), &entry);
	ozl_check_call(L, container, ret >= 0);
	if (!ret)
		return false;

	*position = entry.position;
	if (kind == OZ_TEXT) {
		lua_pushlstring(L, entry.key, entry.key_size);
	} else {
		memcpy(&key, entry.key, entry.key_size < sizeof(key.u64) ? entry.key_size : sizeof(key.u64));
		ozl_push_value(L, container->owner, kind, &key);
	}
	return true;
}

/* For __index. */
int ozl_container_index(lua_State *L, const struct slot *container)
{
	struct place place;
	struct slot element = ozl_element_slot(container, &place);

	/* A list has no methods and no fields, so that is a mistake. */
	if (is_list(container) && lua_type(L, 2) != LUA_TNUMBER)
		ozl_check_key(L, &place, 2);
	if (!ozl_set_key(L, &place, 2) || !find(L, &place)) {
		lua_pushnil(L);
		return 1;
	}
	(place.field.kind == OZ_VEC3 ? ozl_push_held : ozl_read)(L, &element);
	/* The table functions move elements by assignment, and a nil would remove one. */
	if (lua_isnil(L, -1))
		lua_pushboolean(L, false);
	return 1;
}

/* Make the element, from @value or zeros. */
void ozl_add_element(lua_State *L, const struct place *place, const void *value)
{
	struct oz_zone *zone = place->container->owner->zone;
	void *container = ozl_address(L, place->container);

	ozl_check_call(L, place->container,
		       is_list(place->container) ? oz_list_append(zone, container, value, place->field.size) :
		       oz_map_put(zone, container, key_of(place), place->key_size, value, place->field.size));
}

static void remove_element(lua_State *L, const struct slot *element)
{
	const struct place *place = element->place;
	struct oz_zone *zone = place->container->owner->zone;
	void *container = ozl_address(L, place->container);

	ozl_check_call(L, place->container,
		       (is_list(place->container) ? oz_list_remove(zone, container, (size_t)place->number - 1, 1) :
						    oz_map_remove(zone, container, key_of(place), place->key_size)) >= 0);
}

static void add(lua_State *L, const struct slot *element, int index)
{
	union oz_value value;

	if (element->field->kind <= OZ_FUNCTION) {
		ozl_encode(L, element, index, &value);
		return ozl_add_element(L, element->place, &value);
	}
	ozl_push_plain(L, index);
	ozl_add_element(L, element->place, NULL);
	if (ozl_try_fill(L, element))
		return;
	remove_element(L, element);
	lua_error(L);
}

static void remove_held(lua_State *L, const struct slot *element, int unused __attribute__((unused)))
{
	remove_element(L, element);
}

/* For __newindex. */
int ozl_container_newindex(lua_State *L, const struct slot *container)
{
	struct place place;
	struct slot element = ozl_element_slot(container, &place);
	lua_Integer length = is_list(container) ? ozl_container_length(L, container) : 0;
	bool is_nil = lua_isnil(L, 3);

	ozl_check_key(L, &place, 2);
	if (find(L, &place)) {
		bool is_removal = is_nil && (!is_list(container) || place.number == length);

		if (is_nil && !is_removal && !ozl_is_nullable(place.field.kind))
			ozl_raise_at(L, &element, "cannot be nil, as a list has no holes: use table.remove()");
		if (is_removal || place.field.kind == OZ_VEC3)
			ozl_replace(L, &element, 3, is_removal ? remove_held : ozl_write);
		else
			ozl_write(L, &element, 3);
	} else if (!is_nil) {
		if (is_list(container) && place.number != length + 1)
			ozl_raise_at(L, container, "has %lld elements, so it cannot take number %lld", length, place.number);
		add(L, &element, 3);
	}
	return 0;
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

/* Its upvalues are the container and the position. */
static int next_element(lua_State *L)
{
	const struct slot *container = lua_touserdata(L, lua_upvalueindex(1));
	uint32_t position = (uint32_t)lua_tointeger(L, lua_upvalueindex(2));

	ozl_open_zone(L, container->owner);
	lua_settop(L, 0);
	lua_pushvalue(L, lua_upvalueindex(1));
	if (!ozl_container_next(L, container, &position))
		return 0;
	lua_pushinteger(L, position);
	lua_replace(L, lua_upvalueindex(2));
	ozl_container_index(L, container);
	lua_copy(L, -1, 3);
	lua_settop(L, 3);
	return 2;
}

/* For __pairs. A map's keys may be removed meanwhile, so the iterator keeps its own position. */
int ozl_container_pairs(lua_State *L)
{
	lua_pushvalue(L, 1);
	lua_pushinteger(L, 0);
	lua_pushcclosure(L, next_element, 2);
	return 1;
}
