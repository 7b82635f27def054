// SPDX-License-Identifier: MIT
/*
 * What scripts export. The zone's table of exports holds each under its address and under
 * its name. Both are there before the library is asked, so that nothing can fail after that.
 */
#include <pthread.h>

#include "binding.h"

/**
 * struct lexport - an export. Its user value is the function, if it is one.
 * @owner: the zone
 * @info: NULL unless it is exported
 * @thread: the only one that may run it, as Lua states have no locks
 */
struct lexport {
	struct lzone *owner;
	const struct oz_symbol_info *info;
	pthread_t thread;
};

/*
 * Lua counts nested C calls by coroutine. It loses count when an engine's C function
 * calls back in, so this limits the stack between the outermost call and any other.
 */
#define STACK_BUDGET (256 << 10)

static _Thread_local const char *outermost;

struct call {
	const struct lexport *export;
	const union oz_value *args;
	union oz_value *result;
};

static int run_protected(lua_State *L)
{
	const struct call *call = lua_touserdata(L, 1);
	const struct oz_symbol_info *info = call->export->info;
	struct slot slot = { .owner = call->export->owner, .noun = "the result of",
			     .name = info->value.name };

	luaL_checkstack(L, OZ_ARGS_MAX + LUA_MINSTACK, NULL);
	ozl_push_table(L, slot.owner, ZONE_EXPORTS);
	lua_rawgetp(L, -1, call->export);
	lua_getiuservalue(L, -1, 1);
	for (uint32_t i = 0; i < info->arg_count; i++)
		ozl_push_value(L, slot.owner, info->args[i], &call->args[i]);
	lua_call(L, (int)info->arg_count, 1);

	if (info->value.kind)
		ozl_check_value(L, &slot, info->value.kind, lua_gettop(L), call->result);
	if (info->value.kind == OZ_STRING)
		call->result->new_string = strdup(call->result->string);
	return 0;
}

/* An error must not leave through the library, so everything that can raise one is protected. */
static int run(const union oz_value *args, union oz_value *result, void *arg)
{
	struct call call = { arg, args, result };
	struct lzone *owner = call.export->owner;
	const char *here = __builtin_frame_address(0), *outer = outermost;
	lua_State *L;
	int status;

	if (!pthread_equal(call.export->thread, pthread_self()))
		return oz_link_fail(EPERM, "it is Lua's, and runs only on the thread that exported it");
	if (outer && labs(outer - here) > STACK_BUDGET)
		return oz_link_fail(ELOOP, "C stack overflow");
	L = owner->thread;
	if (!lua_checkstack(L, 3))
		return oz_link_fail(ENOMEM, "Lua's stack is full");

	lua_pushlightuserdata(L, &call);
	owner->calls++;
	outermost = outer ?: here;
	status = ozl_try(L, run_protected, 1, 0);
	outermost = outer;
	owner->calls--;
	if (status == LUA_OK)
		return 0;

	oz_link_fail(ECANCELED, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) :
								 "it raised an error that is not a string");
	lua_pop(L, 1);
	return -1;
}

/* Pushes the table of exports and a new one. */
static struct lexport *new_export(lua_State *L, struct lzone *owner)
{
	struct lexport *export;

	ozl_push_table(L, owner, ZONE_EXPORTS);
	export = lua_newuserdatauv(L, sizeof(*export), 1);
	*export = (struct lexport){ owner, NULL, pthread_self() };
	return export;
}

/* Take all the room in the table that end_export() needs. This runs no finalizer. */
static void begin_export(lua_State *L, struct lexport *export)
{
	lua_pushvalue(L, -1);
	lua_rawsetp(L, -3, export);
	lua_pushvalue(L, 2);
	if (lua_rawget(L, -3) == LUA_TNIL) {
		lua_pushvalue(L, 2);
		lua_pushvalue(L, -3);
		lua_rawset(L, -5);
	}
	lua_pop(L, 1);
}

/* Pops an export. */
static void forget(lua_State *L, int table)
{
	struct lexport *export = lua_touserdata(L, -1);

	export->info = NULL;
	lua_pushnil(L);
	lua_rawsetp(L, table, export);
	lua_pop(L, 1);
}

/* The name is at index 2. */
static void forget_name(lua_State *L, int table)
{
	lua_pushvalue(L, 2);
	lua_pushnil(L);
	lua_rawset(L, table);
}

/* The name is at index 2. */
static int end_export(lua_State *L, struct lexport *export, int ret)
{
	struct oz_zone *zone = export->owner->zone;
	int table = lua_gettop(L) - 1;
	bool is_first;

	lua_pushvalue(L, 2);
	lua_rawget(L, table);
	is_first = lua_touserdata(L, -1) == export;
	if (ret) {
		lua_pop(L, 1);
		forget(L, table);
		if (is_first)
			forget_name(L, table);
		ozl_raise_last(L);
	}

	export->info = oz_link_symbol(zone, oz_link_find(zone, lua_tostring(L, 2)));
	if (!is_first) {
		/* The earlier one has lapsed. */
		forget(L, table);
		lua_pushvalue(L, 2);
		lua_insert(L, -2);
		lua_rawset(L, table);
	}
	return 0;
}

static int zone_export(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = ozl_check_text(L, 2, "a symbol's name");
	const char *signature = ozl_check_text(L, 3, "a signature");
	struct lexport *export;

	luaL_checktype(L, 4, LUA_TFUNCTION);
	export = new_export(L, owner);
	lua_pushvalue(L, 4);
	lua_setiuservalue(L, -2, 1);
	begin_export(L, export);
	return end_export(L, export, oz_link_export(owner->zone, name, signature, run, export));
}

static int zone_export_variable(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = ozl_check_text(L, 2, "a symbol's name");
	struct slot field = ozl_check_field(L, 3, owner);
	const char *signature = ozl_push_kind(L, &field.value);
	struct lexport *export = new_export(L, owner);
	/* This comes last: the handle is another object's if a finalizer has freed this one. */
	oz_handle handle = oz_handle_of(owner->zone, ozl_cursor(L, &field).address);

	begin_export(L, export);
	return end_export(L, export, oz_link_export_variable(owner->zone, name, signature, handle));
}

static int zone_withdraw(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = ozl_check_text(L, 2, "a symbol's name");
	int table = lua_gettop(L) + 1;

	ozl_push_table(L, owner, ZONE_EXPORTS);
	lua_pushvalue(L, 2);
	/* The engine's exports are not a script's to take away. */
	if (lua_rawget(L, -2) == LUA_TNIL)
		ozl_raise(L, "cannot withdraw '%s': no script has exported it here", name);
	if (oz_link_withdraw(owner->zone, name))
		ozl_raise_last(L);
	forget(L, table);
	forget_name(L, table);
	return 0;
}

void ozl_withdraw_all(lua_State *L, struct lzone *owner)
{
	lua_getiuservalue(L, 1, ZONE_EXPORTS);
	for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
		struct lexport *export = lua_touserdata(L, -1);

		if (export->info)
			oz_link_withdraw(owner->zone, export->info->name);
		export->info = NULL;
	}
	lua_pop(L, 1);
}

static int zone_serve(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	int ret, timeout_ms = ozl_opt_timeout(L, 2);
	lua_State *previous = ozl_call_out(L, owner);
	struct lwait wait;

	ozl_wait_begin(L, &wait);
	ret = oz_link_serve(owner->zone, timeout_ms);
	ozl_call_back(owner, previous);
	ozl_wait_end(L, &wait);
	if (ret && errno != ETIMEDOUT)
		ozl_raise_last(L);
	lua_pushboolean(L, !ret);
	return 1;
}

const luaL_Reg ozl_export_methods[] = {
	{ "export", zone_export }, { "export_variable", zone_export_variable },
	{ "withdraw", zone_withdraw }, { "serve", zone_serve }, { NULL, NULL },
};
