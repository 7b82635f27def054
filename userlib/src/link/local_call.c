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

/* Returns 1 if this client does not export it. The caller has cleared @result. */
int oz_local_call(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	struct oz_export *export = &item->export;
	struct oz_frame frame;
	int ret = 1;

	/* Without this test, a stream of refused calls could keep a withdrawal waiting. */
	if (!(atomic_load_explicit(&export->calls, memory_order_relaxed) & OZ_EXPORT_OPEN))
		return 1;
	if (likely(atomic_fetch_add(&export->calls, OZ_EXPORT_CALL) & OZ_EXPORT_OPEN)) {
		oz_frame_enter(&frame, export, export->plugin);
		ret = export->function(args, result, export->arg);
		oz_frame_leave(&frame);
		if (unlikely(ret))
			ret = fail_function(&frame, item->info.name);
		else if (unlikely(item->info.value.kind == OZ_STRING && !result->new_string))
			ret = oz_fail(-ENOMEM, "function '%s' gave NULL for a string", item->info.name);
	}
	/* The last call of a closed export wakes those who are withdrawing it. */
	if (unlikely(atomic_fetch_sub(&export->calls, OZ_EXPORT_CALL) == OZ_EXPORT_CALL))
		oz_os_word_wake(&export->calls);
	return ret;
}
