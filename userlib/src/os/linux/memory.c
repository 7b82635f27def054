// SPDX-License-Identifier: MIT
/* Mappings. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/private.h"

size_t oz_os_page_size(void)
{
	return (size_t)getpagesize();
}

/* Zeros of this process's own, which cost memory only once they are written. */
int oz_os_map_private(size_t size, void **address)
{
	void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			  -1, 0);

	if (base == MAP_FAILED)
		return -errno;
	/* Objects can be far apart, and each must not cost a huge page. */
	madvise(base, size, MADV_NOHUGEPAGE);
	*address = base;
	return 0;
}

/* An @address of NULL does nothing. */
void oz_os_unmap(const void *address, size_t size)
{
	if (address)
		munmap((void *)address, size);
}

/* Forbid writes to a mapping, and also reads unless @is_readable. */
int oz_os_protect(void *address, size_t size, bool is_readable)
{
	return mprotect(address, size, is_readable ? PROT_READ : PROT_NONE) ? -errno : 0;
}

/* Give whole pages of a shared mapping back to the system. Every process then reads zeros there. */
int oz_os_discard(void *address, size_t size)
{
	return madvise(address, size, MADV_REMOVE) ? -errno : 0;
}
