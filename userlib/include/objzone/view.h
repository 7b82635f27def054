/* SPDX-License-Identifier: MIT */
/*
 * Views, for a process that has no room to map a whole zone. A view is a client like any
 * other, but maps only windows, on demand and within a budget of address space.
 * oz_ptr() refuses it: pin what you need instead.
 */
#ifndef OBJZONE_VIEW_H
#define OBJZONE_VIEW_H

#include <objzone.h>

OZ_BEGIN_

#define OZ_VIEW_MIN_BUDGET (1U << 20)

/* For opening a view: each pin is a mapping of its own, so that use after its unpin faults. */
#define OZ_VIEW_DEBUG	0x0200U
/* From oz_flags(). */
#define OZ_VIEW		0x0400U

/**
 * oz_view_open() - oz_open() as a view
 * @name: as for oz_open()
 * @size: as for oz_open()
 * @flags: as for oz_open(), and OZ_VIEW_DEBUG. OZ_EXACT is implied.
 * @budget: the most bytes of address space that it ever takes, in no one piece
 *
 * Return: a new client of the zone, or NULL.
 */
OZ_API struct oz_zone *oz_view_open(const char *name, uint64_t size, unsigned int flags,
				    size_t budget);

/**
 * oz_view_open_fd() - oz_open_fd() as a view
 * @fd: as for oz_open_fd()
 * @flags: as for oz_open_fd(), and OZ_VIEW_DEBUG
 * @budget: as for oz_view_open()
 *
 * Return: a new client of the zone, or NULL.
 */
OZ_API struct oz_zone *oz_view_open_fd(int fd, unsigned int flags, size_t budget);

/**
 * oz_view_load() - oz_load() as a view
 * @path: as for oz_load()
 * @name: as for oz_load()
 * @flags: as for oz_load(), and OZ_VIEW_DEBUG
 * @budget: as for oz_view_open()
 *
 * Return: a client of the new zone, or NULL.
 */
OZ_API struct oz_zone *oz_view_load(const char *path, const char *name, unsigned int flags,
				    size_t budget);

/**
 * struct oz_pin - what one pin holds. All zeros is none.
 * @window: the library's
 * @reserved: the library's
 */
struct oz_pin {
	void *window;
	uintptr_t reserved;
};

/**
 * oz_pin() - get an address that holds until oz_unpin(), for as long as you like
 * @zone: a view; or a whole zone, where this is oz_ptr() with a check of the length
 * @handle: of the first byte
 * @length: how many bytes are to be contiguous there
 * @pin: for oz_unpin(). A failure sets it to none.
 *
 * It makes no system call if the window is mapped. Two pins of one byte may give two
 * addresses. A pin does not keep an object from being freed.
 *
 * Return: the address, or NULL with errno ERANGE (outside the zone), ENOBUFS (other pins
 * leave too little of the budget), EFBIG (more than all of it) or ENOMEM (no gap in the
 * address space is that large).
 */
OZ_API void *oz_pin(struct oz_zone *zone, oz_handle handle, size_t length, struct oz_pin *pin);

/**
 * oz_read() - copy bytes out of a zone or a view
 * @zone: the zone
 * @handle: of the first byte
 * @to: where to put them
 * @size: how many; in a view, this may be more than the budget
 *
 * Reading a page that nobody has written makes it resident for good. This call avoids
 * that, for a @size of two pages or more.
 *
 * Return: 0, or -1 with the errors of oz_pin().
 */
OZ_API int oz_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size);

/**
 * oz_unpin() - end a pin, from any thread, before oz_close()
 * @pin: it becomes none, for which this does nothing
 */
OZ_API void oz_unpin(struct oz_pin *pin);

/**
 * struct oz_view_stat - how a view is doing
 * @budget: as given
 * @window_bytes: windows start at multiples of this
 * @mapped_bytes: of the budget, in use now
 * @peak_bytes: the most that has been
 * @hits: pins whose window was mapped
 * @misses: pins that mapped one
 * @evictions: windows unmapped to make room
 * @reserved: zero
 */
struct oz_view_stat {
	uint64_t budget;
	uint64_t window_bytes;
	uint64_t mapped_bytes;
	uint64_t peak_bytes;
	uint64_t hits;
	uint64_t misses;
	uint64_t evictions;
	uint64_t reserved[9];
};

/**
 * oz_view_stat() - read a view's counts
 * @zone: the view
 * @stat: the result
 *
 * Return: 0, or -1 with errno EINVAL if @zone is not a view.
 */
OZ_API int oz_view_stat(struct oz_zone *zone, struct oz_view_stat *stat);

OZ_END_

#endif /* OBJZONE_VIEW_H */
