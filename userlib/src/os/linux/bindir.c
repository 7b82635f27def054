// SPDX-License-Identifier: MIT
/* "make install" builds this file again, so that a static program finds the installed keeper. */
#include "os/private.h"

#ifndef OZ_BINDIR
#define OZ_BINDIR "/usr/local/bin"
#endif

const char oz_os_bindir[] = OZ_BINDIR;
