// SPDX-License-Identifier: MIT
/* What scripts can do with a list or a map. */
#include <lualib.h>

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
	if (!is_key && ozl_form(container) == OZ_FORM_LIST && !ozl_is_number(L, 2))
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
	if (ozl_is_flat(entry->value.kind) && !entry->value.count && entry->value.kind != OZ_STRING &&
	    !ozl_is_lock(&entry->value)) {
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

static bool is_nullable(const struct slot *entry)
{
	int form = ozl_form(entry);

	return form == OZ_FORM_HANDLE || form == OZ_FORM_REF || form == OZ_FORM_FUNCTION ||
	       ozl_role(&entry->value) == OZ_ROLE_OPTIONAL;
}

/* Push the value that Lua 5.4's table.insert() is going to assign, if it has called us to move the last element up. */
static bool push_value_to_insert(lua_State *L)
{
	int top = lua_gettop(L);
	lua_Debug caller;

	/* Its stack then has its three arguments, and that element. */
	if (lua_getstack(L, 1, &caller) && lua_getinfo(L, "f", &caller) && lua_iscfunction(L, -1) &&
	    lua_getlocal(L, &caller, 4) && luaopen_table(L) && ozl_get(L, -1, "insert") && lua_rawequal(L, -1, top + 1)) {
		lua_settop(L, top);
		return lua_getlocal(L, &caller, 3);
	}
	lua_settop(L, top);
	return false;
}

/*
 * table.insert() assigns its value last. By then, a refusal would leave an element in the list twice.
 * So this tries the value on top out first.
 */
void ozl_rehearse_insert(lua_State *L, const struct slot *list)
{
	struct slot end = ozl_element(list, ozl_container_length(L, list) + 1);

	ozl_check_writable(L, list);
	if (lua_isnil(L, -1) && !is_nullable(&end))
		ozl_raise_at(L, list, "cannot take nil, as a list has no holes");
	ozl_resolve(L, &end, lua_gettop(L));
	add_entry(L, &end, lua_gettop(L));
	remove_entry(L, &end, 0);
}

/* For __newindex. */
int ozl_container_newindex(lua_State *L, const struct slot *container)
{
	bool is_list = ozl_form(container) == OZ_FORM_LIST, is_nil = lua_isnil(L, 3);
	struct slot entry = ozl_check_inner(L, container, 2);
	struct oz_cursor cursor;
	lua_Integer length;

	ozl_resolve(L, &entry, 3);
	length = is_list ? ozl_container_length(L, container) : 0;
	if (is_list ? entry.number < 1 || entry.number > length : !ozl_find(L, &entry, &cursor)) {
		if (is_nil)
			return 0;
		if (is_list && entry.number != length + 1)
			ozl_raise_at(L, container, "has %lld elements, so it cannot take number %lld",
				     length, entry.number);
		if (is_list && !OZL_IS_51 && push_value_to_insert(L))
			ozl_rehearse_insert(L, container);
		ozl_replace(L, &entry, 3, add_entry);
	} else if (is_nil && (!is_list || entry.number == length)) {
		ozl_replace(L, &entry, 3, remove_entry);
	} else if (is_nil && !is_nullable(&entry)) {
		ozl_raise_at(L, &entry, "cannot be nil, as a list has no holes: use table.remove()");
	} else {
		ozl_write(L, &entry, 3);
	}
	return 0;
}
