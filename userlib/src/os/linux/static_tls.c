// SPDX-License-Identifier: MIT
/*
 * Only the shared library has this file. One initial-exec variable makes the loader put all of an
 * object's thread-local data at a fixed offset, which the allocator's fast paths use. The loader
 * has little room for that after start-up, so it must not be forced on a plug-in that links the
 * static library, and that may have kilobytes of its own.
 */
#include "os/private.h"

static _Thread_local volatile bool is_static __attribute__((tls_model("initial-exec"))) = true;

bool oz_os_has_static_tls(void)
{
	return is_static;
}
