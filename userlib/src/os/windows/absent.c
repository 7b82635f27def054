// SPDX-License-Identifier: MIT
/* What Windows does not have, or the DLL leaves out: fork(), cancellation, checkers, plug-ins, being a host. */
#include "os/windows/win32.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int oz_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) { return 0; }
void oz_os_keep_from_children(void *address, size_t size) {}
int oz_os_include_in_core(void *address, size_t size) { return -ENOTSUP; }
int oz_os_find_blank(const char *base, uint32_t *offset, uint32_t *length) { return -ENOTSUP; }
int oz_os_move_mapping(void *from, void *to, size_t size) { return -ENOTSUP; }
int oz_os_build_id(const void *start, size_t size, char *id, size_t room) { return -ENOTSUP; }
/* Every mapping is aligned enough. */
void *oz_os_find_room(size_t size, size_t alignment) { return NULL; }
/* A private mapping is committed from the start. */
int oz_os_populate(void *address, size_t size) { return 0; }
uint64_t oz_os_memory_room(void) { return UINT64_MAX; }

int oz_os_cancel_disable(void) { return 0; }
void oz_os_cancel_restore(int state) {}
void oz_os_cancel_end(const int *state) {}
void oz_os_cancel_test(void) {}
int oz_os_cancellable(int (*wait)(void *arg), void *arg) { return wait(arg); }

_Atomic unsigned int oz_os_known_checkers;
unsigned int oz_os_checkers(void) { return 0; }
void oz_os_checker_release(void) {}
void oz_os_checker_acquire(void) {}
void oz_os_checker_forget(void *bytes, size_t size) {}
void oz_os_checker_define(const void *bytes, size_t size) {}
void oz_os_checker_poison(const void *bytes, size_t size) {}
void oz_os_checker_unpoison(const void *bytes, size_t size) {}
void oz_os_checker_mute(void) {}
void oz_os_checker_unmute(void) {}

int oz_os_inherit(struct oz_os_inheritance *inheritance) { return -ENOTSUP; }
int oz_os_report(int channel, const void *report, size_t size) { return -ENOTSUP; }
void oz_os_report_end(int channel) {}

int oz_os_library_open(const char *path, void **library, const char **cause)
{
	*cause = "the Windows library has no plug-ins; load it in the Linux host, and link to its functions";
	return -ENOTSUP;
}

void *oz_os_library_symbol(void *library, const char *name) { return NULL; }
void oz_os_library_close(void *library) {}
