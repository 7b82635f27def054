// SPDX-License-Identifier: MIT
/* Running a function that this client exports. That takes no lock, and reads nothing in the zone. */
#include "link/private.h"

int oz_link_fail(int error, const char *message)
{
	oz_result(oz_fail(oz_foreign_error(error), "%s", message));
	return -1;
}

/* Say that what ran in @frame has failed, with the errno that it left. */
int oz_frame_fail(const struct oz_frame *frame, const char *what, const char *name)
{
	int error = oz_foreign_error(errno);

	return oz_fail(error, "%s '%s' failed: %s", what, name, oz_cause_since(frame->failures, error));
}

static __attribute__((noinline)) int fail_function(const struct oz_frame *frame, const char *name)
{
	int error = oz_frame_fail(frame, "function", name);

	/* To the caller, these three would mean that the function has not run. */
	return error == -ENOLINK || error == -EPROTOTYPE || error == -EAGAIN ? -ECANCELED : error;
}

static inline int run(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	struct oz_export *export = &item->export;
	OZ_FRAME(frame, export, export->plugin);

	if (unlikely(export->function(args, result, export->arg)))
		return fail_function(&frame, item->info.name);
	if (unlikely(item->info.value.kind == OZ_STRING && !result->new_string))
		return oz_fail(-ENOMEM, "function '%s' gave NULL for a string", item->info.name);
	return 0;
}

/* The last call of a closed export wakes those who are withdrawing it. */
static inline void end_call(_Atomic uint32_t *const *calls)
{
	if (unlikely(atomic_fetch_sub(*calls, OZ_EXPORT_CALL) == OZ_EXPORT_CALL))
		oz_os_word_wake(*calls);
}

static inline int count_and_run(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	_Atomic uint32_t *calls OZ_CLEANUP(end_call) = &item->export.calls;

	return likely(atomic_fetch_add(calls, OZ_EXPORT_CALL) & OZ_EXPORT_OPEN) ? run(item, args, result) : 1;
}

/* Returns 1 if this client does not export it. The caller has cleared @result. */
int oz_local_call(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	/*
	 * Without this test, a stream of refused calls could keep a withdrawal waiting.
	 * It pairs with nothing, as count_and_run() decides.
	 */
	if (!(atomic_load_explicit(&item->export.calls, memory_order_relaxed) & OZ_EXPORT_OPEN))
		return 1;
	return count_and_run(item, args, result);
}
