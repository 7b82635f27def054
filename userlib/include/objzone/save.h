/* SPDX-License-Identifier: MIT */
/*
 * Saves. A save holds a zone's live objects, types and names, and loads in either
 * width with every handle and ref unchanged. <objzone.h> declares oz_save() and
 * oz_load(). Link with -lz.
 */
#ifndef OBJZONE_SAVE_H
#define OBJZONE_SAVE_H

#include <objzone.h>

OZ_BEGIN_

/**
 * oz_save_fd() - oz_save() to a file, pipe or socket, at its current position
 * @zone: the zone
 * @fd: a blocking descriptor. It is neither synced nor closed.
 *
 * Return: 0, or -1. What a failed save has written does not load.
 */
OZ_API int oz_save_fd(struct oz_zone *zone, int fd);

/**
 * oz_load_fd() - oz_load() from a descriptor, which is left just after the save
 * @fd: a blocking descriptor
 * @name: as for oz_load()
 * @flags: as for oz_load()
 *
 * Return: a client of the new zone, or NULL.
 */
OZ_API struct oz_zone *oz_load_fd(int fd, const char *name, unsigned int flags);

/**
 * oz_save_open() - read a save into this process alone, with no module or keeper
 * @path: the save
 *
 * Return: a read-only zone that has no clients and cannot be shared, or NULL with
 * the errors of oz_load().
 */
OZ_API struct oz_zone *oz_save_open(const char *path);

/**
 * oz_snapshot() - copy a zone into this process's own memory, to read or save at leisure
 * @zone: the zone. Hold the lock of whatever has to be consistent in the copy.
 *
 * What is uncommitted is rolled back in the copy. It takes address space up to the
 * high-water mark, and memory for the objects. Any thread may use and close it.
 *
 * Return: a zone like that of oz_save_open(), or NULL; errno is EAGAIN if a transaction
 * changed something meanwhile, a type was registered, or the heap grew by a large object.
 */
OZ_API struct oz_zone *oz_snapshot(struct oz_zone *zone);

/**
 * oz_progress_watch() - follow this thread's saves and loads
 * @report: called after every 64 KiB with the bytes so far and in all; NULL to stop
 * @arg: its last argument
 */
OZ_API void oz_progress_watch(void (*report)(uint64_t done, uint64_t total, void *arg), void *arg);

OZ_END_

#endif /* OBJZONE_SAVE_H */
