// SPDX-License-Identifier: MIT
/*
 * Scripts move a struct or an array by way of a table, which has no place for its opaque bytes, or
 * for what follows a string's end. So a weak table has those bytes beside the copy, in a value of
 * the same size that is otherwise zeros. It also tells a copy from a table that wants defaults.
 */
#include "binding.h"

/**
 * struct unseen - what goes with a table that is a copy
 * @size: of @bytes, or 0 if the table has all there is
 * @type: the name of the struct's type, or "" for an array
 * @bytes: see above
 */
struct unseen {
	size_t size;
	char type[OZ_NAME_MAX + 1];
	char bytes[];
};

/* Two values of one layout. With no @to, this only looks for bytes that are not zeros. */
struct transfer {
	const char *base;
	const char *from;
	char *to;
};

static const char *type_name(const struct oz_cursor *value)
{
	return value->count ? "" : oz_type_get(value->zone, OZ_KIND_TYPE(value->kind))->name;
}

static int transfer_bytes(const struct transfer *transfer, const void *address, size_t size, uint32_t mask)
{
	size_t offset = (size_t)((const char *)address - transfer->base);

	for (size_t i = offset; i < offset + size; i++) {
		char bits = (char)(transfer->from[i] & (char)mask);

		if (bits && !transfer->to)
			return 1;
		if (bits)
			transfer->to[i] = (char)(transfer->to[i] | bits);
	}
	return 0;
}

static int transfer_gap(const struct oz_found *gap, void *transfer)
{
	return transfer_bytes(transfer, gap->value.address, ozl_size(&gap->value), gap->mask);
}

static int transfer_gaps(const struct oz_cursor *value, struct transfer *transfer)
{
	return value->count ? 0 : oz_cursor_scan(value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, transfer_gap, transfer);
}

/* A string that fills its array counts too, since a script could not write it back. */
static int transfer_strings(const struct oz_cursor *value, const struct transfer *transfer)
{
	struct oz_part part = { .position = 0 };
	int ret = 0;

	if (value->count && value->kind != OZ_STRING)
		return 0;
	while (!ret && oz_cursor_next(value, &part) > 0) {
		const char *string = part.value.address;
		size_t start;

		if (part.value.kind != OZ_STRING || part.value.count)
			continue;
		start = transfer->to ? 0 : strnlen(string, part.value.size - 1);
		ret = transfer_bytes(transfer, string + start, part.value.size - start, UINT8_MAX);
	}
	return ret;
}

static void push_registry(lua_State *L)
{
	static const char key;

	ozl_push_weak(L, &key, "k");
}

/* Pops a value, and has it go with the table below. */
static void attach(lua_State *L)
{
	push_registry(L);
	lua_pushvalue(L, -3);
	lua_pushvalue(L, -3);
	lua_rawset(L, -3);
	lua_pop(L, 2);
}

static int push_attached(lua_State *L, int table)
{
	table = lua_absindex(L, table);
	push_registry(L);
	lua_pushvalue(L, table);
	lua_rawget(L, -2);
	lua_remove(L, -2);
	return lua_type(L, -1);
}

/* The table on top is a copy of @slot, which is a struct or an array. */
void ozl_keep_unseen(lua_State *L, const struct slot *slot)
{
	struct oz_cursor value = ozl_cursor(L, slot);
	struct transfer transfer = { value.address, value.address, NULL };
	size_t size = transfer_gaps(&value, &transfer) || transfer_strings(&value, &transfer) ? ozl_size(&value) : 0;
	struct unseen *unseen;

	if (!size && (value.count || !(oz_type_get(value.zone, OZ_KIND_TYPE(value.kind))->flags & OZ_HAS_DEFAULTS)))
		return;
	unseen = memset(lua_newuserdatauv(L, sizeof(*unseen) + size, 0), 0, sizeof(*unseen) + size);
	value = ozl_cursor(L, slot);
	unseen->size = size;
	memccpy(unseen->type, type_name(&value), '\0', OZ_NAME_MAX);
	transfer = (struct transfer){ value.address, value.address, unseen->bytes };
	if (size) {
		transfer_gaps(&value, &transfer);
		transfer_strings(&value, &transfer);
	}
	attach(L);
}

/* The table on top is a copy of the one at @index. */
void ozl_pass_unseen(lua_State *L, int index)
{
	if (push_attached(L, index) == LUA_TNIL)
		lua_pop(L, 1);
	else
		attach(L);
}

/* Whether the table at @index has been made from a struct or an array, and has anything beside it. */
bool ozl_is_copy(lua_State *L, int index)
{
	bool is_copy = push_attached(L, index) != LUA_TNIL;

	lua_pop(L, 1);
	return is_copy;
}

/* The unseen bytes of the table at @index, if that is a copy of a value like @slot's. They last as it does. */
const char *ozl_unseen_bytes(lua_State *L, const struct slot *slot, int index)
{
	const struct unseen *unseen = push_attached(L, index) == LUA_TNIL ? NULL : lua_touserdata(L, -1);

	lua_pop(L, 1);
	if (!unseen || unseen->size != ozl_size(&slot->value) || strcmp(unseen->type, type_name(&slot->value)) != 0)
		return NULL;
	return unseen->bytes;
}

/* Give @slot, which is a struct that has its fields by now, the opaque ones among its @unseen bytes. */
void ozl_restore_gaps(lua_State *L, const struct slot *slot, const char *unseen)
{
	struct oz_cursor value = ozl_cursor(L, slot);

	transfer_gaps(&value, &(struct transfer){ value.address, unseen, value.address });
}

/* If the value at @index is still the string that the @unseen bytes begin with, give @slot all of those. */
bool ozl_restore_string(lua_State *L, const struct slot *slot, int index, const char *unseen)
{
	size_t length = 0;
	const char *string = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;

	if (!string || slot->value.kind != OZ_STRING || slot->value.count ||
	    length != strnlen(unseen, slot->value.size) || memcmp(string, unseen, length) != 0)
		return false;
	memcpy(ozl_cursor(L, slot).address, unseen, slot->value.size);
	return true;
}
