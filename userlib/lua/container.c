// SPDX-License-Identifier: MIT
/* What scripts can do with a list or a map. */
#include "binding.h"

/* For __index. */
int ozl_container_index(lua_State *L, const struct slot *container)
{
	struct place place;
	struct slot element = ozl_element_slot(container, &place);

	/* A list has no methods and no fields, so that is a mistake. */
	if (ozl_is_list(container) && lua_type(L, 2) != LUA_TNUMBER)
		ozl_check_key(L, &place, 2);
	if (!ozl_set_key(L, &place, 2) || !ozl_find(L, &place)) {
		lua_pushnil(L);
		return 1;
	}
	(place.field.kind == OZ_VEC3 ? ozl_push_held : ozl_read)(L, &element);
	/* The table functions move elements by assignment, and a nil would remove one. */
	if (lua_isnil(L, -1))
		lua_pushboolean(L, false);
	return 1;
}

static void remove_element(lua_State *L, const struct slot *element)
{
	const struct place *place = element->place;
	struct oz_zone *zone = place->container->owner->zone;
	void *container = ozl_address(L, place->container);

	ozl_check_call(L, place->container,
		       (ozl_is_list(place->container) ? oz_list_remove(zone, container, (size_t)place->number - 1, 1) :
						    oz_map_remove(zone, container, ozl_key_of(place), place->key_size)) >= 0);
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
	lua_Integer length = ozl_is_list(container) ? ozl_container_length(L, container) : 0;
	bool is_nil = lua_isnil(L, 3);

	ozl_check_key(L, &place, 2);
	if (ozl_find(L, &place)) {
		bool is_removal = is_nil && (!ozl_is_list(container) || place.number == length);

		if (is_nil && !is_removal && !ozl_is_nullable(place.field.kind))
			ozl_raise_at(L, &element, "cannot be nil, as a list has no holes: use table.remove()");
		if (is_removal || place.field.kind == OZ_VEC3)
			ozl_replace(L, &element, 3, is_removal ? remove_held : ozl_write);
		else
			ozl_write(L, &element, 3);
	} else if (!is_nil) {
		if (ozl_is_list(container) && place.number != length + 1)
			ozl_raise_at(L, container, "has %lld elements, so it cannot take number %lld", length, place.number);
		add(L, &element, 3);
	}
	return 0;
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
