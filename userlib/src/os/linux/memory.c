// SPDX-License-Identifier: MIT
/* Mappings. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "os/private.h"

_Static_assert(sizeof(off_t) == 8, "mmap offsets need _FILE_OFFSET_BITS=64");

#define HUGE_PAGE (2U << 20)

/* The kernel's numbers, which glibc has only from 2.35 and 2.36 on. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE	23
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED	24
#endif

size_t oz_os_page_size(void)
{
	return (size_t)getpagesize();
}

/* Linux before 4.17, Valgrind and TSan take the address as a hint. */
static int map_once(size_t size, int protection, int flags, int fd, uint64_t offset, void **address)
{
	void *wanted = *address, *base = mmap(wanted, size, protection, flags | (wanted ? MAP_FIXED_NOREPLACE : 0), fd, (off_t)offset);

	*address = NULL;
	if (base == MAP_FAILED)
		return -errno;
	if (wanted && base != wanted) {
		munmap(base, size);
		return -EEXIST;
	}
	*address = base;
	return 0;
}

/* Under mlockall(), a new mapping is filled at once. So map one page, unlock that, and grow it. */
static int map_unlocked(size_t size, int protection, int flags, int fd, uint64_t offset, void **address)
{
	int may_move = *address ? 0 : MREMAP_MAYMOVE, ret = map_once(1, protection, flags, fd, offset, address);
	void *page = *address;

	if (ret)
		return ret;
	munlock(page, 1);
	*address = mremap(page, 1, size, may_move);
	if (*address != MAP_FAILED)
		return 0;
	ret = -errno;
	munmap(page, 1);
	/* qemu-user cannot grow a 32-bit program's mapping where it is, even if there is room. */
	*address = page;
	if (ret == -ENOMEM && !may_move && !map_once(size, protection, flags, fd, offset, address))
		return 0;
	*address = NULL;
	return ret;
}

/* An address at which @size bytes were free a moment ago, and which is a multiple of @alignment; or NULL. */
void *oz_os_find_room(size_t size, size_t alignment)
{
	void *room = NULL;

	size += alignment - oz_os_page_size();
	if (map_unlocked(size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0, &room))
		return NULL;
	munmap(room, size);
	return (char *)room + -(uintptr_t)room % alignment;
}

/* Put a mapping in the place of another, with no moment at which neither is there. */
int oz_os_move_mapping(void *from, void *to, size_t size)
{
	return mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED ? -errno : 0;
}

/*
 * Map a shared file. Reading a hole in it allocates the page, for all who share it and for good.
 * So a core dump leaves the mapping out, and if it @is_sparse, so does an earlier mlockall().
 */
int oz_os_map_shared(int fd, uint64_t offset, size_t size, bool is_writable, bool is_sparse, void **address)
{
	int ret, protection = PROT_READ | (is_writable ? PROT_WRITE : 0);

	ret = (is_sparse ? map_unlocked : map_once)(size, protection, MAP_SHARED, fd, offset, address);
	if (!ret)
		madvise(*address, size, MADV_DONTDUMP);
	return ret;
}

void oz_os_keep_from_children(void *address, size_t size)
{
	madvise(address, size, MADV_DONTFORK);
}

/* Map a shared file for oz_os_shared_wait(). A child of fork() does not inherit it. */
int oz_os_map_waitable(int fd, size_t size, void **address)
{
	int ret;

	*address = NULL;
	ret = oz_os_map_shared(fd, 0, size, true, true, address);
	if (!ret)
		oz_os_keep_from_children(*address, size);
	return ret;
}

/* This is async-signal-safe. */
int oz_os_include_in_core(void *address, size_t size)
{
	return madvise(address, size, MADV_DODUMP) ? -errno : 0;
}

/* Zeros of this process's own, which cost memory only once they are written. */
int oz_os_map_private(size_t size, void **address)
{
	int ret = map_unlocked(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0,
			       address);

	/* Objects can be far apart, and each must not cost a huge page. */
	if (!ret)
		madvise(*address, size, MADV_NOHUGEPAGE);
	return ret;
}

/* An @address of NULL does nothing. */
void oz_os_unmap(const void *address, size_t size)
{
	if (address)
		munmap((void *)address, size);
}

int oz_os_protect(void *address, size_t size, enum oz_os_access access)
{
	static const int protections[] = { PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE };

	return mprotect(address, size, protections[access]) ? -errno : 0;
}

/* Give whole pages of a mapping back to the system. Everyone then reads zeros there. */
int oz_os_discard(void *address, size_t size, bool is_shared)
{
	return madvise(address, size, is_shared ? MADV_REMOVE : MADV_DONTNEED) ? -errno : 0;
}

/* Let the system have whole pages of private memory, whose contents no longer matter. */
void oz_os_release(void *address, size_t size)
{
	madvise(address, size, MADV_DONTNEED_LOCKED);
}

/* Get the memory for a private mapping now. Huge pages waste none of it then, and are much quicker to get. */
int oz_os_populate(void *address, size_t size)
{
	if (size >= HUGE_PAGE)
		madvise(address, size, MADV_HUGEPAGE);
	return madvise(address, size, MADV_POPULATE_WRITE) ? -errno : 0;
}

/*
 * A private page that has only been read is the kernel's one page of zeros, which costs nothing.
 * Without /proc, only its contents tell. memcmp() would let a sanitizer object to poisoned bytes.
 */
static bool is_blank(const char *page)
{
	const unsigned long *words = (const void *)page;
	size_t left = oz_os_page_size() / sizeof(*words);

	while (left && !*words++)
		left--;
	return !left;
}

/* oz_os_find_hole() for the private mapping at @base. This is async-signal-safe. */
int oz_os_find_blank(const char *base, uint32_t *offset, uint32_t *length)
{
	uint32_t page = (uint32_t)oz_os_page_size(), end = *offset + *length;
	uint32_t start = roundup(*offset, page), stop;

	while (start < end && !is_blank(base + start))
		start += page;
	for (stop = start; stop < end && is_blank(base + stop);)
		stop += page;
	*offset = MIN(start, end);
	*length = MIN(stop, end) - *offset;
	return 0;
}

/*
 * How much memory the first @size bytes of a private mapping take. Unless it @was_populated, a
 * blank page is taken for one that has only been read.
 */
size_t oz_os_resident(char *base, size_t size, bool was_populated)
{
	size_t page = oz_os_page_size(), pages = howmany(size, page), resident = 0;
	unsigned char states[4096];

	for (size_t done = 0, count; done < pages; done += count) {
		count = MIN(pages - done, sizeof(states));
		if (mincore(base + done * page, count * page, states))
			break;
		for (size_t i = 0; i < count; i++) {
			if (states[i] & 1 && (was_populated || !is_blank(base + (done + i) * page)))
				resident += page;
		}
	}
	return resident;
}
