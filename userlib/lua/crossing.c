// SPDX-License-Identifier: MIT
/*
 * Handles and refs that go from one zone to another. A handle that is no object's reads as an integer,
 * which cannot say where it is from. So a weak table has the zone that last gave out each of those.
 */
#include "binding.h"

static const char givers;

void ozl_push_handle(lua_State *L, struct lzone *owner, oz_handle handle)
{
	ozl_push_weak(L, &givers, "v");
	ozl_push_zone(L, owner);
	lua_rawseti(L, -2, handle);
	lua_pop(L, 1);
	lua_pushinteger(L, handle);
}

/* NULL if no open zone has given it out, as when the script has computed it. */
struct lzone *ozl_zone_of_handle(lua_State *L, oz_handle handle)
{
	struct lzone *giver;

	ozl_push_weak(L, &givers, "v");
	lua_rawgeti(L, -1, handle);
	giver = lua_touserdata(L, -1);
	lua_pop(L, 2);
	return giver && giver->zone ? giver : NULL;
}

/* What a handle or a ref of another zone is to be in @slot. */
uint64_t ozl_translate(lua_State *L, const struct slot *slot, struct lzone *from, uint64_t link, bool is_ref)
{
	char kind[2 * OZ_NAME_MAX + 16] = "ref";

	if (!is_ref)
		oz_cursor_format(&slot->value, kind, sizeof(kind));
	if (!oz_translate(slot->owner->zone, ozl_open_zone(L, from), kind, &link))
		return link;
	ozl_check_call(L, slot, errno == EXDEV);
	ozl_raise_at(L, slot, "cannot take %s of another zone", is_ref ? "an object" : "a handle");
}
