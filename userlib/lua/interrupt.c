// SPDX-License-Identifier: MIT
/*
 * Ending a wait at Ctrl-C. A signal handler cannot touch a Lua state, so the stock interpreter,
 * and an engine's watchdog likewise, sets a hook that raises an error at the next instruction.
 * During a wait there is no next instruction, so we give a new hook a call to run in.
 */
#include "binding.h"

static bool has_new_hook(lua_State *thread, const struct lhook *before)
{
	return lua_gethook(thread) &&
	       (lua_gethook(thread) != before->function || lua_gethookmask(thread) != before->mask);
}

/* If a hook raises an error, this leaves that on the stack. Any other hook lets the wait go on. */
static int run_new_hooks(void *arg)
{
	struct lwait *wait = arg;

	for (int i = 0; i < 2 && !wait->has_error; i++) {
		lua_State *thread = wait->hooks[i].thread;
		struct oz_interrupt ours;

		if (!has_new_hook(thread, &wait->hooks[i]) || !lua_checkstack(thread, 2) ||
		    !lua_checkstack(wait->hooks[0].thread, 1))
			continue;
		/* The hook may use the library, and must not come back here. */
		oz_interrupt_watch(&wait->outer, &ours);
		wait->has_error = ozl_try_nothing(thread) != LUA_OK;
		if (wait->has_error)
			lua_xmove(thread, wait->hooks[0].thread, 1);
		oz_interrupt_watch(&ours, NULL);
	}
	return wait->has_error || (wait->outer.is_wanted && wait->outer.is_wanted(wait->outer.arg));
}

/* Nothing between this and ozl_wait_end() may raise an error. */
void ozl_wait_begin(lua_State *L, struct lwait *wait)
{
	/* The interpreter sets its hook on the main thread, even while a coroutine runs. */
	lua_State *threads[] = { L, ozl_main_thread(L) };

	wait->has_error = false;
	for (int i = 0; i < 2; i++)
		wait->hooks[i] = (struct lhook){ threads[i], lua_gethook(threads[i]), lua_gethookmask(threads[i]) };
	oz_interrupt_watch(&(struct oz_interrupt){ run_new_hooks, wait }, &wait->outer);
}

/* Raises the hook's error, if one has ended the wait. */
void ozl_wait_end(lua_State *L, const struct lwait *wait)
{
	oz_interrupt_watch(&wait->outer, NULL);
	if (wait->has_error)
		lua_error(L);
}
