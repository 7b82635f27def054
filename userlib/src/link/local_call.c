// SPDX-License-Identifier: MIT
/* Calling a function by its symbol. A local call takes no lock, and reads nothing in the zone. */
#include <stdlib.h>

#include "link/private.h"

int oz_link_fail(int error, const char *message)
{
	return oz_fail(error, "%s", message);
}

/* Say that what ran in @frame has failed. */
int oz_frame_fail(const struct oz_frame *frame, const char *what, const char *name)
{
	int error = errno ?: ECANCELED;

	return oz_fail(error, "%s '%s' failed: %s", what, name, oz_cause_since(frame->failures, error));
}

static __attribute__((noinline)) int fail_function(const struct oz_frame *frame, const char *name)
{
	oz_frame_fail(frame, "function", name);
	/* These would say that it has not run. */
	if (errno == ENOLINK || errno == EPROTOTYPE || errno == EAGAIN)
		errno = ECANCELED;
	return -1;
}

/* Returns 0, -1, or 1 if this client does not export it. */
static inline int run(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	struct oz_export *export = &item->export;
	struct oz_frame frame;
	int ret = 1;

	/* Looking first keeps refused calls from holding a withdrawal up. */
	if (!(atomic_load_explicit(&export->calls, memory_order_relaxed) & OZ_EXPORT_OPEN))
		return 1;
	if (likely(atomic_fetch_add(&export->calls, OZ_EXPORT_CALL) & OZ_EXPORT_OPEN)) {
		oz_frame_enter(&frame, export, export->plugin);
		ret = export->function(args, result, export->arg);
		oz_frame_leave(&frame);
		if (unlikely(ret))
			ret = fail_function(&frame, item->info.name);
		else if (unlikely(item->info.value.kind == OZ_STRING && !result->new_string))
			ret = oz_fail(ENOMEM, "function '%s' gave NULL for a string", item->info.name);
	}
	if (unlikely(atomic_fetch_sub(&export->calls, OZ_EXPORT_CALL) == OZ_EXPORT_CALL))
		oz_export_drain_ended(export);
	return ret;
}

/* For another client. @result is cleared. */
int oz_function_run(struct oz_link_item *item, const union oz_value *args, union oz_value *result)
{
	int ret = run(item, args, result);

	return ret > 0 ? oz_symbol_fail_unbound(item) : ret;
}

static __attribute__((noinline)) int fail_mismatch(const struct oz_symbol_info *info, size_t count)
{
	if (info->is_variable)
		return oz_fail(EPROTOTYPE, "cannot call '%s': it is a variable", info->name);
	return oz_fail(EPROTOTYPE, "cannot call '%s' with %zu argument%s: it is %s", info->name, count,
		       count == 1 ? "" : "s", info->signature);
}

int oz_link_call(struct oz_zone *zone, oz_symbol function, const union oz_value *args, size_t count,
		 union oz_value *result, int timeout_ms)
{
	struct oz_link_item *item = oz_log_known(&zone->symbols, function);
	/* Apart from @result, which may be one of @args. */
	union oz_value value = { .u64 = 0 };
	int ret;

	if (unlikely(!item)) {
		item = oz_symbol_get(zone, function);
		if (!item)
			return -1;
	}
	if (unlikely(item->info.is_variable || count != item->info.arg_count))
		return fail_mismatch(&item->info, count);

	ret = run(item, args, &value);
	if (ret > 0)
		ret = oz_remote_call(zone, item, args, &value, timeout_ms);
	if (unlikely(ret))
		return -1;
	if (result)
		*result = value;
	else if (item->info.value.kind == OZ_STRING)
		free(value.new_string);
	return 0;
}
