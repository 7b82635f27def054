// SPDX-License-Identifier: GPL-2.0
/* A plug-in with the static library inside it, for life_test.c to unload. */
#include <objzone.h>

/* Far more than the loader has room for at a fixed offset. */
_Thread_local char plugin_scratch[1 << 16];

/* Naming these links them in. */
void *const plugin_needs[] = { oz_open_fd, oz_alloc, oz_close };
