/* SPDX-License-Identifier: MIT */
/*
 * Keeping a program's own pointers. A zone can have one address in every process and after every load:
 *
 *	struct oz_zone *zone = oz_open_at("world", 256 << 20, OZ_CREATE, 0x60000000);
 *	struct node *node = oz_malloc(zone, sizeof(*node));
 *
 * Documentation/porting.rst says which addresses are free.
 */
#ifndef OBJZONE_NATIVE_H
#define OBJZONE_NATIVE_H

#include <objzone/type.h>

OZ_BEGIN_

/* What a cursor reads from a native pointer that leads out of its zone. No zone has this handle. */
#define OZ_OUTSIDE 0xffffffffU

/**
 * oz_open_at() - oz_open() for a zone that has an address
 * @name: as for oz_open()
 * @size: likewise
 * @flags: likewise
 * @address: a multiple of 64 KiB. Both widths can map a zone that lies below 4 GiB.
 *
 * The zone and its saves record the address. Every open and load without OZ_ANYWHERE maps the zone
 * there, and never replaces a mapping. A process can have one writer there, and any readers.
 *
 * Return: as oz_open(). errno is EADDRINUSE if a mapping is in the way, which the message names;
 * EADDRNOTAVAIL if the process has no such addresses; or EXDEV if the zone exists with another.
 */
OZ_API struct oz_zone *oz_open_at(const char *name, uint64_t size, unsigned int flags, uint64_t address);

/**
 * oz_address() - the address that a zone's native pointers are for
 * @zone: a zone, a view or a copy
 *
 * Return: the address, or 0 if it has none.
 */
OZ_API uint64_t oz_address(const struct oz_zone *zone);

/**
 * oz_malloc() - oz_alloc() that gives a pointer, for oz_free_ptr()
 * @zone: any that is mapped whole
 * @size: in bytes, which are cleared
 *
 * Return: the object, or NULL; errno is ENOMEM if the zone has no room.
 */
OZ_API void *oz_malloc(struct oz_zone *zone, size_t size);

/**
 * oz_calloc() - oz_malloc() for an array
 * @zone: the zone
 * @count: of elements
 * @size: of each
 *
 * Return: as oz_malloc().
 */
OZ_API void *oz_calloc(struct oz_zone *zone, size_t count, size_t size);

/**
 * oz_memalign() - oz_alloc_aligned() that gives a pointer
 * @zone: the zone
 * @alignment: a power of two, up to OZ_ALIGN_MAX
 * @size: in bytes
 *
 * Return: as oz_malloc().
 */
OZ_API void *oz_memalign(struct oz_zone *zone, size_t alignment, size_t size);

/**
 * oz_realloc_ptr() - oz_realloc() by address
 * @zone: the zone
 * @ptr: the object, or NULL for a new one
 * @size: its new size. With 0 it stays, and is empty.
 *
 * Return: as oz_malloc(). After a failure the object is unchanged.
 */
OZ_API void *oz_realloc_ptr(struct oz_zone *zone, void *ptr, size_t size);

/**
 * oz_strdup() - copy a string into a new object
 * @zone: the zone
 * @text: the string
 *
 * Return: as oz_malloc().
 */
OZ_API char *oz_strdup(struct oz_zone *zone, const char *text);

/**
 * oz_globals_attach() - make a range of the program's own variables an object of a zone
 * @zone: a writer of a zone from oz_open_at() that is not local
 * @start: the first variable, at the start of a page. No other thread may be using them.
 * @size: whole pages
 * @type: one that describes some of them, or 0
 *
 * The variables keep their addresses, and live in the zone until oz_close(), as the object "globals". So
 * saves, snapshots and restores have them. The zone is then tied to this build of the program, which
 * has to be linked with -no-pie, so that pointers to its functions and its constants stay good too.
 *
 * Return: 0 if the zone has got the variables' values, and 1 if they have got the zone's. Or -1; errno
 * is EPROTOTYPE if the zone has another build's, and ENOEXEC if the program is not linked as it has to be.
 */
OZ_API int oz_globals_attach(struct oz_zone *zone, void *start, size_t size, oz_type type);

OZ_END_

#endif /* OBJZONE_NATIVE_H */
