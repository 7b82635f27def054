// SPDX-License-Identifier: MIT
/* What scripts can do with a list or a map. */
#include "binding.h"

lua_Integer ozl_container_length(lua_State *L, const struct slot *container)
{
	struct oz_cursor cursor = ozl_cursor(L, container);
	int64_t length = oz_cursor_length(&cursor);

	ozl_check_call(L, container, length >= 0);
	return length;
}

/* For __index. */
int ozl_container_index(lua_State *L, const struct slot *container)
{
	struct slot entry = ozl_element(container, 0);
	bool is_key = ozl_set_key(L, &entry, 2);
	struct oz_cursor cursor;

	/* A list has no methods and no fields, so that is a mistake. */
	if (!is_key && ozl_form(container) == OZ_FORM_LIST && lua_type(L, 2) != LUA_TNUMBER)
		ozl_check_inner(L, container, 2);
	if (!is_key || !ozl_find(L, &entry, &cursor)) {
		lua_pushnil(L);
		return 1;
	}
	ozl_push_found(L, &entry, &cursor);
	/* The table functions move elements by assignment, and a nil would remove one. */
	if (lua_isnil(L, -1))
		lua_pushboolean(L, false);
	return 1;
}

static void remove_entry(lua_State *L, const struct slot *entry, int unused __attribute__((unused)))
{
	struct oz_cursor container = ozl_cursor(L, entry->outer);
	struct oz_scalar key = ozl_key(entry);

	ozl_check_call(L, entry->outer, oz_cursor_remove(&container, &key) >= 0);
}

static void add_entry(lua_State *L, const struct slot *entry, int index)
{
	if (ozl_is_flat(entry->value.kind)) {
		union oz_value room;
		struct oz_cursor value = ozl_like(entry->value, &room);

		ozl_encode(L, entry, index, &value);
		return ozl_add_entry(L, entry, &value);
	}
	ozl_push_plain(L, index);
	ozl_add_entry(L, entry, NULL);
	if (ozl_try_fill(L, entry))
		return;
	remove_entry(L, entry, 0);
	lua_error(L);
}

static bool is_nullable(int form)
{
	return form == OZ_FORM_HANDLE || form == OZ_FORM_REF || form == OZ_FORM_FUNCTION;
}

/* For __newindex. */
int ozl_container_newindex(lua_State *L, const struct slot *container)
{
	bool is_list = ozl_form(container) == OZ_FORM_LIST, is_nil = lua_isnil(L, 3);
	lua_Integer length = is_list ? ozl_container_length(L, container) : 0;
	struct slot entry = ozl_check_inner(L, container, 2);
	struct oz_cursor cursor;

	if (is_list ? entry.number < 1 || entry.number > length : !ozl_find(L, &entry, &cursor)) {
		if (is_nil)
			return 0;
		if (is_list && entry.number != length + 1)
			ozl_raise_at(L, container, "has %lld elements, so it cannot take number %lld",
				     length, entry.number);
		add_entry(L, &entry, 3);
	} else if (is_nil && (!is_list || entry.number == length)) {
		ozl_replace(L, &entry, 3, remove_entry);
	} else if (is_nil && !is_nullable(ozl_form(&entry))) {
		ozl_raise_at(L, &entry, "cannot be nil, as a list has no holes: use table.remove()");
	} else if (entry.value.kind == OZ_VEC3) {
		ozl_replace(L, &entry, 3, ozl_write);
	} else {
		ozl_write(L, &entry, 3);
	}
	return 0;
}
